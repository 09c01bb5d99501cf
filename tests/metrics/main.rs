//! A job's figures and its diagnosis. Time is that of a simulated clock, which a slow function moves.

mod checkpoints;
mod counters;
mod faults;
mod healthy;
mod rig;
mod threads;
mod times;
mod watermarks;
