//! Logs that change while the job is down. A second cluster takes the place of the first.

use crate::cluster::{Cluster, without_checksums};
use crate::support::{Outcome, durable, wait_until};
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr::RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT};
use swiftrill::format::Text;
use swiftrill::kafka::{KafkaSource, Offsets};
use swiftrill::testing::SimDisk;
use swiftrill::{Collected, Job, Running};

fn topic(values: &[&str]) -> Cluster {
    let cluster = Cluster::new(&[("in", 1)]);
    cluster.produce("in", 0, values);
    cluster
}

fn words(cluster: &Cluster) -> KafkaSource<String> {
    without_checksums(cluster.kafka()).source(["in"], Text)
}

fn lossy(cluster: &Cluster) -> KafkaSource<String> {
    cluster.kafka().set("auto.offset.reset", "earliest").source(["in"], Text)
}

fn start(disk: &SimDisk, source: KafkaSource<String>) -> Outcome<(Running, Collected<String>)> {
    let job = Job::new(durable(disk, 1));
    let seen = job.source("in", source).collect();
    Ok((job.start()?, seen))
}

fn read(disk: &SimDisk, source: KafkaSource<String>, count: usize) -> Outcome<Vec<String>> {
    let (running, seen) = start(disk, source)?;
    let mut all = Vec::new();
    wait_until(|| {
        all.extend(seen.take());
        all.len() >= count || running.has_ended()
    });
    running.stop()?;
    Ok(all)
}

#[track_caller]
fn assert_refused(disk: &SimDisk, source: KafkaSource<String>, cause: &str) {
    let outcome = start(disk, source).and_then(|(running, seen)| {
        wait_until(|| running.has_ended() || !seen.take().is_empty());
        Ok(running.stop()?)
    });
    let error = outcome.unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

fn refuse_fetches(cluster: &Cluster) {
    cluster.mock.request_errors(RDKafkaApiKey::Fetch, &[RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT; 100]);
}

/// The mock keeps 5 MiB, which is five of these.
fn produce_large(cluster: &Cluster, count: usize) {
    cluster.produce("in", 0, vec!["x".repeat(900_000); count]);
}

#[test]
fn a_topic_that_was_made_anew_fails_the_job_unless_it_may_start_over() -> Outcome {
    let (old, new, disk) = (topic(&["a", "b"]), topic(&["x", "y", "z"]), SimDisk::new(0));
    read(&disk, words(&old), 2)?;
    // A run that reads nothing passes on what it knows.
    read(&disk, words(&old), 0)?;
    assert_refused(&disk, words(&new), "offset 0: the partition is not the one that was read");
    assert_eq!(read(&disk, lossy(&new), 3)?, ["x", "y", "z"]);
    new.produce("in", 0, ["next"]);
    assert_eq!(read(&disk, words(&new), 1)?, ["next"]);
    Ok(())
}

#[test]
fn a_topic_that_was_made_anew_is_noticed_by_a_job_that_has_had_no_message() -> Outcome {
    let (old, new, disk) = (topic(&["a"]), topic(&["x", "y"]), SimDisk::new(0));
    let job = Job::new(durable(&disk, 1));
    job.source("in", words(&old).start_at(Offsets::Latest)).for_each(drop);
    let running = job.start()?;
    // Nothing shows when it has fetched the message before its start.
    std::thread::sleep(swiftrill::secs(2));
    running.stop()?;
    assert_refused(&disk, words(&new), "the partition is not the one that was read");
    Ok(())
}

#[test]
fn a_last_message_that_retention_has_removed_is_no_error() -> Outcome {
    let (cluster, disk) = (topic(&[]), SimDisk::new(0));
    produce_large(&cluster, 1);
    read(&disk, words(&cluster), 1)?;
    produce_large(&cluster, 5);
    assert_eq!(read(&disk, words(&cluster), 5)?.len(), 5);
    Ok(())
}

#[test]
fn a_last_message_that_compaction_has_removed_is_no_error() -> Outcome {
    let (old, compacted, disk) = (topic(&[]), topic(&[]), SimDisk::new(0));
    old.produce_compacted(0);
    old.produce("in", 0, ["a"]);
    read(&disk, words(&old), 2)?;
    compacted.produce_compacted(1);
    compacted.produce("in", 0, ["b"]);
    assert_eq!(read(&disk, words(&compacted), 1)?, ["b"]);
    Ok(())
}

#[test]
fn a_log_that_begins_earlier_than_it_did_is_another() -> Outcome {
    let (old, new, disk) = (topic(&["a"]), topic(&["x", "y"]), SimDisk::new(0));
    produce_large(&old, 6);
    refuse_fetches(&old);
    read(&disk, words(&old), 0)?;
    assert_refused(&disk, words(&new), "the partition is not the one that was read");
    assert_eq!(read(&disk, lossy(&new), 2)?, ["x", "y"]);
    Ok(())
}

#[test]
fn a_bounded_read_of_a_log_that_was_cut_short_fails_unless_the_loss_is_accepted() -> Outcome {
    let (old, short, disk) = (topic(&["a", "b", "c"]), topic(&["a"]), SimDisk::new(0));
    // Its fetches get nothing, so the checkpoint has only the end.
    refuse_fetches(&old);
    read(&disk, words(&old).bounded(), 0)?;
    let error = start(&disk, words(&short).bounded())?.0.wait().unwrap_err().to_string();
    assert!(
        error.contains("offset 1: the log ends here, and the read ends at offset 3"),
        "{error}"
    );
    assert!(start(&disk, lossy(&short).bounded())?.0.wait()?.finished);
    Ok(())
}

#[test]
fn a_bounded_read_ends_past_offsets_that_compaction_has_emptied() -> Outcome {
    let cluster = topic(&[]);
    cluster.produce_compacted(2);
    let (running, seen) = start(&SimDisk::new(0), words(&cluster).bounded())?;
    wait_until(|| running.has_ended());
    assert!(running.wait()?.finished);
    assert_eq!(seen.take(), ["7"]);
    Ok(())
}

#[test]
fn a_bounded_read_ends_past_a_transaction_marker() -> Outcome {
    let cluster = Cluster::new(&[("in", 1), ("progress", 1)]);
    let (job, kafka) = (Job::new(durable(&SimDisk::new(0), 1)), without_checksums(cluster.kafka()));
    job.iter("words", ["a"]).sink("out", kafka.sink("in", Text).exactly_once("progress"));
    job.run()?;
    let (running, seen) = start(&SimDisk::new(0), words(&cluster).bounded())?;
    wait_until(|| running.has_ended());
    assert!(running.wait()?.finished);
    assert_eq!(seen.take(), ["a"]);
    Ok(())
}

#[test]
fn a_new_log_with_no_message_at_the_last_offset_is_noticed_by_the_one_before() -> Outcome {
    let (old, new, disk) = (topic(&["a", "b"]), topic(&[]), SimDisk::new(0));
    read(&disk, words(&old), 2)?;
    new.produce_compacted(1);
    new.produce("in", 0, ["z"]);
    assert_refused(&disk, words(&new), "offset 0: the partition is not the one that was read");
    Ok(())
}
