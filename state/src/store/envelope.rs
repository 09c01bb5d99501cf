//! The frame around the small files: magic, version, body, checksum.
//!
//! Every format version keeps this frame, so a newer file can be told from a
//! damaged one. The body is MessagePack with named fields.

use std::io::ErrorKind;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::disk::Disk;
use crate::error::{Error, Result};

const FORMAT_VERSION: u32 = 1;
const BODY_OFFSET: u64 = 12;
/// Above any real body's nesting, and far below what would overflow a stack.
const MAX_DEPTH: usize = 16;

pub(super) type Magic = [u8; 8];

pub(super) fn seal(magic: &Magic, body: &impl Serialize) -> Vec<u8> {
    let mut bytes = [&magic[..], &FORMAT_VERSION.to_le_bytes()].concat();
    rmp_serde::encode::write_named(&mut bytes, body).expect("plain structs encode into memory");
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// Reads a sealed file. `check` turns its body into a value, or says why not.
pub(super) fn read<Body: DeserializeOwned, T>(
    disk: &dyn Disk,
    path: &Path,
    magic: &Magic,
    way_out: &str,
    check: impl FnOnce(Body) -> Result<T, String>,
) -> Result<T> {
    let damaged = |offset, cause: &str| Error::Damaged {
        path: path.to_owned(),
        offset,
        cause: cause.to_owned(),
        way_out: way_out.to_owned(),
    };
    let map = disk.map(path, u64::MAX).map_err(|error| match error.kind() {
        ErrorKind::NotFound => damaged(0, "the file is missing"),
        _ => Error::io("map", path)(error),
    })?;
    let bytes = map.read(0..map.size()).map_err(Error::io("read", path))?;

    let too_short = || damaged(map.size(), "the file ends there");
    let (covered, crc) = bytes.split_last_chunk().ok_or_else(too_short)?;
    let (found_magic, rest) = covered.split_first_chunk().ok_or_else(too_short)?;
    let (version, body) = rest.split_first_chunk().ok_or_else(too_short)?;
    if found_magic != magic {
        return Err(damaged(0, "wrong magic number"));
    }
    if crc32fast::hash(covered) != u32::from_le_bytes(*crc) {
        return Err(damaged(0, "file checksum mismatch"));
    }
    match u32::from_le_bytes(*version) {
        FORMAT_VERSION => {}
        0 => return Err(damaged(magic.len() as u64, "there is no format 0")),
        found => {
            let path = path.to_owned();
            return Err(Error::NewerFormat { path, found, supported: FORMAT_VERSION });
        }
    }

    let mut decoder = rmp_serde::Deserializer::from_read_ref(body);
    decoder.set_max_depth(MAX_DEPTH);
    let body = Body::deserialize(&mut decoder).map_err(|error| error.to_string());
    body.and_then(check).map_err(|cause| damaged(BODY_OFFSET, &cause))
}
