//! Sources and sinks: the traits that users implement, and the ones that come ready made.

mod background;
mod batching;
mod collected;
mod cue;
#[cfg(feature = "files")]
pub mod files;
pub mod format;
mod generator;
mod iter;
#[cfg(feature = "json")]
mod json;
#[cfg(feature = "kafka")]
pub mod kafka;
mod outlet;
mod output;
mod pushed;
mod rationed;
mod sink;
mod source;
mod steady;
#[cfg(feature = "tcp")]
pub mod tcp;
mod threaded;
mod undecodable;
mod write_ahead;

pub(crate) use background::{Background, Stop};
pub use batching::{AsyncDestination, BatchSink, Destination};
pub use collected::Collected;
pub(crate) use cue::{Cue, Cued};
pub(crate) use generator::Generator;
pub(crate) use iter::Iter;
pub(crate) use output::Outlet;
pub use output::Output;
pub use pushed::{
    CallError, Input, InputOptions, Producer, PushError, Request, Requester, Responder,
};
pub(crate) use pushed::{Idempotency, Ingress, Item, Lane, Queued};
pub(crate) use rationed::{Ration, Rationed, Rations};
pub use sink::{Sink, Writer};
pub use source::{Discovery, Emitter, ReadStatus, Reader, Source};
pub(crate) use steady::{Count, Steady};
pub use threaded::Threaded;
pub use undecodable::Undecodable;
pub use write_ahead::{Transactions, WriteAheadSink};
