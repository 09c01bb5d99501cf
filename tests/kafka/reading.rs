//! The source: offsets, watermarks, outages and bad messages.

use crate::cluster::{Cluster, read};
use crate::support::{
    Outcome, assert_fails, assert_same, at, count_by_tens, durable, in_order, sorted, volatile,
    wait_until, without_hanging,
};
use crate::waiting::take;
use rdkafka::Offset;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use swiftrill::format::{Json, Text};
use swiftrill::kafka::{KafkaSource, Offsets};
use swiftrill::testing::{SimClock, SimDisk};
use swiftrill::{
    Collected, Config, Error, ErrorKind, Job, Restart, Running, Timestamp, Watermarks, millis, secs,
};

fn start<T: Send + 'static>(
    config: Config,
    source: KafkaSource<T>,
) -> Result<(Running, Collected<T>), Error> {
    let job = Job::new(config);
    let records = job.source("in", source).collect();
    Ok((job.start()?, records))
}

fn numbers(cluster: &Cluster) -> KafkaSource<i64> {
    cluster.kafka().source(["in"], Json)
}

fn read_all(source: KafkaSource<i64>) -> Result<Vec<i64>, Error> {
    let (running, numbers) = start(volatile(2), source.bounded())?;
    running.wait().map(|_| sorted(numbers.take()))
}

#[test]
fn a_bounded_read_keeps_its_end_across_a_stop_and_a_rescale() -> Outcome {
    let (cluster, disk) = (Cluster::new(&[("in", 4)]), SimDisk::new(0));
    (0..3).for_each(|partition| {
        cluster.produce("in", partition, (i64::from(partition)..30_000).step_by(3))
    });
    let (running, first) = start(durable(&disk, 3), numbers(&cluster).bounded())?;
    let mut all = take(&first, 1);
    running.stop()?;
    (0..4).for_each(|partition| cluster.produce("in", partition, [-1]));
    let (running, second) = start(durable(&disk, 2), numbers(&cluster).bounded())?;
    assert!(running.wait()?.finished);
    all.extend(first.take().into_iter().chain(second.take()));
    assert_same(&sorted(all), &(0..30_000).collect::<Vec<_>>(), "a rescale");
    Ok(())
}

#[test]
fn the_group_gets_the_offsets_of_checkpoints_and_a_new_job_can_start_there() -> Outcome {
    let cluster = Cluster::new(&[("in", 1)]);
    cluster.produce("in", 0, [1, 2]);
    let (running, seen) = start(durable(&SimDisk::new(0), 1), numbers(&cluster).group("sales"))?;
    take(&seen, 2);
    assert_eq!(cluster.committed("sales", "in", 0), Offset::Invalid);
    running.checkpoint()?;
    wait_until(|| cluster.committed("sales", "in", 0) == Offset::Offset(2));
    cluster.produce("in", 0, [3]);
    take(&seen, 1);
    running.stop()?;

    cluster.produce("in", 0, [4]);
    let from_group = |group| read_all(numbers(&cluster).group(group).start_at(Offsets::Committed));
    assert_eq!(from_group("sales")?, [4]);
    assert_eq!(from_group("new")?, [1, 2, 3, 4]);
    Ok(())
}

#[test]
fn the_latest_offsets_are_those_of_the_first_start() -> Outcome {
    let (cluster, disk) = (Cluster::new(&[("in", 1)]), SimDisk::new(0));
    let start = || start(durable(&disk, 1), numbers(&cluster).start_at(Offsets::Latest));
    cluster.produce("in", 0, [1]);
    start()?.0.stop()?;
    cluster.produce("in", 0, [2]);
    let (_running, seen) = start()?;
    assert_eq!(take(&seen, 1), [2]);
    // The mock finds no offset for any time.
    assert_eq!(read_all(numbers(&cluster).start_at(Offsets::Time(Timestamp::MAX)))?, [0; 0]);
    Ok(())
}

