//! The file source: its options, and which partitions its paths make.
//!
//! A file that is read once is named by its canonical path, so any spelling of the path resumes it.

use super::census::{Census, RunningCensus};
use super::cursor::Reading;
use super::disk::{DiskFile, MOST_HELD_OPEN};
use super::error::{cannot, in_file};
use super::follow::Following;
use super::inbox;
use super::layout::{Fields, Format, Request};
use super::merged::MergedFiles;
use super::opener::Opener;
use super::parse::Decode;
use super::paths::{as_pattern, expand, is_stream};
use super::progress::Progress;
use super::reader::{FileMark, FileReader, Member, TimeOf};
use super::row::Row;
use super::text::TextOptions;
use crate::format::MAX_RECORD_BYTES;
use crate::{BoxError, Discovery, Host, Source, Timestamp};
use encoding_rs::{Encoding, UTF_8};
use std::collections::HashMap;
use std::path::{Path, PathBuf, absolute};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Once,
    Follow,
    Watch,
}

/// Reads files, directories, patterns such as `logs/*.csv.gz`, named pipes, and `-` for standard
/// input. Each file is a partition, and is read once unless it is [followed](Self::follow).
///
/// Made by [`Csv`](super::Csv), [`JsonLines`](super::JsonLines), [`Lines`](super::Lines) or
/// [`Rows`](super::Rows). A row that cannot be read is [`Undecodable`](crate::Undecodable), with
/// its file, line, field and cause. A restored job does not start if the part of a file that it had
/// read has changed, or a file it had finished has grown.
pub struct FileSource<T> {
    paths: Vec<PathBuf>,
    mode: Mode,
    request: Request,
    encoding: Option<String>,
    decode: Arc<Decode<T>>,
    progress: Progress,
    has_read_a_pipe: bool,
    run: Option<Run<T>>,
}

struct Run<T> {
    opener: Arc<Opener<T>>,
    /// By the name of its partition: a path as it was spelled, and its place among them all.
    inputs: HashMap<String, (PathBuf, usize)>,
    discovery: Option<Discovery>,
}

impl<T> FileSource<T> {
    pub(super) fn new(
        paths: impl IntoIterator<Item: AsRef<Path>>,
        format: Option<Format>,
        fields: Fields,
        decode: impl Fn(&Row<'_>) -> Result<T, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let text = TextOptions { encoding: UTF_8, max_record_bytes: MAX_RECORD_BYTES };
        FileSource {
            paths: paths.into_iter().map(|path| path.as_ref().to_owned()).collect(),
            mode: Mode::Once,
            request: Request { format, fields, text },
            encoding: None,
            decode: Arc::new(decode),
            progress: Progress::default(),
            has_read_a_pipe: false,
            run: None,
        }
    }

    /// Goes on reading as the files grow, are rotated, or appear under a directory or a pattern,
    /// until the job is stopped. A last line is read once it has its line break.
    ///
    /// Each path is one partition, whose files are read oldest first. If they overlap in time, give
    /// each as a path of its own, or [merge](Self::merged_by) them.
    ///
    /// ```
    /// use std::io::Write;
    /// use swiftrill::files::Lines;
    /// use swiftrill::{Config, Job};
    ///
    /// let mut log = tempfile::NamedTempFile::new()?;
    /// let (seen, lines) = std::sync::mpsc::channel();
    /// let job = Job::new(Config::new());
    /// job.source("log", Lines::from_files([&log]).follow()).try_for_each(move |it| seen.send(it));
    ///
    /// let running = job.start()?;
    /// writeln!(log, "started")?;
    /// assert_eq!(lines.recv()?, "started");
    /// running.stop()?;
    /// # Ok::<(), swiftrill::BoxError>(())
    /// ```
    pub fn follow(self) -> Self {
        FileSource { mode: Mode::Follow, ..self }
    }

    /// Reads each file that is or comes to be under the directories and patterns, until the job is
    /// stopped. A file is read once, as a partition of its own, when it has not changed for a
    /// second. It is an error if it changes after that.
    pub fn watch(self) -> Self {
        FileSource { mode: Mode::Watch, ..self }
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

    /// A handle that tells any thread how much has been read.
    pub fn progress(&self) -> Progress {
        self.progress.clone()
    }
}

impl<T: Send + 'static> FileSource<T> {
    fn opener(&self, host: &Host) -> Result<Opener<T>, BoxError> {
        let mut request = self.request.clone();
        if let Some(name) = &self.encoding {
            request.text.encoding = Encoding::for_label_no_replacement(name.as_bytes())
                .ok_or_else(|| format!("unknown encoding `{name}`; try one like windows-1252"))?;
        }
        let reading = Arc::new(Reading::start(host, Arc::clone(&self.decode))?);
        let is_unseen = self.is_live() || self.pipe().is_some() && self.paths.len() == 1;
        let census = is_unseen.then(|| RunningCensus::new(&request.fields, self.progress()).into());
        Ok(Opener { request: Arc::new(request), reading, progress: self.progress(), census })
    }

    fn pipe(&self) -> Option<&PathBuf> {
        self.paths.iter().find(|path| is_stream(path))
    }

    /// The name and the path of everything that is read once.
    fn list(&self, opener: &Opener<T>) -> Result<Vec<(String, PathBuf)>, BoxError> {
        let (mut inputs, mut files) = (Vec::new(), Vec::new());
        for path in &self.paths {
            if is_stream(path) {
                inputs.push((path.display().to_string(), path.clone()));
                continue;
            }
            let found = expand(path)?;
            if found.is_empty() {
                check_exists(path)?;
                return Err(in_file(path, "no file is there, or matches it"));
            }
            for path in found {
                let name = path.canonicalize().map_err(cannot("read", &path))?;
                files.push((disk_file(&path, &Progress::default())?, path.clone()));
                inputs.push((name.display().to_string(), path));
            }
        }
        if files.len() == inputs.len() {
            self.progress.set_total(files.iter().map(|(file, _)| file.first_version.bytes).sum());
            let files = files.iter().map(|(file, path)| opener.file(path, file, 0).cutter);
            Census::of_files(&self.request.fields, files)?;
        }
        Ok(inputs)
    }

    /// Opens the partitions `names` as one.
    pub(super) fn open_together(
        &mut self,
        names: &[String],
        marks: Option<Vec<FileMark>>,
        time: Option<TimeOf<T>>,
        host: &Host,
    ) -> Result<FileReader<T>, BoxError> {
        let run = self.run.as_ref().ok_or("the source has not been asked for its partitions")?;
        if self.mode == Mode::Follow {
            let paths: Vec<_> = names.iter().map(PathBuf::from).collect();
            return Following::open(&paths, marks, time, &run.opener, host);
        }
        if marks.as_ref().is_some_and(|marks| !marks.iter().map(|mark| &mark.file).eq(names)) {
            return Err("the checkpoint was taken on other files, or on another order of them; \
                        give the same ones, or start over with a new state directory"
                .into());
        }
        let mut marks = marks.iter().flatten();
        let members = names.iter().map(|name| run.open(name, marks.next(), host));
        Ok(FileReader::new(members.collect::<Result<_, _>>()?, time, None))
    }

    pub(super) fn is_watching(&self) -> bool {
        self.mode == Mode::Watch
    }
}

impl<T: Send + 'static> Run<T> {
    fn open(
        &self,
        name: &str,
        mark: Option<&FileMark>,
        host: &Host,
    ) -> Result<Member<T>, BoxError> {
        let Run { opener, inputs, .. } = self;
        let mut opened = match inputs.get(name) {
            Some((path, index)) if is_stream(path) => opener.pipe(path, *index, host)?,
            Some((path, index)) => {
                let file = disk_file(path, &opener.progress)?;
                file.hold_open(*index < MOST_HELD_OPEN);
                let mut opened = opener.file(path, &file, *index);
                opened.cutter.layout()?;
                opened
            }
            // A watched file. Its age gives it the same place among the others in every run.
            None => {
                let file = disk_file(Path::new(name), &opener.progress)?;
                let age =
                    file.first_version.modified.and_then(|it| it.duration_since(UNIX_EPOCH).ok());
                opener.file(Path::new(name), &file, age.unwrap_or_default().as_micros() as usize)
            }
        };
        mark.map_or(Ok(()), |mark| opened.cutter.resume(mark.position))?;
        Ok(opener.member(name.to_owned(), opened, mark, host.waker()))
    }
}

