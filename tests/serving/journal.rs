//! What the journal keeps, and what a replay makes of it.

use crate::rig::{UnderRule, till, total};
use crate::support::{Outcome, durable, seeds, sorted};
use serde::{Deserialize, Serialize};
use swiftrill::testing::{Harness, SimDisk};
use swiftrill::*;

#[test]
fn what_came_after_the_checkpoint_is_replayed_once() -> Outcome {
    let mut harness = Harness::new();
    let (job, input, totals) = till(harness.config());
    harness.start(job)?;
    harness.push(&input, 1)?;
    harness.checkpoint()?;
    harness.push(&input, 10)?;
    for _ in 0..3 {
        harness.crash();
        harness.restore()?;
    }
    harness.push(&input, 100)?;
    assert_eq!(totals.take(), [1, 11, 11, 11, 11, 111]);
    assert_eq!(harness.stop()?.records_read, 3);

    let (job, input, totals) = till(harness.config().workers(3));
    harness.start(job)?;
    harness.push(&input, 1000)?;
    assert_eq!(totals.take(), [1111]);
    Ok(())
}

#[test]
fn a_ticket_is_durable_only_once_it_is_synced_and_fails_if_it_never_was() -> Outcome {
    let mut harness = Harness::new();
    let (job, input, totals) = till(harness.config());
    harness.start(job)?;
    let kept = input.push(1)?;
    assert!(!kept.is_durable());
    assert_eq!(kept.wait().unwrap_err().kind(), ErrorKind::WouldBlock);
    harness.block_on(kept.clone())??;
    let lost = input.push(10)?;
    harness.crash();
    let during_the_outage = input.push(100)?;
    harness.restore()?;
    assert!(kept.is_durable() && during_the_outage.is_durable());
    assert_eq!(lost.wait().unwrap_err().to_string(), "the job has crashed");
    assert_eq!(totals.take(), [1, 1, 101]);
    Ok(())
}

#[test]
fn a_volatile_ticket_waits_for_a_checkpoint() -> Outcome {
    let mut harness = Harness::new();
    let job = Job::new(harness.config());
    let (input, numbers) = job.volatile_input("numbers");
    let totals = total(numbers, false);
    harness.start(job)?;
    let kept = [input.push(1)?, input.producer().push(2)?];
    harness.settle()?;
    assert!(!kept.iter().any(Ticket::is_durable));
    harness.checkpoint()?;
    assert!(kept.iter().all(Ticket::is_durable));

    let mut producer = input.producer();
    let lost = [input.push(10)?, producer.push(20)?];
    harness.settle()?;
    harness.crash();
    harness.restore()?;
    harness.push(&input, 100)?;
    harness.checkpoint()?;
    assert!(lost.iter().all(|ticket| ticket.wait().is_err()));
    assert_eq!(totals.take().last(), Some(&103));
    Ok(())
}

#[test]
fn without_a_state_directory_no_ticket_is_durable() -> Outcome {
    let (job, input, _) = till(Config::new());
    let _running = job.start()?;
    assert_eq!(input.push(1)?.wait().unwrap_err().kind(), ErrorKind::InvalidJob);
    Ok(())
}

#[test]
fn a_retry_counts_once_within_the_horizon_across_crashes_and_checkpoints() -> Outcome {
    let mut harness = Harness::new();
    let job = Job::new(harness.config());
    let key = |number: &u64| Some(*number).filter(|number| *number != 0);
    let (input, numbers) = job.input(InputOptions::new("numbers").idempotent(key, mins(10)));
    let counted = numbers.filter(|_| !is_replaying()).collect();
    harness.start(job)?;
    harness.push(&input, 1)?;
    harness.checkpoint()?;
    harness.advance(mins(5))?;
    harness.push(&input, 2)?;
    harness.crash();
    harness.restore()?;
    input.push_all(vec![1, 2, 3, 0, 0])?;
    harness.checkpoint()?;
    assert_eq!(counted.take(), [1, 2, 3, 0, 0]);

    harness.advance(mins(5))?;
    input.push_all(vec![1, 2, 3, 1])?;
    harness.checkpoint()?;
    harness.crash();
    harness.advance(mins(5))?;
    harness.restore()?;
    input.push_all(vec![1, 2, 3])?;
    harness.settle()?;
    assert_eq!(counted.take(), [1, 2, 3]);
    Ok(())
}

