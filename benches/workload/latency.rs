//! The `running` job, offered events on a fixed schedule by a thread outside the engine. An event's
//! latency runs from its scheduled time to the sink, so a stall counts against all that it delays.

use crate::events::{Event, Events, Tally, Totals};
use crate::jobs::{CountSum, Onlookers, Outcome, Storage, longest_micros, state_dir};
use serde::Serialize;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use swiftrill::*;

/// The warm-up: this many events unpaced, a pause, and then some seconds on schedule.
const FILL_EVENTS: u64 = 3_000_000;
const PAUSE_NANOS: u64 = 1_000_000_000;
const WARM_SECONDS: u64 = 2;

#[derive(clap::Args, Serialize, Clone, Copy)]
pub struct Schedule {
    /// For latency: the events offered in a second
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u64).range(1..=100_000_000))]
    rate: u64,
    /// For latency: how long it is measured
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..=600))]
    #[serde(skip)]
    seconds: u64,
    /// For latency: runs the job on the thread that offers the events
    #[arg(long)]
    inline: bool,
    /// For latency: journals the events, which implies --durable
    #[arg(long)]
    pub journal: bool,
    /// For latency: lets the idle worker park, as it does by default, where it would spin
    #[arg(long)]
    park: bool,
}

#[derive(Serialize)]
pub struct Percentiles {
    #[serde(flatten)]
    schedule: Schedule,
    p50_us: f64,
    p99_us: f64,
    p999_us: f64,
    p9999_us: f64,
    max_us: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    longest_warm_up_step_us: Option<u128>,
}

/// Keeps every latency, and hands them over when its worker drops it.
struct Recorder {
    nanos: Vec<u64>,
    origin: Instant,
    capacity: usize,
    done: mpsc::Sender<Vec<u64>>,
}

impl Clone for Recorder {
    fn clone(&self) -> Self {
        // Written once now, so that recording takes no page fault.
        let mut nanos = std::hint::black_box(vec![1; self.capacity]);
        nanos.clear();
        Recorder { nanos, done: self.done.clone(), ..*self }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let _ = self.done.send(std::mem::take(&mut self.nanos));
    }
}

fn since(origin: Instant) -> u64 {
    origin.elapsed().as_nanos() as u64
}

impl Schedule {
    pub fn count(&self) -> u64 {
        FILL_EVENTS + (WARM_SECONDS + self.seconds) * self.rate
    }

    /// An event's `time` is when it was due, or 0 in the warm-up. `idle` is called while waiting
    /// with the nanoseconds that are left. Returns the longest step of the warm-up.
    fn offer<S>(
        &self,
        (events, origin, longest): (Events, Instant, &LongestStep),
        sender: &mut S,
        mut push: impl FnMut(&mut S, Event) -> Result<(), BoxError>,
        mut idle: impl FnMut(&mut S, u64) -> Result<(), BoxError>,
    ) -> Result<Option<u128>, BoxError> {
        let mut in_warm_up = None;
        (0..FILL_EVENTS).try_for_each(|i| push(sender, Event { time: 0, ..events.event(i) }))?;
        let start = since(origin) + PAUSE_NANOS;
        for n in 0..self.count() - FILL_EVENTS {
            if n == WARM_SECONDS * self.rate {
                in_warm_up = longest_micros(longest);
            }
            let due = start + n * 1_000_000_000 / self.rate;
            let time = if n >= WARM_SECONDS * self.rate { due } else { 0 };
            let event = Event { time, ..events.event(FILL_EVENTS + n) };
            while let Some(left @ 1..) = due.checked_sub(since(origin)) {
                idle(sender, left)?;
            }
            push(sender, event)?;
        }
        Ok(in_warm_up)
    }

    pub fn run(
        self,
        storage: Storage,
        events: Events,
        onlookers: &Onlookers,
    ) -> Result<(Outcome, Percentiles), BoxError> {
        let (state, totals, origin) = (state_dir()?, Arc::<Totals>::default(), Instant::now());
        let longest = LongestStep::default();
        let config = onlookers.join(storage.config(1, state.path()), &longest);
        let job = Job::new(if self.park { config } else { config.spin_for(Duration::MAX) });
        let options = if self.journal { InputOptions::new } else { InputOptions::volatile };
        let (input, stream) = job.input::<Event>(options("events"));
        let ((done, recorded), mut tally) = (mpsc::channel(), Tally::new(&totals));
        let capacity = (self.rate * self.seconds) as usize;
        let mut recorder = Recorder { nanos: Vec::new(), origin, capacity, done };
        stream
            .key_by(|event| event.key)
            .process_fn("running", |event, totals: &mut ValueState<CountSum>, cx| {
                cx.emit((event.key, totals.get_or_default().add(event.value), event.time));
                Ok(())
            })
            .for_each(move |(key, count, due)| {
                let recorder = &mut recorder;
                if due != 0 {
                    recorder.nanos.push(since(recorder.origin) - due);
                }
                tally.add(key, count, 0);
            });

        let (in_warm_up, report) = if self.inline {
            let mut inline = job.inline()?;
            let push = |job: &mut Inline, event| Ok(job.push(&input, event).map(drop)?);
            // A push does its share of the checkpoints, so only the pause needs polls.
            let idle = |job: &mut Inline, left| match left {
                ..1_000_000 => Ok(()),
                _ => Ok(job.poll().map(drop)?),
            };
            (self.offer((events, origin, &longest), &mut inline, push, idle)?, inline.stop()?)
        } else {
            let running = job.start()?;
            let push = |producer: &mut Producer<_>, event| Ok(producer.push(event).map(drop)?);
            let idle = |_: &mut _, _| {
                std::hint::spin_loop();
                Ok(())
            };
            (
                self.offer((events, origin, &longest), &mut input.producer(), push, idle)?,
                running.stop()?,
            )
        };
        let outcome = Outcome::new([origin.elapsed(); 2], &report, &totals, &longest);
        let mut nanos: Vec<u64> = recorded.iter().flatten().collect();
        nanos.sort_unstable();
        let at = |share: f64| nanos[((nanos.len() - 1) as f64 * share) as usize] as f64 / 1e3;
        let [p50_us, p99_us, p999_us, p9999_us, max_us] = [0.5, 0.99, 0.999, 0.9999, 1.0].map(at);
        Ok((
            outcome,
            Percentiles {
                schedule: self,
                p50_us,
                p99_us,
                p999_us,
                p9999_us,
                max_us,
                longest_warm_up_step_us: in_warm_up,
            },
        ))
    }
}
