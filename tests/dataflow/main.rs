//! Time, partitioning, state without a key, loops and requests, on a virtual clock.

#[allow(dead_code)]
#[path = "../engine/support.rs"]
mod support;

mod accumulators;
mod async_io;
mod batch;
mod broadcast;
mod combinations;
mod feed;
mod functions;
mod iteration;
mod operator_state;
mod partitioning;
mod processing_time;
mod rig;
mod topologies;
mod watermarks;
