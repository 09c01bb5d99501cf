//! Windows and triggers that follow a virtual clock.

use crate::script::Step::Mark;
use crate::script::{Step, keyed, record};
use crate::support::{durable, ticks};
use swiftrill::Timing::{Correction, Early, OnTime};
use swiftrill::testing::{SimClock, SimDisk, Simulation};
use swiftrill::*;

/// A job that counts, with a clock and a disk that outlive it.
struct Rig {
    clock: SimClock,
    input: Input<Step>,
    results: Collected<(u64, Timing)>,
    simulation: Simulation,
}

impl Rig {
    fn start<K: Key, T>(
        (disk, clock): &(SimDisk, SimClock),
        workers: usize,
        build: impl FnOnce(Stream<Step>) -> WindowOutputs<K, u64, T>,
    ) -> Rig {
        let job = Job::new(durable(disk, workers).clock(clock.clone()));
        let (input, steps) = job.volatile_input("steps");
        let results = build(steps).results().map(|it| (it.value, it.timing)).collect();
        Rig { clock: clock.clone(), input, results, simulation: job.simulate(0).unwrap() }
    }

    /// Pushes the steps, lets the seconds pass, and gives what came out.
    fn play(&mut self, steps: &[Step], seconds: u64) -> Vec<(u64, Timing)> {
        steps.iter().for_each(|step| _ = self.input.push(*step).unwrap());
        self.simulation.settle().unwrap();
        for _ in 0..10 * seconds {
            self.clock.advance(millis(100));
            self.simulation.settle().unwrap();
        }
        self.results.take()
    }

    fn drain(self) -> Vec<(u64, Timing)> {
        self.simulation.drain().unwrap();
        self.results.take()
    }
}

fn machine() -> (SimDisk, SimClock) {
    (SimDisk::new(0), SimClock::default())
}

#[test]
fn a_session_closes_when_the_clock_has_moved_by_its_gap_also_after_a_restart() {
    let sessions = |steps: Stream<Step>| {
        steps.window_all(Session::with_gap(secs(5))).processing_time().aggregate("w", count())
    };
    let machine = machine();
    let mut rig = Rig::start(&machine, 1, sessions);
    assert_eq!(rig.play(&[record(0)], 4), []);
    assert_eq!(rig.play(&[record(0)], 4), []);
    rig.simulation.stop().unwrap();
    let mut rig = Rig::start(&machine, 3, sessions);
    assert_eq!(rig.play(&[], 1), [(2, OnTime)]);
    assert_eq!(rig.play(&[record(0)], 1), []);
    assert_eq!(rig.drain(), [(1, OnTime)]);
}

#[test]
fn a_continuous_trigger_fires_a_processing_time_window_once_at_its_end() {
    let mut rig = Rig::start(&machine(), 2, |steps| {
        let windowed = steps.window_all(Tumbling::of(secs(6))).processing_time();
        windowed.trigger(ContinuousProcessingTimeTrigger::of(secs(2))).aggregate("w", count())
    });
    assert_eq!(rig.play(&[record(0)], 3), [(1, Early)]);
    assert_eq!(rig.play(&[record(0)], 9), [(2, Early), (2, OnTime)]);
    assert_eq!(rig.drain(), []);
}

#[test]
fn the_clock_fires_an_event_time_window_early_until_the_watermark_ends_it() {
    let early = |steps| {
        let windowed = keyed(steps).window(Session::with_gap(ticks(10))).allowed_lateness(secs(1));
        windowed.trigger(ContinuousProcessingTimeTrigger::of(secs(2))).aggregate("w", count())
    };
    let machine = machine();
    let mut rig = Rig::start(&machine, 1, early);
    assert_eq!(rig.play(&[record(0)], 3), [(1, Early)]);
    assert_eq!(rig.play(&[record(5)], 1), [(2, Early)]);
    rig.simulation.stop().unwrap();
    machine.1.advance(hours(1));
    let mut rig = Rig::start(&machine, 2, early);
    assert_eq!(rig.play(&[], 1), [(2, Early)]);
    assert_eq!(rig.play(&[Mark(14)], 5), [(2, OnTime)]);
    assert_eq!(rig.play(&[record(100)], 2), [(1, Early)]);
    assert_eq!(rig.drain(), [(1, OnTime)]);
}

#[test]
fn a_continuous_trigger_on_the_global_window_ends_with_the_input() {
    let every = PurgingTrigger::of(ContinuousProcessingTimeTrigger::of(secs(2)));
    let mut rig = Rig::start(&machine(), 1, |steps| {
        steps.window_all(Global).trigger(every).aggregate("w", count())
    });
    assert_eq!(rig.play(&[record(0), record(0)], 7), [(2, Early)]);
    assert_eq!(rig.play(&[record(0)], 0), []);
    assert_eq!(rig.drain(), [(1, OnTime)]);
}

/// Fires by a processing-time timer at the window's last instant, as Flink's users write it.
#[derive(Clone)]
struct ByTheClock;

impl<T> Trigger<T> for ByTheClock {
    type State = ();

    fn on_record(&self, _: &T, (): &mut (), cx: &mut TriggerContext<'_>) -> TriggerResult {
        cx.register_processing_timer(cx.window().max_time());
        TriggerResult::Continue
    }

    fn on_processing_time(&self, (): &mut (), _: &mut TriggerContext<'_>) -> TriggerResult {
        TriggerResult::Fire
    }

    fn on_merge(&self, (): &mut (), (): (), _: &mut TriggerContext<'_>) {}
}

#[test]
fn a_timer_at_the_end_of_a_processing_time_window_comes_before_its_cleanup() {
    let mut rig = Rig::start(&machine(), 2, |steps| {
        let windowed = steps.window_all(Sliding::of(secs(4), secs(2))).processing_time();
        windowed.trigger(ByTheClock).aggregate("w", count())
    });
    assert_eq!(rig.play(&[record(0)], 2), [(1, OnTime)]);
    assert_eq!(rig.play(&[record(0)], 2), [(2, OnTime)]);
    assert_eq!(rig.drain(), [(1, OnTime)]);
}

#[test]
fn the_end_of_input_fires_a_timer_that_waits_for_the_clock() {
    let mut rig = Rig::start(&machine(), 1, |steps| {
        steps.window_all(Global).trigger(ByTheClock).aggregate("w", count())
    });
    assert_eq!(rig.play(&[record(0), record(0)], 1), []);
    assert_eq!(rig.drain(), [(2, Correction)]);
}
