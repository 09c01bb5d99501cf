//! The batching sink, with a table in memory.

use crate::support::{
    Outcome, assert_fails, assert_same, durable, volatile, wait_until, without_hanging,
};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use swiftrill::testing::SimDisk;
use swiftrill::{AsyncDestination, BatchSink, BoxError, Destination, ErrorKind, Job, millis, secs};
use tokio::runtime::Runtime;

#[derive(Clone, Default)]
struct Table(Arc<Inside>);

#[derive(Default)]
struct Inside {
    batches: Mutex<Vec<Vec<u64>>>,
    connections: AtomicUsize,
    /// The next writes fail with these, the last first.
    failures: Mutex<Vec<&'static str>>,
    is_stalled: AtomicBool,
}

impl Table {
    fn failing(failures: &[&'static str]) -> Self {
        Table(Arc::new(Inside { failures: failures.to_vec().into(), ..Inside::default() }))
    }

    fn rows(&self) -> Vec<u64> {
        self.0.batches.lock().unwrap().concat()
    }

    fn on(&self, runtime: &Runtime, timeout_millis: u64) -> BatchSink<u64> {
        let handle = runtime.handle().clone();
        BatchSink::asynchronous(
            self.clone(),
            move |task| handle.spawn(task),
            millis(timeout_millis),
        )
    }

    /// The blocking sink and the async one.
    fn sink(&self, runtime: &Runtime, is_async: bool) -> BatchSink<u64> {
        if is_async { self.on(runtime, 60_000) } else { BatchSink::blocking(self.clone()) }
    }
}

impl Destination<u64> for Table {
    type Connection = ();

    fn connect(&self) -> Outcome {
        self.0.connections.fetch_add(1, SeqCst);
        Ok(())
    }

    fn write(&self, (): &mut (), batch: &[u64]) -> Outcome {
        self.0.failures.lock().unwrap().pop().map_or(Ok(()), Err)?;
        self.0.batches.lock().unwrap().push(batch.into());
        Ok(())
    }

    fn is_transient(&self, error: &BoxError) -> bool {
        error.to_string() == "busy"
    }
}

impl AsyncDestination<u64> for Table {
    type Connection = ();

    async fn connect(&self) -> Outcome {
        Destination::connect(self)
    }

    async fn write(&self, (): &mut (), batch: &[u64]) -> Outcome {
        while self.0.is_stalled.load(SeqCst) {
            tokio::time::sleep(millis(1)).await;
        }
        Destination::write(self, &mut (), batch)
    }

    fn is_transient(&self, error: &BoxError) -> bool {
        Destination::is_transient(self, error)
    }
}

fn runtime() -> Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_time().build().unwrap()
}

fn write_all(count: u64, sink: BatchSink<u64>) -> Result<swiftrill::Report, swiftrill::Error> {
    let job = Job::new(volatile(1));
    job.iter("numbers", 0..count).sink("table", sink);
    job.run()
}

#[test]
fn batches_keep_their_order_and_their_limit_through_retries_on_new_connections() {
    for is_async in [false, true] {
        let table = Table::failing(&["busy", "busy"]);
        write_all(10_000, table.sink(&runtime(), is_async).max_batch(300)).unwrap();
        assert_same(&table.rows(), &(0..10_000).collect::<Vec<_>>(), "retries");
        assert_eq!(table.0.batches.lock().unwrap().iter().map(Vec::len).max(), Some(300));
        assert_eq!(table.0.connections.load(SeqCst), 3);
    }
}

#[test]
fn an_error_that_is_final_or_lasts_fails_the_job() {
    for is_async in [false, true] {
        let runtime = runtime();
        let sink = |failures| Table::failing(failures).sink(&runtime, is_async);
        let fails = |sink, cause| {
            assert_fails(
                write_all(9, sink),
                ErrorKind::Operator,
                &format!("sink `table` failed: {cause}"),
            )
        };
        fails(sink(&["no such column"]), "no such column");
        fails(sink(&["busy"; 99]).retry_for(millis(20)), "gave up after 20ms: busy");
        fails(sink(&[]).max_batch(0), "its `max_batch` is zero");
    }
}

#[test]
fn an_attempt_with_no_answer_is_cancelled() {
    let (table, runtime) = (Table::default(), runtime());
    table.0.is_stalled.store(true, SeqCst);
    let error = write_all(1, table.on(&runtime, 20).retry_for(millis(1))).unwrap_err();
    assert!(error.to_string().ends_with("there was no answer within 20ms"), "{error}");
    wait_until(|| Arc::strong_count(&table.0) == 1);
}

#[test]
fn an_executor_that_drops_its_task_fails_the_job() {
    assert_fails(
        write_all(1, BatchSink::asynchronous(Table::default(), drop, secs(60))),
        ErrorKind::Operator,
        "sink `table` failed: its task panicked, or the executor dropped it",
    );
}

#[test]
fn a_stalled_destination_holds_the_job_back() -> Outcome {
    let (table, runtime, read) = (Table::default(), runtime(), Arc::new(AtomicU64::new(0)));
    table.0.is_stalled.store(true, SeqCst);
    let (job, counter) = (Job::new(volatile(1)), Arc::clone(&read));
    job.generate("numbers", 100_000, move |_| counter.fetch_add(1, SeqCst))
        .sink("table", table.on(&runtime, 60_000).max_batch(100));
    let mut simulation = job.simulate(0)?;
    for _ in 0..10_000 {
        simulation.step()?;
    }
    assert!((1..10_000).contains(&read.load(SeqCst)), "{read:?}");
    Ok(())
}

#[test]
fn a_crash_while_the_destination_is_stalled_loses_nothing() -> Outcome {
    let (table, runtime, disk) = (Table::default(), runtime(), SimDisk::new(0));
    let build = || {
        let job = Job::new(durable(&disk, 1).checkpoint_timeout(secs(30)));
        let (input, numbers) = job.volatile_input("numbers");
        let checked = |number| if number == u64::MAX { Err("crash") } else { Ok(number) };
        numbers.try_map(checked).sink("table", table.on(&runtime, 60_000));
        (input, job.start().unwrap())
    };
    let (input, running) = build();
    input.push(1)?;
    let checkpoint = running.checkpoint()?;
    assert_eq!(table.rows(), [1]);

    table.0.is_stalled.store(true, SeqCst);
    input.push(2)?;
    input.push(u64::MAX)?;
    without_hanging(|| running.wait().unwrap_err());
    // Its task has been cancelled.
    wait_until(|| Arc::strong_count(&table.0) == 1);
    table.0.is_stalled.store(false, SeqCst);

    let (input, running) = build();
    input.push(2)?;
    assert_eq!(running.stop()?.restored, Some(checkpoint));
    assert_eq!(table.rows(), [1, 2]);
    Ok(())
}
