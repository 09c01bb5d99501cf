//! State with a time to live, on a virtual clock.

#[allow(dead_code)]
#[path = "../dataflow/rig.rs"]
mod rig;
#[allow(dead_code)]
#[path = "../engine/support.rs"]
mod support;

mod changes;
mod costs;
mod mistakes;
mod model;
mod scenarios;
