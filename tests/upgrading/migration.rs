//! Migrations of values and keys.

use crate::rig::{assert_refused, files, run, swap};
use crate::support::{assert_fails, durable, feed, seeds, sorted};
use swiftrill::testing::SimDisk;
use swiftrill::{ErrorKind, Job, Start};

const STATE: &str = "last.state";

fn filled(seed: u64) -> SimDisk {
    let disk = SimDisk::new(seed);
    run(&disk, (0..20_u32).map(|key| (key % 10, u64::from(key))), |_| {}).unwrap();
    disk
}

fn tenfold(job: &Job) {
    job.migrate(STATE, 1, |n: u64| {
        assert!(n >= 10, "a value that was overwritten is not migrated");
        n * 10
    });
}

#[test]
fn a_migration_is_applied_once_wherever_the_job_crashes() {
    for seed in seeds(2) {
        for calls in 0.. {
            let disk = filled(seed << 32 | calls);
            let mut has_completed = false;
            for calls in [calls, calls / 2, calls + 7] {
                disk.fail_after(calls);
                let job = Job::new(durable(&disk, 1 + calls as usize % 3).compact_eagerly());
                swap::<u32, u64>("last", job.input("input").1);
                tenfold(&job);
                let ran = job.simulate(seed).and_then(|mut it| it.checkpoint().and(it.stop()));
                has_completed |= ran.is_ok() && calls > 150;
                disk.power_cut();
            }
            let values = run(&disk, (0..10_u32).map(|key| (key, 0_u64)), tenfold).unwrap();
            assert_eq!(values, Vec::from_iter((10..20).map(|n| n * 10)));
            if has_completed {
                break;
            }
        }
    }
}

#[test]
fn migrations_chain_from_whichever_version_is_stored() {
    let both = |job: &Job| {
        job.migrate(STATE, 2, |n: u64| n.to_string());
        tenfold(job);
    };
    let (skipping, stepping, fresh) = (filled(0), filled(0), SimDisk::new(0));
    run::<u32, u64>(&stepping, [], tenfold).unwrap();
    run(&fresh, [(3_u32, "130".to_owned())], both).unwrap();
    for disk in [skipping, stepping, fresh] {
        assert_eq!(run(&disk, [(3_u32, "new".to_owned())], both).unwrap(), ["130"]);
        let retired = |job: &Job| job.state_version(STATE, 2);
        assert_eq!(run(&disk, [(3_u32, String::new())], retired).unwrap(), ["new"]);
    }
}

#[test]
fn the_old_job_is_refused_after_a_migration_but_can_go_back_to_the_checkpoint_before() {
    let disk = filled(0);
    run::<u32, u64>(&disk, [], tenfold).unwrap();
    let old_job = || run(&disk, [(3_u32, 0_u64)], |_| {});
    assert_refused(&disk, old_job, &["`last.state` is at version 1, and this job knows only 0"]);

    let config = durable(&disk, 2);
    let before = config.checkpoints().unwrap()[0].id;
    let rolled_back = config.start_from(Start::checkpoint(before));
    let replaced = feed(rolled_back, [(3_u32, 0_u64)], |stream| swap("last", stream));
    assert_eq!(replaced.unwrap().take(), [13]);
}

#[test]
fn a_migration_that_does_not_fit_or_fails_changes_nothing() {
    let disk = filled(0);
    let start = |declare: fn(&Job)| run::<u32, u64>(&disk, [], declare);
    let refused = |declare, words| assert_refused(&disk, || start(declare), &[STATE, words]);
    refused(|job| job.state_version(STATE, 1), "has no migration to 1");
    refused(|job| job.migrate(STATE, 1, |n: f32| n as u64), "is not what its migration");
    refused(|job| job.migrate(STATE, 1, |n: u64| n as f64), "was f64 and is now u64");
    // This one is found only by the workers.
    refused(|job| job.migrate(STATE, 1, |_: u64| -1_i64), "is not of this job's types");

    let before = files(&disk);
    let panics = start(|job| job.migrate(STATE, 1, |_: u64| -> u64 { panic!("no") }));
    assert_fails(panics, ErrorKind::Operator, "the migration of `last.state` panicked: no");
    assert!(files(&disk) == before);
}

#[test]
fn migrated_keys_move_to_their_new_workers() {
    let disk = filled(0);
    let declare = |job: &Job| {
        job.migrate_keys("last", |id: &u32| id.to_string(), |id| id.parse().unwrap());
        tenfold(job);
    };
    run::<String, u64>(&disk, [], declare).unwrap();
    let values = run(&disk, (0..10).map(|key| (key.to_string(), 0_u64)), declare).unwrap();
    assert_eq!(sorted(values), Vec::from_iter((10..20).map(|n| n * 10)));
}

#[test]
fn keys_that_would_become_one_are_refused() {
    let disk = filled(0);
    let halve =
        |job: &Job| job.migrate_keys("last", |id: &u32| u64::from(id / 2), |id| *id as u32 * 2);
    let words = [STATE, "reverting its new key gives another"];
    assert_refused(&disk, || run::<u64, u64>(&disk, [], halve), &words);
}

#[test]
fn mistakes_are_found_before_the_directory_is_opened() {
    let check = |declare: fn(&Job), mistake: &str| {
        let outcome = run::<u32, u64>(&SimDisk::new(0), [], declare);
        assert_fails(outcome, ErrorKind::InvalidJob, &format!("invalid job: {mistake}"));
    };
    check(
        |job| job.state_version("last", 1),
        "it has no state `last` with values to migrate: it has `last.state`",
    );
    check(|job| job.state_version(STATE, 0), "the versions of state `last.state` must begin at 1");
    check(
        |job| [tenfold, tenfold].iter().for_each(|it| it(job)),
        "state `last.state` has version 1 twice",
    );
    check(
        |job| job.migrate_keys("input", u8::clone, u8::clone),
        "it has no state `input` with keys to migrate",
    );
    check(|job| job.drop_state(".totals"), "`.totals` is not the name of a state");
    check(
        |job| [Job::drop_state, Job::keep_dormant].iter().for_each(|it| it(job, "old")),
        "state `old` is dropped or kept dormant twice",
    );
    check(
        |job| job.drop_state("input"),
        "state `input` is in use, so it cannot be dropped or kept dormant: give its operator another name",
    );
}
