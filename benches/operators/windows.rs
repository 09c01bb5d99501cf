//! Windows of each shape, function and trigger.

use crate::events::Tally;
use crate::trial::*;
use ahash::AHashMap;
use std::cmp::Reverse;
use std::collections::VecDeque;
use swiftrill::*;

pub const CASES: &[Case] = &[
    ("tumbling window", |trial| tumbling_sum(trial, SIZE)),
    ("tumbling windows, one for each event, closing at once", |trial| {
        trial.shape = Shape::Unique;
        tumbling_sum(trial, AN_AGE)
    }),
    ("calendar window", calendar),
    ("session window", |trial| sessions(trial, 50 * MILLI)),
    ("session windows, one for each event, closing at once", |trial| {
        trial.shape = Shape::Unique;
        sessions(trial, AN_AGE)
    }),
    ("sliding window, 2 slides", |trial| sliding(trial, 2)),
    ("sliding window, 10 slides", |trial| sliding(trial, 10)),
    ("sliding window, 60 slides", |trial| sliding(trial, 60)),
    ("sliding window, 3,600 slides", |trial| sliding(trial, 3_600)),
    ("full-contents window", full_contents),
    ("window with an evictor", evictor),
    ("window with allowed lateness", allowed_lateness),
    ("window with a count trigger", count_trigger),
    ("window with a custom trigger", custom_trigger),
    ("window co-group", co_group),
    ("window and its top ten", top_ten),
    ("window with its gaps filled", filled_gaps),
];

const SIZE: u64 = 250 * MILLI;
/// Longer than any input.
const AN_AGE: u64 = 1_000_000_000 * MILLI;

fn tumbling<T: Send + 'static>(keyed: Keyed<u64, T>) -> Windowed<u64, T> {
    keyed.window(Tumbling::of(span(SIZE)))
}

fn end_of(window: Window) -> u64 {
    window.end.as_nanos().cast_unsigned()
}

fn tally_windows<T: Send + 'static>(windows: WindowOutputs<u64, u64, T>, mut tally: Tally) {
    windows.results().for_each(move |it| tally.add(it.key, end_of(it.window), it.value));
}

fn tally_sums(windowed: Windowed<u64, Event, impl Trigger<Event>>, tally: Tally) {
    tally_windows(windowed.aggregate("sums", sum(value)), tally);
}

fn end_after(time: u64, size: u64) -> u64 {
    (time / size + 1) * size
}

/// Tumbling windows over events in order. What `add` returns is an early result.
fn tumble_by_hand<A: Default>(
    trial: &mut Trial,
    size: u64,
    add: impl Fn(&mut A, Event) -> Option<u64>,
    mut close: impl FnMut(&mut AHashMap<u64, A>, u64, &mut Tally),
) -> Outcome {
    trial.by_hand(|feed, tally| {
        let (mut open, mut end) = (AHashMap::new(), 0);
        for event in feed.iter() {
            if event.time >= end {
                close(&mut open, std::mem::replace(&mut end, end_after(event.time, size)), tally);
            }
            if let Some(early) = add(open.entry(event.key).or_default(), event) {
                tally.add(event.key, end, early);
            }
        }
        close(&mut open, end, tally);
    })
}

/// Closes windows with the result for each key that has one.
fn each_key<A>(
    result: impl Fn(A) -> Option<u64>,
) -> impl Fn(&mut AHashMap<u64, A>, u64, &mut Tally) {
    move |open, end, tally| {
        let results = open.drain().filter_map(|(key, held)| Some((key, result(held)?)));
        results.for_each(|(key, result)| tally.add(key, end, result));
    }
}

fn add_value(sum: &mut u64, event: Event) -> Option<u64> {
    *sum += event.value;
    None
}

fn keep(all: &mut Vec<Event>, event: Event) -> Option<u64> {
    all.push(event);
    None
}

fn total<'a>(events: impl IntoIterator<Item = &'a Event>) -> u64 {
    events.into_iter().map(value).sum()
}

fn tumbling_sum(trial: &mut Trial, size: u64) -> Outcome {
    trial
        .job(|events, tally| tally_sums(by_key(events).window(Tumbling::of(span(size))), tally))?;
    tumble_by_hand(trial, size, add_value, each_key(Some))
}

