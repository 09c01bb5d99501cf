//! What holds for every query, whatever it reads.

use crate::support::*;
use crate::{answer, push};
use futures_util::FutureExt;
use std::time::Duration;
use swiftrill::testing::SimDisk;
use swiftrill::*;

const LONG: Duration = secs(60);

type Totals = Stream<(u64, u64)>;

fn totals(job: &Job) -> (Input<u64>, Totals, Query<u64, u64>) {
    let (input, keys) = job.volatile_input::<u64>("keys");
    let totals = keys.key_by(|key| *key).sum("totals", |_| 1u64);
    let query = totals.query();
    (input, totals, query)
}

#[test]
fn a_thread_or_a_task_sees_every_event_whose_result_it_has_read() {
    without_hanging(|| {
        let job = Job::new(volatile(3));
        let (input, totals, query) = totals(&job);
        let (mut totals, runtime) = (totals.output(16), tokio::runtime::Runtime::new().unwrap());
        let running = job.start().unwrap();
        for number in 0..300 {
            input.push(number % 20).unwrap();
            let (key, total) = totals.recv().unwrap().unwrap();
            assert_eq!(query.get(key, LONG).unwrap(), Some(total));
            let query = query.clone();
            let task = runtime.spawn(async move { query.get_async(key, LONG).await });
            assert_eq!(runtime.block_on(task).unwrap().unwrap(), Some(total));
        }
        assert_eq!(query.get(20, LONG).unwrap(), None);
        running.stop().unwrap();
        assert_fails(query.get(0, LONG), ErrorKind::Ended, "the job has ended");
    });
}

#[test]
fn an_operator_that_is_held_back_still_answers() {
    let job = Job::new(volatile(1));
    let totals = job.generate("ones", 1 << 40, |_| 1u64).key_by(|_| ()).sum("totals", |one| *one);
    let (query, _unread) = (totals.query::<(), u64>(), totals.output(1));
    let mut simulation = job.simulate(0).unwrap();
    simulation.settle().unwrap();
    assert!(answer(&mut simulation, query.get_async((), LONG)).unwrap() > Some(1));
}

#[test]
fn spilled_and_restored_keys_are_read_and_nothing_is_logged_for_it() {
    const KEYS: u64 = 60_000;
    let disk = SimDisk::new(0);
    let config = |workers| durable(&disk, workers).memory_budget(1 << 20);
    let job = Job::new(config(1));
    let (input, ..) = totals(&job);
    let mut simulation = job.simulate(0).unwrap();
    for first in (0..KEYS).step_by(500) {
        push(&mut simulation, &input, first..first + 500);
    }
    simulation.stop().unwrap();

    let job = Job::new(config(2));
    let (_input, _, query) = totals(&job);
    let mut simulation = job.simulate(0).unwrap();
    let before = simulation.checkpoint().unwrap();
    for key in (0..KEYS + 500).step_by(97) {
        let total = answer(&mut simulation, query.get_async(key, LONG)).unwrap();
        assert_eq!(total, (key < KEYS).then_some(1), "key {key}");
    }
    // A checkpoint that would equal the last is skipped.
    assert_eq!(simulation.checkpoint().unwrap(), before);
}

#[test]
fn a_stuck_worker_means_a_timeout_and_then_a_quick_refusal() {
    without_hanging(|| {
        let (job, gate) = (Job::new(volatile(1)), std::sync::Arc::new(std::sync::Barrier::new(2)));
        let ((input, totals, query), in_worker) = (totals(&job), gate.clone());
        totals.for_each(move |_| (0..2).for_each(|_| _ = in_worker.wait()));
        let running = job.start().unwrap();
        input.push(7).unwrap();
        gate.wait();
        assert_fails(query.get(7, millis(5)), ErrorKind::Timeout, "no answer came within 5ms");
        assert!((1..1024).all(|_| query.get_async(7, LONG).now_or_never().is_none()));
        let message = "the query of `totals` is refused: 1024 are waiting for its worker";
        assert_fails(query.get(7, LONG), ErrorKind::Overloaded, message);
        gate.wait();
        wait_until(|| query.get(7, LONG).is_ok_and(|total| total == Some(1)));
        running.stop().unwrap();
    });
}

#[test]
fn a_query_of_the_wrong_kind_or_in_the_wrong_place_is_a_mistake() {
    let wrong_type = finish(volatile(1), |job| totals(job).1.query::<u64, u8>());
    let message =
        "invalid job: `totals` is read with `query::<u64, u64>`, and not with `query::<u64, u8>`";
    assert_fails(wrong_type, ErrorKind::InvalidJob, message);
    let wrong_place = finish(volatile(1), |job| totals(job).1.map(|it| it).query::<u64, u64>());
    let message = "invalid job: the query after `totals` is not taken straight from a rolling \
                   aggregate, a window in time or a keyed process function";
    assert_fails(wrong_place, ErrorKind::InvalidJob, message);

    let job = Job::new(volatile(1));
    let (_input, totals, _) = totals(&job);
    let mut simulation = job.simulate(0).unwrap();
    totals.query::<u64, u64>();
    let message = "invalid job: the query of `totals` was added after the start";
    assert_fails(simulation.settle(), ErrorKind::InvalidJob, message);
}
