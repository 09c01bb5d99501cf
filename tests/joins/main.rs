//! The joins, through the public API.

mod as_of;
mod cost;
mod interval;
mod script;
#[allow(dead_code)]
#[path = "../engine/support.rs"]
mod support;
mod table;
mod window;
