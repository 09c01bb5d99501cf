//! Finds the generations of a log that came and went between two looks.
//!
//! Whenever a log's name has come to hold other text, its rotated copies are listed. A new one is
//! a file that was seen before, now packed or copied, or else a generation that nobody has read.

use super::disk::Identity;
use super::error::in_file;
use super::generations::{Current, Files, HEAD_BYTES, Head, Log, Turnover};
use super::paths::{MOST_LISTINGS, Siblings, drop_half_packed, head_of, is_packed, rotated_from};
use super::watcher::Listing;
use crate::BoxError;
use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// How far the time of a file may lag behind the clock.
const CLOCK_SLACK: Duration = Duration::from_secs(1);
const OUTRUN: &str = "it was rotated several times between two looks, and the oldest copies are \
                      gone, so lines may be lost; rotate it less often, or keep more copies";
const RESTLESS: &str = "it is rotated faster than its copies can be listed; rotate it less often";

/// What has become of the logs since the last look.
#[derive(Default)]
pub(super) struct Rotated {
    /// The files that were cut short.
    pub cut: Vec<Identity>,
    /// Each file that was cut short or removed, and the copy that was made of it.
    pub copied: Vec<(Identity, Identity)>,
    /// The generations that were missed.
    pub missed: Files,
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

    /// Brings a listing up to date with the last look, during which a log may have been rotated.
    pub fn correct(&self, listed: &mut Listing) {
        listed.retain(|identity, (path, _)| {
            match self.logs.get(path).filter(|it| it.seen_until.is_some()) {
                Some(Log { current: Some(current), .. }) => current.identity == *identity,
                // If it is there and cannot be opened, its reader says why.
                Some(_) => path.metadata().is_ok_and(|it| Identity::of(&it) == *identity),
                None => true,
            }
        });
        for (path, log) in &self.logs {
            listed.extend(
                log.current.as_ref().map(|it| (it.identity, (path.clone(), it.metadata.clone()))),
            );
        }
    }

    /// How much of a log that is shorter than a head is known to be of one generation.
    pub fn vouched_bytes(&self, path: &Path, identity: Identity) -> Option<u64> {
        let current = self.logs.get(path)?.current.as_ref().filter(|it| it.identity == identity)?;
        Some(current.head.len() as u64).filter(|&bytes| bytes < HEAD_BYTES && !is_packed(path))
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
        self.logs.retain(|_, log| {
            last_look.is_none() || log.current.is_some() || !log.copies.is_empty()
        });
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
            let stayed = pair.filter(|(was, is)| was.identity == is.identity);
            let stayed = stayed.map(|(was, _)| (was.identity, was.head.is_empty()));
            let original = turnover.before.as_ref().map(|it| it.identity);
            let sorted = log.sort_out(turnover, copies, &mut heads, &is_at_hand);
            let (copy, missed) = sorted.ok_or_else(|| in_file(path, OUTRUN))?;
            // One that was empty is the same log still, unless other generations come before it.
            let cut = stayed.filter(|(_, was_empty)| !was_empty || !missed.is_empty());
            rotated.cut.extend(cut.map(|(identity, _)| identity));
            rotated.copied.extend(original.zip(copy));
            rotated.missed.extend(missed);
        }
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

    /// Looks at what has these logs' names now, and says whether all go on from what they held.
    fn refresh(&mut self, turned: &HashMap<PathBuf, Turnover>) -> bool {
        let mut have_only_grown = true;
        for path in turned.keys() {
            let is_of_a_log = rotated_from(path).any(|it| self.is_log(&it));
            let Some(log) = self.logs.get_mut(path) else { continue };
            // A name that is not followed now may be a copy's, as may one that only the checkpoint has.
            if log.current.is_none() && (is_of_a_log || log.seen_until.is_none()) {
                continue;
            }
            let file = path.metadata().ok().filter(Metadata::is_file);
            let now = file.and_then(|it| Current::at(path, Identity::of(&it)));
            have_only_grown &= match (&log.current, &now) {
                (Some(was), Some(is)) => was.is_continued_by(is),
                (was, is) => was.is_none() && is.is_none(),
            };
            log.current = now;
        }
        have_only_grown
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
