//! The source in which each file is a partition.
//!
//! A partition is named by its file's canonical path, so any spelling of the path resumes it.

use super::cursor::{Cursor, Reading};
use super::error::{cannot, in_file};
use super::layout::{Fields, Format, Layout, Request, check_fields_exist};
use super::merged::MergedFiles;
use super::parse::Decode;
use super::row::Row;
use super::text::{FilePosition, TextOptions};
use crate::{BoxError, Host, Source, Timestamp};
use encoding_rs::{Encoding, UTF_8};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const DEFAULT_MAX_RECORD_BYTES: usize = 16 << 20;

/// Files that are read once, from start to end, each as a partition of its own.
///
/// Made by [`Csv`](super::Csv), [`JsonLines`](super::JsonLines) or [`Rows`](super::Rows). A row
/// that cannot be read stops the job with its file, line, field and cause. A restored job does not
/// start if the part of a file that it had read has changed, or a file it had finished has grown.
pub struct FileSource<T> {
    paths: Vec<PathBuf>,
    request: Request,
    encoding: Option<String>,
    decode: Arc<Decode<T>>,
    started: Option<Started<T>>,
}

struct Started<T> {
    by_partition: HashMap<String, Arc<Layout>>,
    reading: Arc<Reading<T>>,
}

impl<T> FileSource<T> {
    pub(super) fn new(
        paths: impl IntoIterator<Item: AsRef<Path>>,
        format: Option<Format>,
        fields: Fields,
        decode: impl Fn(&Row<'_>) -> Result<T, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let text = TextOptions { encoding: None, max_record_bytes: DEFAULT_MAX_RECORD_BYTES };
        FileSource {
            paths: paths.into_iter().map(|path| path.as_ref().to_owned()).collect(),
            request: Request { format, fields, text },
            encoding: None,
            decode: Arc::new(decode),
            started: None,
        }
    }

    /// Refuses a record that is longer than this, with its line break. The default is 16 MiB.
    pub fn max_record_bytes(mut self, bytes: usize) -> Self {
        self.request.text.max_record_bytes = bytes;
        self
    }

    /// Names the encoding of files with no byte-order mark, such as `windows-1252` or `shift_jis`.
    /// The default is UTF-8. With an unknown name the job does not start.
    pub fn encoding(mut self, name: impl Into<String>) -> Self {
        self.encoding = Some(name.into());
        self
    }

    /// Reads the files as one partition, in an order that depends only on their contents.
    pub fn merged_by(self, time: fn(&T) -> Timestamp) -> MergedFiles<T> {
        MergedFiles::new(self, time)
    }

    fn resolve_request(&self) -> Result<Request, BoxError> {
        let mut request = self.request.clone();
        if let Some(name) = &self.encoding {
            let encoding = Encoding::for_label_no_replacement(name.as_bytes())
                .ok_or_else(|| format!("unknown encoding `{name}`; try one like windows-1252"))?;
            // Decoding UTF-8 would replace bad bytes, where passing it through reports them.
            request.text.encoding = (encoding != UTF_8).then_some(encoding);
        }
        Ok(request)
    }
}

impl<T: Send + 'static> Source for FileSource<T> {
    type Reader = Cursor<T>;

    fn partitions(&mut self, host: &Host, _: &[String]) -> Result<Vec<String>, BoxError> {
        if self.paths.is_empty() {
            return Err("no files were given to read".into());
        }
        let request = Arc::new(self.resolve_request()?);
        let (mut names, mut layouts, mut by_partition) = (Vec::new(), Vec::new(), HashMap::new());
        for (index, path) in self.paths.iter().enumerate() {
            let layout = Arc::new(Layout::read(Arc::clone(&request), path.clone(), index)?);
            let name = path.canonicalize().map_err(cannot("read", path))?.display().to_string();
            if by_partition.insert(name.clone(), Arc::clone(&layout)).is_some() {
                return Err(in_file(path, "the file is given twice"));
            }
            names.push(name);
            layouts.push(layout);
        }
        check_fields_exist(&layouts, &request.fields)?;
        let reading = Arc::new(Reading::start(host, Arc::clone(&self.decode), names.len())?);
        self.started = Some(Started { by_partition, reading });
        Ok(names)
    }

    fn open(
        &mut self,
        partition: &str,
        position: Option<FilePosition>,
        host: &Host,
    ) -> Result<Cursor<T>, BoxError> {
        let unknown = || format!("{partition} is not one of the source's files");
        let started = self.started.as_ref().ok_or_else(unknown)?;
        let layout = started.by_partition.get(partition).ok_or_else(unknown)?;
        Cursor::open(Arc::clone(layout), position, Arc::clone(&started.reading), host)
    }
}
