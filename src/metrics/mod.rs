//! What a job is doing, as plain values, and what is wrong with it, in sentences.
//!
//! Every job records its figures. [`Metrics`] reads them, and `docs/metrics.md` says what each means.

mod cells;
mod checkpoints;
mod handle;
mod histogram;
mod history;
mod keys;
mod ledger;
mod meter;
mod plan;
mod prometheus;
mod registry;
mod snapshot;
mod text;
mod user;

pub use crate::diagnosis::{Diagnosis, Fault};
pub use checkpoints::{Checkpoint, Checkpoints, Outcome};
pub use handle::Metrics;
pub use histogram::{Bucket, Histogram};
pub use plan::Plan;
pub use prometheus::PROMETHEUS_CONTENT_TYPE;
pub use snapshot::{
    Figures, HotKey, Instance, LongStep, Named, Operator, OperatorKind, Partition, Snapshot, State,
    Worker,
};
pub use user::{Counter, Gauge};

pub(crate) use cells::{Nanos, Timer};
pub(crate) use history::{History, Size};
pub(crate) use ledger::Stage;
pub(crate) use meter::{Census, Meter, Role, WorkerMeter};
pub(crate) use registry::{Outline, Registry};
pub(crate) use text::tame;
