//! A naive model of windows: a list of them, scanned for every record and every tick.

use crate::script::{Event, Firing, Span, Step};
use swiftrill::Timing;

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Tumbling(i64),
    /// Windows that share starts and ends: see `nested`.
    Nested,
    Session {
        gap: i64,
        max_length: Option<i64>,
    },
    /// Windows that merge, two for each record: see `echoes`.
    Echoes,
}

#[derive(Clone, Copy, Debug)]
pub enum When {
    AtEnd,
    Count(u64),
    Continuous(i64),
}

#[derive(Clone, Copy, Debug)]
pub enum Evict {
    Never,
    OlderThan(i64),
    AfterwardsAllBut(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub shape: Shape,
    pub lateness: i64,
    pub when: When,
    pub purges: bool,
    pub evict: Evict,
}

pub fn nested(time: i64) -> Vec<Span> {
    let base = time.div_euclid(20) * 20;
    let all = [(0, 20), (10, 20), (0, 5), (0, 10), (15, 20)].map(|(a, b)| (base + a, base + b));
    all.into_iter().filter(|(start, end)| (*start..*end).contains(&time)).collect()
}

pub fn echoes(time: i64) -> Vec<Span> {
    vec![(time + 6, time + 8), (time - 1, time + 2)]
}

#[derive(Default)]
struct Open {
    key: u8,
    window: Span,
    events: Vec<Event>,
    count: u64,
    next_early: Option<i64>,
    is_complete: bool,
    has_end_timer: bool,
    emitted: Vec<Span>,
}

struct Model {
    plan: Plan,
    open: Vec<Open>,
    watermark: i64,
    firings: Vec<Firing>,
}

pub fn firings(plan: Plan, steps: &[Step]) -> Vec<Firing> {
    let mut model = Model { plan, open: Vec::new(), watermark: i64::MIN, firings: Vec::new() };
    for step in steps.iter().chain([&Step::Mark(i64::MAX)]) {
        match *step {
            Step::Record(event) => {
                model.windows(event).into_iter().for_each(|it| model.add(event, it))
            }
            Step::Mark(time) if time > model.watermark => model.advance(time),
            Step::Mark(_) => {}
        }
    }
    model.firings
}

impl Model {
    fn windows(&self, Event { time, .. }: Event) -> Vec<Span> {
        match self.plan.shape {
            Shape::Tumbling(size) => {
                vec![(time.div_euclid(size) * size, (time.div_euclid(size) + 1) * size)]
            }
            Shape::Nested => nested(time),
            Shape::Session { gap, .. } => vec![(time, time + gap)],
            Shape::Echoes => echoes(time),
        }
    }

    /// The window that `own` becomes.
    fn merged(&self, key: u8, own: Span) -> Span {
        let others = || self.open.iter().filter(move |it| it.key == key).map(|it| it.window);
        let Shape::Session { max_length: Some(max), .. } = self.plan.shape else {
            let touched = others().filter(|it| it.0 <= own.1 && own.0 <= it.1);
            return touched.fold(own, |all, it| (all.0.min(it.0), all.1.max(it.1)));
        };
        let holding = others().find(|it| it.0 <= own.0 && own.0 < it.1);
        let before = others().find(|it| it.1 == own.0 && it.1 - it.0 < max);
        let (start, end) = holding.or(before).unwrap_or(own);
        let mut end = end.max(own.1).min(start + max);
        let mut later: Vec<Span> = others().filter(|it| it.0 > start).collect();
        later.sort_unstable();
        for next in later {
            if next.0 <= end {
                end = if next.1 - start <= max { end.max(next.1) } else { next.0 };
            }
        }
        (start, end)
    }

    fn add(&mut self, event: Event, own: Span) {
        let merges = matches!(self.plan.shape, Shape::Session { .. } | Shape::Echoes);
        let window = if merges { self.merged(event.key, own) } else { own };
        if window.1 - 1 + self.plan.lateness <= self.watermark {
            return;
        }
        let is_complete = window.1 - 1 <= self.watermark;
        let mut new = Open { key: event.key, window, is_complete, ..Open::default() };
        let is_part = |it: Span| it == window || merges && window.0 <= it.0 && it.1 <= window.1;
        let mut has_grown = false;
        for old in self.open.extract_if(.., |it| it.key == event.key && is_part(it.window)) {
            has_grown |= old.window != window;
            new.has_end_timer |= old.has_end_timer && old.window == window;
            new.events.extend(old.events);
            new.count += old.count;
            new.next_early = new.next_early.into_iter().chain(old.next_early).min();
            new.emitted.extend(old.emitted);
        }
        // As in Flink, a merge sets the next early firing's timer anew, even if that has fired.
        new.has_end_timer |= !is_complete || has_grown && new.next_early == Some(window.1 - 1);
        new.events.push(event);
        new.count += 1;
        let fires = match self.plan.when {
            When::Count(count) => new.count >= count,
            When::Continuous(every) if !is_complete => {
                let first = (event.time.div_euclid(every) + 1) * every;
                new.next_early.get_or_insert(first.min(window.1 - 1));
                false
            }
            _ => is_complete,
        };
        self.open.push(new);
        if fires {
            let timing = if is_complete { Timing::Correction } else { Timing::Early };
            self.fire(self.open.len() - 1, timing);
        }
    }

    fn advance(&mut self, watermark: i64) {
        self.watermark = watermark;
        for place in 0..self.open.len() {
            let last = self.open[place].window.1 - 1;
            while let When::Continuous(every) = self.plan.when
                && let Some(time) = self.open[place].next_early
                && time <= watermark
                && time < last
            {
                let open = &mut self.open[place];
                open.next_early = Some((time + every).min(last));
                open.has_end_timer |= time + every >= last;
                let timing = if open.is_complete { Timing::Correction } else { Timing::Early };
                self.fire(place, timing);
            }
            let open = &mut self.open[place];
            if last <= watermark && std::mem::take(&mut open.has_end_timer) {
                let was_complete = std::mem::replace(&mut open.is_complete, true);
                if !matches!(self.plan.when, When::Count(_)) {
                    self.fire(
                        place,
                        if was_complete { Timing::Correction } else { Timing::OnTime },
                    );
                }
            }
        }
        self.open.retain(|it| it.window.1 - 1 + self.plan.lateness > watermark);
    }

    fn fire(&mut self, place: usize, timing: Timing) {
        let Open { key, window, events, count, emitted, .. } = &mut self.open[place];
        *count = 0;
        let Some(latest) = events.iter().map(|it| it.time).max() else { return };
        if let Evict::OlderThan(span) = self.plan.evict {
            events.retain(|it| it.time > latest - span);
        }
        let mut replaces = std::mem::replace(emitted, vec![*window]);
        replaces.retain(|it| it != window);
        replaces.sort_unstable();
        let ids = events.iter().map(|it| it.id).collect();
        self.firings.push(Firing { key: *key, window: *window, ids, timing, replaces });
        if let Evict::AfterwardsAllBut(count) = self.plan.evict {
            events.drain(..events.len().saturating_sub(count));
        }
        if self.plan.purges {
            events.clear();
        }
    }
}
