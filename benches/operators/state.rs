//! Kinds of key and of keyed state. The loops never free a key that has gone quiet.

use crate::trial::*;
use ahash::AHashMap;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use swiftrill::*;

pub const CASES: &[Case] = &[
    ("integer keys", |trial| rolling_sum(trial, |key| key, |key| *key)),
    ("string keys", |trial| rolling_sum(trial, label, |key| key.len() as u64)),
    ("struct keys", |trial| rolling_sum(trial, Account::of, |key| key.number)),
    ("heap values", heap_values),
    ("list state", list_state),
    ("map state", map_state),
    ("TTL of a value", value_ttl),
    ("TTL of map entries", map_ttl),
    ("count window", |trial| count_windows(trial, 5)),
    ("sliding count window", |trial| count_windows(trial, 1)),
    ("deduplication", deduplication),
    ("table join", table_join),
];

const LIFETIME: u64 = 100 * MILLI;

fn label(number: u64) -> String {
    ["customer-", itoa::Buffer::new().format(number)].concat()
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Account {
    region: u16,
    number: u64,
    is_savings: bool,
}

impl Account {
    fn of(key: u64) -> Self {
        Account { region: (key % 7) as u16, number: key / 2, is_savings: key % 2 == 1 }
    }
}

fn rolling_sum<K: Key>(
    trial: &mut Trial,
    key: impl Fn(u64) -> K + Copy + Send + 'static,
    digest: impl Fn(&K) -> u64 + Copy + Send + 'static,
) -> Outcome {
    trial.job(|events, mut tally| {
        let sums = events.key_by(move |event| key(event.key)).sum("sums", value);
        sums.for_each(move |(key, sum)| tally.add(digest(&key), sum, 0));
    })?;
    trial.by_hand(|feed, tally| {
        let mut sums = AHashMap::<K, u64>::new();
        for event in feed.iter() {
            let key = key(event.key);
            let (digest, sum) = (digest(&key), sums.entry(key).or_default());
            *sum += event.value;
            tally.add(digest, *sum, 0);
        }
    })
}

/// Runs `ours` over a key's state in the engine, and `theirs` over its entry in a hash map.
fn stateful<S: State, V: Default>(
    trial: &mut Trial,
    ttl: Option<StateTtl>,
    ours: impl Fn(Event, &mut S) -> u64 + Clone + Send + 'static,
    theirs: impl Fn(Event, &mut V) -> u64,
) -> Outcome {
    trial.job(|events, mut tally| {
        let keyed = ttl.into_iter().fold(by_key(events), Keyed::state_ttl);
        let results = keyed.process_fn("state", move |event, state, cx| {
            cx.emit((event.key, ours(event, state)));
            Ok(())
        });
        results.for_each(move |(key, result)| tally.add(key, result, 0));
    })?;
    trial.by_hand(|feed, tally| {
        let mut states = AHashMap::new();
        for event in feed.iter() {
            tally.add(event.key, theirs(event, states.entry(event.key).or_default()), 0);
        }
    })
}

fn heap_values(trial: &mut Trial) -> Outcome {
    let swap = |it: Event, last: &mut String| std::mem::replace(last, label(it.value)).len() as u64;
    stateful(trial, None, move |it, last: &mut ValueState<_>| swap(it, last.get_or_default()), swap)
}

/// The sum of a key's last five values.
fn list_state(trial: &mut Trial) -> Outcome {
    let ours = |event: Event, last: &mut ListState<u64>| {
        if last.len() == 5 {
            last.pop_front();
        }
        last.push(event.value);
        last.iter().sum()
    };
    stateful(trial, None, ours, |event, last: &mut VecDeque<u64>| {
        if last.len() == 5 {
            last.pop_front();
        }
        last.push_back(event.value);
        last.iter().sum()
    })
}

/// That sum again, at every `slide`-th event of a key.
fn count_windows(trial: &mut Trial, slide: u64) -> Outcome {
    trial.job(|events, mut tally| {
        let sums = match slide {
            5 => by_key(events).count_window(5).aggregate("sums", sum(value)),
            _ => by_key(events).sliding_count_window(5, slide).aggregate("sums", sum(value)),
        };
        sums.for_each(move |(key, sum)| tally.add(key, sum, 0));
    })?;
    trial.by_hand(|feed, tally| {
        let mut held = AHashMap::<u64, (u64, [u64; 5])>::new();
        for event in feed.iter() {
            let (count, last) = held.entry(event.key).or_default();
            last[(bump(count) % 5) as usize] = event.value;
            if count.is_multiple_of(slide) {
                tally.add(event.key, last.iter().sum(), 0);
            }
        }
    })
}

fn bump(count: &mut u64) -> u64 {
    *count += 1;
    *count
}

/// How often a key has had each value.
fn map_state(trial: &mut Trial) -> Outcome {
    stateful(
        trial,
        None,
        |event, counts: &mut MapState<u64, u64>| bump(counts.get_or_default(event.value)),
        |event, counts: &mut AHashMap<u64, u64>| bump(counts.entry(event.value).or_default()),
    )
}

/// Counts `event`, from zero if the watermark before it has expired the count.
fn bump_unless_expired(event: Event, (written, count): &mut (u64, u64)) -> u64 {
    if std::mem::replace(written, event.time) + LIFETIME < event.time - MICRO - DELAY {
        *count = 0;
    }
    bump(count)
}

fn value_ttl(trial: &mut Trial) -> Outcome {
    let ours = |_, count: &mut Expiring<ValueState<u64>>| bump(count.get_or_default());
    stateful(trial, Some(StateTtl::event_time(span(LIFETIME))), ours, bump_unless_expired)
}

fn map_ttl(trial: &mut Trial) -> Outcome {
    stateful(
        trial,
        Some(StateTtl::event_time(span(LIFETIME))),
        |it, counts: &mut Expiring<MapState<u64, u64>>| bump(counts.get_or_default(it.value)),
        |it, counts: &mut AHashMap<u64, _>| {
            bump_unless_expired(it, counts.entry(it.value).or_default())
        },
    )
}

fn deduplication(trial: &mut Trial) -> Outcome {
    trial.job(|events, mut tally| {
        let unique = by_key(events).deduplicate("once", span(LIFETIME)).results();
        unique.for_each(move |event| tally.add(event.key, event.time, 0));
    })?;
    trial.by_hand(|feed, tally| {
        let mut passed = AHashMap::<u64, u64>::new();
        for event in feed.iter() {
            let last = passed.entry(event.key).or_default();
            if event.time - *last >= LIFETIME {
                *last = event.time;
                tally.add(event.key, event.time, 0);
            }
        }
    })
}

fn table_join(trial: &mut Trial) -> Outcome {
    trial.job(|events, mut tally| {
        by_key_and_side(events)
            .table_join("rows", |right| Some(right.value), |left, row| (left.time, row.copied()))
            .for_each(move |(time, row)| tally.add(time, row.unwrap_or(0), 0));
    })?;
    trial.by_hand(|feed, tally| {
        let mut rows = AHashMap::new();
        for event in feed.iter() {
            if event.is_left() {
                tally.add(event.time, rows.get(&event.key).copied().unwrap_or(0), 0);
            } else {
                rows.insert(event.key, event.value);
            }
        }
    })
}
