//! What leaves a job that is run again.

use crate::rig::{Book, Rig, fails, is_equal, sum_up};
use std::sync::mpsc;
use swiftrill::offline::Backtest;
use swiftrill::*;

fn recorded() -> (Rig, impl Fn(&Job) -> Input<u64> + Copy) {
    let build = |job: &Job| {
        let (input, numbers) = job.input("numbers");
        sum_up(numbers).sink("sums out", Book::new());
        input
    };
    let rig = Rig::new();
    rig.record(build, &[&[1, 11]]);
    (rig, build)
}

#[test]
fn a_sink_is_asked_for_by_its_name_and_type() {
    let ((rig, build), (sender, received)) = (recorded(), mpsc::channel());
    is_equal(rig.rerun().sink("sums out", move |it: (u64, u64)| Ok(sender.send(it)?)), build);
    assert_eq!(Vec::from_iter(received), [(1, 1), (1, 12)]);

    let run = |name| rig.rerun().sink(name, |_: u8| Ok(())).run(build);
    fails(run("sums out"), ErrorKind::InvalidJob, "the sink `sums out` takes (u64, u64), not u8");
    fails(run("sum"), ErrorKind::InvalidJob, r#"it has no sink `sum`, only ["sums out"]"#);
    let refusing = rig.rerun().sink("sums out", |_: (u64, u64)| Err("enough".into()));
    fails(
        refusing.run(build),
        ErrorKind::Operator,
        "checkpoint 1, by event 1, sink `sums out` failed: enough",
    );
}

#[test]
fn callbacks_are_called_only_on_request_and_know_of_the_replay() {
    let calls = |backtest: Backtest| {
        let (sender, received) = mpsc::channel();
        let build = |job: &Job| {
            let numbers = job.iter("numbers", 0..3);
            let call = move || sender.send(is_replaying());
            let (first, second) = (call.clone(), call.clone());
            numbers.clone().for_each(move |_| first().unwrap());
            numbers.clone().try_for_each(move |_| second());
            numbers.clone().with_dead_letters().try_for_each(move |_| call()).for_each(drop);
            numbers.output(1)
        };
        assert_eq!(backtest.run(build).unwrap().1.into_iter().count(), 3);
        Vec::from_iter(received)
    };
    assert_eq!(calls(Backtest::new(Config::new())), [true; 0]);
    assert_eq!(calls(Backtest::new(Config::new()).with_callbacks()), [true; 9]);
}

#[test]
fn requests_take_no_processing_time_and_can_still_be_retried_or_time_out() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let outcomes = |timeout, request: fn(u64) -> Option<Result<u64, &'static str>>| {
        let handle = runtime.handle().clone();
        let options = AsyncIo::new(move |task| handle.spawn(task), timeout).retry(2, secs(1));
        let build = |job: &Job| {
            let answer = move |delay| async move {
                tokio::time::sleep(millis(delay)).await;
                let Some(answer) = request(delay) else { return std::future::pending().await };
                answer
            };
            let outcomes = job.input("in").1.map_async("ask", options.unordered(), answer);
            outcomes.map(|it| it.map_err(|error| (error.attempts, error.timed_out))).collect()
        };
        let records = [(0, 9), (0, 1), (9_000, 2)].map(|(at, it)| (Timestamp::from_secs(at), it));
        Backtest::new(Config::new()).records::<u64>("in", records).run(build).unwrap().1.take()
    };
    assert_eq!(outcomes(mins(1), |it| Some(Ok(it))), [Ok(9), Ok(1), Ok(2)]);
    assert_eq!(outcomes(mins(1), |_| Some(Err("no"))), [Err((3, false)); 3]);
    assert_eq!(outcomes(millis(5), |_| None), [Err((1, true)); 3]);
}
