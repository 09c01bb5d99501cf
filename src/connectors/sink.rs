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
///
/// ```
/// use std::{fs, path::PathBuf};
/// use swiftrill::{BoxError, Config, Host, Job, Sink, Writer};
///
/// /// A file for each worker and checkpoint, which gets its ending once it is committed.
/// struct Parts(PathBuf);
/// struct Part(usize, String);
///
/// impl Sink<u32> for Parts {
///     type Writer = Part;
///     type Receipt = String;
///
///     fn recover(&mut self, pending: Vec<String>, _: &Host) -> Result<(), BoxError> {
///         pending.into_iter().try_for_each(|name| self.commit(name))
///     }
///
///     fn open(&mut self, host: &Host) -> Result<Part, BoxError> {
///         Ok(Part(host.worker(), String::new()))
///     }
///
///     fn prepare(&mut self, (name, text): (String, String)) -> Result<String, BoxError> {
///         fs::write(self.0.join(&name), text)?;
///         fs::File::open(self.0.join(&name))?.sync_all()?;
///         Ok(fs::File::open(&self.0)?.sync_all().map(|()| name)?)
///     }
///
///     fn commit(&mut self, name: String) -> Result<(), BoxError> {
///         let visible = self.0.join(&name).with_extension("txt");
///         if !visible.try_exists()? {
///             fs::rename(self.0.join(name), visible)?;
///         }
///         Ok(fs::File::open(&self.0)?.sync_all()?)
///     }
/// }
///
/// impl Writer<u32> for Part {
///     type Output = (String, String);
///
///     fn write(&mut self, number: u32) -> Result<(), BoxError> {
///         Ok(self.1 += &format!("{number}\n"))
///     }
///
///     fn hand_over(&mut self, checkpoint: u64) -> Result<Option<Self::Output>, BoxError> {
///         let text = std::mem::take(&mut self.1);
///         Ok((!text.is_empty()).then(|| (format!("{checkpoint}-{}", self.0), text)))
///     }
/// }
///
/// let dir = tempfile::tempdir()?;
/// let job = Job::new(Config::new());
/// job.iter("numbers", [1, 2]).sink("parts", Parts(dir.path().into()));
/// job.run()?;
/// assert_eq!(fs::read_to_string(dir.path().join("1-0.txt"))?, "1\n2\n");
/// # Ok::<(), BoxError>(())
/// ```
pub trait Sink<T>: Send + 'static {
    /// Takes one worker's records.
    type Writer: Writer<T>;
    /// What a checkpoint keeps in order to commit prepared output, even after a crash.
    type Receipt: Stored;

    /// Readies the destination, as the job starts or restarts and before any writer opens.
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
    /// calls [`Host::waker`] when it can again. Every step asks, also the one after the last
    /// `write`, so this is the place to pass on what has gathered.
    fn is_ready(&mut self) -> Result<bool, BoxError> {
        Ok(true)
    }

    /// Whether it holds as much as it should until it can hand over. The job then takes a
    /// checkpoint early, and is held back until that begins.
    fn is_full(&self) -> bool {
        false
    }

    /// Takes one record.
    fn write(&mut self, record: T) -> Result<(), BoxError>;

    /// Says that the next [`hand_over`](Self::hand_over) is the last of this run, so a writer that
    /// keeps output open over checkpoints should close it.
    fn finish(&mut self) {}

    /// Hands over what was written since the last call, if anything was. `checkpoint` grows with
    /// every call, and is above the id of every checkpoint that this job has committed.
    fn hand_over(&mut self, checkpoint: u64) -> Result<Option<Self::Output>, BoxError>;
}
