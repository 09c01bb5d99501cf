//! The journal under a failure at every call, and with every byte damaged.

use std::path::{Path, PathBuf};

use swiftrill_state::{
    Disk, Error, JournalMark, Pushed, Result, SimDisk, StateInfo, Store, Summary,
};

use crate::model::{DIR, Rng, open, read, replace};

/// Every entry that an append was given. Each is its own arrival, and never recurs.
#[derive(Default)]
struct Witness {
    attempted: Vec<i64>,
    /// So many have been called durable.
    acknowledged: usize,
    made: i64,
}

fn uncovered(store: &Store) -> Result<(usize, Vec<i64>)> {
    let (mut reader, mut entries) = (store.uncovered_journal()?, Vec::new());
    let first = reader.position() as usize;
    while let Some(entry) = reader.next_entry()? {
        assert_eq!(entry.pushed, Pushed::Event(&entry.arrived.to_le_bytes()));
        assert_eq!((entry.number, &*entry.input.name), ((first + entries.len()) as u64, "in"));
        entries.push(entry.arrived);
    }
    Ok((first, entries))
}

impl Witness {
    /// A recovery, and then `blocks` appends. With `commits`, checkpoints cover some and prune.
    fn live(&mut self, disk: &SimDisk, rng: &mut Rng, blocks: u32, commits: bool) -> Result<()> {
        let mut store = open(disk)?;
        if commits && rng.below(2) == 0 {
            store.compact_eagerly();
        }
        let (first, entries) = uncovered(&store)?;
        let end = first + entries.len();
        assert!(end >= self.acknowledged, "an acknowledged entry was lost");
        assert_eq!(entries, self.attempted[first..end]);
        let mut writer =
            store.open_journal(&[StateInfo { name: "in".into(), ..StateInfo::default() }])?;
        assert_eq!(writer.position(), end as u64);
        self.attempted.truncate(end);
        self.acknowledged = end;
        for _ in 0..blocks {
            let mut bytes = Vec::new();
            for _ in 0..2 {
                self.made += 1;
                self.attempted.push(self.made);
                Pushed::Event(&self.made.to_le_bytes()).encode(0, self.made, &mut bytes);
            }
            writer.append(&bytes, 2)?;
            self.acknowledged = self.attempted.len();
            if commits && rng.below(2) == 0 {
                let journal = JournalMark { position: writer.position() - rng.below(2), bytes: 0 };
                store.commit(Summary { id: self.made as u64, journal, ..Summary::default() })?;
                store.prune()?;
            }
        }
        Ok(())
    }
}

#[test]
fn a_failure_at_any_call_loses_nothing_that_was_acknowledged() {
    for seed in 0..24 {
        for call in 0.. {
            let (disk, rng, mut witness) = (SimDisk::new(seed), &mut Rng(seed), Witness::default());
            disk.fail_after(call);
            let outcome = (0..3).try_for_each(|_| witness.live(&disk, rng, 3, true));
            // A recovery that takes over unsynced bytes, and may fail too, and then a cut.
            for calls in [rng.below(40), u64::MAX, u64::MAX] {
                if rng.below(2) == 0 {
                    disk.power_cut();
                }
                disk.fail_after(calls);
                let blocks = rng.below(2) as u32;
                match witness.live(&disk, rng, blocks, true) {
                    Err(Error::Io { .. }) if calls < u64::MAX => {}
                    recovered => recovered.unwrap(),
                }
            }
            if outcome.is_ok() {
                break;
            }
        }
    }
}

#[test]
fn damage_is_an_error_unless_it_looks_like_a_torn_end() {
    let (disk, mut witness) = (SimDisk::new(1), Witness::default());
    (0..2).for_each(|_| witness.live(&disk, &mut Rng(1), 3, false).unwrap());
    let dir = Path::new(DIR).join("journal");
    let mut paths: Vec<PathBuf> = disk.list(&dir).unwrap().iter().map(|it| dir.join(it)).collect();
    paths.sort();
    let all = &witness.attempted;
    let count_entries = || match uncovered(&open(&disk).unwrap()) {
        Err(Error::Damaged { .. }) => None,
        read => Some(read.unwrap().1).inspect(|it| assert!(all.starts_with(it))).map(|it| it.len()),
    };
    for path in &paths {
        let (whole, is_last) = (read(&disk, path), Some(path) == paths.last());
        let last_block =
            (0..whole.len()).rfind(|at| whole[*at..].starts_with(&[1, 0, 0, 0, 0, 4, 1, 4]));
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1 << (at % 8);
            replace(&disk, path, &flipped);
            let may_be_lost = if is_last && at >= last_block.unwrap() { 2 } else { 0 };
            let count = count_entries();
            assert!(count.is_none_or(|it| it + may_be_lost == all.len()), "{path:?} at {at}");

            // Nothing tells a shortened last segment from one that never grew.
            replace(&disk, path, &whole[..at]);
            assert!(
                count_entries().is_none_or(|it| is_last || it == all.len()),
                "{path:?} to {at}"
            );
        }
        replace(&disk, path, &whole);
    }
}
