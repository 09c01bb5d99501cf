//! A TTL that is added to stored state, changed or removed.

use crate::costs::live_records;
use crate::support::*;
use swiftrill::testing::{SimClock, SimDisk};
use swiftrill::*;

/// One state directory, and the runs on it.
struct Runs(SimDisk, SimClock);

impl Runs {
    fn new() -> Self {
        Runs(SimDisk::new(0), SimClock::default())
    }

    /// Waits so many seconds, and runs a job on `times` that tells how many each of a value, a
    /// list and a map holds. Only a time that is not negative is added to them.
    fn after(
        &self,
        seconds: u64,
        ttl: Option<StateTtl>,
        times: &[i64],
    ) -> Result<Vec<usize>, Error> {
        macro_rules! holding {
            ($keyed:expr, $name:literal, $state:ty, $held:ident, $time:ident, $add:expr, $len:expr) => {{
                macro_rules! with {
                    ($stream:expr, $kind:ty) => {
                        $stream.process_fn($name, |$time: i64, $held: &mut $kind, cx| {
                            if $time >= 0 {
                                $add;
                            }
                            cx.emit($len);
                            Ok(())
                        })
                    };
                }
                match ttl {
                    Some(ttl) => with!($keyed.clone().state_ttl(ttl), Expiring<$state>),
                    None => with!($keyed.clone(), $state),
                }
                .collect()
            }};
        }
        self.1.advance(secs(seconds));
        let config = durable(&self.0, 2).clock(self.1.clone());
        let lengths = feed(config, times.iter().copied(), |times| {
            let keyed = times
                .event_time(|time| at(time.abs()), Watermarks::out_of_order(secs(0)))
                .key_by(|_| ());
            [
                holding!(
                    keyed,
                    "value",
                    ValueState<usize>,
                    it,
                    time,
                    *it.get_or_default() += 1,
                    *it.get().unwrap_or(&0)
                ),
                holding!(keyed, "list", ListState<i64>, it, time, it.push(time), it.len()),
                holding!(keyed, "map", MapState<i64, ()>, it, time, it.insert(time, ()), it.len()),
            ]
        })?;
        let [value, list, map] = lengths.map(|lengths| lengths.take());
        assert_eq!((&value, &list), (&map, &map));
        Ok(map)
    }
}

fn by_clock(seconds: u64) -> Option<StateTtl> {
    Some(StateTtl::processing_time(secs(seconds)))
}

#[test]
fn a_ttl_added_to_stored_state_counts_from_the_first_start_with_it() -> Outcome {
    let runs = Runs::new();
    runs.after(0, None, &Vec::from_iter(0..100))?;
    runs.after(1_000, by_clock(10), &[])?;
    assert_eq!(runs.after(9, by_clock(10), &[-1])?, [100]);
    runs.after(2, by_clock(10), &[])?;
    assert_eq!(live_records(&runs.0), 0);
    Ok(())
}

#[test]
fn a_ttl_in_event_time_added_to_stored_state_counts_from_the_next_event() -> Outcome {
    let (runs, ttl) = (Runs::new(), Some(StateTtl::event_time(ticks(10))));
    runs.after(0, None, &[1, 2])?;
    assert_eq!(runs.after(0, ttl, &[-100, -110])?, [2, 2]);
    assert_eq!(runs.after(0, ttl, &[-111, -111])?, [2, 0]);
    Ok(())
}

#[test]
fn a_changed_duration_applies_to_what_is_stored() -> Outcome {
    let runs = Runs::new();
    runs.after(0, by_clock(10), &[1, 2])?;
    assert_eq!(runs.after(50, by_clock(100), &[-1])?, [2]);
    assert_eq!(runs.after(0, by_clock(50), &[-1])?, [0]);
    Ok(())
}

#[test]
fn another_kind_of_time_or_no_ttl_stops_the_start_and_names_the_state() -> Outcome {
    let runs = Runs::new();
    runs.after(0, by_clock(10), &[1])?;
    for ttl in [None, Some(StateTtl::event_time(secs(10)))] {
        let error = runs.after(0, ttl, &[]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::IncompatibleState);
        assert!(error.to_string().contains("`value.state.ttl`"), "{error}");
    }
    assert_eq!(runs.after(0, by_clock(10), &[-1])?, [1]);
    Ok(())
}

#[test]
fn a_rolling_aggregate_keeps_its_state_when_it_gains_a_ttl() -> Outcome {
    let disk = SimDisk::new(0);
    feed(durable(&disk, 1), [2], |it| it.key_by(|_| ()).sum("sum", |n| *n).for_each(drop))?;
    let sums = feed(durable(&disk, 2), [3], |it| {
        it.key_by(|_| ()).state_ttl(StateTtl::processing_time(secs(1))).sum("sum", |n| *n).collect()
    })?;
    assert_eq!(sums.take(), [((), 5)]);
    Ok(())
}
