//! The source and sink traits, and the connectors other than files and Kafka.
//!
//! Every server is started by its test, on loopback.

mod batching;
mod discovery;
#[allow(dead_code, reason = "each test target uses a part of it")]
#[path = "../engine/support.rs"]
mod support;
#[cfg(feature = "tcp")]
mod tcp;
mod threaded;
#[cfg(feature = "tcp")]
mod waiting;
mod write_ahead;