fn disk_file(path: &Path, progress: &Progress) -> Result<Arc<DiskFile>, BoxError> {
    let metadata = path.metadata().map_err(cannot("read", path))?;
    Ok(Arc::new(DiskFile::new(path, &metadata, false, progress)))
}

fn check_exists(path: &Path) -> Result<(), BoxError> {
    if as_pattern(path).is_none() {
        path.metadata().map_err(cannot("read", path))?;
    }
    Ok(())
}

impl<T: Send + 'static> Source for FileSource<T> {
    type Reader = FileReader<T>;

    fn partitions(&mut self, host: &Host, restored: &[String]) -> Result<Vec<String>, BoxError> {
        if self.paths.is_empty() {
            return Err("no files were given to read".into());
        }
        if let Some(pipe) = &self.pipe().cloned() {
            if self.mode != Mode::Once {
                return Err(in_file(pipe, "a pipe is read as it comes, and cannot be followed"));
            }
            if std::mem::replace(&mut self.has_read_a_pipe, true) {
                return Err(in_file(
                    pipe,
                    "a pipe cannot be read again, so the job cannot restart",
                ));
            }
        }
        self.progress.reset();
        let opener = Arc::new(self.opener(host)?);
        if let Some(census) =
            opener.census.as_ref().filter(|_| self.is_watching() && !restored.is_empty())
        {
            census.note_resumption();
        }
        let mut run = Run { opener, inputs: HashMap::new(), discovery: None };
        let mut names = Vec::new();
        let whole = self.paths.iter().map(absolute).collect::<Result<Vec<_>, _>>()?;
        let inputs = match self.mode {
            Mode::Once => self.list(&run.opener)?,
            Mode::Follow => whole.into_iter().map(|it| (it.display().to_string(), it)).collect(),
            Mode::Watch => {
                self.paths.iter().try_for_each(|path| check_exists(path))?;
                names.extend(restored.iter().filter(|name| Path::new(name).exists()).cloned());
                run.discovery = Some(inbox::discovery(whole, names.clone()));
                Vec::new()
            }
        };
        for (index, (name, path)) in inputs.into_iter().enumerate() {
            if let Some((path, _)) = run.inputs.insert(name.clone(), (path, index)) {
                return Err(in_file(&path, "the file is given twice"));
            }
            names.push(name);
        }
        self.run = Some(run);
        Ok(names)
    }

    fn open(
        &mut self,
        partition: &str,
        position: Option<Vec<FileMark>>,
        host: &Host,
    ) -> Result<FileReader<T>, BoxError> {
        self.open_together(&[partition.to_owned()], position, None, host)
    }

    fn discovery(&mut self) -> Option<Discovery> {
        self.run.as_mut()?.discovery.take()
    }

    fn is_live(&self) -> bool {
        self.mode != Mode::Once
    }

    /// The order of a followed path's rows depends on when each of its files was looked at.
    fn is_replayable(&self) -> bool {
        self.mode != Mode::Follow && self.pipe().is_none()
    }
}
