//! Checks every byte that a retained checkpoint needs, once, on all CPUs.
//!
//! Checkpoints share most of their logs. Segments are cut wherever an extent begins or ends, so that
//! a piece is needed either whole or not at all, and damage in one hides no other.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use super::Meter;
use crate::error::{Error, Result};
use crate::log::{Extent, LogReader, SegmentId};
use crate::store::Archive;
use crate::store::claim::read_job;
use crate::store::history::total_bytes;
use crate::store::manifest::Manifest;

/// What a check of a directory found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Verdict {
    /// The checkpoints that have all their bytes, oldest first. It leaves out those that a running
    /// job took or pruned during the check.
    pub whole: Vec<u64>,
    /// What is wrong. It is empty if all is well.
    pub damage: Vec<Damage>,
    /// How many bytes of log and of journal were checked.
    pub bytes: u64,
}

/// A place in a file that is missing, unreadable or not what was written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Damage {
    /// The file.
    pub file: PathBuf,
    /// Where the part that failed its check begins.
    pub offset: u64,
    /// The check that failed.
    pub cause: String,
    /// The checkpoints that need it. None needs the job file.
    pub checkpoints: Vec<u64>,
}

impl Damage {
    /// What says nothing against the file's bytes stays an error.
    pub(super) fn of(error: Error, offset: u64) -> Result<Self> {
        let (file, offset, cause) = match error {
            Error::Damaged { path, offset, cause, .. } => (path, offset, cause),
            Error::Io { action: "read", path, source } => (path, offset, source.to_string()),
            error => return Err(error),
        };
        Ok(Self { file, offset, cause, checkpoints: Vec::new() })
    }
}

impl Archive {
    /// Checks the job file, every manifest, every block that one of them lists, and the journal from
    /// the oldest checkpoint on.
    ///
    /// # Errors
    ///
    /// [`Error::NoState`], [`Error::NewerFormat`], or [`Error::Io`] if a file cannot be opened.
    pub fn verify(&self, meter: Meter<'_>) -> Result<Verdict> {
        let (ids, mut verdict) = (self.ids()?, Verdict::default());
        // A backup or a savepoint has neither file.
        let is_of_job = self.0.list().map(|it| it.has_job || it.marker.is_some())?;
        let job = is_of_job.then(|| read_job(&self.0)).transpose();
        let job = job.or_else(|error| {
            Damage::of(error, 0).map(|it| verdict.damage.push(it)).map(|()| None)
        })?;
        let (mut logs, mut covered, mut found) = (Vec::new(), Vec::new(), Vec::new());
        let newest = ids.last().copied();
        for id in ids {
            match Manifest::read(&self.0, job, id) {
                Ok(manifest) => {
                    logs.push((id, Vec::from_iter(manifest.extents())));
                    covered.push((id, manifest.summary.journal.position));
                }
                Err(error) => found.push(Damage { checkpoints: vec![id], ..Damage::of(error, 0)? }),
            }
        }
        let (mut segments, mut bad) = (Vec::new(), Vec::new());
        for (segment, pieces) in cut(logs.iter().flat_map(|(_, extents)| extents)) {
            segments.push(self.open_pieces(segment, pieces, &mut bad)?);
        }
        // The journal goes first, since it is not mapped yet and a running job prunes it.
        let journal_bytes = self.check_journal(&covered, is_of_job, &mut found)?;
        let log_bytes = segments.iter().map(|(_, pieces)| total_bytes(pieces)).sum();
        bad.extend(check(&segments, log_bytes, meter)?);
        verdict.bytes = journal_bytes + log_bytes;

        // What a running job has pruned in the meantime is not missing.
        let retained = self.ids()?;
        let is_retained = |id: &u64| retained.binary_search(id).is_ok();
        verdict.whole = logs.iter().map(|(id, _)| *id).filter(is_retained).collect();
        // But its later checkpoints may need the same bytes.
        for &id in retained.iter().filter(|id| Some(**id) > newest && !bad.is_empty()) {
            let manifest = Manifest::read(&self.0, job, id).ok();
            logs.extend(manifest.map(|it| (id, Vec::from_iter(it.extents()))));
        }
        for (piece, damage) in bad {
            let needs = |it: &Extent| {
                it.segment == piece.segment && it.start < piece.end && piece.start < it.end
            };
            let spoiled = logs.iter().filter(|(_, extents)| extents.iter().any(needs));
            found.push(Damage { checkpoints: spoiled.map(|(id, _)| *id).collect(), ..damage });
        }
        for mut damage in found {
            damage.checkpoints.retain(is_retained);
            verdict.whole.retain(|id| damage.checkpoints.binary_search(id).is_err());
            verdict.damage.extend(Some(damage).filter(|it| !it.checkpoints.is_empty()));
        }
        Ok(verdict)
    }

