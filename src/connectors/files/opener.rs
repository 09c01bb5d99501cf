//! What one run of a source needs to open a file or a pipe.

use super::census::RunningCensus;
use super::cursor::{Cursor, Origin, Reading};
use super::cutter::Cutter;
use super::disk::DiskFile;
use super::error::cannot;
use super::layout::Request;
use super::paths::is_stdin;
use super::pipe::Pipe;
use super::progress::Progress;
use super::reader::{FileMark, Member};
use super::text::Text;
use crate::{BoxError, Host};
use std::path::Path;
use std::sync::Arc;
use std::task::Waker;

pub(super) struct Opener<T> {
    pub request: Arc<Request>,
    pub reading: Arc<Reading<T>>,
    pub progress: Progress,
    pub census: Option<Arc<RunningCensus>>,
}

/// An input whose reading has yet to be handed to the pool.
pub(super) struct Opened {
    pub cutter: Cutter,
    origin: Origin,
}

impl<T: Send + 'static> Opener<T> {
    /// This touches no file.
    pub fn file(&self, path: &Path, file: &Arc<DiskFile>, index: usize) -> Opened {
        let cutter =
            Cutter::new(Text::of_file(path, file, self.request.text), index, &self.request);
        Opened { cutter, origin: Origin::File(Arc::clone(file)) }
    }

    pub fn pipe(&self, path: &Path, index: usize, host: &Host) -> Result<Opened, BoxError> {
        let shown = if is_stdin(path) { Path::new("standard input") } else { path };
        let (pipe, changes) =
            Pipe::open(path, self.progress.clone(), host).map_err(cannot("read", shown))?;
        let text = Text::of_pipe(shown, Box::new(pipe), self.request.text);
        Ok(Opened {
            cutter: Cutter::new(text, index, &self.request),
            origin: Origin::Pipe(changes),
        })
    }

    /// `mark` is where the input has been resumed.
    pub fn member(
        &self,
        name: String,
        Opened { mut cutter, origin }: Opened,
        mark: Option<&FileMark>,
        waker: Waker,
    ) -> Member<T> {
        cutter.census = self.census.clone();
        if let Some(census) = &self.census
            && mark.is_some_and(|mark| mark.position.offset > 0)
        {
            census.note_resumption();
        }
        Member::new(name, cutter.index, Cursor::new(cutter, origin, &self.reading, waker), mark)
    }
}
