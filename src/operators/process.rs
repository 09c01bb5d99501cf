//! The keyed process function: user code with state and timers for each key.

use super::keyed::{Call, KeyedLogic};
use crate::error::BoxError;
use crate::runtime::Output;
use crate::time::{Alarm, Timers, Timestamp};
use std::marker::PhantomData;
use swiftrill_state::{Cell, Key, ListState, MapState, Stored, ValueState};

/// User code that is called for each record and each timer, with the state of that key.
///
/// Every worker runs a clone. Only [`State`](Self::State) is checkpointed, not the fields of
/// `Self`. A key whose state is empty takes no memory.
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
}

/// The state of one key: a [`ValueState`], a [`ListState`], a [`MapState`] or [`Timers`], or a
/// tuple of up to six of them.
pub trait State: Cell {
    /// The timers among its parts.
    #[doc(hidden)]
    #[inline]
    fn timers(&mut self) -> Option<&mut Timers> {
        None
    }
}

impl<T: Stored> State for ValueState<T> {}
impl<T: Stored> State for ListState<T> {}
impl<K: Key + Ord, V: Stored> State for MapState<K, V> {}

impl State for Timers {
    #[inline]
    fn timers(&mut self) -> Option<&mut Timers> {
        Some(self)
    }
}

macro_rules! tuple_state {
    ($($part:ident $place:tt),+) => {
        impl<$($part: State),+> State for ($($part,)+) {
            #[inline]
            fn timers(&mut self) -> Option<&mut Timers> {
                None$(.or(self.$place.timers()))+
            }
        }
    };
}

tuple_state!(A 0, B 1);
tuple_state!(A 0, B 1, C 2);
tuple_state!(A 0, B 1, C 2, D 3);
tuple_state!(A 0, B 1, C 2, D 3, E 4);
tuple_state!(A 0, B 1, C 2, D 3, E 4, F 5);

/// What a process function is being called for, and where its output goes.
pub struct Context<'a, K, O> {
    call: Call<'a, K>,
    out: &'a mut Output<O>,
}

impl<'a, K, O> Context<'a, K, O> {
    /// The key of the record or timer.
    #[inline]
    pub fn key(&self) -> &'a K {
        self.call.key
    }

    /// The time of the record or timer. It is [`Timestamp::MIN`] on a stream with no event time.
    #[inline]
    pub fn time(&self) -> Timestamp {
        self.call.time
    }

    /// The current watermark, which is [`Timestamp::MIN`] until there is one.
    #[inline]
    pub fn watermark(&self) -> Timestamp {
        self.call.watermark
    }

    /// Emits a record with the time [`time`](Self::time).
    #[inline]
    pub fn emit(&mut self, record: O) {
        self.out.push(self.call.time, record);
    }
}

pub(crate) struct Process<P> {
    function: P,
    /// How many timers have set another since the input ended.
    renewals_at_end: usize,
}

impl<P> Process<P> {
    pub fn new(function: P) -> Self {
        Process { function, renewals_at_end: 0 }
    }
}

impl<K, T, P: KeyedProcess<K, T>> KeyedLogic<K, T> for Process<P> {
    type Cell = P::State;
    type Out = Output<P::Output>;

    #[inline]
    fn on_record(
        &mut self,
        call: Call<'_, K>,
        record: T,
        state: &mut P::State,
        out: &mut Self::Out,
    ) -> Result<(), BoxError> {
        self.function.on_record(record, state, &mut Context { call, out })
    }

    #[inline]
    fn timer<'c>(
        &self,
        state: &'c mut P::State,
        _: Timestamp,
    ) -> Option<(&'c mut Alarm, Option<Timestamp>)> {
        let timers = state.timers()?;
        let earliest = timers.earliest();
        Some((&mut timers.alarm, earliest))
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
        self.function.on_timer(state, &mut Context { call, out })?;
        self.renewals_at_end += usize::from(has_ended && count(state) >= before);
        Ok(())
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
