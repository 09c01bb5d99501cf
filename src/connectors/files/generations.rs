//! What is known of one log and its copies, and which of them are generations that nobody has read.

use super::disk::{Identity, Version};
use super::paths::{head_of, is_packed, written};
use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub(super) const HEAD_BYTES: u64 = 1 << 10;

/// The first bytes of a file, unpacked.
pub(super) type Head = Vec<u8>;
pub(super) type Files = Vec<(PathBuf, Metadata)>;

/// The file that has a log's name.
pub(super) struct Current {
    pub identity: Identity,
    /// Taken after `head`, so a cut between the two shows at the next look.
    pub metadata: Metadata,
    pub head: Head,
}

impl Current {
    pub fn at(path: &Path, identity: Identity) -> Option<Self> {
        let file = identity.open(path).ok()?;
        let head = head_of(path, file.try_clone().ok()?, HEAD_BYTES);
        Some(Current { identity, metadata: file.metadata().ok()?, head })
    }

    pub fn is_continued_by(&self, now: &Current) -> bool {
        self.identity == now.identity
            && self.metadata.len() <= now.metadata.len()
            && now.head.starts_with(&self.head)
    }
}

#[derive(Default)]
pub(super) struct Log {
    pub current: Option<Current>,
    /// A copy that was last written before this holds nothing new.
    pub seen_until: Option<SystemTime>,
    pub copies: HashMap<Identity, Head>,
}

/// What a log's name held before it came to hold other text.
pub(super) struct Turnover {
    pub before: Option<Current>,
    pub seen_until: Option<SystemTime>,
}

impl Log {
    pub fn update(&mut self, path: &Path, metadata: Option<&Metadata>) -> Option<Turnover> {
        let now = metadata.map(|it| (Identity::of(it), Version::of(it)));
        let was = self.current.as_ref().map(|it| (it.identity, Version::of(&it.metadata)));
        let lacks_head =
            |it: &Current| it.head.is_empty() && it.metadata.len() > 0 && !is_packed(path);
        if now == was && !self.current.as_ref().is_some_and(lacks_head) {
            return None;
        }
        let current = now.and_then(|(identity, _)| Current::at(path, identity));
        let (before, seen_until) = (std::mem::replace(&mut self.current, current), self.seen_until);
        self.seen_until = now.and_then(|(_, version)| version.modified).or(seen_until);
        // One that had nothing, or only a header, looks no different once it has been filled, copied
        // and cut short.
        let is_distinct = |it: &Current| it.head.len() as u64 == HEAD_BYTES;
        let pair = before.as_ref().zip(self.current.as_ref());
        let has_only_grown =
            pair.is_some_and(|(was, is)| is_distinct(was) && was.is_continued_by(is));
        (!has_only_grown).then_some(Turnover { before, seen_until })
    }

    /// Whether a short log is the one that it was: no new copy goes on from it in another way.
    pub fn has_only_grown(
        &self,
        turnover: &Turnover,
        copies: &Files,
        heads: &HashMap<Identity, Head>,
    ) -> bool {
        let (Some(was), Some(is)) = (&turnover.before, &self.current) else { return false };
        let is_known = |head: &Head| {
            self.copies.values().any(|old| old.len() > was.head.len() && head.starts_with(old))
        };
        let is_cut_from_it = |(path, metadata): &(PathBuf, Metadata)| {
            heads.get(&Identity::of(metadata)).is_some_and(|head| {
                metadata.modified().ok() >= turnover.seen_until
                    && head.starts_with(&was.head)
                    && !is.head.starts_with(head)
                    && !(is_packed(path) && is_known(head))
            })
        };
        !was.head.is_empty() && was.is_continued_by(is) && !copies.iter().any(is_cut_from_it)
    }

    /// The one of `copies` that was made of the log as it was, and the unread generations among them.
    /// Gives nothing if some may be gone already.
    pub fn sort_out(
        &mut self,
        Turnover { before, seen_until }: Turnover,
        mut copies: Files,
        heads: &mut HashMap<Identity, Head>,
        is_at_hand: impl Fn(Identity) -> bool,
    ) -> Option<(Option<Identity>, Files)> {
        copies.sort_by_cached_key(|(path, metadata)| written(path, metadata));
        let present: HashSet<_> = copies.iter().map(|(_, it)| Identity::of(it)).collect();
        // It may have been renamed during the last look, and then counts as a copy.
        let before = before.filter(|it| !self.copies.contains_key(&it.identity));
        let gone = self.copies.extract_if(|identity, _| !present.contains(identity));
        let mut gone: Vec<Head> = gone.map(|(_, head)| head).collect();

        // The reader itself finds the rest of the file that it was reading, if it has it open or
        // has some text to know it by.
        let current = self.current.as_ref();
        let has_stayed = |it: &Current| current.is_some_and(|now| now.identity == it.identity);
        let renamed = before.as_ref().map(|it| it.identity).filter(|it| present.contains(it));
        let mut sought = before.filter(|it| {
            renamed.is_none() && (!it.head.is_empty() || !has_stayed(it) && is_at_hand(it.identity))
        });
        let (mut found, mut missed) = (None, Vec::new());
        for (path, metadata) in copies {
            let identity = Identity::of(&metadata);
            let Some(head) = heads.remove(&identity) else { continue };
            // Only gzip can be looked into.
            let is_opaque = is_packed(&path) && path.extension() != Some("gz".as_ref());
            let continues = |other: &Head| is_opaque || head.starts_with(other);
            let repacked = (0..gone.len())
                .filter(|&at| is_packed(&path) && continues(&gone[at]))
                .max_by_key(|&at| gone[at].len());
            let is_sought =
                |it: &mut Current| (has_stayed(it) || is_packed(&path)) && continues(&it.head);
            let is_seen = renamed == Some(identity)
                || repacked.map(|at| gone.swap_remove(at)).is_some()
                || sought.take_if(is_sought).inspect(|_| found = Some(identity)).is_some()
                || metadata.modified().ok() < seen_until;
            let is_copy_of = |it: &Current| {
                metadata.created().ok() >= it.metadata.created().ok()
                    && !it.head.is_empty()
                    && it.head.starts_with(&head)
            };
            // The log has yet to be cut short, and that will explain this copy.
            if !is_seen && current.is_some_and(is_copy_of) {
                continue;
            }
            self.copies.insert(identity, head);
            missed.extend((!is_seen).then_some((path, metadata)));
        }
        (sought.is_none() || missed.is_empty()).then_some((found, missed))
    }
}
