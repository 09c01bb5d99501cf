//! The ready aggregates and operators give what naive models of them give.

#[allow(dead_code)]
#[path = "../engine/support.rs"]
mod support;

mod aggregates;
mod costs;
mod events;
mod gap_fill;
mod tidy;
mod together;
mod top_n;
mod trailing;
