use crate::support::*;
use crate::{answer, push};
use std::collections::BTreeMap;
use std::time::Duration;
use swiftrill::testing::SimDisk;
use swiftrill::*;

const LONG: Duration = secs(60);

fn window(start: i64, end: i64) -> Window {
    Window { start: at(start), end: at(end) }
}

#[test]
fn both_paths_show_the_open_windows_of_a_model() {
    for seed in seeds(60) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (size, slide, lateness) = (random.i64(1..30), random.i64(1..8), random.i64(0..2) * 9);
        let job = Job::new(volatile(random.usize(1..4)));
        let (input, records) = job.volatile_input::<(u8, i64)>("records");
        let keyed = records.event_time(|it| at(it.1), Watermarks::out_of_order(ticks(40)));
        let keyed = keyed.key_by(|it| it.0);
        let windowed = || {
            let windows = Sliding::of(ticks(size), ticks(slide));
            keyed.clone().window(windows).allowed_lateness(ticks(lateness))
        };
        let queries = [
            windowed().aggregate("sliced", count()).query::<u8, Vec<(Window, u64)>>(),
            windowed()
                .aggregate_and_process("general", count(), |_, _: &mut WindowContext<_, ()>| Ok(()))
                .query(),
        ];
        let mut simulation = job.simulate(seed).unwrap();
        let mut all = Vec::new();
        for round in 0..10 {
            let new =
                Vec::from_iter((0..8).map(|_| (random.u8(..3), round * 15 + random.i64(0..60))));
            all.extend(&new);
            push(&mut simulation, &input, new);
            let watermark = all.iter().map(|it: &(u8, i64)| it.1).max().unwrap() - 41;
            for key in 0..4 {
                let mut open = BTreeMap::new();
                for (_, time) in all.iter().filter(|it| it.0 == key) {
                    let starts = (time - size + 1..=*time).filter(|start| start % slide == 0);
                    for start in starts.filter(|start| start + size - 1 + lateness > watermark) {
                        *open.entry(window(start, start + size)).or_insert(0) += 1;
                    }
                }
                let open = Some(Vec::from_iter(open)).filter(|open| !open.is_empty());
                for query in &queries {
                    let seen = answer(&mut simulation, query.get_async(key, LONG)).unwrap();
                    assert_eq!(seen, open, "seed {seed}, round {round}, key {key}");
                }
            }
        }
    }
}

#[test]
fn sessions_that_keep_records_show_them() {
    let job = Job::new(volatile(2));
    let (input, times) = job.volatile_input::<i64>("times");
    let timed = times.event_time(|time| at(*time), Watermarks::at_end());
    let sessions = timed.window_all(Session::with_gap(ticks(5))).apply("visits", |(), _, _| ());
    let query = sessions.query::<(), Vec<(Window, Vec<i64>)>>();
    let mut simulation = job.simulate(0).unwrap();
    push(&mut simulation, &input, [20, 1, 4]);
    let open = answer(&mut simulation, query.get_async((), LONG)).unwrap().unwrap();
    assert_eq!(open, [(window(1, 9), vec![1, 4]), (window(20, 25), vec![20])]);
}

#[test]
fn spilled_slices_are_merged_in() {
    const KEYS: i64 = 30_000;
    let job = Job::new(durable(&SimDisk::new(0), 1).memory_budget(1 << 20));
    let (input, numbers) = job.volatile_input::<i64>("numbers");
    let timed = numbers.event_time(|number| at(number / KEYS), Watermarks::at_end());
    let windowed = timed.key_by(|number| number % KEYS).window(Sliding::of(ticks(2), ticks(1)));
    let query = windowed.aggregate("counts", count()).query::<i64, Vec<(Window, u64)>>();
    let mut simulation = job.simulate(0).unwrap();
    for first in (0..2 * KEYS).step_by(500) {
        push(&mut simulation, &input, first..first + 500);
    }
    for key in (0..KEYS).step_by(97) {
        let open = answer(&mut simulation, query.get_async(key, LONG)).unwrap().unwrap();
        assert_eq!(open, [(window(-1, 1), 1), (window(0, 2), 2), (window(1, 3), 1)], "key {key}");
    }
}
