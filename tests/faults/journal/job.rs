//! The job of one seed: two inputs of payments, with a broadcast of rules beside them.

use super::model::*;
use crate::ledger::Ledger;
use crate::support::{Outcome, at, ticks};
use fastrand::Rng;
use std::sync::{Arc, Mutex};
use std::task::Waker;
use swiftrill::*;

/// Answers async requests when it is told to.
#[derive(Clone, Default)]
pub struct Executor(Arc<Mutex<(Vec<Task>, bool)>>);

fn finish(mut task: Task) {
    assert!(task.as_mut().poll(&mut std::task::Context::from_waker(Waker::noop())).is_ready());
}

impl Executor {
    fn spawn(&self, task: Task) {
        let (tasks, is_prompt) = &mut *self.0.lock().unwrap();
        if *is_prompt { finish(task) } else { tasks.push(task) }
    }

    pub fn answer_one(&self, random: &mut Rng) {
        let (tasks, _) = &mut *self.0.lock().unwrap();
        random.choice(0..tasks.len()).into_iter().for_each(|it| finish(tasks.swap_remove(it)));
    }

    pub fn answer_all_from_now_on(&self) {
        let (tasks, is_prompt) = &mut *self.0.lock().unwrap();
        *is_prompt = true;
        tasks.drain(..).for_each(finish);
    }
}

#[derive(Clone)]
struct Check;

type Checked = (Event, u64);

impl KeyedBroadcastProcess<u8, Event, Event> for Check {
    type Shared = ValueState<u64>;
    type State = ValueState<()>;
    type Output = Checked;

    fn on_broadcast(
        &mut self,
        rule: Event,
        rules: &mut ValueState<u64>,
        _: &mut Context<'_, (), Checked>,
    ) -> Outcome {
        *rules.get_or_default() += rule.weight();
        Ok(())
    }

    fn on_record(
        &mut self,
        event: Event,
        rules: &ValueState<u64>,
        _: &mut ValueState<()>,
        cx: &mut Context<'_, u8, Checked>,
    ) -> Outcome {
        cx.emit((event, rules.get().copied().unwrap_or(0)));
        Ok(())
    }
}

/// All that the seed fixes about the job.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    seed: u64,
    /// The second, which has payments too, or a third.
    pub rules_input: usize,
    pub horizon_ms: u64,
}

/// Operators that change nothing but the way, and the order, of the events.
fn detour(
    mut events: Stream<Event>,
    name: &str,
    executor: &Executor,
    random: &mut Rng,
) -> Stream<Event> {
    for place in 0..random.u8(..3) {
        let (name, executor) = (format!("{name}-{place}"), executor.clone());
        events = match random.u8(..5) {
            0 => events.rebalance(),
            1 => {
                events.clone().filter(|it| it.id % 2 == 0).union(events.filter(|it| it.id % 2 == 1))
            }
            2 => events.key_by(|it| it.id).process_fn(&name, |it, _: &mut ValueState<()>, cx| {
                cx.emit(it);
                Ok(())
            }),
            choice => {
                let io = AsyncIo::new(move |task| executor.spawn(task), hours(1));
                let io = io.capacity(random.usize(1..8));
                let io = if choice == 3 { io.unordered() } else { io };
                let echo = |event| async move { Ok::<_, BoxError>(event) };
                events.map_async(&name, io, echo).map(Result::unwrap)
            }
        };
    }
    events
}

/// The results, and the late events.
fn windows(name: &'static str, events: Stream<Event>) -> Stream<String> {
    let windows = events.key_by(|it| it.key).window(Tumbling::of(ticks(WINDOW)));
    let sums = windows.aggregate(name, sum(Event::weight));
    let results = sums.results();
    let results = results.map(|it| window_line(name, it.key, it.window.start.as_nanos(), it.value));
    results.union(sums.late().map(|it| late_line(&it)))
}

impl Shape {
    pub fn of(seed: u64, random: &mut Rng) -> Self {
        let horizon_ms = if random.bool() { 3_600_000 } else { random.u64(1..40) };
        Shape { seed, rules_input: if random.u8(..4) == 0 { 1 } else { 2 }, horizon_ms }
    }

    /// Each line that it writes begins with `era`.
    pub fn build(
        self,
        job: &Job,
        era: u64,
        ledger: &Ledger,
        executor: &Executor,
    ) -> [Input<Event>; 3] {
        let random = &mut Rng::with_seed(self.seed);
        let mut options = |name| InputOptions::new(name).capacity(1 << random.u8(1..9));
        let keyed = options("a").idempotent(|it: &Event| it.id, millis(self.horizon_ms));
        let [(a, first), (b, second), (c, third)] =
            [keyed, options("b"), options("c")].map(|options| job.input(options));
        // Only pushed watermarks close a window.
        let timed = |events: Stream<Event>| {
            events.event_time(|it| at(it.time), Watermarks::out_of_order(hours(1)))
        };
        let (first, rules) =
            (timed(first), if self.rules_input == 1 { second.clone() } else { third });
        let rules = detour(rules.filter(|it| it.kind == Kind::Rule), "rules", executor, random);
        let rules = if self.rules_input == 2 && random.bool() {
            rules.broadcast().load_first()
        } else {
            rules.broadcast()
        };
        let payments = detour(first.clone(), "first", executor, random)
            .union(detour(timed(second), "second", executor, random))
            .filter(|it| it.kind == Kind::Payment);
        let payments = detour(payments, "both", executor, random);
        let checked = payments.key_by(|it| it.key).process_with("check", rules, Check);
        windows("first", first)
            .union(windows("all", checked.clone().map(|it| it.0)))
            .union(checked.map(|(event, rules)| checked_line(&event, rules)))
            .map(move |line| format!("{era} {line}"))
            .sink("ledger", ledger.clone());
        [a, b, c]
    }
}
