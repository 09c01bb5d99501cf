//! Every expiring state against a model that keeps a stamp beside each element and scans them all.

use crate::rig::Rig;
use crate::support::*;
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};
use swiftrill::testing::{SimClock, SimDisk};
use swiftrill::*;

const NAMES: [&str; 7] = ["value", "reduced", "counted", "list", "map", "timers", "alarms"];
const LIST: usize = 3;
const MAP: usize = 4;
const DISORDER: i64 = 5_000;

#[derive(Clone, Copy, Debug)]
enum Op {
    /// Writes to a part. A list or a map gets so many elements, from this number on.
    Write(usize, u64, u64),
    Read(usize),
    Clear(usize),
    Pop,
    Get(u64),
    Remove(u64),
    /// Puts a new map in the place of the old, with one entry.
    Replace(u64),
    Timer(i64),
    Alarm(i64),
}

/// The key, the event time, and what to do.
type Command = (u8, i64, Op);
type Seen = (u8, Vec<u64>);

type Folds =
    (Expiring<ValueState<u64>>, Expiring<ReducingState<u64>>, Expiring<AggregatingState<u64>>);
type Parts =
    (Folds, Expiring<ListState<u64>>, Expiring<MapState<u64, u64>>, Timers, ProcessingTimers);
type Cx<'a> = Context<'a, u8, Seen>;

#[derive(Clone)]
struct Obey;

fn read(part: usize, ((value, reduced, counted), list, map, ..): &mut Parts) -> Vec<u64> {
    match part {
        0 => Vec::from_iter(value.get().copied()),
        1 => Vec::from_iter(reduced.get().copied()),
        2 => Vec::from_iter(counted.get::<(), _>(&count()).unwrap()),
        LIST => list.iter().copied().collect(),
        _ => map.iter().map(|(_, value)| *value).collect(),
    }
}

fn show_all(state: &mut Parts, cx: &mut Cx<'_>) -> Outcome {
    (0..=MAP).for_each(|part| cx.emit((*cx.key(), read(part, state))));
    Ok(())
}

impl KeyedProcess<u8, Command> for Obey {
    type State = Parts;
    type Output = Seen;
    const STATE_NAMES: &[&str] = &NAMES;

    fn on_record(&mut self, (key, _, op): Command, state: &mut Parts, cx: &mut Cx<'_>) -> Outcome {
        let ((value, reduced, counted), list, map, timers, alarms) = state;
        match op {
            Op::Write(0, number, _) => value.set(number),
            Op::Write(1, number, _) => reduced.add(number, |sum, number| sum + number),
            Op::Write(2, ..) => counted.add(&count(), &(), cx.time()),
            Op::Write(LIST, first, many) => list.extend(first..first + many),
            Op::Write(_, first, many) => (first..first + many).for_each(|n| _ = map.insert(n, n)),
            Op::Read(part) => cx.emit((key, read(part, state))),
            Op::Clear(0) => value.clear(),
            Op::Clear(1) => reduced.clear(),
            Op::Clear(2) => counted.clear(),
            Op::Clear(LIST) => list.clear(),
            Op::Clear(_) => map.clear(),
            Op::Pop => cx.emit((key, Vec::from_iter(list.pop_front()))),
            Op::Get(number) => cx.emit((key, Vec::from_iter(map.get(&number).copied()))),
            Op::Remove(number) => cx.emit((key, Vec::from_iter(map.remove(&number)))),
            Op::Replace(number) => {
                *map = Expiring::default();
                map.insert(number, number);
            }
            Op::Timer(time) => timers.register(at(time)),
            Op::Alarm(delay) => alarms.register(cx.now() + ticks(delay)),
        }
        Ok(())
    }

    fn on_timer(&mut self, state: &mut Parts, cx: &mut Cx<'_>) -> Outcome {
        show_all(state, cx)
    }

    fn on_processing_timer(&mut self, state: &mut Parts, cx: &mut Cx<'_>) -> Outcome {
        show_all(state, cx)
    }
}

