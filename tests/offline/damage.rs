//! Damage is found, placed, and never read as state.

use crate::*;
use std::path::{Path, PathBuf};
use swiftrill::{Disk, ErrorKind};

fn files(disk: &SimDisk) -> Vec<(PathBuf, Vec<u8>)> {
    let read = |name| {
        let path = Path::new("state").join(name);
        let bytes = disk.map(&path, u64::MAX).unwrap().bytes().to_vec();
        (path, bytes)
    };
    let all = sorted(disk.list("state".as_ref()).unwrap()).into_iter().map(read);
    all.filter(|(_, bytes)| !bytes.is_empty()).collect()
}

/// Four checkpoints, in which some segments are shared and some are not.
fn written() -> SimDisk {
    let disk = SimDisk::new(0);
    add(durable(&disk, 1), [(1, 1)]);
    add(durable(&disk, 2), [(1, 1), (2, 1)]);
    add(durable(&disk, 1).compact_eagerly(), [(3, 1)]);
    add(durable(&disk, 1), [(1, 1)]);
    disk
}

/// Has verify name the file, and exactly the checkpoints that can still be read.
fn check(disk: &SimDisk, path: &Path, bytes: Option<&[u8]>, at: usize) -> Outcome {
    disk.remove(path)?;
    bytes.map(|bytes| disk.write(path, bytes)).transpose()?;
    let dir = open(disk);
    let verdict = dir.verify()?;
    let [damage] = &verdict.damage[..] else { panic!("{path:?} at {at}: {verdict:?}") };
    assert_eq!(damage.file, path);
    assert!(damage.offset <= at as u64, "{damage:?} for byte {at}");
    for id in dir.ids()? {
        let read = dir.at(id).and_then(|it| it.for_each(&Select::all(), |_| Ok(())));
        assert_eq!(read.is_ok(), verdict.whole.contains(&id), "{id} with {damage:?}");
        assert_eq!(
            read.err().map(|it| it.kind()),
            damage.checkpoints.contains(&id).then_some(ErrorKind::Storage)
        );
    }
    let _ = disk.remove(path);
    Ok(())
}

#[test]
fn any_changed_byte_is_found() -> Outcome {
    let disk = written();
    for (path, bytes) in files(&disk) {
        let stride = if path.extension().is_some_and(|it| it == "manifest") { 37 } else { 1 };
        for at in (0..bytes.len()).step_by(stride) {
            let mut changed = bytes.clone();
            changed[at] ^= 1;
            check(&disk, &path, Some(&changed), at)?;
            disk.write(&path, &bytes)?;
        }
    }
    assert_eq!(open(&disk).verify()?.whole, open(&disk).ids()?);
    Ok(())
}

#[test]
fn a_segment_or_the_newest_manifest_that_is_short_or_missing_is_found() -> Outcome {
    let disk = written();
    let newest = format!("{:010}.manifest", open(&disk).at(At::Latest)?.id());
    for (path, bytes) in files(&disk) {
        if [".log", &newest].iter().any(|end| path.to_string_lossy().ends_with(end)) {
            for kept in [None, Some(&bytes[..bytes.len() - 1])] {
                check(&disk, &path, kept, kept.map_or(0, <[u8]>::len))?;
                disk.write(&path, &bytes)?;
            }
        }
    }
    Ok(())
}

#[test]
fn reading_writes_nothing() -> Outcome {
    let disk = written();
    let (before, written) = (files(&disk), disk.bytes_written());
    let dir = open(&disk);
    assert_eq!(history(&dir, &Select::all())?.len(), 5);
    assert!(dir.verify()?.damage.is_empty());
    assert_eq!((files(&disk), disk.bytes_written()), (before, written));
    Ok(())
}

#[test]
fn damage_is_found_though_a_job_replaces_every_checkpoint_during_the_check() -> Outcome {
    let disk = SimDisk::new(0);
    (0..3).for_each(|key| add(durable(&disk, 1), [(key, 1)]));
    let manifest = |id: u64| PathBuf::from(format!("state/checkpoint-{id:010}.manifest"));
    let is_log = |(path, _): &(PathBuf, _)| path.extension().is_some_and(|it| it == "log");
    let (shared, mut bytes) = files(&disk).into_iter().find(is_log).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    disk.remove(&shared)?;
    disk.write(&shared, &bytes)?;
    disk.rename(&manifest(3), "state/.later".as_ref())?;
    disk.rename("state/newest-0000000003".as_ref(), "state/newest-0000000002".as_ref())?;

    let (once, dir) = (std::sync::Once::new(), open(&disk));
    let commit_and_prune = move |_| {
        once.call_once(|| {
            disk.rename("state/.later".as_ref(), &manifest(3)).unwrap();
            (1..3).for_each(|id| disk.remove(&manifest(id)).unwrap());
        });
    };
    let verdict = dir.on_progress(commit_and_prune).verify()?;
    let [damage] = &verdict.damage[..] else { panic!("{verdict:?}") };
    assert_eq!((&damage.file, &damage.checkpoints[..]), (&shared, &[3][..]));
    Ok(())
}
