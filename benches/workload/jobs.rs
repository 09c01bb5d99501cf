//! The workloads, written on the public API as a user would write them.

use crate::events::{Event, Events, Tally, Totals};
use crate::memory::watch;
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use swiftrill::*;

/// How often the results are counted, to see when the last came. The delay can only go against us.
const RESULTS_PERIOD: Duration = Duration::from_millis(10);

pub struct Workload {
    pub name: &'static str,
    pub default_keys: u64,
    pub default_events: u64,
    build: fn(&Job, Events, Tally),
}

const fn workload(
    name: &'static str,
    default_keys: u64,
    build: fn(&Job, Events, Tally),
) -> Workload {
    Workload { name, default_keys, default_events: 20_000_000, build }
}

pub const WORKLOADS: &[Workload] = &[
    workload("stateless", 10_000, stateless),
    workload("tumble", 10_000, tumble),
    workload("tumble-wide", 1_000_000, tumble),
    workload("slide", 10_000, slide),
    workload("session", 1_000_000, session),
    workload("running", 1_000_000, running),
    Workload { default_events: 60_000_000, ..workload("running-large", 20_000_000, running) },
    workload("words", 100_000, words),
    workload("join", 1_000_000, join),
    workload("timers", 1_000_000, timers),
];

#[derive(Clone, Copy)]
pub enum Storage {
    Volatile,
    Durable,
    /// Durable, with a memory budget of so many bytes.
    Within(usize),
}

impl Storage {
    pub fn config(self, workers: usize, state: &Path) -> Config {
        let config = Config::new().workers(workers);
        match self {
            Storage::Volatile => config,
            Storage::Durable => config.state_dir(state),
            Storage::Within(bytes) => config.state_dir(state).memory_budget(bytes),
        }
    }
}

/// What looks at a job while it runs.
#[derive(Default, clap::Args)]
pub struct Onlookers {
    /// Also finds the longest step, for a look at the clock in each
    #[arg(long)]
    steps: bool,
    /// Serves the dashboard at this address
    #[cfg(feature = "dashboard")]
    #[arg(long)]
    dashboard: Option<String>,
}

impl Onlookers {
    pub fn join(&self, config: Config, longest: &LongestStep) -> Config {
        #[cfg(feature = "dashboard")]
        let config = self.dashboard.iter().fold(config, Config::dashboard);
        if self.steps { config.time_steps(longest) } else { config }
    }
}

/// That since the last call, if steps are timed.
pub fn longest_micros(longest: &LongestStep) -> Option<u128> {
    Some(longest.take()).filter(|it| !it.is_zero()).map(|it| it.as_micros())
}

#[derive(Serialize)]
pub struct Outcome {
    /// From before the start-up to the last result.
    seconds: f64,
    /// The same to the end, after the last checkpoint.
    seconds_to_end: f64,
    events_per_second: u64,
    results: u64,
    checksum: String,
    checkpoints: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    longest_step_us: Option<u128>,
}

impl Outcome {
    pub fn new(
        [took, to_end]: [Duration; 2],
        report: &Report,
        totals: &Totals,
        longest: &LongestStep,
    ) -> Self {
        let seconds = took.as_secs_f64();
        Outcome {
            seconds: (seconds * 1e4).round() / 1e4,
            seconds_to_end: (to_end.as_secs_f64() * 1e4).round() / 1e4,
            events_per_second: (report.records_read as f64 / seconds) as u64,
            results: totals.results(),
            checksum: format!("{:016x}", totals.checksum.load(Relaxed)),
            checkpoints: report.checkpoints,
            longest_step_us: longest_micros(longest),
        }
    }
}

/// In the build directory: the system's temporary one may be in memory, where a sync is free.
pub fn state_dir() -> std::io::Result<tempfile::TempDir> {
    std::fs::create_dir_all(env!("CARGO_TARGET_TMPDIR"))?;
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))
}

impl Workload {
    pub fn run(
        &self,
        workers: usize,
        storage: Storage,
        events: Events,
        onlookers: &Onlookers,
    ) -> Result<Outcome, BoxError> {
        let (state, totals) = (state_dir()?, Arc::<Totals>::default());
        let longest = LongestStep::default();
        let job = Job::new(onlookers.join(storage.config(workers, state.path()), &longest));
        (self.build)(&job, events, Tally::new(&totals));

        let start = Instant::now();
        let mut seen = (0, start);
        let look = || {
            let results = totals.results();
            seen = if results > seen.0 { (results, Instant::now()) } else { seen };
        };
        let (report, end) = watch(RESULTS_PERIOD, look, || (job.run(), Instant::now()));
        let last_result = if seen.0 == totals.results() { seen.1.min(end) } else { end };
        Ok(Outcome::new([last_result - start, end - start], &report?, &totals, &longest))
    }
}

fn source(job: &Job, events: Events) -> Stream<Event> {
    job.generate("events", events.count, move |i| events.event(i))
}

