//! The engine gives Flink's results for the cases in `cases/`.

#[path = "../../examples/conformance/case.rs"]
mod case;
#[path = "../../examples/conformance/jobs.rs"]
mod jobs;
#[path = "../../examples/conformance/pattern.rs"]
mod pattern;
#[path = "../../examples/conformance/process.rs"]
mod process;
#[path = "../../examples/conformance/windows.rs"]
mod windows;

use case::Case;
use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use swiftrill::testing::{SimClock, SimDisk};
use swiftrill::{BoxError, Config, Job};

const FILES: &[&str] = &[
    include_str!("cases/windows.jsonl"),
    include_str!("cases/rolling.jsonl"),
    include_str!("cases/tutorials.jsonl"),
    include_str!("cases/process.jsonl"),
    include_str!("cases/cep.jsonl"),
    include_str!("cases/patterns.jsonl"),
];

/// The sequences within which order matters. Results of other types come back sorted.
fn lanes(results: &[Value]) -> BTreeMap<String, Vec<&Value>> {
    let mut lanes: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for result in results {
        let kind = result["type"].as_str().map(|kind| if kind == "timer" { "event" } else { kind });
        let lane = json!([kind, result["key"], result["start"], result["end"]]);
        lanes.entry(lane.to_string()).or_default().push(result);
    }
    for lane in lanes.values_mut() {
        let ordered = ["window", "late", "rolling", "event", "timer"];
        if !ordered.iter().any(|kind| lane[0]["type"] == *kind) {
            lane.sort_by_cached_key(|result| result.to_string());
        }
    }
    lanes
}

fn check(mut run: impl FnMut(&Case) -> Result<Vec<Value>, BoxError>) {
    for line in FILES.iter().flat_map(|file| file.lines()) {
        let line: Value = serde_json::from_str(line).unwrap();
        let case = Case::deserialize(&line).unwrap();
        let results = run(&case).unwrap_or_else(|error| panic!("{}: {error}", case.name));
        assert_eq!(lanes(&results), lanes(line["expect"].as_array().unwrap()), "{}", case.name);
    }
}

/// Runs the input in pieces, each on some number of workers, with a stop or a crash after each.
fn run_interrupted(case: &Case, random: &mut Rng) -> Result<Vec<Value>, BoxError> {
    let (disk, mut results) = (SimDisk::new(random.u64(..)), Vec::new());
    let mut rest = &case.input[..];
    loop {
        let config = Config::new().workers(random.usize(1..=4)).clock(SimClock::default());
        let job = Job::new(config.state_dir("state").disk(disk.clone()));
        let (input, steps) = job.input("steps");
        let output = jobs::build(&case.job, steps);
        let mut simulation = job.simulate(random.u64(..))?;
        if rest.is_empty() {
            simulation.drain()?;
            results.extend(output.take());
            return Ok(results);
        }
        let length = random.usize(1..=rest.len().min(1 + case.input.len() / 2));
        for step in rest.split_off(..length).unwrap() {
            input.push(step.clone())?;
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
            rest.iter().take(5).try_for_each(|step| input.push(step.clone()))?;
            simulation.settle()?;
        }
        disk.power_cut();
    }
}

#[test]
fn one_worker_gives_flinks_results() {
    check(|case| Ok(jobs::run(case, 1)?));
}

#[test]
fn two_workers_give_flinks_results() {
    check(|case| Ok(jobs::run(case, 2)?));
}

#[test]
fn four_workers_give_flinks_results() {
    check(|case| Ok(jobs::run(case, 4)?));
}

#[test]
fn stops_crashes_and_rescaling_change_no_result() {
    let mut random = Rng::with_seed(1);
    check(|case| run_interrupted(case, &mut random));
}

#[test]
fn a_job_with_an_unsupported_setting_is_refused_rather_than_run_without_it() {
    let window = json!({"type": "tumbling", "size": 10});
    let mut job = json!({"kind": "window", "window": window, "output": "values"});
    assert!(case::JobSpec::deserialize(&job).is_ok());
    job["purge"] = true.into();
    assert!(case::JobSpec::deserialize(&job).is_err());
}
