//! The one error type of the engine.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use swiftrill_state::Error as StorageError;

/// Any error of user code, such as a source, a sink or a process function.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The result of building, starting or stopping a job.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job could not start, or did not end well. Its message includes the causes.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    context: String,
    /// The journalled event that is to blame, and what else is known of it.
    event: Option<(u64, String)>,
    /// The directory of that event, unless it is the job's own.
    foreign: Option<PathBuf>,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The job is put together wrongly. Nothing was started.
    InvalidJob,
    /// The state directory is sound, but not for this job. It was left as it was.
    IncompatibleState,
    /// State could not be read or written.
    Storage,
    /// A directory, a checkpoint or a state that was to be read [offline](crate::offline) is not there.
    NotFound,
    /// An operator, a source or a sink failed or panicked.
    Operator,
    /// A call outlasted its deadline, or a checkpoint [its
    /// timeout](crate::Config::checkpoint_timeout).
    Timeout,
    /// A blocking call was made on a thread that the job needs, and would never have returned.
    WouldBlock,
    /// Too many calls were already waiting for the job. This one had no effect.
    Overloaded,
    /// The job had ended before the call.
    Ended,
    /// The operating system refused a thread, or the dashboard's port.
    System,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, context: impl Into<String>) -> Self {
        Error(Box::new(Details {
            kind,
            context: context.into(),
            event: None,
            foreign: None,
            cause: None,
        }))
    }

    pub(crate) fn caused_by(mut self, cause: impl Into<BoxError>) -> Self {
        self.0.cause = Some(cause.into().into());
        self
    }

    pub(crate) fn no_thread(cause: std::io::Error) -> Self {
        Error::new(ErrorKind::System, "cannot start a thread").caused_by(cause)
    }

    pub(crate) fn in_event(mut self, number: u64, about: &str) -> Self {
        self.0.event = Some((number, about.into()));
        self
    }

    pub(crate) fn within(mut self, place: &str) -> Self {
        let separator = if self.0.context.is_empty() { "" } else { ", " };
        self.0.context = format!("{place}{separator}{}", self.0.context);
        self
    }

    pub(crate) fn in_journal_of(mut self, foreign: Option<PathBuf>) -> Self {
        self.0.foreign = foreign;
        self
    }

    /// Whether it names an event, of whichever journal.
    pub(crate) fn is_poison(&self) -> bool {
        self.0.event.is_some()
    }

    pub(crate) fn is_locked(&self) -> bool {
        let cause = self.cause().and_then(|cause| cause.downcast_ref());
        self.kind() == ErrorKind::Storage
            && matches!(cause, Some(swiftrill_state::Error::Locked { .. }))
    }

    /// Runs user code, and reports its error or panic as a failure of `culprit`.
    pub(crate) fn contain<T>(
        culprit: &str,
        code: impl FnOnce() -> Result<T, BoxError>,
    ) -> Result<T> {
        // What a panic leaves half done is never used: the job fails without another checkpoint.
        let (verb, cause) = match std::panic::catch_unwind(std::panic::AssertUnwindSafe(code)) {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(cause)) => match cause.downcast::<Error>() {
                Ok(error) => return Err(*error),
                Err(cause) => ("failed", cause),
            },
            Err(panic) => {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text.or(panic.downcast_ref::<&str>().copied());
                ("panicked", text.unwrap_or("no message").into())
            }
        };
        Err(Error::new(ErrorKind::Operator, format!("{culprit} {verb}")).caused_by(cause))
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The number of the journalled event on which a replay has failed. It is what
    /// [`Config::set_aside`](crate::Config::set_aside) takes, so there is none for an event of another
    /// directory that the job has started from.
    pub fn event(&self) -> Option<u64> {
        self.0.event.as_ref().filter(|_| self.0.foreign.is_none()).map(|(number, _)| *number)
    }

    /// The error behind this one: what user code returned, or a [`StorageError`](crate::StorageError).
    pub fn cause(&self) -> Option<&(dyn std::error::Error + Send + Sync + 'static)> {
        self.0.cause.as_deref()
    }
}

impl Error {
    /// The message, less any cause that user code or a codec has worded: that may hold a state value
    /// or a password.
    pub(crate) fn without_user_text(&self) -> String {
        let cause = self.cause().and_then(|cause| {
            let of_disk = cause.downcast_ref().filter(|it| matches!(it, StorageError::Io { .. }));
            let of_io = || Some(cause.downcast_ref::<std::io::Error>()?.kind().to_string());
            of_disk.map(StorageError::to_string).or_else(of_io)
        });
        match (self.0.context.as_str(), cause) {
            ("", cause) => cause.unwrap_or_else(|| "the state directory cannot be used".into()),
            (context, Some(cause)) => format!("{context}: {cause}"),
            (context, None) => context.into(),
        }
    }
}

impl From<swiftrill_state::Error> for Error {
    fn from(cause: swiftrill_state::Error) -> Self {
        Error::new(ErrorKind::Storage, "").caused_by(cause)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut message = self.0.context.clone();
        let first = self.cause().map(|cause| cause as &dyn std::error::Error);
        for cause in std::iter::successors(first, |cause| cause.source()) {
            // Some errors both print their source and return it.
            let text = cause.to_string();
            if !message.contains(&text) {
                message += if message.is_empty() { "" } else { ": " };
                message += &text;
            }
        }
        let Some((number, about)) = &self.0.event else { return f.write_str(&message) };
        write!(
            f,
            "cannot replay event {number}{about}: {message}; mend the job, or go on without the event by "
        )?;
        match &self.0.foreign {
            Some(dir) => write!(f, "`swiftrill set-aside {} {number}`", dir.display()),
            None => {
                write!(f, "`Config::set_aside({number})` or `swiftrill set-aside DIR {number}`")
            }
        }
    }
}

/// The same as `Display`, since this is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
