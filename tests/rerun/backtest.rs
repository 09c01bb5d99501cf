//! Substitutes, and how they are merged.

use crate::numbers::Numbers;
use crate::rig::{fails, summing};
use swiftrill::offline::Backtest;
use swiftrill::*;

fn dated<const N: usize>(numbers: [u64; N]) -> [(Timestamp, u64); N] {
    numbers.map(|number| (Timestamp::from_micros(number.cast_signed()), number))
}

#[test]
fn substitutes_are_merged_by_time_after_the_sources_that_have_none() {
    let build = |job: &Job| {
        let asked = job.requests::<u64, ()>("asked").1.map(|request| *request);
        let pushed = job.volatile_input("pushed").1.global();
        let read = job.iter("read", [777]).union(job.iter("table", [100, 101]));
        asked.union(pushed).union(read).collect()
    };
    let backtest = Backtest::new(Config::new().workers(3))
        .records("pushed", dated([1, 5, 3, 9]))
        .records("asked", dated([2, 6]))
        .source("read", Numbers { count: 8, partitions: 4, per_read: 1, ends: true }, |number| {
            Timestamp::from_micros(number.cast_signed() * 2)
        });
    let (report, seen) = backtest.run(build).unwrap();
    assert_eq!(seen.take(), [100, 101, 0, 1, 2, 1, 2, 5, 3, 6, 3, 4, 9, 5, 6, 7]);
    assert_eq!((report.records_read, report.finished), (16, true));
}

#[test]
fn records_can_be_late_as_they_were_live() {
    let build = |job: &Job| {
        let seconds = job.input::<i64>("seconds").1;
        let timed = seconds.event_time(|it| Timestamp::from_secs(*it), Watermarks::monotonic());
        timed.window_all(Tumbling::of(secs(10))).aggregate("counts", count()).late().collect()
    };
    let records = [(1, 1), (12, 12), (13, 2)].map(|(at, it)| (Timestamp::from_secs(at), it));
    let backtest = Backtest::new(Config::new().batch()).records::<i64>("seconds", records);
    assert_eq!(backtest.run(build).unwrap().1.take(), [2]);
}

#[test]
fn what_does_not_fit_the_job_is_a_mistake() {
    let new = || Backtest::new(Config::new());
    let refuses = |it: Backtest, expected| fails(it.run(summing), ErrorKind::InvalidJob, expected);
    refuses(new(), "`numbers` is live, so a backtest needs a substitute for it");
    refuses(new().records("number", dated([])), r#"no source or input `number`, only ["numbers"]"#);
    let text = [(Timestamp::MIN, "one")];
    refuses(new().records("numbers", text), "`numbers` has &str, and the job takes u64");
    let broken = (0..1).map(|_| -> (Timestamp, u64) { panic!("no data") });
    let outcome = new().records("numbers", broken).run(summing);
    fails(outcome, ErrorKind::Operator, "the substitute for `numbers` panicked: no data");
}

#[test]
fn any_time_but_the_last_of_all_can_be_a_records() {
    let dating = |job: &Job| {
        let dated = job.input::<u64>("numbers").1.ingestion_time();
        dated.key_by(|_| ()).sum("sum", |it| *it).collect()
    };
    let run = |times: [Timestamp; 2]| {
        let backtest = Backtest::new(Config::new()).records("numbers", times.map(|it| (it, 1_u64)));
        backtest.run(dating).map(|(_, sums)| sums.take())
    };
    let late = Timestamp::from_nanos(i64::MAX - 1);
    for times in [[Timestamp::MIN, late], [late, Timestamp::MIN]] {
        assert_eq!(run(times).unwrap(), [((), 1), ((), 2)]);
    }
    let refusal = run([Timestamp::MAX, late]).unwrap_err().to_string();
    assert!(refusal.contains("`numbers`") && refusal.contains("no clock reaches"), "{refusal}");
}