#[test]
fn a_restart_before_the_first_checkpoint_reads_from_where_the_job_started() -> Outcome {
    let cluster = Cluster::new(&[("in", 1), ("out", 1), ("progress", 1)]);
    cluster.produce("in", 0, [1]);
    let config = volatile(2).state_dir("state").disk(SimDisk::new(0)).checkpoint_every(secs(600));
    let job = Job::new(config.restart(Restart::after(millis(1))));
    let has_failed = Arc::new(AtomicBool::new(false));
    let numbers =
        job.source("in", numbers(&cluster).start_at(Offsets::Latest)).try_map(move |number| {
            if has_failed.swap(true, SeqCst) { Ok(number) } else { Err("once") }
        });
    let seen = numbers.clone().collect();
    numbers.sink("out", cluster.kafka().sink("out", Json).exactly_once("progress"));
    let running = job.start()?;
    cluster.produce("in", 0, [2]);
    assert_eq!(take(&seen, 1), [2]);
    running.stop()?;
    assert_eq!(read(&cluster.brokers, "out", 0), ["2"]);
    Ok(())
}

#[test]
fn partitions_that_were_added_since_the_checkpoint_are_read_from_their_start() -> Outcome {
    let (small, grown, disk) =
        (Cluster::new(&[("in", 1)]), Cluster::new(&[("in", 2)]), SimDisk::new(0));
    start(durable(&disk, 1), numbers(&small).start_at(Offsets::Latest))?.0.stop()?;
    grown.produce("in", 1, [7]);
    let (_running, seen) = start(durable(&disk, 2), numbers(&grown).start_at(Offsets::Latest))?;
    assert_eq!(take(&seen, 1), [7]);
    Ok(())
}

/// The mock cannot add partitions, so a cluster with three takes the place of one with two.
fn grow_while_running(processes: u32) -> Outcome<(Running, Collected<i64>, Cluster)> {
    let (small, grown) = (Cluster::new(&[("in", 2)]), Cluster::new(&[("in", 3)]));
    grown.produce("in", 2, [7]);
    grown.mock.broker_down(1)?;
    let kafka =
        small.kafka().set("bootstrap.servers", format!("{},{}", small.brokers, grown.brokers));
    let source = kafka.source(["in"], Json).split(0, processes).discover_every(millis(10));
    let (running, seen) = start(volatile(2), source)?;
    grown.mock.broker_up(1)?;
    Ok((running, seen, grown))
}

#[test]
fn a_partition_that_is_added_while_the_job_runs_is_read_from_its_start() -> Outcome {
    let (_running, seen, _cluster) = grow_while_running(1)?;
    assert_eq!(take(&seen, 1), [7]);
    Ok(())
}

#[test]
fn a_new_partition_that_would_move_keys_between_processes_fails_the_job() -> Outcome {
    let (running, _, _cluster) = grow_while_running(2)?;
    let error = without_hanging(|| running.wait()).unwrap_err().to_string();
    assert!(error.contains("the topic `in` has grown from 2 to 3 partitions"), "{error}");
    Ok(())
}

#[test]
fn a_start_that_would_move_keys_between_processes_is_refused() -> Outcome {
    let disk = SimDisk::new(0);
    let run = |partitions, index, count| {
        let cluster = Cluster::new(&[("in", partitions)]);
        start(durable(&disk, 1), numbers(&cluster).split(index, count))?.0.stop()
    };
    run(2, 0, 2)?;
    for (partitions, index, count) in [(2, 1, 2), (2, 0, 1), (2, 0, 3), (3, 0, 2)] {
        let error = run(partitions, index, count).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::IncompatibleState);
        assert!(error.to_string().contains("`in/0 in split(0, 2)`"), "{error}");
    }
    run(4, 0, 2)?;
    Ok(())
}

