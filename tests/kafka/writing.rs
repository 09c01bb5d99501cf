//! The sinks.

use crate::cluster::{Cluster, read, without_checksums};
use crate::support::{Outcome, assert_same, durable, volatile, wait_until, without_hanging};
use crate::waiting::taken_by_stalled;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr::*};
use swiftrill::format::Text;
use swiftrill::kafka::KafkaSink;
use swiftrill::testing::SimDisk;
use swiftrill::{Config, Error, Input, Job, Running, Sink};

fn start(
    config: Config,
    sink: impl Sink<&'static str>,
) -> Result<(Input<&'static str>, Running), Error> {
    let job = Job::new(config);
    let (input, words) = job.volatile_input("in");
    words.try_map(|word| if word == "crash" { Err(word) } else { Ok(word) }).sink("out", sink);
    Ok((input, job.start()?))
}

fn words(cluster: &Cluster) -> KafkaSink<&'static str> {
    without_checksums(cluster.kafka()).sink("out", Text)
}

#[test]
fn a_key_has_the_java_clients_partition_and_keeps_its_order_through_retries() -> Outcome {
    let cluster = Cluster::new(&[("out", 4)]);
    let errors =
        [RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS, RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION];
    cluster.mock.request_errors(RDKafkaApiKey::Produce, &errors);
    let kafka = cluster.kafka().set("queue.buffering.max.messages", "1000");
    let job = Job::new(volatile(1));
    job.iter("in", 0..20_000)
        .sink("out", kafka.sink("out", Text).key(|_, key| key.extend(b"kafka")));
    job.run()?;
    // Murmur2 of that key is 0xd067cf64.
    let expected: Vec<_> = (0..20_000).map(|number| number.to_string()).collect();
    assert_same(&read(&cluster.brokers, "out", 0), &expected, "retries");
    Ok(())
}

#[test]
fn a_checkpoint_waits_out_an_outage_and_a_crash_in_one_does_not() -> Outcome {
    let (cluster, disk) = (Cluster::new(&[("out", 1)]), SimDisk::new(0));
    let (input, running) = start(durable(&disk, 1), words(&cluster))?;
    cluster.mock.broker_down(1)?;
    input.push("one")?;
    let checkpoint = std::thread::scope(|scope| {
        let waiting = scope.spawn(|| running.checkpoint());
        std::thread::sleep(swiftrill::millis(100));
        let was_waiting = !waiting.is_finished();
        cluster.mock.broker_up(1).unwrap();
        assert!(was_waiting);
        waiting.join().unwrap()
    })?;
    assert_eq!(read(&cluster.brokers, "out", 0), ["one"]);

    cluster.mock.broker_down(1)?;
    input.push("two")?;
    input.push("crash")?;
    without_hanging(|| running.wait().unwrap_err());
    cluster.mock.broker_up(1)?;
    let (input, running) = start(durable(&disk, 2), words(&cluster))?;
    input.push("two")?;
    assert_eq!(running.stop()?.restored, Some(checkpoint));
    assert_eq!(read(&cluster.brokers, "out", 0), ["one", "two"]);
    Ok(())
}

#[test]
fn a_message_that_the_broker_refuses_fails_the_job() -> Outcome {
    let cluster = Cluster::new(&[("out", 1)]);
    cluster.mock.request_errors(RDKafkaApiKey::Produce, &[RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE]);
    let (input, running) = start(volatile(1), words(&cluster))?;
    input.push("one")?;
    let error = running.stop().unwrap_err().to_string();
    assert!(
        error.contains("cannot write to the topic `out`") && error.contains("too large"),
        "{error}"
    );
    Ok(())
}

#[test]
fn output_appears_with_its_checkpoint_and_no_restart_repeats_it() -> Outcome {
    let (cluster, disk) = (Cluster::new(&[("out", 1), ("progress", 1)]), SimDisk::new(0));
    let start = |workers| start(durable(&disk, workers), words(&cluster).exactly_once("progress"));
    let (input, running) = start(1)?;
    input.push("one")?;
    running.checkpoint()?;
    input.push("two")?;
    input.push("crash")?;
    running.wait().unwrap_err();
    assert_eq!(read(&cluster.brokers, "out", 0), ["one"]);

    // Other sinks have used the topic since.
    cluster.produce("progress", 0, 0..3_000);
    let (input, running) = start(2)?;
    input.push("two")?;
    running.stop()?;
    assert_eq!(read(&cluster.brokers, "out", 0), ["one", "two"]);
    Ok(())
}

