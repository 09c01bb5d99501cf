//! Input that the host pushes from its own threads, and requests that wait for the job's answer.
//!
//! A record is either refused and handed back, or read by the job before it stops: a queue's door
//! counts a record before it is queued, and the reader goes on until it has taken that many.

mod error;
mod ingress;
mod input;
mod lane;
mod load;
mod offer;
mod options;
mod producer;
mod request;
mod requester;

pub use error::{CallError, PushError};
pub(crate) use ingress::{Ingress, Item, Queued};
pub use input::Input;
pub(crate) use lane::Lane;
pub use options::InputOptions;
pub(crate) use options::{Codec, Idempotency};
pub use producer::Producer;
pub use request::{Request, Responder};
pub use requester::Requester;
