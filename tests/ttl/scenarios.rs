//! What a user of each operator sees.

use crate::rig::Rig;
use crate::support::*;
use std::time::Duration;
use swiftrill::testing::{SimClock, SimDisk};
use swiftrill::*;

/// The sum after each record, where a pause follows each.
fn sums(ttl: StateTtl, pauses: &[Duration]) -> Vec<u64> {
    let (mut rig, (input, sums)) = Rig::new(volatile(2), |job| {
        let (input, ones) = job.input::<u64>("ones");
        (input, ones.key_by(|_| ()).state_ttl(ttl).sum("sum", |one| *one).map(|it| it.1).collect())
    });
    for pause in pauses {
        rig.push(&input, [1]);
        rig.wait(*pause);
    }
    sums.take()
}

#[test]
fn a_rolling_aggregate_starts_afresh_at_exactly_its_ttl() {
    let (ttl, almost) = (StateTtl::processing_time(secs(10)), secs(10) - ticks(1));
    assert_eq!(sums(ttl, &[almost, almost, secs(10), secs(0)]), [1, 2, 3, 1]);
}

#[test]
fn a_ttl_beyond_the_end_of_time_never_expires() {
    let ttl = StateTtl::processing_time(Duration::MAX);
    assert_eq!(sums(ttl, &[hours(1_000_000), hours(1_000_000), secs(0)]), [1, 2, 3]);
}

#[test]
fn a_rolling_aggregate_in_batch_mode_covers_all_records() -> Outcome {
    let counts = finish(volatile(1).batch(), |job| {
        let keyed = in_order(job.iter("times", [0, 100, 200])).key_by(|_| ());
        keyed.state_ttl(StateTtl::event_time(ticks(1))).aggregate("count", count()).collect()
    })?;
    assert_eq!(counts.take(), [((), 3)]);
    Ok(())
}

#[test]
fn a_row_of_a_table_join_lasts_while_it_is_used_only_if_reads_refresh() {
    let ttl = StateTtl::processing_time(secs(10));
    for (ttl, second) in [(ttl, None), (ttl.refresh_on_read(), Some('x'))] {
        let (mut rig, (asks, rows, found)) = Rig::new(volatile(2), |job| {
            let ((asks, left), (rows, right)) = (job.input::<()>("asks"), job.input("rows"));
            let keyed = left.connect(right).key_by(|_| (), |_: &char| ()).state_ttl(ttl);
            (asks, rows, keyed.table_join("join", Some, |_, row| row.copied()).collect())
        });
        rig.push(&rows, ['x']);
        for pause in [6, 6, 10] {
            rig.wait(secs(pause));
            rig.push(&asks, [()]);
        }
        assert_eq!(found.take(), [Some('x'), second, None]);
    }
}

/// Keeps each key's numbers, and lists them on a broadcast.
#[derive(Clone)]
struct RollCall;

impl KeyedBroadcastProcess<u8, u8, ()> for RollCall {
    type Shared = ValueState<()>;
    type State = Expiring<ListState<u8>>;
    type Output = Vec<u8>;

    fn on_broadcast(
        &mut self,
        _: (),
        _: &mut Self::Shared,
        _: &mut Context<'_, (), Vec<u8>>,
    ) -> Outcome {
        Ok(())
    }

    fn on_record(
        &mut self,
        number: u8,
        _: &Self::Shared,
        numbers: &mut Self::State,
        _: &mut Context<'_, u8, Vec<u8>>,
    ) -> Outcome {
        numbers.push(number);
        Ok(())
    }

    fn concerns_keys(&self, _: &()) -> bool {
        true
    }

    fn on_key(
        &mut self,
        _: &(),
        _: &Self::Shared,
        numbers: &mut Self::State,
        cx: &mut Context<'_, u8, Vec<u8>>,
    ) -> Outcome {
        cx.emit(numbers.as_slice().to_vec());
        Ok(())
    }
}

#[test]
fn a_broadcast_meets_no_key_or_element_that_expired_while_the_job_was_down() -> Outcome {
    let (disk, clock) = (SimDisk::new(0), SimClock::default());
    let start = |workers| {
        Rig::on(&clock, durable(&disk, workers), |job| {
            let ((numbers, main), (calls, side)) = (job.input("numbers"), job.input("calls"));
            let keyed = main.key_by(|n| n / 10).state_ttl(StateTtl::processing_time(secs(10)));
            (numbers, calls, keyed.process_with("roll", side.broadcast(), RollCall).collect())
        })
    };
    let (mut rig, (numbers, ..)) = start(1);
    rig.push(&numbers, [11, 21]);
    rig.wait(secs(5));
    rig.push(&numbers, [22]);
    rig.simulation.stop()?;

    clock.advance(secs(5));
    let (mut rig, (_numbers, calls, lists)) = start(3);
    rig.push(&calls, [()]);
    assert_eq!(lists.take(), [[22]]);
    Ok(())
}

/// Keeps each time, and reports what is left 5 and 15 ticks after it.
#[derive(Clone)]
struct LookBack;

impl KeyedProcess<(), i64> for LookBack {
    type State = (Expiring<ListState<i64>>, Timers);
    type Output = (i64, Vec<i64>);
    const STATE_NAMES: &[&str] = &["times", "timers"];

    fn on_record(
        &mut self,
        time: i64,
        (times, timers): &mut Self::State,
        _: &mut Context<'_, (), Self::Output>,
    ) -> Outcome {
        times.push(time);
        [5, 15].into_iter().for_each(|delay| timers.register(at(time + delay)));
        Ok(())
    }

    fn on_timer(
        &mut self,
        (times, _): &mut Self::State,
        cx: &mut Context<'_, (), Self::Output>,
    ) -> Outcome {
        cx.emit((cx.time().as_nanos(), times.as_slice().to_vec()));
        Ok(())
    }
}

#[test]
fn timers_at_the_end_of_input_see_what_had_not_expired_at_their_time() -> Outcome {
    let seen = |ttl| {
        finish(volatile(1), |job| {
            let timed = job.iter("times", [0, 7]).event_time(|it| at(*it), Watermarks::at_end());
            timed.key_by(|_| ()).state_ttl(ttl).process("look", LookBack).collect()
        })
    };
    let by_event_time = [(5, vec![0, 7]), (12, vec![7]), (15, vec![7]), (22, vec![])];
    assert_eq!(seen(StateTtl::event_time(ticks(10)))?.take(), by_event_time);
    let by_clock = [5, 12, 15, 22].map(|time| (time, vec![0, 7]));
    assert_eq!(seen(StateTtl::processing_time(hours(1)))?.take(), by_clock);
    Ok(())
}
