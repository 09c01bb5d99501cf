//! State that no operator claims any more.

use crate::rig::{assert_refused, needed_bytes, swap};
use crate::support::{Outcome, durable};
use swiftrill::testing::SimDisk;
use swiftrill::{Error, Job};

/// A run in which each of the operators `names` swaps `value` into a hundred keys.
fn run(
    disk: &SimDisk,
    names: &[&str],
    value: u32,
    declare: fn(&Job),
) -> Result<Vec<Vec<u32>>, Error> {
    let job = Job::new(durable(disk, 2).compact_eagerly());
    let (input, pairs) = job.input::<(u32, u32)>("input");
    let replaced: Vec<_> = names.iter().map(|name| swap(name, pairs.clone())).collect();
    declare(&job);
    let mut simulation = job.simulate(0)?;
    (0..100).for_each(|key| _ = input.try_push((key, value)).unwrap());
    simulation.checkpoint()?;
    simulation.settle()?;
    simulation.stop()?;
    let distinct = |mut values: Vec<u32>| {
        assert!(values.is_empty() || values.len() == 100);
        values.dedup();
        values
    };
    Ok(replaced.iter().map(|it| distinct(it.take())).collect())
}

#[test]
fn unclaimed_state_is_refused_by_name() -> Outcome {
    let disk = SimDisk::new(0);
    run(&disk, &["a", "ab", "b"], 1, |_| {})?;
    let message = "cannot go on from the state in state: it holds state `ab.state`, `b.state`, \
                   which no operator of this job claims; give an operator that name again, or \
                   name the state in `Job::keep_dormant` or `Job::drop_state`";
    assert_refused(&disk, || run(&disk, &["c"], 2, |job| job.drop_state("a")), &[message]);
    Ok(())
}

#[test]
fn dormant_state_outlasts_compactions_and_comes_back() -> Outcome {
    let disk = SimDisk::new(0);
    run(&disk, &["a", "b"], 1, |_| {})?;
    for value in 2..6 {
        assert_eq!(run(&disk, &["b"], value, |job| job.keep_dormant("a"))?, [[value - 1]]);
    }
    assert_eq!(run(&disk, &["a", "b"], 6, |_| {})?, [[1], [5]]);
    Ok(())
}

#[test]
fn dropped_state_gives_its_disk_back_and_never_returns() -> Outcome {
    let disk = SimDisk::new(0);
    run(&disk, &["a", "b"], 1, |_| {})?;
    let both = needed_bytes(&disk);
    (2..4).try_for_each(|value| run(&disk, &["a"], value, |job| job.drop_state("b")).map(drop))?;
    assert_eq!(needed_bytes(&disk), both / 2);
    assert_eq!(run(&disk, &["a", "b"], 4, |_| {})?, [vec![3], vec![]]);
    Ok(())
}

#[test]
fn a_new_state_does_not_get_the_records_of_one_that_was_dropped_before_a_compaction() -> Outcome {
    let disk = SimDisk::new(0);
    crate::rig::run(&disk, [(0, 1)], |_| {})?;
    let job = Job::new(durable(&disk, 1));
    let (input, pairs) = job.input::<(i32, i32)>("input");
    let replaced = swap("next", pairs);
    job.drop_state("last");
    let simulation = job.simulate(0)?;
    input.push((0, 2))?;
    simulation.stop()?;
    assert!(replaced.take().is_empty());
    assert!(crate::rig::run(&disk, [(0, 3)], |job| job.drop_state("next"))?.is_empty());
    Ok(())
}

#[test]
fn the_longer_name_decides() -> Outcome {
    let disk = SimDisk::new(0);
    run(&disk, &["a", "b"], 1, |_| {})?;
    run(&disk, &["b"], 2, |job| {
        job.keep_dormant("a.state");
        job.drop_state("a");
    })?;
    assert_eq!(run(&disk, &["a", "b"], 3, |_| {})?, [[1], [2]]);
    Ok(())
}
