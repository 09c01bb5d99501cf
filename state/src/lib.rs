//! The state store behind Swiftrill: write-back [`Table`]s in front of checksummed append logs,
//! which a [`Store`] commits as incremental checkpoints and reads back through memory maps.
//!
//! It knows nothing of streams. To write a job, use the `swiftrill` crate.

mod cells;
mod disk;
mod encoding;
mod error;
mod helper;
mod log;
mod memory;
mod schema;
mod spill;
mod store;
mod table;

pub use cells::{Cell, Change, ListState, MapState, Revive, ValueState};
pub use disk::{Appender, Disk, DiskLock, Mapping, OsDisk, SimDisk};
pub use encoding::{
    CodecError, Datum, KEY_GROUPS, Key, Stored, decode_key, decode_value, describe_key, encode_key,
    encode_value, group_of, group_of_encoded, heap_bytes, rewrite_value,
};
pub use error::{Error, Result};
pub use helper::Spawn;
pub use log::{
    Address, Block, BlockRef, LogWriter, MAX_RECORD_BYTES, Namespace, Record, StateId,
    UNKEYED_GROUP,
};
pub use memory::{Memory, Usage};
pub use schema::{Inside, Layout, Schema, Shape};
pub use spill::{Alarms, Scan, Scratch};
pub use store::{Archive, Hold, Listed, Options, Retention, Start};
pub use store::{
    Buckets, Damage, Draft, Lifetime, Live, Mapped, Meter, Outline, Route, Step, Sweep, Verdict,
    Visit,
};
pub use store::{
    Checkpoint, Compacted, Compaction, Picked, Progress, Spot, StateInfo, Store, Summary,
};
pub use store::{
    JournalEntry, JournalMark, JournalReader, JournalWriter, MAX_EVENT_BYTES, Pushed, Trail,
    TrailMark,
};
pub use table::{
    Alarmed, EntryId, EntryWriter, KeyMap, Pager, Probe, Prober, Relief, Save, SaveFailure, Saver,
    Table, TableSize, prefetch, prefetch_for_write, prefetch_key,
};
