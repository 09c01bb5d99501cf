//! What users write. It builds a graph of factories and checks it; only [`Job`] starts anything.

mod async_io;
mod broadcast;
mod config;
mod connected;
mod count_windowed;
mod evicting_windowed;
mod graph;
mod iteration;
mod job;
mod joined;
mod keyed;
mod lineage;
mod partitioning;
mod pattern;
mod process;
mod stream;
mod tidy;
mod time;
mod trailing;
mod window_joined;
mod window_results;
mod windowed;
mod with_late;

pub use crate::operators::Either;
pub use broadcast::Broadcast;
pub use config::Config;
pub use connected::Connected;
pub use count_windowed::{CountWindowed, SlidingCountWindowed};
pub use evicting_windowed::EvictingWindowed;
pub use job::Job;
pub use keyed::Keyed;
pub use pattern::PatternOutputs;
pub use stream::Stream;
pub use trailing::Trailing;
pub use windowed::{WindowOutputs, Windowed};
pub use with_late::WithLate;