fn calendar(trial: &mut Trial) -> Outcome {
    trial.job(|events, tally| tally_sums(by_key(events).window(Calendar::days("UTC")), tally))?;
    tumble_by_hand(trial, 86_400_000 * MILLI, add_value, each_key(Some))
}

/// A key has about one event in a window, and a zero follows each run of its results.
fn filled_gaps(trial: &mut Trial) -> Outcome {
    let size = trial.size.keys * MICRO;
    trial.job(|events, mut tally| {
        let sums = by_key(events).window(Tumbling::of(span(size))).aggregate("sums", sum(value));
        let filled = sums.results().fill_gaps("zeros", 1, |_| 0);
        filled.for_each(move |it| tally.add(it.key, end_of(it.window), it.value));
    })?;
    let mut before = Vec::new();
    tumble_by_hand(trial, size, add_value, |open, end, tally| {
        let gaps = before.drain(..).filter(|key| !open.contains_key(key));
        gaps.for_each(|key| tally.add(key, end, 0));
        before.extend(open.keys().copied());
        each_key(Some)(open, end, tally);
    })
}

fn full_contents(trial: &mut Trial) -> Outcome {
    trial.job(|events, tally| {
        tally_windows(tumbling(by_key(events)).apply("totals", |_, _, all| total(all)), tally);
    })?;
    tumble_by_hand(trial, SIZE, keep, each_key(|all| Some(total(&all))))
}

fn evictor(trial: &mut Trial) -> Outcome {
    trial.job(|events, tally| {
        let last_four = tumbling(by_key(events)).evictor(CountEvictor::of(4));
        tally_windows(last_four.aggregate("sums", sum(value)), tally);
    })?;
    tumble_by_hand(trial, SIZE, keep, each_key(|all: Vec<_>| Some(total(all.iter().rev().take(4)))))
}

fn co_group(trial: &mut Trial) -> Outcome {
    trial.job(|events, tally| {
        let groups = tumbling(by_key_and_side(events)).co_group("sides", |_, _, lefts, rights| {
            total(lefts.iter().copied()) * rights.len() as u64
        });
        tally_windows(groups, tally);
    })?;
    let keep = |sides: &mut [_; 2], it: Event| keep(&mut sides[usize::from(it.is_left())], it);
    let result = |[rights, lefts]: [Vec<Event>; 2]| Some(total(&lefts) * rights.len() as u64);
    tumble_by_hand(trial, SIZE, keep, each_key(result))
}

fn count_trigger(trial: &mut Trial) -> Outcome {
    trial.job(|it, tally| tally_sums(tumbling(by_key(it)).trigger(CountTrigger::of(5)), tally))?;
    let add = |(count, sum): &mut (u64, u64), event: Event| {
        (*count, *sum) = (*count + 1, *sum + event.value);
        count.is_multiple_of(5).then_some(*sum)
    };
    tumble_by_hand(trial, SIZE, add, each_key(|_| None))
}

/// Fires and starts afresh whenever the values reach a limit, and fires at the end.
#[derive(Clone)]
struct Budget;

impl Budget {
    /// Returns what was spent, if that reaches the limit.
    fn spend(spent: &mut u64, event: &Event) -> Option<u64> {
        *spent += event.value;
        (*spent >= 2_000).then(|| std::mem::take(spent))
    }
}

impl Trigger<Event> for Budget {
    type State = u64;

    fn on_record(&self, it: &Event, spent: &mut u64, cx: &mut TriggerContext<'_>) -> TriggerResult {
        cx.register_event_timer(cx.window().max_time());
        Budget::spend(spent, it).map_or(TriggerResult::Continue, |_| TriggerResult::FireAndPurge)
    }

    fn on_event_time(&self, spent: &mut u64, _: &mut TriggerContext<'_>) -> TriggerResult {
        TriggerResult::fire_if(*spent > 0)
    }

    fn on_merge(&self, spent: &mut u64, merged: u64, _: &mut TriggerContext<'_>) {
        *spent += merged;
    }
}

fn custom_trigger(trial: &mut Trial) -> Outcome {
    trial.job(|events, tally| tally_sums(tumbling(by_key(events)).trigger(Budget), tally))?;
    let add = |spent: &mut u64, event| Budget::spend(spent, &event);
    tumble_by_hand(trial, SIZE, add, each_key(|spent| (spent > 0).then_some(spent)))
}

