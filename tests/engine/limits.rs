//! The edges of what records, keys, values, sums and times can be.

use crate::partitions::Partitions;
use crate::support::*;
use serde::{Deserialize, Serialize};
use std::time::Duration;
use swiftrill::testing::SimDisk;
use swiftrill::{
    Error, ErrorKind, Session, Sliding, Stored, Stream, Summable, Tumbling, Watermarks, Windows,
    count, sum,
};

#[test]
fn records_need_be_neither_clone_nor_serde_nor_sync() -> Outcome {
    struct Bare(std::cell::Cell<i64>);
    let (sums, late) = feed(durable(&SimDisk::new(0), 2), [1, 2, 15, 3], |times| {
        let keyed = in_order(times).map(|n| Bare(n.into())).key_by(|_| ());
        let windowed = keyed.window(Sliding::of(ticks(10), ticks(5)));
        let sums = windowed.aggregate("sums", sum(|bare: &Bare| bare.0.get()));
        (sums.results().map(|it| it.value).collect(), sums.late().map(|it| it.0.get()).collect())
    })?;
    assert_eq!((sums.take(), late.take()), (vec![3, 3], vec![3]));
    Ok(())
}

/// Stores `value`, and returns what the next run finds.
fn restored<T: Stored + Clone>(value: T) -> Result<T, Error> {
    let disk = SimDisk::new(0);
    let keep_first = |it: Stream<T>| it.key_by(|_| 7u8).reduce("held", |held, _| held).collect();
    feed(durable(&disk, 1), [value.clone()], keep_first)?;
    Ok(feed(durable(&disk, 2), [value], keep_first)?.take().remove(0))
}

#[test]
fn a_value_that_would_come_back_changed_is_refused() {
    assert_eq!(restored(Some(Some(1u8))).unwrap(), Some(Some(1)));
    let message = "cannot store key 7 of state `held`: cannot encode a value of type \
                   `core::option::Option<core::option::Option<u8>>`: `Some` holds `None`, `()` or \
                   something else stored as nil, and would come back as `None`; use an enum with \
                   a variant for each case";
    assert_fails(restored(Some(None::<u8>)), ErrorKind::Storage, message);
}

#[test]
fn a_key_that_cannot_be_stored_is_refused_even_with_no_state_directory() {
    #[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
    struct Tags(std::collections::BTreeMap<u8, u8>);
    let outcome =
        feed(volatile(1), [1], |it| it.key_by(|_| Tags([(1, 2)].into())).sum("s", |n| *n));
    let message = format!(
        "the key_by after `input` failed: cannot encode a key of type `{}`: a map or a flattened \
         field cannot be part of a key, as its order may vary; use a plain struct or a sorted \
         `Vec` of pairs",
        std::any::type_name::<Tags>()
    );
    assert_fails(outcome, ErrorKind::Operator, &message);
}

fn window_sum<N: Summable + Copy + Sync>(numbers: &[N]) -> Result<Vec<N>, Error> {
    let sums = finish(volatile(2), |job| {
        let timed =
            job.iter("numbers", numbers.to_vec()).event_time(|_| at(0), Watermarks::at_end());
        let sums = timed.window_all(Tumbling::of(ticks(1))).aggregate("sum", sum(|n: &N| *n));
        sums.results().map(|it| it.value).collect()
    })?;
    Ok(sums.take())
}

#[test]
fn an_integer_sum_that_does_not_fit_fails_the_job() {
    let overflow = |name| format!("window `sum` failed: a sum overflows {name}");
    assert_fails(window_sum(&[200u8, 56]), ErrorKind::Operator, &overflow("u8"));
    assert_fails(window_sum(&[u64::MAX - 1, 5]), ErrorKind::Operator, &overflow("u64"));
    assert_fails(window_sum(&[i64::MIN, -1]), ErrorKind::Operator, &overflow("i64"));
    let rolling = feed(volatile(1), [i32::MAX, 1], |it| it.key_by(|_| ()).sum("sum", |n| *n));
    assert_fails(rolling, ErrorKind::Operator, "operator `sum` failed: a sum overflows i32");
}

#[test]
fn a_sum_may_leave_its_range_on_the_way() {
    assert_eq!(window_sum(&[i64::MAX, i64::MAX, i64::MIN]).unwrap(), [i64::MAX - 1]);
}

