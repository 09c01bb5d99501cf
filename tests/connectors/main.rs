//! The source and sink traits, and the connectors other than files.
//!
//! Every server is started by its test, on loopback. Tests that need another are ignored.

mod discovery;
#[allow(dead_code, reason = "each test target uses a part of it")]
#[path = "../engine/support.rs"]
mod support;
mod threaded;
