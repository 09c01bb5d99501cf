//! Reads checkpoints with none of the job's code: what a job knew, and how it got there.
//!
//! It changes nothing in the directory and takes no lock, so a job may be running there. It also
//! reads a backup, a savepoint and a read-only copy.
//!
//! ```
//! use swiftrill::offline::{At, Select, StateDir};
//! use swiftrill::testing::SimDisk;
//! use swiftrill::{Config, Job};
//!
//! let disk = SimDisk::new(0);
//! let job = Job::new(Config::new().state_dir("state").disk(disk.clone()));
//! let (orders, stream) = job.input::<(String, u64)>("orders");
//! stream.key_by(|order| order.0.clone()).sum("sales", |order| order.1).for_each(drop);
//! let running = job.start()?;
//! orders.push(("books".into(), 30))?;
//! let first = running.checkpoint()?;
//! orders.push(("books".into(), 12))?;
//! running.stop()?;
//!
//! let dir = StateDir::on(disk, "state")?;
//! assert_eq!(dir.at(first)?.get("sales", "books")?, Some(30_u64));
//!
//! let mut history = Vec::new();
//! dir.replay(None, At::Latest, &Select::all().key("books"), |change| {
//!     history.push(change.to_string());
//!     Ok(())
//! })?;
//! assert_eq!(history, [r#"sales "books": 30 added"#, r#"sales "books": 30 changed to 42"#]);
//! # Ok::<(), swiftrill::BoxError>(())
//! ```

mod assemble;
mod census;
mod checkpoint;
mod entry;
mod events;
mod missing;
mod overview;
mod replay;
mod select;
mod state;
mod state_dir;
mod walk;

pub use crate::api::SavepointWriter;
pub use census::{KeySize, StateSize};
pub use checkpoint::Checkpoint;
pub use entry::{Change, Decoded, Entry};
pub use events::Event;
pub use overview::{Overview, Position};
pub use select::Select;
pub use state::StoredState;
pub use state_dir::{At, StateDir};
pub use swiftrill_state::{CodecError, Damage, Datum, Shape, Verdict};

use crate::error::{BoxError, Error, ErrorKind};

/// A storage error without the advice that only a job can take.
fn storage(error: swiftrill_state::Error) -> Error {
    match error {
        swiftrill_state::Error::Io { action, path, source } => {
            let context = format!("cannot {action} {}", path.display());
            Error::new(ErrorKind::Storage, context).caused_by(source)
        }
        error => error.into(),
    }
}

/// The error of a caller's function, which stays within reach as the cause.
fn of_caller(cause: BoxError) -> Error {
    Error::new(ErrorKind::Operator, "").caused_by(cause)
}
