//! Windows, and the choice of the path that runs them.

use super::keyed::{keyed_by, states_of};
use super::offer::Offer;
use super::{EvictingWindowed, Keyed, WithLate};
use crate::checkpoint::StateSpec;
use crate::error::BoxError;
use crate::operators::key_by::Keys;
use crate::operators::keyed::KeyedStage;
use crate::operators::window::combine::Combine;
use crate::operators::window::emitted::{Emitted, EmittedWindows};
use crate::operators::window::function::{Buffered, Contents, Incremental, WindowFunction};
use crate::operators::window::general::General;
use crate::operators::window::schedule::{AtEnd, Schedule};
use crate::operators::window::sliced::Sliced;
use crate::operators::window::triggered::Triggered;
use crate::operators::window::{
    Assigner, DefaultTrigger, Evictor, Firings, Grid, Lateness, Nothing, Panes, Scheduled, Trigger,
    Window, WindowContext, WindowResult, Windows,
};
use crate::operators::{Aggregate, Reduce};
use crate::time::ticks;
use std::sync::Arc;
use std::time::Duration;
use swiftrill_state::{Key, Layout, Stored};

/// A window operator's results, each with its window's last instant as its time, and the records
/// that came after all their windows had gone.
pub type WindowOutputs<K, V, T> = WithLate<WindowResult<K, V>, T>;

/// A keyed stream cut into windows.
///
/// Unless it has a [`trigger`](Self::trigger), a window fires when the watermark reaches its last
/// instant, if it has any record.
///
/// ```
/// use swiftrill::*;
///
/// let job = Job::new(Config::new());
/// let counts = job
///     .iter("clicks", [1, 4, 12, 3, 30, 2])
///     .event_time(|second| Timestamp::from_secs(*second), Watermarks::out_of_order(secs(0)))
///     .key_by(|_| ())
///     .window(Tumbling::of(secs(10)))
///     .allowed_lateness(secs(5))
///     .aggregate("clicks-per-window", count());
/// let (results, late) = (counts.results().map(|it| it.value).collect(), counts.late().collect());
/// job.run()?;
/// // The click at 3 corrects the first window. By the one at 2, that window has gone.
/// assert_eq!(results.take(), [2, 3, 1, 1]);
/// assert_eq!(late.take(), [2]);
/// # Ok::<(), Error>(())
/// ```
#[must_use = "a stream's records are dropped unless something consumes them"]
pub struct Windowed<K, T, R = DefaultTrigger> {
    keyed: Keyed<K, T>,
    windows: Windows<T>,
    lateness: Duration,
    is_processing_time: bool,
    trigger: R,
}

impl<K: Key, T: Send + 'static> Windowed<K, T> {
    pub(super) fn new(keyed: Keyed<K, T>, windows: Windows<T>) -> Self {
        let (lateness, trigger) = (Duration::ZERO, DefaultTrigger);
        Windowed { keyed, windows, lateness, is_processing_time: false, trigger }
    }

    /// Fires the windows when `trigger` says so, and no longer by default at their ends.
    pub fn trigger<R: Trigger<T>>(self, trigger: R) -> Windowed<K, T, R> {
        let Windowed { keyed, windows, lateness, is_processing_time, .. } = self;
        Windowed { keyed, windows, lateness, is_processing_time, trigger }
    }
}

