//! What faults of the disk and of the process do to a job. `docs/durability.md` has the promises.

mod incremental;
#[allow(dead_code)]
#[path = "../engine/ledger.rs"]
mod ledger;
mod numbers;
mod process;
mod simulation;
mod stored_files;
#[allow(dead_code)]
#[path = "../engine/support.rs"]
mod support;
