//! Requests on the host's executor.

use crate::rig::{Rig, run_through_crashes};
use crate::support::*;
use std::collections::{HashMap, VecDeque};
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use swiftrill::testing::SimDisk;
use swiftrill::*;

/// An executor that runs when told to, and the server that its requests go to.
#[derive(Clone, Default)]
struct World {
    tasks: Arc<Mutex<VecDeque<Task>>>,
    answers: Arc<Mutex<HashMap<i64, Result<i64, &'static str>>>>,
}

impl World {
    fn options(&self) -> AsyncIo {
        let tasks = Arc::clone(&self.tasks);
        AsyncIo::new(move |task| tasks.lock().unwrap().push_back(task), secs(10))
    }

    /// Polls every task, and says how many are left.
    fn run(&self) -> usize {
        let mut cx = std::task::Context::from_waker(Waker::noop());
        let mut tasks = self.tasks.lock().unwrap();
        tasks.retain_mut(|task| task.as_mut().poll(&mut cx).is_pending());
        tasks.len()
    }

    fn answer(&self, rig: &mut Rig, request: i64, answer: Result<i64, &'static str>) {
        self.answers.lock().unwrap().insert(request, answer);
        self.run();
        rig.settle();
    }

    fn ask(
        &self,
        requests: Stream<i64>,
        options: AsyncIo,
    ) -> Stream<Result<i64, RequestError<i64>>> {
        let answers = Arc::clone(&self.answers);
        requests.map_async("ask", options, move |request| {
            let answers = Arc::clone(&answers);
            poll_fn(move |_| {
                answers.lock().unwrap().remove(&request).map_or(Poll::Pending, Poll::Ready)
            })
        })
    }

    /// The outcomes are answers, or messages.
    fn start(&self, config: Config, options: AsyncIo) -> (Rig, (Input<i64>, Collected<String>)) {
        Rig::new(config, |job| {
            let (input, requests) = job.input("requests");
            let show = |outcome: Result<i64, RequestError<i64>>| {
                outcome.map_or_else(|error| format!("{}: {error}", error.record), |n| n.to_string())
            };
            (input, self.ask(in_order(requests), options).map(show).collect())
        })
    }
}

#[test]
fn ordered_outcomes_wait_their_turn_and_count_against_the_capacity() {
    let world = World::default();
    let (mut rig, (input, outcomes)) = world.start(volatile(1), world.options().capacity(2));
    rig.push(&input, [1, 2, 3]);
    world.answer(&mut rig, 2, Ok(20));
    assert_eq!((outcomes.take().len(), world.run()), (0, 1));
    world.answer(&mut rig, 1, Ok(10));
    assert_eq!((outcomes.take(), world.run()), (vec!["10".into(), "20".into()], 1));
}

#[test]
fn unordered_outcomes_leave_at_once_but_watermarks_wait() {
    let world = World::default();
    let (mut rig, (input, answers, (counts, late))) = Rig::new(volatile(2), |job| {
        let (input, requests) = job.input("requests");
        let answers = world.ask(in_order(requests), world.options().unordered()).try_map(|it| it);
        (input, answers.clone().collect(), count_by_tens(answers))
    });
    rig.push(&input, [1, 12, 25]);
    world.answer(&mut rig, 25, Ok(25));
    world.answer(&mut rig, 12, Ok(12));
    assert_eq!((answers.take(), counts.take()), (vec![25, 12], vec![]));
    world.answer(&mut rig, 1, Ok(1));
    assert_eq!((counts.take(), late.take()), (vec![(0, 1), (10, 1)], vec![]));
}

#[test]
fn a_request_that_times_out_is_cancelled_and_has_that_one_outcome() {
    let world = World::default();
    let (mut rig, (input, outcomes)) = world.start(volatile(1), world.options());
    rig.push(&input, [1, 2]);
    world.answer(&mut rig, 2, Ok(20));
    rig.wait(millis(9999));
    assert_eq!(outcomes.take().len(), 0);
    rig.wait(millis(1));
    assert_eq!(outcomes.take(), ["1: a request timed out after 1 attempt(s)", "20"]);
    assert_eq!(world.run(), 0);
    rig.simulation.drain().unwrap();
    assert_eq!(outcomes.take().len(), 0);
}

