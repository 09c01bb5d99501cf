//! A job again, from one checkpoint of its directory to another.

use super::Comparison;
use super::session::{Session, scratch};
use super::stand_ins::{Ends, OwnSource};
use super::tape::{JournalTape, Tape};
use crate::api::{Config, Job};
use crate::checkpoint::Restored;
use crate::connectors::Collected;
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::offline::{At, Checkpoint, Itinerary, StateDir, Stop};
use crate::runtime::{Plan, Player, lock};
use crate::time::Timestamp;
use std::path::{Path, PathBuf};
use std::time::Duration;
use swiftrill_state::{Options, Start};

/// Runs a job, the same or a changed one, from one checkpoint over the input that led to another, and
/// compares the state that it reaches with that one's.
///
/// The state directory is only read, so a job may be running there. The job's sinks are never opened,
/// and its `for_each` callbacks are not called. Its clock follows the recorded times.
///
/// ```
/// use swiftrill::offline::Rerun;
/// use swiftrill::testing::SimDisk;
/// use swiftrill::{Config, Job};
///
/// let build = |job: &Job, fee: u64| {
///     let (orders, stream) = job.input::<(String, u64)>("orders");
///     stream.key_by(|it| it.0.clone()).sum("sales", move |it| it.1 + fee).for_each(drop);
///     orders
/// };
/// let config = Config::new().state_dir("state").disk(SimDisk::new(0));
/// let job = Job::new(config.clone());
/// let orders = build(&job, 1);
/// let running = job.start()?;
/// orders.push(("books".into(), 30))?;
/// let first = running.checkpoint()?;
/// orders.push(("books".into(), 12))?;
/// running.stop()?;
///
/// let (same, _) = Rerun::new(config.clone()).from(first).run(|job| build(job, 1))?;
/// assert!(same.is_equal());
/// let (changed, _) = Rerun::new(config).from(first).run(|job| build(job, 0))?;
/// assert!(changed.to_string().ends_with(r#"sales "books": 44 changed to 43"#));
/// # Ok::<(), swiftrill::BoxError>(())
/// ```
#[must_use]
pub struct Rerun {
    session: Session,
    from: Option<At>,
    to: At,
}

impl Rerun {
    /// From empty state to the newest checkpoint in the state directory that `config` names, with
    /// the job's own settings.
    pub fn new(config: Config) -> Self {
        Rerun { session: Session::new(config), from: None, to: At::Latest }
    }

    /// Starts from this checkpoint.
    pub fn from(self, checkpoint: impl Into<At>) -> Self {
        Rerun { from: Some(checkpoint.into()), ..self }
    }

    /// Stops where this checkpoint was taken, and compares with it.
    pub fn to(self, checkpoint: impl Into<At>) -> Self {
        Rerun { to: checkpoint.into(), ..self }
    }

    /// Gives `each` the records for the sink `name` as they come. An error ends the run. The records
    /// for a sink that is not asked for are dropped.
    pub fn sink<T: 'static>(
        self,
        name: &str,
        each: impl FnMut(T) -> Result<(), BoxError> + Send + 'static,
    ) -> Self {
        self.session.tap(name, each);
        self
    }

    /// Gathers the records for the sink `name` in memory.
    pub fn collect<T: Send + 'static>(&self, name: &str) -> Collected<T> {
        self.session.collect(name)
    }

    /// Calls the job's `for_each` and `try_for_each` callbacks, whatever they do.
    pub fn with_callbacks(mut self) -> Self {
        self.session.stand_ins.calls_back = true;
        self
    }

    /// Records that arrived within `step` of each other may be processed together, at the time of the
    /// first. It is 1 ms by default. Zero gives each its own time, and a longer step is faster.
    pub fn clock_step(mut self, step: Duration) -> Self {
        self.session.clock_step = step;
        self
    }

    /// Works in `dir`, which must be new or empty, and leaves the state that is reached there. By
    /// default it works in a temporary directory, and removes that.
    pub fn keep(mut self, dir: impl Into<PathBuf>) -> Self {
        self.session.kept = Some(dir.into());
        self
    }

    /// Has `build` add the operators to a job, runs that on this thread, and returns the comparison
    /// with what `build` returned.
    ///
    /// # Errors
    ///
    /// Those of [`Job::run`]. Also if a checkpoint or a sink is not there, if the last checkpoint does
    /// not follow from the first, or if input between them cannot be read again.
    pub fn run<R>(self, build: impl FnOnce(&Job) -> R) -> Result<(Comparison, R)> {
        let (settings, scratch) = (&self.session.settings, scratch()?);
        let (_, disk) = (settings.archive()?, settings.disk());
        let path = settings.state_dir.clone().expect("it has an archive");
        let dir = StateDir::sharing(disk.clone(), &path)?;
        // From here on it stays readable, whatever a running job prunes.
        let goal = dir.at(self.to)?;
        let from = self.from.map(|at| dir.overview(at)).transpose()?;
        let start = from.as_ref().map(|it| Start::checkpoint_in(&path, it.id()));
        let way = Itinerary::new(&dir, from, goal.overview())?;

        let (built, ends, handles) = self.session.build(&scratch, start, build, |_| ())?;
        let mut journal = open_journal(&dir, &way, &built.plan, &ends)?;
        ends.sources.iter().try_for_each(|source| ration(source, &way))?;
        let migrated = migrate(&path, way.goal(), &built.plan, &scratch.path().join("recorded"))?;
        let reached = built.plan.settings.state_dir.clone().expect("it works in a directory");
        let began = match &way.from {
            Some(from) => from.0.time(),
            None => journal.next()?.map_or(Timestamp::MAX, |it| it.2).min(way.stops[0].0.time()),
        };
        let mut player = built.start(began)?;
        for stop in &way.stops {
            play_leg(stop, &mut player, &mut journal, &ends)?;
        }
        player.advance_to(goal.overview().time())?;
        if goal.overview().is_finished() {
            ends.inlets.iter().for_each(|inlet| (inlet.close)());
            player.drain()?;
        } else {
            player.checkpoint()?;
        }
        let reached = StateDir::sharing(disk, &reached)?.at(At::Latest)?;
        Ok((Comparison::new(goal.id(), migrated.unwrap_or(goal), reached)?, handles))
    }
}

