//! Settings that are wrong, and secrets.

use crate::cluster::Cluster;
use crate::support::{Outcome, durable, volatile};
use swiftrill::format::{Json, Text};
use swiftrill::kafka::{Kafka, KafkaSource, Offsets};
use swiftrill::testing::SimDisk;
use swiftrill::{Job, millis, secs};

const SECRET: &str = "hunter2";

#[track_caller]
fn assert_refused(source: KafkaSource<String>, cause: &str) {
    let job = Job::new(volatile(1));
    job.source("in", source).for_each(drop);
    let error = job.start().unwrap_err().to_string();
    assert!(error.contains(cause) && !error.contains(SECRET), "{error}");
}

#[test]
fn a_wrong_setting_stops_the_start_and_shows_no_secret() {
    let cluster = Cluster::new(&[("in", 1)]);
    let with = |property| cluster.kafka().set(property, SECRET).source(["in"], Text);
    assert_refused(
        with("sasl.pasword"),
        "`sasl.pasword` is refused: No such configuration property",
    );
    assert_refused(with("security.protocol"), "`security.protocol` is refused: Invalid value");
    for (property, value) in [
        ("sasl.mechanism", format!(" PLAIN {SECRET}")),
        ("debug", format!("broker,{SECRET}")),
        ("security.protocol", SECRET.repeat(100)),
    ] {
        let source = cluster.kafka().set(property, value).source(["in"], Text);
        assert_refused(source, &format!("`{property}` is refused: Invalid value"));
    }
    assert_refused(with("enable.auto.commit"), "`enable.auto.commit` cannot be set");
    assert_refused(with("sasl.password").split(2, 2), "there is no split(2, 2)");
    assert_refused(with("sasl.password").start_at(Offsets::Committed), "has no `group`");
    assert_refused(cluster.kafka().source([""; 0], Text), "it has no topic");
    assert_refused(
        cluster.kafka().source(["missing"], Text),
        "cannot find the topic `missing`: UnknownTopic",
    );
}

#[test]
fn a_cluster_that_is_down_or_refuses_the_login_stops_the_start_with_the_reason() {
    let cluster = Cluster::new(&[("in", 1)]);
    let kafka = cluster.kafka().timeout(millis(500)).set("sasl.password", SECRET);
    assert!(!format!("{kafka:#?}").contains(SECRET));
    let login = [
        ("security.protocol", "sasl_plaintext"),
        ("sasl.mechanism", "PLAIN"),
        ("sasl.username", "me"),
    ];
    let login: Kafka =
        login.into_iter().fold(kafka.clone(), |kafka, (name, value)| kafka.set(name, value));
    assert_refused(login.source(["in"], Text), "SASL");
    cluster.mock.broker_down(1).unwrap();
    assert_refused(kafka.source(["in"], Text), "Connection refused");
}

#[test]
fn a_start_waits_for_a_slow_answer_as_long_as_it_is_told() -> Outcome {
    let cluster = Cluster::new(&[("out", 1)]);
    cluster.mock.broker_round_trip_time(1, millis(1_100))?;
    let job = Job::new(volatile(1));
    job.iter("in", [0; 0]).sink("out", cluster.kafka().timeout(secs(20)).sink("out", Json));
    job.run()?;
    Ok(())
}

#[test]
fn a_sink_does_not_start_without_its_topics() {
    let cluster = Cluster::new(&[("out", 1)]);
    let job = Job::new(durable(&SimDisk::new(0), 1));
    job.iter("in", [1]).sink("out", cluster.kafka().sink("out", Json).exactly_once("progress"));
    let error = job.run().unwrap_err().to_string();
    assert!(error.contains("cannot find the topic `progress`"), "{error}");
}
