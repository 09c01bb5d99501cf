//! Pattern matching over each key's events, in event-time order.
//!
//! A [`Pattern`] is checked into a `Shape`. `rules` says what one event does to one partial match,
//! and touches no state. `advance` applies that to a key's `Progress`, whose partial matches share
//! their events through `trails`. `matcher` is the operator around them.

mod advance;
mod builder;
mod condition;
mod found;
mod matcher;
mod progress;
mod queue;
mod rules;
mod shape;
mod trails;

pub use builder::{Pattern, Times};
pub use found::Match;
pub(crate) use matcher::Matcher;
pub(crate) use progress::Progress;
pub use trails::Earlier;
