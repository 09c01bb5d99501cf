//! Random jobs, through restarts, rescaling, compaction, rewinds, migrations, dropped states and
//! pruning, against a model of their state.

use crate::rig::Rig;
use crate::*;
use fastrand::Rng;
use serde_json::json;
use std::collections::BTreeSet;
use swiftrill::offline::Change;
use swiftrill::*;

/// A key, and a time in ticks.
type Event = (u64, i64);

const OPERATORS: [&str; 6] = ["parts", "total", "slices", "lists", "sessions", "sorted"];
const DELAY: i64 = 12;
const WINDOW: i64 = 10;
const GAP: i64 = 4;
const TIMER: i64 = 5;

#[derive(Clone)]
struct Parts;

impl KeyedProcess<u64, Event> for Parts {
    type State = (ValueState<i64>, ListState<i64>, MapState<i64, i64>, Timers);
    type Output = ();
    const STATE_NAMES: &[&str] = &["last", "recent", "by-rest", "timers"];

    fn on_record(
        &mut self,
        (_, time): Event,
        (last, recent, by_rest, timers): &mut Self::State,
        cx: &mut Context<'_, u64, ()>,
    ) -> Outcome {
        if time % 7 == 0 {
            last.take();
            recent.clear();
            by_rest.clear();
            return Ok(());
        }
        last.set(time);
        recent.push(time);
        if recent.len() > 3 {
            recent.pop_front();
        }
        by_rest.insert(time % 5, time);
        by_rest.remove(&((time + 2) % 5));
        timers.register(cx.time() + ticks(TIMER));
        Ok(())
    }
}

/// Each operator's events since it was added. They are never late.
#[derive(Clone, Default)]
struct Model {
    operators: BTreeMap<&'static str, Vec<Event>>,
    /// How often the totals have been doubled by a migration, and what that added to each.
    version: u32,
    added: BTreeMap<u64, i64>,
    latest: i64,
}

impl Model {
    fn build(&self, job: &Job) -> Input<Event> {
        let (input, events) = job.volatile_input::<Event>("events");
        let events = events.event_time(|it| at(it.1), Watermarks::out_of_order(ticks(DELAY)));
        for name in OPERATORS {
            if !self.operators.contains_key(name) {
                job.drop_state(name);
                continue;
            }
            let keyed = events.clone().key_by(|it| it.0);
            let tumbling = || keyed.clone().window(Tumbling::of(ticks(WINDOW)));
            match name {
                "parts" => keyed.process(name, Parts).for_each(drop),
                "total" => {
                    keyed.sum(name, |it| it.1).for_each(drop);
                    (1..=self.version).for_each(|it| job.migrate(name, it, |sum: i64| 2 * sum));
                }
                "slices" => tumbling().aggregate(name, count()).results().for_each(drop),
                "lists" => tumbling().apply(name, |_, _, _| ()).results().for_each(drop),
                "sessions" => {
                    let sessions = keyed.window(Session::with_gap(ticks(GAP)));
                    sessions.aggregate(name, count()).results().for_each(drop);
                }
                _ => keyed.sort_by_time(name).results().for_each(drop),
            }
        }
        input
    }

    fn change_job(&mut self, random: &mut Rng) {
        for name in OPERATORS {
            if !self.operators.contains_key(name) && random.u8(..3) > 0 {
                self.operators.insert(name, Vec::new());
            } else if random.u8(..8) == 0 {
                self.operators.remove(name);
            }
        }
        match self.operators.get("total") {
            None => self.added.clear(),
            Some(events) if random.u8(..3) == 0 => {
                self.version += 1;
                self.added.values_mut().for_each(|added| *added *= 2);
                events.iter().for_each(|(key, time)| *self.added.entry(*key).or_default() += time);
            }
            Some(_) => {}
        }
    }

