//! Triggers, evictors, window shapes and window functions, through the public API.

mod calendar;
mod functions;
mod mistakes;
mod model;
mod processing_time;
mod properties;
mod script;
mod sessions;
#[allow(dead_code)]
#[path = "../engine/support.rs"]
mod support;
mod triggers;
