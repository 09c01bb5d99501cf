//! What only a real broker can show. It makes three topics of its own there, and deletes them.
//!
//! ```sh
//! KAFKA_BOOTSTRAP=localhost:9092 cargo test --features kafka --test kafka -- --ignored
//! ```

use crate::cluster::config;
use crate::sales::{PARTITIONS, Part, as_child};
use crate::support::{Outcome, assert_same};
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use std::time::SystemTime;

#[test]
#[ignore = "needs a Kafka broker in KAFKA_BOOTSTRAP"]
fn each_sale_appears_exactly_once_through_kills() -> Outcome {
    if let Some(outcome) = as_child() {
        return outcome;
    }
    let brokers =
        std::env::var("KAFKA_BOOTSTRAP").map_err(|_| "set KAFKA_BOOTSTRAP to HOST:PORT")?;
    let prefix = format!("swiftrill-test-{}", SystemTime::UNIX_EPOCH.elapsed()?.as_millis());
    let part = Part::new(&brokers, &prefix, true);
    let names = ["orders", "sales", "progress"].map(|name| part.topic(name));
    let topic = |index: usize, partitions| {
        NewTopic::new(&names[index], partitions, TopicReplication::Fixed(-1))
    };
    let topics = [topic(0, PARTITIONS), topic(1, 1), topic(2, 1).set("cleanup.policy", "compact")];

    let admin: AdminClient<DefaultClientContext> = config(&brokers).create()?;
    let (runtime, options) = (tokio::runtime::Runtime::new()?, AdminOptions::new());
    for made in runtime.block_on(admin.create_topics(&topics, &options))? {
        made.map_err(|(topic, code)| format!("cannot create {topic}: {code}"))?;
    }
    let outcome = part.run_through_kills();
    runtime.block_on(admin.delete_topics(&names.each_ref().map(String::as_str), &options))?;
    let (sales, expected) = outcome?;
    assert_same(&sales, &expected, "kills");
    Ok(())
}
