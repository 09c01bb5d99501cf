//! Feeds the journal to the inputs after a restore, and traces a failure to its event.
//!
//! A span is released only when the last has come to the end of every branch of the job, and is
//! noted on disk first. After a failure or a death in a span, the next replay takes that span's
//! events one by one. No other source is read meanwhile, so callbacks can tell a replay.

use super::spans::{Replayed, Spans};
use super::{Declared, Inputs};
use crate::checkpoint::{Changes, Control, Message, Restored};
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::time::{Clock, Rewound, Timestamp};
use crate::wait::lock;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use swiftrill_state::{Store, Trail, TrailMark};

/// One death proves little: a process can be killed at any moment.
const DEATHS_TO_BLAME: u64 = 2;

pub(crate) struct Replay {
    /// It is gone, with its maps, once the replay has ended.
    progress: Mutex<Option<Progress>>,
    /// The processing time, which follows the recorded one.
    pub clock: Arc<Rewound>,
    links: OnceLock<(Arc<Control>, mpsc::Sender<Message>)>,
}

struct Progress {
    spans: Spans,
    names: Vec<String>,
    /// The directory whose journal it is, unless that is the job's own.
    foreign: Option<PathBuf>,
    trail: Trail,
    /// Where the last replay ended badly.
    suspect: TrailMark,
    /// The fence behind the span that is released, or 0 before the first.
    fence: u64,
    /// The last fence that has reached the end of each branch, on each worker.
    finishes: Vec<Arc<AtomicU64>>,
}

/// The end of one branch of the job on one worker.
pub(crate) struct Finish {
    passed: Arc<AtomicU64>,
    control: Arc<Control>,
}

impl Finish {
    pub fn pass(&self, fence: u64) {
        self.passed.store(fence, Ordering::Release);
        if self.control.is_replaying() {
            self.control.wake_all();
        }
    }
}

/// How far one input has got in the span that is released.
#[derive(Default)]
pub(crate) struct ReplayBookmark {
    fence: u64,
    place: usize,
}

impl Progress {
    fn numbers(&self) -> Range<u64> {
        let span = self.spans.current();
        span.first().zip(span.last()).map_or(0..0, |(first, last)| first.number..last.number + 1)
    }

    /// The mark of the span, if `more` processes die in it.
    fn mark(&mut self, more: u64) -> Result<()> {
        let entries = self.numbers();
        let deaths = if entries == self.suspect.entries { self.suspect.deaths } else { 0 };
        Ok(self.trail.mark(&TrailMark { entries, deaths: deaths.saturating_add(more) })?)
    }
}

fn describe(input: &str, arrived: Timestamp) -> String {
    format!(" of input `{}`, pushed at {arrived}", input.trim_end_matches(Declared::EVENTS))
}

impl Replay {
    /// There is none if the checkpoint covers the whole journal.
    pub(super) fn open(
        store: &Store,
        restored: &Restored,
        inputs: &Inputs,
        changes: &Changes,
        clock: &Arc<dyn Clock>,
    ) -> Result<Option<Arc<Replay>>> {
        let Some(mut spans) = Spans::survey(store, inputs, changes, &restored.dir)? else {
            return Ok(None);
        };
        let foreign = store.foreign_start().map(PathBuf::from);
        let (mut trail, suspect) = store.open_trail()?;
        let suspect = suspect.unwrap_or(TrailMark { entries: 0..0, deaths: 0 });
        if suspect.deaths >= DEATHS_TO_BLAME && suspect.entries.end == suspect.entries.start + 1 {
            let mut reader = store.uncovered_journal()?;
            while let Some(entry) = reader.next_entry()? {
                if entry.number == suspect.entries.start && !entry.is_set_aside {
                    // The next start tries again, since it may come with mended code.
                    trail.mark(&TrailMark { deaths: DEATHS_TO_BLAME - 1, ..suspect })?;
                    let about = describe(&entry.input.name, Timestamp::from_nanos(entry.arrived));
                    let cause = "the process has died there twice, and the next start tries again";
                    return Err(Error::new(ErrorKind::Operator, cause)
                        .in_event(entry.number, &about)
                        .in_journal_of(foreign));
                }
            }
        }
        spans.advance(&suspect.entries)?;
        let clock = Rewound::new(clock, restored.time().max(spans.current()[0].arrived));
        let names = inputs.journalled().map(|(_, spec)| spec.name.clone()).collect();
        let progress =
            Progress { spans, names, foreign, trail, suspect, fence: 0, finishes: Vec::new() };
        Ok(Some(Arc::new(Replay {
            progress: Mutex::new(Some(progress)),
            clock: Arc::new(clock),
            links: OnceLock::new(),
        })))
    }

