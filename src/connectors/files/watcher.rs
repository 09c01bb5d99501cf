//! Looks at a followed path again and again, and tells the reader what is new.
//!
//! It polls, since network file systems and containers' volumes give no notices. It only asks for
//! names and sizes: what became of a file's bytes is for whoever reads them to find.

use super::disk::{DiskFile, Identity, MOST_HELD_OPEN, Version};
use super::paths::{Siblings, expand, rotated_from, written};
use super::progress::Progress;
use super::rotation::{Rotated, Rotations};
use crate::{BoxError, Host};
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const PERIOD: Duration = Duration::from_millis(50);
/// Unless a look itself takes longer.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How long a file must rest to count as complete, if it is watched or has been rotated away.
pub(super) const REST: Duration = Duration::from_secs(1);

pub(super) type Listing = HashMap<Identity, (PathBuf, Metadata)>;
/// The files that a look has come across for the first time, oldest first.
pub(super) type Arrivals = Vec<(PathBuf, Arc<DiskFile>)>;

struct Known {
    file: Arc<DiskFile>,
    path: PathBuf,
    version: Version,
    changed_at: Instant,
    is_listed: bool,
}

pub(super) struct Watcher {
    paths: Vec<PathBuf>,
    progress: Progress,
    known: HashMap<Identity, Known>,
    /// Rotated copies of followed files, whose rows were read under their first name.
    copies: HashSet<PathBuf>,
    rotations: Rotations,
}

impl Watcher {
    pub fn new(paths: Vec<PathBuf>, progress: Progress) -> Self {
        let (known, copies, rotations) = Default::default();
        Watcher { paths, progress, known, copies, rotations }
    }

    /// Lists all that is there at the start. `logs` are the names in the checkpoint.
    pub fn begin<'l>(&mut self, logs: impl Iterator<Item = &'l str>) -> Result<Listing, BoxError> {
        logs.for_each(|log| self.rotations.expect(log.into()));
        let mut listed = self.list(true)?;
        self.missed_generations(&mut listed)?;
        Ok(listed)
    }

    /// Also brings `listed` up to date, and lets go of the files that were cut short.
    fn missed_generations(&mut self, listed: &mut Listing) -> Result<Arrivals, BoxError> {
        let logs = listed.values().filter(|(path, _)| !self.copies.contains(path));
        let logs = logs.map(|(path, metadata)| (path.as_path(), metadata)).collect();
        let is_at_hand =
            |identity| self.known.get(&identity).is_some_and(|it| it.file.version().is_ok());
        let Rotated { cut, copied, missed } = self.rotations.look(&logs, is_at_hand)?;
        for (identity, copy) in copied {
            self.known.get(&identity).inspect(|known| known.file.note_copy(copy));
        }
        for known in cut.iter().filter_map(|identity| self.known.remove(identity)) {
            known.file.note_cut();
        }
        self.rotations.correct(listed);
        Ok(self.adopt_all(missed))
    }

    pub fn file_at(&self, path: &Path, metadata: &Metadata) -> Arc<DiskFile> {
        Arc::new(DiskFile::new(path, metadata, true, &self.progress))
    }

    pub fn knows(&self, metadata: &Metadata) -> bool {
        self.known.contains_key(&Identity::of(metadata))
    }

    pub fn adopt(&mut self, path: PathBuf, file: &Arc<DiskFile>) {
        tell_head(&self.rotations, &path, file);
        let (file, version) = (Arc::clone(file), file.first_version);
        let known = Known { file, path, version, changed_at: Instant::now(), is_listed: true };
        self.known.insert(known.file.identity, known);
    }

    pub fn adopt_all(&mut self, new: impl IntoIterator<Item = (PathBuf, Metadata)>) -> Arrivals {
        let mut new: Vec<_> = new.into_iter().filter(|(_, it)| !self.knows(it)).collect();
        new.sort_by_cached_key(|(path, metadata)| written(path, metadata));
        let arrivals: Arrivals =
            new.into_iter().map(|(path, it)| (path.clone(), self.file_at(&path, &it))).collect();
        arrivals.iter().for_each(|(path, file)| self.adopt(path.clone(), file));
        arrivals
    }

    /// Those of a name's `copies` that came and went after `rotated` had left it.
    pub fn adopt_generations_after<'c>(
        &mut self,
        (path, rotated): &(PathBuf, Metadata),
        copies: impl Iterator<Item = &'c (PathBuf, Metadata)>,
    ) -> Arrivals {
        self.adopt_all(copies.filter(|it| written(&it.0, &it.1) > written(path, rotated)).cloned())
    }

    /// Returns the new files, or nothing if nothing has changed. Only a job's very first look
    /// `takes_copies`, as history.
    pub fn look(&mut self, takes_copies: bool) -> Result<Option<Arrivals>, BoxError> {
        let before = self.known.len();
        self.known.retain(|_, known| !known.file.is_retired());
        let (mut has_news, mut dirs) = (self.known.len() < before, HashMap::new());
        let mut listed = self.list(takes_copies)?;
        let mut arrivals = self.missed_generations(&mut listed)?;
        for (identity, known) in &mut self.known {
            let found = listed.remove(identity);
            // One that is not held open has to be found under each new name.
            if found.is_none() && known.file.version().is_err() {
                let dir = dirs.entry(known.path.with_file_name(""));
                let siblings = dir.or_insert_with(|| Siblings::of(&known.path));
                if let Some((path, _)) = siblings.find(*identity) {
                    known.file.moved_to(path);
                    known.file.note_change();
                    has_news = true;
                }
            }
            let path = found.as_ref().map_or(&known.path, |(path, _)| path);
            has_news |= tell_head(&self.rotations, path, &known.file);
            has_news |= known.update(found);
        }
        arrivals.extend(self.adopt_all(listed.into_values()));
        has_news |= !arrivals.is_empty();
        if has_news {
            self.hold_newest_open();
        }
        Ok(has_news.then_some(arrivals))
    }

    fn list(&mut self, takes_copies: bool) -> Result<Listing, BoxError> {
        let mut paths = HashSet::new();
        for path in &self.paths {
            paths.extend(expand(path)?);
        }
        let is_copy = |path: &&PathBuf| {
            self.copies.contains(*path)
                || rotated_from(path).any(|it| paths.contains(&it) || self.rotations.is_log(&it))
        };
        self.copies = paths.iter().filter(is_copy).cloned().collect();
        paths.retain(|path| takes_copies || !self.copies.contains(path));
        Ok(paths.into_iter().filter_map(describe).map(|it| (Identity::of(&it.1), it)).collect())
    }

    /// Those are the ones that a rotation may remove before their last lines are read.
    pub fn hold_newest_open(&self) {
        let mut known: Vec<_> = self.known.values().collect();
        known.sort_by_key(|known| Reverse(known.version.modified));
        for (rank, known) in known.into_iter().enumerate() {
            known.file.hold_open(rank < MOST_HELD_OPEN);
        }
    }

    pub fn start(mut self, host: &Host) -> Result<Watching, BoxError> {
        let ((stop, stopped), (tell, news)) = (mpsc::channel(), mpsc::channel());
        let waker = host.waker();
        let thread = host.spawn("file-watcher", move || {
            let (mut pause, mut last_took) = (PERIOD, Duration::ZERO);
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let started = Instant::now();
                if let Some(news) = self.look(false).transpose() {
                    let has_failed = news.is_err();
                    let is_heard = tell.send(news).is_ok();
                    waker.wake_by_ref();
                    if has_failed || !is_heard {
                        return;
                    }
                }
                // A large directory gets a tenth of a core. One slow look may only have been held up,
                // and a long pause then would let the rotations run away.
                let took = started.elapsed();
                pause = (9 * took.min(last_took)).clamp(PERIOD, took.max(LONGEST_PAUSE));
                last_took = took;
            }
        });
        let thread = thread.map_err(|e| format!("cannot start the thread that watches files: {e}"));
        Ok(Watching { news, stop, thread: Some(thread?) })
    }
}

