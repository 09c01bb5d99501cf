//! A real process, with keyed state and the file sink, that is killed again and again.

use crate::numbers::Numbers;
use crate::process::{Doomed, passes, role, this_test};
use crate::support::*;
use fastrand::Rng;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;
use swiftrill::files::JsonLines;
use swiftrill::{Job, millis};

const KILLS: u64 = 12;
const RECORDS_PER_KILL: u64 = 2_000;
const RECORDS: u64 = (KILLS + 1) * RECORDS_PER_KILL;
const KEYS: u64 = 500;

/// Each round has more input. Only the last has its end, so no other can finish before its kill.
fn run_round(round: u64) -> Outcome {
    let config = volatile(1 + round as usize % 3).state_dir("state").checkpoint_every(millis(2));
    let job = Job::new(if round % 2 == 1 { config.compact_eagerly() } else { config });
    let numbers = Numbers::up_to((round + 1) * RECORDS_PER_KILL, 20);
    let numbers =
        job.source("numbers", Numbers { ends: round == KILLS, ..numbers }).map(|number| {
            if number % 20 == 0 {
                std::thread::sleep(millis(1));
            }
            number
        });
    numbers.key_by(|n| n % KEYS).sum("sums", |n| *n).sink("out", JsonLines::to_dir("out"));
    Ok(job.run().map(drop)?)
}

fn committed(dir: &Path) -> Vec<String> {
    let paths = fs::read_dir(dir.join("out")).into_iter().flatten().map(|it| it.unwrap().path());
    let visible = paths.filter(|path| path.extension() == Some("jsonl".as_ref()));
    let text: String = visible.map(|path| fs::read_to_string(path).unwrap()).collect();
    text.lines().map(str::to_owned).collect()
}

#[test]
fn each_result_appears_once_through_kills() -> Outcome {
    if let Some(round) = role() {
        return run_round(round.parse()?);
    }
    let (dir, mut random) = (tempfile::tempdir()?, Rng::with_seed(0));
    let child = |round: u64| {
        let mut command = this_test(&[], round.to_string());
        command.current_dir(&dir);
        command
    };
    for round in 0..KILLS {
        let Doomed(child) = &mut Doomed(child(round).stdout(Stdio::null()).spawn()?);
        // The others are killed as they start or recover.
        if round % 3 != 2 {
            let lines = round * RECORDS_PER_KILL + random.u64(1..RECORDS_PER_KILL / 2);
            wait_until(|| committed(dir.path()).len() as u64 >= lines);
        }
        std::thread::sleep(Duration::from_micros(random.u64(..15_000)));
        child.kill()?;
        assert_eq!(child.wait()?.signal(), Some(9), "round {round} ended by itself");
    }
    passes(&mut child(KILLS));

    let sum_up_to = |number: u64| (number % KEYS..=number).step_by(KEYS as usize).sum::<u64>();
    let expected = (0..RECORDS).map(|number| format!("[{},{}]", number % KEYS, sum_up_to(number)));
    assert_same(&sorted(committed(dir.path())), &sorted(expected.collect()), "kills");
    Ok(())
}
