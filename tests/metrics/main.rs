//! A job's figures and its diagnosis. Time is that of a simulated clock, which a slow function moves.

mod bottlenecks;
mod checkpoints;
mod counters;
mod faults;
mod growth;
mod healthy;
mod rig;
mod threads;
mod times;
mod watermarks;
