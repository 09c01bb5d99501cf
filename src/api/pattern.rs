//! Pattern matching on a keyed stream.

use super::keyed::{keyed_by, states_of};
use super::{Keyed, Stream};
use crate::metrics::Role;
use crate::operators::keyed::KeyedStage;
use crate::operators::pattern::{Match, Matcher, Pattern, Progress};
use crate::runtime::staged;
use swiftrill_state::{Key, Stored};

/// The three streams that a pattern makes. Each can be taken once, and cloned.
#[must_use = "a stream's records are dropped unless something consumes them"]
pub struct PatternOutputs<K, T> {
    matches: Stream<Match<K, T>>,
    timeouts: Stream<Match<K, T>>,
    late: Stream<T>,
}

impl<K, T> PatternOutputs<K, T> {
    /// The matches. Each has the time of the event or the timeout that let it out.
    pub fn matches(&self) -> Stream<Match<K, T>> {
        self.matches.alias()
    }

    /// The partial matches that ran out of [`within`](Pattern::within), with that as their time.
    pub fn timeouts(&self) -> Stream<Match<K, T>> {
        self.timeouts.alias()
    }

    /// The records that came at or behind the watermark. Whether or not this stream is taken,
    /// [`Report::late_records`](crate::Report::late_records) counts them.
    pub fn late(&self) -> Stream<T> {
        self.late.alias()
    }
}

impl<K: Key, T: Stored + Clone> Keyed<K, T> {
    /// Looks for `pattern` among each key's records. They wait for the watermark, and are matched
    /// in the order of their times, and of their arrival where times are equal.
    ///
    /// A state directory that was written with a pattern of another shape is refused.
    ///
    /// ```
    /// use swiftrill::*;
    ///
    /// type Reading = (i64, u32);
    /// let overheating = Pattern::begin("warm")
    ///     .where_(|reading: &Reading| reading.1 >= 80)
    ///     .next("warmer")
    ///     .where_with(|reading, earlier| earlier.last("warm").is_some_and(|it| reading.1 > it.1))
    ///     .within(secs(10));
    ///
    /// let job = Job::new(Config::new());
    /// let found = job
    ///     .iter("readings", [(1, 70), (3, 90), (2, 85), (30, 95)])
    ///     .event_time(|it| Timestamp::from_secs(it.0), Watermarks::out_of_order(secs(5)))
    ///     .key_by(|_| ())
    ///     .pattern("overheating", overheating);
    /// let matches = found.matches().map(|it| it.get("warmer")[0]).collect();
    /// let timeouts = found.timeouts().map(|it| it.get("warm")[0]).collect();
    /// job.run()?;
    /// assert_eq!(matches.take(), [(3, 90)]);
    /// assert_eq!(timeouts.take(), [(3, 90), (30, 95)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn pattern(self, name: &str, pattern: Pattern<T>) -> PatternOutputs<K, T> {
        let (input, label) = (self.routed(), format!("pattern `{name}`"));
        let (graph, (shape, mistake)) = (&input.graph, pattern.finish());
        graph.claim(name);
        if let Some(mistake) = mistake {
            graph.mistake(format!("{label}: {mistake}"));
        }
        input.require_time(&label);
        let states = states_of::<Progress<T>>(name, Progress::<T>::NAMES, &shape.to_string());
        let (from, matches) = (input.consume(), graph.port());
        let (timeouts, late) =
            (graph.port().carrying(Role::Side), graph.port().carrying(Role::Late));
        let outputs = PatternOutputs {
            matches: input.beside(matches.clone()).named(name),
            timeouts: input.beside(timeouts.clone()).named(&format!("{name}.timeouts")),
            late: input.beside(late.clone()).named(&format!("{name}.late")),
        };
        input.node(&label, keyed_by::<K>(states), move |setup| {
            let mut out = (setup.output(&matches), (setup.output(&timeouts), setup.output(&late)));
            let stage = KeyedStage::new(Matcher::new(shape.clone()), &mut out, setup)?;
            Ok(staged(setup.input(&from), stage, out))
        });
        outputs
    }
}
