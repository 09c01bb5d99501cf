//! The real disk, through io_uring where it is allowed and through plain writes.

use std::sync::Arc;
use std::{fs, iter, thread};

use swiftrill_state::{Disk, Error, LogWriter, OsDisk, Store};

use crate::model::{ALL, Model, NEVER, commit, put, summary};

fn disks() -> [Arc<dyn Disk>; 2] {
    [Arc::new(OsDisk::new()), Arc::new(OsDisk::plain())]
}

/// Appends 8 MB, which is more than may be in flight. Returns the blocks not yet back.
fn flood(store: &mut Store, model: &mut Model, byte: u8) -> usize {
    let (mut writer, value, mut out) = (LogWriter::new(ALL), [byte; 8_000], 0);
    for group in 0..1024 {
        let record = put(group, b"k", &value);
        writer.append(&record).unwrap();
        model.apply(&record);
        if let Some(block) = if group == 1023 { writer.flush() } else { writer.take_full() } {
            store.append(block).unwrap();
            out += 1;
        }
        while let Some(block) = store.take_written() {
            writer.recycle(block);
            out -= 1;
        }
        assert!(out <= 17);
    }
    out
}

#[test]
fn checkpoints_survive_threads_compaction_and_a_drop_with_writes_in_flight() {
    for disk in disks() {
        let root = tempfile::tempdir().unwrap();
        let dir = root.path().join("var/state");
        let (mut store, mut model) = (Store::open(disk.clone(), &dir).unwrap(), Model::default());
        store.set_compaction_floor(1 << 20);
        for id in 1..=3 {
            // The thread that starts the writes is gone before they are waited for.
            let flood = || flood(&mut store, &mut model, id as u8);
            let out = thread::scope(|scope| scope.spawn(flood).join().unwrap());
            store.commit(summary(id)).unwrap();
            assert_eq!(iter::from_fn(|| store.take_written()).count(), out);
            store.prune().unwrap();
            while let Some(compaction) = store.compaction() {
                store.adopt(thread::spawn(|| compaction.run(&NEVER)).join().unwrap().unwrap());
            }
        }
        flood(&mut store, &mut Model::default(), 9);
        drop(store);

        let checkpoint = Store::open(disk, &dir).unwrap().latest().unwrap().unwrap();
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| assert!(Model::restore(&checkpoint).unwrap() == model));
            }
        });
    }
}

#[test]
fn the_lock_keeps_a_second_store_out() {
    let root = tempfile::tempdir().unwrap();
    let open = || Store::open(Arc::new(OsDisk::new()), root.path());
    let first = open().unwrap();
    assert!(matches!(open(), Err(Error::Locked { .. })));
    let job = first.job_id();
    drop(first);
    assert_eq!(open().unwrap().job_id(), job);
}

#[cfg(unix)]
#[test]
fn state_is_for_its_owner_alone() {
    use std::os::unix::fs::PermissionsExt;

    let root = tempfile::tempdir().unwrap();
    let dir = root.path().join("state");
    commit(&mut Store::open(Arc::new(OsDisk::new()), &dir).unwrap(), 1, &[put(0, b"k", b"v")]);
    for path in fs::read_dir(&dir).unwrap().map(|entry| entry.unwrap().path()).chain([dir]) {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn an_emptied_file_is_reported_as_damaged() {
    for extension in ["log", "manifest", "job"] {
        let root = tempfile::tempdir().unwrap();
        let open = || Store::open(Arc::new(OsDisk::new()), root.path());
        commit(&mut open().unwrap(), 1, &[put(0, b"k", b"v")]);
        let mut paths = fs::read_dir(root.path()).unwrap().map(|entry| entry.unwrap().path());
        fs::write(paths.find(|path| path.extension() == Some(extension.as_ref())).unwrap(), "")
            .unwrap();
        assert!(matches!(open().and_then(|store| store.latest()), Err(Error::Damaged { .. })));
    }
}

#[test]
fn long_and_short_runs_of_odd_sizes_leave_the_bytes_in_order() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut all = vec![0; 24 << 20];
    random.fill(&mut all);
    for disk in disks() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("file");
        let (mut file, mut end) = (disk.create(&path).unwrap(), 0);
        for run in [7 << 20, 100, (4 << 20) + 1, 9 << 20, 70_000] {
            let until = end + run;
            while end < until {
                let most = random.choice([10, 70_000, 900_000]).unwrap();
                let len = random.usize(1..most).min(until - end);
                file.append(all[end..end + len].to_vec()).unwrap();
                end += len;
            }
            if random.bool() { file.sync() } else { file.flush() }.unwrap();
            assert!(disk.map(&path, u64::MAX).unwrap().bytes() == &all[..end], "{end}");
        }
    }
}
