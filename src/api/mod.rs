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
mod keyed;
mod lineage;
mod partitioning;
mod process;
mod stream;
mod time;
mod window_outputs;
mod windowed;

pub use broadcast::Broadcast;
pub use config::Config;
pub use connected::{Connected, Either};
pub use count_windowed::{CountWindowed, SlidingCountWindowed};
pub use evicting_windowed::EvictingWindowed;
pub use job::Job;
pub use keyed::Keyed;
pub use stream::Stream;
pub use window_outputs::WindowOutputs;
pub use windowed::Windowed;
