//! A disk that is full, failing, slow or taken.

use crate::support::*;
use crate::tally::{failed_call, storage_cause, tally};
use serde::{Deserialize, Serialize, Serializer};
use std::collections::BTreeSet;
use std::io::ErrorKind::StorageFull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use swiftrill::testing::{SimClock, SimDisk};
use swiftrill::{Context, Job, StorageError, ValueState, millis, secs};

fn with_one_checkpoint(seed: u64) -> SimDisk {
    let disk = SimDisk::new(seed);
    assert_eq!(tally(durable(&disk, 2)).unwrap(), 1);
    disk
}

#[test]
fn a_disk_that_fills_at_any_byte_names_the_file_and_keeps_the_last_checkpoint() -> Outcome {
    let mut named = BTreeSet::new();
    for room in 0.. {
        let disk = with_one_checkpoint(room);
        disk.set_capacity(disk.bytes_stored() + room);
        let Err(error) = tally(durable(&disk, 1)) else { break };
        let (path, kind) = failed_call(&error);
        assert_eq!(kind, StorageFull);
        assert!(error.to_string().ends_with("free some space, then restart the job"), "{error}");
        named.extend(path.extension().map(ToOwned::to_owned));

        disk.set_capacity(u64::MAX);
        assert_eq!(tally(durable(&disk, 1))?, 2, "with room for {room} bytes");
    }
    assert_eq!(Vec::from_iter(named), ["log", "tmp"]);
    Ok(())
}

#[test]
fn any_one_call_that_fails_is_reported_with_its_file() -> Outcome {
    let mut actions = BTreeSet::new();
    for call in 0.. {
        let disk = with_one_checkpoint(call);
        let failing = disk.calls() + call;
        disk.fail_calls(call..call + 1);
        let Err(error) = tally(durable(&disk, 2)) else {
            assert!(disk.calls() <= failing, "the failure of call {call} was swallowed");
            break;
        };
        assert!(failed_call(&error).0.starts_with("state"), "{error}");
        if let StorageError::Io { action, .. } = storage_cause(&error) {
            actions.insert(*action);
        }
        disk.power_cut();
        // The checkpoint in flight is there whole, or not at all.
        assert!((2..=3).contains(&tally(durable(&disk, 3))?), "after call {call}");
    }
    for action in ["create", "write", "write and sync", "sync", "map", "read"] {
        assert!(actions.contains(action), "no {action} in {actions:?}");
    }
    Ok(())
}

const BLOB_BYTES: usize = 32 << 10;
static ENCODED_BYTES: AtomicU64 = AtomicU64::new(0);

/// Small in memory, and large in the log.
#[derive(Deserialize)]
struct Blob(serde::de::IgnoredAny);

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        ENCODED_BYTES.fetch_add(BLOB_BYTES as u64, Relaxed);
        serializer.serialize_bytes(&[7; BLOB_BYTES])
    }
}

#[test]
fn a_stalled_disk_holds_the_job_back_with_bounded_buffers_until_it_moves_again() -> Outcome {
    const KEYS: u64 = 3_200;
    const BUFFER_BYTES: u64 = 64 << 20;
    let (disk, clock, read) = (SimDisk::new(0), SimClock::default(), Arc::new(AtomicU64::new(0)));
    let job = Job::new(durable(&disk, 1).clock(clock.clone()));
    let counter = Arc::clone(&read);
    let numbers = job.generate("numbers", u64::MAX, move |_| counter.fetch_add(1, Relaxed));
    let keep = |number, blob: &mut ValueState<Blob>, _: &mut Context<'_, u64, ()>| {
        if number < KEYS {
            blob.set(Blob(serde::de::IgnoredAny));
        }
        Ok(())
    };
    numbers.key_by(|number| *number.min(&KEYS)).process_fn("blobs", keep).for_each(drop);
    let running = job.start()?;
    wait_until(|| read.load(Relaxed) > 100 * KEYS);

    disk.set_stalled(true);
    clock.advance(secs(1));
    let held_back = std::panic::catch_unwind(|| {
        wait_until(|| ENCODED_BYTES.load(Relaxed) > BUFFER_BYTES / 2);
        wait_until(|| {
            let before = read.load(Relaxed);
            std::thread::sleep(millis(200));
            read.load(Relaxed) == before
        });
        (read.load(Relaxed), ENCODED_BYTES.load(Relaxed))
    });
    // Or a failure would hang, as the job is dropped.
    disk.set_stalled(false);
    let (read_by_then, buffered) = held_back.expect("the source comes to rest");
    assert!(buffered < BUFFER_BYTES * 9 / 8, "{buffered} bytes waited for the disk");

    wait_until(|| read.load(Relaxed) > read_by_then);
    running.stop()?;
    assert!(disk.bytes_written() > KEYS * BLOB_BYTES as u64);
    Ok(())
}
