//! Operators on the results of a window.

use super::keyed::states_of;
use super::{Stream, WithLate};
use crate::operators::gap_fill::{GapFill, StreamEnd};
use crate::operators::keyed::KeyedLogic;
use crate::operators::top_n::{Candidate, Preselect, Rank, Ranking, Rules};
use crate::operators::window::{Series, WindowResult};
use crate::runtime::staged;
use crate::time::ticks;
use std::time::Duration;
use swiftrill_state::{Key, Stored};

impl<K: Key + Ord, V: Stored + Clone> Stream<WindowResult<K, V>> {
    /// For each window, the `n` keys whose values have the greatest `score`, once the watermark
    /// reaches it. A tie goes to the lesser key, and NaN comes last.
    ///
    /// A key that fires early counts with its latest result. A ranking is final, and a correction
    /// that misses it is late: to follow those, use [`updating_top_n`](Self::updating_top_n).
    ///
    /// Each worker keeps only `n` keys for a window, unless the windows have a trigger. Sessions
    /// with a trigger or an allowed lateness cannot be ranked.
    ///
    /// ```
    /// use swiftrill::*;
    ///
    /// let job = Job::new(Config::new());
    /// let popular = job
    ///     .iter("views", [('c', 1), ('b', 2), ('c', 3), ('a', 4)])
    ///     .event_time(|view| Timestamp::from_secs(view.1), Watermarks::out_of_order(secs(0)))
    ///     .key_by(|view| view.0)
    ///     .window(Tumbling::of(mins(1)))
    ///     .aggregate("views-per-page", count())
    ///     .results()
    ///     .top_n("popular", 2, |views| *views)
    ///     .results()
    ///     .collect();
    /// job.run()?;
    /// assert_eq!(popular.take()[0].value, [('c', 2), ('a', 1)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn top_n<S: PartialOrd + 'static>(
        self,
        name: &str,
        n: usize,
        score: impl Fn(&V) -> S + Clone + Send + 'static,
    ) -> WithLate<Ranking<K, V>, WindowResult<K, V>> {
        let fires_once = self.firings.as_ref().is_some_and(|it| !it.has_trigger);
        let rules = Rules { n, score, corrections_ticks: (!fires_once).then_some(0) };
        self.rank(name, &format!("top {n}"), rules)
    }

    /// Like [`top_n`](Self::top_n), but a correction replaces its key's earlier result, for better
    /// or worse. Until the watermark is `lateness` past a window, one to a key that is ranked,
    /// before or after it, emits the ranking again. Give it the window's allowed lateness.
    ///
    /// Any key may come to be ranked, so one worker keeps all of a window's results for that long.
    pub fn updating_top_n<S: PartialOrd + 'static>(
        self,
        name: &str,
        n: usize,
        lateness: Duration,
        score: impl Fn(&V) -> S + Clone + Send + 'static,
    ) -> WithLate<Ranking<K, V>, WindowResult<K, V>> {
        let rules = Rules { n, score, corrections_ticks: Some(ticks(lateness)) };
        self.rank(name, &format!("updating top, {lateness:?} late"), rules)
    }

    fn rank<S: PartialOrd + 'static, F: Fn(&V) -> S + Clone + Send + 'static>(
        self,
        name: &str,
        settings: &str,
        rules: Rules<F>,
    ) -> WithLate<Ranking<K, V>, WindowResult<K, V>> {
        if rules.n == 0 {
            self.graph.mistake(format!("`{name}` must rank at least one key"));
        }
        if self.firings.as_ref().is_some_and(|it| it.can_replace) {
            self.graph.mistake(format!(
                "`{name}` cannot rank windows that merge after they have fired: give them no \
                 trigger and no allowed lateness"
            ));
        }
        let rank = Rank::new(rules.clone());
        let candidates =
            self.then(&format!("operator `{name}`"), Vec::new(), move |input, out, _| {
                Ok(staged(input, Preselect::new(rules.clone()), out))
            });
        let parts = ["values", "due"];
        candidates.key_by(Candidate::window).with_late_output(name, &parts, settings, rank)
    }
}

impl<K: Key, V: Stored + Clone> Stream<WindowResult<K, V>> {
    /// Adds a result for each of up to `max_windows` empty windows after a key's real one, as the
    /// watermark passes them. Its value is `filler` of the one before, real or not. The windows
    /// must be tumbling, sliding or calendar ones.
    ///
    /// Each key's results come in the order of their windows, so an early one waits for the
    /// watermark. A correction passes at once, and fillers that are already out stand. The end of
    /// input fills no further than the last real window of any key.
    ///
    /// ```
    /// use swiftrill::*;
    ///
    /// let job = Job::new(Config::new());
    /// let counts = job
    ///     .iter("clicks", [1, 2, 45])
    ///     .event_time(|second| Timestamp::from_secs(*second), Watermarks::out_of_order(secs(0)))
    ///     .window_all(Tumbling::of(secs(10)))
    ///     .aggregate("clicks-per-window", count())
    ///     .results()
    ///     .fill_gaps("zeros", 2, |_| 0)
    ///     .map(|it| (it.window.start.as_millis() / 1000, it.value))
    ///     .collect();
    /// job.run()?;
    /// assert_eq!(counts.take(), [(0, 2), (10, 0), (20, 0), (40, 1)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn fill_gaps<F>(self, name: &str, max_windows: u64, filler: F) -> Self
    where
        F: FnMut(&V) -> V + Clone + Send + 'static,
    {
        self.require_time(&format!("operator `{name}`"));
        let stream_end = StreamEnd::new();
        let series = self.firings.as_ref().map_or(Ok(Series::Unknown), |it| it.series.clone());
        let series = series.unwrap_or_else(|shape| {
            self.graph.mistake(format!(
                "`{name}` fills gaps between tumbling, sliding or calendar windows, and comes \
                 after {shape}"
            ));
            Series::Unknown
        });
        let logic = GapFill { series, max_windows, filler, stream_end: stream_end.clone() };
        let states = states_of::<<GapFill<F> as KeyedLogic<K, WindowResult<K, V>>>::Cell>(
            name,
            &["waiting", "gap"],
            "gap fill",
        );
        let keyed = self.key_by(move |result| {
            stream_end.note(result.window.max_time());
            result.key.clone()
        });
        keyed.with_logic(name, states, move || logic.clone())
    }
}
