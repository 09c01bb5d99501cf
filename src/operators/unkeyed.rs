//! The process function of a stream with no key, and its operator state.

use super::context::{Context, ProcessOut};
use super::keyed::Call;
use super::unkeyed_log::UnkeyedLog;
use crate::checkpoint::Snapshot;
use crate::error::{BoxError, Result};
use crate::runtime::{Host, Input, Outputs, Setup, Signal, Stage, Stamped, Stateful, Verdict};
use crate::time::Timestamp;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use swiftrill_state::{Cell, CodecError, ListState, Record, Saver, StateId, Stored};

/// User code that is called for each record of a stream with no key.
///
/// Every worker runs a clone, and has a list of its own as operator state. Only that list is
/// checkpointed, not the fields of `Self`.
///
/// ```
/// use swiftrill::*;
///
/// /// Emits the records in threes.
/// #[derive(Clone)]
/// struct Threes;
///
/// impl Process<u32> for Threes {
///     type Item = u32;
///     type Output = Vec<u32>;
///
///     fn on_record(
///         &mut self,
///         number: u32,
///         held: &mut ListState<u32>,
///         cx: &mut Context<'_, (), Vec<u32>>,
///     ) -> Result<(), BoxError> {
///         held.push(number);
///         if held.len() >= 3 {
///             cx.emit(held.take());
///         }
///         Ok(())
///     }
///
///     fn on_end(
///         &mut self,
///         held: &mut ListState<u32>,
///         cx: &mut Context<'_, (), Vec<u32>>,
///     ) -> Result<(), BoxError> {
///         if !held.is_empty() {
///             cx.emit(held.take());
///         }
///         Ok(())
///     }
/// }
///
/// let job = Job::new(Config::new());
/// let threes = job.iter("numbers", 1..=5).process("threes", Threes).collect();
/// job.run()?;
/// assert_eq!(threes.take(), [vec![1, 2, 3], vec![4, 5]]);
/// # Ok::<(), Error>(())
/// ```
pub trait Process<T>: Clone + Send + 'static {
    /// What its operator state is a list of: `()` if it needs none.
    type Item: Stored;
    /// What the function emits.
    type Output: Send + 'static;

    /// Which items a worker gets in a restore.
    const REDISTRIBUTION: Redistribution = Redistribution::Split;

    /// Is called on each worker as the job starts, with the items restored to it, and may block.
    /// An error stops the start.
    fn open(&mut self, _state: &mut ListState<Self::Item>, _host: &Host) -> Result<(), BoxError> {
        Ok(())
    }

    /// Handles a record. An error fails the job.
    fn on_record(
        &mut self,
        record: T,
        state: &mut ListState<Self::Item>,
        cx: &mut Context<'_, (), Self::Output>,
    ) -> Result<(), BoxError>;

    /// Is called when this worker's input has ended, which is at once if it reads no partition.
    /// A later run of an unfinished job calls it again, so take what it emits out of the state.
    fn on_end(
        &mut self,
        _state: &mut ListState<Self::Item>,
        _cx: &mut Context<'_, (), Self::Output>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// Is called before the last checkpoint of a job that stops or finishes. After a failure the
    /// function is only dropped.
    fn close(&mut self) -> Result<(), BoxError> {
        Ok(())
    }
}

/// How the operator state of a [`Process`] is handed out in a restore.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Redistribution {
    /// Each item goes to one worker: its own if there are as many as before, or else in turn.
    Split,
    /// Every worker gets all items of all workers, and should keep only those that it needs.
    Union,
}

const WORKERS: &str = "workers";

/// A worker's list in the log, and the lists of the earlier run.
struct Lists<I> {
    log: UnkeyedLog,
    state: StateId,
    /// By worker. After the restore only those are left that the log must be told have gone.
    earlier: BTreeMap<u32, ListState<I>>,
    is_rescaled: bool,
}

pub(crate) struct Unkeyed<T, P: Process<T>> {
    pub function: P,
    own: ListState<P::Item>,
    /// There are none for a function that has no name.
    lists: Option<Lists<P::Item>>,
    watermark: Timestamp,
    /// An event time that is not late downstream, for output that has none of its own.
    present: Timestamp,
    has_started: bool,
    /// Whether `on_end` has yet to be called.
    is_unended: bool,
    host: Host,
    input: PhantomData<fn(T)>,
}

impl<T, P: Process<T>> Unkeyed<T, P> {
    pub fn new(function: P, state: Option<StateId>, setup: &Setup<'_>) -> Result<Self> {
        let lists = state.map(|state| {
            let earlier: Option<(_, usize)> = setup.restored.kept(state)?.pop();
            let is_rescaled = earlier.is_some_and(|(_, count)| count != setup.host.workers());
            let (log, earlier) = (UnkeyedLog::new(&[state], setup), BTreeMap::new());
            Ok::<_, crate::Error>(Lists { log, state, earlier, is_rescaled })
        });
        Ok(Unkeyed {
            function,
            own: Cell::fresh(),
            lists: lists.transpose()?,
            watermark: Timestamp::MIN,
            present: Timestamp::MIN,
            has_started: false,
            is_unended: !setup.restored.is_finished(),
            host: setup.host.clone(),
            input: PhantomData,
        })
    }

