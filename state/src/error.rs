//! What can go wrong with a log or a state directory.
//!
//! A message says what failed, where, and what to do next. Bad bytes and bad
//! disks always end up here, never in a panic.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::log::{MAX_RECORD_BYTES, StateId};

/// A result whose error is, unless stated, this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of the log or the store.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system refused or failed a call.
    #[error("cannot {action} {path}: {source}; {}", advice(source))]
    Io {
        /// What was attempted, as a verb.
        action: &'static str,
        /// The file or directory.
        path: PathBuf,
        /// What the system reported.
        source: io::Error,
    },

    /// Another store has the directory open.
    #[error(
        "state directory {dir} is locked by another job; stop that job, or give this one a \
         directory of its own"
    )]
    Locked {
        /// The state directory.
        dir: PathBuf,
    },

    /// The directory holds something other than state.
    #[error(
        "{dir} is not a Swiftrill state directory and is not empty (it holds {entry:?}); choose \
         a new or empty directory"
    )]
    ForeignDirectory {
        /// The directory.
        dir: PathBuf,
        /// One of its entries.
        entry: PathBuf,
    },

    /// A directory that should hold a checkpoint is missing, or holds none.
    #[error(
        "there is no checkpoint in {dir}; check the path, that its volume is mounted, and that \
         a savepoint or a copy there was finished"
    )]
    NoState {
        /// The directory.
        dir: PathBuf,
    },

    /// A checkpoint that was asked for is not retained.
    #[error("{dir} does not hold checkpoint {id}; `Config::checkpoints` lists those that it does")]
    NoSuchCheckpoint {
        /// The directory.
        dir: PathBuf,
        /// The id that was asked for.
        id: u64,
    },

    /// An entry that was asked for is not in the journal.
    #[error("the journal in {dir} does not hold event {number}: it holds the numbers {held:?}")]
    NoSuchEvent {
        /// The state directory.
        dir: PathBuf,
        /// The number that was asked for.
        number: u64,
        /// The numbers that it holds.
        held: Range<u64>,
    },

    /// A start and the state directory both have output that may await its commit, and a migration
    /// of the sink's receipts lies between them.
    #[error(
        "the receipts of sink `{sink}` in {dir} are of another version than those of the start; \
         start from a savepoint, or give the job a new state directory"
    )]
    MixedReceipts {
        /// The state directory.
        dir: PathBuf,
        /// The sink's name.
        sink: String,
    },

    /// The place for a savepoint is taken.
    #[error("{dir} exists, and a savepoint never overwrites anything; choose a new directory")]
    SavepointExists {
        /// The place.
        dir: PathBuf,
    },

    /// A file is missing, cut short, or not what was written.
    #[error("{path} is damaged at byte {offset} ({cause}); {way_out}")]
    Damaged {
        /// The file.
        path: PathBuf,
        /// Where the part that failed its check begins.
        offset: u64,
        /// The check that failed.
        cause: String,
        /// What the operator can do.
        way_out: String,
    },

    /// A file is whole, but in a format that this build does not know.
    #[error(
        "{path} is in state format {found}, and this build reads format {supported}; run the \
         newer Swiftrill that wrote it, or start afresh in an empty directory"
    )]
    NewerFormat {
        /// The file.
        path: PathBuf,
        /// The file's format version.
        found: u32,
        /// The version that this build reads.
        supported: u32,
    },

    /// An earlier write or sync failed, so the store takes no more.
    #[error(
        "state directory {dir} takes no more writes after an earlier failure ({cause}); a \
         restart resumes from the last checkpoint"
    )]
    Poisoned {
        /// The state directory.
        dir: PathBuf,
        /// The message of the first failure.
        cause: String,
    },

    /// A commit's id does not follow the last one.
    #[error(
        "cannot commit checkpoint {id} in {dir}, which holds checkpoint {latest}; use a higher id"
    )]
    StaleCheckpoint {
        /// The state directory.
        dir: PathBuf,
        /// The id that was refused.
        id: u64,
        /// The newest committed id.
        latest: u64,
    },

    /// A record is over [`MAX_RECORD_BYTES`].
    #[error(
        "an entry takes {bytes} bytes, over the limit of {MAX_RECORD_BYTES}; split it into the \
         elements of a map or a list"
    )]
    RecordTooLarge {
        /// The state that the record belongs to.
        state: StateId,
        /// The size of its key, element and value together.
        bytes: usize,
    },

    /// A record was given to a writer that does not own its key groups.
    #[error(
        "a record of state {} for key groups {groups:?} reached the writer of groups {owned:?}; \
         send it to the writer that owns them",
        state.0
    )]
    ForeignGroup {
        /// The state that the record belongs to.
        state: StateId,
        /// The record's groups.
        groups: Range<u16>,
        /// The writer's groups.
        owned: Range<u16>,
    },

    /// A compaction saw its cancel flag.
    #[error("compaction of {dir} was cancelled; nothing is lost, and the store will offer another")]
    Cancelled {
        /// The state directory.
        dir: PathBuf,
    },
}

impl Error {
    /// For `map_err`: the failure of `action` on `path`.
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { action, path: path.to_owned(), source }
    }
}

fn advice(error: &io::Error) -> &'static str {
    use io::ErrorKind::*;
    match error.kind() {
        StorageFull | QuotaExceeded => "free some space, then restart the job",
        PermissionDenied | ReadOnlyFilesystem => "give this user read and write access to it",
        NotFound | NotADirectory => "check the path, and that its volume is mounted",
        _ => "check the disk, then restart the job",
    }
}
