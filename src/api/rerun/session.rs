//! What a re-execution and a backtest share: the job's settings, its output and its directory.

use super::stand_ins::{Ends, Erased, StandIns};
use crate::api::{Config, Job};
use crate::checkpoint::{Message, Policy};
use crate::connectors::Collected;
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::operators::tap::Tap;
use crate::runtime::{Plan, Player, Settings, lock};
use crate::time::{SimClock, Timestamp, millis};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use swiftrill_state::{Options, Start};
use tempfile::TempDir;

pub(super) struct Session {
    pub settings: Settings,
    pub stand_ins: StandIns,
    pub kept: Option<PathBuf>,
    pub clock_step: Duration,
}

/// A job that is built and checked, and has yet to start.
pub(super) struct Built {
    pub plan: Plan,
    mailbox: mpsc::Receiver<Message>,
    pub clock: SimClock,
    clock_step: Duration,
}

impl Built {
    pub fn start(self, time: Timestamp) -> Result<Player> {
        self.clock.set(time);
        Player::new(self.plan, self.mailbox, self.clock, self.clock_step)
    }
}

/// A directory that is removed when this is dropped.
pub(super) fn scratch() -> Result<TempDir> {
    tempfile::Builder::new().prefix("swiftrill-").tempdir().map_err(|cause| {
        Error::new(ErrorKind::Storage, "cannot create a scratch directory").caused_by(cause)
    })
}

/// For a name that the job does not have.
pub(super) fn unknown<'a>(
    what: &str,
    name: &str,
    known: impl Iterator<Item = &'a String>,
) -> String {
    format!("it has no {what} `{name}`, only {:?}", Vec::from_iter(known))
}

impl Session {
    pub fn new(Config(settings): Config) -> Self {
        Session { settings, stand_ins: StandIns::default(), kept: None, clock_step: millis(1) }
    }

    pub fn mistake(&self, mistake: String) {
        lock(&self.stand_ins.ends).mistakes.push(mistake);
    }

    pub fn tap<T: 'static>(
        &self,
        sink: &str,
        each: impl FnMut(T) -> Result<(), BoxError> + Send + 'static,
    ) {
        let tap = Erased::of::<T>(Tap::new(each));
        if lock(&self.stand_ins.taps).insert(sink.into(), tap).is_some() {
            self.mistake(format!("the output of `{sink}` is asked for twice"));
        }
    }

    pub fn collect<T: Send + 'static>(&self, sink: &str) -> Collected<T> {
        let collected = Collected::new();
        let handle = collected.clone();
        self.tap(sink, move |record| {
            collected.push(record);
            Ok(())
        });
        handle
    }

    /// Builds the job, to run in `scratch` unless its directory is kept. `check` adds to the mistakes.
    pub fn build<R>(
        self,
        scratch: &TempDir,
        start: Option<Start>,
        build: impl FnOnce(&Job) -> R,
        check: impl FnOnce(&mut Ends),
    ) -> Result<(Built, Ends, R)> {
        let is_taken =
            |dir: &&PathBuf| self.settings.disk().list(dir).is_ok_and(|it| !it.is_empty());
        if let Some(dir) = self.kept.as_ref().filter(is_taken) {
            self.mistake(format!("it is to be kept in {dir:?}, which is not empty"));
        }
        let (clock, never) = (SimClock::default(), Duration::MAX);
        let store = Options { start, ..Options::default() };
        let job = Job::new(Config(Settings {
            state_dir: Some(self.kept.unwrap_or_else(|| scratch.path().join("reached"))),
            checkpoints: Policy { interval: never, pause: Duration::ZERO, timeout: never, store },
            restart: None,
            is_exactly_once: true,
            is_offline: true,
            clock: Arc::new(clock.clone()),
            ..self.settings
        }));
        let stand_ins = Arc::new(self.stand_ins);
        job.graph.take_offline(&stand_ins);
        let handles = build(&job);

        let mut ends = std::mem::take(&mut *lock(&stand_ins.ends));
        let taps = std::mem::take(&mut *lock(&stand_ins.taps));
        ends.mistakes.extend(taps.keys().map(|name| unknown("sink", name, ends.sinks.iter())));
        check(&mut ends);
        ends.mistakes.drain(..).for_each(|mistake| job.graph.mistake(mistake));
        let (plan, mailbox) = job.plan()?;
        Ok((Built { plan, mailbox, clock, clock_step: self.clock_step }, ends, handles))
    }
}
