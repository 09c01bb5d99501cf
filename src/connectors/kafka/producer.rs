//! Sends messages, and waits until the brokers have them.

use super::Kafka;
use super::client::{Events, is_consequence};
use crate::connectors::background::Stop;
use crate::connectors::background::lock;
use crate::connectors::write_ahead::split_framed;
use crate::{BoxError, Host};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer as _};
use std::time::Duration;

/// rdkafka's `poll` always takes its whole timeout, and its `flush` a tenth of a second.
const POLL: Duration = Duration::from_millis(1);

const DEFAULTS: &[(&str, &str)] = &[
    // It brings `acks=all`, and retries that neither repeat nor reorder.
    ("enable.idempotence", "true"),
    // The Java client's, so that a key has the same partition whoever writes it.
    ("partitioner", "murmur2_random"),
    ("allow.auto.create.topics", "false"),
    // Records come in batches already.
    ("linger.ms", "1"),
];

/// The topic does not take a message as it is, so sending it again will not help.
#[derive(Debug)]
pub(super) struct Refused(BoxError);

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Refused {}

pub(super) struct Producer(pub BaseProducer<Events>);

impl Producer {
    pub fn connect(
        kafka: &Kafka,
        host: &Host,
        fixed: &[(&str, &str)],
        topics: &[&str],
    ) -> Result<Self, BoxError> {
        let producer: BaseProducer<Events> = kafka.client(host, DEFAULTS, fixed)?;
        for topic in topics {
            kafka.await_topic(producer.client(), topic, || {
                producer.poll(Duration::from_millis(20))
            })?;
        }
        Ok(Producer(producer))
    }

    pub fn send(
        &self,
        mut message: BaseRecord<'_, [u8], [u8]>,
        stop: &Stop,
    ) -> Result<(), BoxError> {
        loop {
            match self.0.send(message) {
                Ok(()) => return Ok(()),
                // With nothing in the queue, the message is larger than all of it.
                Err((KafkaError::MessageProduction(Code::QueueFull), unsent))
                    if self.0.in_flight_count() > 0 =>
                {
                    self.poll(unsent.topic, stop)?;
                    message = unsent;
                }
                Err((error, unsent)) => {
                    // The transaction has failed, and the report of an earlier message says why.
                    if is_consequence(&error) {
                        self.flush(unsent.topic, stop)?;
                    }
                    return Err(self.cannot_write(unsent.topic, &error));
                }
            }
        }
    }

    /// Waits until every message has been acknowledged, or one has failed for good.
    pub fn flush(&self, topic: &str, stop: &Stop) -> Result<(), BoxError> {
        while self.0.in_flight_count() > 0 {
            self.poll(topic, stop)?;
        }
        let failure = lock(&self.0.context().undelivered).take();
        failure.map_or(Ok(()), |error| Err(self.cannot_write(topic, &error)))
    }

    fn poll(&self, topic: &str, stop: &Stop) -> Result<(), BoxError> {
        self.0.poll(POLL);
        let failure = lock(&self.0.context().undelivered).take_if(|error| !is_consequence(error));
        failure.map_or_else(|| stop.check(), |error| Err(self.cannot_write(topic, &error)))
    }

    pub fn cannot_write(&self, topic: &str, error: &KafkaError) -> BoxError {
        let cause =
            self.0.client().fatal_error().map_or_else(|| error.to_string(), |(_, reason)| reason);
        let failure = self.0.context().explain(format_args!("write to the topic `{topic}`"), cause);
        match error.rdkafka_error_code() {
            Some(
                Code::MessageSizeTooLarge
                | Code::MessageBatchTooLarge
                | Code::InvalidMessage
                | Code::InvalidRecord
                | Code::InvalidTimestamp
                | Code::PolicyViolation,
            ) => Box::new(Refused(failure)),
            _ => failure,
        }
    }
}

/// The message for what an [`Encoder`](super::sink::Encoder) has written.
pub(super) fn message<'a>(
    topic: &'a str,
    encoded: &'a [u8],
) -> Result<BaseRecord<'a, [u8], [u8]>, BoxError> {
    let (key, value) = split_framed(encoded).ok_or("a stored message is cut short")?;
    Ok(BaseRecord {
        key: Some(key).filter(|key| !key.is_empty()),
        ..BaseRecord::to(topic).payload(value)
    })
}
