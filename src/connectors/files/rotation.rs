//! Finds the generations of a log that came and went between two looks.
//!
//! Whenever a log's name has come to hold other text, its rotated copies are listed. A new one is
//! a file that was seen before, now packed or copied, or else a generation that nobody has read.

use super::disk::{Identity, Version};
use super::error::in_file;
use super::paths::{
    MOST_LISTINGS, Siblings, drop_half_packed, head_of, is_packed, rotated_from, written,
};
use crate::BoxError;
use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub(super) const HEAD_BYTES: u64 = 1 << 10;
/// How far the time of a file may lag behind the clock.
const CLOCK_SLACK: Duration = Duration::from_secs(1);
const OUTRUN: &str = "it was rotated several times between two looks, and the oldest copies are \
                      gone, so lines may be lost; rotate it less often, or keep more copies";
const RESTLESS: &str = "it is rotated faster than its copies can be listed; rotate it less often";

/// The first bytes of a file, unpacked.
type Head = Vec<u8>;
type Files = Vec<(PathBuf, Metadata)>;

/// The file that has a log's name.
struct Current {
    identity: Identity,
    /// Taken after `head`, so a cut between the two shows at the next look.
    metadata: Metadata,
    head: Head,
}

impl Current {
    fn at(path: &Path, identity: Identity) -> Option<Self> {
        let file = identity.open(path).ok()?;
        let head = head_of(path, file.try_clone().ok()?, HEAD_BYTES);
        Some(Current { identity, metadata: file.metadata().ok()?, head })
    }

    fn is_continued_by(&self, now: &Current) -> bool {
        self.identity == now.identity
            && self.metadata.len() <= now.metadata.len()
            && now.head.starts_with(&self.head)
    }
}

/// What has become of the logs since the last look.
#[derive(Default)]
pub(super) struct Rotated {
    /// The files that were cut short, and their copies.
    pub cut: Vec<(Identity, Option<Identity>)>,
    /// The generations that were missed.
    pub missed: Files,
}

#[derive(Default)]
struct Log {
    current: Option<Current>,
    /// A copy that was last written before this holds nothing new.
    seen_until: Option<SystemTime>,
    copies: HashMap<Identity, Head>,
}

/// What a log's name held before it came to hold other text.
struct Turnover {
    before: Option<Current>,
    seen_until: Option<SystemTime>,
}

#[derive(Default)]
pub(super) struct Rotations {
    logs: HashMap<PathBuf, Log>,
    last_look: Option<SystemTime>,
}

impl Rotations {
    pub fn is_log(&self, path: &Path) -> bool {
        self.logs.contains_key(path)
    }

    /// Names a log that may be between a rotation and its first line.
    pub fn expect(&mut self, path: PathBuf) {
        self.logs.entry(path).or_default();
    }

    /// The latest that is known of a file with a log's name.
    pub fn metadata(&self, path: &Path, identity: Identity) -> Option<&Metadata> {
        let current = self.logs.get(path)?.current.as_ref()?;
        (current.identity == identity).then_some(&current.metadata)
    }

    /// How a log or its copy began when it was last seen.
    pub fn head(&self, path: &Path, identity: Identity) -> Option<&[u8]> {
        let current = self.logs.get(path).and_then(|log| log.current.as_ref());
        let copy = || {
            rotated_from(path)
                .chain([path.into()])
                .find_map(|it| self.logs.get(&it)?.copies.get(&identity))
        };
        let head = current.filter(|it| it.identity == identity).map(|it| &it.head);
        Some(head.or_else(|| copy().filter(|it| !it.is_empty())).filter(|_| !is_packed(path))?)
    }

