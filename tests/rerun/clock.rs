//! The virtual clock.

use crate::rig::{Rig, is_equal};
use crate::support::Outcome;
use swiftrill::offline::Backtest;
use swiftrill::*;

/// Ticks every minute from a key's first record on, and keeps all the times that it has seen.
#[derive(Clone)]
struct Ticker;

type Cx<'a> = Context<'a, i64, i64>;

impl KeyedProcess<i64, i64> for Ticker {
    type State = (ListState<Timestamp>, ProcessingTimers);
    type Output = i64;
    const STATE_NAMES: &[&str] = &["seen", "timers"];

    fn on_record(&mut self, _: i64, state: &mut Self::State, cx: &mut Cx<'_>) -> Outcome<()> {
        state.1.clear();
        self.on_processing_timer(state, cx)
    }

    fn on_processing_timer(&mut self, state: &mut Self::State, cx: &mut Cx<'_>) -> Outcome<()> {
        state.0.push(cx.now());
        cx.emit(cx.now().as_millis() / 1_000);
        if cx.watermark() < Timestamp::MAX {
            state.1.register(cx.now() + mins(1));
        }
        Ok(())
    }
}

#[test]
fn timers_ttl_ingestion_time_idleness_and_the_future_guard_follow_the_recorded_times() {
    let rig = Rig::new();
    let build = |job: &Job| {
        let (input, seconds) = job.input::<i64>("seconds");
        let keyed = seconds.clone().key_by(|second| second % 3);
        keyed.clone().process("ticker", Ticker).for_each(drop);
        keyed.state_ttl(StateTtl::processing_time(secs(50))).sum("recent", |it| *it).for_each(drop);
        let arrivals = seconds.clone().ingestion_time().window_all(Tumbling::of(secs(45)));
        arrivals.aggregate("arrivals", count()).results().for_each(drop);
        let guarded = Watermarks::monotonic().with_future_limit(secs(20)).follow_clock(secs(8));
        let (timely, future) =
            seconds.event_time_diverting(|it| Timestamp::from_secs(*it), guarded);
        future.key_by(|_| ()).sum("future", |_| 1).for_each(drop);
        timely
            .window_all(Tumbling::of(secs(30)))
            .aggregate("timely", count())
            .results()
            .for_each(drop);
        input
    };
    let (mut simulation, input) = rig.start(build);
    let (mut random, mut ids) = (fastrand::Rng::with_seed(1), Vec::new());
    for second in 0..400 {
        if random.u8(..20) == 0 {
            input.push(second + random.i64(-5..40)).unwrap();
        }
        simulation.settle().unwrap();
        ids.extend((second % 100 == 99).then(|| simulation.checkpoint().unwrap()));
        rig.clock.advance(secs(1));
        simulation.settle().unwrap();
    }
    rig.clock.advance(hours(100));
    for to in &ids {
        is_equal(rig.rerun().to(*to), build);
        is_equal(rig.with(|it| it.workers(2)).rerun().from(ids[0]).to(*to), build);
    }
}

fn at_seconds<const N: usize>(seconds: [i64; N]) -> [(Timestamp, i64); N] {
    seconds.map(|second| (Timestamp::from_secs(second), second))
}

#[test]
fn each_timer_fires_at_its_own_time_within_a_silence() {
    let build = |job: &Job| job.input("in").1.key_by(|_| 0).process("ticker", Ticker).collect();
    let backtest = Backtest::new(Config::new()).records("in", at_seconds([-10, 200]));
    assert_eq!(backtest.run(build).unwrap().1.take(), [-10, 50, 110, 170, 200, 200]);
}

#[test]
fn a_silent_century_passes_at_once() {
    let build = |job: &Job| {
        let windows = job.input::<i64>("in").1.ingestion_time().window_all(Tumbling::of(secs(1)));
        windows.aggregate("counts", count()).results().collect()
    };
    let backtest = Backtest::new(Config::new()).records("in", at_seconds([0, 3_200_000_000]));
    assert_eq!(backtest.run(build).unwrap().1.take().len(), 2);
}

#[test]
fn the_clock_step_says_which_records_share_a_time() {
    let times = |backtest: Backtest| {
        let records = [0, 400, 1_200].map(|micros| (Timestamp::from_micros(micros), ()));
        let build = |job: &Job| job.input::<()>("in").1.ingestion_time().with_time().collect();
        let seen = backtest.records("in", records).run(build).unwrap().1.take();
        Vec::from_iter(seen.into_iter().map(|(time, ())| time.as_nanos() / 1_000))
    };
    assert_eq!(times(Backtest::new(Config::new())), [0, 0, 1_200]);
    assert_eq!(times(Backtest::new(Config::new()).clock_step(secs(0))), [0, 400, 1_200]);
}
