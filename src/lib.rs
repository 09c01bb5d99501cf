//! A stream processor that a Rust service links as a library.
//!
//! It gives Flink's results (event time, watermarks, windows, keyed state, exactly-once
//! checkpoints) on one machine. Build a [`Job`] from [`Stream`]s, then run it:
//!
//! ```
//! use swiftrill::{Config, Job, Timestamp, Tumbling, Watermarks, count, mins, secs, sum};
//!
//! struct Order {
//!     category: &'static str,
//!     second: i64,
//!     cents: u64,
//! }
//!
//! let job = Job::new(Config::new());
//! let (orders, stream) = job.volatile_input::<Order>("orders");
//! let sales = stream
//!     .event_time(|order| Timestamp::from_secs(order.second), Watermarks::out_of_order(secs(10)))
//!     .key_by(|order| order.category.to_owned())
//!     .window(Tumbling::of(mins(5)))
//!     .aggregate("sales", (count(), sum(|order: &Order| order.cents)))
//!     .results()
//!     .collect();
//!
//! let running = job.start()?;
//! orders.push(Order { category: "books", second: 20, cents: 5_000 })?;
//! orders.push(Order { category: "books", second: 10, cents: 3_000 })?;
//! running.drain()?;
//! assert_eq!(sales.take()[0].value, (2, 8_000));
//! # Ok::<(), swiftrill::BoxError>(())
//! ```
//!
//! With [`Config::state_dir`], the job takes checkpoints and goes on from the newest after a
//! restart, with any number of workers.

mod api;
mod checkpoint;
mod connectors;
#[cfg(feature = "dashboard")]
mod dashboard;
mod diagnosis;
mod error;
mod hub;
mod lifecycle;
pub mod metrics;
pub mod offline;
mod operators;
mod runtime;
mod time;
mod wait;

pub use api::{
    Broadcast, Config, Connected, CountWindowed, Either, EvictingWindowed, Job, Keyed,
    PatternOutputs, SlidingCountWindowed, Stream, Trailing, WindowOutputs, Windowed, WithLate,
};
pub use api::{DeadLetter, Query, StateQuery, WithDeadLetters};
pub use checkpoint::{CheckpointInfo, Report, Ticket};
pub use connectors::Output;
#[cfg(feature = "files")]
pub use connectors::files;
#[cfg(feature = "kafka")]
pub use connectors::kafka;
#[cfg(feature = "tcp")]
pub use connectors::tcp;
pub use connectors::{
    AsyncDestination, BatchSink, CallError, Collected, Destination, Discovery, Emitter, Input,
    InputOptions, Producer, PushError, ReadStatus, Reader, Request, Requester, Responder, Sink,
    Source, Threaded, Transactions, Undecodable, WriteAheadSink, Writer, format,
};
pub use error::{BoxError, Error, ErrorKind};
pub use hub::{Status, StatusWatch, is_replaying};
pub use operators::accumulator::Accumulator;
pub use operators::aggregates::{
    DistinctCount, Endpoint, Histogram, Mean, Numeric, Variance, distinct_count, first, histogram,
    last, mean, std_dev, variance,
};
pub use operators::async_io::{AsyncIo, RequestError, Task};
pub use operators::broadcast::{BroadcastProcess, KeyedBroadcastProcess};
pub use operators::folding_state::{AggregatingState, ReducingState};
pub use operators::join::{Offset, interval::Pair};
pub use operators::pattern::{Earlier, Match, Pattern, Times};
pub use operators::process::{Context, KeyedProcess, State};
pub use operators::side_output::OutputTag;
pub use operators::top_n::Ranking;
pub use operators::ttl::{Expirable, Expiring, StateTtl, Unexpired, Viewable};
pub use operators::unkeyed::{Process, Redistribution};
pub use operators::window::{
    Calendar, ContinuousEventTimeTrigger, ContinuousProcessingTimeTrigger, CountEvictor,
    CountTrigger, DefaultTrigger, Evictor, Global, PurgingTrigger, Replaced, Session, Sliding,
    TimeEvictor, Timing, Trigger, TriggerContext, TriggerResult, Tumbling, Window, WindowAssigner,
    WindowContext, WindowRecords, WindowResult, Windows,
};
pub use operators::{Aggregate, Count, Extreme, Sum, Summable, count, max, min, sum};
pub use runtime::{Host, Inline, LongestStep, Restart, Running, Workers};
pub use swiftrill_state::{
    Appender, Disk, DiskLock, Error as StorageError, Key, ListState, MapState, Mapping, OsDisk,
    Stored, ValueState,
};
pub use swiftrill_state::{Hold, Retention, Start};
pub use time::{
    Clock, ProcessingTimers, SystemClock, Timers, Timestamp, WatermarkGenerator, Watermarks, hours,
    millis, mins, secs,
};

/// Runs jobs without threads, on a simulated disk and clock.
pub mod testing {
    pub use crate::api::Harness;
    pub use crate::runtime::Simulation;
    pub use crate::time::SimClock;
    pub use swiftrill_state::SimDisk;
}

/// Runs the README's example with the other doctests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