#[test]
fn the_journal_and_the_idempotency_keys_stay_within_their_retention() -> Outcome {
    let mut harness = Harness::new();
    let job = Job::new(harness.config().compact_eagerly().retain(Retention::default().count(3)));
    let (input, _) = job.input(InputOptions::new("numbers").idempotent(|it: &u64| *it, secs(4)));
    harness.start(job)?;
    let mut stored = Vec::new();
    for second in 0..60 {
        input.push_all((second * 100..second * 100 + 100).collect())?;
        harness.checkpoint()?;
        harness.advance(secs(1))?;
        stored.push(harness.disk().bytes_stored());
    }
    assert!(stored[59] < stored[20] * 5 / 4, "{stored:?}");
    Ok(())
}

#[test]
fn each_event_sees_the_rules_that_were_pushed_before_it_also_in_a_replay() -> Outcome {
    for seed in seeds(60) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut harness = Harness::seeded(seed, Timestamp::from_secs(0));
        let build = |config: Config, is_mixed: bool| {
            let job = Job::new(config);
            let ((events, main), (mut rules, mut heard)) =
                (job.input("events"), job.input("rules"));
            let is_rule = |number: &u64| *number >= 1000;
            if is_mixed {
                (rules, heard) = (events.clone(), main.clone().filter(is_rule));
            }
            let main = main.filter(move |it| !is_rule(it)).rebalance().key_by(|number| *number);
            let heard =
                if seed % 4 == 1 { heard.broadcast().load_first() } else { heard.broadcast() };
            let seen = main.process_with("ruled", heard, UnderRule);
            (job, events, rules, seen.collect())
        };
        let (job, events, rules, seen) =
            build(harness.config().workers(random.usize(1..4)), seed % 2 == 0);
        harness.start(job)?;
        let (mut expected, mut rule) = (Vec::new(), 0);
        for number in 0..200 {
            if random.u8(..5) == 0 {
                rule = 1000 + number;
                rules.push(rule)?;
            } else {
                expected.push((number, rule));
                events.push(number)?;
            }
            if random.u8(..30) == 0 {
                harness.settle()?;
            }
        }
        harness.settle()?;
        assert_eq!(sorted(seen.take()), expected, "seed {seed}");

        let (job, _events, _rules, seen) =
            build(harness.config().workers(random.usize(1..4)), seed % 2 == 0);
        harness.start(job)?;
        assert_eq!(sorted(seen.take()), expected, "seed {seed}, replayed");
        harness.stop()?;
    }
    Ok(())
}

#[test]
fn no_answer_of_an_unordered_request_overtakes_a_rule() -> Outcome {
    let mut harness = Harness::new();
    let job = Job::new(harness.config());
    let ((events, main), (rules, heard)) = (job.input::<u64>("events"), job.input("rules"));
    let (spawned, tasks) = std::sync::mpsc::channel();
    let options = AsyncIo::new(move |task| spawned.send(task).unwrap(), mins(1)).unordered();
    let echoed = main.map_async("echo", options, |number| async move { Ok::<_, BoxError>(number) });
    let keyed = echoed.filter_map(Result::ok).key_by(|number| *number);
    let seen = keyed.process_with("ruled", heard.broadcast(), UnderRule).collect();
    harness.start(job)?;
    harness.push(&events, 1)?;
    harness.push(&rules, 7)?;
    harness.push(&events, 2)?;
    for _ in 0..2 {
        for task in tasks.try_iter().collect::<Vec<_>>().into_iter().rev() {
            harness.block_on(task)?;
            harness.settle()?;
        }
    }
    assert_eq!(seen.take(), [(1, 0), (2, 7)]);
    Ok(())
}

#[test]
fn a_replay_goes_by_the_recorded_clock() -> Outcome {
    let mut harness = Harness::new();
    let job = Job::new(harness.config());
    let (input, times) = job.input::<Timestamp>("times");
    let arrivals =
        times.clone().name("arrivals").ingestion_time().with_time().map(|it| it.0).collect();
    let timed = times.event_time(|time| *time, Watermarks::monotonic());
    let late =
        timed.window_all(Tumbling::of(secs(1))).aggregate("counts", count()).late().collect();
    harness.start(job)?;
    let start = harness.now();
    harness.push(&input, start + hours(1))?;
    harness.advance(secs(5))?;
    harness.push(&input, start)?;
    harness.crash();
    harness.advance(hours(2))?;
    harness.restore()?;
    harness.push(&input, start)?;
    let pushed = [start, start + secs(5)];
    assert_eq!(arrivals.take(), [&pushed[..], &pushed, &[harness.now()]].concat());
    assert_eq!(late.take(), []);
    Ok(())
}

