//! What a host can ask about checkpoints, of a job on threads or of a simulation.
//!
//! Listing and copying happen on the host's thread, so they hold up neither the coordinator nor a
//! worker.

use super::running::Ending;
use super::{Plan, Running, Settings, Simulation};
use crate::checkpoint::{CheckpointInfo, Message, Reply, Report};
use crate::error::{Error, ErrorKind, Result};
use crate::hub::Hub;
use std::path::Path;
use std::sync::{Arc, mpsc};
use swiftrill_state::{Archive, Disk, Hold, OsDisk};

impl Settings {
    pub(crate) fn disk(&self) -> Arc<dyn Disk> {
        self.disk.clone().unwrap_or_else(|| Arc::new(OsDisk::new()))
    }

    pub(crate) fn archive(&self) -> Result<Archive> {
        let problem = "a checkpoint needs a state directory: set `Config::state_dir`";
        let dir = self.state_dir.as_ref();
        Ok(Archive::new(
            self.disk(),
            dir.ok_or_else(|| Error::new(ErrorKind::InvalidJob, problem))?,
        ))
    }

    pub(crate) fn checkpoints(&self) -> Result<Vec<CheckpointInfo>> {
        Ok(self.archive()?.checkpoints()?.into_iter().map(CheckpointInfo::of).collect())
    }
}

/// The host's way to the coordinator and to the state directory.
#[derive(Clone)]
pub(super) struct Desk {
    pub messages: mpsc::Sender<Message>,
    pub hub: Arc<Hub>,
    settings: Settings,
}

impl Desk {
    pub fn of(plan: &Plan) -> Self {
        Desk {
            messages: plan.messages.clone(),
            hub: Arc::clone(&plan.hub),
            settings: plan.settings.clone(),
        }
    }

    /// The reply is dropped if the job ends first.
    pub fn send<T>(&self, request: impl FnOnce(Reply<T>) -> Message) -> Result<mpsc::Receiver<T>> {
        self.settings.archive()?;
        let (reply, answer) = mpsc::channel();
        let _ = self.messages.send(request(reply));
        Ok(answer)
    }

    /// If the job has ended already, its outcome tells how.
    pub fn announce(&self, ending: Ending) {
        let request = match ending {
            Ending::Wait => return self.hub.set_awaited(),
            Ending::Stop => Message::Stop,
            Ending::Drain => Message::Drain,
            Ending::Cancel => Message::Cancel,
        };
        if ending == Ending::Cancel {
            self.hub.cancel()
        } else {
            self.hub.set_ending()
        }
        let _ = self.messages.send(request);
    }

    fn save(&self, hold: Hold, dir: &Path) -> Result<u64> {
        self.settings.archive()?.save(hold.id(), dir)?;
        Ok(hold.id())
    }

    fn save_last(&self, report: Report, dir: &Path) -> Result<Report> {
        let archive = self.settings.archive()?;
        archive.save(report.last_checkpoint.expect("a durable job ends with one"), dir)?;
        Ok(report)
    }
}

pub(super) fn ended_first() -> Error {
    Error::new(ErrorKind::Ended, "the job ended before it could take the checkpoint")
}

impl Running {
    /// Takes a checkpoint, waits until it is committed and returns its id. It covers every push
    /// that has returned. If nothing has changed, nothing is written, and the id is the newest's.
    ///
    /// # Errors
    ///
    /// If the job has no state directory, if the checkpoint [times
    /// out](crate::Config::checkpoint_timeout), or if the job has ended or is between two runs.
    /// Its [status](Self::status) then tells why.
    pub fn checkpoint(&self) -> Result<u64> {
        self.ask(Message::Checkpoint)
    }

    /// As [`Config::checkpoints`](crate::Config::checkpoints).
    pub fn checkpoints(&self) -> Result<Vec<CheckpointInfo>> {
        self.desk.settings.checkpoints()
    }

    /// Takes a checkpoint and holds it against deletion, so that its files can be backed up.
    ///
    /// ```no_run
    /// # fn back_up(running: &swiftrill::Running) -> Result<(), swiftrill::BoxError> {
    /// let hold = running.hold()?;
    /// for file in hold.files() {
    ///     let copy = std::path::Path::new("/mnt/backup").join(file.file_name().unwrap());
    ///     if !copy.exists() {
    ///         std::fs::copy(file, copy.with_extension("part"))?;
    ///         std::fs::rename(copy.with_extension("part"), copy)?;
    ///     }
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`checkpoint`](Self::checkpoint).
    pub fn hold(&self) -> Result<Hold> {
        self.checkpoint()?;
        self.ask(|reply| Message::Hold(None, reply))?
    }

    /// Holds a checkpoint that is still retained.
    ///
    /// # Errors
    ///
    /// If it is not, or if the job has ended.
    pub fn hold_checkpoint(&self, id: u64) -> Result<Hold> {
        self.ask(|reply| Message::Hold(Some(id), reply))?
    }

    /// Takes a checkpoint, copies it to the new directory `dir` and returns its id. This thread
    /// does the copying, while the job goes on.
    ///
    /// The savepoint can be moved, and the engine never changes it. Name it in
    /// [`Config::start_from`](crate::Config::start_from).
    ///
    /// # Errors
    ///
    /// Those of [`checkpoint`](Self::checkpoint). Also if `dir` exists or the copy fails, which
    /// does not harm the job.
    pub fn savepoint(&self, dir: impl AsRef<Path>) -> Result<u64> {
        self.desk.save(self.hold()?, dir.as_ref())
    }

    /// [Stops](Self::stop), and makes a [savepoint](Self::savepoint) of the last checkpoint. The
    /// job has committed no output beyond it.
    ///
    /// # Errors
    ///
    /// Those of both. If only the savepoint fails, the state directory has that checkpoint.
    pub fn stop_with_savepoint(self, dir: impl AsRef<Path>) -> Result<Report> {
        self.desk.clone().save_last(self.stop()?, dir.as_ref())
    }
}

impl Simulation {
    /// As [`Running::checkpoint`], stepping until it is committed.
    ///
    /// # Errors
    ///
    /// Also the job's error.
    pub fn checkpoint(&mut self) -> Result<u64> {
        self.ask(Message::Checkpoint)
    }

    /// As [`Running::checkpoints`].
    pub fn checkpoints(&self) -> Result<Vec<CheckpointInfo>> {
        self.desk.settings.checkpoints()
    }

    /// As [`Running::hold`].
    pub fn hold(&mut self) -> Result<Hold> {
        self.checkpoint()?;
        self.ask(|reply| Message::Hold(None, reply))?
    }

    /// As [`Running::hold_checkpoint`].
    pub fn hold_checkpoint(&mut self, id: u64) -> Result<Hold> {
        self.ask(|reply| Message::Hold(Some(id), reply))?
    }

    /// As [`Running::savepoint`].
    pub fn savepoint(&mut self, dir: impl AsRef<Path>) -> Result<u64> {
        let hold = self.hold()?;
        self.desk.save(hold, dir.as_ref())
    }

    /// As [`Running::stop_with_savepoint`].
    pub fn stop_with_savepoint(self, dir: impl AsRef<Path>) -> Result<Report> {
        self.desk.clone().save_last(self.stop()?, dir.as_ref())
    }
}
