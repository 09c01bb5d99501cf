//! The operators that random jobs are made of, grouped by the input on which their output is
//! determined.

use super::event::{Event, digest};
use super::functions::{Chain, Churn, Rules};
use crate::numbers::Numbers;
use crate::support::ticks;
use fastrand::Rng;
use std::hash::Hash;
use std::time::Duration;
use swiftrill::*;

pub type Events = Stream<Event>;
pub type Stage = (&'static str, fn(Events, &mut Site<'_>) -> Events);

/// Where in a job a stage is built.
pub struct Site<'a> {
    pub job: &'a Job,
    pub name: String,
    pub random: Rng,
    /// Another stage's result may come one tick above the watermark. Whether it then joins a
    /// session that ends at its time depends on timing, so only a source feeds sessions.
    pub follows_source: bool,
}

impl Site<'_> {
    fn span(&mut self) -> Duration {
        ticks(self.random.i64(2..30))
    }

    fn windows(&mut self) -> Windows<Event> {
        let span = self.span();
        match self.random.u8(..if self.follows_source { 7 } else { 4 }) {
            0 | 1 => Tumbling::of(span).into(),
            2 | 3 => Sliding::of(span * self.random.u32(2..6) / 2, span).into(),
            4 | 5 => Session::with_gap(span).into(),
            _ => Session::with_dynamic_gap(|it: &Event| ticks(2 + it.value as i64 % 15)).into(),
        }
    }

    fn lenient_windows(&mut self, events: Events) -> Windowed<u16, Event> {
        let lateness = self.span() * self.random.u32(..2);
        keyed(events).window(self.windows()).allowed_lateness(lateness)
    }
}

fn keyed(events: Events) -> Keyed<u16, Event> {
    events.key_by(|event| event.key)
}

fn sides(left: Events, right: Events) -> Keyed<u16, Either<Event, Event>> {
    let left = left.filter(|event| event.value % 2 == 0);
    left.connect(right.filter(|event| event.value % 2 == 1)).key_by(|it| it.key, |it| it.key)
}

fn value(event: &Event) -> u64 {
    event.value
}

/// The same for any order of the events, also where sessions merge in either order.
fn bag<'a>(events: impl IntoIterator<Item = &'a Event>) -> u64 {
    events.into_iter().map(digest).sum()
}

fn fired<V: Hash + Send + 'static>(results: Stream<WindowResult<u16, V>>) -> Events {
    results.map(|it| {
        let shown =
            (it.window, it.value, it.timing as u8, it.replaces.iter().map(digest).sum::<u64>());
        Event::showing(it.key, shown)
    })
}

fn fired_or_late(outputs: WindowOutputs<u16, u64, Event>) -> Events {
    fired(outputs.results()).union(outputs.late())
}

fn passed_or_late(outputs: WithLate<Event, Event>) -> Events {
    outputs.results().union(outputs.late().map(|it| Event::showing(it.key, it)))
}

fn by_key(values: Stream<(u16, u64)>) -> Events {
    values.map(|(key, value)| Event::showing(key, value))
}

fn triggered(events: Events, site: &mut Site<'_>, trigger: impl Trigger<Event>) -> Events {
    fired_or_late(site.lenient_windows(events).trigger(trigger).aggregate(&site.name, sum(value)))
}

/// For one partition, where every record and watermark has its place. Events may be late.
pub const ON_ONE_PARTITION: &[Stage] = &[
    ("churn", |events, site| keyed(events).process(&site.name, Churn)),
    ("late sums", |events, site| {
        fired_or_late(site.lenient_windows(events).aggregate(&site.name, sum(value)))
    }),
    ("late lists", |events, site| {
        fired_or_late(site.lenient_windows(events).apply(&site.name, |_, _, all| bag(all)))
    }),
    ("ordered reduce", |events, site| {
        let span = site.span();
        let windowed = keyed(events).window(Sliding::of(span * site.random.u32(1..4), span));
        let reduced =
            windowed.reduce(&site.name, |held, next| Event::showing(held.key, (held, next)));
        fired(reduced.results())
    }),
    ("count trigger", |events, site| {
        triggered(events, site, PurgingTrigger::of(CountTrigger::of(2)))
    }),
    ("early trigger", |events, site| {
        triggered(events, site, ContinuousEventTimeTrigger::of(ticks(4)))
    }),
    ("evictor", |events, site| {
        let windowed =
            keyed(events).window(Tumbling::of(site.span())).allowed_lateness(site.span());
        fired_or_late(
            windowed.evictor(CountEvictor::of(3)).apply(&site.name, |_, _, it| digest(it)),
        )
    }),
    ("sort", |events, site| passed_or_late(keyed(events).sort_by_time(&site.name))),
];

