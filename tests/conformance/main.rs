//! The engine gives Flink's results for the cases in `cases/`.

#[path = "../../examples/conformance/case.rs"]
mod case;
#[path = "../../examples/conformance/jobs.rs"]
mod jobs;
#[path = "../../examples/conformance/joins.rs"]
mod joins;
#[path = "../../examples/conformance/pattern.rs"]
mod pattern;
#[path = "../../examples/conformance/process.rs"]
mod process;
#[path = "../../examples/conformance/restore.rs"]
mod restore;
#[path = "../../examples/conformance/windows.rs"]
mod windows;

use case::Case;
use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use swiftrill::BoxError;

const FILES: &[&str] = &[
    include_str!("cases/windows.jsonl"),
    include_str!("cases/triggers.jsonl"),
    include_str!("cases/rolling.jsonl"),
    include_str!("cases/tutorials.jsonl"),
    include_str!("cases/process.jsonl"),
    include_str!("cases/joins.jsonl"),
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
    check(|case| restore::run(case, random.usize(1..=4), &mut random));
}

#[test]
fn a_job_with_an_unsupported_setting_is_refused_rather_than_run_without_it() {
    let window = json!({"type": "tumbling", "size": 10});
    let mut job = json!({"kind": "window", "window": window, "output": "values"});
    assert!(case::JobSpec::deserialize(&job).is_ok());
    job["no_such_setting"] = true.into();
    assert!(case::JobSpec::deserialize(&job).is_err());
}
