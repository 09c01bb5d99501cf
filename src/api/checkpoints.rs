//! The settings for checkpoints: their schedule, their retention, and where a run starts.

use super::Config;
use crate::checkpoint::CheckpointInfo;
use crate::error::Result;
use std::time::Duration;
use swiftrill_state::{Retention, Start};

impl Config {
    /// The least time from the end of one checkpoint to the start of the next: none by default. A
    /// checkpoint that is asked for, or that ends the job, does not wait for it.
    pub fn checkpoint_pause(mut self, pause: Duration) -> Self {
        self.0.checkpoints.pause = pause;
        self
    }

    /// How long a checkpoint may take, from its barrier to the sinks' commits: 30 minutes by
    /// default. It applies only with a state directory.
    ///
    /// Past it the job fails with [`ErrorKind::Timeout`](crate::ErrorKind::Timeout), which names
    /// what it waited for. It cannot go on, as every later checkpoint would build on this one.
    pub fn checkpoint_timeout(mut self, timeout: Duration) -> Self {
        self.0.checkpoints.timeout = timeout;
        self
    }

    /// Which checkpoints are kept: by default an hour's, in at most 1 GiB, and at least two.
    pub fn retain(mut self, retention: Retention) -> Self {
        self.0.checkpoints.store.retention = retention;
        self
    }

    /// Refuses to start unless the state directory holds a checkpoint, and creates nothing then.
    /// So a volume that is not mounted is an error, and not a fresh start.
    pub fn require_state(mut self) -> Self {
        self.0.checkpoints.store.requires_state = true;
        self
    }

    /// Starts from an earlier checkpoint, a savepoint or a backup, which is left as it is.
    ///
    /// The journal that lies beside it is replayed: a state directory has one, and a savepoint or a
    /// backup has none.
    ///
    /// This happens once. When the job has taken a checkpoint since, a restart with the same
    /// setting goes on from the newest.
    ///
    /// ```
    /// use swiftrill::testing::SimDisk;
    /// use swiftrill::{Config, Job, Start};
    ///
    /// let config = Config::new().state_dir("state").disk(SimDisk::new(1));
    /// let add = |config: &Config, number: u64| {
    ///     let job = Job::new(config.clone());
    ///     let (input, numbers) = job.volatile_input::<u64>("numbers");
    ///     let sums = numbers.key_by(|_| ()).sum("sum", |n| *n).collect();
    ///     let running = job.start()?;
    ///     input.push(number)?;
    ///     let checkpoint = running.checkpoint()?;
    ///     Ok::<_, swiftrill::BoxError>((sums.take()[0].1, checkpoint))
    /// };
    /// let (_, good) = add(&config, 1)?;
    /// add(&config, 999)?;
    ///
    /// let rewound = config.start_from(Start::checkpoint(good));
    /// assert_eq!(add(&rewound, 2)?.0, 3);
    /// assert_eq!(add(&rewound, 4)?.0, 7);
    /// # Ok::<(), swiftrill::BoxError>(())
    /// ```
    pub fn start_from(mut self, start: Start) -> Self {
        self.0.checkpoints.store.start = Some(start);
        self
    }

    /// Makes every replay from now on leave out the journalled event that [an
    /// error](crate::Error::event) has named. A copy of it is kept in the state directory. A job
    /// that is restarting there sees this at its next attempt.
    ///
    /// # Errors
    ///
    /// If no state directory is set, or its journal does not hold that event.
    pub fn set_aside(&self, event: u64) -> Result<()> {
        Ok(self.0.archive()?.set_aside(event)?)
    }

    /// The checkpoints in the state directory, oldest first, apart from any whose manifest is
    /// damaged. It only reads, so a job may be running there.
    ///
    /// # Errors
    ///
    /// If no state directory is set, or it cannot be read.
    pub fn checkpoints(&self) -> Result<Vec<CheckpointInfo>> {
        self.0.checkpoints()
    }
}