    fn dump(&self) -> Dump {
        let mut dump = Dump::new();
        for (name, events) in &self.operators {
            for key in BTreeSet::from_iter(events.iter().map(|it| it.0)) {
                let times = Vec::from_iter(events.iter().filter(|it| it.0 == key).map(|it| it.1));
                self.entries(name, key, times, |part, span: Option<(i64, i64)>, timer, value| {
                    let window = span.map(|(start, end)| Window { start: at(start), end: at(end) });
                    let place = (format!("{name}{part}"), key.to_string(), window, timer.map(at));
                    dump.insert(place, value);
                });
            }
        }
        dump
    }

    fn entries(
        &self,
        operator: &str,
        key: u64,
        mut times: Vec<i64>,
        mut put: impl FnMut(&str, Option<(i64, i64)>, Option<i64>, String),
    ) {
        let is_ahead = |time: i64| time > self.latest - DELAY - 1;
        match operator {
            "parts" => {
                let due = times.iter().filter(|it| *it % 7 != 0).map(|it| it + TIMER);
                for time in due.filter(|it| is_ahead(*it)) {
                    put(".timers", None, Some(time), json!("event time").to_string());
                }
                let kept = times.rsplit(|it| it % 7 == 0).next().unwrap();
                let Some(last) = kept.last() else { return };
                let mut by_rest = BTreeMap::new();
                for time in kept {
                    by_rest.insert(time % 5, time);
                    by_rest.remove(&((time + 2) % 5));
                }
                put(".last", None, None, last.to_string());
                put(".recent", None, None, json!(kept[kept.len().saturating_sub(3)..]).to_string());
                put(".by-rest", None, None, json!(by_rest).to_string());
            }
            "total" => {
                let sum = times.iter().sum::<i64>() + self.added.get(&key).unwrap_or(&0);
                put("", None, None, sum.to_string());
            }
            "slices" | "lists" => {
                times.sort_by_key(|time| time / WINDOW);
                for times in times.chunk_by(|a, b| a / WINDOW == b / WINDOW) {
                    let start = times[0] / WINDOW * WINDOW;
                    let events = Vec::from_iter(times.iter().map(|time| (key, time)));
                    let value =
                        if operator == "lists" { json!(events) } else { json!(times.len()) };
                    if is_ahead(start + WINDOW - 1) {
                        put("", Some((start, start + WINDOW)), None, value.to_string());
                    }
                }
            }
            "sessions" => {
                let (mut open, mut latest) = (Vec::<(i64, i64, u64)>::new(), 0);
                for &(own, time) in &self.operators[operator] {
                    if own == key {
                        let (start, end) = (time, time + GAP);
                        let touched = open.extract_if(.., |it| it.0 <= end && start <= it.1);
                        let merged = touched
                            .fold((start, end, 1), |a, b| (a.0.min(b.0), a.1.max(b.1), a.2 + b.2));
                        open.push(merged);
                    }
                    latest = time.max(latest);
                    open.retain(|it| it.1 > latest - DELAY);
                }
                for (start, end, count) in open.into_iter().filter(|it| is_ahead(it.1 - 1)) {
                    put("", Some((start, end)), None, count.to_string());
                }
            }
            _ => {
                times.sort();
                let record = |time| format!(r#"{{"time":"{}","record":[{key},{time}]}}"#, at(time));
                let waiting =
                    Vec::from_iter(times.into_iter().filter(|it| is_ahead(*it)).map(record));
                if !waiting.is_empty() {
                    put("", None, None, format!("[{}]", waiting.join(",")));
                }
            }
        }
    }
}

/// Returns the model at each checkpoint that was ever taken.
fn run_jobs(disk: &SimDisk, random: &mut Rng) -> BTreeMap<u64, Model> {
    let (mut models, mut model) = (BTreeMap::<u64, Model>::new(), Model::default());
    let retention = Retention::default().count([4, 100, 100][random.usize(..3)]);
    for run in 0..random.u64(2..6) {
        let mut config = durable(disk, random.usize(1..=4)).retain(retention);
        if random.bool() {
            config = config.compact_eagerly();
        }
        if run > 0 && random.u8(..3) == 0 {
            let id = random.choice(open(disk).ids().unwrap()).unwrap();
            (config, model) =
                (config.start_from(Start::checkpoint(id).attempt(run)), models[&id].clone());
        }
        model.change_job(random);
        let (mut rig, input) = Rig::new(config, |job| model.build(job));
        let mut note = |model: &Model| {
            // The job also takes checkpoints for compactions, and they hold the same.
            let newest = models.keys().last().copied();
            let new = open(disk).ids().unwrap().into_iter().filter(|id| Some(*id) > newest);
            models.extend(new.map(|id| (id, model.clone())));
        };
        for _ in 0..random.u8(1..5) {
            for _ in 0..[0, 1, 5, 40][random.usize(..4)] {
                let event = (random.u64(..9), (model.latest + random.i64(-DELAY..=3)).max(1));
                model.latest = model.latest.max(event.1);
                model.operators.values_mut().for_each(|events| events.push(event));
                rig.push(&input, [event]);
            }
            rig.simulation.checkpoint().unwrap();
            note(&model);
        }
        rig.simulation.stop().unwrap();
        note(&model);
    }
    models
}

/// Checks that the change is one, and that it is to what `dump` holds.
fn apply(dump: &mut Dump, change: &Change<'_>) {
    let place = (change.state.name().into(), change.key.to_string(), change.window, change.timer);
    let [old, new] = [change.old, change.new].map(|it| it.map(|value| value.to_string()));
    assert_ne!(old, new);
    let held = match new {
        Some(new) => dump.insert(place, new),
        None => dump.remove(&place),
    };
    assert_eq!(held, old, "{change}");
}

#[test]
fn dumps_equal_the_model_and_changes_lead_from_one_to_another() -> Outcome {
    for seed in seeds(30) {
        let (disk, random) = (SimDisk::new(seed), &mut Rng::with_seed(seed));
        let models = run_jobs(&disk, random);
        let dir = open(&disk);
        let ids = dir.ids()?;
        assert_eq!(dir.verify()?.whole, ids);

        for (overview, sizes) in dir.sizes()? {
            let (id, expected) = (overview.id(), models[&overview.id()].dump());
            assert_eq!(dump(&dir.at(id)?, &Select::all()), expected, "at {id} with seed {seed}");
            let all = dir.at(id)?;
            let all = all.largest(&Select::all(), usize::MAX)?;
            for size in sizes {
                let own = all.iter().filter(|it| it.state.name() == size.state);
                assert_eq!(size.bytes, own.map(|it| it.bytes).sum::<u64>(), "with seed {seed}");
                let keys = expected.keys().filter(|it| it.0 == size.state).map(|it| &it.1);
                assert_eq!(size.keys, BTreeSet::from_iter(keys).len() as u64, "with seed {seed}");
            }
        }
        for _ in 0..4 {
            let key = random.bool().then(|| random.u64(..9));
            let select = key.map_or(Select::all(), |key| Select::all().key(&key));
            let expected = |id: u64| {
                let mut dump = models[&id].dump();
                dump.retain(|place, _| key.is_none_or(|key| place.1 == key.to_string()));
                dump
            };
            let [a, b] = [(); 2].map(|()| *random.choice(&ids).unwrap());
            let mut state = expected(a);
            dir.at(a)?.diff(&dir.at(b)?, &select, |change| {
                apply(&mut state, &change);
                Ok(())
            })?;
            assert_eq!(state, expected(b), "from {a} to {b} with seed {seed}");

            let (from, to) = (random.bool().then_some(a.min(b)), a.max(b));
            let (mut state, mut reached) = (from.map(expected).unwrap_or_default(), None);
            dir.replay(from.map(At::Id), At::Id(to), &select, |change| {
                if let Some(done) = reached.replace(change.checkpoint)
                    && done != change.checkpoint
                {
                    assert!(done < change.checkpoint);
                    assert_eq!(state, expected(done), "after {done} with seed {seed}");
                }
                apply(&mut state, &change);
                Ok(())
            })?;
            assert_eq!(state, expected(to), "from {from:?} to {to} with seed {seed}");
        }
    }
    Ok(())
}
