//! Kafka's transactions, as a [`WriteAheadSink`](crate::WriteAheadSink) needs them.
//!
//! A marker is a message in the first partition of the progress topic. Its key is `TOPIC/RUN`, and
//! its value a decimal number. A group's offsets would not do: they expire while a job is down.

use super::Kafka;
use super::client::Consumer;
use super::producer::{Producer, Refused, message};
use super::session::{Place, list, offsets_in};
use crate::connectors::background::Stop;
use crate::{BoxError, Host, Transactions};
use rdkafka::consumer::Consumer as _;
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseRecord, Producer as _};
use rdkafka::{Message as _, Offset};
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// A marker is looked for among this many offsets from the end, then among 32 times as many.
const FIRST_SEARCH: i64 = 1024;
/// Another sink's open transaction hides later markers. By default it is aborted after a minute.
const OTHERS_TRANSACTIONS: Duration = Duration::from_secs(90);

pub struct KafkaTransactions {
    kafka: Kafka,
    topic: String,
    progress: Place,
    /// The topics that get the output of certain runs instead.
    diversions: HashMap<String, String>,
    host: Option<Host>,
    /// For the run that was fenced last.
    producer: Option<Producer>,
}

impl KafkaTransactions {
    pub(super) fn new(
        kafka: Kafka,
        topic: String,
        progress_topic: String,
        diversions: HashMap<String, String>,
    ) -> Self {
        KafkaTransactions {
            kafka,
            topic,
            progress: (progress_topic, 0),
            diversions,
            host: None,
            producer: None,
        }
    }

    fn host(&self) -> Result<&Host, BoxError> {
        Ok(self.host.as_ref().ok_or("the sink has not been recovered")?)
    }

    fn topic_of(&self, run: &str) -> &str {
        self.diversions.get(run).unwrap_or(&self.topic)
    }

    fn key(&self, run: &str) -> String {
        format!("{}/{run}", self.topic)
    }

    /// The last marker with this key from the offset `from` on. It reads to `end` at least.
    fn search(&self, key: &str, from: i64, end: i64) -> Result<Option<u64>, BoxError> {
        let fixed = [("isolation.level", "read_committed"), ("auto.offset.reset", "error")];
        let consumer = self.kafka.consumer(self.host()?, &fixed)?;
        consumer.assign(&list([(&self.progress, Offset::Offset(from))])?)?;
        let (mut marker, mut heard, mut last_error) = (None, Instant::now(), None);
        loop {
            match consumer.poll(Duration::from_millis(20)) {
                Some(Ok(message)) => {
                    if message.key() == Some(key.as_bytes()) {
                        marker = message.payload().map(parse_marker).transpose()?;
                    }
                    heard = Instant::now();
                    continue;
                }
                Some(Err(KafkaError::PartitionEOF(_))) | None => {}
                Some(Err(error)) if may_skip(&error) => {
                    return Err(self.cannot_read(&consumer, error));
                }
                Some(Err(error)) => last_error = Some(error.to_string()),
            }
            if offsets_in(&consumer.position()?)?.get(&self.progress) >= Some(&end) {
                return Ok(marker);
            }
            if heard.elapsed() > self.kafka.timeout + OTHERS_TRANSACTIONS {
                let cause = last_error.unwrap_or("a transaction stays open in it".into());
                return Err(self.cannot_read(&consumer, cause));
            }
        }
    }

    fn cannot_read(&self, consumer: &Consumer, cause: impl std::fmt::Display) -> BoxError {
        consumer.context().explain(format_args!("read the topic `{}`", self.progress.0), cause)
    }
}

/// Whether the consumer has passed over messages, or will get no further.
fn may_skip(error: &KafkaError) -> bool {
    use rdkafka::error::RDKafkaErrorCode::*;
    matches!(
        error.rdkafka_error_code(),
        Some(
            BadMessage
                | BadCompression
                | NotImplemented
                | AutoOffsetReset
                | LogTruncation
                | TopicAuthorizationFailed
        )
    )
}

/// The checkpoint holds what was refused, so every start would fail in the same way.
fn with_ways_out(error: BoxError, run: &str) -> BoxError {
    if !error.is::<Refused>() {
        return error;
    }
    format!(
        "{error}; the topic refuses a message or a batch, as it does one over its \
         `max.message.bytes`, or one with no key if it is compacted. The checkpoint keeps that \
         output, and each start tries again: change the topic so that it takes it, or send it to \
         another with `KafkaSink::divert(\"{run}\", topic)`"
    )
    .into()
}

fn parse_marker(value: &[u8]) -> Result<u64, BoxError> {
    Ok(str::from_utf8(value)?.parse().map_err(|_| "a progress marker is not a number")?)
}

impl Transactions for KafkaTransactions {
    fn open(&mut self, host: &Host) -> Result<(), BoxError> {
        if self.diversions.values().chain([&self.topic]).any(|topic| *topic == self.progress.0) {
            return Err("its progress topic is the topic that it writes to".into());
        }
        self.host = Some(host.clone());
        Ok(())
    }

    /// Taking a transactional id completes or aborts its open transaction, and ends its last owner.
    fn fence(&mut self, run: &str) -> Result<(), BoxError> {
        self.producer = None;
        let id = format!("{}-{run}", self.progress.0);
        let topics = [self.topic_of(run), &self.progress.0];
        let producer =
            Producer::connect(&self.kafka, self.host()?, &[("transactional.id", &id)], &topics)?;
        let taken = producer.0.init_transactions(self.kafka.timeout);
        taken.map_err(|error| producer.cannot_write(&self.topic, &error))?;
        self.producer = Some(producer);
        Ok(())
    }

    fn marker(&mut self, run: &str) -> Result<Option<u64>, BoxError> {
        // To a reader of committed messages, the log ends before the first open transaction.
        let consumer =
            self.kafka.consumer(self.host()?, &[("isolation.level", "read_uncommitted")])?;
        let offsets =
            consumer.fetch_watermarks(&self.progress.0, self.progress.1, self.kafka.timeout);
        let (first, mut end) = offsets.map_err(|error| self.cannot_read(&consumer, error))?;
        let (key, mut span) = (self.key(run), FIRST_SEARCH);
        while end > first {
            let from = first.max(end - span);
            if let Some(marker) = self.search(&key, from, end)? {
                return Ok(Some(marker));
            }
            (end, span) = (from, span.saturating_mul(32));
        }
        Ok(None)
    }

    fn commit<'a>(
        &mut self,
        run: &str,
        marker: u64,
        mut records: impl Iterator<Item = &'a [u8]>,
    ) -> Result<(), BoxError> {
        let producer = self.producer.as_ref().ok_or("the run has not been fenced")?;
        let (topic, (progress, partition), stop) =
            (self.topic_of(run), &self.progress, &Stop::default());
        let failed = |error| producer.cannot_write(topic, &error);
        producer.0.begin_transaction().map_err(failed)?;
        let sent = records.try_for_each(|record| producer.send(message(topic, record)?, stop));
        sent.and_then(|()| producer.flush(topic, stop))
            .map_err(|error| with_ways_out(error, run))?;
        let (key, marker) = (self.key(run), marker.to_string());
        let marker = BaseRecord::to(progress)
            .partition(*partition)
            .key(key.as_bytes())
            .payload(marker.as_bytes());
        producer.send(marker, stop)?;
        producer.flush(progress, stop)?;
        // With no limit it would outwait any outage. A timeout leaves the producer in doubt, but
        // after an error it is replaced.
        producer.0.commit_transaction(self.kafka.timeout).map_err(failed)
    }
}
