//! A job leaves no thread behind, however it ends. It has a process to itself, to count them.

use crate::cluster::Cluster;
use crate::process::{passes, role, this_test};
use crate::support::{Outcome, durable, wait_until};
use swiftrill::Job;
use swiftrill::format::Text;
use swiftrill::testing::SimDisk;

fn threads() -> usize {
    std::fs::read_dir("/proc/self/task").unwrap().count()
}

#[test]
fn a_job_that_fails_while_the_brokers_are_down_ends_its_threads() -> Outcome {
    if role().is_none() {
        passes(&mut this_test(&[], "alone"));
        return Ok(());
    }
    let cluster = Cluster::new(&[("in", 2), ("out", 1), ("progress", 1)]);
    let (kafka, before) = (cluster.kafka(), threads());
    let job = Job::new(durable(&SimDisk::new(0), 2));
    let (input, words) = job.volatile_input("words");
    job.source("in", kafka.source(["in"], Text).group("readers"))
        .sink("copy", kafka.sink("out", Text).exactly_once("progress"));
    words
        .try_map(|word| if word == "crash" { Err(word) } else { Ok(word) })
        .sink("out", kafka.sink("out", Text));
    let running = job.start()?;

    cluster.mock.broker_down(1)?;
    running.checkpoint()?;
    input.push("unsent")?;
    std::thread::sleep(swiftrill::millis(300));
    input.push("crash")?;
    running.wait().unwrap_err();
    wait_until(|| threads() <= before);
    Ok(())
}
