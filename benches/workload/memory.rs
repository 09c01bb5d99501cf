//! How much memory this process has, where the system is Linux.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

const SAMPLE_PERIOD: Duration = Duration::from_millis(50);

/// The figure on a line of the process's status.
pub fn megabytes(label: &str) -> Option<u64> {
    megabytes_in("/proc/self/status", label)
}

/// The same for any process's status file.
pub fn megabytes_in(status: &str, label: &str) -> Option<u64> {
    let status = std::fs::read_to_string(status).ok()?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix(label)?.strip_suffix("kB"));
    Some(kilobytes?.trim().parse::<u64>().ok()? / 1024)
}

/// Also returns the most anonymous memory seen meanwhile. The kernel keeps no peak of that.
pub fn watch_anonymous<R>(work: impl FnOnce() -> R) -> (R, Option<u64>) {
    let mut peak = megabytes("RssAnon:");
    let result = watch(SAMPLE_PERIOD, || peak = peak.max(megabytes("RssAnon:")), work);
    (result, peak)
}

/// Has another thread call `look` once a `period`, while this one does `work`.
pub fn watch<R>(period: Duration, mut look: impl FnMut() + Send, work: impl FnOnce() -> R) -> R {
    std::thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
                look();
            }
        });
        work()
    })
}
