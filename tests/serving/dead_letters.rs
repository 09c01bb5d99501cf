use crate::support::*;
use futures_util::FutureExt;
use swiftrill::{AsyncIo, DeadLetter, ErrorKind, Stream, Task, secs};

fn half(number: &i64) -> Result<i64, String> {
    if number % 2 == 0 { Ok(number / 2) } else { Err(format!("{number} is odd")) }
}

fn odd(record: i64) -> DeadLetter<i64, String> {
    DeadLetter { record, error: format!("{record} is odd") }
}

#[test]
fn each_fallible_operator_hands_over_the_record_and_the_error() {
    type Both = (Stream<i64>, Stream<DeadLetter<i64, String>>);
    let check = |operator: fn(Stream<i64>) -> Both, expected: &[i64]| {
        let (results, failed) = finish(volatile(2), |job| {
            let (results, failed) = operator(job.iter("numbers", 1..=4));
            (results.collect(), failed.collect())
        })
        .unwrap();
        assert_eq!((&results.take()[..], failed.take()), (expected, vec![odd(1), odd(3)]));
    };
    check(|it| it.with_dead_letters().try_map(half), &[1, 2]);
    check(|it| it.with_dead_letters().try_filter(|n| half(n).map(|half| half > 1)), &[4]);
    check(|it| it.with_dead_letters().try_flat_map(|n| half(n).map(|half| 0..half)), &[0, 0, 1]);
    check(
        |it| (it.clone(), it.with_dead_letters().try_for_each(|n| half(n).map(drop))),
        &[1, 2, 3, 4],
    );
}

#[test]
fn without_dead_letters_an_error_fails_the_job() {
    let run = |operator: fn(Stream<i64>) -> Stream<i64>| {
        finish(volatile(1), |job| operator(job.iter("numbers", 2..=3)).collect())
    };
    let filtered = run(|it| it.try_filter(|n| half(n).map(|_| true)));
    assert_fails(filtered, ErrorKind::Operator, "the try_filter after `numbers` failed: 3 is odd");
    let expanded = run(|it| it.try_flat_map(|n| half(&n).map(Some)));
    assert_fails(
        expanded,
        ErrorKind::Operator,
        "the try_flat_map after `numbers` failed: 3 is odd",
    );
}

#[test]
fn dead_letters_keep_their_times_and_watermarks() {
    let (counts, _) = feed(volatile(2), [1, 2, 3, 12, 20], |numbers| {
        let (_, failed) = in_order(numbers).with_dead_letters().try_map(half);
        count_by_tens(failed.map(|it| it.record))
    })
    .unwrap();
    assert_eq!(counts.take(), [(0, 2)]);
}

#[test]
fn failed_requests_are_split_off_with_their_records() {
    let (halves, failed) = finish(volatile(1), |job| {
        let options = AsyncIo::new(Task::now_or_never, secs(60));
        let outcomes =
            job.iter("numbers", 1..=4).map_async("halves", options, |n| async move { half(&n) });
        let (halves, failed) = outcomes.split_errors();
        (halves.collect(), failed.map(|it| it.record).collect())
    })
    .unwrap();
    assert_eq!((halves.take(), failed.take()), (vec![1, 2], vec![1, 3]));
}
