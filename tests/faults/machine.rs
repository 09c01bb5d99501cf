//! Real processes and real file systems.

use crate::process::{passes, role, this_test};
use crate::support::*;
use crate::tally::{failed_call, storage_cause, tally};
use std::fs;
use std::io::{ErrorKind::StorageFull, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use swiftrill::{Context, Error, Job, ListState, OsDisk, StorageError};

#[test]
fn a_second_process_is_locked_out_until_the_first_has_stopped() -> Outcome {
    if let Some(held) = role() {
        let error = tally(volatile(1).state_dir(&held)).unwrap_err();
        assert!(matches!(storage_cause(&error), StorageError::Locked { dir } if *dir == *held));
        assert!(error.to_string().contains(&held), "{error}");
        return Ok(());
    }
    let dir = tempfile::tempdir()?;
    let config = volatile(1).state_dir(dir.path());
    let job = Job::new(config.clone());
    let (_input, keys) = job.input::<u32>("input");
    keys.for_each(drop);
    let running = job.start()?;
    passes(&mut this_test(&[], dir.path()));
    running.stop()?;
    assert_eq!(tally(config)?, 1);
    Ok(())
}

#[test]
fn state_is_for_its_owner_alone_whatever_the_umask() -> Outcome {
    fn check(path: &Path) -> Outcome {
        let mode = fs::metadata(path)?.permissions().mode() & 0o777;
        assert_eq!(mode, if path.is_dir() { 0o700 } else { 0o600 }, "{path:?}");
        fs::read_dir(path).into_iter().flatten().try_for_each(|entry| check(&entry?.path()))
    }
    if role().is_none() {
        passes(&mut this_test(&["sh", "-c", r#"umask 0 && exec "$@""#, "sh"], "permissive"));
        return Ok(());
    }
    let dir = tempfile::tempdir()?;
    for _ in 0..3 {
        tally(volatile(2).state_dir(dir.path().join("var/state")).compact_eagerly())?;
    }
    check(&dir.path().join("var"))
}

/// Appends `count` strings of 1 KB to a list, on threads. Returns the list's length.
fn append(dir: &Path, disk: &OsDisk, count: usize) -> Result<usize, Error> {
    let job = Job::new(volatile(2).state_dir(dir).disk(disk.clone()));
    let (input, counts) = job.volatile_input("counts");
    let extend = |count, list: &mut ListState<String>, cx: &mut Context<'_, (), usize>| {
        let item = "x".repeat(1_000);
        assert!(list.iter().all(|held| *held == item));
        list.extend(vec![item; count]);
        cx.emit(list.len());
        Ok(())
    };
    let lengths = counts.key_by(|_| ()).process_fn("list", extend).collect();
    let running = job.start()?;
    input.push(count).unwrap();
    running.stop().map(|_| lengths.take()[0])
}

fn fill_up(volume: &Path, disk: &OsDisk) -> Outcome {
    let (dir, ballast) = (volume.join("state"), volume.join("ballast"));
    fs::write(&ballast, vec![0; 3 << 20])?;
    assert_eq!(append(&dir, disk, 100)?, 100);

    let check_full = |count| {
        let error = append(&dir, disk, count).unwrap_err();
        let (path, kind) = failed_call(&error);
        assert!(path.starts_with(&dir) && kind == StorageFull, "{error}");
    };
    check_full(2_000);
    assert_eq!(append(&dir, disk, 1)?, 101, "what the failed checkpoint wrote is cleared");

    let mut rest = fs::File::options().append(true).open(&ballast)?;
    assert_eq!(rest.write_all(&vec![0; 1 << 20]).unwrap_err().kind(), StorageFull);
    drop(rest);
    check_full(1);

    fs::remove_file(ballast)?;
    assert_eq!(append(&dir, disk, 2_000)?, 2_101);
    assert_eq!(append(&dir, disk, 0)?, 2_101);
    Ok(fs::remove_dir_all(dir)?)
}

/// The file system is a tmpfs of 4 MiB that only the child sees, and that goes with it.
#[test]
fn a_really_full_file_system_is_an_error_and_the_job_goes_on_once_there_is_room() -> Outcome {
    if let Some(volume) = role() {
        return [OsDisk::new(), OsDisk::plain()]
            .iter()
            .try_for_each(|it| fill_up(volume.as_ref(), it));
    }
    let dir = tempfile::tempdir()?;
    let volume = dir.path().to_str().unwrap();
    let mount = r#"mount -t tmpfs -o size=4m tmpfs "$0" && exec "$@""#;
    let private = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, volume];
    let trial = Command::new(private[0]).args(&private[1..]).arg("true").output();
    if trial.as_ref().is_ok_and(|trial| trial.status.success()) {
        passes(&mut this_test(&private, volume));
    } else {
        // Unlike `eprintln`, this shows although the test passes.
        let notice = "SKIPPED the test of a full file system: cannot mount a private tmpfs";
        writeln!(std::io::stderr(), "\n*** {notice}: {trial:?}\n")?;
    }
    Ok(())
}
