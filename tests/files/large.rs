//! Large records are held back by their size, not by their number.

use crate::write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use swiftrill::files::Lines;
use swiftrill::{BoxError, Config, Job, Timestamp, Watermarks, millis};

#[test]
fn few_large_records_are_under_way_in_a_job_that_is_slower_than_its_file() {
    const RECORDS: usize = 40;
    let dir = tempfile::tempdir().unwrap();
    let path = write(&dir, "large.txt", ("x".repeat(4 << 20) + "\n").repeat(RECORDS));
    let [decoded, most] = [(); 2].map(|()| Arc::new(AtomicUsize::new(0)));
    let (counter, (input, slow)) = (Arc::clone(&decoded), std::sync::mpsc::channel());
    let decode = move |line: &[u8]| {
        counter.fetch_add(1, SeqCst);
        Ok::<_, BoxError>(line.len())
    };
    let (job, ahead, mut done) = (Job::new(Config::new().workers(2)), Arc::clone(&most), 0);
    let lengths = job
        .source("large", Lines::from_files_as([path], decode))
        .event_time(|_| Timestamp::from_secs(0), Watermarks::at_end())
        .map(|length| length)
        // The other worker is the slow one, so the ring between them fills up too.
        .partition_by(|_, workers| workers - 1);
    lengths.try_for_each(move |length| {
        // It waits until the file is no longer being read, and then goes at full speed.
        let mut seen = 0;
        while done == 0 && std::mem::replace(&mut seen, decoded.load(SeqCst)) != seen {
            std::thread::sleep(millis(500));
        }
        ahead.fetch_max(decoded.load(SeqCst) - done, SeqCst);
        done += 1;
        input.send(length)
    });
    job.run().unwrap();
    assert_eq!(slow.try_iter().sum::<usize>(), RECORDS * (4 << 20));
    assert!(most.load(SeqCst) < 28, "{most:?} records were under way");
}
