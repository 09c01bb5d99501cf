//! The status, restarts, and the ways to end a job.

use crate::rig::{bank, till};
use crate::support::{Outcome, volatile, wait_until};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use swiftrill::testing::SimDisk;
use swiftrill::*;

fn on(disk: &SimDisk) -> Config {
    volatile(2).state_dir("state").disk(disk.clone()).checkpoint_every(Duration::MAX)
}

fn wait_for(watch: &StatusWatch, wanted: &str) -> Status {
    let mut status = watch.get();
    while !status.to_string().starts_with(wanted) {
        assert!(!status.has_ended(), "{status}");
        status = watch.wait_for_change(&status);
    }
    status
}

#[test]
fn a_job_waits_for_the_lock_replays_and_is_ready_with_what_was_pushed_meanwhile() -> Outcome {
    let disk = SimDisk::new(1);
    let (job, old_input, _) = till(on(&disk));
    let old = job.start()?;
    old_input.push(1)?;

    let job = Job::new(on(&disk).wait_for_lock(mins(1)));
    let (input, numbers) = job.input::<u64>("numbers");
    let gate = Arc::new(Mutex::new(()));
    let (held, closed) = (Arc::clone(&gate), gate.lock().unwrap());
    let totals = crate::rig::total(numbers.filter(move |_| held.lock().is_ok()), false);
    let watch = job.status();
    assert_eq!(watch.get().to_string(), "not started");
    let running = job.spawn()?;
    wait_for(&watch, "waiting for the lock");
    let ticket = input.push(10)?;
    old.cancel_within(mins(1))?;
    wait_for(&watch, "replaying");
    drop(closed);
    ticket.wait()?;
    watch.wait_until_ready()?;
    running.stop()?;
    assert_eq!((totals.take(), watch.get().to_string()), (vec![1, 11], "stopped".into()));
    Ok(())
}

#[test]
fn the_wait_for_the_lock_ends_with_its_patience_or_a_stop() -> Outcome {
    let disk = SimDisk::new(1);
    let _holder = till(on(&disk)).0.start()?;
    let impatient = till(on(&disk).wait_for_lock(millis(30))).0.start();
    assert!(impatient.unwrap_err().to_string().contains("locked"));
    let (job, input, _) = till(on(&disk).wait_for_lock(Duration::MAX));
    let (running, ticket) = (job.spawn()?, input.push(1)?);
    assert!(running.stop().unwrap_err().to_string().contains("locked"));
    assert!(ticket.wait().is_err());
    Ok(())
}

/// Fails its first `failures` tries at the number 3.
fn flaky(config: Config, failures: u32) -> (Job, Input<u64>, Collected<u64>, Accumulator<(), u64>) {
    let (job, tries) = (Job::new(config), Arc::new(AtomicU32::new(0)));
    let (input, numbers) = job.input::<u64>("numbers");
    let seen = job.accumulator("seen", count());
    let counter = seen.clone();
    let numbers = numbers.map(move |number| {
        counter.add(());
        assert!(number != 3 || tries.fetch_add(1, SeqCst) >= failures, "flaky");
        number
    });
    let totals = crate::rig::total(numbers, false);
    (job, input, totals, seen)
}

#[test]
fn a_job_restarts_with_the_same_handles_and_counts_each_push_once() -> Outcome {
    let config = on(&SimDisk::new(1)).checkpoint_every(millis(2));
    let (job, input, totals, seen) = flaky(config.restart(Restart::after(millis(1))), 5);
    let running = job.start()?;
    (1..=20_000).try_for_each(|number| input.push(number).map(drop))?;
    while running.checkpoint().is_err() {}
    assert!(running.stop()?.restarts >= 5);
    assert_eq!((totals.take().last(), seen.get()?), (Some(&200_010_000), Some(20_000)));
    Ok(())
}

#[test]
fn a_job_that_runs_out_of_attempts_ends_and_names_the_event() -> Outcome {
    let config = on(&SimDisk::new(1))
        .restart(Restart::after(millis(1)).backing_off_to(millis(4)).at_most(3));
    let (job, input, ..) = flaky(config, u32::MAX);
    let running = job.start()?;
    input.push_all(vec![1, 2, 3, 4])?.wait()?;
    let Status::Failed(error) = wait_for(&running.watch(), "failed") else { unreachable!() };
    assert_eq!((error.event(), running.stop().unwrap_err().event()), (Some(2), Some(2)));
    assert!(matches!(input.push(5), Err(PushError::Failed(5, _))));
    Ok(())
}

#[test]
fn a_restarting_job_goes_on_once_its_poison_is_set_aside() -> Outcome {
    let config = on(&SimDisk::new(1)).restart(Restart::after(millis(5)));
    let job = Job::new(config.clone());
    let bank = bank(&job, "numbers");
    let running = job.start()?;
    assert_eq!(bank.ask(1, mins(1))?, 1);
    assert!(matches!(bank.ask(13, mins(1)), Err(CallError::MayHaveCounted(_))));
    let event = running.watch().wait_until_ready().unwrap_err().event();
    config.set_aside(event.ok_or("no event is named")?)?;
    wait_for(&running.watch(), "ready");
    assert_eq!(bank.ask(2, mins(1))?, 3);
    Ok(())
}

