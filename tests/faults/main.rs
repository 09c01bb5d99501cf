//! What faults of the disk and of the process do to a job. `docs/durability.md` has the promises.

mod damage;
mod disk;
mod incremental;
#[cfg(all(unix, feature = "files"))]
mod kill;
#[allow(dead_code)]
#[path = "../engine/ledger.rs"]
mod ledger;
#[cfg(unix)]
mod machine;
mod numbers;
mod process;
mod simulation;
mod stored_files;
#[allow(dead_code)]
#[path = "../engine/support.rs"]
mod support;
mod tally;
mod values;
