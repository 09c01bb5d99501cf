//! Rewinds, events set aside, migrations, and the directories involved.

use crate::rig::{Rig, fails, is_equal, sum_up, summing};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use swiftrill::offline::{At, Rerun, Select, StateDir};
use swiftrill::*;

#[test]
fn a_changed_job_is_told_which_keys_differ() {
    let rig = Rig::new();
    let ids = rig.record(summing, &[&[1, 2], &[11, 3], &[12]]);
    let doubling = |job: &Job| {
        let numbers = job.input::<u64>("numbers").1.filter(|number| *number != 3);
        sum_up(numbers.flat_map(|number| [number; 2])).for_each(drop);
    };
    let (comparison, ()) = rig.rerun().from(ids[0]).to(ids[1]).run(doubling).unwrap();
    let expected = "the state differs from checkpoint 2 in 2 entries:\n  \
                    sums 1: 12 changed to 23\n  sums 3: 3 removed";
    assert_eq!(comparison.to_string(), expected);
    assert_eq!(comparison.reached().get("sums", &2).unwrap(), Some(2));
    let mut keys = Vec::new();
    let listed = comparison.differences(&Select::all().key(&3), |change| {
        keys.push(change.key.decode::<u64>()?);
        Ok(())
    });
    assert_eq!((listed.is_ok(), keys), (true, vec![3]));
    fails(rig.rerun().from(ids[1]).to(ids[0]).run(summing), ErrorKind::NotFound, "comes after");
    is_equal(rig.rerun().from(ids[1]).to(ids[1]), summing);
}

#[test]
fn both_checkpoints_go_through_the_jobs_migrations() {
    let rig = Rig::new();
    let ids = rig.record(summing, &[&[1, 2], &[11, 3]]);
    let in_cents = |job: &Job| {
        job.migrate("sums", 1, |euros: u64| euros * 100);
        job.migrate("numbers.events", 1, |euros: u64| euros * 100);
        let cents = job.input::<u64>("numbers").1;
        cents.key_by(|it| it / 100 % 10).sum("sums", |it| *it).for_each(drop);
    };
    let (comparison, ()) = rig.rerun().from(ids[0]).run(in_cents).unwrap();
    assert!(comparison.is_equal(), "{comparison}");
    assert_eq!(comparison.reached().get("sums", &1).unwrap(), Some(1_200));
}

#[test]
fn a_rewind_is_crossed_only_from_before_its_target() {
    let rig = Rig::new();
    let old = rig.record(summing, &[&[1], &[2], &[3]]);
    let rewound = rig.with(|it| it.start_from(Start::checkpoint(old[1])));
    let new = rewound.record(summing, &[&[4], &[5]]);
    is_equal(rig.rerun(), summing);
    for from in [old[0], old[1], new[0]] {
        is_equal(rewound.rerun().from(from), summing);
    }
    let expected = "checkpoint 5 does not follow from checkpoint 3, since the job was rewound to 2 \
                    before 4; start from 2 or earlier, or 4 or later";
    fails(rig.rerun().from(old[2]).run(summing), ErrorKind::IncompatibleState, expected);
    is_equal(rig.rerun().from(old[0]).to(old[2]), summing);
}

#[test]
fn a_start_from_elsewhere_is_not_crossed() {
    let rig = Rig::new();
    rig.with(|it| it.state_dir("other")).record(summing, &[&[100]]);
    let old = rig.record(summing, &[&[1], &[2]]);
    let new = rig.with(|it| it.start_from(Start::dir("other"))).record(summing, &[&[4], &[5]]);
    for rerun in [rig.rerun(), rig.rerun().from(old[1])] {
        fails(rerun.run(summing), ErrorKind::IncompatibleState, "started from another directory");
    }
    is_equal(rig.rerun().from(new[0]), summing);
}

#[test]
fn an_event_that_is_set_aside_is_left_out() {
    let rig = Rig::new();
    let ids = rig.record(summing, &[&[1], &[2]]);
    rig.config.set_aside(1).unwrap();
    let (comparison, _) = rig.rerun().from(ids[0]).run(summing).unwrap();
    assert!(comparison.to_string().ends_with("sums 2: 2 removed"), "{comparison}");
}

