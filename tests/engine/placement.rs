//! Where a job's threads run, and that they all end with it.

use crate::support::*;
use rustix::thread::{CpuSet, gettid, sched_getaffinity};
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex};
use swiftrill::{Config, Host, Job, Sink, Writer};

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Worker,
    Spawned,
    Coordinator,
}

struct Sighting {
    role: Role,
    thread: i32,
    cpus: BTreeSet<usize>,
}

fn allowed_cpus() -> BTreeSet<usize> {
    let mask = sched_getaffinity(None).unwrap();
    (0..CpuSet::MAX_CPU).filter(|cpu| mask.is_set(*cpu)).collect()
}

/// A sink that notes the threads that it is called on.
#[derive(Clone, Default)]
struct Witness(Arc<Mutex<Vec<Sighting>>>);

impl Witness {
    fn note(&self, role: Role) {
        let thread = gettid().as_raw_nonzero().get();
        self.0.lock().unwrap().push(Sighting { role, thread, cpus: allowed_cpus() });
    }
}

impl Sink<()> for Witness {
    type Writer = Witness;
    type Receipt = ();

    fn recover(&mut self, _: Vec<()>, _: &Host) -> Outcome {
        Ok(())
    }

    fn open(&mut self, host: &Host) -> Outcome<Witness> {
        let witness = self.clone();
        host.spawn("witness", move || witness.note(Role::Spawned))?.join().unwrap();
        Ok(self.clone())
    }

    fn prepare(&mut self, (): ()) -> Outcome {
        self.note(Role::Coordinator);
        Ok(())
    }

    fn commit(&mut self, (): ()) -> Outcome {
        Ok(())
    }
}

impl Writer<()> for Witness {
    type Output = ();

    fn write(&mut self, (): ()) -> Outcome {
        Ok(())
    }

    fn hand_over(&mut self, _: u64) -> Outcome<Option<()>> {
        self.note(Role::Worker);
        Ok(Some(()))
    }
}

fn sightings(config: Config) -> Vec<Sighting> {
    let (job, witness) = (Job::new(config), Witness::default());
    job.iter("nothing", []).sink("witness", witness.clone());
    job.run().unwrap();
    std::mem::take(&mut witness.0.lock().unwrap())
}

fn cpus_of(role: Role, sightings: &[Sighting]) -> Vec<BTreeSet<usize>> {
    sorted(sightings.iter().filter(|it| it.role == role).map(|it| it.cpus.clone()).collect())
}

/// One test, since no other job of this process may hold a CPU meanwhile.
#[test]
fn workers_are_pinned_to_distinct_cpus_and_other_threads_are_not() {
    let (allowed, usable) = (allowed_cpus(), std::thread::available_parallelism().unwrap().get());
    let all = sightings(Config::new());
    assert_eq!(cpus_of(Role::Spawned, &all), vec![allowed.clone(); usable]);
    assert_eq!(cpus_of(Role::Coordinator, &all), vec![allowed.clone(); usable]);
    if usable < allowed.len() {
        assert_eq!(cpus_of(Role::Worker, &all), vec![allowed; usable], "a quota rules pinning out");
        return;
    }
    let one_each = Vec::from_iter(allowed.iter().map(|cpu| BTreeSet::from([*cpu])));
    assert_eq!(cpus_of(Role::Worker, &all), one_each);

    // The first job gave its CPUs back, and background work keeps off this one's.
    let lone = sightings(Config::new().workers(1));
    let worker = cpus_of(Role::Worker, &lone).remove(0);
    assert!(one_each.contains(&worker));
    let spare = if usable == 1 { allowed.clone() } else { &allowed - &worker };
    assert_eq!(cpus_of(Role::Spawned, &lone), [spare]);

    let crowd = sightings(Config::new().workers(usable + 1));
    assert_eq!(cpus_of(Role::Worker, &crowd), vec![allowed.clone(); usable + 1]);
    assert_eq!(allowed_cpus(), allowed, "the caller is left as it was");
}

#[test]
fn workers_are_unpinned_on_request() {
    assert_eq!(cpus_of(Role::Worker, &sightings(volatile(1))), [allowed_cpus()]);
}

#[test]
fn a_job_leaves_no_thread_behind() {
    let threads = BTreeSet::from_iter(sightings(volatile(3)).iter().map(|it| it.thread));
    assert_eq!(threads.len(), 3 + 3 + 1);
    // The kernel may list a thread for a moment after it was joined.
    wait_until(|| threads.iter().all(|id| !Path::new(&format!("/proc/self/task/{id}")).exists()));
}
