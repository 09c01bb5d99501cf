//! A mock cluster, and plain clients with which to fill and inspect it.

use crate::support::wait_until;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use std::fmt::Display;
use std::io::{Read, Write};
use std::net::TcpStream;
use swiftrill::kafka::Kafka;
use swiftrill::{millis, secs};

pub struct Cluster {
    pub mock: MockCluster<'static, DefaultProducerContext>,
    pub brokers: String,
}

impl Cluster {
    /// It has one broker, and these topics with their numbers of partitions.
    pub fn new(topics: &[(&str, i32)]) -> Self {
        let mock = MockCluster::new(1).unwrap();
        topics
            .iter()
            .for_each(|(topic, partitions)| mock.create_topic(topic, *partitions, 1).unwrap());
        Cluster { brokers: mock.bootstrap_servers(), mock }
    }

    pub fn kafka(&self) -> Kafka {
        Kafka::new(&self.brokers).set("reconnect.backoff.max.ms", "100")
    }

    pub fn send<'a>(&self, messages: impl IntoIterator<Item = BaseRecord<'a, str, str>>) {
        let producer: BaseProducer = config(&self.brokers).create().unwrap();
        messages.into_iter().for_each(|message| producer.send(message).map_err(|it| it.0).unwrap());
        wait_until(|| {
            producer.poll(millis(1));
            producer.in_flight_count() == 0
        });
    }

    pub fn produce(&self, topic: &str, partition: i32, values: impl IntoIterator<Item: Display>) {
        let values: Vec<_> = values.into_iter().map(|value| value.to_string()).collect();
        self.send(
            values.iter().map(|value| BaseRecord::to(topic).partition(partition).payload(&**value)),
        );
    }

    /// Writes the value `7` to partition 0 of `in`, with a wrong checksum. No client would.
    pub fn produce_corrupt(&self) {
        let sized = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
        let (one, no_producer, record) = ([0, 0, 0, 1], [0xff; 14], [14, 0, 0, 0, 1, 2, b'7', 0]);
        // The leader's epoch and version 2. The checksum, the flags and the times are zero.
        let batch = [&[0, 0, 0, 0, 2][..], &[0; 26], &no_producer, &one, &record].concat();
        let records = sized(&[&[0; 8][..], &sized(&batch)].concat());
        // Version 3 of Produce, with no client id or transaction, `acks=1` and a timeout.
        let head = [0, 0, 0, 3, 0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, 0, 1, 0, 0, 0xff, 0xff];
        let request = [&head[..], &one, b"\0\x02in", &one, &[0; 4], &records].concat();
        let mut broker = TcpStream::connect(&self.brokers).unwrap();
        broker.write_all(&sized(&request)).unwrap();
        broker.read_exact(&mut [0; 4]).unwrap();
    }

    pub fn committed(&self, group: &str, topic: &str, partition: i32) -> Offset {
        let consumer: BaseConsumer = config(&self.brokers).set("group.id", group).create().unwrap();
        let mut asked = TopicPartitionList::new();
        asked.add_partition(topic, partition);
        consumer.committed_offsets(asked, secs(30)).unwrap().elements()[0].offset()
    }
}

/// The mock leaves out the checksum of the batch that ends a transaction.
pub fn without_checksums(kafka: Kafka) -> Kafka {
    kafka.set("check.crcs", "false")
}

pub fn config(brokers: &str) -> ClientConfig {
    ClientConfig::new().set("bootstrap.servers", brokers).clone()
}

/// The values in one partition.
pub fn read(brokers: &str, topic: &str, partition: i32) -> Vec<String> {
    let mut config = config(brokers);
    config
        .set("group.id", "reader")
        .set("enable.partition.eof", "true")
        .set("enable.auto.commit", "false");
    let consumer: BaseConsumer = config.set("fetch.wait.max.ms", "10").create().unwrap();
    let mut assignment = TopicPartitionList::new();
    assignment.add_partition_offset(topic, partition, Offset::Beginning).unwrap();
    consumer.assign(&assignment).unwrap();
    let mut values = Vec::new();
    loop {
        match consumer.poll(secs(60)).unwrap() {
            Ok(message) => values.push(message.payload_view::<str>().unwrap().unwrap().into()),
            Err(KafkaError::PartitionEOF(_)) => return values,
            Err(error) => panic!("{error}"),
        }
    }
}