#[test]
fn topics_that_would_give_one_key_to_two_processes_are_refused() -> Outcome {
    let cluster = Cluster::new(&[("two", 2), ("three", 3), ("four", 4)]);
    let run = |topics, count| read_all(cluster.kafka().source(topics, Json).split(0, count));
    let error = run(["two", "three"], 2).unwrap_err().to_string();
    assert!(error.contains("`three` has 3 partitions and `two` has 2"), "{error}");
    run(["two", "four"], 2)?;
    run(["two", "three"], 1)?;
    Ok(())
}

#[test]
fn an_offset_that_retention_has_removed_is_an_error_unless_the_loss_is_accepted() -> Outcome {
    let (cluster, disk) = (Cluster::new(&[("in", 1)]), SimDisk::new(0));
    start(durable(&disk, 1), cluster.kafka().source(["in"], Text))?.0.stop()?;
    // The mock keeps 5 MiB.
    cluster.produce("in", 0, vec!["x".repeat(900_000); 7]);
    let outcome =
        start(durable(&disk, 1), cluster.kafka().source(["in"], Text)).and_then(|it| it.0.wait());
    let error = outcome.unwrap_err().to_string();
    assert!(
        error.contains("partition 0, offset 0: the partition no longer has this offset"),
        "{error}"
    );
    assert!(error.ends_with("repeats a log that was cut short"), "{error}");

    let lossy = cluster.kafka().set("auto.offset.reset", "earliest").source(["in"], Text);
    let (_running, seen) = start(durable(&disk, 1), lossy)?;
    assert_eq!(take(&seen, 1)[0].len(), 900_000);
    Ok(())
}

#[test]
fn each_partition_has_its_own_watermark() -> Outcome {
    let cluster = Cluster::new(&[("in", 2)]);
    cluster.produce("in", 0, [1, 25]);
    let job = Job::new(volatile(1));
    let timed = in_order(job.source("in", numbers(&cluster)));
    let (seen, (counts, late)) = (timed.clone().collect(), count_by_tens(timed));
    let _running = job.start()?;
    take(&seen, 2);
    cluster.produce("in", 1, [2, 15]);
    assert_eq!((take(&counts, 1), late.take()), (vec![(0, 2)], vec![]));
    Ok(())
}

#[test]
fn a_quiet_partition_goes_idle_but_not_while_its_broker_is_down() -> Outcome {
    let (cluster, clock) = (Cluster::new(&[("in", 2)]), SimClock::default());
    cluster.produce("in", 0, [1, 25]);
    let job = Job::new(volatile(1).clock(clock.clone()));
    let watermarks = Watermarks::out_of_order(Duration::ZERO).with_idleness(secs(5));
    let timed = job.source("in", numbers(&cluster)).event_time(|time| at(*time), watermarks);
    let (seen, (counts, _)) = (timed.clone().collect(), count_by_tens(timed));
    let running = job.start()?;
    take(&seen, 2);

    cluster.mock.broker_down(1)?;
    // An outage is noticed when a question has gone unanswered for a second.
    std::thread::sleep(millis(2500));
    clock.advance(secs(60));
    std::thread::sleep(millis(300));
    assert_eq!(counts.take(), []);

    cluster.mock.broker_up(1)?;
    assert_eq!(take(&counts, 1), [(0, 1)]);
    running.stop()?;
    Ok(())
}

#[test]
fn reading_goes_on_after_an_outage_and_a_stop_in_one_does_not_hang() -> Outcome {
    let cluster = Cluster::new(&[("in", 1)]);
    let (running, seen) = start(durable(&SimDisk::new(0), 1), numbers(&cluster).group("sales"))?;
    for number in 0..2 {
        cluster.produce("in", 0, [number]);
        assert_eq!(take(&seen, 1), [number]);
        cluster.mock.broker_down(1)?;
        running.checkpoint()?;
        cluster.mock.broker_up(1)?;
        let errors = [RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION];
        cluster.mock.request_errors(RDKafkaApiKey::Fetch, &errors);
    }
    cluster.mock.broker_down(1)?;
    assert_eq!(without_hanging(|| running.stop())?.records_read, 2);
    Ok(())
}

