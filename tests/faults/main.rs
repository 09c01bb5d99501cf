//! What faults of the disk and of the process do to a job. `docs/durability.md` has the promises.

mod damage;
mod disk;
mod incremental;
mod journal;
#[cfg(all(unix, feature = "files"))]
mod kill;
#[allow(dead_code)]
#[path = "../engine/ledger.rs"]
mod ledger;
#[cfg(unix)]
mod machine;
mod numbers;
#[cfg(unix)]
mod poison;
#[cfg_attr(not(feature = "files"), allow(dead_code))]
mod process;
mod seeds;
mod simulation;
mod stored_files;
#[allow(dead_code)]
#[path = "../engine/support.rs"]
mod support;
mod tally;
mod values;
