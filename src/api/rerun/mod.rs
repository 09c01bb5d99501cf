//! Runs a job offline, on a virtual clock: again from a checkpoint, or over substituted sources.
//!
//! The job is built as always, and runs on the usual workers. Only its ends are exchanged, as they
//! are added to it.

mod backtest;
mod comparison;
mod recorded;
mod session;
mod stand_ins;
mod tape;

pub use backtest::Backtest;
pub use comparison::Comparison;
pub use recorded::Rerun;
pub(super) use stand_ins::StandIns;