#[test]
fn a_savepoint_has_no_journal_to_go_by() {
    let rig = Rig::new();
    rig.record(summing, &[&[1, 2]]);
    StateDir::on(rig.disk.clone(), "state").unwrap().at(At::Latest).unwrap().save("saved").unwrap();
    let outcome = rig.with(|it| it.state_dir("saved")).rerun().run(summing);
    fails(outcome, ErrorKind::NotFound, "it takes the events 0..2, and the journal has 0..0");
    fails(Rerun::new(Config::new()).run(summing), ErrorKind::InvalidJob, "state directory");
}

fn files(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let read = |path: PathBuf| match path.is_dir() {
        true => files(&path),
        false => [(path.clone(), fs::read(path).unwrap())].into(),
    };
    fs::read_dir(dir).unwrap().flat_map(|entry| read(entry.unwrap().path())).collect()
}

#[test]
fn a_running_jobs_directory_is_only_read_and_a_job_can_go_on_from_what_is_kept() {
    let root = tempfile::tempdir().unwrap();
    let [state, kept, next] = ["state", "kept", "next"].map(|name| root.path().join(name));
    let config = Config::new().state_dir(&state).checkpoint_every(hours(1)).workers(2);
    let job = Job::new(config.clone());
    let input = summing(&job);
    let running = job.start().unwrap();
    let ids = [1, 11].map(|number| input.push(number).map(|_| running.checkpoint().unwrap()));
    let (first, before) = (ids[0].as_ref().copied().unwrap(), files(&state));

    let handle = is_equal(Rerun::new(config.clone()).from(first).keep(&kept), summing);
    assert!(handle.push(5).is_err());
    for taken in [&kept, &state] {
        fails(
            Rerun::new(config.clone()).keep(taken).run(summing),
            ErrorKind::InvalidJob,
            "not empty",
        );
    }
    assert_eq!(files(&state), before);

    let job = Job::new(config.state_dir(next).start_from(Start::dir(kept)));
    let (input, numbers) = job.input("numbers");
    let sums = sum_up(numbers).collect();
    input.push(21).unwrap();
    job.start().unwrap().stop().unwrap();
    assert_eq!(sums.take(), [(1, 33)]);
}

#[test]
fn a_backtest_refuses_a_directory_with_no_journal() {
    let rig = Rig::new();
    let ids = rig.record(summing, &[&[1]]);
    let open = |dir| StateDir::on(rig.disk.clone(), dir).unwrap();
    open("state").at(ids[0]).unwrap().save("saved").unwrap();
    let backtest = offline::Backtest::new(rig.config.clone()).journal(&open("saved"));
    fails(backtest.run(summing), ErrorKind::NotFound, r#""saved" has no journalled events"#);
}

#[test]
fn a_job_is_repaired_in_its_own_directory_from_what_is_kept() {
    let (rig, book) = (Rig::new(), crate::rig::Book::new());
    let build = |job: &Job, factor: u64| {
        let options = InputOptions::new("numbers").idempotent(|it: &u64| *it, hours(1));
        let (input, numbers) = job.input(options);
        sum_up(numbers.map(move |it| it * factor)).sink("book", book.clone());
        input
    };
    let ids = rig.record(|job| build(job, 11), &[&[10], &[1], &[21]]);
    let (comparison, _) = rig.rerun().from(ids[0]).keep("kept").run(|job| build(job, 1)).unwrap();
    assert!(!comparison.is_equal());

    let repaired = rig.with(|it| it.start_from(Start::dir("kept")));
    repaired.record(|job| build(job, 1), &[&[21, 31]]);
    assert_eq!(book.committed().unwrap(), [(0, 110), (1, 11), (1, 242), (1, 53)]);
    for dir in ["state", "kept"] {
        let verdict = StateDir::on(rig.disk.clone(), dir).unwrap().verify().unwrap();
        assert!(verdict.damage.is_empty(), "{verdict:?}");
    }
}
