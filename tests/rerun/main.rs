//! Re-execution and backtests. `docs/rerun.md` has the promises.

mod backtest;
mod clock;
#[allow(dead_code)]
#[path = "../faults/simulation/event.rs"]
mod event;
#[allow(dead_code)]
#[path = "../faults/simulation/functions.rs"]
mod functions;
mod history;
#[path = "../faults/numbers.rs"]
mod numbers;
mod output;
mod property;
mod rig;
mod sources;
#[allow(dead_code)]
#[path = "../faults/simulation/stages.rs"]
mod stages;
#[allow(dead_code)]
#[path = "../engine/support.rs"]
mod support;
