//! Processing-time timers and ingestion time.

use crate::rig::Rig;
use crate::support::*;
use fastrand::Rng;
use std::collections::BTreeSet;
use std::time::Duration;
use swiftrill::testing::{SimClock, SimDisk};
use swiftrill::*;

/// A record sets its key's timer for that millisecond, or deletes it if it is negative. A timer
/// emits its key and time, and sets another if there is a period.
#[derive(Clone)]
struct Alarms(Option<Duration>);

impl KeyedProcess<u8, (u8, i64)> for Alarms {
    type State = ProcessingTimers;
    type Output = (u8, i64);

    fn on_record(
        &mut self,
        (_, millis): (u8, i64),
        timers: &mut ProcessingTimers,
        _: &mut Context<'_, u8, (u8, i64)>,
    ) -> Outcome {
        let time = Timestamp::from_millis(millis.abs());
        if millis < 0 {
            timers.delete(time)
        } else {
            timers.register(time)
        }
        Ok(())
    }

    fn on_processing_timer(
        &mut self,
        timers: &mut ProcessingTimers,
        cx: &mut Context<'_, u8, (u8, i64)>,
    ) -> Outcome {
        cx.emit((*cx.key(), cx.time().as_millis()));
        self.0.into_iter().for_each(|period| timers.register(cx.time() + period));
        Ok(())
    }
}

type KeyAndMillis = (u8, i64);

fn alarms(job: &Job, period: Option<Duration>) -> (Input<KeyAndMillis>, Collected<KeyAndMillis>) {
    let (input, stream) = job.input::<(u8, i64)>("orders");
    (input, stream.key_by(|order| order.0).process("alarms", Alarms(period)).collect())
}

#[test]
fn timers_fire_as_a_sorted_set_would_through_restarts() {
    for seed in seeds(20) {
        let (disk, clock, random) =
            (SimDisk::new(seed), SimClock::default(), &mut Rng::with_seed(seed));
        let mut model = BTreeSet::new();
        for _ in 0..4 {
            let config = durable(&disk, random.usize(1..=4));
            let (mut rig, (input, fired)) = Rig::on(&clock, config, |job| alarms(job, None));
            for _ in 0..40 {
                let now = clock.now().as_millis();
                let mut fired = fired.take();
                fired.sort_by_key(|(key, _)| *key);
                let due: Vec<_> = model.extract_if(.., |(_, time)| *time <= now).collect();
                assert_eq!(fired, due, "seed {seed}");

                let (key, time) = (random.u8(..5), now + random.i64(1..30));
                let is_set = random.u8(..3) > 0;
                _ = if is_set { model.insert((key, time)) } else { model.remove(&(key, time)) };
                rig.push(&input, [(key, if is_set { time } else { -time })]);
                rig.wait(millis(random.u64(..4)));
            }
            let now = clock.now().as_millis();
            model.retain(|(_, time)| *time > now);
            rig.simulation.stop().unwrap();
            clock.advance(millis(random.u64(..20)));
        }
    }
}

#[test]
fn the_end_of_input_fires_pending_timers_once_even_if_they_repeat() {
    let (mut rig, (input, fired)) = Rig::new(volatile(1), |job| alarms(job, Some(millis(100))));
    rig.push(&input, [(1, 10), (1, 5000)]);
    rig.wait(millis(250));
    assert_eq!(fired.take(), [(1, 10), (1, 110), (1, 210)]);
    rig.simulation.drain().unwrap();
    assert_eq!(fired.take(), [(1, 310), (1, 5000)]);
}

#[test]
fn a_parked_worker_wakes_for_its_timer() {
    let job = Job::new(volatile(2));
    let (input, fired) = alarms(&job, None);
    let _running = job.start().unwrap();
    let time = SystemClock::default().now().as_millis() + 30;
    input.push((1, time)).unwrap();
    wait_until(|| fired.take() == [(1, time)]);
}

#[test]
fn what_a_processing_timer_emits_is_not_late() {
    let (mut rig, (input, times)) = Rig::new(volatile(2), |job| {
        let (input, stream) = job.input::<(u8, i64)>("orders");
        let timed = stream.event_time(|order| at(order.0.into()), Watermarks::monotonic());
        let fired = timed.key_by(|order| order.0).process("alarms", Alarms(None));
        (input, fired.with_time().map(|(time, _)| time).collect())
    });
    rig.push(&input, [(7, 10), (9, 20)]);
    rig.wait(millis(10));
    rig.simulation.drain().unwrap();
    assert_eq!(times.take(), [at(9), at(9)]);
}

#[test]
fn processing_time_goes_on_from_the_checkpoint_when_the_clock_was_set_back() {
    let disk = SimDisk::new(0);
    let start = || {
        Rig::new(durable(&disk, 2), |job| {
            let (input, hits) = job.input("hits");
            let counts =
                hits.ingestion_time().window_all(Tumbling::of(secs(10))).aggregate("n", count());
            (input, counts.results().map(|it| (it.window.start.as_millis(), it.value)).collect())
        })
    };
    let (mut rig, (input, _)) = start();
    rig.wait(secs(1005));
    rig.push(&input, [()]);
    rig.simulation.stop().unwrap();

    let (mut rig, (input, counts)) = start();
    rig.push(&input, [()]);
    rig.wait(secs(10));
    assert_eq!(counts.take(), [(1_000_000, 2)]);
    assert_eq!(rig.simulation.stop().unwrap().late_records, 0);
}
