//! Random plans against the model, also through restores.

use crate::model::{self, Evict, Plan, Shape, When};
use crate::script::{
    Event, Events, Firing, Span, firings, ids, random_steps, run, run_interrupted,
};
use crate::support::{Outcome, assert_same, at, seeds, ticks};
use fastrand::Rng;
use std::collections::BTreeMap;
use swiftrill::*;

struct Listed {
    spans: fn(i64) -> Vec<Span>,
    is_merging: bool,
}

impl WindowAssigner<Event> for Listed {
    fn assign(&self, _: &Event, time: Timestamp, windows: &mut Vec<Window>) -> Outcome {
        let spans = (self.spans)(time.as_nanos()).into_iter();
        windows.extend(spans.map(|(start, end)| Window { start: at(start), end: at(end) }));
        Ok(())
    }

    fn is_merging(&self) -> bool {
        self.is_merging
    }
}

fn build(plan: Plan, events: Events) -> Stream<Firing> {
    let windows: Windows<Event> = match plan.shape {
        Shape::Tumbling(size) => Tumbling::of(ticks(size)).into(),
        Shape::Nested => Windows::custom(Listed { spans: model::nested, is_merging: false }),
        Shape::Echoes => Windows::custom(Listed { spans: model::echoes, is_merging: true }),
        Shape::Session { gap, max_length: None } => Session::with_gap(ticks(gap)).into(),
        Shape::Session { gap, max_length: Some(length) } => {
            Session::with_gap(ticks(gap)).max_length(ticks(length)).into()
        }
    };
    let windowed = events.window(windows).allowed_lateness(ticks(plan.lateness));
    match plan.when {
        When::AtEnd => triggered(plan, windowed, DefaultTrigger),
        When::Count(count) => triggered(plan, windowed, CountTrigger::of(count)),
        When::Continuous(every) => {
            triggered(plan, windowed, ContinuousEventTimeTrigger::of(ticks(every)))
        }
    }
}

fn triggered(
    plan: Plan,
    windowed: Windowed<u8, Event>,
    when: impl Trigger<Event>,
) -> Stream<Firing> {
    if plan.purges {
        evicted(plan, windowed.trigger(PurgingTrigger::of(when)))
    } else {
        evicted(plan, windowed.trigger(when))
    }
}

fn evicted(plan: Plan, windowed: Windowed<u8, Event, impl Trigger<Event>>) -> Stream<Firing> {
    let evicting = match plan.evict {
        Evict::Never => return firings(windowed.apply("w", ids)),
        Evict::OlderThan(span) => windowed.evictor(TimeEvictor::of(ticks(span))),
        Evict::AfterwardsAllBut(count) => {
            windowed.evictor(CountEvictor::of(count).after_function())
        }
    };
    firings(evicting.apply("w", ids))
}

fn random_sessions(random: &mut Rng) -> Shape {
    Shape::Session { gap: random.i64(1..9), max_length: random.bool().then(|| random.i64(1..20)) }
}

fn random_plan(shape: Shape, random: &mut Rng) -> Plan {
    let merges = matches!(shape, Shape::Session { .. } | Shape::Echoes);
    let whens = [When::AtEnd, When::Count(random.u64(1..4)), When::Continuous(random.i64(1..9))];
    // The order of a merged session's records is open, so only none of them can be kept by count.
    let kept = if merges { 0 } else { random.usize(..3) };
    let older = Evict::OlderThan(random.i64(1..9));
    let evicts = [Evict::Never, Evict::Never, older, Evict::AfterwardsAllBut(kept)];
    Plan {
        shape,
        lateness: if random.bool() { random.i64(1..30) } else { 0 },
        when: random.choice(whens).unwrap(),
        purges: random.u8(..3) == 0,
        evict: random.choice(evicts).unwrap(),
    }
}

/// Keeps the order of each window's firings.
fn by_window(mut firings: Vec<Firing>) -> Vec<Firing> {
    firings.iter_mut().for_each(|firing| firing.ids.sort_unstable());
    firings.sort_by_key(|firing| (firing.key, firing.window));
    firings
}

fn check_against_the_model(shape: impl Fn(&mut Rng) -> Shape) {
    for seed in seeds(120) {
        let random = &mut Rng::with_seed(seed);
        let (plan, steps) = (random_plan(shape(random), random), random_steps(random));
        let expected = by_window(model::firings(plan, &steps));
        let context = format!("seed {seed} and {plan:?}");
        assert_same(&by_window(run(&steps, |it| build(plan, it))), &expected, &context);
        let interrupted = run_interrupted(&steps, random, |it| build(plan, it));
        assert_same(&by_window(interrupted), &expected, &format!("restores, {context}"));
    }
}

#[test]
fn tumbling_windows_match_the_model() {
    check_against_the_model(|random| Shape::Tumbling(random.i64(1..30)));
}

#[test]
fn windows_that_share_starts_and_ends_match_the_model() {
    check_against_the_model(|_| Shape::Nested);
}

#[test]
fn sessions_with_and_without_a_maximum_match_the_model() {
    check_against_the_model(random_sessions);
}

#[test]
fn custom_merging_windows_match_the_model() {
    check_against_the_model(|_| Shape::Echoes);
}

#[test]
fn an_upsert_leaves_no_stale_session_behind() {
    let mut replaced = 0;
    for seed in seeds(150) {
        let random = &mut Rng::with_seed(seed);
        let mut plan = random_plan(random_sessions(random), random);
        let is_never_discarded = random.bool();
        plan.lateness += if is_never_discarded { 1_000 } else { 0 };
        let mut table = BTreeMap::<(u8, Span), Vec<usize>>::new();
        for firing in run_interrupted(&random_steps(random), random, |it| build(plan, it)) {
            let Firing { key, window, ids, replaces, .. } = firing;
            for old in replaces {
                assert!(table.remove(&(key, old)).is_some(), "seed {seed}: {old:?} has no row");
                replaced += 1;
            }
            table.remove(&(key, window));
            for ((_, other), other_ids) in table.iter().filter(|((other, _), _)| *other == key) {
                // A session that has been discarded may lie under a new one, but shares no record.
                let overlaps = other.0 < window.1 && window.0 < other.1;
                let is_stale = other_ids.iter().any(|id| ids.contains(id));
                assert!(!(is_stale || overlaps && is_never_discarded), "seed {seed}: {other:?}");
            }
            if let Shape::Session { max_length: Some(length), .. } = plan.shape {
                assert!(window.1 - window.0 <= length, "seed {seed}: {window:?} is too long");
            }
            table.insert((key, window), ids);
        }
    }
    assert!(replaced > 500);
}
