//! A job over substituted sources, from empty state.

use super::session::{Session, scratch, unknown};
use super::stand_ins::{Ends, Inlet, Put};
use super::tape::{JournalTape, Refill, Substitute, Tape, read_partition};
use crate::api::{Config, Job};
use crate::checkpoint::Report;
use crate::connectors::{Collected, Reader, Source};
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::offline::StateDir;
use crate::runtime::{BATCH_RECORDS, Host, Player};
use crate::time::Timestamp;
use std::any::type_name;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

type Open = Box<dyn FnOnce(&Host) -> Result<Vec<Box<dyn Tape>>>>;
/// Checks a substitute against the inlet with that number.
type Bind = Box<dyn FnOnce(usize, &Inlet) -> Result<Open, String>>;

/// Runs a job from empty state over recorded input, as it would have run live, and with the same
/// output in the same order every time.
///
/// The substitutes are merged by their recorded times, which the job's clock follows. Sinks and
/// callbacks are treated as in a [`Rerun`](super::Rerun). The job is drained at the end.
///
/// ```
/// use swiftrill::offline::Backtest;
/// use swiftrill::{Config, Job, Timestamp, Tumbling, count, mins};
///
/// let build = |job: &Job| {
///     let (_clicks, stream) = job.input::<String>("clicks");
///     let windows = stream.ingestion_time().window_all(Tumbling::of(mins(1)));
///     windows.aggregate("rate", count()).results().map(|result| result.value).collect()
/// };
/// let clicks = [5, 50, 70].map(|second| (Timestamp::from_secs(second), "home".to_owned()));
/// let (_, rates) = Backtest::new(Config::new()).records("clicks", clicks).run(build)?;
/// assert_eq!(rates.take(), [2, 1]);
/// # Ok::<(), swiftrill::Error>(())
/// ```
#[must_use]
pub struct Backtest {
    session: Session,
    substitutes: Vec<(String, Bind)>,
    journals: Vec<StateDir>,
}

impl Backtest {
    /// A backtest with the job's own settings. The state directory that they name is not touched.
    pub fn new(config: Config) -> Self {
        let mut session = Session::new(config);
        session.settings.is_batch = false;
        Backtest { session, substitutes: Vec::new(), journals: Vec::new() }
    }

    /// Gives the source or the input `name` these records, each at its time. One that is dated before
    /// its predecessor still comes after it. Several substitutes for one name are merged.
    pub fn records<T: 'static>(
        self,
        name: &str,
        records: impl IntoIterator<Item = (Timestamp, T), IntoIter: 'static>,
    ) -> Self {
        let mut records = records.into_iter().fuse();
        let refill: Refill<T> = Box::new(move |batch| {
            batch.extend(records.by_ref().take(BATCH_RECORDS));
            Ok(())
        });
        self.substitute(name, |_| Ok(vec![refill]))
    }

    /// As [`records`](Self::records) for each partition of a source that ends, such as files.
    pub fn source<T: 'static>(
        self,
        name: &str,
        source: impl Source<Reader: Reader<Record = T>>,
        time_of: impl FnMut(&T) -> Timestamp + Clone + 'static,
    ) -> Self {
        if source.is_live() {
            self.session.mistake(format!("the substitute for `{name}` is live, and would not end"));
        }
        self.substitute(name, move |host| {
            let mut source = source;
            let names = source.partitions(host, &[])?;
            let readers = names.iter().map(|name| source.open(name, None, host));
            let readers = readers.collect::<Result<Vec<_>, _>>()?;
            // A source may own what its readers need, such as a connection.
            let source = Rc::new(source);
            let refill = |reader| -> Refill<T> {
                let (mut read, source) = (read_partition(reader, time_of.clone()), source.clone());
                Box::new(move |batch| {
                    let _kept_alive = &source;
                    read(batch)
                })
            };
            Ok(readers.into_iter().map(refill).collect())
        })
    }

    /// Gives the journalled inputs that have no other substitute all that the journal of `dir` has
    /// retained for them, at the times at which it was pushed.
    pub fn journal(mut self, dir: &StateDir) -> Self {
        self.journals.push(dir.clone());
        self
    }

    fn substitute<T: 'static>(
        mut self,
        name: &str,
        open: impl FnOnce(&Host) -> Result<Vec<Refill<T>>, BoxError> + 'static,
    ) -> Self {
        let bind = move |inlet, Inlet { name, put, .. }: &Inlet| {
            let label = format!("the substitute for `{name}`");
            let put: Put<T> = put.get().map_err(|wanted| {
                format!("{label} has {}, and the job takes {wanted}", type_name::<T>())
            })?;
            Ok(Box::new(move |host: &Host| {
                let tape = |refill| {
                    let (label, put, records) = (label.clone(), Arc::clone(&put), VecDeque::new());
                    Box::new(Substitute { label, inlet, put, refill, records }) as Box<dyn Tape>
                };
                Ok(Error::contain(&label, || open(host))?.into_iter().map(tape).collect())
            }) as Open)
        };
        self.session.stand_ins.substituted.insert(name.into());
        self.substitutes.push((name.into(), Box::new(bind)));
        self
    }

    /// As [`Rerun::sink`](super::Rerun::sink).
    pub fn sink<T: 'static>(
        self,
        name: &str,
        each: impl FnMut(T) -> Result<(), BoxError> + Send + 'static,
    ) -> Self {
        self.session.tap(name, each);
        self
    }

    /// As [`Rerun::collect`](super::Rerun::collect).
    pub fn collect<T: Send + 'static>(&self, name: &str) -> Collected<T> {
        self.session.collect(name)
    }

    /// As [`Rerun::with_callbacks`](super::Rerun::with_callbacks).
    pub fn with_callbacks(mut self) -> Self {
        self.session.stand_ins.calls_back = true;
        self
    }

    /// As [`Rerun::clock_step`](super::Rerun::clock_step).
    pub fn clock_step(mut self, step: Duration) -> Self {
        self.session.clock_step = step;
        self
    }

    /// Works in `dir`, which must be new or empty, and leaves the finished state there.
    pub fn keep(mut self, dir: impl Into<PathBuf>) -> Self {
        self.session.kept = Some(dir.into());
        self
    }

    /// Has `build` add the operators to a job, runs that on this thread, and returns its report with
    /// what `build` returned. A source that is not live needs no substitute: it is read first, whole.
    ///
    /// # Errors
    ///
    /// A mistake in the job, a name or a type that it does not have, an input or a live source with
    /// no substitute, an empty journal, or the failure of the job or of a substitute.
    pub fn run<R>(self, build: impl FnOnce(&Job) -> R) -> Result<(Report, R)> {
        let Backtest { session, substitutes, journals } = self;
        let (scratch, names) = (scratch()?, session.stand_ins.substituted.clone());
        let mut opens = Vec::new();
        let check = |ends: &mut Ends| opens = bind(substitutes, !journals.is_empty(), ends);
        let (built, Ends { inlets, .. }, handles) = session.build(&scratch, None, build, check)?;

        let (host, mut tapes) = (Host::detached(Arc::new(built.clock.clone())), Vec::new());
        for open in opens {
            tapes.extend(open(&host)?);
        }
        for dir in &journals {
            let retained = dir.archive.retained_journal()?;
            if retained.end() == 0 {
                let problem = format!(
                    "{:?} has no journalled events; a backup or a savepoint keeps none",
                    dir.path
                );
                return Err(Error::new(ErrorKind::NotFound, problem));
            }
            let (entries, is_free) = (retained.position()..retained.end(), |it: usize| {
                !names.contains(&inlets[it].name)
            });
            tapes.push(Box::new(JournalTape::open(dir, entries, &built.plan, &inlets, is_free)?));
        }
        let merge = Merge::new(tapes, inlets.len())?;
        let start = merge.heads.peek().map_or(Timestamp::from_nanos(0), |Reverse(head)| head.0);
        let mut player = built.start(start)?;
        merge.play(&mut player, &inlets)?;
        inlets.iter().for_each(|inlet| (inlet.close)());
        Ok((player.drain()?, handles))
    }
}

