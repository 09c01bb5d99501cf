//! Sources and sinks: the traits that users implement, and the ones that come ready made.

mod collected;
#[cfg(feature = "files")]
pub mod files;
mod generator;
mod iter;
mod output;
mod pushed;
mod sink;
mod source;

pub use collected::Collected;
pub(crate) use generator::Generator;
pub(crate) use iter::Iter;
pub(crate) use output::Outlet;
pub use output::Output;
pub(crate) use pushed::Pushed;
pub use pushed::{Input, PushError};
pub use sink::{Sink, Writer};
pub use source::{Emitter, ReadStatus, Reader, Source};
