//! Appends and syncs through io_uring.
//!
//! A buffer stays in its slot, untouched, from before its write is queued until
//! its completion is seen. If that can never be seen, the buffer is leaked.
//!
//! A long run is copied into aligned stages, which are written round the page
//! cache. Its head, up to an aligned offset, and its tail are written plainly.
//!
//! The kernel orders nothing: each write has its own offset, and a sync is
//! queued only once every write has completed.

use std::collections::VecDeque;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::thread::{self, ThreadId};
use std::{io, mem};

use io_uring::{IoUring, Probe, opcode, squeue, types};

use super::Appender;
use super::direct::{self, ALIGNMENT, Stage};

const SLOTS: usize = 16;
const MAX_IN_FLIGHT_BYTES: usize = 2 << 20;
/// After this much with no flush, writes go round the page cache.
const LONG_RUN_BYTES: u64 = 4 << 20;
/// The `user_data` of a sync. That of a write is its slot.
const SYNC: u64 = u64::MAX;

/// A ring that can write and sync, if the kernel has one and allows it.
pub(super) fn set_up() -> Option<IoUring> {
    let ring = IoUring::builder().dontfork().build(SLOTS as u32).ok()?;
    let mut probe = Probe::new();
    ring.submitter().register_probe(&mut probe).ok()?;
    // A sandbox may allow the setup and still deny the call that submits.
    ring.submit().ok()?;
    let supported = [opcode::Write::CODE, opcode::Fsync::CODE].map(|op| probe.is_supported(op));
    (supported == [true; 2]).then_some(ring)
}

enum Buffer {
    /// The caller's, which goes through the page cache.
    Lent(Vec<u8>),
    Staged(Stage),
}

struct Write {
    buffer: Buffer,
    offset: u64,
}

impl Write {
    fn bytes(&self) -> &[u8] {
        match &self.buffer {
            Buffer::Lent(bytes) => bytes,
            Buffer::Staged(stage) => stage.bytes(),
        }
    }
}

pub(super) struct RingAppender {
    ring: IoUring,
    file: File,
    /// Where the first long run opens it again, for direct writes.
    path: Option<PathBuf>,
    direct: Option<File>,
    /// That of the writes that were started.
    end: u64,
    flushed: u64,
    /// The bytes that follow, in a long run. `end` is then aligned.
    stage: Option<Stage>,
    spare_stages: Vec<Stage>,
    slots: [Option<Write>; SLOTS],
    written: VecDeque<Vec<u8>>,
    /// What the last sync returned, once it has completed.
    synced: Option<i32>,
    /// The first failed write that has not been reported.
    failure: Option<io::Error>,
    /// The thread whose affinity the kernel's workers were last given.
    submitter: Option<ThreadId>,
}

impl RingAppender {
    pub(super) fn new(ring: IoUring, file: File, path: &Path) -> Self {
        Self {
            ring,
            file,
            path: Some(path.into()),
            direct: None,
            end: 0,
            flushed: 0,
            stage: None,
            spare_stages: Vec::new(),
            slots: Default::default(),
            written: VecDeque::new(),
            synced: None,
            failure: None,
            submitter: None,
        }
    }

    /// Submits `entry`.
    ///
    /// # Safety
    ///
    /// Any memory that it names must stay valid until its completion is reaped.
    unsafe fn submit(&mut self, entry: &squeue::Entry) -> io::Result<()> {
        self.confine_kernel_workers();
        // SAFETY: The caller keeps the memory valid, and `self` owns the file.
        unsafe { self.ring.submission().push(entry) }.map_err(io::Error::other)?;
        self.enter(0)
    }

    /// Keeps the kernel's workers on this thread's CPUs. They belong to the
    /// submitting thread, but not every kernel gives them its affinity.
    fn confine_kernel_workers(&mut self) {
        let thread = thread::current().id();
        if self.submitter.replace(thread) == Some(thread) {
            return;
        }
        // SAFETY: A `cpu_set_t` is an array of integers, so zeroes are valid.
        let mut cpus: libc::cpu_set_t = unsafe { mem::zeroed() };
        // SAFETY: The pointer and the size both describe `cpus`.
        if unsafe { libc::sched_getaffinity(0, size_of_val(&cpus), &mut cpus) } == 0 {
            // Linux before 5.14 lacks the call, which costs only latency.
            let _ = self.ring.submitter().register_iowq_aff(&cpus);
        }
    }

    /// Hands the kernel what is queued, and waits for `completions`.
    fn enter(&mut self, completions: usize) -> io::Result<()> {
        loop {
            match self.ring.submit_and_wait(completions) {
                Ok(_) => return Ok(()),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                // The kernel is short of memory for the moment.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => thread::yield_now(),
                Err(error) => return Err(error),
            }
        }
    }

    fn reap(&mut self) {
        for completion in self.ring.completion() {
            if completion.user_data() == SYNC {
                self.synced = Some(completion.result());
            } else if let Some(write) = self.slots[completion.user_data() as usize].take() {
                if let Err(error) = finish(&self.file, &write, completion.result()) {
                    self.failure.get_or_insert(error);
                }
                match write.buffer {
                    Buffer::Lent(bytes) => self.written.push_back(bytes),
                    Buffer::Staged(mut stage) => {
                        stage.clear();
                        self.spare_stages.push(stage);
                    }
                }
            }
        }
    }

    fn wait_for<T>(&mut self, ready: impl Fn(&Self) -> Option<T>) -> io::Result<T> {
        loop {
            self.reap();
            if let Some(value) = ready(self) {
                return Ok(value);
            }
            self.enter(1)?;
        }
    }

