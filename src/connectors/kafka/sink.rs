//! Writes records to a topic, at least once or exactly once.

use super::Kafka;
use super::producer::{Producer, message};
use super::transactions::KafkaTransactions;
use crate::connectors::encoding::EncodingOutlet;
use crate::connectors::outlet::Undelivered;
use crate::connectors::write_ahead::{append_framed, frames};
use crate::format::Encode;
use crate::{BoxError, Host, Sink, WriteAheadSink};
use std::collections::HashMap;
use std::sync::Arc;

/// librdkafka's default for `message.max.bytes`.
const MESSAGE_MAX_BYTES: usize = 1_000_000;
/// More than what Kafka adds to a message and to a batch of one.
const OVERHEAD_BYTES: usize = 128;

type WriteKey<T> = dyn Fn(&T, &mut Vec<u8>) + Send + Sync;

/// Writes each record at least once, as soon as it is there. Made by [`Kafka::sink`].
///
/// A checkpoint waits until the brokers have acknowledged the records before it. Those since are
/// written again after a crash.
#[must_use]
pub struct KafkaSink<T> {
    kafka: Kafka,
    topic: String,
    encoder: Encoder<T>,
    diversions: HashMap<String, String>,
}

/// Made by [`KafkaSink::exactly_once`].
pub type ExactlyOnceSink<T> = WriteAheadSink<Encoder<T>, KafkaTransactions>;

/// Writes the length of the key, the key and the value. A sink with no key has an empty one.
pub struct Encoder<T> {
    key: Option<Arc<WriteKey<T>>>,
    value: Arc<dyn Encode<T>>,
    max_bytes: usize,
}

impl<T: 'static> Encode<T> for Encoder<T> {
    fn encode(&self, record: &T, out: &mut Vec<u8>) -> Result<(), BoxError> {
        let start = out.len();
        append_framed(out, |out| {
            self.key.iter().for_each(|key| key(record, out));
            Ok(())
        })?;
        self.value.encode(record, out)?;
        // In a checkpoint, a message that can never be sent would stop every later start too.
        let (bytes, most) = (out.len() - start + OVERHEAD_BYTES, self.max_bytes);
        if bytes > most {
            return Err(format!(
                "a message takes {bytes} bytes, and `message.max.bytes` is {most}"
            )
            .into());
        }
        Ok(())
    }
}

impl<T> KafkaSink<T> {
    pub(super) fn new(kafka: Kafka, topic: String, format: impl Encode<T>) -> Self {
        // librdkafka refuses a value that is no number.
        let max_bytes = kafka.settings.get("message.max.bytes").and_then(|it| it.parse().ok());
        let max_bytes = max_bytes.unwrap_or(MESSAGE_MAX_BYTES);
        KafkaSink {
            kafka,
            topic,
            encoder: Encoder { key: None, value: Arc::new(format), max_bytes },
            diversions: HashMap::new(),
        }
    }

    /// Gives each message the key that `key` appends, unless that is empty. Messages with one key
    /// go to one partition, as with the Java client, and keep the order that their worker had.
    pub fn key(mut self, key: impl Fn(&T, &mut Vec<u8>) + Send + Sync + 'static) -> Self {
        self.encoder.key = Some(Arc::new(key));
        self
    }

    /// The way out when a checkpoint of an [exactly-once](Self::exactly_once) sink holds a message
    /// that its topic refuses. All that `run` has yet to commit goes to `topic` instead, exactly once.
    ///
    /// The error names the run. Every start begins a new one, so no later output is diverted.
    pub fn divert(mut self, run: impl Into<String>, topic: impl Into<String>) -> Self {
        self.diversions.insert(run.into(), topic.into());
        self
    }

    /// Writes each record exactly once, for readers with `isolation.level=read_committed`. Records
    /// appear after the checkpoint that holds them.
    ///
    /// The first partition of `progress_topic` gets a marker with each transaction. Create that
    /// topic with `cleanup.policy=compact`; sinks can share it. Transactional ids begin with its name.
    pub fn exactly_once(self, progress_topic: impl Into<String>) -> ExactlyOnceSink<T> {
        WriteAheadSink::new(
            self.encoder,
            KafkaTransactions::new(self.kafka, self.topic, progress_topic.into(), self.diversions),
        )
    }
}

impl<T: Send + 'static> Sink<T> for KafkaSink<T> {
    type Writer = EncodingOutlet<T>;
    type Receipt = ();

    fn open(&mut self, host: &Host) -> Result<EncodingOutlet<T>, BoxError> {
        let producer = Producer::connect(&self.kafka, host, &[], &[&self.topic])?;
        let Encoder { key, value, max_bytes } = &self.encoder;
        let encoder = Encoder { key: key.clone(), value: Arc::clone(value), max_bytes: *max_bytes };
        let topic = self.topic.clone();
        let append = move |record: &T, out: &mut Vec<u8>| {
            append_framed(out, |out| encoder.encode(record, out))
        };
        EncodingOutlet::spawn(host, append, move |records, stop| {
            frames(records).try_for_each(|record| producer.send(message(&topic, record)?, stop))?;
            producer.flush(&topic, stop)
        })
    }

    fn prepare(&mut self, output: Undelivered) -> Result<(), BoxError> {
        output.wait()
    }

    fn recover(&mut self, _: Vec<()>, _: &Host) -> Result<(), BoxError> {
        Ok(())
    }

    fn commit(&mut self, (): ()) -> Result<(), BoxError> {
        Ok(())
    }
}
