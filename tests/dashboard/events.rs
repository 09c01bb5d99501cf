//! The `tracing` events of a job's life.

use crate::*;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use swiftrill::testing::SimDisk;
use swiftrill::{Restart, hours};

#[derive(Default)]
struct Log(Mutex<Vec<u8>>);

impl Write for &Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_job_tells_the_hosts_subscriber_of_its_life_within_the_hosts_span() {
    Words::start(Config::new()).running.stop().unwrap();
    assert!(!tracing::dispatcher::has_been_set());
    let log = Arc::new(Log::default());
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
    subscriber.without_time().with_ansi(false).with_writer(Arc::clone(&log)).init();

    let (disk, has_failed) = (SimDisk::new(1), Arc::new(AtomicBool::new(false)));
    let start = |config: Config| {
        let config = config.unpinned().state_dir("state").checkpoint_every(hours(1));
        let (job, has_failed) = (Job::new(config.disk(disk.clone())), Arc::clone(&has_failed));
        let (input, numbers) = job.volatile_input::<u64>("numbers");
        numbers.key_by(|number| *number).sum("sums", |_| 1u64).try_for_each(move |(number, _)| {
            let fails = number == 0 && !has_failed.swap(true, Ordering::Relaxed);
            if fails { Err("two\nlines") } else { Ok(()) }
        });
        (input, tracing::info_span!("shop").in_scope(|| job.start()).unwrap())
    };

    let (input, running) = start(Config::new().restart(Restart::after(Duration::ZERO)));
    (1..1000).for_each(|number| _ = input.push(number).unwrap());
    running.checkpoint().unwrap();
    input.push(0).unwrap();
    let metrics = running.metrics();
    eventually("it restarts", || metrics.snapshot().restarts == 1 && running.status().is_ready());
    running.stop().unwrap();

    let (input, running) = start(Config::new());
    input.push(1).unwrap();
    disk.fail_after(0);
    running.stop().unwrap_err();

    let text = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    let own = text.lines().filter(|it| it.contains(" shop: "));
    let lines: Vec<_> = own.map(|it| it.trim().replace(" shop: swiftrill:", "")).collect();
    let expected = [
        r#"INFO job starting workers=1 cores=[] state_dir="state""#,
        "INFO job ready",
        "DEBUG checkpoint completed checkpoint=1 took=",
        r#"WARN job restarting restart=1 delay=0ns error="the try_for_each after `sums` failed: two\nlines""#,
        "INFO state restored checkpoint=1",
        "INFO job ready",
        "INFO job stopped finished=false checkpoint=1",
        "INFO job starting",
        "INFO state restored checkpoint=1",
        "INFO job ready",
        "WARN checkpoint failed checkpoint=2 error=",
        "ERROR job failed error=",
    ];
    assert_eq!(lines.len(), expected.len(), "{lines:#?}");
    assert!(lines.iter().zip(expected).all(|(line, it)| line.starts_with(it)), "{lines:#?}");
}
