//! Jobs start from what the offline tools write.

use crate::every_kind::{self, Lines};
use crate::rig::Rig;
use crate::*;
use swiftrill::testing::SimClock;
use swiftrill::*;

#[test]
fn a_compact_savepoint_gives_the_same_output_as_its_checkpoint() -> Outcome {
    let (disk, clock) = (SimDisk::new(0), SimClock::default());
    let play = |config: Config, events: &[every_kind::Event], drains: bool| {
        let lines = Lines::default();
        let build = |job: &Job| every_kind::build(job, false, &lines);
        let (mut rig, (input, _numbers)) = Rig::on(&clock, config, build);
        for event in events {
            rig.push(&input, [*event]);
            rig.simulation.checkpoint()?;
        }
        if drains { rig.simulation.drain() } else { rig.simulation.stop() }?;
        Outcome::Ok(sorted(lines.0.lock().unwrap().clone()))
    };
    let events = [('a', 4), ('b', 5), ('a', 8), ('a', 12), ('b', 13), ('a', 11), ('b', 2)];
    play(durable(&disk, 2), &events, false)?;
    let checkpoint = open(&disk).at(At::Latest)?;
    checkpoint.save("saved")?;

    let saved = StateDir::on(disk.clone(), "saved")?;
    assert_eq!(saved.verify()?.whole, [checkpoint.id()]);
    assert_eq!(differences(&checkpoint, &saved.at(At::Latest)?), [""; 0]);
    let log_bytes = |dir: &StateDir| dir.verify().unwrap().bytes;
    assert!(2 * log_bytes(&saved) < log_bytes(&open(&disk)));
    assert!(checkpoint.save("saved").unwrap_err().to_string().contains("never overwrites"));

    let later = [('a', 14), ('b', 16), ('a', 3)];
    let elsewhere = durable(&disk, 3).state_dir("new").start_from(Start::dir("saved"));
    assert_same(&play(elsewhere, &later, true)?, &play(durable(&disk, 3), &later, true)?, "");
    Ok(())
}

#[derive(Clone)]
struct Show;

type Shown = (ValueState<u64>, ListState<char>, MapState<String, u8>, Timers);

impl KeyedBroadcastProcess<u32, i64, u8> for Show {
    type Shared = ListState<u8>;
    type State = Shown;
    type Output = String;
    const STATE_NAMES: &[&str] = &["value", "list", "map", "timers"];

    fn on_broadcast(
        &mut self,
        _: u8,
        _: &mut ListState<u8>,
        _: &mut Context<'_, (), String>,
    ) -> Outcome {
        Ok(())
    }

    fn on_record(
        &mut self,
        _: i64,
        _: &ListState<u8>,
        _: &mut Shown,
        _: &mut Context<'_, u32, String>,
    ) -> Outcome {
        Ok(())
    }

    fn on_timer(
        &mut self,
        rules: &ListState<u8>,
        (value, list, map, _): &mut Shown,
        cx: &mut Context<'_, u32, String>,
    ) -> Outcome {
        let (rules, map) = (Vec::from_iter(rules.iter()), Vec::from_iter(map.iter()));
        cx.emit(format!("{} {rules:?} {:?} {:?} {map:?}", cx.key(), value.get(), list.as_slice()));
        Ok(())
    }
}

fn showing(disk: &SimDisk) -> (Job, Collected<String>) {
    let job = Job::new(durable(disk, 3).fingerprint("v2").start_from(Start::dir("history")));
    let rules = job.iter("rules", [0_u8; 0]).broadcast();
    let keyed = in_order(job.iter("times", [1])).key_by(|_| 0_u32);
    let shown = keyed.process_with("show", rules, Show).collect();
    job.migrate("show.value", 1, |_: u64| -> u64 { panic!("it was written at this version") });
    (job, shown)
}

#[test]
fn a_new_job_starts_from_written_history() -> Outcome {
    let disk = SimDisk::new(0);
    let (job, shown) = showing(&disk);
    let mut history = job.savepoint_writer("history")?;
    history.values("show.value", (0..30_000_u32).map(|key| (key, 2 * u64::from(key))))?;
    history.lists("show.list", [(1_u32, "replaced".chars()), (1, "ab".chars())])?;
    history.maps("show.map", [(29_999_u32, [("x".to_owned(), 9_u8)])])?;
    history.timers("show.timers", [1_u32, 29_999].map(|key| (key, [at(5)])))?;
    history.lists("show.shared", [((), [7_u8])])?;
    history.finish()?;
    disk.power_cut();

    job.simulate(0)?.wait()?;
    let expected = ["1 [7] Some(2) ['a', 'b'] []", r#"29999 [7] Some(59998) [] [("x", 9)]"#];
    assert_eq!(sorted(shown.take()), expected);
    Ok(())
}

#[test]
fn what_the_job_would_refuse_is_refused_at_once() -> Outcome {
    let disk = SimDisk::new(0);
    let (job, _) = showing(&disk);
    let mut history = job.savepoint_writer("history")?;
    let refused = |written: Result<(), Error>, problem: &str| {
        let message = format!("cannot write the savepoint: {problem}");
        assert_fails(written, ErrorKind::IncompatibleState, &message);
    };
    refused(
        history.values("show.list", [(1_u32, 'a')]),
        "the job has no value state `show.list`; it has `show.value` (value), `show.list` (list), \
         `show.map` (map), `show.timers` (timers), `show.shared` (list)",
    );
    refused(
        history.values("show.value", [(1_u64, 1_u64)]),
        "the job would not take it for state `show.value`: `key` was u64 and is now u32",
    );
    refused(
        history.lists("show.shared", [(1, [1_u8])]),
        "state `show.shared` is broadcast, so its key must be `()`",
    );
    history.values("show.value", [(1_u32, 1_u64)])?;
    Ok(history.finish()?)
}

#[test]
fn a_savepoint_whose_write_failed_cannot_be_started_from() -> Outcome {
    let disk = SimDisk::new(0);
    let (job, _) = showing(&disk);
    let mut history = job.savepoint_writer("history")?;
    disk.set_capacity(100_000);
    assert!(history.values("show.value", (0..100_000_u32).map(|key| (key, 0_u64))).is_err());
    assert!(history.finish().is_err());
    assert_eq!(disk.bytes_stored(), 0);
    assert!(job.simulate(0).err().unwrap().to_string().contains("no checkpoint in history"));
    Ok(())
}
