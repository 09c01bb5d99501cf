//! How a job's memory budget is shared out.

use std::sync::LazyLock;
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// Neither the log on its way to the disk nor a compaction gains from more than this.
const MOST_BUFFER_BYTES: usize = 64 << 20;

/// About what rings and writes in flight take, whatever the state. A small budget cannot cover it.
const FIXED_BYTES: usize = 12 << 20;

/// Half of what the machine has, or the container if that is less.
static DEFAULT_BYTES: LazyLock<usize> = LazyLock::new(|| {
    let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let bytes = System::new_with_specifics(memory).map_or(0, |system| {
        system.cgroup_limits().map_or(system.total_memory(), |it| it.total_memory)
    });
    // Where the system does not tell, nothing is spilled.
    usize::try_from(bytes / 2).ok().filter(|half| *half > 0).unwrap_or(usize::MAX / 2)
});

#[derive(Clone, Copy)]
pub(crate) struct Budget(usize);

impl Budget {
    pub fn new(bytes: Option<usize>) -> Self {
        Budget(bytes.unwrap_or_else(|| *DEFAULT_BYTES).min(usize::MAX / 2))
    }

    /// For log blocks that wait for the disk, and as much again for those that wait for a commit.
    pub fn log_bytes(self) -> usize {
        (self.0 / 16).min(MOST_BUFFER_BYTES)
    }

    pub fn compaction_bytes(self) -> usize {
        (self.0 / 8).min(MOST_BUFFER_BYTES)
    }

    pub fn worker_bytes(self, workers: usize) -> usize {
        let fixed = FIXED_BYTES.min(self.0 / 4);
        (self.0 - 2 * self.log_bytes() - self.compaction_bytes() - fixed) / workers
    }
}
