//! State with a time to live.
//!
//! An [`Expiring`] state is a plain one and, as a second state, the time at which each of its
//! elements was last refreshed: its stamp. So a refresh logs no value, and a TTL can be added to
//! stored state, or given another duration.
//!
//! Whatever has expired is removed before user code is called, so no read has to filter. The
//! cell's alarms remove the rest. A function with no such state runs none of this code.

mod aging;
mod expiring;
mod list;
mod map;
mod settings;
mod sweeping;
mod value;
mod view;

pub(crate) use expiring::{Ages, STAMPS_KIND};
pub use expiring::{Expirable, Expiring};
pub use settings::StateTtl;
pub(crate) use sweeping::Sweeping;
pub use view::{Unexpired, Viewable};
