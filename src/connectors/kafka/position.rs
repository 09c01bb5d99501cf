//! A place in a partition, with what it takes to tell that the log is still the same one.
//!
//! An offset alone fits any log that is long enough. So a reader begins at the last two messages
//! that it has had, and compares them.

use super::Message;
use rdkafka::Message as _;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct KafkaPosition {
    /// Where the job began, which its settings no longer tell.
    pub(super) first: i64,
    pub(super) next: i64,
    /// Where a bounded read ends.
    pub(super) end: Option<i64>,
    /// Where the log began when it was last opened.
    pub(super) oldest: i64,
    /// The last message before `next`. Only markers and aborted messages lie between them.
    pub(super) last: Option<Fingerprint>,
    /// The one before it, for a new log that has a transaction marker in the place of the last.
    pub(super) previous: Option<Fingerprint>,
}

impl KafkaPosition {
    pub(super) fn starting(first: i64, end: Option<i64>) -> Self {
        KafkaPosition { first, next: first, end, oldest: 0, last: None, previous: None }
    }

    /// Where to fetch from. With no last message, it looks for one to remember.
    pub(super) fn overlap_start(&self) -> i64 {
        let last = self.last.map_or(self.next - 1, |last| last.offset);
        let previous =
            self.previous.map(|it| it.offset).filter(|it| (self.oldest..last).contains(it));
        previous.unwrap_or(last).max(self.oldest).min(self.next)
    }

    /// Whether a message before `next` is one that it has had, or the first that it hears of.
    pub(super) fn recognises(&mut self, message: &Message<'_>) -> bool {
        let found = Fingerprint::of(message);
        *self.last.get_or_insert(found) == found || self.previous == Some(found)
    }

    pub(super) fn remember(&mut self, message: &Message<'_>) {
        self.previous = self.last.replace(Fingerprint::of(message));
    }
}

/// What neither compaction nor another compression changes in a message.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    offset: i64,
    millis: Option<i64>,
    key: Option<u32>,
    value: Option<u32>,
}

impl Fingerprint {
    fn of(message: &Message<'_>) -> Self {
        Fingerprint {
            offset: message.offset(),
            millis: message.0.timestamp().to_millis(),
            key: message.key().map(crc32fast::hash),
            value: message.value().map(crc32fast::hash),
        }
    }
}
