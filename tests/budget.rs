//! State several times the budget stays within it, on real threads and a real disk.
//!
//! It is one test in a program of its own, since it counts all of the program's allocations.

use std::alloc::System;
use std::path::Path;
use swiftrill::*;

#[global_allocator]
static HEAP: cap::Cap<System> = cap::Cap::new(System, usize::MAX);

const BUDGET: usize = 48 << 20;
const KEYS: u64 = 30_000;
const TEXT_BYTES: usize = 3000;

/// Gives each key a text for each of `rounds`, and returns the bytes of text that all keys have.
fn hoard(dir: &Path, workers: usize, rounds: u64) -> u64 {
    let job = Job::new(Config::new().workers(workers).state_dir(dir).memory_budget(BUDGET));
    let (input, numbers) = job.input::<u64>("numbers");
    let held = job.accumulator("held", max(|bytes: &u64| *bytes));
    let seen = held.clone();
    let texts =
        numbers.key_by(|n| n % KEYS).process_fn("texts", |_, texts: &mut ListState<String>, cx| {
            texts.push("x".repeat(TEXT_BYTES));
            cx.emit(texts.iter().map(|text| text.len() as u64).sum::<u64>());
            Ok(())
        });
    texts.key_by(|_| ()).sum("total", |bytes| *bytes).for_each(move |((), sum)| seen.add(sum));
    let running = job.start().unwrap();
    (0..rounds * KEYS).for_each(|n| _ = input.push(n).unwrap());
    running.stop().unwrap();
    held.get().unwrap().unwrap()
}

#[test]
fn the_heap_stays_near_the_budget_while_running_and_restoring() {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let round = KEYS * TEXT_BYTES as u64;
    assert_eq!(hoard(dir.path(), 2, 2), (1 + 2) * round);
    assert_eq!(hoard(dir.path(), 1, 1), (1 + 2 + 3) * round);
    assert!(3 * round as usize > 5 * BUDGET);
    let peak = HEAP.max_allocated();
    assert!(peak < BUDGET + BUDGET / 4, "the heap reached {peak} bytes");
}
