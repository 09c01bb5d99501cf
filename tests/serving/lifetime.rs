//! Outputs and queries belong to the job, and not to one run of it.

use crate::support::*;
use swiftrill::testing::SimDisk;
use swiftrill::*;

#[test]
fn both_survive_a_restart_and_no_answer_is_older_than_a_result_that_was_read() {
    const EVENTS: u64 = 10_000;
    without_hanging(|| {
        let job = Job::new(durable(&SimDisk::new(0), 2).restart(Restart::after(millis(1))));
        let ((input, ones), (trouble, troubles)) =
            (job.input::<u64>("ones"), job.volatile_input::<()>("troubles"));
        troubles.try_for_each(|()| Err("trouble"));
        let totals = ones.rebalance().key_by(|_| ()).sum("totals", |one| *one);
        let (query, mut totals) = (totals.query::<(), u64>(), totals.output(3 * EVENTS as usize));
        let (status, running) = (job.status(), job.start().unwrap());
        let tickets = (0..EVENTS).map(|_| input.push(1).unwrap());
        tickets.collect::<Vec<_>>().pop().unwrap().wait().unwrap();
        assert!(totals.iter().any(|(_, total)| total == EVENTS));

        trouble.push(()).unwrap();
        // The replay's first result shows that the new run has begun.
        assert_eq!(totals.recv().unwrap(), Some(((), 1)));
        assert_eq!(query.get((), secs(60)).unwrap(), Some(EVENTS));
        status.wait_until_ready().unwrap();
        input.push(1).unwrap();
        assert!(totals.iter().any(|(_, total)| total == EVENTS + 1));
        running.stop().unwrap();
    });
}

#[test]
fn both_end_with_a_job_that_never_starts() {
    for has_mistake in [false, true] {
        without_hanging(move || {
            let job = Job::new(volatile(0));
            let totals = job.iter("ones", [1u64]).key_by(|_| ()).sum("totals", |one| *one);
            let (query, mut totals) = (totals.query::<(), u64>(), totals.output(1));
            if has_mistake {
                drop(job.start().unwrap_err())
            } else {
                drop(job)
            }
            assert_eq!(totals.iter().count(), 0);
            let kind = if has_mistake { ErrorKind::InvalidJob } else { ErrorKind::Ended };
            assert_eq!(query.get((), secs(60)).unwrap_err().kind(), kind);
        });
    }
}

#[test]
fn an_output_that_is_not_yet_read_does_not_hold_up_a_replay() {
    without_hanging(|| {
        let disk = SimDisk::new(0);
        let build = || {
            let job = Job::new(durable(&disk, 1));
            let (input, numbers) = job.input::<u32>("numbers");
            (job, input, numbers.output(4))
        };
        let (job, input, _) = build();
        let mut simulation = job.simulate(0).unwrap();
        crate::push(&mut simulation, &input, 0..100);
        drop(simulation);

        let (job, input, mut output) = build();
        let (status, running) = (job.status(), job.start().unwrap());
        status.wait_until_ready().unwrap();
        (100..200).for_each(|number| _ = input.push(number).unwrap());
        assert_same(&Vec::from_iter(output.iter().take(200)), &Vec::from_iter(0..200), "a replay");
        running.stop().unwrap();
    });
}
