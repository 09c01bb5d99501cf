//! Why a push was refused, or a call got no result.

use crate::error::Error;
use std::fmt;

/// A record that was refused, and why. It has not counted, and never will.
#[non_exhaustive]
pub enum PushError<T> {
    /// The job or its journal is behind, and the push could not wait, or not any longer.
    Full(T),
    /// The input was closed, or its job has ended.
    Closed(T),
    /// The queue stayed full for five seconds, and nothing has started the job.
    NotStarted(T),
    /// The job has ended with this error.
    Failed(T, Error),
    /// The record cannot be encoded for the journal, or takes over 16 MiB there.
    Unstorable(T, Error),
}

impl<T> PushError<T> {
    /// The record that was refused.
    pub fn into_record(self) -> T {
        use PushError::*;
        let (Full(it) | Closed(it) | NotStarted(it) | Failed(it, _) | Unstorable(it, _)) = self;
        it
    }

    /// The same refusal, of something made from the record.
    pub fn map<U>(self, map: impl FnOnce(T) -> U) -> PushError<U> {
        match self {
            Self::Full(record) => PushError::Full(map(record)),
            Self::Closed(record) => PushError::Closed(map(record)),
            Self::NotStarted(record) => PushError::NotStarted(map(record)),
            Self::Failed(record, cause) => PushError::Failed(map(record), cause),
            Self::Unstorable(record, cause) => PushError::Unstorable(map(record), cause),
        }
    }
}

impl<T> fmt::Display for PushError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full(_) => f.write_str("the input's queue is full"),
            Self::Closed(_) => f.write_str("the input is closed, or its job has ended"),
            Self::NotStarted(_) => {
                f.write_str("the input's queue is full, and its job has not been started")
            }
            Self::Failed(_, cause) => write!(f, "the input's job has failed: {cause}"),
            Self::Unstorable(_, cause) => write!(f, "the record is refused: {cause}"),
        }
    }
}

impl<T> fmt::Debug for PushError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<T> std::error::Error for PushError<T> {}

/// Why a call that pushes an event and waits for its result has none, and whether the event counts.
#[non_exhaustive]
pub enum CallError<T> {
    /// It has not counted, so it is safe to send again.
    NotAccepted(PushError<T>),
    /// It was accepted, and then the time ran out or the job failed. Sending it again is safe only
    /// with an [idempotency key](crate::InputOptions::idempotent).
    MayHaveCounted(Error),
    /// An earlier event with its idempotency key has counted, and this one has not.
    Duplicate,
    /// It has counted, but the job dropped the request without a reply, as a filter does.
    Unanswered,
}

impl<T> From<PushError<T>> for CallError<T> {
    fn from(refusal: PushError<T>) -> Self {
        CallError::NotAccepted(refusal)
    }
}

impl<T> fmt::Display for CallError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAccepted(refusal) => write!(f, "the event was not accepted: {refusal}"),
            Self::MayHaveCounted(cause) => write!(f, "the event may have counted: {cause}"),
            Self::Duplicate => f.write_str("an event with the same idempotency key has counted"),
            Self::Unanswered => f.write_str("the event has counted, but the job gave no reply"),
        }
    }
}

impl<T> fmt::Debug for CallError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<T> std::error::Error for CallError<T> {}
