//! A pushed record is either processed or handed back.

use crate::support::*;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use swiftrill::testing::SimDisk;
use swiftrill::{Input, Job, PushError, Running, Stream, count};

const PUSHERS: u64 = 3;

/// Pushes from several threads until the input closes, which `end` must bring about. Returns
/// what was accepted, sorted. `end` can see how many pushes have returned.
fn push_until_closed(input: &Input<u64>, end: impl FnOnce(&AtomicU64)) -> Vec<u64> {
    let accepted = AtomicU64::new(0);
    let push_from = |first: u64| {
        let is_accepted = |number: &u64| match input.push(*number) {
            Ok(_) => {
                accepted.fetch_add(1, SeqCst);
                true
            }
            Err(refusal) => {
                assert!(matches!(refusal, PushError::Closed(record) if record == *number));
                false
            }
        };
        (first..).step_by(PUSHERS as usize).take_while(is_accepted).collect::<Vec<_>>()
    };
    std::thread::scope(|scope| {
        let pushers = Vec::from_iter((0..PUSHERS).map(|n| scope.spawn(move || push_from(n))));
        wait_until(|| accepted.load(SeqCst) > 100);
        end(&accepted);
        sorted(pushers.into_iter().flat_map(|pusher| pusher.join().unwrap()).collect())
    })
}

fn check_nothing_is_lost(
    end: fn(Running, &Input<u64>) -> Result<swiftrill::Report, swiftrill::Error>,
) {
    for workers in [1, 2, 3] {
        let job = Job::new(volatile(workers));
        let (input, numbers) = job.input::<u64>("input");
        let seen = numbers.key_by(|n| n % 10).reduce("last", |_, next| next).collect();
        let running = job.start().unwrap();
        let accepted = without_hanging(move || {
            push_until_closed(&input, |_| _ = end(running, &input).unwrap())
        });
        assert_same(&sorted(seen.take()), &accepted, &format!("{workers} workers"));
    }
}

#[test]
fn a_stop_processes_all_that_was_accepted() {
    check_nothing_is_lost(|running, _| running.stop());
}

#[test]
fn a_drain_processes_all_that_was_accepted() {
    check_nothing_is_lost(|running, _| running.drain());
}

#[test]
fn a_close_processes_all_that_was_accepted() {
    check_nothing_is_lost(|running, input| {
        input.close();
        running.wait()
    });
}

#[test]
fn a_checkpoint_covers_every_push_that_has_returned() -> Outcome {
    let counted = |it: Stream<u64>| it.key_by(|_| ()).aggregate("count", count());
    let disk = SimDisk::new(0);
    let job = Job::new(durable(&disk, 2));
    let (input, numbers) = job.volatile_input("input");
    drop(counted(numbers));
    let (running, failing) = (job.start()?, disk.clone());
    let covered = without_hanging(move || {
        let mut covered = 0;
        push_until_closed(&input, |accepted| {
            covered = accepted.load(SeqCst);
            running.checkpoint().unwrap();
            // The stop must not get a checkpoint of its own.
            failing.fail_after(0);
            drop(running);
        });
        covered
    });
    disk.power_cut();
    let counts = feed(durable(&disk, 1), [0], |numbers| counted(numbers).collect())?;
    assert!(counts.take()[0].1 > covered);
    Ok(())
}

#[test]
fn a_full_queue_hands_the_record_back_and_keeps_the_rest() -> Outcome {
    let job = Job::new(volatile(1));
    let (input, numbers) = job.input::<u64>("input");
    let seen = numbers.collect();
    let refusal = (0..1 << 20).find_map(|number| input.try_push(number).err());
    let Some(PushError::Full(refused)) = refusal else { panic!("{refusal:?}") };
    drop(input);
    without_hanging(|| job.run())?;
    assert_same(&seen.take(), &Vec::from_iter(0..refused), "one pusher");
    Ok(())
}

#[test]
fn the_input_of_a_job_that_will_never_run_is_closed() {
    let (input, _stream) = Job::new(volatile(1)).input("input");
    assert!(matches!(input.push('a'), Err(PushError::Closed('a'))));
}

#[test]
fn a_stop_leaves_windows_open_and_a_drain_closes_them() -> Outcome {
    let disk = SimDisk::new(0);
    let start = |time| -> Outcome<_> {
        let job = Job::new(durable(&disk, 2));
        let (input, times) = job.input("input");
        let (fired, _) = count_by_tens(in_order(times));
        input.push(time)?;
        Ok((job.start()?, fired))
    };
    let (running, fired) = start(1)?;
    assert_eq!((running.stop()?.finished, fired.take()), (false, vec![]));
    let (running, fired) = start(2)?;
    assert_eq!((running.drain()?.finished, fired.take()), (true, vec![(0, 2)]));
    Ok(())
}

#[test]
fn a_close_is_not_lost_to_a_stop_that_follows_it() -> Outcome {
    for seed in seeds(20) {
        let job = Job::new(volatile(2));
        let (input, times) = job.input("input");
        let (fired, _) = count_by_tens(in_order(times));
        let simulation = job.simulate(seed)?;
        input.push(1)?;
        input.close();
        simulation.stop()?;
        assert_eq!(fired.take(), [(0, 1)], "seed {seed}");
    }
    Ok(())
}
