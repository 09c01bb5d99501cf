//! The same job on bounded input, in batch mode.

use crate::rig::run_through_crashes;
use crate::support::*;
use swiftrill::testing::SimDisk;
use swiftrill::*;

#[test]
fn rolling_aggregates_give_only_their_final_values_through_crashes() {
    for seed in seeds(20) {
        let build = |job: &Job| {
            let sums = job.generate("numbers", 20_000, |n| n).key_by(|n| n % 4).sum("sums", |n| *n);
            sums.key_by(|(key, _)| key % 2).max_by("greatest", |(_, sum)| *sum)
        };
        let (greatest, _) = run_through_crashes(seed, Config::batch, build, |_| ());
        assert_eq!(sorted(greatest), [(2, 50_000_000), (3, 50_005_000)], "seed {seed}");
    }
}

#[test]
fn nothing_is_late_also_after_a_rolling_aggregate() {
    let (counts, late) = finish(volatile(2).batch(), |job| {
        let latest = in_order(job.iter("times", [95, 1, 2, 12, 3])).key_by(|n| n % 10);
        count_by_tens(latest.reduce("latest", i64::max))
    })
    .unwrap();
    assert_eq!((counts.take(), late.take()), (vec![(0, 2), (10, 1), (90, 1)], vec![]));
}

#[test]
fn state_from_streaming_mode_is_refused_since_its_values_were_emitted() {
    let disk = SimDisk::new(0);
    let run = |config| feed(config, [1], |it| it.key_by(|_| ()).sum("sum", |n: &u8| *n).collect());
    run(durable(&disk, 1)).unwrap();
    assert_eq!(run(durable(&disk, 1).batch()).err().unwrap().kind(), ErrorKind::IncompatibleState);
}
