//! One checkpoint of a million keys, from its request to its commit on a real disk.

use criterion::{BatchSize, Criterion};
use std::sync::mpsc;
use swiftrill::{Config, Job, hours};

const KEYS: u32 = 1_000_000;

pub fn by_share_changed(criterion: &mut Criterion) {
    for percent in [0, 1, 10, 100] {
        criterion.bench_function(&format!("checkpoint/{percent}% changed"), |bencher| {
            let state = crate::jobs::state_dir().expect("the build directory is writable");
            let job = Job::new(Config::new().state_dir(state.path()).checkpoint_every(hours(1)));
            let (every, steps) = job.volatile_input::<usize>("steps");
            let (done, is_done) = mpsc::channel();
            steps
                .flat_map(|step| (0..KEYS).step_by(step).rev())
                .key_by(|key| *key)
                .sum("sums", |_| 1u64)
                .filter(|(key, _)| *key == 0)
                .try_for_each(move |_| done.send(()));
            let running = job.start().expect("the job starts");
            let change = |percent: usize| {
                if let Some(step) = 100usize.checked_div(percent) {
                    every.push(step).expect("the job runs");
                    is_done.recv().expect("the job runs");
                }
            };
            let checkpoint = |()| running.checkpoint().expect("the checkpoint commits");
            change(100);
            checkpoint(());
            bencher.iter_batched(|| change(percent), checkpoint, BatchSize::PerIteration);
        });
    }
}
