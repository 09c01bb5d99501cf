//! What a sink must do for its output to commit together with a checkpoint.

use crate::error::BoxError;
use crate::runtime::Host;
use swiftrill_state::Stored;

/// Output that becomes visible in two phases, so that a crash neither loses nor repeats any.
///
/// Each worker has a [`Writer`]. At a checkpoint the writer hands over what it has written,
/// [`prepare`](Sink::prepare) makes that durable, the checkpoint records the receipt, and
/// [`commit`](Sink::commit) makes it visible. A job with no state directory commits once, at
/// its end.
///
/// The methods of this trait never run in a worker's step, so they may block.
pub trait Sink<T>: Send + 'static {
    /// Takes one worker's records.
    type Writer: Writer<T>;
    /// What a checkpoint keeps in order to commit prepared output, even after a crash.
    type Receipt: Stored;

    /// Readies the destination, once, as the job starts and before any writer opens.
    ///
    /// `pending` are the receipts of the restored checkpoint, which may or may not have been
    /// committed. Commit them, then discard any other output that this job left uncommitted.
    ///
    /// In a run that [is rewound](Host::is_rewound), they are instead those that may still await
    /// their commit: of the state directory's newest checkpoint, and of another directory's newest
    /// if that is the start. Pass over any that belong to another destination. The new output must
    /// be written, so recognise a commit by [`Host::job_id`] as well as by its checkpoint.
    fn recover(&mut self, pending: Vec<Self::Receipt>, host: &Host) -> Result<(), BoxError>;

    /// Opens the writer of the worker [`Host::worker`].
    fn open(&mut self, host: &Host) -> Result<Self::Writer, BoxError>;

    /// Makes a writer's output durable, but not yet visible.
    fn prepare(
        &mut self,
        output: <Self::Writer as Writer<T>>::Output,
    ) -> Result<Self::Receipt, BoxError>;

    /// Makes prepared output visible for good. Its checkpoint is durable by now.
    fn commit(&mut self, receipt: Self::Receipt) -> Result<(), BoxError>;
}

/// One worker's end of a [`Sink`]. It runs on that worker, so it must never block.
pub trait Writer<T>: 'static {
    /// What was written between two checkpoints.
    type Output: Send + 'static;

    /// Whether the writer can take another batch. While it cannot, the job is held back; it
    /// calls [`Host::waker`] when it can again.
    fn is_ready(&mut self) -> Result<bool, BoxError> {
        Ok(true)
    }

    /// Takes one record.
    fn write(&mut self, record: T) -> Result<(), BoxError>;

    /// Hands over what was written since the last call, if anything was. `checkpoint` grows with
    /// every call, and is above the id of every checkpoint that this job has committed.
    fn hand_over(&mut self, checkpoint: u64) -> Result<Option<Self::Output>, BoxError>;
}