fn lost(what: String, way_out: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("cannot re-execute: {what}; {way_out}"))
}

/// The journal on the way, if that has all that the inputs took.
fn open_journal(dir: &StateDir, way: &Itinerary, plan: &Plan, ends: &Ends) -> Result<JournalTape> {
    let first = way.from.as_ref().map(|it| &it.0);
    let entries = first.map_or(0, |it| it.journal_position())..way.goal().0.journal_position();
    let retained = dir.archive.retained_journal()?;
    let held = retained.position()..retained.end();
    if !entries.is_empty() && (entries.start < held.start || held.end < entries.end) {
        let what = format!("it takes the events {entries:?}, and the journal has {held:?}");
        return Err(lost(what, "start from a later checkpoint, in a directory with its journal"));
    }
    let journal = JournalTape::open(dir, entries, plan, &ends.inlets, |_| true)?;
    for (place, inlet) in ends.inlets.iter().enumerate() {
        let (name, records) = (&inlet.name, way.records_of(&inlet.name));
        let mut is_recorded = records == 0 || journal.feeds(place);
        if !is_recorded && inlet.put_stored.is_some() && first.is_none_or(|_| !held.is_empty()) {
            // They may all have been set aside since.
            dir.events(first.map(|it| it.id().into()), Some(way.goal().0.id().into()), |event| {
                is_recorded |= event.input == name;
                Ok(())
            })?;
        }
        if !is_recorded {
            let what = format!("the input `{name}` took {records} records, and kept no journal");
            return Err(lost(what, "a `Backtest` can substitute them"));
        }
    }
    Ok(journal)
}

fn ration(source: &OwnSource, way: &Itinerary) -> Result<()> {
    let OwnSource { name, is_live, is_replayable, rations } = source;
    let Some(recorded) = way.rations(name, *is_live || !is_replayable)? else { return Ok(()) };
    if !is_replayable && recorded.partitions.values().any(|it| it.has_records()) {
        let what = format!("the source `{name}` had records, and is not replayable");
        return Err(lost(what, "a `Backtest` can substitute them"));
    }
    rations.get_or_init(|| recorded);
    Ok(())
}

/// The goal as the job's migrations leave it, if any applies. Otherwise all that they touch would differ.
fn migrate(dir: &Path, goal: &Stop, plan: &Plan, scratch: &Path) -> Result<Option<Checkpoint>> {
    let Plan { settings, changes, .. } = plan;
    if !goal.states().iter().any(|held| changes.concern(held)) {
        return Ok(None);
    }
    let options =
        Options { start: Some(Start::checkpoint_in(dir, goal.0.id())), ..Options::default() };
    let (disk, fingerprint) = (settings.disk(), &settings.fingerprint);
    let (mut store, restored) =
        Restored::open(disk.clone(), scratch, &options, fingerprint, &plan.states(), changes)?;
    restored.commit_to(&mut store)?;
    StateDir::sharing(disk, scratch)?.at(At::Latest).map(Some)
}

/// Takes the job from one checkpoint's input to the next's.
fn play_leg(
    stop: &Stop,
    player: &mut Player,
    journal: &mut JournalTape,
    ends: &Ends,
) -> Result<()> {
    // A source's records have no recorded time. They come with the leg's first event, or else at its
    // end. But they would have waited for the events of a broadcast that is loaded first.
    let read_sources = |player: &mut Player, journal: &mut JournalTape| {
        let next = journal.next()?.map_or(Timestamp::MAX, |(.., arrived)| arrived);
        player.advance_to(next.min(stop.0.time()))?;
        for OwnSource { name, rations, .. } in &ends.sources {
            rations.get().map_or(Ok(()), |rations| stop.allow(name, rations))?;
        }
        player.rest().map(drop)
    };
    let events_go_first = ends.inlets.iter().any(|inlet| lock(&inlet.pulse).loads_first);
    journal.end = stop.0.journal_position();
    let mut play = || {
        if !events_go_first {
            read_sources(player, journal)?;
        }
        journal.play(player, &ends.inlets, &|_| true)?;
        if events_go_first {
            read_sources(player, journal)?;
        }
        let ended = ends.inlets.iter().filter(|inlet| stop.input(&inlet.name).1);
        ended.for_each(|inlet| (inlet.close)());
        player.rest().map(drop)
    };
    play().map_err(|error: Error| {
        let event = journal.last.map(|number| format!(", by event {number}")).unwrap_or_default();
        error.within(&format!("on the way to checkpoint {}{event}", stop.0.id()))
    })
}