#[test]
fn retries_back_off_until_they_or_the_time_run_out() {
    let world = World::default();
    let (mut rig, (input, outcomes)) = world.start(volatile(1), world.options().retry(2, secs(3)));
    rig.push(&input, [1]);
    for backoff in [3000, 6000] {
        world.answer(&mut rig, 1, Err("busy"));
        rig.wait(millis(backoff - 1));
        assert_eq!(world.run(), 0);
        rig.wait(millis(1));
        assert_eq!(world.run(), 1);
    }
    world.answer(&mut rig, 1, Err("down"));
    assert_eq!(outcomes.take(), ["1: a request failed after 3 attempt(s): down"]);

    rig.push(&input, [2]);
    rig.wait(secs(8));
    world.answer(&mut rig, 2, Err("busy"));
    rig.wait(secs(2));
    assert_eq!(outcomes.take(), ["2: a request timed out after 1 attempt(s): busy"]);
}

#[test]
fn a_stop_stores_the_requests_in_flight_and_the_next_run_makes_them_again() {
    let (world, disk) = (World::default(), SimDisk::new(0));
    let (mut rig, (input, outcomes)) = world.start(durable(&disk, 1), world.options());
    rig.push(&input, [1, 2, 3]);
    world.answer(&mut rig, 1, Ok(10));
    world.answer(&mut rig, 3, Ok(30));
    assert!(!rig.simulation.stop().unwrap().finished);
    assert_eq!((outcomes.take(), world.run()), (vec!["10".to_owned()], 0));

    let (mut rig, (_, outcomes)) = world.start(durable(&disk, 2), world.options());
    world.answer(&mut rig, 3, Ok(31));
    world.answer(&mut rig, 2, Ok(21));
    assert_eq!(outcomes.take(), ["21", "31"]);
}

#[test]
fn each_record_has_one_outcome_on_time_through_crashes() {
    for seed in seeds(30) {
        let world = World::default();
        let build = |job: &Job| {
            // A checkpoint is taken with the world standing still, so all input must fit.
            let options = world.options().capacity(10_000).retry(1, secs(0));
            let options = if seed % 2 == 0 { options } else { options.unordered() };
            let requests = in_order(job.generate("requests", 5000, |n| n as i64));
            let answers = requests.map_async("ask", options, |n| async move {
                if n % 10 == 0 { Err("refused") } else { Ok(n) }
            });
            let values = answers.map(|outcome| outcome.unwrap_or_else(|error| -error.record));
            let sums =
                values.window_all(Tumbling::of(ticks(10))).aggregate("sums", sum(|n: &i64| *n));
            sums.results().map(|it| it.value)
        };
        let (sums, _) = run_through_crashes(
            seed,
            |config| config,
            build,
            |random| {
                let mut tasks = world.tasks.lock().unwrap();
                for _ in 0..tasks.len().min(30) {
                    let place = random.usize(..tasks.len());
                    let mut task = tasks.swap_remove_back(place).unwrap();
                    assert!(
                        task.as_mut()
                            .poll(&mut std::task::Context::from_waker(Waker::noop()))
                            .is_ready()
                    );
                }
            },
        );
        let expected: Vec<_> = (0..500).map(|tens| 80 * tens + 45).collect();
        assert_same(&sums, &expected, &format!("seed {seed}"));
    }
}

fn on_tokio(runtime: &tokio::runtime::Runtime, panics: bool) -> Result<Vec<u64>, Error> {
    let (job, handle) = (Job::new(volatile(2)), runtime.handle().clone());
    let (input, requests) = job.input("requests");
    let options = AsyncIo::new(move |task| handle.spawn(task), secs(60));
    let outcomes = requests.map_async("ask", options, move |n: u64| async move {
        tokio::time::sleep(millis(n % 3)).await;
        assert!(!panics, "it is broken");
        Ok::<_, BoxError>(n)
    });
    let answers = outcomes.try_map(|outcome| outcome).collect();
    (0..300).for_each(|n| _ = input.push(n).unwrap());
    job.start()?.stop().map(|_| answers.take())
}

#[test]
fn without_a_state_directory_a_stop_waits_for_the_answers() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    assert_eq!(on_tokio(&runtime, false).unwrap(), (0..300).collect::<Vec<_>>());
    assert_fails(
        on_tokio(&runtime, true),
        ErrorKind::Operator,
        "operator `ask` panicked: it is broken",
    );
}

#[test]
fn an_executor_that_drops_its_tasks_fails_the_job() {
    let outcome = finish(volatile(1), |job| {
        drop(World::default().ask(job.iter("requests", [1]), AsyncIo::new(drop, secs(1))));
    });
    let message = "operator `ask` failed: the executor dropped a request; has it shut down?";
    assert_fails(outcome, ErrorKind::Operator, message);
}
