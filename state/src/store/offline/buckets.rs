//! Sorts bytes into numbered buckets, in bounded memory.

use std::mem;
use std::ops::Range;

use crate::disk::{Disk, Mapping, OsDisk};
use crate::error::{Error, Result};

const MEMORY_BYTES: usize = 32 << 20;

/// Gives back what was put into each bucket, in its order.
///
/// Whenever it holds 32 MiB, that goes to a nameless file in the system's temporary directory.
pub struct Buckets {
    buckets: Vec<Bucket>,
    runs: Vec<Box<dyn Mapping>>,
    held_bytes: usize,
}

#[derive(Clone, Default)]
struct Bucket {
    /// Each earlier stretch, as a run's number and a place in it.
    spilled: Vec<(usize, Range<u64>)>,
    held: Vec<u8>,
}

impl Buckets {
    /// That many empty buckets.
    pub fn new(count: usize) -> Self {
        Self { buckets: vec![Bucket::default(); count], runs: Vec::new(), held_bytes: 0 }
    }

    /// Adds what `write` appends to a bucket. It will come back in one piece.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if the temporary directory cannot take a file.
    #[inline]
    pub fn push(&mut self, bucket: usize, write: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        let held = &mut self.buckets[bucket].held;
        let before = held.len();
        write(held);
        self.held_bytes += held.len() - before;
        if self.held_bytes >= MEMORY_BYTES { self.spill() } else { Ok(()) }
    }

    #[cold]
    fn spill(&mut self) -> Result<()> {
        let mut run = Vec::with_capacity(mem::take(&mut self.held_bytes));
        for Bucket { spilled, held } in self.buckets.iter_mut().filter(|it| !it.held.is_empty()) {
            let start = run.len() as u64;
            run.extend_from_slice(&mem::take(held));
            spilled.push((self.runs.len(), start..run.len() as u64));
        }
        let disk = OsDisk::plain();
        let path = std::env::temp_dir().join(format!(".swiftrill-{:016x}", disk.random()));
        let map = disk.scratch(&path, &run);
        self.runs.push(map.map_err(Error::io("write in $TMPDIR the scratch file", &path))?);
        Ok(())
    }

    /// The contents of a bucket, in stretches. Each stays resident until the next is taken.
    ///
    /// # Errors
    ///
    /// [`Error::Io`].
    pub fn stream(&self, bucket: usize) -> impl Iterator<Item = Result<&[u8]>> {
        let passed = [None].into_iter().chain(self.buckets[bucket].spilled.iter().map(Some));
        self.read(bucket).zip(passed).map(|(stretch, passed)| {
            passed.into_iter().for_each(|(run, range)| self.runs[*run].release(range.clone()));
            stretch
        })
    }

    /// The same, where all stay resident until [`release`](Self::release).
    pub(super) fn read(&self, bucket: usize) -> impl Iterator<Item = Result<&[u8]>> {
        let Bucket { spilled, held } = &self.buckets[bucket];
        let read = |(run, range): &(usize, Range<u64>)| {
            let failed = |cause| Error::io("read a scratch file in", &std::env::temp_dir())(cause);
            self.runs[*run].read(range.clone()).map_err(failed)
        };
        spilled.iter().map(read).chain([Ok(&held[..])])
    }

    /// Says that a bucket has been read, so that it does not stay resident.
    pub(super) fn release(&self, bucket: usize) {
        for (run, range) in &self.buckets[bucket].spilled {
            self.runs[*run].release(range.clone());
        }
    }
}
