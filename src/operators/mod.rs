//! The operators, one to a file. Each is built for one worker by a factory in the job's graph.

pub(crate) mod accumulator;
mod aggregate;
mod aggregates;
mod alignment;
pub(crate) mod async_io;
pub(crate) mod broadcast;
pub(crate) mod context;
mod either;
pub(crate) mod event_time;
pub(crate) mod flat_map;
pub(crate) mod heartbeat;
pub(crate) mod ingestion_time;
pub(crate) mod iteration;
pub(crate) mod join;
pub(crate) mod key_by;
pub(crate) mod keyed;
mod keyed_logic;
pub(crate) mod listening;
mod lookahead;
mod pace;
pub(crate) mod process;
pub(crate) mod rolling;
pub(crate) mod route;
pub(crate) mod side_output;
pub(crate) mod sink;
pub(crate) mod source;
pub(crate) mod state;
pub(crate) mod transform;
pub(crate) mod unkeyed;
mod unkeyed_log;
mod watermark;
pub(crate) mod window;

pub use aggregate::Aggregate;
pub use aggregates::{Count, Extreme, Sum, Summable, count, max, min, sum};
pub(crate) use aggregates::{Reduce, beats};
pub use either::Either;