#[test]
fn a_job_that_keeps_failing_in_its_replay_pushes_back_and_its_journal_does_not_grow() -> Outcome {
    let disk = SimDisk::new(1);
    let job = Job::new(on(&disk).restart(Restart::after(millis(1))));
    let (input, numbers) = job.input(InputOptions::new("numbers").capacity(8));
    let tries = Arc::new(AtomicU32::new(0));
    let counted = Arc::clone(&tries);
    let _ =
        crate::rig::total(numbers.filter(move |_| counted.fetch_add(1, SeqCst) < u32::MAX), true);
    let running = job.start()?;
    input.push(13)?;
    wait_until(|| tries.load(SeqCst) > 2);
    let tickets: Vec<_> = std::iter::from_fn(|| input.try_push(1).ok()).collect();
    let (stored, so_far) = (disk.bytes_stored(), tries.load(SeqCst));
    wait_until(|| tries.load(SeqCst) > so_far + 30);
    assert!(matches!(input.try_push(1), Err(PushError::Full(1))));
    assert!(disk.bytes_stored() < 3 * stored && !tickets.is_empty());
    assert!(running.stop().is_err());
    Ok(())
}

#[test]
fn a_restart_drops_the_volatile_pushes_whose_tickets_it_fails() -> Outcome {
    let job = Job::new(on(&SimDisk::new(1)).restart(Restart::after(millis(1))));
    let (input, numbers) = job.volatile_input("numbers");
    let totals = crate::rig::total(numbers, true);
    let mut producer = input.producer();
    input.push(13)?;
    let lost = [input.push_all(vec![1; 2_000])?, producer.push_all(vec![1; 2_000])?];
    let running = job.start()?;
    assert!(lost.iter().all(|ticket| ticket.wait().is_err()));
    drop(totals.take());
    wait_for(&running.watch(), "ready");
    producer.push(7)?;
    running.stop()?;
    assert_eq!(totals.take().last(), Some(&7));
    Ok(())
}

#[test]
fn a_job_restarts_when_its_disk_has_room_again() -> Outcome {
    let disk = SimDisk::new(1);
    let (job, input, totals) = till(on(&disk).restart(Restart::after(millis(2))));
    let running = job.start()?;
    input.push(1)?.wait()?;
    disk.set_capacity(disk.bytes_stored());
    assert_eq!(input.push(10)?.wait().unwrap_err().kind(), ErrorKind::Storage);
    wait_for(&running.watch(), "degraded");
    disk.set_capacity(u64::MAX);
    running.watch().wait_until_ready()?;
    input.push(100)?.wait()?;
    running.stop()?;
    assert_eq!(totals.take().last(), Some(&101));
    Ok(())
}

#[test]
fn a_stop_during_the_delay_before_a_restart_returns_the_failure() -> Outcome {
    let (job, input, ..) = flaky(on(&SimDisk::new(1)).restart(Restart::after(hours(1))), 1);
    let running = job.start()?;
    input.push(3)?;
    wait_for(&running.watch(), "degraded");
    assert!(running.stop().unwrap_err().to_string().contains("flaky"));
    Ok(())
}

#[test]
fn a_job_that_cannot_stop_is_cancelled_at_the_deadline_with_its_journal_whole() -> Outcome {
    let disk = SimDisk::new(1);
    for end in [Running::stop_within, Running::drain_within] {
        let job = Job::new(on(&disk));
        let (input, numbers) = job.input::<u64>("numbers");
        let _ = numbers.flat_map(|_| 0_u64..);
        let running = job.start()?;
        input.push(1)?;
        assert_eq!(end(running, millis(20)).unwrap_err().kind(), ErrorKind::Timeout);
    }
    let (job, _input, totals) = till(on(&disk));
    job.start()?.stop()?;
    assert_eq!(totals.take(), [1, 2]);
    Ok(())
}

#[test]
fn a_stuck_function_cannot_keep_the_host_or_those_who_wait() -> Outcome {
    let job = Job::new(volatile(1));
    let (asker, requests) = job.requests::<u8, u8>("requests");
    let ((entered, has_entered), gate) = (mpsc::channel(), Arc::new(Mutex::new(())));
    let (held, closed) = (Arc::clone(&gate), gate.lock().unwrap());
    requests.try_for_each(move |_request| entered.send(()).inspect(|()| drop(held.lock())));
    let running = job.start()?;
    let asking = std::thread::spawn(move || asker.ask(1, Duration::MAX));
    has_entered.recv()?;
    assert_eq!(running.cancel_within(millis(10)).unwrap_err().kind(), ErrorKind::Timeout);
    assert!(matches!(asking.join().unwrap(), Err(CallError::MayHaveCounted(_))));
    drop(closed);
    Ok(())
}

#[test]
fn a_restart_needs_a_state_directory_and_a_mistake_shows_in_the_status() {
    let (job, input, _) = till(volatile(1).restart(Restart::after(secs(1))));
    let watch = job.status();
    assert_eq!(job.spawn().unwrap_err().kind(), ErrorKind::InvalidJob);
    assert!(watch.wait_until_ready().unwrap_err().to_string().contains("no state directory"));
    assert!(matches!(input.push(1), Err(PushError::Failed(1, _))));
}
