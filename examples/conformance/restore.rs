//! Runs a case with checkpoints, stops, crashes and changes of the number of workers.

use crate::case::Case;
use crate::jobs;
use fastrand::Rng;
use serde_json::Value;
use swiftrill::testing::{SimClock, SimDisk};
use swiftrill::{BoxError, Config, Job};

/// Runs the input in pieces, with a stop or a crash after each. The first piece has `workers`, and
/// each of the others has another number than the one before.
pub fn run(case: &Case, mut workers: usize, random: &mut Rng) -> Result<Vec<Value>, BoxError> {
    let (disk, mut results) = (SimDisk::new(random.u64(..)), Vec::new());
    let mut rest = &case.input[..];
    loop {
        let config = Config::new().workers(workers).clock(SimClock::default());
        // A budget of next to nothing sends every key to the spill and back.
        let config =
            if random.bool() { config.memory_budget(random.usize(..20_000)) } else { config };
        let job = Job::new(config.state_dir("state").disk(disk.clone()));
        let (input, steps) = job.volatile_input("steps");
        let output = jobs::build(&case.job, steps);
        let mut simulation = job.simulate(random.u64(..))?;
        if rest.is_empty() {
            simulation.drain()?;
            results.extend(output.take());
            return Ok(results);
        }
        let length = random.usize(1..=rest.len().min(1 + case.input.len() / 2));
        for step in rest.split_off(..length).unwrap() {
            input.try_push(step.clone())?;
            simulation.step()?;
            if random.u8(..16) == 0 {
                simulation.checkpoint()?;
            }
        }
        if random.bool() {
            simulation.stop()?;
            results.extend(output.take());
        } else {
            simulation.checkpoint()?;
            results.extend(output.take());
            // The crash must undo these, since the next run gets them again.
            rest.iter().take(5).try_for_each(|step| input.push(step.clone()).map(drop))?;
            simulation.settle()?;
        }
        disk.power_cut();
        workers = (workers + random.usize(..3)) % 4 + 1;
    }
}
