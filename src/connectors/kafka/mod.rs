//! Kafka topics, in and out. It needs the feature `kafka`, which builds librdkafka.
//!
//! ```
//! use swiftrill::format::Json;
//! use swiftrill::kafka::Kafka;
//! use swiftrill::{Collected, Config, Job};
//!
//! # let cluster = rdkafka::mocking::MockCluster::new(1)?;
//! # cluster.create_topic("orders", 2, 1)?;
//! # let brokers = cluster.bootstrap_servers();
//! let kafka = Kafka::new(brokers);
//!
//! let job = Job::new(Config::new());
//! job.iter("cents", [350, 420]).sink("orders", kafka.sink("orders", Json));
//! job.run()?;
//!
//! let job = Job::new(Config::new());
//! let cents: Collected<u64> =
//!     job.source("orders", kafka.source(["orders"], Json).bounded()).collect();
//! job.run()?;
//! assert_eq!(cents.take().into_iter().sum::<u64>(), 770);
//! # Ok::<(), swiftrill::BoxError>(())
//! ```

mod client;
mod message;
mod producer;
mod reader;
mod session;
mod sink;
mod source;
mod split;
mod transactions;

pub use message::Message;
pub use sink::{ExactlyOnceSink, KafkaSink};
pub use source::{KafkaSource, Offsets};

use crate::BoxError;
use crate::format::{Decode, Encode};
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

/// How to reach a cluster. No connection is made before a job starts.
#[derive(Clone)]
#[must_use]
pub struct Kafka {
    settings: BTreeMap<String, String>,
    timeout: Duration,
}

impl Kafka {
    /// `brokers` is a list of `HOST:PORT`, separated by commas.
    pub fn new(brokers: impl Into<String>) -> Self {
        Kafka { settings: BTreeMap::new(), timeout: Duration::from_secs(10) }
            .set("bootstrap.servers", brokers)
    }

    /// Passes a property to librdkafka, such as `security.protocol` or `sasl.password`. Its value
    /// appears in no `Debug` output, and is left out of an error about it.
    ///
    /// The job does not start with a property that is unknown, or that the connector must control.
    /// `isolation.level`, `auto.offset.reset` and `enable.idempotence` can weaken its guarantees.
    pub fn set(mut self, property: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.insert(property.into(), value.into());
        self
    }

    /// How long a start, or the commit of a transaction, waits for each of the cluster's answers:
    /// 10 s by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        // librdkafka counts milliseconds in 32 bits.
        Kafka { timeout: timeout.min(Duration::from_millis(i32::MAX as u64)), ..self }
    }

    /// Reads the value of each message in `format`. A message with no value is undecodable.
    pub fn source<T>(
        &self,
        topics: impl IntoIterator<Item: Into<String>>,
        format: impl Decode<T>,
    ) -> KafkaSource<T> {
        self.messages(topics, move |message| {
            format.decode(
                message.value().ok_or("it is a tombstone, which `Kafka::messages` can read")?,
            )
        })
    }

    /// Reads each message through `decode`, which also sees its key, time and headers. An error
    /// makes the message [undecodable](crate::Undecodable).
    pub fn messages<T>(
        &self,
        topics: impl IntoIterator<Item: Into<String>>,
        decode: impl Fn(&Message<'_>) -> Result<T, BoxError> + Send + Sync + 'static,
    ) -> KafkaSource<T> {
        KafkaSource::new(self.clone(), topics.into_iter().map(Into::into).collect(), decode)
    }

    /// Writes each record in `format`, as the value of a message.
    pub fn sink<T>(&self, topic: impl Into<String>, format: impl Encode<T>) -> KafkaSink<T> {
        KafkaSink::new(self.clone(), topic.into(), format)
    }
}

/// It names the properties, and leaves out their values.
impl fmt::Debug for Kafka {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kafka").field("properties", &self.settings.keys()).finish_non_exhaustive()
    }
}
