//! Operators that have no keys.

use crate::events::Tally;
use crate::trial::{Case, Event, Outcome, Trial};
use std::collections::BTreeMap;
use std::hint::black_box;
use std::sync::mpsc;
use std::task::{self, Waker};
use swiftrill::*;

pub const CASES: &[Case] = &[
    ("a source and a sink alone", |trial| unchanged(trial, |it| it)),
    ("flat map", |trial| unchanged(trial, |it| it.flat_map(|event| [event]))),
    ("side output", |trial| unchanged(trial, by_a_side_output)),
    ("broadcast state", broadcast_state),
    ("chain of 20 maps", long_chain),
    ("rebalance", |trial| unchanged(trial, Stream::rebalance)),
    ("split and union", |trial| {
        unchanged(trial, |it| {
            it.clone().filter(Event::is_left).union(it.filter(|it| !it.is_left()))
        })
    }),
    ("iteration, two laps", iteration),
    ("async I/O", async_io),
    ("start and end of a job", start_up),
];

fn count_each(events: Stream<Event>, mut tally: Tally) {
    events.for_each(move |event| tally.add(event.key, event.value, event.time));
}

fn unchanged(trial: &mut Trial, route: fn(Stream<Event>) -> Stream<Event>) -> Outcome {
    trial.job(|events, tally| count_each(route(events), tally))?;
    trial.by_hand(|feed, tally| feed.iter().for_each(|it| tally.add(it.key, it.value, it.time)))
}

fn by_a_side_output(events: Stream<Event>) -> Stream<Event> {
    const RIGHTS: OutputTag<Event> = OutputTag::new("rights");
    let lefts = events.process_fn(|event, cx| {
        if event.is_left() {
            cx.emit(event)
        } else {
            cx.emit_to(RIGHTS, event)
        }
        Ok(())
    });
    lefts.side_output(RIGHTS).union(lefts)
}

/// Replaces each event's value by the rate that was broadcast for it.
#[derive(Clone)]
struct Convert;

impl BroadcastProcess<Event, (u64, u64)> for Convert {
    type Shared = MapState<u64, u64>;
    type Output = Event;

    fn on_broadcast(
        &mut self,
        (value, rate): (u64, u64),
        rates: &mut Self::Shared,
        _: &mut Context<'_, (), Event>,
    ) -> Outcome {
        rates.insert(value, rate);
        Ok(())
    }

    fn on_record(
        &mut self,
        event: Event,
        rates: &Self::Shared,
        cx: &mut Context<'_, (), Event>,
    ) -> Outcome {
        cx.emit(Event { value: *rates.get(&event.value).ok_or("it has no rate")?, ..event });
        Ok(())
    }
}

fn broadcast_state(trial: &mut Trial) -> Outcome {
    let rates: BTreeMap<u64, u64> = (0..1_000).map(|value| (value, 3 * value)).collect();
    trial.whole_job(|job, events, tally| {
        let rates = job.iter("rates", rates.clone()).broadcast().load_first();
        count_each(events.process_with("convert", rates, Convert), tally);
    })?;
    trial.by_hand(|feed, tally| {
        feed.iter().for_each(|it| tally.add(it.key, rates[&it.value], it.time));
    })
}

fn long_chain(trial: &mut Trial) -> Outcome {
    let stir = |it: Event, link: u64| Event { value: (it.value ^ link).wrapping_mul(31), ..it };
    trial.job(|events, tally| {
        count_each((0..20).fold(events, |it, link| it.map(move |event| stir(event, link))), tally);
    })?;
    trial.by_hand(|feed, tally| {
        let stirred = feed.iter().map(|event| (0..20).fold(event, stir));
        stirred.for_each(|it| tally.add(it.key, it.value, it.time));
    })
}

fn iteration(trial: &mut Trial) -> Outcome {
    let again = |(key, laps): (u64, u64)| Some((key, laps.checked_sub(1)?));
    trial.job(|events, mut tally| {
        events
            .map(|event| (event.key, 1))
            .iterate("laps", |laps| (laps.clone().filter_map(again), laps))
            .for_each(move |(key, laps)| tally.add(key, laps, 0));
    })?;
    trial.by_hand(|feed, tally| {
        for event in feed.iter() {
            let laps = std::iter::successors(Some((event.key, 1)), |it| again(*it));
            laps.for_each(|(key, laps)| tally.add(key, laps, 0));
        }
    })
}

/// The executor runs each task at once, which leaves only the cost of keeping track of it.
fn async_io(trial: &mut Trial) -> Outcome {
    let run = |it: Task| black_box(it).as_mut().poll(&mut task::Context::from_waker(Waker::noop()));
    let request = |event: Event| async move { Ok::<_, BoxError>(event) };
    trial.job(|events, tally| {
        let answers = events.map_async("requests", AsyncIo::new(run, secs(10)), request);
        count_each(answers.filter_map(Result::ok), tally);
    })?;
    trial.by_hand(|feed, tally| {
        let (sender, answers) = mpsc::channel();
        for event in feed.iter() {
            let sender = sender.clone();
            let _ = run(Box::pin(async move { _ = sender.send(request(event).await) }));
            answers.try_iter().flatten().for_each(|it| tally.add(it.key, it.value, it.time));
        }
    })
}

/// Each event is a job over ten numbers, with the default settings. The loop starts a thread.
fn start_up(trial: &mut Trial) -> Outcome {
    trial.size.events /= 10_000;
    let (jobs, tally) = (trial.size.events, trial.engine.tally());
    trial.engine.time(|| {
        (0..jobs).try_for_each(|_| {
            let (job, mut tally) = (Job::new(Config::new()), tally.clone());
            let sums = job.iter("numbers", 0..10_u64).key_by(|n| n % 3).sum("sums", |n| *n);
            sums.for_each(move |(key, sum)| tally.add(key, sum, 0));
            Ok(job.run().map(drop)?)
        })
    })?;
    trial.by_hand(|_, tally| {
        for _ in 0..jobs {
            let mut sums = [0; 3];
            let add = |n: u64| {
                sums[n as usize % 3] += n;
                tally.add(n % 3, sums[n as usize % 3], 0);
            };
            std::thread::scope(|scope| _ = scope.spawn(|| (0..10).for_each(add)));
        }
    })
}
