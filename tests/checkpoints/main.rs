//! The schedule, retention, holds, savepoints and starting points, through the public API.

mod backups;
mod crashes;
#[allow(dead_code)]
#[path = "../dataflow/feed.rs"]
mod feed;
#[allow(dead_code)]
#[path = "../engine/ledger.rs"]
mod ledger;
mod output;
mod retention;
mod savepoints;
mod schedule;
mod starting;
#[allow(dead_code)]
#[path = "../engine/support.rs"]
mod support;
mod till;
mod watched;
