//! Finds the files that a path stands for: itself, those under a directory, or a pattern's matches.

use super::disk::Identity;
use super::error::in_file;
use crate::BoxError;
use crate::connectors::background::describe;
use flate2::read::MultiGzDecoder;
use glob::MatchOptions;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs::{File, Metadata};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

/// How often a directory is listed in the hope that its files have stopped moving.
pub(super) const MOST_LISTINGS: usize = 100;

pub(super) fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Whether `path` can be read only once, as standard input and named pipes can.
pub(super) fn is_stream(path: &Path) -> bool {
    is_stdin(path) || path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir())
}

/// A path that exists is never a pattern, whatever is in its name.
pub(super) fn as_pattern(path: &Path) -> Option<&str> {
    path.to_str().filter(|text| text.contains(['*', '?', '[']) && !path.exists())
}

/// The files that are there now, in the order of their names. Hidden ones are left out unless they
/// are named, since that is how output in progress is kept from its readers.
pub(super) fn expand(path: &Path) -> Result<Vec<PathBuf>, BoxError> {
    let Some(pattern) = as_pattern(path) else { return files_under(path) };
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let mut files = Vec::new();
    for found in glob::glob_with(pattern, options).map_err(|cause| in_file(path, cause))? {
        files.extend(files_under(&found?)?);
    }
    // `**` matches a directory and also those in it.
    files.sort();
    files.dedup();
    Ok(files)
}

fn files_under(root: &Path) -> Result<Vec<PathBuf>, BoxError> {
    let is_shown =
        |it: &DirEntry| it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b".");
    let walk = WalkDir::new(root).follow_links(true).sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(is_shown) {
        match entry {
            Ok(entry) => files.extend(entry.file_type().is_file().then(|| entry.into_path())),
            Err(error) if error.io_error().is_some_and(|it| it.kind() == ErrorKind::NotFound) => {}
            // Its own message has the path, and leaves out the system's reason.
            Err(error) => return Err(format!("cannot list {}", describe(error.into())).into()),
        }
    }
    Ok(files)
}

/// The paths of which `path` may be a rotated copy, as `app.log.2.gz` is of `app.log`.
pub(super) fn rotated_from(path: &Path) -> impl Iterator<Item = PathBuf> {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or("");
    let cuts = name.match_indices(['.', '-']).map(|(at, _)| at);
    cuts.filter(|&at| name[at + 1..].starts_with(|c: char| c.is_ascii_digit()))
        .map(|at| path.with_file_name(&name[..at]))
}

/// The files in one directory, the most recently written first.
pub(super) struct Siblings(Vec<(PathBuf, Metadata)>);

impl Siblings {
    pub fn of(path: &Path) -> Self {
        let entries = path.with_file_name(".").read_dir().into_iter().flatten().flatten();
        let mut files: Vec<_> = entries
            .filter_map(|it| Some((path.with_file_name(it.file_name()), it.metadata().ok()?)))
            .filter(|(_, metadata)| metadata.is_file())
            .collect();
        files.sort_by_cached_key(|(path, metadata)| Reverse(written(path, metadata)));
        Siblings(files)
    }

    /// Gives `search` the copies of `path`, or of the log that it is a copy of, until it finds
    /// something or they have stopped moving.
    pub fn search_copies<R>(
        path: &Path,
        search: impl Fn(&[(PathBuf, Metadata)]) -> Option<R>,
    ) -> Option<R> {
        let logs: Vec<_> = rotated_from(path).chain([path.to_owned()]).collect();
        let mut before = None;
        for _ in 0..MOST_LISTINGS {
            let mut copies = Siblings::of(path).0;
            copies.retain(|(copy, _)| rotated_from(copy).any(|it| logs.contains(&it)));
            drop_half_packed(&mut copies);
            let places =
                Vec::from_iter(copies.iter().map(|(at, it)| (at.clone(), Identity::of(it))));
            if before.as_ref() == Some(&places) {
                break;
            }
            if let Some(found) = search(&copies) {
                return Some(found);
            }
            before = Some(places);
        }
        None
    }

    pub fn into_files(self) -> Vec<(PathBuf, Metadata)> {
        self.0
    }

    pub fn find(&self, identity: Identity) -> Option<&(PathBuf, Metadata)> {
        self.0.iter().find(|(_, metadata)| Identity::of(metadata) == identity)
    }

    pub fn copies_of(&self, original: &Path) -> impl Iterator<Item = &(PathBuf, Metadata)> {
        let prefix = original.as_os_str().as_encoded_bytes();
        self.0.iter().filter(move |(path, _)| {
            path.as_os_str().as_encoded_bytes().starts_with(prefix)
                && rotated_from(path).any(|it| it == original)
        })
    }
}

/// Sorts files by when they were last written. The clock is coarse, so a tie goes by creation, and
/// then by name: `app.log.2` is older than `app.log.1`, and a date is older than a later one.
pub(super) fn written(path: &Path, metadata: &Metadata) -> impl Ord + use<> {
    let plain = if is_packed(path) { path.with_extension("") } else { path.to_owned() };
    let number = plain.extension().and_then(|it| it.to_str()?.parse::<u16>().ok());
    let is_original = rotated_from(path).next().is_none();
    (metadata.modified().ok(), metadata.created().ok(), is_original, Reverse(number), plain)
}

/// Whether a rotated copy has the name of a packed one.
pub(super) fn is_packed(copy: &Path) -> bool {
    let extension = copy.extension().and_then(|it| it.to_str());
    matches!(extension, Some("gz" | "bz2" | "lz4" | "xz" | "zip" | "zst"))
}

/// While a copy is there both plain and packed, the packed one may be half written.
pub(super) fn drop_half_packed(copies: &mut Vec<(PathBuf, Metadata)>) {
    let names: HashSet<_> = copies.iter().map(|(path, _)| path.clone()).collect();
    copies.retain(|(path, _)| !is_packed(path) || !names.contains(&path.with_extension("")));
}

/// The bytes that a rotated copy had before it was packed.
pub(super) fn unpacked(copy: &Path, file: File) -> Box<dyn Read + Send> {
    let is_gzip = copy.extension() == Some("gz".as_ref());
    if is_gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) }
}

/// The first bytes of a log or a copy, unpacked.
pub(super) fn head_of(path: &Path, file: File, bytes: u64) -> Vec<u8> {
    let mut head = Vec::new();
    // Whoever reads the file reports any damage.
    let _ = unpacked(path, file).take(bytes).read_to_end(&mut head);
    head
}
