//! Re-execution of a job that reads a topic.

use crate::cluster::{Cluster, config};
use crate::support::{Outcome, durable, wait_until};
use crate::waiting::take;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::RDKafkaErrorCode::GroupAuthorizationFailed;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr::*};
use rdkafka::{Offset, TopicPartitionList};
use swiftrill::format::Json;
use swiftrill::kafka::Offsets;
use swiftrill::offline::Rerun;
use swiftrill::testing::SimDisk;
use swiftrill::{Collected, Job, secs};

fn totals(cluster: &Cluster, job: &Job) -> Collected<u64> {
    let source = cluster.kafka().source(["in"], Json).group("sales").start_at(Offsets::Latest);
    let totals = job.source("in", source).key_by(|_: &u64| ()).sum("total", |number| *number);
    totals.map(|((), total)| total).collect()
}

/// The job reads 1 and then 2, with a checkpoint after each, and neither of the messages around.
fn record() -> Outcome<(Cluster, SimDisk, u64)> {
    let (cluster, disk) = (Cluster::new(&[("in", 1)]), SimDisk::new(0));
    cluster.produce("in", 0, [100]);
    let job = Job::new(durable(&disk, 1));
    let (seen, running) = (totals(&cluster, &job), job.start()?);
    cluster.produce("in", 0, [1]);
    take(&seen, 1);
    let first = running.checkpoint()?;
    cluster.produce("in", 0, [2]);
    take(&seen, 1);
    running.stop()?;
    wait_until(|| cluster.committed("sales", "in", 0) == Offset::Offset(3));
    cluster.produce("in", 0, [1_000]);
    Ok((cluster, disk, first))
}

#[test]
fn a_re_execution_from_empty_state_begins_where_the_job_did() -> Outcome {
    let (cluster, disk, _) = record()?;
    let (comparison, seen) = Rerun::new(durable(&disk, 1)).run(|job| totals(&cluster, job))?;
    assert_eq!(seen.take(), [1, 3]);
    assert!(comparison.is_equal(), "{comparison}");
    Ok(())
}

#[test]
fn a_re_execution_neither_commits_nor_joins_the_group() -> Outcome {
    let (cluster, disk, first) = record()?;
    // The first request of each kind takes its refusal away.
    for request in [RDKafkaApiKey::OffsetCommit, RDKafkaApiKey::JoinGroup] {
        cluster.mock.request_errors(request, &[RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED]);
    }
    let rerun = Rerun::new(durable(&disk, 1)).from(first);
    let (comparison, seen) = rerun.run(|job| totals(&cluster, job))?;
    assert_eq!(seen.take(), [3]);
    assert!(comparison.is_equal(), "{comparison}");

    let member: BaseConsumer = config(&cluster.brokers).set("group.id", "sales").create()?;
    let mut offsets = TopicPartitionList::new();
    offsets.add_partition_offset("in", 0, Offset::Offset(0))?;
    let commit = member.commit(&offsets, CommitMode::Sync).unwrap_err();
    member.subscribe(&["in"])?;
    let join = member.poll(secs(30)).ok_or("the join was not refused")?.unwrap_err();
    assert_eq!(
        [commit, join].map(|it| it.rdkafka_error_code()),
        [Some(GroupAuthorizationFailed); 2]
    );
    assert_eq!(cluster.committed("sales", "in", 0), Offset::Offset(3));
    Ok(())
}
