//! A message as a decoder sees it.

use crate::Timestamp;
use rdkafka::Message as _;
use rdkafka::message::{BorrowedMessage, Headers};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// One message, lent to the decoder of [`Kafka::messages`](super::Kafka::messages).
pub struct Message<'a>(pub(super) BorrowedMessage<'a>);

impl Message<'_> {
    /// Its value. A tombstone has none.
    pub fn value(&self) -> Option<&[u8]> {
        self.0.payload()
    }

    /// Its key.
    pub fn key(&self) -> Option<&[u8]> {
        self.0.key()
    }

    /// The time that its producer or the broker gave it.
    pub fn time(&self) -> Option<Timestamp> {
        self.0.timestamp().to_millis().map(Timestamp::from_millis)
    }

    /// The value of its last header with this name.
    pub fn header(&self, name: &str) -> Option<&[u8]> {
        let headers = self.0.headers()?;
        // rdkafka panics at a name that is not UTF-8.
        let at = |index| catch_unwind(AssertUnwindSafe(|| headers.get(index))).ok();
        (0..headers.count()).rev().filter_map(at).find(|header| header.key == name)?.value
    }

    /// Its topic.
    pub fn topic(&self) -> &str {
        self.0.topic()
    }

    /// Its partition.
    pub fn partition(&self) -> i32 {
        self.0.partition()
    }

    /// Its offset.
    pub fn offset(&self) -> i64 {
        self.0.offset()
    }
}
