use crate::feed::Feed;
use crate::ledger::Ledger;
use crate::support::{Outcome, assert_fails, durable, volatile, wait_until, without_hanging};
use crate::till::{Till, assert_says, build, ids, total};
use crate::watched::{Watched, gate};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use swiftrill::testing::{SimClock, SimDisk};
use swiftrill::{
    BroadcastProcess, Config, Context, ErrorKind, Job, ValueState, hours, millis, mins, secs,
};

fn clocked() -> (Config, SimClock) {
    let clock = SimClock::default();
    (durable(&SimDisk::new(0), 2).clock(clock.clone()), clock)
}

#[test]
fn a_skipped_checkpoint_answers_with_the_id_that_holds_the_state() -> Outcome {
    let (config, _) = clocked();
    let mut till = Till::open(&config)?;
    assert_eq!([till.commit(1)?, till.job.checkpoint()?, till.commit(1)?], [1, 1, 3]);
    assert_eq!(till.job.stop()?.last_checkpoint, Some(3));
    assert_eq!((Till::open(&config)?.job.checkpoint()?, ids(&config)), (3, vec![1, 3]));
    Ok(())
}

#[test]
fn the_pause_spaces_out_periodic_checkpoints_but_not_requests() -> Outcome {
    let (config, clock) = clocked();
    let mut till = Till::open(&config.checkpoint_pause(secs(3)))?;
    for _ in 0..8 {
        till.add(1)?;
        clock.advance(secs(1));
        till.job.settle()?;
    }
    till.commit(1)?;
    let seconds = till.job.checkpoints()?.into_iter().map(|it| it.time.as_nanos() / 1_000_000_000);
    assert_eq!(seconds.collect::<Vec<_>>(), [1, 4, 7, 8]);
    Ok(())
}

#[test]
fn the_longest_durations_mean_never_and_a_zero_timeout_is_a_mistake() -> Outcome {
    let (config, _) = clocked();
    let never = config.clone().checkpoint_pause(Duration::MAX).checkpoint_timeout(Duration::MAX);
    build(&never).0.start()?.checkpoint()?;
    assert_says(total(&config.checkpoint_timeout(Duration::ZERO)), "checkpoint timeout is zero");
    Ok(())
}

#[test]
fn a_stalled_sink_fails_the_job_at_the_timeout_and_not_before() -> Outcome {
    let ((config, clock), ledger) = (clocked(), Ledger::default());
    let job = Job::new(config.workers(1));
    let (input, lines) = job.input::<String>("lines");
    lines.sink("out", ledger.clone());
    let mut job = job.simulate(0)?;
    ledger.set_stalled(true);
    input.push("line".into())?;
    for wait in [secs(0), secs(1), mins(29)] {
        clock.advance(wait);
        job.settle()?;
    }
    clock.advance(mins(1));
    let message = "checkpoint 1 timed out after 1800s, waiting for worker 0 (held up by a sink that \
        is not ready, a broadcast that loads first, a function that does not return, or a slow \
        disk); a restart goes on from the newest checkpoint, and `Config::checkpoint_timeout` \
        allows longer";
    assert_fails(job.checkpoint(), ErrorKind::Timeout, message);
    Ok(())
}

#[derive(Clone)]
struct AddRule;

impl BroadcastProcess<i64, i64> for AddRule {
    type Shared = ValueState<i64>;
    type Output = i64;

    fn on_broadcast(
        &mut self,
        new: i64,
        rule: &mut Self::Shared,
        _: &mut Context<'_, (), i64>,
    ) -> Outcome {
        rule.set(new);
        Ok(())
    }

    fn on_record(&mut self, n: i64, rule: &Self::Shared, cx: &mut Context<'_, (), i64>) -> Outcome {
        cx.emit(n + rule.get().ok_or("there is no rule yet")?);
        Ok(())
    }
}

#[test]
fn a_broadcast_may_load_first_for_most_of_the_timeout() -> Outcome {
    let ((config, clock), rules) = (clocked(), Feed::new(1));
    rules.add(0, [10]);
    rules.cut_off(0, true);
    let job = Job::new(config);
    let (input, numbers) = job.input("numbers");
    let broadcast = job.source("rules", rules.clone()).broadcast().load_first();
    let sums = numbers.process_with("add", broadcast, AddRule).collect();
    let mut job = job.simulate(0)?;
    input.push(1)?;
    for _ in 0..30 {
        job.settle()?;
        clock.advance(mins(1));
    }
    rules.cut_off(0, false);
    job.stop()?;
    assert_eq!(sums.take(), [11]);
    Ok(())
}

#[test]
fn a_simulated_clock_may_leap_while_a_checkpoint_makes_progress() -> Outcome {
    let (config, clock) = clocked();
    let mut till = Till::open(&config)?;
    for _ in 0..200 {
        clock.advance(hours(1));
        till.job.step()?;
    }
    assert_eq!(till.add(1)?, 1);
    Ok(())
}

#[test]
fn a_worker_that_never_returns_gives_an_error_to_those_who_wait() {
    without_hanging(|| {
        let (pass, arrived, _shut) = gate();
        let (job, pass) = (Job::new(clocked().0.checkpoint_timeout(millis(50))), Arc::new(pass));
        let (input, numbers) = job.input::<u64>("numbers");
        numbers.for_each(move |_| pass());
        let running = job.start().unwrap();
        input.push(1).unwrap();
        arrived.recv().unwrap();
        assert_eq!(running.checkpoint().unwrap_err().kind(), ErrorKind::Timeout);
        assert!(running.has_ended());
        assert_says(running.stop(), "checkpoint 1 timed out after 50ms, waiting for worker");
    });
}

#[test]
fn a_disk_that_never_returns_gives_an_error_and_the_state_stays_whole() {
    without_hanging(|| {
        let ((pass, _, shut), disk) = (gate(), SimDisk::new(0));
        let stick = move |call: &str, path: &Path| {
            if call == "rename" && path.extension().is_some_and(|it| it == "manifest") {
                pass();
            }
        };
        let config = durable(&disk, 1).disk(Watched(disk.clone(), stick));
        let (job, input, _) = build(&config.checkpoint_timeout(secs(1)));
        let running = job.start().unwrap();
        input.push(5).unwrap();
        assert_says(running.stop(), "waiting for the disk of the state directory");
        drop(shut);
        wait_until(|| total(&durable(&disk, 1)).is_ok_and(|total| total == 5));
    });
}

#[test]
fn a_job_with_no_state_directory_has_nothing_to_list_hold_or_start_from() -> Outcome {
    let mut till = Till::open(&volatile(1))?;
    assert_says(till.job.checkpoints(), "needs a state directory");
    assert_says(till.job.hold_checkpoint(1), "needs a state directory");
    assert_says(till.job.stop_with_savepoint("unused"), "needs a state directory");
    assert_says(total(&volatile(1).require_state()), "has no `Config::state_dir`");
    Ok(())
}
