//! The ways to give a stream its time.

use super::Stream;
use crate::checkpoint::StateSpec;
use crate::metrics::Role;
use crate::operators::event_time::EventTime;
use crate::operators::ingestion_time::IngestionTime;
use crate::runtime::staged;
use crate::time::{Strategy, Timestamp, Watermarks};
use std::time::Duration;
use swiftrill_state::Layout;

impl<T: Send + 'static> Stream<T> {
    /// Gives each record an event time, and the stream its watermarks.
    ///
    /// Do this before any `key_by` or `union`, where each source partition still has its own order.
    /// After one there is a watermark for each worker, and a worker that gets no records holds the
    /// stream's back unless it can go [idle](Watermarks::with_idleness).
    ///
    /// The watermarks are stored under the name of the nearest named operator upstream. If two
    /// branches would share one, give a branch its own with [`name`](Self::name).
    pub fn event_time(
        self,
        time_of: impl FnMut(&T) -> Timestamp + Clone + Send + 'static,
        watermarks: Watermarks<T>,
    ) -> Stream<T> {
        self.timed(time_of, watermarks, false).0
    }

    /// As [`event_time`](Self::event_time), but the events that are dated
    /// [too far ahead](Watermarks::with_future_limit) go to the second stream, which has no
    /// watermarks, instead of the first.
    ///
    /// ```
    /// use swiftrill::{Config, Job, Timestamp, Watermarks};
    ///
    /// let job = Job::new(Config::new());
    /// let (input, seconds) = job.input::<i64>("seconds");
    /// let (timed, future) =
    ///     seconds.event_time_diverting(|it| Timestamp::from_secs(*it), Watermarks::monotonic());
    /// let (timed, future) = (timed.collect(), future.collect());
    ///
    /// let running = job.start()?;
    /// input.push(1_700_000_000)?;
    /// input.push(1_700_000_000_000)?; // milliseconds, by mistake
    /// running.stop()?;
    /// assert_eq!((timed.take(), future.take()), (vec![1_700_000_000], vec![1_700_000_000_000]));
    /// # Ok::<(), swiftrill::BoxError>(())
    /// ```
    pub fn event_time_diverting(
        self,
        time_of: impl FnMut(&T) -> Timestamp + Clone + Send + 'static,
        watermarks: Watermarks<T>,
    ) -> (Stream<T>, Stream<T>) {
        self.timed(time_of, watermarks, true)
    }

    fn timed(
        self,
        time_of: impl FnMut(&T) -> Timestamp + Clone + Send + 'static,
        mut watermarks: Watermarks<T>,
        diverts: bool,
    ) -> (Stream<T>, Stream<T>) {
        watermarks.future_limit.take_if(|_| !self.lineage.is_live);
        let (name, label) = (format!("{}.watermarks", self.origin), self.label("event_time"));
        if !self.graph.claim_derived(&name) {
            self.graph.mistake(format!(
                "`event_time` comes twice after `{}`, and watermarks are found by name: call \
                 `name` before one of them",
                self.origin
            ));
        }
        if watermarks.alignment.is_some() && !self.lineage.has_partitions {
            self.graph.mistake(format!(
                "{label} has alignment, which pauses a source's partitions: move it to before \
                 the point where they mix"
            ));
        }
        if let Strategy::Generated(_, Some(Duration::ZERO)) = watermarks.strategy {
            self.graph.mistake(format!("{label} has a period of zero"));
        }
        if let Some(period) = watermarks.quiet.heartbeat() {
            self.lineage.ask_sources(|pulse| {
                pulse.beat_within(period);
                pulse.is_for_stream |= !self.lineage.has_partitions;
            });
        }
        let states = vec![StateSpec::kept(name, "watermarks", Layout::default())];
        let port = self.graph.port().carrying(Role::DeadLetters);
        let mut future = self.beside(port.clone()).named(&format!("{}.future", self.origin));
        let mut timed = self.then(&label, states, move |input, out, setup| {
            let ends = (input, (out, setup.output(&port)));
            Ok(Box::new(EventTime::new(time_of.clone(), watermarks.clone(), diverts, ends, setup)?))
        });
        (timed.has_time, future.has_time) = (true, false);
        (timed, future)
    }

    /// Gives each record the processing time as its event time, so that none is ever late.
    ///
    /// The watermark follows the clock, with each batch and at each multiple of 20 ms.
    ///
    /// ```
    /// use swiftrill::testing::SimClock;
    /// use swiftrill::{Config, Job, Tumbling, count, secs};
    ///
    /// let clock = SimClock::default();
    /// let job = Job::new(Config::new().clock(clock.clone()));
    /// let (input, hits) = job.input("hits");
    /// let counts = hits.ingestion_time().window_all(Tumbling::of(secs(1))).aggregate("rate", count());
    /// let counts = counts.results().map(|result| result.value).collect();
    ///
    /// let mut simulation = job.simulate(0)?;
    /// input.push(())?;
    /// simulation.settle()?;
    /// clock.advance(secs(1));
    /// simulation.settle()?;
    /// assert_eq!(counts.take(), [1]);
    /// # Ok::<(), swiftrill::BoxError>(())
    /// ```
    pub fn ingestion_time(self) -> Stream<T> {
        let label = self.label("ingestion_time");
        let mut timed = self.then(&label, Vec::new(), |input, out, setup| {
            Ok(staged(input, IngestionTime::new(setup), out))
        });
        timed.has_time = true;
        timed
    }
}