#[derive(Clone, Copy)]
struct Rule {
    lifetime: i64,
    is_event_time: bool,
    on_read: bool,
}

impl Rule {
    fn ttl(self) -> StateTtl {
        let by = if self.is_event_time { StateTtl::event_time } else { StateTtl::processing_time };
        let ttl = by(ticks(self.lifetime));
        if self.on_read { ttl.refresh_on_read() } else { ttl }
    }
}

#[derive(Clone, Default)]
struct Held {
    /// Each element with its stamp.
    parts: [Vec<(u64, i64)>; 5],
    timers: BTreeSet<i64>,
    alarms: BTreeSet<i64>,
}

/// One call: each part's rule, and the stamp that a refresh gives it.
struct Call<'a>(&'a mut Held, [(Rule, i64); 5]);

impl Held {
    fn call(&mut self, rules: [Rule; 5], clock: i64, passed: i64, time: i64) -> Call<'_> {
        for (rule, part) in rules.iter().zip(&mut self.parts) {
            let now = if rule.is_event_time { passed } else { clock };
            part.retain(|(_, stamp)| stamp + rule.lifetime > now);
        }
        Call(self, rules.map(|it| (it, if it.is_event_time { time.max(passed) } else { clock })))
    }
}

impl Call<'_> {
    fn read(&mut self, part: usize, only: Option<u64>) -> Vec<u64> {
        let (rule, now) = self.1[part];
        let found = self.0.parts[part].iter_mut().filter(|it| only.is_none_or(|only| it.0 == only));
        let refresh = |(number, stamp): &mut (u64, i64)| {
            *stamp = if rule.on_read { now.max(*stamp) } else { *stamp };
            *number
        };
        found.map(refresh).collect()
    }

    fn write(&mut self, part: usize, number: u64) {
        let (held, now) = (&mut self.0.parts[part], self.1[part].1);
        let earlier = match part {
            LIST => held.last().map(|(_, stamp)| (0, *stamp)),
            MAP => held.iter().position(|it| it.0 == number).map(|place| held.remove(place)),
            _ => held.pop(),
        };
        let (before, stamp) = earlier.unwrap_or((0, now));
        held.push(([number, before + number, before + 1, number, number][part], stamp.max(now)));
        if part == MAP {
            held.sort();
        }
    }

    fn obey(&mut self, op: Op, clock: i64) -> Option<Vec<u64>> {
        let [.., list, map] = &mut self.0.parts;
        match op {
            Op::Write(part @ (LIST | MAP), first, many) => {
                (first..first + many).for_each(|number| self.write(part, number));
            }
            Op::Write(part, number, _) => self.write(part, number),
            Op::Read(part) => return Some(self.read(part, None)),
            Op::Clear(part) => self.0.parts[part].clear(),
            Op::Pop => return Some(list.drain(..list.len().min(1)).map(|it| it.0).collect()),
            Op::Get(number) => return Some(self.read(MAP, Some(number))),
            Op::Remove(number) => {
                return Some(map.extract_if(.., |it| it.0 == number).map(|it| it.0).collect());
            }
            Op::Replace(number) => *map = vec![(number, self.1[MAP].1)],
            Op::Timer(time) => _ = self.0.timers.insert(time),
            Op::Alarm(delay) => _ = self.0.alarms.insert(clock + delay),
        }
        None
    }
}

#[derive(Clone)]
struct Model {
    rules: [Rule; 5],
    keys: BTreeMap<u8, Held>,
    watermark: i64,
}

impl Model {
    fn record(&mut self, (key, time, op): Command, clock: i64, seen: &mut Vec<Seen>) {
        let mut call =
            self.keys.entry(key).or_default().call(self.rules, clock, self.watermark, time);
        seen.extend(call.obey(op, clock).map(|numbers| (key, numbers)));
        let watermark = time - DISORDER - 1;
        if watermark > self.watermark {
            self.fire(clock, watermark, i64::MIN, seen);
            self.watermark = watermark;
        }
    }

