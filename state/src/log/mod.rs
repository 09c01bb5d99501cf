//! The append log: records, the blocks that carry them, and segment files.
//!
//! A checkpoint refers to extents of segments, so bytes that were committed
//! never change. `docs/state-format.md` gives the layout.
//!
//! This module never decodes a key or a value, and never deletes a file.

mod block;
mod encoding;
mod reader;
mod record;
mod segment;
mod writer;

pub use block::Block;
pub use reader::BlockRef;
pub use record::{Address, MAX_RECORD_BYTES, Namespace, Record, StateId, UNKEYED_GROUP};
pub use writer::LogWriter;

pub(crate) use block::payload_at;
pub(crate) use encoding::{Encoded, decode, encode, encode_put};
pub(crate) use reader::LogReader;
pub(crate) use record::ALL_GROUPS;
pub(crate) use segment::{Extent, SegmentId, SegmentWriter};
pub(crate) use writer::check_size;
