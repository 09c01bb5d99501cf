//! The list that each worker of a process function has.

use crate::rig::crashing;
use crate::support::*;
use std::sync::{Arc, Mutex};
use swiftrill::testing::SimDisk;
use swiftrill::*;

/// Keeps every record, and shows what each worker was restored with.
#[derive(Clone)]
struct Hoard<const IS_UNION: bool>(Arc<Mutex<Vec<Vec<u32>>>>);

impl<const IS_UNION: bool> Process<u32> for Hoard<IS_UNION> {
    type Item = u32;
    type Output = ();
    const REDISTRIBUTION: Redistribution =
        if IS_UNION { Redistribution::Union } else { Redistribution::Split };

    fn open(&mut self, items: &mut ListState<u32>, host: &Host) -> Outcome {
        self.0.lock().unwrap().push(items.iter().copied().collect());
        if IS_UNION {
            let all = items.take().into_iter();
            items.extend(all.filter(|n| *n as usize % host.workers() == host.worker()));
        }
        Ok(())
    }

    fn on_record(
        &mut self,
        n: u32,
        items: &mut ListState<u32>,
        _: &mut Context<'_, (), ()>,
    ) -> Outcome {
        items.push(n);
        Ok(())
    }
}

/// Gives all `records` to the last worker.
fn restored<const IS_UNION: bool>(
    disk: &SimDisk,
    workers: usize,
    records: &[u32],
) -> Vec<Vec<u32>> {
    let hoard = Hoard::<IS_UNION>(Arc::default());
    feed(durable(disk, workers), records.to_vec(), |stream| {
        stream
            .partition_by(|_, workers| workers - 1)
            .process("hoard", hoard.clone())
            .for_each(drop);
    })
    .unwrap();
    hoard.0.lock().unwrap().clone()
}

#[test]
fn split_state_stays_with_its_worker_and_is_dealt_out_on_a_rescale() {
    let disk = SimDisk::new(0);
    restored::<false>(&disk, 2, &[1, 2, 3, 4]);
    assert_eq!(restored::<false>(&disk, 2, &[5, 6]), [vec![], vec![1, 2, 3, 4]]);
    assert_eq!(restored::<false>(&disk, 3, &[]), [[1, 4], [2, 5], [3, 6]]);
    assert_eq!(restored::<false>(&disk, 1, &[]), [[1, 4, 2, 5, 3, 6]]);
    assert_eq!(restored::<false>(&disk, 3, &[]), [[1, 5], [4, 3], [2, 6]]);
}

#[test]
fn union_state_gives_every_worker_everything() {
    let disk = SimDisk::new(0);
    restored::<true>(&disk, 2, &[1, 2, 3]);
    assert_eq!(restored::<true>(&disk, 3, &[]), [[1, 2, 3]; 3]);
    assert_eq!(restored::<true>(&disk, 2, &[]), [[3, 1, 2]; 2]);
    assert_eq!(restored::<true>(&disk, 2, &[]), [[2, 3, 1]; 2]);
}

/// Holds the last thousand records back.
#[derive(Clone)]
struct Delay;

impl Process<u64> for Delay {
    type Item = u64;
    type Output = u64;

    fn on_record(
        &mut self,
        n: u64,
        held: &mut ListState<u64>,
        cx: &mut Context<'_, (), u64>,
    ) -> Outcome {
        held.push(n);
        if held.len() > 1000 {
            cx.emit(held.pop_front().unwrap());
        }
        Ok(())
    }

    fn on_end(&mut self, held: &mut ListState<u64>, cx: &mut Context<'_, (), u64>) -> Outcome {
        held.take().into_iter().for_each(|n| cx.emit(n));
        Ok(())
    }
}

#[test]
fn buffered_records_come_out_once_through_crashes_and_rescaling() {
    for seed in seeds(40) {
        let numbers =
            crashing(seed, |job| job.generate("numbers", 20_000, |n| n).process("delay", Delay));
        assert_same(&sorted(numbers), &(0..20_000).collect::<Vec<_>>(), &format!("seed {seed}"));
    }
}