#[test]
fn each_kind_of_compression_is_written_and_read() -> Outcome {
    let cluster = Cluster::new(&[("in", 1)]);
    for codec in ["gzip", "snappy", "lz4", "zstd"] {
        let (job, kafka) = (Job::new(volatile(1)), cluster.kafka().set("compression.type", codec));
        job.iter("sevens", [7; 1_000]).sink("out", kafka.sink("in", Json));
        job.run()?;
    }
    assert_same(&read_all(numbers(&cluster))?, &[7; 4_000], "compression");
    Ok(())
}

#[test]
fn a_fetch_that_is_refused_fails_the_job() {
    let cluster = Cluster::new(&[("in", 1)]);
    cluster.produce("in", 0, [1]);
    let errors = [RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED];
    cluster.mock.request_errors(RDKafkaApiKey::Fetch, &errors);
    let error = read_all(numbers(&cluster)).unwrap_err().to_string();
    assert!(error.contains("Topic authorization failed"), "{error}");
}

#[test]
fn a_batch_with_a_wrong_checksum_fails_the_job() {
    let cluster = Cluster::new(&[("in", 1)]);
    cluster.produce_corrupt();
    let error = read_all(numbers(&cluster)).unwrap_err().to_string();
    assert!(error.contains("offset 0") && error.contains("BadMessage"), "{error}");
}

#[test]
fn an_undecodable_message_fails_the_job_or_becomes_a_dead_letter() -> Outcome {
    let cluster = Cluster::new(&[("in", 1)]);
    cluster.produce("in", 0, ["1", "x", "12345678", "2"]);
    cluster.send([BaseRecord::to("in").key("gone")]);
    let first = "topic `in`, partition 0, offset 1: expected value at column 1";
    assert_fails(
        read_all(numbers(&cluster)),
        ErrorKind::Operator,
        &format!("source `in` failed: {first}"),
    );

    let job = Job::new(volatile(1));
    let (good, dead) =
        job.source_with_dead_letters("in", numbers(&cluster).bounded().max_record_bytes(7));
    let (good, dead) = (good.collect(), dead.map(|it| it.to_string()).collect());
    job.run()?;
    assert_eq!(good.take(), [1, 2]);
    assert_eq!(
        dead.take(),
        [
            first,
            "topic `in`, partition 0, offset 2: the record is longer than `max_record_bytes`, which is 7",
            "topic `in`, partition 0, offset 4: it is a tombstone, which `Kafka::messages` can read",
        ]
    );
    Ok(())
}

#[test]
fn a_decoder_sees_the_whole_message_of_each_topic() -> Outcome {
    let cluster = Cluster::new(&[("a", 1), ("b", 2)]);
    let headers = OwnedHeaders::new().insert(Header { key: "trace", value: Some("t") });
    cluster.send([
        BaseRecord::to("a").key("k").payload("v").timestamp(1_500).headers(headers),
        BaseRecord::to("b").partition(1).timestamp(2_000),
    ]);
    let source = cluster.kafka().messages(["a", "b"], |it| {
        let parts = [it.key(), it.value(), it.header("trace")].map(|part| part.unwrap_or(b"-"));
        let (parts, time) = (String::from_utf8(parts.concat())?, it.time().ok_or("no time")?);
        Ok(format!("{}/{}@{} {parts} {time}", it.topic(), it.partition(), it.offset()))
    });
    let (running, seen) = start(volatile(2), source.bounded())?;
    running.wait()?;
    assert_eq!(
        sorted(seen.take()),
        ["a/0@0 kvt 1970-01-01T00:00:01.5Z", "b/1@0 --- 1970-01-01T00:00:02Z"]
    );
    Ok(())
}
