use crate::{Order, durable, wait_until, write};
use swiftrill::files::{Csv, Lines};
use swiftrill::offline::Rerun;
use swiftrill::{Job, Source, Timestamp};
use tempfile::tempdir;

#[test]
fn a_job_over_files_is_executed_again_to_the_same_state() {
    for watches in [false, true] {
        let (dir, inbox) = (tempdir().unwrap(), tempdir().unwrap());
        write(&inbox, "a.csv", "item,cents\na,1\nb,2\n");
        write(&inbox, "b.csv", "item,cents\na,4\n");
        let build = |job: &Job| {
            let files = Csv::from_files::<Order>([inbox.path()]);
            job.source("files", if watches { files.watch() } else { files })
                .key_by(|order: &Order| order.item.clone())
                .reduce("totals", |a: Order, b: Order| Order { cents: a.cents + b.cents, ..a })
                .collect()
        };
        let job = Job::new(durable(&dir, 2));
        let (totals, mut seen) = (build(&job), 0);
        let running = job.start().unwrap();
        wait_until(|| {
            seen += totals.take().len();
            seen == 3
        });
        if watches { running.stop() } else { running.wait() }.unwrap();

        write(&inbox, "later.csv", "item,cents\na,8\n");
        let (comparison, totals) = Rerun::new(durable(&dir, 2)).run(build).unwrap();
        assert!(comparison.is_equal(), "{comparison}");
        let totals: Vec<_> = totals.take().iter().map(|total| total.cents).collect();
        assert_eq!((totals.len(), totals.iter().max()), (3, Some(&5)));
    }
}

#[test]
fn pipes_and_followed_files_are_not_replayable() {
    let merges = |files: swiftrill::files::FileSource<String>| {
        (files.is_replayable(), files.merged_by(|_| Timestamp::MIN).is_replayable())
    };
    assert_eq!(merges(Lines::from_files(["a.log"])), (true, true));
    assert_eq!(merges(Lines::from_files(["a.log", "-"])), (false, false));
    assert_eq!(merges(Lines::from_files(["a.log"]).follow()), (false, false));
}
