//! The state store behind Swiftrill.

mod disk;
mod encoding;
mod error;
mod log;
mod store;

pub use disk::{Appender, Disk, DiskLock, Mapping, OsDisk, SimDisk};
pub use error::{Error, Result};
pub use log::{
    Address, Block, LogWriter, MAX_RECORD_BYTES, Namespace, Record, StateId, UNKEYED_GROUP,
};
pub use store::{Checkpoint, Compacted, Compaction, Progress, StateInfo, Store, Summary};
pub use encoding::{
    CodecError, KEY_GROUPS, Key, Stored, decode_key, decode_value, describe_key, encode_key,
    encode_value, group_of, group_of_encoded,
};
