//! The keyed process function: user code with state and timers for each key.

pub use super::context::Context;
use super::context::ProcessOut;
use super::keyed::{Call, KeyedLogic, Viewer};
pub use super::state::State;
use super::watermark::KeptWatermark;
use crate::error::BoxError;
use crate::runtime::Host;
use crate::time::{Alarm, Clock, ProcessingTimers, Timers, Timestamp};
use smallvec::SmallVec;
use std::marker::PhantomData;

/// User code that is called for each record and each timer, with the state of that key.
///
/// Every worker runs a clone. Only [`State`](Self::State) is checkpointed, not the fields of
/// `Self`. The memory of a key whose state is empty is reused.
///
/// ```
/// use swiftrill::*;
///
/// /// Reports a sensor that has been silent for ten seconds.
/// #[derive(Clone)]
/// struct Silence;
///
/// impl KeyedProcess<char, (char, i64)> for Silence {
///     type State = (ValueState<i64>, Timers);
///     type Output = (char, i64);
///     const STATE_NAMES: &[&str] = &["last-seen", "timers"];
///
///     fn on_record(
///         &mut self,
///         (_, second): (char, i64),
///         (last_seen, timers): &mut Self::State,
///         cx: &mut Context<'_, char, Self::Output>,
///     ) -> Result<(), BoxError> {
///         last_seen.set(second);
///         timers.clear();
///         timers.register(cx.time() + secs(10));
///         Ok(())
///     }
///
///     fn on_timer(
///         &mut self,
///         (last_seen, _): &mut Self::State,
///         cx: &mut Context<'_, char, Self::Output>,
///     ) -> Result<(), BoxError> {
///         cx.emit((*cx.key(), last_seen.take().ok_or("a timer follows a reading")?));
///         Ok(())
///     }
/// }
///
/// let job = Job::new(Config::new().workers(1));
/// let silent = job
///     .iter("readings", [('a', 0), ('b', 1), ('a', 8), ('a', 16)])
///     .event_time(|reading| Timestamp::from_secs(reading.1), Watermarks::out_of_order(secs(0)))
///     .key_by(|reading| reading.0)
///     .process("silence", Silence)
///     .collect();
/// job.run()?;
/// assert_eq!(silent.take(), [('b', 1), ('a', 16)]);
/// # Ok::<(), Error>(())
/// ```
pub trait KeyedProcess<K, T>: Clone + Send + 'static {
    /// What each key has. All of it is one table lookup away.
    type State: State;
    /// What the function emits.
    type Output: Send + 'static;

    /// A name for each part of the state, in order. A checkpoint finds a part by the operator's
    /// name and this one, so parts can be added and reordered later.
    const STATE_NAMES: &[&str] = &["state"];

    /// Handles a record. An error fails the job.
    fn on_record(
        &mut self,
        record: T,
        state: &mut Self::State,
        cx: &mut Context<'_, K, Self::Output>,
    ) -> Result<(), BoxError>;

    /// Handles the timer for [`Context::time`], which is no longer registered.
    ///
    /// At the end of input every timer fires, also one that is registered here. So set none
    /// without end once [`Context::watermark`] is [`Timestamp::MAX`]: the job fails after about
    /// four million of them on a worker, plus 64 for each key.
    fn on_timer(
        &mut self,
        _state: &mut Self::State,
        _cx: &mut Context<'_, K, Self::Output>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// Handles the processing timer for [`Context::time`], which is no longer registered.
    ///
    /// At the end of input, when [`Context::watermark`] is [`Timestamp::MAX`], those that are
    /// pending fire at once, and those that they register are dropped.
    fn on_processing_timer(
        &mut self,
        _state: &mut Self::State,
        _cx: &mut Context<'_, K, Self::Output>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// Is called on each worker as the job starts, and may block. An error stops the start.
    fn open(&mut self, _host: &Host) -> Result<(), BoxError> {
        Ok(())
    }

    /// Is called before the last checkpoint of a job that stops or finishes. After a failure the
    /// function is only dropped.
    fn close(&mut self) -> Result<(), BoxError> {
        Ok(())
    }
}

pub(crate) struct Processing<P> {
    pub function: P,
    host: Host,
    /// How many timers have set another since the input ended.
    renewals_at_end: usize,
}

impl<P> Processing<P> {
    pub fn new(function: P, host: &Host) -> Self {
        Processing { function, host: host.clone(), renewals_at_end: 0 }
    }
}

impl<K, T, P: KeyedProcess<K, T>> KeyedLogic<K, T> for Processing<P> {
    type Cell = P::State;
    type Out = ProcessOut<P::Output>;

    #[inline]
    fn on_record(
        &mut self,
        call: Call<'_, K>,
        record: T,
        state: &mut P::State,
        out: &mut Self::Out,
    ) -> Result<(), BoxError> {
        self.function.on_record(record, state, &mut Context::new(call, out))
    }

    #[inline]
    fn timer<'c>(
        &self,
        state: &'c mut P::State,
        _: Timestamp,
    ) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
        state.timers().map(Timers::next)
    }

    fn on_timer(
        &mut self,
        call: Call<'_, K>,
        state: &mut P::State,
        out: &mut Self::Out,
    ) -> Result<(), BoxError> {
        let count = |state: &mut P::State| state.timers().map_or(0, |timers| timers.len());
        let (before, has_ended) = (count(state), call.watermark == Timestamp::MAX);
        state.timers().expect("one of them is due").delete(call.time);
        self.function.on_timer(state, &mut Context::new(call, out))?;
        self.renewals_at_end += usize::from(has_ended && count(state) >= before);
        Ok(())
    }

    #[inline]
    fn processing_timer<'c>(
        &self,
        state: &'c mut P::State,
    ) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
        state.processing_timers().map(Timers::next)
    }

    fn on_processing_timer(
        &mut self,
        call: Call<'_, K>,
        state: &mut P::State,
        out: &mut Self::Out,
    ) -> Result<(), BoxError> {
        fn timers(state: &mut impl State) -> &mut ProcessingTimers {
            state.processing_timers().expect("one of them is due")
        }
        let has_ended = call.watermark == Timestamp::MAX;
        let due: SmallVec<_, 1> =
            if has_ended { timers(state).times().collect() } else { [call.time].into() };
        for time in due {
            if timers(state).take(time) {
                let mut cx = Context::new(Call { time, ..call }, out);
                self.function.on_processing_timer(state, &mut cx)?;
            }
        }
        if has_ended {
            timers(state).clear();
            // An event-time timer that it has set may set one of these again.
            self.renewals_at_end += 1;
        }
        Ok(())
    }

    fn open(&mut self) -> Result<(), BoxError> {
        self.function.open(&self.host)
    }

    fn close(&mut self) -> Result<(), BoxError> {
        self.function.close()
    }

    fn check_ending(&self, keys: usize) -> Result<(), BoxError> {
        if self.renewals_at_end <= (1 << 22) + 64 * keys {
            return Ok(());
        }
        Err("its timers keep setting new ones after the end of input; set none once the \
             watermark is `Timestamp::MAX`"
            .into())
    }
}