    /// A call that is for no record.
    pub fn with_call<R>(&mut self, act: impl FnOnce(&mut P, Call<'_, ()>) -> R) -> R {
        act(&mut self.function, Call::new(&(), self.present, self.watermark, &*self.host.clock))
    }
}

impl<I: Stored> Lists<I> {
    fn deal(&mut self, how: Redistribution, host: &Host) -> ListState<I> {
        let (worker, workers) = (host.worker(), host.workers());
        let own = if how == Redistribution::Split && !self.is_rescaled {
            self.earlier.remove(&(worker as u32)).unwrap_or_else(Cell::fresh)
        } else {
            let all = self.earlier.values_mut().flat_map(ListState::take).enumerate();
            let is_own = |place| how == Redistribution::Union || place % workers == worker;
            let mut own = ListState::default();
            own.extend(all.filter(|(place, _)| is_own(*place)).map(|(_, item)| item));
            own
        };
        self.earlier.retain(|slot, _| worker == 0 && *slot as usize >= workers);
        own
    }
}

impl<T: 'static, P: Process<T>> Stage for Unkeyed<T, P> {
    type In = T;
    type Out = ProcessOut<P::Output>;

    fn records(
        &mut self,
        input: &mut Input<T>,
        count: usize,
        out: &mut Self::Out,
        _: &mut Saver,
    ) -> Result<(), BoxError> {
        if self.watermark == Timestamp::MIN {
            self.present = input.upcoming()[count - 1].time;
        }
        for Stamped { time, value } in input.records().take(count) {
            let call = Call::new(&(), time, self.watermark, &*self.host.clock);
            self.function.on_record(value, &mut self.own, &mut Context::new(call, out))?;
            if out.is_flooded() {
                break;
            }
        }
        Ok(())
    }

    fn watermark(&mut self, watermark: Timestamp, out: &mut Self::Out) {
        self.watermark = watermark;
        if watermark < Timestamp::MAX {
            self.present = watermark.plus(1);
        }
        if watermark < Timestamp::MAX || !self.is_unended {
            out.mark(watermark);
        }
    }

    fn signal(&mut self, signal: &Signal, _: &mut Self::Out) -> Result<Verdict, BoxError> {
        self.has_started = true;
        if signal.is_last() {
            self.function.close()?;
        }
        Ok(Verdict::Pass)
    }

    /// The end can come ahead of the start, and no record may.
    fn is_busy(&self) -> bool {
        self.watermark == Timestamp::MAX && self.is_unended && self.has_started
    }

    fn resume(&mut self, out: &mut Self::Out, _: &mut Saver) -> Result<(), BoxError> {
        self.is_unended = false;
        let call = Call::new(&(), self.present, self.watermark, &*self.host.clock);
        self.function.on_end(&mut self.own, &mut Context::new(call, out))?;
        out.mark(Timestamp::MAX);
        Ok(())
    }

    fn state(&mut self) -> Option<&mut dyn Stateful> {
        Some(self)
    }
}

impl<T, P: Process<T>> Stateful for Unkeyed<T, P> {
    fn load(&mut self, record: &Record<'_>) -> Result<(), CodecError> {
        let Some(Lists { log, earlier, .. }) = &mut self.lists else { return Ok(()) };
        let Some((slot, change)) = log.read(record)? else { return Ok(()) };
        earlier.entry(slot).or_insert_with(Cell::fresh).load(change)
    }

    fn loaded(&mut self) -> Result<(), BoxError> {
        if let Some(lists) = &mut self.lists {
            self.own = lists.deal(P::REDISTRIBUTION, &self.host);
        }
        self.function.open(&mut self.own, &self.host)
    }

    fn begin_snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        let Some(Lists { log, state, earlier, .. }) = &mut self.lists else { return Ok(()) };
        for (slot, mut gone) in std::mem::take(earlier) {
            log.save(slot, &mut gone, snapshot)?;
        }
        if self.host.worker() == 0 {
            snapshot.keep(*state, WORKERS, &self.host.workers())?;
        }
        self.own.settle(0, true);
        log.save(self.host.worker() as u32, &mut self.own, snapshot)
    }
}

/// A closure as a process function with no state.
pub(crate) struct StatelessFn<F, O>(pub F, pub PhantomData<fn() -> O>);

impl<F: Clone, O> Clone for StatelessFn<F, O> {
    fn clone(&self) -> Self {
        StatelessFn(self.0.clone(), PhantomData)
    }
}

impl<T, O: Send + 'static, F> Process<T> for StatelessFn<F, O>
where
    F: FnMut(T, &mut Context<'_, (), O>) -> Result<(), BoxError> + Clone + Send + 'static,
{
    type Item = ();
    type Output = O;

    #[inline]
    fn on_record(
        &mut self,
        record: T,
        _: &mut ListState<()>,
        cx: &mut Context<'_, (), O>,
    ) -> Result<(), BoxError> {
        (self.0)(record, cx)
    }
}
