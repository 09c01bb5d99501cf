//! What users write. It builds a graph of factories and checks it; only [`Job`] starts anything.

mod config;
mod connected;
mod count_windowed;
mod graph;
mod job;
mod keyed;
mod pattern;
mod stream;
mod windowed;

pub use config::Config;
pub use connected::{Connected, Either};
pub use count_windowed::{CountWindowed, SlidingCountWindowed};
pub use job::Job;
pub use keyed::Keyed;
pub use pattern::PatternOutputs;
pub use stream::Stream;
pub use windowed::{WindowOutputs, Windowed};
