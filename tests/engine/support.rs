//! What the topics share.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use swiftrill::testing::{SimClock, SimDisk};
use swiftrill::{
    BoxError, Collected, Config, Context, Error, ErrorKind, Job, Key, KeyedProcess, Stream, Timers,
    Timestamp, Tumbling, Watermarks, count,
};

/// Only there to turn a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(60);

pub type Outcome<T = ()> = Result<T, BoxError>;

pub fn at(tick: i64) -> Timestamp {
    Timestamp::from_nanos(tick)
}

pub fn ticks(count: i64) -> Duration {
    Duration::from_nanos(count.try_into().unwrap())
}

pub fn seeds(count: u64) -> Range<u64> {
    0..count * std::env::var("SWIFTRILL_SOAK").map_or(1, |factor| factor.parse().unwrap())
}

/// Unpinned, since CPUs are claimed for the whole process and one test needs them all.
pub fn volatile(workers: usize) -> Config {
    Config::new().workers(workers).unpinned()
}

/// The clock stands still, so there are only the checkpoints that a test asks for.
pub fn durable(disk: &SimDisk, workers: usize) -> Config {
    volatile(workers).state_dir("state").disk(disk.clone()).clock(SimClock::default())
}

pub fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

/// Each record is its own time, and takes the watermark to one tick before that.
pub fn in_order(times: Stream<i64>) -> Stream<i64> {
    times.event_time(|time| at(*time), Watermarks::out_of_order(Duration::ZERO))
}

/// The start and the count of each window of ten ticks, and the late records.
pub fn count_by_tens(timed: Stream<i64>) -> (Collected<(i64, u64)>, Collected<i64>) {
    let counts = timed.window_all(Tumbling::of(ticks(10))).aggregate("tens", count());
    let results = counts.results().map(|it| (it.window.start.as_nanos(), it.value));
    (results.collect(), counts.late().collect())
}

/// Sets a timer this long after each record, and emits its time when it fires.
#[derive(Clone)]
pub struct Remind(pub Duration);

impl<K: Key, T> KeyedProcess<K, T> for Remind {
    type State = Timers;
    type Output = i64;

    fn on_record(&mut self, _: T, timers: &mut Timers, cx: &mut Context<'_, K, i64>) -> Outcome {
        timers.register(cx.time() + self.0);
        Ok(())
    }

    fn on_timer(&mut self, _: &mut Timers, cx: &mut Context<'_, K, i64>) -> Outcome {
        cx.emit(cx.time().as_nanos());
        Ok(())
    }
}

/// Builds a job and simulates it to the end of its input.
pub fn finish<R>(config: Config, build: impl FnOnce(&Job) -> R) -> Result<R, Error> {
    let job = Job::new(config);
    let built = build(&job);
    job.simulate(0)?.wait().map(|_| built)
}

/// Builds a job on a pushed input, gives it `records` and stops it.
pub fn feed<T: Send + 'static, R>(
    config: Config,
    records: impl IntoIterator<Item = T>,
    build: impl FnOnce(Stream<T>) -> R,
) -> Result<R, Error> {
    let job = Job::new(config);
    let (input, stream) = job.volatile_input("input");
    let built = build(stream);
    let simulation = job.simulate(0)?;
    records.into_iter().for_each(|record| _ = input.try_push(record).unwrap());
    simulation.stop().map(|_| built)
}

#[track_caller]
pub fn assert_fails<T>(outcome: Result<T, Error>, kind: ErrorKind, message: &str) {
    let error = outcome.err().unwrap_or_else(|| panic!("no error, instead of: {message}"));
    assert_eq!((error.kind(), error.to_string().as_str()), (kind, message));
}

/// Shows the first difference, since the whole of either would fill many screens.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(actual: &[T], expected: &[T], context: &str) {
    let same = actual.iter().zip(expected).take_while(|(a, b)| a == b).count();
    assert_eq!(actual.get(same), expected.get(same), "at item {same}, with {context}");
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "the condition never came true");
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn without_hanging<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (alive, ended) = mpsc::channel::<()>();
    let thread = std::thread::spawn(move || {
        let _alive = alive;
        work()
    });
    assert_eq!(ended.recv_timeout(PATIENCE), Err(RecvTimeoutError::Disconnected), "it hangs");
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
