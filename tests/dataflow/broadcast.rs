//! State that every worker builds from one stream.

use crate::feed::Feed;
use crate::rig::{Rig, crashing};
use crate::support::*;
use std::collections::BTreeSet;
use swiftrill::testing::SimDisk;
use swiftrill::*;

/// Folds the broadcast into a hash that depends on its order, and pairs each record with that.
#[derive(Clone)]
struct Hashing;

fn hashed(rules: impl IntoIterator<Item = i64>, from: i64) -> i64 {
    rules.into_iter().fold(from, |hash, rule| (hash * 31 + rule) % 1_000_003)
}

impl BroadcastProcess<i64, i64> for Hashing {
    type Shared = (ValueState<i64>, ListState<i64>);
    type Output = (i64, usize, i64);
    const SHARED_NAMES: &[&str] = &["hash", "all"];

    fn on_broadcast(
        &mut self,
        rule: i64,
        (hash, all): &mut Self::Shared,
        _: &mut Context<'_, (), Self::Output>,
    ) -> Outcome {
        hash.set(hashed([rule], hash.get().copied().unwrap_or(0)));
        all.push(rule);
        Ok(())
    }

    fn on_record(
        &mut self,
        n: i64,
        (hash, all): &Self::Shared,
        cx: &mut Context<'_, (), Self::Output>,
    ) -> Outcome {
        cx.emit((n, all.len(), hash.get().copied().unwrap_or(0)));
        Ok(())
    }
}

fn numbers(job: &Job, name: &str, count: u64) -> Stream<i64> {
    job.generate(name, count, |n| n as i64)
}

#[test]
fn all_workers_hear_one_order_and_keep_it_through_crashes() {
    for seed in seeds(30) {
        let seen = crashing(seed, |job| {
            numbers(job, "main", 20_000).process_with(
                "hash",
                numbers(job, "rules", 8000).broadcast(),
                Hashing,
            )
        });
        assert_eq!(seen.len(), 20_000, "seed {seed}");
        let states: BTreeSet<_> = seen.iter().map(|(_, heard, hash)| (heard, hash)).collect();
        let lengths: BTreeSet<_> = states.iter().map(|(heard, _)| heard).collect();
        assert_eq!(states.len(), lengths.len(), "seed {seed}");
    }
}

#[test]
fn a_broadcast_that_loads_first_is_whole_for_every_record() {
    for seed in seeds(30) {
        let seen = crashing(seed, |job| {
            let rules = job.iter("rules", 0..5000).broadcast().load_first();
            numbers(job, "main", 20_000).process_with("hash", rules, Hashing)
        });
        let hash = hashed(0..5000, 0);
        let expected: Vec<_> = (0..20_000).map(|n| (n, 5000, hash)).collect();
        assert_same(&sorted(seen), &expected, &format!("seed {seed}"));
    }
}

type Seen = Collected<(i64, usize, i64)>;

fn loading(rules: &Feed) -> (Rig, (Input<i64>, Seen)) {
    Rig::new(volatile(3), |job| {
        let (input, main) = job.input("main");
        let rules = job.source("rules", rules.clone()).broadcast().load_first();
        (input, main.rebalance().process_with("hash", rules, Hashing).collect())
    })
}

#[test]
fn a_live_broadcast_has_loaded_once_all_its_partitions_have_caught_up() {
    let rules = Feed::new(2);
    rules.add(1, [7]);
    rules.cut_off(1, true);
    let (mut rig, (input, seen)) = loading(&rules);
    rig.push(&input, [1]);
    assert_eq!(seen.take(), []);
    rules.cut_off(1, false);
    rig.settle();
    assert_eq!(seen.take(), [(1, 1, 7)]);
    rules.add(0, [1]);
    rig.settle();
    rig.push(&input, [2]);
    assert_eq!(seen.take(), [(2, 2, 218)]);
}

#[test]
fn a_stop_does_not_wait_for_ever_on_a_broadcast_that_never_loads() {
    let rules = Feed::new(1);
    rules.cut_off(0, true);
    let (mut rig, (input, _)) = loading(&rules);
    rig.push(&input, [1]);
    let clock = rig.clock.clone();
    let (ticking, has_stopped) = std::sync::mpsc::channel::<()>();
    let ticker = std::thread::spawn(move || {
        while has_stopped.recv_timeout(millis(1)) == Err(std::sync::mpsc::RecvTimeoutError::Timeout)
        {
            clock.advance(secs(1));
        }
    });
    let message = "source `rules` failed: it must be loaded before any other record, and had not \
        caught up 30s after the job was told to stop";
    assert_fails(rig.simulation.stop(), ErrorKind::Operator, message);
    drop(ticking);
    ticker.join().unwrap();
}

