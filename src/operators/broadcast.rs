//! The process functions that also hear a broadcast stream, and keep state from it.

use super::context::Context;
use super::process::KeyedProcess;
use super::state::State;
use super::unkeyed::Process;
use crate::error::BoxError;
use crate::runtime::Host;
use std::marker::PhantomData;
use swiftrill_state::{Cell, ListState};

/// User code for a stream with no key, and a [`Broadcast`](crate::Broadcast) of `B` beside it.
///
/// Every worker hears the same broadcast records in the same order, and builds the same
/// [`Shared`](Self::Shared) state from them. A checkpoint keeps one worker's copy, so
/// [`on_broadcast`](Self::on_broadcast) must change it in the same way on all.
///
/// ```
/// use swiftrill::*;
///
/// #[derive(Clone)]
/// struct Censor;
///
/// impl BroadcastProcess<&'static str, String> for Censor {
///     type Shared = MapState<String, ()>;
///     type Output = &'static str;
///
///     fn on_broadcast(
///         &mut self,
///         word: String,
///         banned: &mut Self::Shared,
///         _: &mut Context<'_, (), Self::Output>,
///     ) -> Result<(), BoxError> {
///         banned.insert(word, ());
///         Ok(())
///     }
///
///     fn on_record(
///         &mut self,
///         word: &'static str,
///         banned: &Self::Shared,
///         cx: &mut Context<'_, (), Self::Output>,
///     ) -> Result<(), BoxError> {
///         cx.emit(if banned.contains_key(&word.into()) { "***" } else { word });
///         Ok(())
///     }
/// }
///
/// let job = Job::new(Config::new());
/// let banned = job.iter("banned", ["slow".to_owned()]).broadcast().load_first();
/// let words = job.iter("words", ["a", "slow", "rill"]).process_with("censor", banned, Censor);
/// let words = words.collect();
/// job.run()?;
/// assert_eq!(words.take(), ["a", "***", "rill"]);
/// # Ok::<(), Error>(())
/// ```
pub trait BroadcastProcess<T, B>: Clone + Send + 'static {
    /// The broadcast state. It can have no timers.
    type Shared: State + Send;
    /// What the function emits.
    type Output: Send + 'static;

    /// A name for each part of the broadcast state, in order.
    const SHARED_NAMES: &[&str] = &["shared"];

    /// Handles a broadcast record, on every worker. An error fails the job.
    fn on_broadcast(
        &mut self,
        record: B,
        shared: &mut Self::Shared,
        cx: &mut Context<'_, (), Self::Output>,
    ) -> Result<(), BoxError>;

    /// Handles a record of the main stream. An error fails the job.
    fn on_record(
        &mut self,
        record: T,
        shared: &Self::Shared,
        cx: &mut Context<'_, (), Self::Output>,
    ) -> Result<(), BoxError>;

    /// As [`KeyedProcess::open`].
    fn open(&mut self, _shared: &Self::Shared, _host: &Host) -> Result<(), BoxError> {
        Ok(())
    }

    /// As [`KeyedProcess::close`].
    fn close(&mut self) -> Result<(), BoxError> {
        Ok(())
    }
}

