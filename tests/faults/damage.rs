//! Files that are damaged, cut short, missing, or from a later build.

use crate::process::{passes, role, this_test};
use crate::stored_files::StoredFiles;
use crate::support::*;
use crate::tally::{storage_cause, tally};
use std::path::{Path, PathBuf};
use swiftrill::StorageError;
use swiftrill::testing::SimDisk;

/// A compacted segment, an increment on top of it, and manifests.
fn three_checkpoints() -> StoredFiles {
    let disk = SimDisk::new(0);
    tally(durable(&disk, 2)).unwrap();
    tally(durable(&disk, 1).compact_eagerly()).unwrap();
    tally(durable(&disk, 2)).unwrap();
    StoredFiles::read(&disk)
}

/// Starts from `files`, of which `harmed` is not as it was written. Says whether that was noticed.
#[track_caller]
fn is_noticed(files: &StoredFiles, harmed: &Path) -> bool {
    let disk = files.to_disk();
    let error = match tally(durable(&disk, 2)) {
        Ok(count) => {
            assert_eq!(count, 4, "wrong data from {harmed:?}");
            return false;
        }
        Err(error) => error,
    };
    let StorageError::Damaged { path, .. } = storage_cause(&error) else { panic!("{error}") };
    assert_eq!(path, harmed);
    assert!(error.to_string().contains(harmed.to_str().unwrap()), "{error}");
    let left = StoredFiles::read(&disk);
    assert!(left.0 == files.0, "the directory was changed, after: {error}");
    true
}

/// Harms each byte of each file in turn. The job file and the newest checkpoint must notice all.
fn check_every_byte(harm: impl Fn(&mut Vec<u8>, usize)) {
    let whole = three_checkpoints();
    let needed = needed_files(&whole);
    for (path, bytes) in &whole.0 {
        for at in 0..bytes.len() {
            let mut files = whole.clone();
            harm(files.0.get_mut(path).unwrap(), at);
            assert_eq!(is_noticed(&files, path), needed.contains(path), "{path:?} at {at}");
        }
    }
}

fn needed_files(whole: &StoredFiles) -> Vec<PathBuf> {
    let is_missed = |path: &PathBuf| {
        let mut files = whole.clone();
        files.0.remove(path);
        is_noticed(&files, path)
    };
    let mut needed = [whole.with_extension("log"), whole.with_extension("job")].concat();
    needed.retain(is_missed);
    needed.extend(whole.with_extension("manifest").pop());
    needed
}

#[test]
fn a_missing_segment_or_job_file_is_named() {
    let needed = needed_files(&three_checkpoints());
    let has = |kind: &str| needed.iter().any(|path| path.extension() == Some(kind.as_ref()));
    assert!(has("log") && has("job"), "{needed:?}");
}

#[test]
fn a_file_that_is_cut_short_anywhere_gives_an_error_or_the_right_data() {
    check_every_byte(Vec::truncate);
}

/// With 1 GiB of address space, an allocation by a damaged length ends the process.
#[test]
fn any_flipped_byte_gives_an_error_or_the_right_data_in_little_memory() {
    if cfg!(target_os = "linux") && role().is_none() {
        let limited = ["sh", "-c", r#"ulimit -v 1048576 && exec "$@""#, "sh"];
        passes(this_test(&limited, "limited").env("MALLOC_ARENA_MAX", "1"));
        return;
    }
    check_every_byte(|bytes, at| bytes[at] ^= 0xff);
    check_every_byte(|bytes, at| bytes[at] ^= 1 << (at % 8));
}

#[test]
fn a_newer_format_is_named_and_left_as_it_was() {
    let whole = three_checkpoints();
    for kind in ["job", "manifest"] {
        let (mut files, newer) = (whole.clone(), whole.with_extension(kind).pop().unwrap());
        let bytes = files.0.get_mut(&newer).unwrap();
        bytes[8] = 99;
        let (covered, checksum) = bytes.split_last_chunk_mut().unwrap();
        *checksum = crc32fast::hash(covered).to_le_bytes();

        let disk = files.to_disk();
        let error = tally(durable(&disk, 1)).unwrap_err();
        let cause = storage_cause(&error);
        assert!(
            matches!(cause, StorageError::NewerFormat { path, found: 99, .. } if *path == newer)
        );
        assert!(StoredFiles::read(&disk).0 == files.0);
    }
}
