//! The operators, one to a file. Each is built for one worker by a factory in the job's graph.

mod aggregate;
mod aggregates;
pub(crate) mod event_time;
pub(crate) mod flat_map;
pub(crate) mod key_by;
pub(crate) mod keyed;
mod lookahead;
mod pace;
pub(crate) mod pattern;
pub(crate) mod process;
pub(crate) mod rolling;
pub(crate) mod sink;
pub(crate) mod source;
pub(crate) mod transform;
mod watermark;
pub(crate) mod window;

pub use aggregate::Aggregate;
pub use aggregates::{Count, Extreme, Sum, Summable, count, max, min, sum};
pub(crate) use aggregates::{Reduce, beats};
