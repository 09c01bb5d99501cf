//! Reads one partition. librdkafka's threads fetch, and the worker decodes what they have queued.

use super::Message;
use super::client::Events;
use super::session::{Place, Session, Watch, list};
use crate::{BoxError, Emitter, Host, ReadStatus, Reader, Undecodable};
use rdkafka::Offset;
use rdkafka::consumer::Consumer as _;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::time::Duration;

/// A step decodes about this much, however few messages that is.
const STEP_BYTES: usize = 256 << 10;

type Decode<T> = dyn Fn(&Message<'_>) -> Result<T, BoxError> + Send + Sync;

pub(super) struct Decoder<T> {
    pub decode: Arc<Decode<T>>,
    pub max_record_bytes: usize,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct KafkaPosition {
    /// Where the job began, which its settings no longer tell.
    pub(super) first: i64,
    pub(super) next: i64,
    /// Where a bounded read ends.
    pub(super) end: Option<i64>,
}

impl KafkaPosition {
    pub(super) fn starting(first: i64, end: Option<i64>) -> Self {
        KafkaPosition { first, next: first, end }
    }
}

pub struct KafkaReader<T> {
    /// It is dropped before the session, since it keeps the consumer open.
    queue: PartitionQueue<Events>,
    session: Arc<Session>,
    watch: Arc<Watch>,
    decoder: Decoder<T>,
    position: KafkaPosition,
    is_at_end: bool,
}

impl<T> KafkaReader<T> {
    pub(super) fn open(
        session: Arc<Session>,
        place: Place,
        position: KafkaPosition,
        decoder: &Decoder<T>,
        host: &Host,
    ) -> Result<Self, BoxError> {
        // This comes before the assignment, or the first messages would go to the consumer's queue.
        let queue = session.consumer.split_partition_queue(&place.0, place.1);
        let (mut queue, worker) = (queue.ok_or("the partition has no queue")?, host.waker());
        queue.set_nonempty_callback(move || worker.wake_by_ref());
        if position.end.is_none_or(|end| position.next < end) {
            session
                .consumer
                .incremental_assign(&list([(&place, Offset::Offset(position.next))])?)?;
        }
        let watch = session.watch(place, position.next, host.waker());
        let decoder = Decoder { decode: Arc::clone(&decoder.decode), ..*decoder };
        Ok(KafkaReader { queue, session, watch, decoder, position, is_at_end: false })
    }

    fn place(&self, offset: i64) -> String {
        let (topic, partition) = &self.watch.place;
        format!("topic `{topic}`, partition {partition}, offset {offset}")
    }

    /// Says how many bytes it has.
    fn emit(&self, message: &Message<'_>, out: &mut Emitter<'_, T>) -> Result<usize, BoxError> {
        let Decoder { decode, max_record_bytes } = &self.decoder;
        let (value, place) = (message.value().unwrap_or_default(), || self.place(message.offset()));
        if value.len() > *max_record_bytes {
            out.reject(Undecodable::too_long(place(), *max_record_bytes, value))?;
        } else {
            match decode(message) {
                Ok(record) => out.emit(record),
                Err(cause) => out.reject(Undecodable::new(place(), cause, value))?,
            }
        }
        Ok(value.len())
    }

    /// librdkafka retries most of what can pass by itself. It reports the rest, and goes on even
    /// past a batch that it cannot read. So any error but the network's fails the job.
    #[cold]
    fn judge(&self, error: &KafkaError) -> Result<(), BoxError> {
        let place = self.place(self.position.next);
        match error.rdkafka_error_code() {
            Some(
                Code::BrokerTransportFailure
                | Code::NetworkException
                | Code::RequestTimedOut
                | Code::OperationTimedOut
                | Code::BrokerNotAvailable,
            ) => Ok(()),
            Some(Code::AutoOffsetReset | Code::LogTruncation) => Err(format!(
                "{place}: the partition no longer has this offset, since retention has removed it \
                 or the log was cut short; the Kafka property `auto.offset.reset=earliest` goes on \
                 from the oldest message, which accepts the loss and repeats a log that was cut short"
            )
            .into()),
            _ => Err(format!("{place}: {error}").into()),
        }
    }
}

impl<T: Send + 'static> Reader for KafkaReader<T> {
    type Record = T;
    type Position = KafkaPosition;

    fn read(&mut self, out: &mut Emitter<'_, T>) -> Result<ReadStatus, BoxError> {
        self.session.check()?;
        let (end, mut bytes) = (self.position.end.unwrap_or(i64::MAX), 0);
        while self.position.next < end {
            if out.room() == 0 || bytes >= STEP_BYTES {
                return Ok(ReadStatus::More);
            }
            match self.queue.poll(Duration::ZERO).map(|polled| polled.map(Message)) {
                Some(Ok(message)) if message.offset() >= end => self.position.next = end,
                Some(Ok(message)) => {
                    bytes += self.emit(&message, out)?;
                    (self.position.next, self.is_at_end) = (message.offset() + 1, false);
                }
                Some(Err(KafkaError::PartitionEOF(_))) => self.is_at_end = true,
                Some(Err(error)) => self.judge(&error)?,
                // The last offsets before the end can be transaction markers.
                None if self.is_at_end && self.position.end.is_some() => self.position.next = end,
                None if self.is_at_end && !self.watch.is_doubtful.load(Acquire) => {
                    return Ok(ReadStatus::Pending);
                }
                None => return Ok(ReadStatus::Unavailable),
            }
        }
        Ok(ReadStatus::End)
    }

    /// It counts the markers after the last message, which retention may remove with no loss.
    fn position(&self) -> KafkaPosition {
        let KafkaPosition { next, end, .. } = self.position;
        let passed = self.watch.passed.load(Acquire).min(end.unwrap_or(i64::MAX));
        KafkaPosition { next: next.max(passed), ..self.position }
    }
}