fn top_ten(trial: &mut Trial) -> Outcome {
    trial.job(|events, mut tally| {
        let sums = tumbling(by_key(events)).aggregate("sums", sum(value)).results();
        sums.top_n("top", 10, |sum| *sum).results().for_each(move |top| {
            top.value.iter().for_each(|(key, sum)| tally.add(*key, end_of(top.window), *sum));
        });
    })?;
    tumble_by_hand(trial, SIZE, add_value, |open, end, tally| {
        let mut all: Vec<_> = open.drain().map(|(key, sum)| (Reverse(sum), key)).collect();
        if all.len() > 10 {
            all.select_nth_unstable(10);
        }
        all.iter().take(10).for_each(|(Reverse(sum), key)| tally.add(*key, end, *sum));
    })
}

/// The watermark waits for nothing, so an event that is behind may correct a closed window.
fn allowed_lateness(trial: &mut Trial) -> Outcome {
    (trial.shape, trial.delay) = (Shape::Disordered, 0);
    trial.job(|it, tally| tally_sums(tumbling(by_key(it)).allowed_lateness(span(DELAY)), tally))?;
    trial.by_hand(|feed, tally| {
        let (mut open, mut closed, mut end) = (AHashMap::new(), AHashMap::new(), 0);
        for Event { time, key, value } in feed.iter() {
            if time >= end {
                open.iter().for_each(|(key, sum)| tally.add(*key, end, *sum));
                std::mem::swap(&mut open, &mut closed);
                open.clear();
                end = end_after(time, SIZE);
            }
            let is_late = time < end - SIZE;
            let sum = if is_late { &mut closed } else { &mut open }.entry(key).or_insert(0);
            *sum += value;
            if is_late {
                tally.add(key, end - SIZE, *sum);
            }
        }
        open.iter().for_each(|(key, sum)| tally.add(*key, end, *sum));
    })
}

fn sessions(trial: &mut Trial, gap: u64) -> Outcome {
    trial.job(|it, tally| tally_sums(by_key(it).window(Session::with_gap(span(gap))), tally))?;
    trial.by_hand(|feed, tally| {
        let (mut open, mut ends) = (AHashMap::<u64, (u64, u64)>::new(), VecDeque::new());
        for Event { time, key, value } in feed.iter() {
            while let Some((end, key)) = ends.pop_front_if(|(end, _)| *end < time) {
                if open[&key].0 == end {
                    open.remove(&key).into_iter().for_each(|(_, sum)| tally.add(key, end, sum));
                }
            }
            let session = open.entry(key).or_default();
            *session = (time + gap, session.1 + value);
            ends.push_back((time + gap, key));
        }
        open.iter().for_each(|(key, (end, sum))| tally.add(*key, *end, *sum));
    })
}

/// A key has about one event in a slide, and so there is about one result for each event. The loop
/// keeps one total for a key, and subtracts the events that leave its window.
fn sliding(trial: &mut Trial, slides: u64) -> Outcome {
    trial.size.keys = trial.size.keys.min(trial.size.events / slides);
    let slide = trial.size.keys * MICRO;
    let shape = Sliding::of(span(slides * slide), span(slide));
    trial.job(|events, tally| tally_sums(by_key(events).window(shape), tally))?;
    trial.by_hand(|feed, tally| {
        let (mut totals, mut held) = (AHashMap::<u64, (u64, u64)>::new(), VecDeque::new());
        let mut events = feed.iter().peekable();
        let mut end = end_after(feed.event(0).time, slide);
        while events.peek().is_some() || !held.is_empty() {
            while let Some(event) = events.next_if(|it| it.time < end) {
                let (count, sum) = totals.entry(event.key).or_default();
                (*count, *sum) = (*count + 1, *sum + event.value);
                held.push_back(event);
            }
            totals.iter().filter(|it| it.1.0 > 0).for_each(|(key, it)| tally.add(*key, end, it.1));
            end += slide;
            while let Some(event) = held.pop_front_if(|it| it.time + slides * slide < end) {
                let (count, sum) = totals.entry(event.key).or_default();
                (*count, *sum) = (*count - 1, *sum - event.value);
            }
        }
    })
}