/// Logic that runs a process function, and lets a broadcast make further calls of it.
pub(crate) trait RunsProcess<K, T>: KeyedLogic<K, T> {
    type Function: KeyedProcess<K, T>;

    fn function(&mut self) -> &mut Self::Function;

    /// Shows a query the function, and its state in `cell`.
    fn show(
        &self,
        cell: &Self::Cell,
        watermark: &KeptWatermark,
        clock: &dyn Clock,
        viewer: Viewer<'_, Self::Function, <Self::Function as KeyedProcess<K, T>>::State>,
    );

    /// Lets `act` at the function, and at its state in `cell`.
    fn with_state<R>(
        &mut self,
        cell: &mut Self::Cell,
        act: impl FnOnce(&mut Self::Function, &mut <Self::Function as KeyedProcess<K, T>>::State) -> R,
    ) -> R;
}

impl<K, T, P: KeyedProcess<K, T>> RunsProcess<K, T> for Processing<P> {
    type Function = P;

    fn function(&mut self) -> &mut P {
        &mut self.function
    }

    fn show(
        &self,
        state: &Self::Cell,
        _: &KeptWatermark,
        _: &dyn Clock,
        viewer: Viewer<'_, P, P::State>,
    ) {
        viewer(&self.function, state, &[]);
    }

    fn with_state<R>(
        &mut self,
        state: &mut P::State,
        act: impl FnOnce(&mut P, &mut P::State) -> R,
    ) -> R {
        act(&mut self.function, state)
    }
}

/// A closure as a process function.
pub(crate) struct ProcessFn<F, S, O>(F, PhantomData<fn(S) -> O>);

impl<F, S, O> ProcessFn<F, S, O> {
    pub fn new(function: F) -> Self {
        ProcessFn(function, PhantomData)
    }
}

impl<F: Clone, S, O> Clone for ProcessFn<F, S, O> {
    fn clone(&self) -> Self {
        Self::new(self.0.clone())
    }
}

impl<K, T, S: State, O: Send + 'static, F> KeyedProcess<K, T> for ProcessFn<F, S, O>
where
    F: FnMut(T, &mut S, &mut Context<'_, K, O>) -> Result<(), BoxError> + Clone + Send + 'static,
{
    type State = S;
    type Output = O;

    #[inline]
    fn on_record(
        &mut self,
        record: T,
        state: &mut S,
        cx: &mut Context<'_, K, O>,
    ) -> Result<(), BoxError> {
        (self.0)(record, state, cx)
    }
}