    fn fire(&mut self, clock: i64, timers_until: i64, alarms_until: i64, seen: &mut Vec<Seen>) {
        for (key, held) in &mut self.keys {
            let timers = held.timers.extract_if(..=timers_until, |_| true);
            let alarms = held.alarms.extract_if(..=alarms_until, |_| true);
            let timers = timers.map(|time| (clock, time.max(self.watermark)));
            let alarms = alarms.map(|time| (time.max(clock), self.watermark));
            for (clock, passed) in timers.chain(alarms).collect::<Vec<_>>() {
                let mut call = held.call(self.rules, clock, passed, passed);
                seen.extend((0..=MAP).map(|part| (*key, call.read(part, None))));
            }
        }
    }
}

fn any_op(random: &mut Rng, time: i64) -> Op {
    let (part, number) = (random.usize(..=MAP), random.u64(..8));
    match random.u8(..32) {
        0 => Op::Clear(part),
        1 => Op::Pop,
        2 => Op::Remove(number),
        3 => Op::Replace(number),
        4 | 5 => Op::Timer(time + random.i64(-20..60) * 1_000),
        6 => Op::Alarm(random.i64(1..60) * 1_000),
        7..10 => Op::Get(number),
        10..18 => Op::Read(part),
        18 | 19 => Op::Write(part, number, 80),
        _ => Op::Write(part, number, 1),
    }
}

fn check(seed: u64) {
    let (disk, clock, random) =
        (SimDisk::new(seed), SimClock::default(), &mut Rng::with_seed(seed));
    let rules = [(); 5].map(|()| Rule {
        // A watermark is a tick short of a round time, so both sides of an expiry are met.
        lifetime: random.i64(1..60) * 1_000 - random.i64(0..2),
        is_event_time: random.bool(),
        on_read: random.bool(),
    });
    let mut stored = Model { rules, keys: BTreeMap::new(), watermark: i64::MIN };
    let (mut now, mut latest) = (0, 0);
    for is_last in [false, false, false, true] {
        let config = durable(&disk, random.usize(1..=3)).checkpoint_every(hours(1));
        let (mut rig, (input, output)) = Rig::on(&clock, config, |job| {
            let (input, commands) = job.volatile_input::<Command>("commands");
            let timed =
                commands.event_time(|it| at(it.1), Watermarks::out_of_order(ticks(DISORDER)));
            let keyed =
                NAMES.iter().zip(rules).fold(timed.key_by(|it| it.0), |keyed, (part, rule)| {
                    keyed.state_ttl_of(part, rule.ttl())
                });
            (input, keyed.process("obey", Obey).collect())
        });
        let (mut model, mut expected) = (stored.clone(), Vec::new());
        model.fire(now, i64::MIN, now, &mut expected);
        for _ in 0..random.usize(20..60) {
            let burst = Vec::from_iter((0..random.usize(1..5)).map(|_| {
                latest += random.i64(0..3) * 1_000;
                let time = latest - random.i64(0..10) * 1_000;
                (random.u8(..3), time, any_op(random, time))
            }));
            burst.iter().for_each(|command| model.record(*command, now, &mut expected));
            rig.push(&input, burst);
            let pause = random.i64(0..5) * 1_000;
            now += pause;
            rig.wait(ticks(pause));
            model.fire(now, i64::MIN, now, &mut expected);
            if random.u8(..6) == 0 {
                rig.simulation.checkpoint().unwrap();
                stored = model.clone();
            }
        }
        if is_last {
            model.fire(now, i64::MAX, i64::MAX, &mut expected);
            rig.simulation.drain().unwrap();
        }
        let mut actual = output.take();
        actual.sort_by_key(|it| it.0);
        expected.sort_by_key(|it| it.0);
        assert_same(&actual, &expected, &format!("seed {seed}"));

        disk.power_cut();
        let downtime = random.i64(0..20) * 1_000;
        now += downtime;
        clock.advance(ticks(downtime));
    }
}

#[test]
fn expiring_state_equals_the_model_through_crashes_and_rescaling() {
    seeds(40).for_each(check);
}
