//! A failure at every call, then a power cut, against the model.

use std::collections::BTreeMap;

use swiftrill_state::{Compaction, Disk, Error, Result, SimDisk, Store};

use crate::model::{Model, NEVER, Rng, append, assert_replays, commit, files, open, put, summary};

/// What the outside world has been told.
#[derive(Default)]
struct Witness {
    job: Option<u64>,
    /// The newest checkpoint that a commit or an open has reported.
    acknowledged: Option<u64>,
    /// The state of every checkpoint whose commit began.
    attempted: BTreeMap<u64, Model>,
    compactions: u32,
}

impl Witness {
    fn recover(&mut self, disk: &SimDisk) -> Result<(Store, Model)> {
        let store = open(disk)?;
        assert_eq!(store.job_id(), *self.job.get_or_insert(store.job_id()));
        let Some(checkpoint) = store.latest()? else {
            assert_eq!(self.acknowledged, None, "a checkpoint was lost");
            return Ok((store, Model::default()));
        };
        let id = checkpoint.summary().id;
        assert!(Some(id) >= self.acknowledged, "the store stepped back");
        assert_eq!(checkpoint.summary(), &summary(id));
        self.acknowledged = Some(id);
        let model = Model::restore(&checkpoint)?;
        assert_eq!(model, self.attempted[&id]);
        Ok((store, model))
    }

    /// One life of a job: recovery, then a random schedule of everything it does.
    fn live(&mut self, disk: &SimDisk, rng: &mut Rng, steps: u32) -> Result<()> {
        let (mut store, mut model) = self.recover(disk)?;
        store.set_compaction_floor(rng.pick(&[0, 100]));
        store.set_compaction_memory(rng.pick(&[0, 1 << 20]));
        let (mut offered, mut finished) = (None, None);
        for _ in 0..steps {
            match rng.below(9) {
                0..=2 => model.scribble(&mut store, rng, 8)?,
                3 | 4 => {
                    let id = self.acknowledged.unwrap_or(0) + 1 + rng.below(2);
                    self.attempted.insert(id, model.clone());
                    store.commit(summary(id))?;
                    self.acknowledged = Some(id);
                }
                5 => store.prune()?,
                _ => {
                    if let Some(compacted) = finished.take() {
                        store.adopt(compacted);
                        self.compactions += 1;
                    }
                    finished = offered.take().map(|c: Compaction| c.run(&NEVER)).transpose()?;
                    offered = store.compaction();
                }
            }
        }
        Ok(())
    }
}

/// Whether the run ended by itself. Any error but the injected one is a bug.
fn survived(result: Result<()>) -> bool {
    assert!(matches!(result, Ok(()) | Err(Error::Io { .. })), "{result:?}");
    result.is_ok()
}

#[test]
fn a_crash_at_any_call_loses_no_acknowledged_checkpoint() {
    let mut compactions = 0;
    for seed in 0..8 {
        for calls in 0.. {
            println!("seed {seed}, failing after {calls} calls");
            let disk = SimDisk::new(seed << 32 | calls);
            let (mut rng, mut witness) = (Rng(seed), Witness::default());
            disk.fail_after(calls);
            let completed = survived(witness.live(&disk, &mut rng, 40));

            // Half the time only the process dies. The next life fails too,
            // often while it is still recovering.
            rng.0 ^= calls;
            if rng.below(2) == 0 {
                disk.power_cut();
            }
            disk.fail_after(rng.below(40));
            survived(witness.live(&disk, &mut rng, 10));
            disk.power_cut();

            // Every manifest that is still there is whole, the older ones too.
            witness.recover(&disk).unwrap();
            files(&disk, "newest").iter().for_each(|marker| disk.remove(marker).unwrap());
            for newest in files(&disk, "checkpoint").iter().rev() {
                witness.acknowledged = None;
                disk.remove(newest).unwrap();
                witness.recover(&disk).unwrap();
            }
            assert_eq!(files(&disk, "").len(), 2, "only the job file and the lock remain");
            if completed {
                compactions += witness.compactions;
                break;
            }
        }
    }
    assert!(compactions >= 8, "the schedules must reach compaction");
}

#[test]
fn a_failed_commit_poisons_the_store_even_if_the_disk_recovers() {
    for calls in 0.. {
        let disk = SimDisk::new(calls);
        let mut store = open(&disk).unwrap();
        append(&mut store, &[put(0, b"k", b"v")]);
        disk.fail_after(calls);
        if store.commit(summary(1)).is_ok() {
            break;
        }
        disk.fail_after(u64::MAX);
        assert!(matches!(store.commit(summary(2)), Err(Error::Poisoned { .. })));
        assert!(matches!(store.prune(), Err(Error::Poisoned { .. })));
    }
}

#[test]
fn a_compacted_segment_has_a_durable_name_before_a_manifest_lists_it() {
    for (seed, calls) in (0..20).flat_map(|seed| (0..8).map(move |calls| (seed, calls))) {
        let disk = SimDisk::new(seed);
        let mut store = open(&disk).unwrap();
        store.set_compaction_floor(0);
        commit(&mut store, 1, &[put(0, b"k", b"v")]);
        let compacted = store.compaction().unwrap().run(&NEVER).unwrap();
        store.adopt(compacted);
        disk.fail_after(calls);
        survived(store.commit(summary(2)));
        disk.power_cut();
        assert_replays(&open(&disk).unwrap(), 0..1, &[put(0, b"k", b"v")]);
    }
}
