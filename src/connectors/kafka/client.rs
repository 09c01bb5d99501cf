//! Makes librdkafka's clients, and puts their errors into words.

use super::Kafka;
use crate::connectors::background::lock;
use crate::{BoxError, Host};
use rdkafka::client::{Client, DefaultClientContext};
use rdkafka::config::FromClientConfigAndContext;
use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::{ClientConfig, ClientContext};
use std::fmt::Display;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// The longest wait for one answer on a thread that must notice the end of the job.
pub(super) const BRIEFLY: Duration = Duration::from_secs(1);

pub(super) type Consumer = BaseConsumer<Events>;

/// What the guarantees rest on. `Kafka::set` cannot change these.
const RESERVED: &[(&str, &str)] = &[
    ("group.id", "use `KafkaSource::group`"),
    ("enable.auto.commit", "offsets are committed with checkpoints"),
    ("enable.partition.eof", "it tells when a partition has caught up"),
    ("transactional.id", "use `KafkaSink::exactly_once`"),
    ("delivery.report.only.error", "a checkpoint waits for every acknowledgement"),
];

const CONSUMER: &[(&str, &str)] = &[
    ("group.id", "swiftrill"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("enable.partition.eof", "true"),
    ("auto.offset.reset", "error"),
    ("isolation.level", "read_committed"),
    ("check.crcs", "true"),
    // These apply to each partition. One that has filled up must soon be fetched again, and must
    // not wait long behind a fetch for quiet ones.
    ("queued.max.messages.kbytes", "4096"),
    ("fetch.queue.backoff.ms", "10"),
    ("fetch.wait.max.ms", "100"),
    // No group is joined, so this only bounds how long closing waits for a commit.
    ("session.timeout.ms", "1000"),
];

/// What a client has been told.
#[derive(Default)]
pub(super) struct Events {
    /// The last trouble with a connection, which explains a timeout.
    trouble: Mutex<Option<(Code, String)>>,
    /// Why the first message failed, of those that have a reason of their own if there is one.
    pub undelivered: Mutex<Option<KafkaError>>,
}

impl Events {
    pub fn explain(&self, action: impl Display, error: impl Display) -> BoxError {
        match &*lock(&self.trouble) {
            Some((_, trouble)) => format!("cannot {action}: {error}; earlier: {trouble}").into(),
            None => format!("cannot {action}: {error}").into(),
        }
    }

    fn is_refused(&self) -> bool {
        matches!(*lock(&self.trouble), Some((Code::Authentication, _)))
    }
}

impl ClientContext for Events {
    fn error(&self, error: KafkaError, reason: &str) {
        match error.rdkafka_error_code() {
            Some(Code::PartitionEOF) => return,
            // That all brokers are down says less than why the last one is.
            Some(Code::AllBrokersDown) | None => {}
            Some(code) => *lock(&self.trouble) = Some((code, reason.into())),
        }
        DefaultClientContext.error(error, reason);
    }
}

impl ConsumerContext for Events {}

impl ProducerContext for Events {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            let mut first = lock(&self.undelivered);
            if first.as_ref().is_none_or(is_consequence) {
                *first = Some(error.clone());
            }
        }
    }
}

/// Whether a message failed only because another did. Those are often reported first.
pub(super) fn is_consequence(error: &KafkaError) -> bool {
    matches!(
        error.rdkafka_error_code(),
        Some(Code::PurgeQueue | Code::PurgeInflight | Code::InvalidDifferentRecord | Code::State)
    )
}

impl Kafka {
    /// `fixed` comes before the user's settings, and those before `defaults`.
    pub(super) fn client<C: FromClientConfigAndContext<Events> + Send + 'static>(
        &self,
        host: &Host,
        defaults: &[(&str, &str)],
        fixed: &[(&str, &str)],
    ) -> Result<C, BoxError> {
        if let Some((name, why)) =
            RESERVED.iter().find(|(name, _)| self.settings.contains_key(*name))
        {
            return Err(format!("the Kafka property `{name}` cannot be set: {why}").into());
        }
        let own = self.settings.iter().map(|(name, value)| (&**name, &**value));
        let all = defaults.iter().copied().chain(own).chain(fixed.iter().copied());
        let config: ClientConfig = all.map(|(name, value)| (name.into(), value.into())).collect();
        // The client's threads inherit the CPUs of the one that makes it.
        let making =
            host.spawn("swiftrill-kafka", move || config.create_with_context(Events::default()))?;
        making.join().map_err(|_| "making a Kafka client panicked")?.map_err(without_secrets)
    }

    pub(super) fn consumer(
        &self,
        host: &Host,
        fixed: &[(&str, &str)],
    ) -> Result<Consumer, BoxError> {
        self.client(host, CONSUMER, fixed)
    }

    pub(super) fn resets_to_earliest(&self) -> bool {
        let reset = self.settings.get("auto.offset.reset").map(|it| it.to_ascii_lowercase());
        matches!(reset.as_deref(), Some("earliest" | "smallest" | "beginning"))
    }

    /// Waits for the cluster to tell how many partitions a topic has. `poll` serves the client's
    /// events.
    pub(super) fn await_topic(
        &self,
        client: &Client<Events>,
        topic: &str,
        mut poll: impl FnMut(),
    ) -> Result<i32, BoxError> {
        let began = Instant::now();
        loop {
            // Short waits notice a refused login soon, and they grow so that a slow answer counts.
            let waited = began.elapsed();
            let wait = (BRIEFLY + waited).min(self.timeout.saturating_sub(waited));
            let cause = match count_partitions(client, topic, wait) {
                Ok(count) => return Ok(count),
                Err(cause) => cause,
            };
            poll();
            let is_final = matches!(
                cause,
                Code::UnknownTopicOrPartition
                    | Code::TopicAuthorizationFailed
                    | Code::InvalidTopic
                    | Code::InvalidArgument
            );
            if is_final || client.context().is_refused() || began.elapsed() >= self.timeout {
                return Err(client
                    .context()
                    .explain(format_args!("find the topic `{topic}`"), cause));
            }
        }
    }
}

pub(super) fn count_partitions(
    client: &Client<Events>,
    topic: &str,
    timeout: Duration,
) -> Result<i32, Code> {
    let metadata = client.fetch_metadata(Some(topic), timeout);
    let metadata =
        metadata.map_err(|error| error.rdkafka_error_code().unwrap_or(Code::InvalidArgument))?;
    let found = metadata.topics().first().ok_or(Code::UnknownTopicOrPartition)?;
    found.error().map_or(Ok(found.partitions().len() as i32), |error| Err(error.into()))
}

/// rdkafka's own message for a bad property has its value in it.
fn without_secrets(error: KafkaError) -> BoxError {
    let message = match error {
        KafkaError::ClientConfig(_, cause, name, value) => {
            // Those messages may quote a part of the value, or leave out the quotation marks.
            let is_invalid = ["Invalid value", "Failed to parse"].map(|it| cause.starts_with(it));
            let cause = if is_invalid.contains(&true) {
                "Invalid value".into()
            } else {
                cause
                    .replace(&format!(" \"{value}\""), "")
                    .replace(&format!(" value {value} "), " ")
            };
            format!("the Kafka property `{name}` is refused: {cause}")
        }
        error => error.to_string(),
    };
    if message.contains("OpenSSL") || message.contains("No provider for SASL") {
        format!("{message}; TLS and SCRAM need the feature `ssl` of the crate rdkafka").into()
    } else {
        message.into()
    }
}
