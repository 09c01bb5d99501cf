use crate::support::*;
use futures_util::StreamExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use swiftrill::testing::{SimClock, SimDisk};
use swiftrill::*;

#[test]
fn a_reader_gets_every_record_in_each_workers_order_through_a_tiny_queue() {
    without_hanging(|| {
        let job = Job::new(volatile(2));
        let output = job.generate("numbers", 20_000, |n| n).output(3);
        let running = job.start().unwrap();
        let (even, odd): (Vec<u64>, Vec<u64>) = output.into_iter().partition(|n| n % 2 == 0);
        assert_same(&even, &Vec::from_iter((0..20_000).step_by(2)), "the first worker");
        assert_same(&odd, &Vec::from_iter((1..20_000).step_by(2)), "the second worker");
        running.wait().unwrap();
    });
}

#[test]
fn it_is_a_futures_stream_that_ends_with_the_job() {
    without_hanging(|| {
        let job = Job::new(volatile(1));
        let output = job.iter("numbers", 0..5000).output(64);
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let task = runtime.spawn(output.collect::<Vec<i32>>());
        job.run().unwrap();
        assert_same(&runtime.block_on(task).unwrap(), &Vec::from_iter(0..5000), "a task");
    });
}

#[test]
fn an_unread_output_holds_the_source_back_and_a_dropped_one_lets_it_go() {
    let (job, made) = (Job::new(volatile(1)), Arc::new(AtomicU64::new(0)));
    let counter = Arc::clone(&made);
    let output = job.generate("numbers", 100_000, move |_| counter.fetch_add(1, Relaxed)).output(8);
    let mut simulation = job.simulate(0).unwrap();
    simulation.settle().unwrap();
    assert!((8..5000).contains(&made.load(Relaxed)), "{made:?}");
    drop(output);
    simulation.wait().unwrap();
    assert_eq!(made.load(Relaxed), 100_000);
}

#[test]
fn a_lossy_output_keeps_the_newest_and_counts_the_rest() {
    let mut output =
        finish(volatile(1), |job| job.iter("numbers", 0..1000).lossy_output(3)).unwrap();
    assert_eq!((output.iter().collect(), output.dropped()), (vec![997, 998, 999], 997));
    assert!(matches!(output.outcome(), Some(Ok(()))));
}

#[test]
fn it_can_be_read_after_a_stop_or_a_drain_on_the_same_thread() {
    for end in [Running::stop, Running::drain] {
        without_hanging(move || {
            let config = durable(&SimDisk::new(0), 1).clock(SystemClock::default());
            let job = Job::new(config.checkpoint_every(millis(1)));
            let (input, numbers) = job.volatile_input::<i32>("numbers");
            let mut output = numbers.output(4);
            let running = job.start().unwrap();
            (0..500).for_each(|number| _ = input.push(number).unwrap());
            assert_eq!(output.recv().unwrap(), Some(0));
            end(running).unwrap();
            assert_same(&Vec::from_iter(output), &Vec::from_iter(1..500), "the end");
        });
    }
}

#[test]
fn one_thread_can_push_and_read_by_turns() {
    without_hanging(|| {
        let job = Job::new(volatile(1));
        let (input, numbers) = job.volatile_input::<u32>("numbers");
        let (mut output, mut read) = (numbers.output(100), Vec::new());
        let running = job.start().unwrap();
        for number in 0..100_000 {
            while input.try_push(number).is_err() {
                read.extend(output.recv().unwrap());
            }
        }
        assert!(!read.is_empty(), "the input never filled");
        running.stop().unwrap();
        read.extend(output);
        assert_same(&read, &Vec::from_iter(0..100_000), "one thread");
    });
}

#[test]
fn a_wait_ends_at_its_timeout_or_with_the_jobs_error() {
    without_hanging(|| {
        let job = Job::new(volatile(1));
        let (input, lines) = job.volatile_input::<&str>("lines");
        let mut output = lines.try_map(str::parse::<u8>).output(4);
        let _running = job.start().unwrap();
        assert_fails(
            output.recv_timeout(millis(5)),
            ErrorKind::Timeout,
            "no record came within 5ms",
        );
        input.push("7").unwrap();
        assert_eq!(output.recv_timeout(secs(60)).unwrap(), Some(7));
        input.push("x").unwrap();
        let message = "the try_map after `lines` failed: invalid digit found in string";
        assert_fails(output.recv(), ErrorKind::Operator, message);
        assert_eq!(output.iter().count(), 0);
        assert_fails(output.outcome().unwrap(), ErrorKind::Operator, message);
    });
}

#[test]
fn waiting_for_the_end_with_a_full_output_that_nobody_reads_is_an_error() {
    without_hanging(|| {
        let clock = SimClock::default();
        let job = Job::new(volatile(1).clock(clock.clone()));
        let _output = job.iter("numbers", 0..10).output(4);
        let run = std::thread::spawn(|| job.run());
        wait_until(|| {
            clock.advance(secs(30));
            run.is_finished()
        });
        let message = "the output after `numbers` failed: it has been full for 30s and never been \
                       read, so the job cannot end: read it between `start` and `wait`, or use `collect`";
        assert_fails(run.join().unwrap(), ErrorKind::Operator, message);
    });
}

#[test]
fn a_capacity_of_nothing_or_of_no_limit_is_a_mistake() {
    for capacity in [0, usize::MAX] {
        let built = finish(volatile(1), |job| job.iter("numbers", [1u64]).output(capacity));
        let message = format!(
            "invalid job: the output after `numbers` has room for {capacity}, and can have 1 to 67108864"
        );
        assert_fails(built, ErrorKind::InvalidJob, &message);
    }
}
