//! Entries are what a user thinks of, whatever numbers and namespaces the log has.

use crate::every_kind::{self, Lines};
use crate::rig::Rig;
use crate::*;
use fastrand::Rng;
use std::collections::HashMap;
use swiftrill::testing::SimClock;
use swiftrill::*;

/// The last checkpoint of a job with every operator. `seed` decides its restarts and checkpoints.
fn run(events: &[every_kind::Event], seed: u64) -> Outcome<Checkpoint> {
    let (disk, clock, random) =
        (SimDisk::new(seed), SimClock::default(), &mut Rng::with_seed(seed));
    for events in events.chunks(random.usize(3..=events.len())) {
        let config = durable(&disk, random.usize(1..=3)).checkpoint_every(hours(1));
        let build = |job: &Job| every_kind::build(job, false, &Lines::default());
        let (mut rig, (input, _numbers)) = Rig::on(&clock, config, build);
        for event in events {
            rig.push(&input, [*event]);
            rig.wait(secs(1));
            if random.u8(..3) == 0 {
                rig.simulation.checkpoint()?;
            }
        }
        rig.simulation.stop()?;
    }
    Ok(open(&disk).at(At::Latest)?)
}

#[test]
fn the_same_input_gives_no_difference_whatever_the_workers_and_checkpoints() -> Outcome {
    for seed in seeds(5) {
        let random = &mut Rng::with_seed(seed);
        let events = (0..20).map(|time| (random.char('a'..='b'), time + random.i64(0..3)));
        let events = Vec::from_iter(events);
        let (one, other) = (run(&events, 2 * seed)?, run(&events, 2 * seed + 1)?);
        let mut changes = differences(&one, &other);
        // A restart with other workers deals out operator state anew.
        changes.retain(|change| !change.starts_with("held "));
        assert_eq!(changes, [""; 0], "with seed {seed}");
        assert!(dump(&one, &Select::all()).len() > 40);
    }
    Ok(())
}

#[test]
fn the_stored_checkpoint_of_format_1_reads_as_it_did() -> Outcome {
    let dir = StateDir::open(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format/1"))?;
    let checkpoint = dir.at(At::Latest)?;
    let show = |state: &str, key: &str| {
        let entries = dump(&checkpoint, &Select::all().state(state)).into_iter();
        let entry = |((_, _, window, timer), value): (Place, _)| {
            let times = window.into_iter().flat_map(|it| [it.start, it.end]).chain(timer);
            format!("{:?} {value}", Vec::from_iter(times.map(|it| it.as_millis() / 1000)))
        };
        entries.filter(|(place, _)| place.1 == key).map(entry).collect::<Vec<_>>().join("; ")
    };
    let a = r#""a""#;
    assert_eq!(show("plain.list", a), "[] [12,11]");
    assert_eq!(show("plain.map", a), r#"[] {"11":"a","12":"a"}"#);
    assert_eq!(show("plain.shared", "null"), "[] [7,8]");
    assert_eq!(show("seen", "null"), "[] 8");
    assert_eq!(show("sessions", a), "[4, 17] 4");
    assert_eq!(show("sessions.emitted", a), "");
    let timers = r#"[10, 20, 16] "event time"; [10, 20, 19] "event time""#;
    assert_eq!(show("triggered.timers", r#""b""#), timers);
    assert_eq!(show("ttl-value.ttl", a), r#"[] "1970-01-01T00:01:46Z""#);
    assert_eq!(checkpoint.overview().watermark(), Some(at(11_000_000_000 - 1)));
    Ok(())
}

#[test]
fn the_order_of_a_hash_map_is_no_difference() -> Outcome {
    let run = |last: u32| {
        let disk = SimDisk::new(0);
        let fill =
            move |(), held: &mut ValueState<HashMap<u32, u32>>, _: &mut Context<'_, (), ()>| {
                held.set((0..50).map(|n| (n, n)).chain([(50, last)]).collect());
                Ok(())
            };
        feed(durable(&disk, 1), [()], |it| it.key_by(|_| ()).process_fn("f", fill).for_each(drop))?;
        open(&disk).at(At::Latest)
    };
    assert_eq!(differences(&run(1)?, &run(1)?).len(), 0);
    assert_eq!(differences(&run(1)?, &run(2)?).len(), 1);
    Ok(())
}