impl Drop for Known {
    fn drop(&mut self) {
        self.file.is_dropped.store(true, SeqCst);
    }
}

impl Known {
    /// Takes in what a look found of this file, and says whether the reader should hear of it.
    fn update(&mut self, listed: Option<(PathBuf, Metadata)>) -> bool {
        let was_listed = std::mem::replace(&mut self.is_listed, listed.is_some());
        let mut has_changed = was_listed != self.is_listed;
        let version = match listed {
            Some((path, metadata)) => {
                if path != self.path {
                    self.file.moved_to(&path);
                    (self.path, has_changed) = (path, true);
                }
                Version::of(&metadata)
            }
            // Its writer may have it open still.
            None => self.file.version().unwrap_or(self.version),
        };
        if has_changed || version != self.version {
            (self.version, self.changed_at) = (version, Instant::now());
            self.file.note_change();
        } else if !self.is_listed && self.changed_at.elapsed() >= REST {
            self.file.retire();
        } else {
            return false;
        }
        true
    }
}

/// Says whether that is news to the file's reader.
fn tell_head(rotations: &Rotations, path: &Path, file: &DiskFile) -> bool {
    file.expect_head(
        rotations.head(path, file.identity),
        rotations.vouched_bytes(path, file.identity),
    )
}

fn describe(path: PathBuf) -> Option<(PathBuf, Metadata)> {
    path.metadata().ok().map(|metadata| (path, metadata))
}

/// The reader's end of a [`Watcher`] that runs. Dropping it joins the thread.
pub(super) struct Watching {
    /// A message for each look that found a change.
    pub news: Receiver<Result<Arrivals, BoxError>>,
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Watching {
    fn drop(&mut self) {
        // A thread that has ended by itself has told the reader why.
        let _ = (self.stop.send(()), self.thread.take().map(JoinHandle::join));
    }
}