#[test]
fn a_rewind_replays_the_journal_and_a_savepoint_does_not() -> Outcome {
    let disk = SimDisk::new(1);
    let run = |config: Config, number| -> Outcome<_> {
        let (job, input, totals) = till(config);
        let mut simulation = job.simulate(0)?;
        simulation.block_on(input.push(number)?)??;
        simulation.settle()?;
        Ok((totals.take(), simulation))
    };
    let first = run(durable(&disk, 1), 1)?.1.savepoint("saved")?;
    run(durable(&disk, 1), 10)?.1.stop()?;
    assert_eq!(run(durable(&disk, 2).start_from(Start::checkpoint(first)), 100)?.0, [11, 111]);

    let elsewhere = durable(&disk, 1).state_dir("elsewhere").start_from(Start::dir("state"));
    assert_eq!(run(elsewhere.clone(), 1000)?.0, [111, 1111]);
    assert_eq!(run(elsewhere, 2000)?.0.last(), Some(&3111));
    let saved = durable(&disk, 1).start_from(Start::dir("saved"));
    assert_eq!(run(saved.clone(), 5)?.0, [6]);
    assert_eq!(run(saved, 5)?.0.last(), Some(&11));
    Ok(())
}

#[test]
fn journalled_events_follow_the_rules_for_upgrades() -> Outcome {
    #[derive(Serialize, Deserialize)]
    struct Price {
        cents: u64,
    }
    let mut harness = Harness::new();
    let (job, input, _) = till(harness.config());
    harness.start(job)?;
    harness.push(&input, 7)?;
    let mut upgrade = |change: &dyn Fn(&Job)| {
        let job = Job::new(harness.config());
        let (_input, prices) = job.input::<Price>("numbers");
        let totals = total(prices.map(|price| price.cents), false);
        change(&job);
        harness.start(job).map(|()| totals.take())
    };
    let refusal = upgrade(&|_| ()).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::IncompatibleState);
    assert!(refusal.to_string().contains("`numbers.events` has another type"), "{refusal}");
    let migrate = |job: &Job| job.migrate("numbers.events", 1, |it: u64| Price { cents: it * 100 });
    assert_eq!(upgrade(&migrate)?, [700]);

    for is_dropped in [false, true] {
        let job = Job::new(harness.config());
        let (_input, numbers) = job.volatile_input("numbers");
        let totals = total(numbers, false);
        if is_dropped {
            job.drop_state("numbers.events");
        }
        let named = harness.start(job).err().map(|it| it.to_string().contains("`numbers.events`"));
        assert_eq!((named, totals.take()), ((!is_dropped).then_some(true), vec![]));
    }
    Ok(())
}

#[test]
fn an_event_that_fails_every_replay_is_named_and_can_be_set_aside() -> Outcome {
    let mut harness = Harness::new();
    let job = Job::new(harness.config().workers(2));
    let (input, numbers) = job.input("numbers");
    let totals = total(numbers.rebalance(), true);
    harness.start(job)?;
    let ticket = input.push_all((1..=20).collect())?;
    assert_eq!(harness.settle().unwrap_err().event(), None);
    assert!(ticket.is_durable());

    for _ in 0..3 {
        let error = harness.restore().unwrap_err();
        assert_eq!(
            error.to_string(),
            "cannot replay event 12 of input `numbers`, pushed at 2100-01-01T00:00:00Z: the try_map \
             after `numbers` failed: unlucky; mend the job, or go on without the event by \
             `Config::set_aside(12)` or `swiftrill set-aside DIR 12`"
        );
        assert_eq!(error.event(), Some(12));
    }
    assert!(harness.config().set_aside(20).unwrap_err().to_string().contains("0..20"));
    harness.config().set_aside(12)?;
    harness.restore()?;
    assert_eq!(totals.take().last(), Some(&(210 - 13)));
    Ok(())
}

#[test]
fn a_record_that_cannot_be_journalled_is_handed_back_and_the_job_goes_on() -> Outcome {
    let mut harness = Harness::new();
    let job = Job::new(harness.config());
    let (input, stream) = job.input::<Option<Option<String>>>("texts");
    let seen = stream.collect();
    harness.start(job)?;
    let Err(PushError::Unstorable(rest, _)) = input.push_all(vec![None, Some(None), None]) else {
        panic!("it would come back as `None`");
    };
    assert_eq!(rest, [Some(None), None]);
    let refusal = input.push(Some(Some("x".repeat(17 << 20)))).unwrap_err();
    assert!(refusal.to_string().contains("over the limit of 16777216"), "{refusal}");
    harness.settle()?;
    assert_eq!(seen.take(), [None]);
    Ok(())
}
