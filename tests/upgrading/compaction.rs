//! Compaction in a job that is idle, or never runs for long.

use crate::rig::{needed_bytes, swap};
use crate::support::{Outcome, durable, feed};
use swiftrill::testing::SimDisk;
use swiftrill::{Job, Stream};

const VALUE_BYTES: usize = 100_000;
const KEYS: u8 = 30;
const LIVE_BYTES: u64 = VALUE_BYTES as u64 * KEYS as u64;

fn pairs(value_bytes: usize) -> impl Iterator<Item = (u8, String)> {
    (0..KEYS).map(move |key| (key, "x".repeat(value_bytes)))
}

#[test]
fn an_idle_job_commits_the_compaction_of_state_that_has_shrunk() -> Outcome {
    let disk = SimDisk::new(0);
    let job = Job::new(durable(&disk, 2));
    let (input, stream) = job.input("input");
    swap("last", stream);
    let mut simulation = job.simulate(0)?;
    for value_bytes in [2 * VALUE_BYTES, 1] {
        pairs(value_bytes).try_for_each(|pair| input.push(pair).map(drop))?;
        simulation.checkpoint()?;
        simulation.settle()?;
    }
    simulation.checkpoint()?;
    drop(simulation);
    assert!(needed_bytes(&disk) < 1_000);
    Ok(())
}

#[test]
fn a_job_that_stops_at_its_first_checkpoint_still_compacts() -> Outcome {
    let disk = SimDisk::new(0);
    for _ in 0..6 {
        feed(durable(&disk, 2), pairs(VALUE_BYTES), |it: Stream<_>| swap("last", it))?;
        assert!(needed_bytes(&disk) < 2 * LIVE_BYTES + 10_000);
    }
    Ok(())
}