    /// Adds a branch for spans to come to the end of, while the workers are being built.
    pub fn finish(&self, control: &Arc<Control>, messages: &mpsc::Sender<Message>) -> Finish {
        self.links.get_or_init(|| (Arc::clone(control), messages.clone()));
        let passed = Arc::<AtomicU64>::default();
        lock(&self.progress).iter_mut().for_each(|it| it.finishes.push(Arc::clone(&passed)));
        Finish { passed, control: Arc::clone(control) }
    }

    /// Shows `take` the next entries of `input` until it has had enough, which it says with
    /// `false`. Returns the fence behind the span if `input` has no more in it.
    pub fn feed(
        &self,
        input: u32,
        bookmark: &mut ReplayBookmark,
        mut take: impl FnMut(Replayed<'_>) -> Result<bool, BoxError>,
    ) -> Result<Option<u64>, BoxError> {
        let mut guard = lock(&self.progress);
        self.release(&mut guard)?;
        let Some(Progress { spans, fence, .. }) = &*guard else { return Ok(None) };
        if bookmark.fence != *fence {
            *bookmark = ReplayBookmark { fence: *fence, place: 0 };
        }
        for entry in &spans.current()[bookmark.place..] {
            bookmark.place += 1;
            if entry.input == input && !take(spans.show(entry))? {
                return Ok(None);
            }
        }
        Ok(Some(*fence))
    }

    /// Releases the next span, or ends the replay, if the job has come to rest.
    fn release(&self, guard: &mut Option<Progress>) -> Result<()> {
        let is_at_rest = |it: &&mut Progress| {
            it.finishes.iter().all(|passed| passed.load(Ordering::Acquire) >= it.fence)
        };
        let Some(progress) = guard.as_mut().filter(is_at_rest) else { return Ok(()) };
        let (control, messages) = self.links.get().expect("every job has a branch");
        if progress.fence > 0 {
            progress.spans.advance(&progress.suspect.entries)?;
        }
        if let Some(first) = progress.spans.current().first() {
            self.clock.advance_to(first.arrived);
            progress.fence = progress.numbers().end + 1;
            progress.mark(1)?;
        } else {
            progress.trail.erase()?;
            *guard = None;
            self.clock.advance_to(Timestamp::MAX);
            // The coordinator is gone only once the job has ended.
            let _ = messages.send(Message::Replayed);
        }
        control.wake_all();
        Ok(())
    }

    /// Ends it with its run, whose workers are gone, and names the event in the run's error. Says
    /// whether that takes another run, because the span had several.
    pub fn end_run<T>(&self, outcome: Result<T>) -> (Result<T>, bool) {
        let progress = lock(&self.progress).take();
        let Some(mut progress) = progress.filter(|it| it.fence > 0 && !it.numbers().is_empty())
        else {
            return (outcome, false);
        };
        // This process has not died there.
        let is_marked = progress.mark(0).is_ok();
        match (outcome, progress.spans.current()) {
            (Err(error), _) if error.kind() != ErrorKind::Operator || error.event().is_some() => {
                (Err(error.in_journal_of(progress.foreign)), false)
            }
            (Err(error), [entry]) => {
                let about = describe(&progress.names[entry.input as usize], entry.arrived);
                (Err(error.in_event(entry.number, &about).in_journal_of(progress.foreign)), false)
            }
            (outcome, _) => {
                let must_isolate = outcome.is_err() && is_marked;
                (outcome, must_isolate)
            }
        }
    }
}