#[test]
fn a_restart_commits_what_the_checkpoint_holds_and_the_brokers_refused() -> Outcome {
    let (cluster, disk) = (Cluster::new(&[("out", 1), ("progress", 1)]), SimDisk::new(0));
    let start = || start(durable(&disk, 1), words(&cluster).exactly_once("progress"));
    let refuse = |times| {
        cluster
            .mock
            .request_errors(RDKafkaApiKey::Produce, &vec![RD_KAFKA_RESP_ERR_INVALID_RECORD; times]);
    };
    let (input, running) = start()?;
    refuse(1);
    input.push("one")?;
    running.checkpoint()?;
    refuse(2);
    cluster.mock.request_errors(RDKafkaApiKey::Produce, &[RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE]);
    input.push("two")?;
    let error = running.stop().unwrap_err().to_string();
    assert!(error.contains("gave up after 3 attempts"), "{error}");
    assert!(error.contains("InvalidRecord") && error.contains("too large"), "{error}");
    assert_eq!(read(&cluster.brokers, "out", 0), ["one"]);

    start()?.1.stop()?;
    assert_eq!(read(&cluster.brokers, "out", 0), ["one", "two"]);
    Ok(())
}

#[test]
fn a_message_that_could_never_be_sent_stays_out_of_the_checkpoint() -> Outcome {
    let (cluster, disk) = (Cluster::new(&[("out", 1), ("progress", 1)]), SimDisk::new(0));
    let kafka = without_checksums(cluster.kafka()).set("message.max.bytes", "1000");
    let start = || start(durable(&disk, 1), kafka.sink("out", Text).exactly_once("progress"));
    let (input, running) = start()?;
    input.push("x".repeat(868).leak())?;
    running.checkpoint()?;
    input.push("x".repeat(869).leak())?;
    wait_until(|| running.has_ended());
    let error = running.stop().unwrap_err().to_string();
    assert!(
        error.ends_with("a message takes 1001 bytes, and `message.max.bytes` is 1000"),
        "{error}"
    );
    start()?.1.stop()?;
    assert_eq!(read(&cluster.brokers, "out", 0).len(), 1);
    Ok(())
}

#[test]
fn the_sink_holds_the_job_back_by_bytes() {
    let (cluster, produce) = (Cluster::new(&[("out", 1)]), RDKafkaApiKey::Produce);
    cluster.mock.request_errors(produce, &[RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS; 1_000]);
    let sink = cluster.kafka().sink("out", Text);
    let taken = taken_by_stalled(sink, || cluster.mock.clear_request_errors(produce));
    // The batch under way, the one that waits and the engine can each have a step's 1,536 records.
    assert!(taken < 6_000, "{taken}");
}

#[test]
fn output_that_the_topic_refuses_can_be_diverted_to_another() -> Outcome {
    let cluster = Cluster::new(&[("out", 1), ("refused", 1), ("progress", 1)]);
    let disk = SimDisk::new(0);
    let start = |sink: KafkaSink<_>| start(durable(&disk, 1), sink.exactly_once("progress"));
    let (input, running) = start(words(&cluster))?;
    input.push("one")?;
    running.checkpoint()?;
    // For three attempts and the next start.
    let refusals = [RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE; 4];
    cluster.mock.request_errors(RDKafkaApiKey::Produce, &refusals);
    input.push("two")?;
    running.stop().unwrap_err();
    let error = start(words(&cluster)).err().unwrap().to_string();
    assert!(error.contains("too large") && error.contains("`max.message.bytes`"), "{error}");
    let run = &error.split_once("`KafkaSink::divert(\"").unwrap().1[..32];

    for word in ["three", "four"] {
        let (input, running) = start(words(&cluster).divert(run, "refused"))?;
        input.push(word)?;
        running.stop()?;
    }
    assert_eq!(read(&cluster.brokers, "out", 0), ["one", "three", "four"]);
    assert_eq!(read(&cluster.brokers, "refused", 0), ["two"]);
    Ok(())
}

#[test]
fn a_refusal_is_named_although_the_rest_of_the_transaction_fails_first() -> Outcome {
    // With small batches many wait behind the refused one, and with a short queue more is being sent.
    for (property, value) in [("batch.num.messages", "10"), ("queue.buffering.max.messages", "10")]
    {
        let (cluster, disk) = (Cluster::new(&[("out", 4), ("progress", 1)]), SimDisk::new(0));
        let start = || {
            let kafka = without_checksums(cluster.kafka()).set(property, value);
            start(durable(&disk, 1), kafka.sink("out", Text).exactly_once("progress"))
        };
        let (input, running) = start()?;
        let refusals = [RD_KAFKA_RESP_ERR_INVALID_RECORD; 1000];
        cluster.mock.request_errors(RDKafkaApiKey::Produce, &refusals);
        (0..20_000).try_for_each(|_| input.push("word").map(drop))?;
        for error in [running.stop().unwrap_err(), start().err().unwrap()] {
            let error = error.to_string();
            assert!(error.contains("InvalidRecord") && error.contains("divert"), "{error}");
        }
    }
    Ok(())
}
