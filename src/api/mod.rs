//! What users write. It builds a graph of factories and checks it; only [`Job`] starts anything.

mod config;
mod connected;
mod count_windowed;
mod graph;
mod job;
mod keyed;
mod stream;
mod tidy;
mod trailing;
mod window_results;
mod windowed;
mod with_late;

pub use config::Config;
pub use connected::{Connected, Either};
pub use count_windowed::{CountWindowed, SlidingCountWindowed};
pub use job::Job;
pub use keyed::Keyed;
pub use stream::Stream;
pub use trailing::Trailing;
pub use windowed::{WindowOutputs, Windowed};
pub use with_late::WithLate;
