//! Reads the history of a directory from outside its job, and writes savepoints.
//!
//! It takes no lock and changes nothing in a directory that it reads. A store may be pruning
//! there, so segments are mapped before they are read, and what has been pruned is not damage.
//! It compares the bytes of keys, and never decodes a value.

mod buckets;
mod distribute;
mod draft;
mod journal;
mod lifetimes;
mod outline;
mod sweep;
mod verify;

pub use buckets::Buckets;
pub use distribute::{Route, Step};
pub use draft::Draft;
pub use lifetimes::Lifetime;
pub use outline::{Mapped, Outline};
pub use sweep::{Live, Sweep, Visit};
pub use verify::{Damage, Verdict};

/// Hears what share of some work is done, from 0 to 1.
pub type Meter<'a> = &'a (dyn Fn(f64) + Sync);