impl<K: Key, T: Send + 'static, R: Trigger<T>> Windowed<K, T, R> {
    /// Keeps each window for this much event time after its end. By default, a record that comes
    /// in that time fires it again.
    ///
    /// Stored windows depend on it, so a state directory written with another is refused.
    pub fn allowed_lateness(self, lateness: Duration) -> Self {
        Windowed { lateness, ..self }
    }

    /// Places each record by the job's clock, and closes the windows as the clock moves. The
    /// records need no timestamps, and none is late.
    ///
    /// ```
    /// use swiftrill::testing::SimClock;
    /// use swiftrill::*;
    ///
    /// let clock = SimClock::default();
    /// let job = Job::new(Config::new().clock(clock.clone()));
    /// let (input, letters) = job.input::<char>("letters");
    /// let windowed = letters.key_by(|it| *it).window(Tumbling::of(secs(10))).processing_time();
    /// let counts = windowed.aggregate("counts", count()).results().map(|it| it.value).collect();
    ///
    /// let mut simulation = job.simulate(0)?;
    /// input.push('a')?;
    /// input.push('a')?;
    /// simulation.settle()?;
    /// clock.advance(secs(10));
    /// simulation.settle()?;
    /// assert_eq!(counts.take(), [2]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn processing_time(self) -> Self {
        let keyed = Keyed { stream: self.keyed.stream.ingestion_time(), ..self.keyed };
        Windowed { keyed, is_processing_time: true, ..self }
    }

    /// Lets `evictor` remove records around each firing. The windows then keep all their records,
    /// whatever the function. Make the other settings first.
    pub fn evictor(self, evictor: impl Evictor<T>) -> EvictingWindowed<K, T, R> {
        EvictingWindowed { windowed: self, evictor: Arc::new(evictor) }
    }

    /// Aggregates each window's records as they come, and keeps only the accumulator.
    pub fn aggregate<A: Aggregate<T>>(
        self,
        name: &str,
        aggregate: A,
    ) -> WindowOutputs<K, A::Output, T> {
        if R::IS_DEFAULT
            && let Ok(Assigner::Aligned(grid)) = self.windows.0
            && (aggregate.is_order_free() || !grid.overlaps())
        {
            return self.sliced(name, grid, aggregate);
        }
        self.aggregate_and_process(name, aggregate, emit)
    }

    /// Aggregates as [`aggregate`](Self::aggregate) does, and gives the result of each firing to
    /// `process`, which emits any number of values. An error fails the job.
    pub fn aggregate_and_process<A: Aggregate<T>, V: Send + 'static>(
        self,
        name: &str,
        aggregate: A,
        process: impl FnMut(A::Output, &mut WindowContext<'_, K, V>) -> Result<(), BoxError>
        + Clone
        + Send
        + 'static,
    ) -> WindowOutputs<K, V, T> {
        self.general(name, Incremental(aggregate, process))
    }

    /// Reduces each window's records to one as they come, by `combine(held, next)`.
    pub fn reduce(
        self,
        name: &str,
        combine: impl Fn(T, T) -> T + Clone + Send + 'static,
    ) -> WindowOutputs<K, T, T>
    where
        T: Stored + Clone,
    {
        self.aggregate(name, Reduce(combine))
    }

    /// Keeps each window's records, and gives them all to `apply` for each firing. They are in
    /// the order of their arrival, except that two sessions that merge put one after the other.
    pub fn apply<V: Send + 'static>(
        self,
        name: &str,
        mut apply: impl FnMut(&K, Window, &[T]) -> V + Clone + Send + 'static,
    ) -> WindowOutputs<K, V, T>
    where
        T: Stored + Clone,
    {
        self.process(name, move |records, cx| emit(apply(cx.key(), cx.window(), records), cx))
    }

    /// Keeps each window's records as [`apply`](Self::apply) does, and gives them to `process`,
    /// which emits any number of values. An error fails the job.
    ///
    /// ```
    /// use swiftrill::*;
    ///
    /// let job = Job::new(Config::new());
    /// let above_the_mean = job
    ///     .iter("readings", [1, 2, 8, 9, 14])
    ///     .event_time(|second| Timestamp::from_secs(*second), Watermarks::out_of_order(secs(0)))
    ///     .window_all(Tumbling::of(secs(10)))
    ///     .process("above-the-mean", |readings, cx| {
    ///         let mean = readings.iter().sum::<i64>() / i64::try_from(readings.len())?;
    ///         readings.iter().filter(|it| **it > mean).for_each(|it| cx.emit(*it));
    ///         Ok(())
    ///     })
    ///     .results()
    ///     .map(|it| it.value)
    ///     .collect();
    /// job.run()?;
    /// assert_eq!(above_the_mean.take(), [8, 9]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn process<V: Send + 'static>(
        self,
        name: &str,
        process: impl FnMut(&[T], &mut WindowContext<'_, K, V>) -> Result<(), BoxError>
        + Clone
        + Send
        + 'static,
    ) -> WindowOutputs<K, V, T>
    where
        T: Stored + Clone,
    {
        self.general(name, Buffered(process))
    }

    fn sliced<A: Aggregate<T>>(
        self,
        name: &str,
        grid: Grid,
        aggregate: A,
    ) -> WindowOutputs<K, A::Output, T> {
        let (settings, firings) = (self.checked_settings(name), self.firings());
        self.keyed.ttls.refuse(&self.keyed.stream);
        let (Keyed { stream, key, .. }, lateness) = (self.keyed, ticks(self.lateness));
        let layout = Layout::of::<A::Accumulator>().keyed_by::<K>();
        let states = vec![StateSpec { settings, ..StateSpec::new(name, "window slices", layout) }];
        let (partial, window) = (aggregate.clone(), name.to_owned());
        let errands = stream.errands(name);
        let (offer, asked) =
            (Offer::of_value(&errands, Sliced::<K, T, A>::show_windows), Arc::clone(&errands));
        let parts = stream.exchange(&label(name), move |setup| {
            let keys = Keys::new(&*key);
            Ok(Combine::new(keys, grid, partial.clone(), &window, asked.is_wanted(), setup)?)
        });
        let mut outputs =
            parts.sampling_keys().with_late(name, &label(name), states, move |out, setup| {
                let inbox = errands.inbox(&setup.host);
                Ok(Sliced::new(
                    grid,
                    Lateness::new(lateness),
                    aggregate.clone(),
                    inbox,
                    out,
                    setup,
                )?)
            });
        (outputs.results.firings, outputs.results.offer) = (firings, Some(offer));
        outputs
    }

    /// Picks the smallest cell that these windows can do with.
    pub(super) fn general<V: 'static, F: WindowFunction<K, T, V>>(
        self,
        name: &str,
        function: F,
    ) -> WindowOutputs<K, V, T> {
        let is_merging = self.windows.0.as_ref().is_ok_and(Assigner::is_merging);
        if R::IS_DEFAULT {
            return if is_merging && !self.lateness.is_zero() {
                self.scheduled::<V, F, _, EmittedWindows>(name, function, AtEnd)
            } else {
                self.scheduled::<V, F, _, Nothing>(name, function, AtEnd)
            };
        }
        let schedule =
            Triggered::new(self.trigger.clone(), ticks(self.lateness), self.is_processing_time);
        if is_merging {
            self.scheduled::<V, F, _, EmittedWindows>(name, function, schedule)
        } else {
            self.scheduled::<V, F, _, Nothing>(name, function, schedule)
        }
    }

    fn scheduled<V: 'static, F: WindowFunction<K, T, V>, S: Schedule<T>, E: Emitted>(
        self,
        name: &str,
        function: F,
        schedule: S,
    ) -> WindowOutputs<K, V, T> {
        let parts = [F::Contents::NAMES, E::NAMES, S::State::NAMES].concat();
        let (settings, firings) = (self.checked_settings(name), self.firings());
        let states = states_of::<Panes<F::Contents, E, S::State>>(name, &parts, &settings);
        let (Windows(assigner), lateness) = (self.windows, ticks(self.lateness));
        let errands = self.keyed.stream.errands(name);
        let offer =
            Offer::of_value(&errands, KeyedStage::<K, T, General<K, T, V, F, S, E>>::show_value);
        let mut outputs = self.keyed.routed().with_late(
            name,
            &label(name),
            keyed_by::<K>(states),
            move |out, setup| {
                let (assigner, lateness) = (assigner.clone()?, Lateness::new(lateness));
                let logic: General<K, T, V, F, S, E> =
                    General::new(assigner, lateness, function.clone(), schedule.clone());
                Ok(KeyedStage::new(logic, out, setup)?.answering(&errands, setup))
            },
        );
        (outputs.results.firings, outputs.results.offer) = (firings, Some(offer));
        outputs
    }

    fn firings(&self) -> Option<Arc<Firings>> {
        let assigner = self.windows.0.as_ref().ok()?;
        Some(Arc::new(Firings::new(assigner, !R::IS_DEFAULT, !self.lateness.is_zero())))
    }

    /// Reports the mistakes in these windows, and says what the stored ones depend on.
    fn checked_settings(&self, name: &str) -> String {
        let stream = &self.keyed.stream;
        if !matches!(self.windows.0, Ok(Assigner::Global)) {
            stream.require_time(&label(name));
        }
        self.settings().unwrap_or_else(|mistake| {
            stream.graph.mistake(format!("window `{name}`: {mistake}"));
            String::new()
        })
    }

    fn settings(&self) -> Result<String, BoxError> {
        let mut settings = vec![self.windows.0.as_ref().map_err(String::as_str)?.describe()];
        settings.extend(self.is_processing_time.then(|| "in processing time".into()));
        // With more lateness, a discarded window would begin again from nothing. With less, one
        // that has fired could fire again.
        settings.extend((!self.lateness.is_zero()).then(|| format!("{:?} late", self.lateness)));
        settings.extend((!R::IS_DEFAULT).then(|| self.trigger.settings()).transpose()?);
        Ok(settings.join(", "))
    }
}

fn label(name: &str) -> String {
    format!("window `{name}`")
}

/// The process function that emits what it is given.
#[inline]
pub(super) fn emit<K: Clone, V>(
    value: V,
    cx: &mut WindowContext<'_, K, V>,
) -> Result<(), BoxError> {
    cx.emit(value);
    Ok(())
}
