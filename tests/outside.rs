//! The file, TCP, Kafka and database connectors need nothing that a user does not have.
//!
//! The compiler is the judge: their own source, with the helpers that they share, is built here as
//! another crate, where `crate::` holds only what the library exports.

#![allow(dead_code, reason = "it is enough that they compile")]

use swiftrill::*;

#[path = "../src/connectors"]
#[allow(unused_imports, reason = "nothing here uses what they export")]
mod connectors {
    use swiftrill::format;

    mod background;
    mod batching;
    mod encoding;
    pub mod files;
    mod json;
    mod kafka;
    mod outlet;
    mod tcp;
    mod write_ahead;
}

#[test]
fn a_copy_of_a_connector_runs_outside_the_library() -> Result<(), BoxError> {
    let dir = tempfile::tempdir()?;
    std::fs::write(dir.path().join("in.txt"), "one\ntwo\n")?;
    let job = Job::new(Config::new());
    let lines = job.source("in", connectors::files::Lines::from_files([&dir])).collect();
    job.run()?;
    assert_eq!(lines.take(), ["one", "two"]);
    Ok(())
}
