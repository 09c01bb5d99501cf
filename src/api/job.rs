//! A job: its sources, and the ways to run it.

use super::graph::Graph;
use super::{Config, Stream};
use crate::checkpoint::{Journal, Message, Report};
use crate::connectors::{Generator, Iter};
use crate::error::Result;
use crate::hub::StatusWatch;
use crate::metrics::{Counter, Gauge, Metrics};
use crate::operators::Aggregate;
use crate::operators::accumulator::Accumulator;
use crate::runtime::{Inline, Plan, Running, Settings, Simulation, Staffing};
use std::sync::{Arc, mpsc};
use swiftrill_state::{KEY_GROUPS, Stored};

/// A dataflow. Add sources, build on their streams, and then [`run`](Self::run) or
/// [`start`](Self::start) it. Nothing happens before that.
///
/// Everything that has state takes a name, by which a checkpoint finds that state. Names are
/// unique in a job, and have no dots.
///
/// ```
/// use swiftrill::{Config, Job};
///
/// let job = Job::new(Config::new());
/// let (words, stream) = job.input::<String>("words");
/// let counts = stream.key_by(|word| word.clone()).sum("counts", |_| 1u32).collect();
///
/// let running = job.start()?;
/// words.push("rill".into())?;
/// words.push("rill".into())?;
/// running.stop()?;
/// assert_eq!(counts.take(), [("rill".into(), 1), ("rill".into(), 2)]);
/// # Ok::<(), swiftrill::BoxError>(())
/// ```
pub struct Job {
    pub(super) settings: Settings,
    pub(super) journal: Arc<Journal>,
    pub(super) graph: Graph,
}

impl Job {
    /// An empty job.
    pub fn new(Config(settings): Config) -> Self {
        let graph = Graph::new(settings.is_batch);
        let is_stored = settings.state_dir.is_some() && !settings.is_offline;
        let journal = Journal::new(&graph.hub(), is_stored, &settings.clock);
        Job { graph, journal: Arc::new(journal), settings }
    }

    /// Reads the items in order, on one worker.
    ///
    /// A restore skips as many as were read, so they must be the same in every run. The iterator
    /// must not block, since that stalls its worker: push such items into an [`input`](Self::input).
    pub fn iter<I>(&self, name: &str, items: I) -> Stream<I::Item>
    where
        I: IntoIterator<Item: Send> + Clone + Send + 'static,
    {
        self.source(name, Iter(items))
    }