    /// Takes in the files that have the logs' names now. The first look finds nothing.
    pub fn look(
        &mut self,
        listed: &HashMap<&Path, &Metadata>,
        is_at_hand: impl Fn(Identity) -> bool,
    ) -> Result<Rotated, BoxError> {
        let last_look = self.last_look.replace(SystemTime::now());
        for path in listed.keys() {
            if !self.is_log(path) {
                let seen_until = last_look.map(|it| it - CLOCK_SLACK);
                self.logs.insert(path.to_path_buf(), Log { seen_until, ..Log::default() });
            }
        }
        let mut turned = HashMap::new();
        for (path, log) in &mut self.logs {
            let turnover = log.update(path, listed.get(path.as_path()).copied());
            let first =
                || last_look.is_none().then_some(Turnover { before: None, seen_until: None });
            turned.extend(turnover.or_else(first).map(|it| (path.clone(), it)));
        }
        let (mut copies, mut heads) = self.list_at_rest(&turned)?;
        let mut rotated = Rotated::default();
        for (path, log) in &mut self.logs {
            let Some(turnover) = turned.remove(path) else { continue };
            let mut copies = copies.remove(path).unwrap_or_default();
            drop_half_packed(&mut copies);
            if log.has_only_grown(&turnover, &copies, &heads) {
                continue;
            }
            let pair = turnover.before.as_ref().zip(log.current.as_ref());
            let cut = pair.filter(|(was, is)| was.identity == is.identity && !was.head.is_empty());
            let cut = cut.map(|(was, _)| was.identity);
            let sorted = log.sort_out(turnover, copies, &mut heads, &is_at_hand);
            let (copy, missed) = sorted.ok_or_else(|| in_file(path, OUTRUN))?;
            rotated.cut.extend(cut.map(|identity| (identity, copy)));
            rotated.missed.extend(missed);
        }
        self.logs.retain(|_, log| log.current.is_some() || !log.copies.is_empty());
        Ok(if last_look.is_some() { rotated } else { Rotated::default() })
    }

    /// The copies of each log, and the heads of the new ones. A listing can miss a file that is
    /// being renamed, so it counts only if the next one agrees.
    #[expect(clippy::type_complexity, reason = "two plain maps")]
    fn list_at_rest(
        &mut self,
        logs: &HashMap<PathBuf, Turnover>,
    ) -> Result<(HashMap<PathBuf, Files>, HashMap<Identity, Head>), BoxError> {
        let Some(any) = logs.keys().next() else { return Ok(Default::default()) };
        let places = |copies: &HashMap<PathBuf, Files>| -> HashSet<_> {
            copies.values().flatten().map(|(path, it)| (path.clone(), Identity::of(it))).collect()
        };
        let mut copies = list_copies(logs);
        for _ in 0..MOST_LISTINGS {
            // Seen between two such listings, a log holds nothing that comes after a copy of it.
            self.refresh(logs);
            let mut heads = HashMap::new();
            for (log, files) in &copies {
                let files = files.iter().map(|(path, it)| (Identity::of(it), path));
                let new = files.filter(|(it, _)| !self.logs[log].copies.contains_key(it));
                heads.extend(new.map(|(identity, path)| {
                    (identity, identity.open(path).map(|file| head_of(path, file, HEAD_BYTES)))
                }));
            }
            // Seen once more, it holds all that a copy does, unless it was cut short in between.
            let have_only_grown = self.refresh(logs);
            let before = std::mem::replace(&mut copies, list_copies(logs));
            if have_only_grown && places(&before) == places(&copies) {
                let heads = heads.into_iter().map(|(it, head)| (it, head.unwrap_or_default()));
                return Ok((copies, heads.collect()));
            }
        }
        Err(in_file(any, RESTLESS))
    }

    /// Looks at these logs again, and says whether all go on from what they held.
    fn refresh(&mut self, logs: &HashMap<PathBuf, Turnover>) -> bool {
        let mut have_only_grown = true;
        for path in logs.keys() {
            if let Some(current) = self.logs.get_mut(path).and_then(|it| it.current.as_mut())
                && let Some(now) = Current::at(path, current.identity)
            {
                have_only_grown &= current.is_continued_by(&now);
                *current = now;
            }
        }
        have_only_grown
    }
}

impl Log {
    fn update(&mut self, path: &Path, metadata: Option<&Metadata>) -> Option<Turnover> {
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
    fn has_only_grown(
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

    /// The one of `copies` that the log was cut short for, and the unread generations among them.
    /// Gives nothing if some may be gone already.
    fn sort_out(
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

fn list_copies(logs: &HashMap<PathBuf, Turnover>) -> HashMap<PathBuf, Files> {
    let one_per_dir: HashMap<_, _> = logs.keys().map(|log| (log.parent(), log)).collect();
    let mut copies = HashMap::<_, Files>::new();
    for file in one_per_dir.into_values().flat_map(|log| Siblings::of(log).into_files()) {
        if let Some(log) = rotated_from(&file.0).filter(|it| logs.contains_key(it)).last() {
            copies.entry(log).or_default().push(file);
        }
    }
    copies
}