    /// Maps the pieces of a segment that are there, and notes the loss of the rest.
    fn open_pieces(
        &self,
        segment: SegmentId,
        mut pieces: Vec<Extent>,
        bad: &mut Vec<(Extent, Damage)>,
    ) -> Result<(LogReader, Vec<Extent>)> {
        loop {
            let damage = match self.open_log(pieces.clone()) {
                Ok(log) => return Ok((log, pieces)),
                Err(error) => Damage::of(error, 0)?,
            };
            pieces.retain(|piece| piece.end <= damage.offset);
            bad.push((Extent { segment, start: damage.offset, end: u64::MAX }, damage));
        }
    }
}

/// The pieces of each segment that some extent covers.
fn cut<'a>(extents: impl Iterator<Item = &'a Extent>) -> BTreeMap<SegmentId, Vec<Extent>> {
    let mut edges = BTreeMap::<_, i64>::new();
    for extent in extents {
        *edges.entry((extent.segment, extent.start)).or_default() += 1;
        *edges.entry((extent.segment, extent.end)).or_default() -= 1;
    }
    let (mut pieces, mut depth, mut start) = (BTreeMap::<_, Vec<_>>::new(), 0, 0);
    for ((segment, end), change) in edges {
        if depth > 0 {
            pieces.entry(segment).or_default().push(Extent { segment, start, end });
        }
        (depth, start) = (depth + change, end);
    }
    pieces
}

/// The damaged pieces, each with its first fault.
fn check(
    segments: &[(LogReader, Vec<Extent>)],
    total: u64,
    meter: Meter<'_>,
) -> Result<Vec<(Extent, Damage)>> {
    let pieces = segments.iter().flat_map(|(log, pieces)| pieces.iter().map(move |it| (log, *it)));
    // Each header says where the next is, so the threads take turns to read one.
    let blocks = pieces.flat_map(|(log, piece)| log.pass(piece).map(move |it| (log, piece, it)));
    let (blocks, done) = (Mutex::new(blocks), AtomicU64::new(0));
    let work = || {
        let mut bad = Vec::new();
        while let Some((log, piece, block)) = { blocks.lock().ok().and_then(|mut it| it.next()) } {
            let offset = block.as_ref().map_or(piece.start, |it| it.offset());
            match block.and_then(|it| log.payload(&it).map(|_| it.end() - offset)) {
                Ok(bytes) => meter((done.fetch_add(bytes, Relaxed) + bytes) as f64 / total as f64),
                Err(error) => bad.push((piece, Damage::of(error, offset)?)),
            }
        }
        Ok(bad)
    };
    let helpers = thread::available_parallelism().map_or(0, |cpus| cpus.get() - 1);
    let mut bad = thread::scope(|scope| {
        // A thread that the system refuses leaves more for the others.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (0..helpers).map_while(spawn).collect();
        let mut bad = work()?;
        for helper in helpers {
            bad.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok::<_, Error>(bad)
    })?;
    bad.sort_by_key(|(piece, damage)| (piece.segment, damage.offset));
    bad.dedup_by_key(|(piece, _)| (piece.segment, piece.start));
    Ok(bad)
}