/// Sums each key's records times the factor, and emits the sum ten ticks after the first. A factor
/// of zero emits and drops every sum.
#[derive(Clone)]
struct Scaled;

type Cx<'a> = Context<'a, i64, (i64, i64)>;

impl KeyedBroadcastProcess<i64, i64, i64> for Scaled {
    type Shared = ValueState<i64>;
    type State = (ValueState<i64>, Timers);
    type Output = (i64, i64);
    const STATE_NAMES: &[&str] = &["sum", "timers"];

    fn on_broadcast(
        &mut self,
        factor: i64,
        held: &mut Self::Shared,
        _: &mut Context<'_, (), (i64, i64)>,
    ) -> Outcome {
        held.set(factor);
        Ok(())
    }

    fn on_record(
        &mut self,
        _: i64,
        factor: &Self::Shared,
        (sum, timers): &mut Self::State,
        cx: &mut Cx<'_>,
    ) -> Outcome {
        *sum.get_or_default() += factor.get().unwrap_or(&1);
        if timers.earliest().is_none() {
            timers.register(cx.time() + ticks(10));
        }
        Ok(())
    }

    fn concerns_keys(&self, factor: &i64) -> bool {
        *factor == 0
    }

    fn on_key(
        &mut self,
        _: &i64,
        shared: &Self::Shared,
        state: &mut Self::State,
        cx: &mut Cx<'_>,
    ) -> Outcome {
        state.1.clear();
        self.on_timer(shared, state, cx)
    }

    fn on_timer(
        &mut self,
        _: &Self::Shared,
        (sum, _): &mut Self::State,
        cx: &mut Cx<'_>,
    ) -> Outcome {
        cx.emit((*cx.key(), sum.take().ok_or("it has no sum")?));
        Ok(())
    }
}

type Scaling = (Input<i64>, Input<i64>, Collected<(i64, i64)>);

fn scaled(disk: &SimDisk, workers: usize) -> (Rig, Scaling) {
    Rig::new(durable(disk, workers), |job| {
        let ((input, main), (factors, rules)) = (job.input::<i64>("main"), job.input("factors"));
        let keyed = main.event_time(|n| at(n / 1000), Watermarks::monotonic()).key_by(|n| n % 1000);
        (input, factors, keyed.process_with("scaled", rules.broadcast(), Scaled).collect())
    })
}

#[test]
fn a_silent_broadcast_holds_no_timer_back_and_new_workers_get_its_state() {
    let disk = SimDisk::new(0);
    let (mut rig, (input, factors, _)) = scaled(&disk, 1);
    rig.push(&factors, [5]);
    rig.push(&input, 0..20);
    rig.simulation.stop().unwrap();

    let (mut rig, (input, _, sums)) = scaled(&disk, 4);
    rig.push(&input, (1000..1020).chain([11_999]));
    assert_eq!(sorted(sums.take()), (0..20).map(|key| (key, 10)).collect::<Vec<_>>());
}

#[test]
fn a_broadcast_record_can_visit_every_key_that_has_state() {
    let disk = SimDisk::new(0);
    let (mut rig, (input, factors, sums)) = scaled(&disk, 2);
    rig.push(&input, 0..1000);
    rig.simulation.checkpoint().unwrap();
    rig.push(&factors, [0, 0]);
    assert_eq!(sorted(sums.take()), (0..1000).map(|key| (key, 1)).collect::<Vec<_>>());
    rig.simulation.stop().unwrap();

    let (rig, (_, _, sums)) = scaled(&disk, 3);
    rig.simulation.drain().unwrap();
    assert_eq!(sums.take(), []);
}

#[test]
fn loading_first_from_the_main_streams_source_is_a_mistake() {
    let outcome = finish(volatile(1), |job| {
        let both = numbers(job, "both", 1);
        drop(both.clone().process_with("hash", both.broadcast().load_first(), Hashing));
    });
    let message = "invalid job: the broadcast to `hash` cannot be loaded first, since it shares a \
        source with the stream that would wait for it";
    assert_fails(outcome, ErrorKind::InvalidJob, message);
}