/// Matches the substitutes with the job's ends, and notes what does not fit.
fn bind(substitutes: Vec<(String, Bind)>, has_journal: bool, ends: &mut Ends) -> Vec<Open> {
    let Ends { inlets, sources, mistakes, .. } = ends;
    let is_fed = |inlet: &&Inlet| {
        has_journal && inlet.put_stored.is_some() || substitutes.iter().any(|it| it.0 == inlet.name)
    };
    let unfed = inlets.iter().filter(|it| !is_fed(it)).map(|it| &it.name);
    let live = sources.iter().filter(|it| it.is_live || !it.is_replayable).map(|it| &it.name);
    mistakes.extend(unfed.chain(live).map(|name| {
        format!("`{name}` is live, so a backtest needs a substitute for it, even an empty one")
    }));
    let bound = substitutes.into_iter().map(|(name, bind)| {
        let known = inlets.iter().map(|it| &it.name).chain(sources.iter().map(|it| &it.name));
        let inlet = inlets.iter().position(|it| it.name == name);
        let inlet = inlet.ok_or_else(|| unknown("source or input", &name, known))?;
        bind(inlet, &inlets[inlet])
    });
    bound.filter_map(|open| open.map_err(|mistake| mistakes.push(mistake)).ok()).collect()
}

/// Tapes in the order of their times, and at the same time in their own order.
struct Merge {
    tapes: Vec<Box<dyn Tape>>,
    /// The next arrival of each tape that has one, the tape, and the inlet that it began with.
    heads: BinaryHeap<Reverse<(Timestamp, usize, usize)>>,
    /// For each inlet, how many of those it has.
    running: Vec<usize>,
}

impl Merge {
    fn new(mut tapes: Vec<Box<dyn Tape>>, inlets: usize) -> Result<Self> {
        let (mut heads, mut running) = (BinaryHeap::new(), vec![0; inlets]);
        for (place, tape) in tapes.iter_mut().enumerate() {
            if let Some((inlet, arrived)) = tape.peek()? {
                heads.push(Reverse((arrived, place, inlet)));
                running[inlet] += 1;
            }
        }
        Ok(Merge { tapes, heads, running })
    }

    /// A source that would have ended does so with its substitutes. A live one only falls silent.
    fn end_if_spent(&self, inlet: usize, inlets: &[Inlet]) {
        if self.running[inlet] == 0 && !inlets[inlet].is_live {
            (inlets[inlet].close)();
        }
    }

    fn play(mut self, player: &mut Player, inlets: &[Inlet]) -> Result<()> {
        (0..inlets.len()).for_each(|inlet| self.end_if_spent(inlet, inlets));
        player.rest()?;
        while let Some(Reverse((_, place, inlet))) = self.heads.pop() {
            let rival = self.heads.peek().map(|Reverse((arrived, place, _))| (*arrived, *place));
            let is_first = |arrived| rival.is_none_or(|rival| (arrived, place) < rival);
            self.tapes[place].play(player, inlets, &is_first)?;
            match self.tapes[place].peek()? {
                Some((_, arrived)) => self.heads.push(Reverse((arrived, place, inlet))),
                None => {
                    self.running[inlet] -= 1;
                    self.end_if_spent(inlet, inlets);
                }
            }
        }
        Ok(())
    }
}