/// The counts of the windows, which must be the same with an accumulator and with a list.
fn counts<W: Into<Windows<i64>>>(
    shape: impl Fn() -> W,
    lateness: Duration,
    times: &[i64],
) -> Result<Vec<u64>, Error> {
    let run = |keeps_lists: bool| {
        finish(volatile(2), |job| {
            let timed = in_order(job.iter("times", times.to_vec()));
            let windowed = timed.window_all(shape()).allowed_lateness(lateness);
            let counts = match keeps_lists {
                true => windowed.apply("w", |_, _, all| all.len() as u64),
                false => windowed.aggregate("w", count()),
            };
            counts.results().map(|it| it.value).collect()
        })
        .map(|counts| counts.take())
    };
    let (accumulated, listed) = (run(false), run(true));
    assert_eq!(format!("{accumulated:?}"), format!("{listed:?}"));
    accumulated
}

fn sliding() -> Sliding {
    Sliding::of(ticks(10), ticks(5))
}

#[test]
fn an_event_at_either_end_of_time_is_refused() {
    let message = "the event_time after `times` failed: an event's time is outside the years 1677 \
                   to 2262: check its unit";
    for time in [i64::MIN, i64::MAX] {
        assert_fails(counts(sliding, ticks(0), &[time]), ErrorKind::Operator, message);
    }
}

#[test]
fn an_event_near_either_end_of_time_gets_all_its_windows_or_is_refused() {
    for time in (1..40).flat_map(|distance| [i64::MIN + distance, i64::MAX - distance]) {
        match counts(sliding, ticks(0), &[time]) {
            Ok(counts) => assert_eq!(counts, [1, 1], "at {time}"),
            Err(error) => {
                let message = format!(
                    "window `w` failed: the windows of an event at {} reach outside the years \
                     1677 to 2262",
                    at(time)
                );
                assert_eq!(error.to_string(), message);
                assert!(time.unsigned_abs() > i64::MAX.cast_unsigned() - 20, "at {time}");
            }
        }
    }
}

#[test]
fn windows_span_the_whole_of_time_with_endless_lateness() -> Outcome {
    let times = [i64::MIN + 100, 0, i64::MAX - 100, i64::MAX - 1_000];
    assert_eq!(counts(sliding, Duration::MAX, &times)?, [1; 8]);
    assert_eq!(counts(|| Session::with_gap(ticks(5)), Duration::MAX, &times)?, [1; 4]);
    Ok(())
}

#[test]
fn sessions_up_to_the_end_of_time_and_timers_past_it_fire_when_the_input_ends() -> Outcome {
    let times = [i64::MIN + 1, i64::MAX - 3, i64::MAX - 2];
    assert_eq!(counts(|| Session::with_gap(ticks(1)), ticks(0), &times)?, [1, 2]);
    assert!(counts(|| Session::with_gap(ticks(2)), ticks(0), &times).is_err());
    let fired = finish(volatile(1), |job| {
        let keyed = in_order(job.iter("times", [1, 2])).key_by(|_| ());
        keyed.process("remind", Remind(Duration::MAX)).collect()
    })?;
    assert_eq!(fired.take(), [i64::MAX]);
    Ok(())
}

#[test]
fn a_dynamic_gap_of_zero_fails_the_job() {
    let message = "window `w` failed: the event at 1970-01-01T00:00:00Z has a session gap of zero";
    let shape = || Session::with_dynamic_gap(|time| ticks(*time));
    assert_fails(counts(shape, ticks(0), &[0]), ErrorKind::Operator, message);
}

#[test]
fn the_time_taken_does_not_grow_with_the_square_of_the_partitions() -> Outcome {
    const COUNT: usize = 100_003;
    let partitions = Partitions::new(COUNT);
    for partition in 0..COUNT {
        // The earliest records come last, so a watermark that overlooks one makes it late.
        partitions.append(partition, [(COUNT - partition) as i64]);
        partitions.end(partition);
    }
    let build = |job: &swiftrill::Job| count_by_tens(in_order(job.source("times", partitions)));
    let (counts, _) = without_hanging(|| finish(volatile(1), build))?;
    assert_eq!(counts.take().iter().map(|(_, count)| count).sum::<u64>(), COUNT as u64);
    Ok(())
}
