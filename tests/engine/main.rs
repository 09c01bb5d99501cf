//! The engine's promises, tested through its public API.
//!
//! Seeded tests name the seed that failed. `SWIFTRILL_SOAK=100` runs a hundred times as many seeds.

mod backpressure;
mod connect;
mod failures;
mod ledger;
mod limits;
mod mistakes;
mod partitions;
#[cfg(target_os = "linux")]
mod placement;
mod promptness;
mod pushed;
mod restart;
mod slicing;
mod stored;
mod support;
mod timers;
