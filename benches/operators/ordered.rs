//! Operators that go by the order of event time. The loops never free a key that has gone quiet.

use crate::events::Tally;
use crate::trial::*;
use ahash::AHashMap;
use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, VecDeque};
use swiftrill::*;

pub const CASES: &[Case] = &[
    ("sort by time", sort),
    ("as-of join", as_of_join),
    ("interval join", interval_join),
    ("a timer for each event", timers),
    ("pattern of two steps", pattern),
    ("trailing maximum, in order", trailing_in_order),
    ("trailing maximum, disordered", trailing_disordered),
];

const SPAN: u64 = 100 * MILLI;

/// Holds events in one heap until they are `delay` behind the latest.
fn in_time_order(feed: Feed, delay: u64, mut each: impl FnMut(Event)) {
    let mut waiting = BinaryHeap::new();
    for event in feed.iter() {
        waiting.push(Reverse(event));
        while let Some(first) = waiting.peek_mut().filter(|it| it.0.time + delay < event.time) {
            each(PeekMut::pop(first).0);
        }
    }
    std::iter::from_fn(|| waiting.pop()).for_each(|Reverse(event)| each(event));
}

/// Counts each event with the time of its key's last, so that the checksum depends on the order.
fn tally_in_order(keys: u64, mut tally: Tally) -> impl FnMut(Event) + Clone {
    let mut last = vec![0; keys as usize];
    move |it| tally.add(it.key, it.time, std::mem::replace(&mut last[it.key as usize], it.time))
}

fn sort(trial: &mut Trial) -> Outcome {
    trial.shape = Shape::Disordered;
    let keys = trial.size.keys;
    trial.job(|events, tally| {
        by_key(events).sort_by_time("sorted").results().for_each(tally_in_order(keys, tally));
    })?;
    trial.by_hand(|feed, tally| in_time_order(feed, DELAY, tally_in_order(keys, tally.clone())))
}

fn as_of_join(trial: &mut Trial) -> Outcome {
    trial.shape = Shape::Disordered;
    trial.job(|events, mut tally| {
        by_key_and_side(events)
            .as_of_join("as-of", |left, right| (left.time, right.map_or(0, |it| it.time)))
            .results()
            .for_each(move |(left, right)| tally.add(left, right, 0));
    })?;
    trial.by_hand(|feed, tally| {
        let mut in_force = AHashMap::<u64, Event>::new();
        in_time_order(feed, DELAY, |event| {
            if event.is_left() {
                tally.add(event.time, in_force.get(&event.key).map_or(0, |it| it.time), 0);
            } else {
                in_force.insert(event.key, event);
            }
        });
    })
}

/// The reach is such that an event finds about one partner.
fn interval_join(trial: &mut Trial) -> Outcome {
    let reach = trial.size.keys * MICRO;
    trial.job(|events, mut tally| {
        let bounds = Offset::before(span(reach))..=Offset::after(span(reach));
        by_key_and_side(events)
            .interval_join("pairs", bounds, |pair| (pair.left.time, pair.right.time))
            .results()
            .for_each(move |(left, right)| tally.add(left, right, 0));
    })?;
    trial.by_hand(|feed, tally| {
        let mut recent = AHashMap::<u64, VecDeque<Event>>::new();
        for event in feed.iter() {
            let held = recent.entry(event.key).or_default();
            while held.pop_front_if(|it| it.time + reach < event.time).is_some() {}
            for other in held.iter().filter(|it| it.is_left() != event.is_left()) {
                let (left, right) = if event.is_left() { (&event, other) } else { (other, &event) };
                tally.add(left.time, right.time, 0);
            }
            held.push_back(event);
        }
    })
}

/// Emits each event's key again a span later.
#[derive(Clone)]
struct Remind;

impl KeyedProcess<u64, Event> for Remind {
    type State = Timers;
    type Output = (u64, Timestamp);

    fn on_record(
        &mut self,
        _: Event,
        timers: &mut Timers,
        cx: &mut Context<'_, u64, Self::Output>,
    ) -> Outcome {
        timers.register(cx.time() + span(SPAN));
        Ok(())
    }

    fn on_timer(&mut self, _: &mut Timers, cx: &mut Context<'_, u64, Self::Output>) -> Outcome {
        cx.emit((*cx.key(), cx.time()));
        Ok(())
    }
}

fn timers(trial: &mut Trial) -> Outcome {
    trial.shape = Shape::Disordered;
    trial.job(|events, mut tally| {
        let reminders = by_key(events).process("reminders", Remind);
        reminders.for_each(move |(key, time)| tally.add(key, time.as_nanos().cast_unsigned(), 0));
    })?;
    trial.by_hand(|feed, tally| {
        in_time_order(feed, SPAN + DELAY, |it| tally.add(it.key, it.time + SPAN, 0));
    })
}

fn pattern(trial: &mut Trial) -> Outcome {
    trial.shape = Shape::Disordered;
    let (is_low, is_high) = (|it: &Event| it.value < 333, |it: &Event| it.value > 666);
    trial.job(|events, mut tally| {
        let jump = Pattern::begin("low").where_(is_low).next("high").where_(is_high);
        let matches = by_key(events).pattern("jumps", jump.within(span(SPAN))).matches();
        matches.for_each(move |it| tally.add(it.key, it.events()[0].time, it.events()[1].time));
    })?;
    trial.by_hand(|feed, tally| {
        let mut last = AHashMap::new();
        in_time_order(feed, DELAY, |event| {
            if let Some(before) = last.insert(event.key, event)
                && is_low(&before)
                && is_high(&event)
                && event.time < before.time + SPAN
            {
                tally.add(event.key, before.time, event.time);
            }
        });
    })
}

/// `highest` adds an event to its key's times and values, and answers for it.
fn trailing(
    trial: &mut Trial,
    highest: impl Fn(&mut VecDeque<(u64, u64)>, Event) -> Option<u64>,
) -> Outcome {
    trial.job(|events, mut tally| {
        let answers = by_key(events).trailing(span(SPAN)).aggregate("highest", max(value));
        answers.results().for_each(move |(event, highest)| tally.add(event.time, highest, 0));
    })?;
    trial.by_hand(|feed, tally| {
        let mut windows = AHashMap::new();
        for event in feed.iter() {
            let highest = highest(windows.entry(event.key).or_default(), event);
            tally.add(event.time, highest.unwrap_or(0), 0);
        }
    })
}

fn trailing_in_order(trial: &mut Trial) -> Outcome {
    trailing(trial, |falling, Event { time, value, .. }| {
        while falling.pop_front_if(|it| it.0 + SPAN <= time).is_some() {}
        while falling.pop_back_if(|it| it.1 <= value).is_some() {}
        falling.push_back((time, value));
        falling.front().map(|it| it.1)
    })
}

fn trailing_disordered(trial: &mut Trial) -> Outcome {
    trial.shape = Shape::Disordered;
    trailing(trial, |sorted, Event { time, value, .. }| {
        while sorted.pop_front_if(|it| it.0 + SPAN + DELAY <= time).is_some() {}
        let place = sorted.partition_point(|it| it.0 < time);
        sorted.insert(place, (time, value));
        sorted.range(sorted.partition_point(|it| it.0 + SPAN <= time)..=place).map(|it| it.1).max()
    })
}
