//! The small job that the tests of single faults run, and what they expect of its errors.

use crate::support::*;
use std::path::Path;
use swiftrill::{Config, Error, ErrorKind, StorageError};

pub const KEYS: u32 = 8;

/// Adds one to the count of every key and stops. Returns the count, which all keys must share.
pub fn tally(config: Config) -> Result<u32, Error> {
    let counts =
        feed(config, 0..KEYS, |keys| keys.key_by(|key| *key).sum("counts", |_| 1u32).collect())?;
    let counts = sorted(counts.take());
    assert_eq!(counts, Vec::from_iter((0..KEYS).map(|key| (key, counts[0].1))));
    Ok(counts[0].1)
}

#[track_caller]
pub fn storage_cause(error: &Error) -> &StorageError {
    assert_eq!(error.kind(), ErrorKind::Storage, "{error}");
    error
        .cause()
        .and_then(|cause| cause.downcast_ref())
        .unwrap_or_else(|| panic!("untyped: {error}"))
}

/// The file and the cause of a failed call. The message must name the file too.
#[track_caller]
pub fn failed_call(error: &Error) -> (&Path, std::io::ErrorKind) {
    let StorageError::Io { path, source, .. } = storage_cause(error) else { panic!("{error}") };
    assert!(error.to_string().contains(path.to_str().unwrap()), "{error}");
    (path, source.kind())
}
