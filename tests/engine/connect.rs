//! Two streams that feed one operator.

use crate::ledger::Ledger;
use crate::support::*;
use std::convert::identity;
use swiftrill::testing::SimDisk;
use swiftrill::{Either, Job, ValueState};

#[test]
fn the_watermark_is_the_lower_side_until_that_ends() -> Outcome {
    let job = Job::new(volatile(3));
    let ((left, lefts), (right, rights)) = (job.input("left"), job.input("right"));
    let (fired, _) =
        count_by_tens(in_order(lefts).connect(in_order(rights)).map(identity, identity));
    let mut simulation = job.simulate(0)?;
    let mut fired = || simulation.settle().map(|()| fired.take());

    [1, 11, 21, 31].into_iter().try_for_each(|time| left.push(time).map(drop))?;
    assert_eq!(fired()?, []);
    right.push(12)?;
    assert_eq!(fired()?, [(0, 1)]);
    right.close();
    assert_eq!(fired()?, [(10, 2), (20, 1)]);
    Ok(())
}

#[test]
fn a_restart_keeps_the_watermark_of_each_side() -> Outcome {
    let disk = SimDisk::new(0);
    let run = |workers, left_times: &[i64], right_times: &[i64]| -> Outcome<_> {
        let job = Job::new(durable(&disk, workers));
        let ((left, lefts), (right, rights)) = (job.input("left"), job.input("right"));
        let both = in_order(lefts).connect(in_order(rights)).map(identity, identity);
        let (fired, late) = count_by_tens(both);
        let simulation = job.simulate(0)?;
        left_times.iter().try_for_each(|time| left.push(*time).map(drop))?;
        right_times.iter().try_for_each(|time| right.push(*time).map(drop))?;
        simulation.stop()?;
        Ok((fired.take(), late.take()))
    };
    assert_eq!(run(2, &[1, 11, 91], &[12])?, (vec![(0, 1)], vec![]));
    assert_eq!(run(3, &[], &[3, 25])?, (vec![(10, 2)], vec![3]));
    Ok(())
}

#[test]
fn a_barrier_waits_for_the_slower_side() -> Outcome {
    const COPIES: u64 = 20_000;
    for seed in seeds(3) {
        let (disk, ledger) = (SimDisk::new(seed), Ledger::default());
        let start = |workers| -> Outcome<_> {
            let job = Job::new(durable(&disk, workers));
            let (input, slow) = job.input::<u64>("slow");
            // The fast side goes on behind its barrier, and must be left out of the checkpoint.
            let fast = job.iter("fast", 0..COPIES);
            let both = fast.connect(slow.flat_map(|count| 0..count)).key_by(|_| (), |_| ());
            let sums = both.process_fn("sums", |record, sums: &mut ValueState<[u64; 2]>, cx| {
                let sums = sums.get_or_default();
                sums[usize::from(matches!(record, Either::Right(_)))] += 1;
                if *sums == [COPIES; 2] {
                    cx.emit(format!("{sums:?}"));
                }
                if sums.iter().any(|sum| *sum > COPIES) {
                    Err("counted twice".into())
                } else {
                    Ok(())
                }
            });
            sums.sink("ledger", ledger.clone());
            Ok((input, job.simulate(seed)?))
        };
        let (input, mut simulation) = start(2)?;
        input.push(COPIES)?;
        simulation.checkpoint()?;
        disk.power_cut();
        assert_eq!(ledger.committed(), [""; 0], "the checkpoint fell within the fast side");

        let (input, simulation) = start(3)?;
        input.close();
        simulation.wait()?;
        assert_eq!(ledger.committed(), ["[20000, 20000]"], "seed {seed}");
    }
    Ok(())
}

#[test]
fn each_side_of_a_diamond_gets_every_record_in_order() -> Outcome {
    let both = finish(volatile(2), |job| {
        let numbers = job.iter("numbers", 0..5_000);
        let tripled = numbers.clone().flat_map(|n| [n; 3]);
        numbers.connect(tripled).map(Ok, Err).collect()
    })?;
    let (left, right): (Vec<_>, Vec<_>) = both.take().into_iter().partition(Result::is_ok);
    assert_same(&left, &Vec::from_iter((0..5_000).map(Ok)), "the left");
    assert_same(&right, &Vec::from_iter((0..5_000).flat_map(|n| [Err(n); 3])), "the right");
    Ok(())
}