    fn drain(&mut self) -> io::Result<()> {
        self.wait_for(|this| this.slots.iter().all(Option::is_none).then_some(()))
    }

    fn free_slot(&self) -> Option<usize> {
        let in_flight: usize = self.slots.iter().flatten().map(|write| write.bytes().len()).sum();
        self.slots.iter().position(Option::is_none).filter(|_| in_flight < MAX_IN_FLIGHT_BYTES)
    }

    fn start(&mut self, buffer: Buffer) -> io::Result<()> {
        let slot = self.wait_for(Self::free_slot)?;
        let direct = self.direct.as_ref().filter(|_| matches!(buffer, Buffer::Staged(_)));
        let (file, offset) = (direct.unwrap_or(&self.file).as_raw_fd(), self.end);
        let bytes = self.slots[slot].insert(Write { buffer, offset }).bytes();
        self.end += bytes.len() as u64;
        // What does not fit one operation is finished like any short write.
        let len = bytes.len().min(i32::MAX as usize) as u32;
        let entry = opcode::Write::new(types::Fd(file), bytes.as_ptr(), len)
            .offset(offset)
            .build()
            .user_data(slot as u64);
        // SAFETY: The buffer's heap memory does not move with `self`. Only `reap`
        // takes it from its slot, on its completion; `drop` waits or leaks it.
        unsafe { self.submit(&entry) }
    }

    fn has_direct(&mut self) -> bool {
        if let Some(path) = self.path.take() {
            self.direct = direct::reopen(&path);
        }
        self.direct.is_some()
    }

    fn add_to_long_run(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        let gap = (self.end.next_multiple_of(ALIGNMENT as u64) - self.end) as usize;
        if let Some(head) = bytes.split_off(..gap.min(bytes.len())).filter(|it| !it.is_empty()) {
            self.file.write_all_at(head, self.end)?;
            self.end += head.len() as u64;
        }
        while !bytes.is_empty() {
            let stage = self.stage.take().or_else(|| self.spare_stages.pop());
            let mut stage = stage.unwrap_or_else(Stage::new);
            match stage.fill(&mut bytes) {
                true => self.start(Buffer::Staged(stage))?,
                false => self.stage = Some(stage),
            }
        }
        Ok(())
    }
}

/// Writes plainly whatever the ring left of `write`, which returned `result`.
fn finish(file: &File, write: &Write, result: i32) -> io::Result<()> {
    let done = match -result {
        ..=0 => result as usize,
        // None of these is the disk's doing. The last two are what a write gets
        // when the thread that submitted it exits first.
        libc::EINTR | libc::EAGAIN | libc::ECANCELED | libc::EFAULT => 0,
        // The file system wants another alignment.
        libc::EINVAL if matches!(write.buffer, Buffer::Staged(_)) => 0,
        code => return Err(io::Error::from_raw_os_error(code)),
    };
    file.write_all_at(&write.bytes()[done..], write.offset + done as u64)
}

impl Appender for RingAppender {
    fn append(&mut self, buffer: Vec<u8>) -> io::Result<()> {
        if self.end - self.flushed >= LONG_RUN_BYTES && self.has_direct() {
            self.add_to_long_run(&buffer)?;
            self.written.push_back(buffer);
        } else {
            self.start(Buffer::Lent(buffer))?;
        }
        self.failure.take().map_or(Ok(()), Err)
    }

    fn take_written(&mut self) -> Option<Vec<u8>> {
        self.reap();
        self.written.pop_front()
    }

    fn flush(&mut self) -> io::Result<()> {
        self.drain()?;
        if let Some(stage) = self.stage.take() {
            self.file.write_all_at(stage.bytes(), self.end)?;
            self.end += stage.bytes().len() as u64;
        }
        (self.flushed, self.spare_stages) = (self.end, Vec::new());
        self.failure.take().map_or(Ok(()), Err)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.flush()?;
        let entry = opcode::Fsync::new(types::Fd(self.file.as_raw_fd()))
            .flags(types::FsyncFlags::DATASYNC)
            .build()
            .user_data(SYNC);
        self.synced = None;
        // SAFETY: A sync names no memory.
        unsafe { self.submit(&entry) }?;
        match -self.wait_for(|this| this.synced)? {
            ..=0 => Ok(()),
            // It was interrupted, or no kernel worker could be started for it.
            // The disk has reported nothing, so this retries no failure.
            libc::EINTR | libc::ECANCELED => self.file.sync_data(),
            code => Err(io::Error::from_raw_os_error(code)),
        }
    }
}

impl Drop for RingAppender {
    fn drop(&mut self) {
        // Closing a ring does not wait for its operations.
        if self.drain().is_err() {
            mem::forget(mem::take(&mut self.slots));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The file after the ring wrote `wrote` of "abcdef" and returned `result`.
    fn finished(wrote: &str, result: i32) -> io::Result<String> {
        let file = tempfile::tempfile()?;
        file.write_all_at(format!("..{wrote}").as_bytes(), 0)?;
        finish(&file, &Write { buffer: Buffer::Lent(b"abcdef".to_vec()), offset: 2 }, result)?;
        io::read_to_string(file)
    }

    #[test]
    fn short_or_interrupted_write_is_completed_and_failed_one_is_not() {
        assert_eq!(finished("abcd", 4).unwrap(), "..abcdef");
        assert_eq!(finished("", -libc::EINTR).unwrap(), "..abcdef");
        assert_eq!(finished("", -libc::ENOSPC).unwrap_err().kind(), io::ErrorKind::StorageFull);
    }
}
