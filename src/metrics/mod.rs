//! What a job is doing, as plain values, and what is wrong with it, in sentences.

mod checkpoints;
mod histogram;
mod plan;
mod prometheus;
mod snapshot;

pub use crate::diagnosis::{Diagnosis, Fault};
pub use checkpoints::{Checkpoint, Checkpoints, Outcome};
pub use histogram::{Bucket, Histogram};
pub use plan::Plan;
pub use prometheus::PROMETHEUS_CONTENT_TYPE;
pub use snapshot::{
    Figures, HotKey, Instance, Named, Operator, OperatorKind, Partition, Snapshot, State, Worker,
};

use crate::time::Timestamp;
use std::sync::Arc;

/// Reads a job's figures from any thread, from before its start to after its end.
#[derive(Clone, Debug, Default)]
pub struct Metrics(Arc<()>);

impl Metrics {
    /// The figures now.
    pub fn snapshot(&self) -> Snapshot {
        let (uptime, restarts, workers, operators, checkpoints, latency, counters, gauges) =
            Default::default();
        let (time, status) = (Timestamp::from_nanos(0), "not started");
        Snapshot {
            time,
            status,
            uptime,
            restarts,
            workers,
            operators,
            checkpoints,
            latency,
            counters,
            gauges,
        }
    }
}