    /// Makes the records numbered `0..count` in parallel. With `n` workers in the job's first run
    /// there are `n` partitions, and partition `p` makes those with `number % n == p`, in order.
    pub fn generate<T: Send + 'static>(
        &self,
        name: &str,
        count: u64,
        make: impl FnMut(u64) -> T + Clone + Send + 'static,
    ) -> Stream<T> {
        self.source(name, Generator::new(count, make))
    }

    /// An aggregate that any of the job's functions can add values to.
    pub fn accumulator<T: 'static, A: Aggregate<T, Output: Stored>>(
        &self,
        name: &str,
        aggregate: A,
    ) -> Accumulator<T, A::Output> {
        self.graph.claim(name);
        let (accumulator, tally) = Accumulator::new(name, aggregate);
        self.graph.add_tally(tally);
        accumulator
    }

    /// A count for the job's [`metrics`](Self::metrics). The same name gives the same count.
    ///
    /// ```
    /// use swiftrill::{Config, Job};
    ///
    /// let job = Job::new(Config::new());
    /// let (bytes, metrics) = (job.counter("bytes"), job.metrics());
    /// job.iter("words", ["swift", "rill"]).for_each(move |word| bytes.add(word.len() as u64));
    /// job.run()?;
    /// assert_eq!(metrics.snapshot().counters[0].value, 9);
    /// # Ok::<(), swiftrill::Error>(())
    /// ```
    pub fn counter(&self, name: &str) -> Counter {
        self.metrics().counter(name)
    }

    /// A level for the job's [`metrics`](Self::metrics). The same name gives the same level.
    pub fn gauge(&self, name: &str) -> Gauge {
        self.metrics().gauge(name)
    }

    /// A handle that follows the job's status, from before its start to after its end.
    pub fn status(&self) -> StatusWatch {
        StatusWatch(self.graph.hub())
    }

    /// A handle on the job's figures and diagnosis, from before its start to after its end.
    pub fn metrics(&self) -> Metrics {
        self.graph.hub().metrics.clone()
    }

    /// Runs the job to the end of its input, by default on every allowed CPU. A pushed input ends
    /// when it is closed, or when its last handle is dropped.
    ///
    /// # Errors
    ///
    /// Those of [`start`](Self::start), and any error or panic in the job.
    pub fn run(self) -> Result<Report> {
        let (plan, mailbox) = self.plan()?;
        Running::spawn(plan, mailbox, Staffing::Whole)?.wait()
    }

    /// Starts the job in the background, by default on one worker, and returns once its state is
    /// restored. It may still be [replaying](crate::Status::Replaying) its journal then.
    ///
    /// # Errors
    ///
    /// If the job has a mistake in it, if its state directory is in use, damaged or another job's,
    /// or if a source or a sink cannot be opened.
    pub fn start(self) -> Result<Running> {
        self.spawn()?.restored()
    }

    /// As [`start`](Self::start), but returns at once. The job's [status](Running::watch) tells the
    /// rest, and pushes are queued meanwhile.
    ///
    /// # Errors
    ///
    /// If the job has a mistake in it.
    pub fn spawn(self) -> Result<Running> {
        let (plan, mailbox) = self.plan()?;
        Running::spawn(plan, mailbox, Staffing::Guest)
    }

    /// Makes this thread the job's one worker, and returns once its state is restored and its
    /// journal replayed. The thread is not pinned.
    ///
    /// # Errors
    ///
    /// Those of [`start`](Self::start), and of the replay.
    pub fn inline(self) -> Result<Inline> {
        if self.settings.workers.is_some_and(|it| it != 1) || !self.settings.cores.is_empty() {
            self.graph.mistake("it runs inline, so it has one worker and names no core".into());
        }
        let (plan, mailbox) = self.plan()?;
        Inline::start(plan, mailbox)
    }

    /// Readies the job to be stepped on this thread, in an order that `seed` decides.
    ///
    /// # Errors
    ///
    /// Those of [`start`](Self::start).
    pub fn simulate(self, seed: u64) -> Result<Simulation> {
        let (plan, mailbox) = self.plan()?;
        Simulation::new(plan, mailbox, seed)
    }

    pub(super) fn plan(&self) -> Result<(Plan, mpsc::Receiver<Message>)> {
        let settings = self.settings.clone();
        if let Some(workers) = settings.workers.filter(|n| !(1..=KEY_GROUPS.into()).contains(n)) {
            self.graph
                .mistake(format!("it asks for {workers} workers, and can have 1 to {KEY_GROUPS}"));
        }
        if let Some(mistake) = settings.checkpoints.mistake(settings.state_dir.is_some()) {
            self.graph.mistake(mistake.into());
        }
        if settings.memory_bytes.is_some() && settings.state_dir.is_none() {
            self.graph.mistake("it has a memory budget, but no state directory to spill to".into());
        }
        if settings.restart.is_some() && settings.state_dir.is_none() {
            self.graph
                .mistake("it is to restart from a checkpoint, but has no state directory".into());
        }
        let cores = &settings.cores;
        if let Some(place) = (0..cores.len()).find(|place| cores[..*place].contains(&cores[*place]))
        {
            self.graph.mistake(format!("it names core {} twice", cores[place]));
        }
        if !cores.is_empty() && (settings.workers != Some(cores.len()) || !settings.pin) {
            self.graph.mistake("it names its cores, but not for one pinned worker on each".into());
        }
        let (messages, mailbox) = mpsc::channel();
        Ok((self.graph.seal(settings, &self.journal, messages)?, mailbox))
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.graph.abandon(&self.journal);
    }
}