fn timed<T: Send + 'static>(
    stream: Stream<T>,
    millis_of: impl Fn(&T) -> u64 + Clone + Send + 'static,
) -> Stream<T> {
    let time_of = move |record: &T| Timestamp::from_millis(millis_of(record) as i64);
    stream.event_time(time_of, Watermarks::out_of_order(millis(100)))
}

fn timed_by_key(job: &Job, events: Events) -> Keyed<u64, Event> {
    timed(source(job, events), |event| event.time).key_by(|event| event.key)
}

fn stateless(job: &Job, events: Events, mut tally: Tally) {
    source(job, events)
        .filter(|event| !event.value.is_multiple_of(3))
        .map(|event| Event { value: event.value * 2, ..event })
        .for_each(move |event| tally.add(event.key, event.value, event.time));
}

fn count_and_sum(windowed: Windowed<u64, Event>, mut tally: Tally) {
    let totals = windowed.aggregate("totals", (count(), sum(|event: &Event| event.value)));
    totals.results().for_each(move |WindowResult { key, window, value: (count, sum), .. }| {
        tally.add(key, window.end.as_millis() as u64, (count << 32).wrapping_add(sum));
    });
}

fn tumble(job: &Job, events: Events, tally: Tally) {
    count_and_sum(timed_by_key(job, events).window(Tumbling::of(secs(10))), tally);
}

fn slide(job: &Job, events: Events, tally: Tally) {
    count_and_sum(timed_by_key(job, events).window(Sliding::of(secs(10), secs(1))), tally);
}

fn session(job: &Job, events: Events, tally: Tally) {
    count_and_sum(timed_by_key(job, events).window(Session::with_gap(secs(2))), tally);
}

#[derive(Default, Serialize, Deserialize)]
pub struct CountSum {
    count: u64,
    sum: u64,
}

impl CountSum {
    /// Returns the new count.
    #[inline]
    pub fn add(&mut self, value: u64) -> u64 {
        (self.count, self.sum) = (self.count + 1, self.sum + value);
        self.count
    }
}

fn running(job: &Job, events: Events, mut tally: Tally) {
    source(job, events)
        .key_by(|event| event.key)
        .process_fn("running", |event, totals: &mut ValueState<CountSum>, cx| {
            cx.emit((event.key, totals.get_or_default().add(event.value)));
            Ok(())
        })
        .for_each(move |(key, count)| tally.add(key, count, 0));
}

fn words(job: &Job, events: Events, mut tally: Tally) {
    let words = job.generate("words", events.count, move |i| {
        let event = events.event(i);
        (["w", itoa::Buffer::new().format(event.key)].concat(), event.time)
    });
    timed(words, |(_, time)| *time)
        .key_by(|(word, _)| word.clone())
        .window(Tumbling::of(secs(10)))
        .aggregate("counts", count())
        .results()
        .for_each(move |result| {
            let fold = |a: u64, byte: u8| a.wrapping_mul(31).wrapping_add(byte.into());
            let end = result.window.end.as_millis() as u64;
            tally.add(result.key.bytes().fold(0, fold), end, result.value);
        });
}

fn join(job: &Job, events: Events, mut tally: Tally) {
    let sided = job.generate("events", events.count, move |i| (i / 2 % 2 == 0, events.event(i)));
    let bounds = Offset::before(millis(500))..=Offset::after(millis(500));
    timed(sided, |(_, event)| event.time)
        .map(
            |(is_left, Event { key, value, .. })| {
                if is_left { Either::Left((key, value)) } else { Either::Right((key, value)) }
            },
        )
        .key_by(|(Either::Left((key, _)) | Either::Right((key, _)))| *key)
        .interval_join("pairs", bounds, |pair| {
            let times = pair.left_time.as_millis() + pair.right_time.as_millis();
            (*pair.key, pair.left.1 + pair.right.1, times as u64)
        })
        .results()
        .for_each(move |(key, values, times)| tally.add(key, values, times));
}

#[derive(Clone)]
struct CountPerSecond;

impl KeyedProcess<u64, Event> for CountPerSecond {
    type State = (MapState<u64, u64>, Timers);
    type Output = (u64, u64, u64);
    const STATE_NAMES: &[&str] = &["counts", "timers"];

    fn on_record(
        &mut self,
        event: Event,
        (counts, timers): &mut Self::State,
        _: &mut Context<'_, u64, Self::Output>,
    ) -> Result<(), BoxError> {
        let second = event.time / 1000;
        *counts.get_or_default(second) += 1;
        timers.register(Timestamp::from_secs(second as i64 + 1));
        Ok(())
    }

    fn on_timer(
        &mut self,
        (counts, _): &mut Self::State,
        cx: &mut Context<'_, u64, Self::Output>,
    ) -> Result<(), BoxError> {
        let time = cx.time().as_millis() as u64;
        let count = counts.remove(&(time / 1000 - 1)).ok_or("a timer has no count")?;
        cx.emit((*cx.key(), time, count));
        Ok(())
    }
}

fn timers(job: &Job, events: Events, mut tally: Tally) {
    timed_by_key(job, events)
        .process("per-second", CountPerSecond)
        .for_each(move |(key, time, count)| tally.add(key, time, count));
}
