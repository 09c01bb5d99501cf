//! Event-time windows, and the choice of the path that runs them.

use super::keyed::states_of;
use super::{Keyed, Stream};
use crate::checkpoint::StateSpec;
use crate::error::BoxError;
use crate::operators::key_by::Keys;
use crate::operators::keyed::KeyedStage;
use crate::operators::window::combine::Combine;
use crate::operators::window::function::{Buffered, Incremental, WindowFunction};
use crate::operators::window::general::General;
use crate::operators::window::sliced::Sliced;
use crate::operators::window::{
    Assigner, Grid, Lateness, Panes, Window, WindowOut, WindowResult, Windows,
};
use crate::operators::{Aggregate, Reduce};
use crate::runtime::{Setup, Stage, staged};
use crate::time::ticks;
use std::time::Duration;
use swiftrill_state::{Key, Stored};

/// A keyed stream cut into event-time windows.
///
/// A window fires when the watermark reaches its last instant, if it has any record.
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
pub struct Windowed<K, T> {
    keyed: Keyed<K, T>,
    windows: Windows<T>,
    lateness: Duration,
}

/// The two streams that a window operator makes. Each can be taken once, and cloned.
#[must_use = "a stream's records are dropped unless something consumes them"]
pub struct WindowOutputs<K, V, T> {
    results: Stream<WindowResult<K, V>>,
    late: Stream<T>,
}

impl<K, V, T> WindowOutputs<K, V, T> {
    /// One record for each firing, with the window's last instant as its time.
    pub fn results(&self) -> Stream<WindowResult<K, V>> {
        self.results.alias()
    }

    /// The records that came after all their windows had gone. Whether or not this stream is
    /// taken, [`Report::late_records`](crate::Report::late_records) counts them.
    pub fn late(&self) -> Stream<T> {
        self.late.alias()
    }
}

impl<K: Key, T: Send + 'static> Windowed<K, T> {
    pub(super) fn new(keyed: Keyed<K, T>, windows: Windows<T>) -> Self {
        Windowed { keyed, windows, lateness: Duration::ZERO }
    }

    /// Keeps each window for this much event time after it has fired. A record that comes in that
    /// time fires it again.
    ///
    /// Stored windows depend on it, so a state directory written with another is refused.
    pub fn allowed_lateness(self, lateness: Duration) -> Self {
        Windowed { lateness, ..self }
    }

    /// Aggregates each window's records as they come, and keeps only the accumulator.
    pub fn aggregate<A: Aggregate<T>>(
        self,
        name: &str,
        aggregate: A,
    ) -> WindowOutputs<K, A::Output, T> {
        match self.windows.0 {
            Ok(Assigner::Aligned(grid)) if aggregate.is_order_free() || !grid.overlaps() => {
                self.sliced(name, grid, aggregate)
            }
            _ => self.general(name, Incremental(aggregate)),
        }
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
        apply: impl FnMut(&K, Window, &[T]) -> V + Clone + Send + 'static,
    ) -> WindowOutputs<K, V, T>
    where
        T: Stored + Clone,
    {
        self.general(name, Buffered(apply))
    }

    fn sliced<A: Aggregate<T>>(
        self,
        name: &str,
        grid: Grid,
        aggregate: A,
    ) -> WindowOutputs<K, A::Output, T> {
        let (Keyed { stream, key }, lateness) = (self.keyed, ticks(self.lateness));
        let settings = settings(grid.describe(), self.lateness);
        let states = vec![StateSpec { settings, ..StateSpec::new(name, "window slices") }];
        let (partial, window) = (aggregate.clone(), name.to_owned());
        let parts = stream.exchange(&label(name), move |setup| {
            Ok(Combine::new(Keys::new(&*key), grid, partial.clone(), &window, setup)?)
        });
        add_window(parts, name, states, move |out, setup| {
            Ok(Sliced::new(grid, Lateness::new(lateness), aggregate.clone(), out, setup)?)
        })
    }

    fn general<F: WindowFunction<K, T, Window>>(
        self,
        name: &str,
        function: F,
    ) -> WindowOutputs<K, F::Output, T> {
        let (Windows(assigner), lateness) = (self.windows, ticks(self.lateness));
        let shape = assigner.as_ref().map(Assigner::describe).unwrap_or_else(|mistake| {
            self.keyed.stream.graph.mistake(format!("window `{name}`: {mistake}"));
            String::new()
        });
        let states = states_of::<Panes<F::Contents>>(name, &[""], &settings(shape, self.lateness));
        add_window(self.keyed.routed(), name, states, move |out, setup| {
            let (assigner, lateness) = (assigner.clone()?, Lateness::new(lateness));
            Ok(KeyedStage::new(
                General { assigner, lateness, function: function.clone() },
                out,
                setup,
            )?)
        })
    }
}

/// With more lateness, a discarded window would begin again from nothing. With less, one that has
/// fired could fire again.
fn settings(shape: String, lateness: Duration) -> String {
    if lateness.is_zero() { shape } else { format!("{shape}, {lateness:?} late") }
}

fn label(name: &str) -> String {
    format!("window `{name}`")
}

fn add_window<K: Key, V: 'static, T: 'static, S: Stage<Out = WindowOut<K, V, T>>>(
    input: Stream<S::In>,
    name: &str,
    states: Vec<StateSpec>,
    mut stage: impl FnMut(&mut S::Out, &Setup<'_>) -> Result<S, BoxError> + Send + 'static,
) -> WindowOutputs<K, V, T> {
    let graph = &input.graph;
    graph.claim(name);
    if !input.has_time {
        graph.mistake(format!(
            "window `{name}` needs timestamps, but no `event_time` comes before it"
        ));
    }
    let (from, results, late) = (input.consume(), graph.port(), graph.port());
    let outputs = WindowOutputs {
        results: input.beside(results.clone()).named(name),
        late: input.beside(late.clone()).named(&format!("{name}.late")),
    };
    input.node(&label(name), states, move |setup| {
        let mut out = (setup.output(&results), setup.output(&late));
        Ok(staged(setup.input(&from), stage(&mut out, setup)?, out))
    });
    outputs
}
