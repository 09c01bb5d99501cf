//! Jobs that run on the caller's thread.

use crate::rig::{UnderRule, bank, till, total};
use crate::support::{Outcome, in_order};
use std::time::Duration;
use swiftrill::testing::{SimClock, SimDisk};
use swiftrill::*;

fn on(disk: &SimDisk) -> Config {
    Config::new().state_dir("state").disk(disk.clone())
}

#[test]
fn the_results_are_there_when_a_push_returns_through_checkpoints() -> Outcome {
    let job = Job::new(on(&SimDisk::new(1)).checkpoint_every(Duration::from_micros(100)));
    let ((events, main), (rules, heard)) = (job.input::<u64>("events"), job.input("rules"));
    let caller = std::thread::current().id();
    let main = main.filter(move |_| std::thread::current().id() == caller).key_by(|it| *it);
    let seen = main.process_with("ruled", heard.broadcast(), UnderRule).collect();
    let mut inline = job.inline()?;
    for number in 0..5_000 {
        if number % 7 == 0 {
            inline.push(&rules, number)?;
        }
        inline.push(&events, number)?;
        assert_eq!(seen.take(), [(number, number / 7 * 7)]);
    }
    inline.checkpoint()?;
    assert_eq!(inline.stop()?.records_read, 5_000 + 715);
    Ok(())
}

#[test]
fn one_push_closes_any_number_of_windows() -> Outcome {
    let job = Job::new(Config::new());
    let (input, times) = job.input::<i64>("times");
    let keys = in_order(times).flat_map(|time| if time == 0 { 0..20_000 } else { 0..0 });
    let windows =
        keys.key_by(|key| *key).window(Tumbling::of(secs(1))).aggregate("counts", count());
    let closed = windows.results().collect();
    let mut inline = job.inline()?;
    inline.push(&input, 0)?;
    inline.push(&input, 2_000_000_000)?;
    assert_eq!(closed.take().len(), 20_000);
    Ok(())
}

#[test]
fn a_source_that_is_never_dry_does_not_keep_a_push() -> Outcome {
    let (job, input, totals) = till(Config::new());
    let _ = job.iter("endless", 0_u64..);
    let mut inline = job.inline()?;
    inline.push(&input, 1)?;
    assert_eq!((totals.take(), inline.poll()?), (vec![1], Duration::ZERO));
    Ok(())
}

#[test]
fn an_idle_caller_that_polls_when_it_is_told_gets_its_checkpoints() -> Outcome {
    let disk = SimDisk::new(1);
    let job = Job::new(on(&disk).checkpoint_every(millis(20)));
    let (input, numbers) = job.volatile_input("numbers");
    let _totals = total(numbers, false);
    let mut inline = job.inline()?;
    let ticket = inline.push(&input, 1)?;
    while !ticket.is_durable() {
        let wait = inline.poll()?;
        assert!(wait <= millis(21), "{wait:?}");
        std::thread::sleep(wait);
    }
    assert_eq!(on(&disk).checkpoints()?.len(), 1);

    let (job, _input, _) = till(Config::new());
    assert_eq!(job.inline()?.poll()?, Duration::MAX);
    Ok(())
}

#[test]
fn a_poll_asks_to_be_called_for_the_next_timer() -> Outcome {
    let clock = SimClock::default();
    let job = Job::new(Config::new().clock(clock.clone()));
    let (input, hits) = job.input::<()>("hits");
    let rate =
        hits.ingestion_time().window_all(Tumbling::of(millis(20))).aggregate("rate", count());
    let counts = rate.results().map(|it| it.value).collect();
    let mut inline = job.inline()?;
    inline.push(&input, ())?;
    clock.advance(inline.poll()?);
    assert_eq!((inline.poll()?, counts.take()), (millis(20), vec![1]));
    Ok(())
}

#[test]
fn it_replays_before_it_returns_and_serves_its_own_thread_and_others() -> Outcome {
    let disk = SimDisk::new(1);
    for before in [0, 3] {
        let job = Job::new(on(&disk).checkpoint_every(Duration::MAX));
        let bank = bank(&job, "numbers");
        let mut inline = job.inline()?;
        assert!(inline.status().is_ready());
        assert_eq!(inline.ask(&bank, 1, mins(1))?, before + 1);
        assert!(matches!(bank.ask(5, mins(1)), Err(CallError::NotAccepted(_))));
        let asking = std::thread::spawn(move || bank.ask(2, mins(1)));
        while !asking.is_finished() {
            inline.run_for(millis(1))?;
        }
        assert_eq!(asking.join().unwrap()?, before + 3);
        inline.cancel_within(mins(1))?;
    }
    Ok(())
}

#[test]
fn a_failure_goes_to_the_caller_and_a_restart_brings_the_job_back() -> Outcome {
    for restarts in [false, true] {
        let config = on(&SimDisk::new(1));
        let job =
            Job::new(if restarts { config.restart(Restart::after(millis(1))) } else { config });
        let (input, numbers) = job.volatile_input("numbers");
        let totals = total(numbers, true);
        let mut inline = job.inline()?;
        inline.push(&input, 1)?;
        inline.checkpoint()?;
        let error = inline.push(&input, 13).unwrap_err().to_string();
        assert!(error.ends_with("the try_map after `numbers` failed: unlucky"), "{error}");
        let watch = inline.watch();
        assert_eq!(inline.block_on(watch.ready()).is_ok(), restarts);
        assert_eq!(inline.push(&input, 2).is_ok(), restarts);
        assert_eq!((inline.poll().is_ok(), inline.stop().is_ok()), (restarts, restarts));
        assert_eq!(totals.take().last(), Some(if restarts { &3 } else { &1 }));
    }
    Ok(())
}

#[test]
fn its_start_returns_the_error_of_a_poison_event_though_it_would_restart() -> Outcome {
    let config = on(&SimDisk::new(1)).restart(Restart::after(millis(20)));
    let start = || {
        let job = Job::new(config.clone());
        (bank(&job, "numbers"), job.inline())
    };
    let (bank, inline) = start();
    assert!(inline?.ask(&bank, 13, mins(1)).is_err());
    assert_eq!(start().1.unwrap_err().event(), Some(0));
    Ok(())
}

#[test]
fn its_thread_can_wait_for_a_ticket_also_after_a_start_from_a_savepoint() -> Outcome {
    let disk = SimDisk::new(1);
    till(on(&disk)).0.start()?.savepoint("saved")?;
    for config in [on(&disk), on(&disk).start_from(Start::dir("saved"))] {
        let (job, input, _) = till(config);
        let mut inline = job.inline()?;
        inline.push(&input, 1)?.wait()?;
    }
    Ok(())
}

#[test]
fn it_has_one_worker_and_takes_only_its_own_inputs() -> Outcome {
    assert_eq!(
        till(Config::new().workers(2)).0.inline().unwrap_err().kind(),
        ErrorKind::InvalidJob
    );
    let ((job, _own, _), (_other, input, _)) = (till(Config::new()), till(Config::new()));
    assert!(matches!(job.inline()?.push(&input, 1), Err(CallError::NotAccepted(_))));
    Ok(())
}