/// A [`KeyedProcess`] with broadcast state, under the rules of [`BroadcastProcess`].
///
/// `examples/broadcast_rules.rs` has one.
pub trait KeyedBroadcastProcess<K, T, B>: Clone + Send + 'static {
    /// The broadcast state. It can have no timers.
    type Shared: State + Send;
    /// What each key has.
    type State: State;
    /// What the function emits.
    type Output: Send + 'static;

    /// A name for each part of the broadcast state, in order.
    const SHARED_NAMES: &[&str] = &["shared"];
    /// A name for each part of a key's state, in order.
    const STATE_NAMES: &[&str] = &["state"];

    /// Handles a broadcast record, on every worker. An error fails the job.
    fn on_broadcast(
        &mut self,
        record: B,
        shared: &mut Self::Shared,
        cx: &mut Context<'_, (), Self::Output>,
    ) -> Result<(), BoxError>;

    /// Handles a record of the main stream. An error fails the job.
    fn on_record(
        &mut self,
        record: T,
        shared: &Self::Shared,
        state: &mut Self::State,
        cx: &mut Context<'_, K, Self::Output>,
    ) -> Result<(), BoxError>;

    /// Whether this broadcast record, once it is handled, is also shown to every key.
    fn concerns_keys(&self, _record: &B) -> bool {
        false
    }

    /// Is called for each key that has state, after a broadcast record that
    /// [concerns keys](Self::concerns_keys) and before any other record.
    fn on_key(
        &mut self,
        _record: &B,
        _shared: &Self::Shared,
        _state: &mut Self::State,
        _cx: &mut Context<'_, K, Self::Output>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// As [`KeyedProcess::on_timer`].
    fn on_timer(
        &mut self,
        _shared: &Self::Shared,
        _state: &mut Self::State,
        _cx: &mut Context<'_, K, Self::Output>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// As [`KeyedProcess::on_processing_timer`].
    fn on_processing_timer(
        &mut self,
        _shared: &Self::Shared,
        _state: &mut Self::State,
        _cx: &mut Context<'_, K, Self::Output>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// As [`KeyedProcess::open`].
    fn open(&mut self, _shared: &Self::Shared, _host: &Host) -> Result<(), BoxError> {
        Ok(())
    }

    /// As [`KeyedProcess::close`].
    fn close(&mut self) -> Result<(), BoxError> {
        Ok(())
    }
}

/// A broadcast function and its shared state, which together are a plain process function.
pub(crate) struct Sharing<P, S, B> {
    pub function: P,
    pub shared: S,
    broadcast: PhantomData<fn(B)>,
}

impl<P, S: Cell, B> Sharing<P, S, B> {
    pub fn new(function: P) -> Self {
        Sharing { function, shared: S::fresh(), broadcast: PhantomData }
    }
}

/// A clone is for another worker, which builds its own state.
impl<P: Clone, S: Cell, B> Clone for Sharing<P, S, B> {
    fn clone(&self) -> Self {
        Self::new(self.function.clone())
    }
}

impl<T, B: 'static, P: BroadcastProcess<T, B>> Process<T> for Sharing<P, P::Shared, B> {
    type Item = ();
    type Output = P::Output;

    fn open(&mut self, _: &mut ListState<()>, host: &Host) -> Result<(), BoxError> {
        self.function.open(&self.shared, host)
    }

    #[inline]
    fn on_record(
        &mut self,
        record: T,
        _: &mut ListState<()>,
        cx: &mut Context<'_, (), P::Output>,
    ) -> Result<(), BoxError> {
        self.function.on_record(record, &self.shared, cx)
    }

    fn close(&mut self) -> Result<(), BoxError> {
        self.function.close()
    }
}

impl<K, T, B: 'static, P> KeyedProcess<K, T> for Sharing<P, P::Shared, B>
where
    P: KeyedBroadcastProcess<K, T, B>,
{
    type State = P::State;
    type Output = P::Output;

    #[inline]
    fn on_record(
        &mut self,
        record: T,
        state: &mut P::State,
        cx: &mut Context<'_, K, P::Output>,
    ) -> Result<(), BoxError> {
        self.function.on_record(record, &self.shared, state, cx)
    }

    fn on_timer(
        &mut self,
        state: &mut P::State,
        cx: &mut Context<'_, K, P::Output>,
    ) -> Result<(), BoxError> {
        self.function.on_timer(&self.shared, state, cx)
    }

    fn on_processing_timer(
        &mut self,
        state: &mut P::State,
        cx: &mut Context<'_, K, P::Output>,
    ) -> Result<(), BoxError> {
        self.function.on_processing_timer(&self.shared, state, cx)
    }

    fn open(&mut self, host: &Host) -> Result<(), BoxError> {
        self.function.open(&self.shared, host)
    }

    fn close(&mut self) -> Result<(), BoxError> {
        self.function.close()
    }
}
