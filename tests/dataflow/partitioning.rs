//! Union, exchanges with no key, confinement, and checkpoints that are not aligned.

use crate::rig::{crashing, run_through_crashes};
use crate::support::*;
use std::collections::BTreeMap;
use swiftrill::*;

/// Pairs each record with its worker, and the number of workers.
#[derive(Clone, Default)]
struct Locate(usize, usize);

impl<T: Send + 'static> Process<T> for Locate {
    type Item = ();
    type Output = (usize, usize, T);

    fn open(&mut self, _: &mut ListState<()>, host: &Host) -> Outcome {
        *self = Locate(host.worker(), host.workers());
        Ok(())
    }

    fn on_record(
        &mut self,
        record: T,
        _: &mut ListState<()>,
        cx: &mut Context<'_, (), Self::Output>,
    ) -> Outcome {
        cx.emit((self.0, self.1, record));
        Ok(())
    }
}

/// The numbers 0 to 5 that each worker gets, of three.
fn places(route: impl FnOnce(Stream<usize>) -> Stream<usize>) -> Result<Vec<Vec<usize>>, Error> {
    let located = finish(volatile(3), |job| {
        route(job.iter("numbers", 0..6)).process("locate", Locate::default()).collect()
    });
    let located = located?.take();
    let mut places = vec![Vec::new(); located[0].1];
    located.into_iter().for_each(|(worker, _, number)| places[worker].push(number));
    Ok(places)
}

#[test]
fn each_kind_of_exchange_places_records_as_it_says() {
    assert_eq!(places(Stream::rebalance).unwrap(), [[2, 5], [0, 3], [1, 4]]);
    assert_eq!(places(|it| it.partition_by(|n, _| n / 2)).unwrap(), [[0, 1], [2, 3], [4, 5]]);
    assert_eq!(places(|it| it.broadcast().into_stream()).unwrap(), [[0, 1, 2, 3, 4, 5]; 3]);
    let gathered = places(|it| it.rebalance().global()).unwrap();
    assert_eq!(gathered.iter().map(Vec::len).collect::<Vec<_>>(), [6, 0, 0]);
}

#[test]
fn a_partitioner_that_picks_no_worker_fails_the_job() {
    let message = "the partition_by after `numbers` failed: it chose worker 3, and there are 3";
    assert_fails(places(|it| it.partition_by(|n, _| *n)), ErrorKind::Operator, message);
}

#[test]
fn a_confined_chain_has_only_its_own_workers() {
    let on = |count| places(|it| it.rebalance().confine(Workers::count(count))).unwrap();
    assert_eq!(on(2), [[1, 3, 5], [0, 2, 4]]);
    assert_eq!(on(8).len(), 3);
    assert_eq!(places(|it| it.confine(Workers::count(1))).unwrap(), [[0, 1, 2, 3, 4, 5]]);
}

#[test]
fn confined_chains_keep_their_state_through_crashes_and_rescaling() {
    for seed in seeds(30) {
        let runs = std::cell::Cell::new(seed as usize);
        let sums = crashing(seed, |job| {
            let some = || Workers::count(1 + runs.replace(runs.get() * 5 + 1) % 3);
            let evens = job.generate("evens", 6000, |n| 2 * n).confine(some());
            let all = evens.union(job.iter("odds", (0..6000).map(|n| 2 * n + 1)));
            runs.set(runs.get() % 1009);
            let counts = all.key_by(|n| n % 100).sum("counts", |_| 1u64).confine(some());
            counts.key_by(|(_, count)| *count).sum("keys", |_| 1u64)
        });
        let expected = (1..=120).flat_map(|count| (1..=100).map(move |keys| (count, keys)));
        assert_same(&sorted(sums), &expected.collect::<Vec<_>>(), &format!("seed {seed}"));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_chain_on_named_cores_runs_there() {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu};
    let allowed = sched_getaffinity(None).unwrap();
    let cores: Vec<_> = (0..CpuSet::MAX_CPU).filter(|cpu| allowed.is_set(*cpu)).take(2).collect();
    let last = *cores.last().unwrap();
    let job = Job::new(Config::new().cores(cores));
    let numbers =
        job.generate("numbers", 100, |n| n).rebalance().confine(Workers::on_cores([last]));
    let cpus = numbers.map(|_| sched_getcpu()).collect();
    job.run().unwrap();
    assert_eq!(cpus.take(), [last; 100]);

    let job = Job::new(Config::new().cores([100_000]));
    job.iter("numbers", [1]).for_each(drop);
    assert!(job.run().unwrap_err().to_string().starts_with("invalid job: it names core 100000"));
}

#[test]
fn a_confinement_that_cannot_hold_is_a_mistake() {
    let outcome = finish(volatile(2), |job| {
        drop(
            job.iter("twice", [1]).confine(Workers::count(1)).map(|n| n).confine(Workers::count(2)),
        );
        drop(job.iter("none", [1]).confine(Workers::count(0)));
        drop(job.iter("core", [1]).confine(Workers::on_cores([0])));
    });
    let message = "invalid job: the chain of `twice` is confined twice: `rebalance` begins \
        another; the chain of `none` is confined to no worker; the chain of `core` is confined to \
        core 0, which `Config::cores` does not name";
    assert_fails(outcome, ErrorKind::InvalidJob, message);
}

#[test]
fn a_union_has_the_lower_watermark_and_can_take_a_stream_twice() {
    let (counts, late) = finish(volatile(2), |job| {
        let (fast, slow) =
            (in_order(job.iter("fast", [1, 50])), in_order(job.iter("slow", [2, 3])));
        count_by_tens(fast.clone().union(slow).union(fast))
    })
    .unwrap();
    assert_eq!((counts.take(), late.take()), (vec![(0, 4), (50, 2)], vec![]));
}

#[test]
fn at_least_once_checkpoints_may_repeat_records_but_lose_none() {
    let mut repeats = 0;
    for seed in seeds(30) {
        let build = |job: &Job| {
            let timed = in_order(job.generate("times", 40_000, |n| n as i64));
            let windows = timed.rebalance().key_by(|n| n % 4).window(Tumbling::of(ticks(8000)));
            let counts = windows.aggregate("counts", count()).results();
            counts.map(|it| ((it.key, it.window.start), it.value))
        };
        let mut counted = BTreeMap::new();
        for (window, count) in run_through_crashes(seed, Config::at_least_once, build, |_| ()).0 {
            counted.entry(window).and_modify(|most| *most = count.max(*most)).or_insert(count);
        }
        assert_eq!(counted.len(), 20, "seed {seed}");
        assert!(counted.values().all(|count| *count >= 2000), "seed {seed}: {counted:?}");
        repeats += counted.values().sum::<u64>() - 40_000;
    }
    assert!(repeats > 0, "no input was ever read past its barrier");
}