/// For one partition too, or for any input that has each key's events in the order of their times.
pub const IN_KEY_ORDER: &[Stage] = &[
    ("rolling sum", |events, site| by_key(keyed(events).sum(&site.name, value))),
    ("count window", |events, site| {
        by_key(keyed(events).count_window(site.random.u64(1..5)).aggregate(&site.name, sum(value)))
    }),
    ("sliding count window", |events, site| {
        by_key(keyed(events).sliding_count_window(5, 2).apply(&site.name, |_, all| digest(all)))
    }),
    ("trailing", |events, site| {
        let trailing = keyed(events).trailing(site.span()).allowed_lateness(site.span());
        trailing.aggregate(&site.name, sum(value)).results().map(|it| Event::showing(it.0.key, it))
    }),
    ("deduplicate", |events, site| {
        let horizon = site.span();
        passed_or_late(keyed(events).deduplicate(&site.name, horizon))
    }),
    ("pattern", |events, site| {
        let first = Pattern::begin("first").where_(|it: &Event| !it.value.is_multiple_of(3));
        let first = if site.random.bool() { first.times(1..=3) } else { first };
        let both = first.followed_by("second").where_(|it| it.value % 2 == 0).within(site.span());
        let pattern = if site.random.bool() { both.skip_past_last_event() } else { both };
        let found = keyed(events).pattern(&site.name, pattern);
        found.matches().union(found.timeouts()).map(|it| Event::showing(it.key, it.events()))
    }),
];

/// Puts any input that is never late in key order, with one event for each key and time.
pub const SEQUENCE: Stage = ("chain", |events, site| keyed(events).process(&site.name, Chain));

/// For events in any order, none of them late. None of their results is late either.
pub const IN_ANY_ORDER: &[Stage] = &[
    SEQUENCE,
    ("sums", |events, site| {
        fired(keyed(events).window(site.windows()).aggregate(&site.name, sum(value)).results())
    }),
    ("lists", |events, site| {
        let windowed = keyed(events).window(site.windows());
        fired(windowed.apply(&site.name, |_, _, all| bag(all)).results())
    }),
    ("top", |events, site| {
        let sums =
            keyed(events).window(Tumbling::of(site.span())).aggregate(&site.name, sum(value));
        let top = sums.results().top_n(&format!("{} n", site.name), 2, |sum| *sum);
        top.results().map(|it| Event::showing(0, (it.window, it.value)))
    }),
    ("interval join", |events, site| {
        let bounds = Offset::before(site.span() / 8)..=Offset::after(site.span() / 8);
        let pairs = sides(events.clone(), events).interval_join(&site.name, bounds, |pair| {
            Event::showing(*pair.key, (pair.left, pair.right))
        });
        // Joins in a row would otherwise square the number of records each time.
        pairs.results().filter(|event| event.value % 8 < 2)
    }),
    ("co-group", |events, site| {
        let windowed = sides(events.clone(), events).window(Tumbling::of(site.span()));
        let groups = windowed.co_group(&site.name, |_, _, left, right| {
            bag(left.iter().copied()) + 3 * bag(right.iter().copied())
        });
        fired(groups.results())
    }),
    ("as-of join", |events, site| {
        let quotes = keyed(events.clone()).process(&format!("{} quotes", site.name), Chain);
        let join = |left: Event, right: Option<&Event>| Event::showing(left.key, (left, right));
        sides(events, quotes).as_of_join(&site.name, join).results()
    }),
    ("broadcast", |events, site| {
        let rules = Numbers::up_to(site.random.u64(..40), site.random.u64(1..4));
        let rules = site.job.source(&format!("{} rules", site.name), rules);
        events.process_with(&site.name, rules.broadcast().load_first(), Rules)
    }),
    ("loop", |events, site| {
        events.map(|event| (event, event.value % 4)).iterate(&site.name, |inside| {
            let inside = inside.rebalance();
            let again = inside.clone().filter_map(|(it, laps)| Some((it, laps.checked_sub(1)?)));
            (again, inside.filter_map(|(event, laps)| (laps == 0).then_some(event)))
        })
    }),
    ("new keys", |events, site| {
        let keys = site.random.u64(1..20);
        events.map(move |event| Event { key: (event.value / 2 % keys) as u16, ..event })
    }),
];
