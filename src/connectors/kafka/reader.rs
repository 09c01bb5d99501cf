//! Reads one partition. librdkafka's threads fetch, and the worker decodes what they have queued.

use super::Message;
use super::client::{BRIEFLY, Events};
use super::position::KafkaPosition;
use super::session::{Place, Session, Watch, list};
use crate::{BoxError, Emitter, Host, ReadStatus, Reader, Undecodable};
use rdkafka::Offset;
use rdkafka::consumer::Consumer as _;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

/// A step decodes about this much, however few messages that is.
const STEP_BYTES: usize = 256 << 10;

type Decode<T> = dyn Fn(&Message<'_>) -> Result<T, BoxError> + Send + Sync;

pub(super) struct Decoder<T> {
    pub decode: Arc<Decode<T>>,
    pub max_record_bytes: usize,
}

pub struct KafkaReader<T> {
    /// It is dropped before the session, since it keeps the consumer open.
    queue: PartitionQueue<Events>,
    session: Arc<Session>,
    watch: Arc<Watch>,
    decoder: Decoder<T>,
    position: KafkaPosition,
    /// The offsets that are fetched again, only to be compared.
    overlap: Range<i64>,
    /// While it is at the end of the log, how many answers its watch had when it got there.
    at_end_since: Option<u64>,
}

impl<T> KafkaReader<T> {
    pub(super) fn open(
        session: Arc<Session>,
        place: Place,
        mut position: KafkaPosition,
        oldest: i64,
        decoder: &Decoder<T>,
        host: &Host,
    ) -> Result<Self, BoxError> {
        // This comes before the assignment, or the first messages would go to the consumer's queue.
        let queue = session.consumer.split_partition_queue(&place.0, place.1);
        let (mut queue, worker) = (queue.ok_or("the partition has no queue")?, host.waker());
        queue.set_nonempty_callback(move || worker.wake_by_ref());
        // Retention only moves the beginning of a log forwards.
        if position.last.is_none() && oldest < position.oldest {
            if !session.accepts_loss {
                return Err(replaced(&describe(&place, position.next)));
            }
            position.next = oldest;
        }
        position.oldest = oldest;
        let overlap = position.overlap_start()..position.next;
        if position.end.is_none_or(|end| position.next < end) {
            let from = list([(&place, Offset::Offset(overlap.start))])?;
            session.consumer.incremental_assign(&from)?;
        }
        let watch = session.watch(place, position.next, host.waker());
        let decoder = Decoder { decode: Arc::clone(&decoder.decode), ..*decoder };
        Ok(KafkaReader { queue, session, watch, decoder, position, overlap, at_end_since: None })
    }

    fn place(&self, offset: i64) -> String {
        describe(&self.watch.place, offset)
    }

    /// Goes to the beginning of a log that differs at `offset`, if that is allowed.
    #[cold]
    fn start_over(&self, offset: i64) -> Result<KafkaPosition, BoxError> {
        if !self.session.accepts_loss {
            return Err(replaced(&self.place(offset)));
        }
        let ((topic, partition), next) = (&self.watch.place, self.position.oldest);
        self.session.consumer.seek(topic, *partition, Offset::Offset(next), BRIEFLY)?;
        self.watch.passed.store(next, Release);
        Ok(KafkaPosition { next, last: None, previous: None, ..self.position })
    }

    /// Whether the offsets that are left before `end` are all without a message. rdkafka does not
    /// say at which offset it has met the end of the log, so that alone proves nothing.
    fn has_nothing_before(&self, end: i64) -> Result<bool, BoxError> {
        // Transaction markers move the consumer's position, and the gaps of compaction do not.
        if self.watch.passed.load(Acquire) >= end {
            return Ok(true);
        }
        let Some(since) = self.at_end_since else { return Ok(false) };
        let answers = self.watch.answers.load(Acquire) - since;
        let log_end = self.watch.log_end.load(Acquire);
        // The first answer may be to an earlier question.
        if answers >= 2 && log_end < end && !self.session.accepts_loss {
            return Err(format!(
                "{}: the log ends here, and the read ends at offset {end}, so it was cut short; \
                 the Kafka property `auto.offset.reset=earliest` accepts the loss",
                self.place(log_end)
            )
            .into());
        }
        // Waiting for a third leaves time to fetch from a log that had only just grown.
        Ok(answers >= 3)
    }

    /// Says how many bytes it has.
    fn emit(&self, message: &Message<'_>, out: &mut Emitter<'_, T>) -> Result<usize, BoxError> {
        let Decoder { decode, max_record_bytes } = &self.decoder;
        let (value, place) = (message.value().unwrap_or_default(), || self.place(message.offset()));
        if value.len() > *max_record_bytes {
            out.reject(Undecodable::too_long(place(), *max_record_bytes, value))?;
        } else {
            match decode(message) {
                Ok(record) => out.emit_sized(record, value.len()),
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

fn describe((topic, partition): &Place, offset: i64) -> String {
    format!("topic `{topic}`, partition {partition}, offset {offset}")
}

fn replaced(place: &str) -> BoxError {
    format!(
        "{place}: the partition is not the one that was read, since the topic was made anew or its \
         log was cut short; the Kafka property `auto.offset.reset=earliest` goes on from the oldest \
         message, which repeats any that were kept"
    )
    .into()
}

impl<T: Send + 'static> Reader for KafkaReader<T> {
    type Record = T;
    type Position = KafkaPosition;

    fn read(&mut self, out: &mut Emitter<'_, T>) -> Result<ReadStatus, BoxError> {
        self.session.check()?;
        let (end, mut bytes) = (self.position.end.unwrap_or(i64::MAX), 0);
        // Only the last two of a step are hashed.
        let (mut previous, mut last) = (None, None);
        let status = loop {
            if self.position.next >= end {
                break ReadStatus::End;
            }
            if out.room() == 0 || bytes >= STEP_BYTES {
                break ReadStatus::More;
            }
            match self.queue.poll(Duration::ZERO).map(|polled| polled.map(Message)) {
                Some(Ok(message)) if self.overlap.contains(&message.offset()) => {
                    if !self.position.recognises(&message) {
                        (self.position, self.overlap) = (self.start_over(message.offset())?, 0..0);
                    }
                    self.at_end_since = None;
                }
                Some(Ok(message)) if message.offset() >= end => self.position.next = end,
                Some(Ok(message)) => {
                    bytes += self.emit(&message, out)?;
                    (self.position.next, self.at_end_since) = (message.offset() + 1, None);
                    (previous, self.overlap) = (last.replace(message), 0..0);
                }
                Some(Err(KafkaError::PartitionEOF(_))) => {
                    self.at_end_since = Some(self.watch.answers.load(Acquire));
                }
                Some(Err(error)) => self.judge(&error)?,
                None if self.position.end.is_some() => {
                    if !self.has_nothing_before(end)? {
                        break ReadStatus::Unavailable;
                    }
                    self.position.next = end;
                }
                None if self.at_end_since.is_some() && !self.watch.is_doubtful.load(Acquire) => {
                    break ReadStatus::Pending;
                }
                None => break ReadStatus::Unavailable,
            }
        };
        previous.iter().chain(&last).for_each(|message| self.position.remember(message));
        Ok(status)
    }

    /// It counts the markers after the last message, which retention may remove with no loss.
    fn position(&self) -> KafkaPosition {
        let KafkaPosition { next, end, .. } = self.position;
        let passed = self.watch.passed.load(Acquire).min(end.unwrap_or(i64::MAX));
        KafkaPosition { next: next.max(passed), ..self.position }
    }
}
