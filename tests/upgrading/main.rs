//! A job that changes between runs, and what a restore and a compaction do for it.

#[allow(dead_code)]
#[path = "../engine/support.rs"]
mod support;

mod compaction;
mod every_kind;
mod expiring;
mod migration;
mod restore;
mod rig;
mod starts;
mod types;
mod unclaimed;
