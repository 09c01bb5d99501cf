//! The trailing window.

use super::offer::Offer;
use super::{Keyed, WithLate};
use crate::operators::Aggregate;
use crate::operators::keyed::KeyedStage;
use crate::operators::trailing::TrailingWindow;
use crate::time::ticks;
use std::time::Duration;
use swiftrill_state::Key;

/// A keyed stream in which each record has a window of its own, which ends with it.
///
/// The window of a record at time `t` holds its key's records in `(t − span, t]` that have arrived,
/// itself included. So a record out of order gets the answer for its own time, and counts in the
/// answers after it. No answer is revised.
///
/// A record at or behind the watermark is late: part of its window may be gone, so it gets no
/// answer. It still counts in the answers after it.
///
/// ```
/// use swiftrill::*;
///
/// let job = Job::new(Config::new());
/// let spent = job
///     .iter("payments", [(0, 5), (50, 7), (70, 1), (65, 2), (80, 4)])
///     .event_time(|paid| Timestamp::from_secs(paid.0), Watermarks::out_of_order(secs(10)))
///     .key_by(|_| ())
///     .trailing(mins(1))
///     .aggregate("last-minute", sum(|paid: &(i64, u32)| paid.1))
///     .results()
///     .map(|(_payment, total)| total)
///     .collect();
/// job.run()?;
/// assert_eq!(spent.take(), [5, 12, 8, 9, 14]);
/// # Ok::<(), Error>(())
/// ```
#[must_use = "a stream's records are dropped unless something consumes them"]
pub struct Trailing<K, T> {
    keyed: Keyed<K, T>,
    span: Duration,
    lateness: Duration,
}

impl<K: Key, T: Send + 'static> Keyed<K, T> {
    /// For each record, a window of its key's last `span` of event time. See [`Trailing`].
    pub fn trailing(self, span: Duration) -> Trailing<K, T> {
        Trailing { keyed: self, span, lateness: Duration::ZERO }
    }
}

impl<K: Key, T: Send + 'static> Trailing<K, T> {
    /// Also answers records this far behind the watermark, and keeps state that much longer.
    pub fn allowed_lateness(self, lateness: Duration) -> Self {
        Trailing { lateness, ..self }
    }

    /// Emits each record, as it arrives, with the aggregate of its window.
    ///
    /// It keeps an accumulator for each distinct time, and no record. A record takes a constant
    /// number of merges, amortised, while its key's records are in order, and otherwise a
    /// logarithmic number.
    pub fn aggregate<A: Aggregate<T>>(
        self,
        name: &str,
        aggregate: A,
    ) -> WithLate<(T, A::Output), T> {
        let Trailing { keyed, span, lateness } = self;
        if span.is_zero() {
            keyed.stream.graph.mistake(format!("the span of `{name}` must be above zero"));
        }
        let settings = format!("trailing {span:?}, {lateness:?} late");
        let logic = TrailingWindow::new(aggregate, ticks(span), ticks(lateness));
        let errands = keyed.stream.errands(name);
        let offer = Offer::of_value(&errands, KeyedStage::<K, T, TrailingWindow<A>>::show_value);
        let mut outputs = keyed.answering_with_late(name, &[""], &settings, logic, errands);
        outputs.results.offer = Some(offer);
        outputs
    }
}
