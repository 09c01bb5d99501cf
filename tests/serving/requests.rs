//! Events whose senders wait for a reply.

use crate::rig::bank;
use crate::support::{Outcome, sorted, volatile};
use swiftrill::testing::{Harness, SimDisk};
use swiftrill::*;

fn may_have_counted<R>(outcome: Result<R, CallError<u64>>) -> Error {
    match outcome.err() {
        Some(CallError::MayHaveCounted(error)) => error,
        other => panic!("{other:?}"),
    }
}

#[test]
fn each_of_many_senders_gets_the_answer_to_its_own_event() -> Outcome {
    let dir = tempfile::tempdir()?;
    let job = Job::new(volatile(3).state_dir(dir.path()));
    let (squares, requests) = job.requests::<u64, u64>("numbers");
    requests.rebalance().for_each(|number| number.reply(*number * *number));
    let _running = job.start()?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build()?;
    let ask = |number: u64| {
        let squares = squares.clone();
        runtime.spawn(async move { (number, squares.ask_async(number, mins(1)).await.unwrap()) })
    };
    for task in (0..500).map(ask).collect::<Vec<_>>() {
        let (number, square) = runtime.block_on(task)?;
        assert_eq!(square, number * number);
    }
    Ok(())
}

#[test]
fn the_errors_tell_whether_the_event_has_counted() -> Outcome {
    let job = Job::new(volatile(2));
    let bank = bank(&job, InputOptions::new("numbers").idempotent(|it: &u64| *it, mins(1)));
    let running = job.start()?;
    assert_eq!(bank.ask(5, mins(1))?, 5);
    assert!(matches!(bank.ask(5, mins(1)), Err(CallError::Duplicate)));
    assert!(matches!(bank.ask(0, mins(1)), Err(CallError::Unanswered)));
    assert_eq!(may_have_counted(bank.ask(99, millis(5))).to_string(), "no reply came within 5ms");
    assert_eq!(bank.ask(1, mins(1))?, 105);

    let error = may_have_counted(bank.ask(13, mins(1)));
    assert!(error.to_string().starts_with("operator `bank` panicked"), "{error}");
    assert!(running.stop().is_err());
    let refused = bank.ask(2, mins(1));
    assert!(matches!(refused, Err(CallError::NotAccepted(PushError::Failed(2, _)))));
    Ok(())
}

#[test]
fn a_request_that_finds_no_room_in_time_is_not_accepted() {
    let job = Job::new(volatile(1));
    let bank = bank(&job, InputOptions::new("numbers").capacity(1));
    bank.tell(1).unwrap();
    assert!(matches!(bank.ask(2, millis(5)), Err(CallError::NotAccepted(PushError::Full(2)))));
}

#[test]
fn a_reply_waits_for_the_journal_unless_it_is_told_not_to() -> Outcome {
    let disk = SimDisk::new(1);
    let job = Job::new(volatile(1).state_dir("state").disk(disk.clone()));
    let bank = bank(&job, "numbers");
    let running = job.start()?;
    disk.set_stalled(true);
    assert_eq!(bank.without_journal_wait().ask(1, mins(1))?, 1);
    assert_eq!(may_have_counted(bank.ask(2, millis(50))).kind(), ErrorKind::Timeout);
    disk.set_stalled(false);
    assert_eq!(bank.ask(4, mins(1))?, 7);

    disk.set_capacity(disk.bytes_stored());
    assert_eq!(may_have_counted(bank.ask(8, mins(1))).kind(), ErrorKind::Storage);
    assert_eq!(running.stop().unwrap_err().kind(), ErrorKind::Storage);
    Ok(())
}

#[test]
fn what_was_answered_is_not_forgotten_and_a_stored_request_comes_back() -> Outcome {
    let mut harness = Harness::new();
    let job = Job::new(harness.config());
    let bank = bank(&job, "numbers");
    harness.start(job)?;
    assert_eq!(may_have_counted(harness.ask(&bank, 99)).kind(), ErrorKind::Timeout);
    harness.checkpoint()?;
    assert_eq!(harness.ask(&bank, 1)?, 100);
    harness.crash();
    harness.restore()?;
    assert_eq!(harness.ask(&bank, 2)?, 102);
    Ok(())
}

#[test]
fn the_first_reply_of_a_requests_clones_wins() -> Outcome {
    let mut harness = Harness::new();
    let job = Job::new(harness.config());
    let (asker, requests) = job.requests::<u64, &str>("numbers");
    requests.clone().filter(|it| **it < 10).for_each(|it| it.reply("small"));
    requests.filter(|it| **it < 20).for_each(|it| it.map(drop).into_parts().1.reply("middling"));
    harness.start(job)?;
    let replies = [5, 15, 25].map(|number| harness.ask(&asker, number).ok());
    assert_eq!(sorted(replies.to_vec()), [None, Some("middling"), Some("small")]);
    Ok(())
}
