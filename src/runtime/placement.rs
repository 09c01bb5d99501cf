//! Which CPUs a job's threads run on.
//!
//! Workers get CPUs of the starting thread's affinity mask that no other job in this process has
//! claimed, on distinct physical cores while there are any. They stay unpinned where pinning would
//! hurt: with too few free CPUs, under a CPU quota below the mask, and on systems other than Linux.

use super::lock;
use crate::error::{Error, ErrorKind, Result};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

/// A CPU is here once for each worker that is pinned to it.
static CLAIMED: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// How many threads can run at once, by the affinity mask and the CPU quota.
pub(super) fn parallelism() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The CPUs that a thread may use. An empty set leaves the thread as it is.
#[derive(Clone, Default)]
pub(super) struct Cpus(Arc<[usize]>);

impl Cpus {
    /// Starts a thread that is confined to these CPUs.
    pub fn spawn<R: Send + 'static>(
        &self,
        name: &str,
        work: impl FnOnce() -> R + Send + 'static,
    ) -> std::io::Result<JoinHandle<R>> {
        let Cpus(cpus) = self.clone();
        std::thread::Builder::new().name(name.replace('\0', "")).spawn(move || {
            if !cpus.is_empty() {
                os::set_affinity(&cpus);
            }
            work()
        })
    }
}

/// Holds a job's claim on its CPUs until it is dropped.
pub(super) struct Placement {
    pinned: Vec<usize>,
    /// For every thread that is not a worker: the CPUs that no worker has, or failing that all.
    pub background: Cpus,
    /// Whether workers must share CPUs, so that one that spins keeps another from running.
    pub is_crowded: bool,
    /// How many threads can run at once.
    pub parallelism: usize,
}

impl Placement {
    pub fn claim(workers: usize, pin: bool) -> Placement {
        let (allowed, parallelism) = (os::affinity(), parallelism());
        let mut claimed = lock(&CLAIMED);
        let mut free: Vec<usize> =
            allowed.iter().copied().filter(|cpu| !claimed.contains(cpu)).collect();
        let is_crowded = workers + (allowed.len() - free.len()) > parallelism;
        if !pin || is_crowded || parallelism < allowed.len() || allowed.is_empty() {
            let (pinned, background) = Default::default();
            return Placement { pinned, background, is_crowded, parallelism };
        }
        // Processes cannot see each other's claims, so each starts somewhere else.
        let first = std::process::id() as usize % free.len();
        free.rotate_left(first);
        let mut cores: Vec<String> = claimed.iter().map(|cpu| physical_core(*cpu)).collect();
        free.sort_by_cached_key(|cpu| {
            let core = physical_core(*cpu);
            let busy_siblings = cores.iter().filter(|other| **other == core).count();
            cores.push(core);
            busy_siblings
        });
        let spare = free.split_off(workers);
        claimed.extend(&free);
        let background = Cpus(if spare.is_empty() { allowed } else { spare }.into());
        Placement { pinned: free, background, is_crowded, parallelism }
    }

    /// Pins a worker to each of `cores`, even if another job has it.
    pub fn on(cores: &[usize]) -> Result<Placement> {
        let allowed = os::affinity();
        if let Some(core) = cores.iter().find(|core| !allowed.contains(core)) {
            let problem = format!("invalid job: it names core {core}, and may run on {allowed:?}");
            return Err(Error::new(ErrorKind::InvalidJob, problem));
        }
        let mut claimed = lock(&CLAIMED);
        let is_crowded = cores.iter().any(|core| claimed.contains(core));
        claimed.extend(cores);
        let spare: Vec<_> = allowed.iter().copied().filter(|cpu| !claimed.contains(cpu)).collect();
        let background = Cpus(if spare.is_empty() { allowed } else { spare }.into());
        Ok(Placement { pinned: cores.into(), background, is_crowded, parallelism: parallelism() })
    }

    pub fn of_worker(&self, worker: usize) -> Cpus {
        Cpus(self.core_of(worker).into_iter().collect())
    }

    pub fn core_of(&self, worker: usize) -> Option<usize> {
        self.pinned.get(worker).copied()
    }
}

impl Drop for Placement {
    fn drop(&mut self) {
        lock(&CLAIMED).retain(|cpu| self.pinned.extract_if(.., |own| own == cpu).next().is_none());
    }
}

/// A name that the hardware threads of one core share.
fn physical_core(cpu: usize) -> String {
    let path = format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
    std::fs::read_to_string(path).unwrap_or_else(|_| cpu.to_string())
}

#[cfg(target_os = "linux")]
mod os {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

    pub fn affinity() -> Vec<usize> {
        let mask = sched_getaffinity(None).unwrap_or_default();
        (0..CpuSet::MAX_CPU).filter(|cpu| mask.is_set(*cpu)).collect()
    }

    pub fn set_affinity(cpus: &[usize]) {
        let mut mask = CpuSet::new();
        cpus.iter().for_each(|cpu| mask.set(*cpu));
        // A sandbox may refuse, and an unpinned job is still right.
        let _ = sched_setaffinity(None, &mask);
    }
}

#[cfg(not(target_os = "linux"))]
mod os {
    pub fn affinity() -> Vec<usize> {
        Vec::new()
    }

    pub fn set_affinity(_: &[usize]) {}
}
