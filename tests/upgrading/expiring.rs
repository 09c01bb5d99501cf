//! Migrations, drops and dormancy of state that has a TTL.

use crate::rig::{self, assert_refused};
use crate::support::{Outcome, durable};
use swiftrill::testing::{SimClock, SimDisk};
use swiftrill::{Error, Expiring, Job, Key, StateTtl, ValueState, secs};

/// As [`rig::run`], at that second and with a TTL of ten.
fn run_at<K: Key>(
    disk: &SimDisk,
    second: u64,
    pair: (K, u32),
    declare: fn(&Job),
) -> Result<Vec<u32>, Error> {
    let clock = SimClock::default();
    clock.advance(secs(second));
    let job = Job::new(durable(disk, 2).clock(clock));
    let (input, pairs) = job.input::<(K, u32)>("input");
    let replaced = pairs
        .key_by(|pair| pair.0.clone())
        .state_ttl(StateTtl::processing_time(secs(10)))
        .process_fn("last", |(_, value), held: &mut Expiring<ValueState<u32>>, cx| {
            held.take().into_iter().for_each(|old| cx.emit(old));
            held.set(value);
            Ok(())
        })
        .collect();
    declare(&job);
    let simulation = job.simulate(0)?;
    assert!(input.try_push(pair).is_ok());
    simulation.stop().map(|_| replaced.take())
}

#[test]
fn migrated_keys_and_values_expire_when_they_would_have() -> Outcome {
    let disk = SimDisk::new(0);
    run_at(&disk, 0, (1_u32, 1), |_| {})?;
    run_at(&disk, 0, (2_u32, 2), |_| {})?;
    let migrate = |job: &Job| {
        job.migrate("last.state", 1, |n: u32| n * 10);
        job.migrate_keys("last", |key: &u32| key.to_string(), |key| key.parse().unwrap());
    };
    assert_eq!(run_at(&disk, 9, ("1".to_owned(), 0), migrate)?, [10]);
    assert!(run_at(&disk, 11, ("2".to_owned(), 0), migrate)?.is_empty());
    Ok(())
}

#[test]
fn a_ttl_is_removed_by_dropping_its_times_which_cannot_lie_dormant() -> Outcome {
    let disk = SimDisk::new(0);
    run_at(&disk, 0, (1, 1), |_| {})?;
    // Claimed again, they would expire values that had been written since.
    for name in ["last", "last.state.ttl"] {
        let dormant = || rig::run(&disk, [(1, 2_u32)], |job| job.keep_dormant(name));
        assert_refused(&disk, dormant, &["`last.state.ttl`", "`Job::drop_state`"]);
    }
    assert_eq!(rig::run(&disk, [(1, 2_u32)], |job| job.drop_state("last.state.ttl"))?, [1]);
    assert_eq!(run_at(&disk, 100, (1, 3), |_| {})?, [2]);
    Ok(())
}
