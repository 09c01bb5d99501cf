//! The Kafka connectors, against librdkafka's mock cluster, which each test starts on loopback.
//!
//! The mock shows aborted messages to every reader, so it cannot prove the exactly-once sink.
//! `tests/connectors/write_ahead.rs` has a model for that, and `broker.rs` a test for a real broker.

mod broker;
mod cluster;
#[path = "../faults/process.rs"]
mod process;
mod reading;
mod rerun;
mod sales;
mod settings;
#[allow(dead_code, reason = "each test target uses a part of it")]
#[path = "../engine/support.rs"]
mod support;
#[cfg(target_os = "linux")]
mod threads;
#[path = "../connectors/waiting.rs"]
mod waiting;
mod writing;
