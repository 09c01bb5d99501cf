//! Choosing checkpoints, typed reads, large states, and a job that is still running.

use crate::*;
use serde::{Deserialize, Serialize};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use swiftrill::testing::SimClock;
use swiftrill::*;

#[test]
fn a_checkpoint_is_chosen_by_id_or_time_and_a_miss_lists_what_is_there() -> Outcome {
    let (disk, clock) = (SimDisk::new(0), SimClock::default());
    for _ in 0..3 {
        clock.advance(secs(10));
        add(durable(&disk, 1).clock(clock.clone()), [(7, 1)]);
    }
    let dir = open(&disk);
    let sum = |at: At| dir.at(at)?.get::<u64>("sums", &7);
    assert_eq!(sum(At::Latest)?, Some(3));
    assert_eq!(sum(At::Id(1))?, Some(1));
    assert_eq!(sum(At::Time(Timestamp::from_secs(29)))?, Some(2));
    assert_eq!(sum(At::Time(Timestamp::from_secs(30)))?, Some(3));

    let missing = ErrorKind::NotFound;
    assert_fails(dir.at(9), missing, r#""state" has no checkpoint 9; it has 1 to 3"#);
    let early = "\"state\" has no checkpoint by 1970-01-01T00:00:09Z, as the oldest is of \
                 1970-01-01T00:00:10Z; it has 1 to 3";
    assert_fails(dir.at(Timestamp::from_secs(9)), missing, early);
    let states = r#"there is no state "sum"; the states are "input" (source), "sums" (value)"#;
    assert_fails(history(&dir, &Select::all().state("sum")), missing, states);
    let backwards = dir.replay(Some(At::Latest), At::Id(1), &Select::all(), |_| Ok(()));
    assert_fails(backwards, missing, "checkpoint 3 comes after 1; swap them");
    Ok(())
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
struct Account {
    region: String,
    id: i128,
}

#[test]
fn entries_come_back_in_the_jobs_types_and_print_without_loss() -> Outcome {
    type Scores = MapState<(u8, bool), (f32, f64)>;
    let (disk, account) =
        (SimDisk::new(0), Account { region: "\x1b\u{9b}é".into(), id: i128::MIN });
    let score = |_, scores: &mut Scores, _: &mut Context<'_, Account, ()>| {
        scores.insert((1, true), (0.1, f64::NEG_INFINITY));
        Ok(())
    };
    feed(durable(&disk, 2), [account.clone()], |accounts| {
        accounts.key_by(Account::clone).process_fn("fraud", score).for_each(drop);
    })?;
    let checkpoint = open(&disk).at(At::Latest)?;

    let scores = BTreeMap::from([((1_u8, true), (0.1_f32, f64::NEG_INFINITY))]);
    assert_eq!(checkpoint.get("fraud", &account)?, Some(scores.clone()));
    let entries = checkpoint.read("fraud.state")?.map(|it| it.map(|it| (it.key, it.value)));
    assert_eq!(entries.collect::<Result<Vec<_>, _>>()?, [(account.clone(), scores)]);
    let wrong = checkpoint.get::<u64>("fraud", &account).unwrap_err();
    assert_eq!(wrong.kind(), ErrorKind::IncompatibleState);

    let ((_, key, ..), value) = dump(&checkpoint, &Select::all()).pop_first().unwrap();
    assert_eq!(key, format!(r#"{{"region":"\u001b\u009bé","id":{}}}"#, i128::MIN));
    assert_eq!(value, r#"[[[1,true],[0.1,"-Infinity"]]]"#);
    Ok(())
}

#[test]
fn a_few_changes_to_a_large_state_are_all_found() -> Outcome {
    let disk = SimDisk::new(0);
    add(durable(&disk, 2), (0..20_000).map(|key| (key, 1)));
    add(durable(&disk, 3), [(5, 1 << 40), (20_000, 1)]);
    let dir = open(&disk);
    let expected = ["sums 20000: 1 added", "sums 5: 1 changed to 1099511627777"];
    assert_eq!(differences(&dir.at(1)?, &dir.at(2)?), expected);

    let checkpoint = dir.at(2)?;
    let largest = checkpoint.largest(&Select::all(), 2)?;
    let largest = Vec::from_iter(largest.iter().map(|it| (it.key().to_string(), it.bytes)));
    assert_eq!(largest, [("5".into(), 18), ("0".into(), 10)]);
    Ok(())
}

#[test]
fn a_history_that_outgrows_the_readers_memory_is_replayed_in_order() -> Outcome {
    const KEYS: u64 = 24;
    const BYTES: usize = 1 << 20;
    let disk = SimDisk::new(0);
    let fill =
        |(_, letter): (u64, char), text: &mut ValueState<String>, _: &mut Context<'_, u64, ()>| {
            text.set(letter.to_string().repeat(BYTES));
            Ok(())
        };
    for letter in ['a', 'b'] {
        feed(durable(&disk, 2), (0..KEYS).map(|key| (key, letter)), |records| {
            records.key_by(|it| it.0).process_fn("texts", fill).for_each(drop);
        })?;
    }
    let mut seen = Vec::new();
    open(&disk).replay(None, At::Latest, &Select::all(), |change| {
        let texts = [change.old, change.new].map(|it| it.and_then(|text| text.as_str()));
        seen.push(texts.map(|it| it.map(|text| (text.as_bytes()[0], text.len()))));
        Ok(())
    })?;
    let [a, b] = b"ab".map(|letter| Some((letter, BYTES)));
    assert_eq!(seen, [[[None, a]; KEYS as usize], [[a, b]; KEYS as usize]].concat());
    Ok(())
}

#[test]
fn a_checkpoint_stays_readable_after_it_is_pruned() -> Outcome {
    let disk = SimDisk::new(0);
    let config = || durable(&disk, 1).retain(Retention::default().count(2)).compact_eagerly();
    add(config(), [(7, 1)]);
    let first = open(&disk).at(1)?;
    (0..4).for_each(|_| add(config(), [(7, 1)]));
    assert!(!open(&disk).ids()?.contains(&1));
    assert_eq!(differences(&first, &open(&disk).at(At::Latest)?), ["sums 7: 1 changed to 5"]);
    Ok(())
}

#[test]
fn every_read_is_right_beside_a_job_that_compacts_and_prunes() -> Outcome {
    const KEYS: u64 = 50;
    let (temporary, is_done) = (tempfile::tempdir()?, AtomicBool::new(false));
    let config = volatile(2).state_dir(temporary.path()).checkpoint_every(hours(1));
    let job = Job::new(config.retain(Retention::default().count(2)).compact_eagerly());
    let (rounds, stream) = job.input::<()>("rounds");
    stream.flat_map(|()| 0..KEYS).key_by(|key| *key).sum("sums", |_| 1_u64).for_each(drop);
    let running = job.start()?;
    let round = || Ok::<_, BoxError>((rounds.push(())?, running.checkpoint()?));
    round()?;

    let dir = StateDir::open(temporary.path())?;
    let read = || {
        while !is_done.load(Relaxed) {
            let sums = Vec::from_iter(dump(&dir.at(At::Latest)?, &Select::all()).into_values());
            assert_eq!(sums, vec![sums[0].clone(); KEYS as usize]);
            assert_eq!(history(&dir, &Select::all())?.len() as u64 % KEYS, 0);
            assert!(dir.verify()?.damage.is_empty());
            assert!(dir.sizes()?.iter().all(|(_, sizes)| sizes[0].keys == KEYS));
        }
        Outcome::Ok(())
    };
    std::thread::scope(|scope| {
        let reader = scope.spawn(read);
        let written = (0..100).try_for_each(|_| round().map(drop));
        is_done.store(true, Relaxed);
        written.and(reader.join().unwrap())
    })
}
