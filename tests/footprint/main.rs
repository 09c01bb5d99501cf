//! What a job takes from its process. Each test runs in one of its own, and reads `/proc`.
#![cfg(target_os = "linux")]

#[allow(dead_code)]
#[path = "../faults/process.rs"]
mod process;
#[allow(dead_code)]
#[path = "../engine/support.rs"]
mod support;

use process::{passes, role, this_test};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::alloc::System;
use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;
use support::*;
use swiftrill::testing::SimDisk;
use swiftrill::*;

#[global_allocator]
static HEAP: cap::Cap<System> = cap::Cap::new(System, usize::MAX);

fn alone(test: impl FnOnce() -> Outcome) -> Outcome {
    if role().is_some() {
        return test();
    }
    // The C library's arenas are maps that come with contention, and stay.
    print!("{}", passes(this_test(&[], "alone").env("MALLOC_ARENA_MAX", "1")));
    Ok(())
}

/// On a disk in memory where there is one, since syncs would take most of the time.
fn scratch_dir() -> Outcome<tempfile::TempDir> {
    Ok(tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?)
}

/// One life of a job. Each ends in another way, and the next goes on from it.
fn live(dir: &Path, round: u64) -> Outcome {
    let (way, workers) = (round % 5, if round % 5 == 3 { 1 } else { 2 });
    let config = volatile(workers).state_dir(dir).retain(Retention::default().count(2));
    let job = Job::new(config.restart(Restart::after(millis(1))).checkpoint_every(hours(1)));
    let (asker, requests) = job.requests::<u64, u64>("requests");
    let (trouble, troubles) = job.volatile_input::<()>("troubles");
    troubles.try_for_each(|()| Err("trouble"));
    let counted =
        requests.key_by(|_| ()).process_fn("count", |it, count: &mut ValueState<u64>, cx| {
            it.reply(*count.get_or_default());
            *count.get_or_default() += 1;
            cx.emit(*it);
            Ok(())
        });
    let (query, mut output) = (counted.query_state::<(), ValueState<u64>>(), counted.output(16));
    if way == 3 {
        let mut inline = job.inline()?;
        assert_eq!(inline.ask(&asker, round, secs(60))?, round);
        return Ok(inline.stop().map(drop)?);
    }
    let running = job.start()?;
    assert_eq!(asker.ask(round, secs(60))?, round);
    assert_eq!(query.read((), secs(60), |count| count.get().copied())?, Some(Some(round + 1)));
    assert!(output.iter().any(|it| it == round));
    match way {
        0 => drop(running.stop()?),
        1 => drop(running),
        2 => running.cancel_within(secs(60))?,
        _ => {
            trouble.push(())?;
            // The replay repeats the output.
            assert!(output.iter().any(|it| it == round));
            assert!(running.stop()?.restarts > 0);
        }
    }
    Ok(())
}

#[test]
fn a_thousand_lives_leave_no_thread_file_map_or_memory() -> Outcome {
    alone(|| {
        let count = |dir| fs::read_dir(dir).unwrap().count();
        let maps = || fs::read_to_string("/proc/self/maps").unwrap();
        let (dir, threads) = (scratch_dir()?, count("/proc/self/task"));
        (0..50).try_for_each(|round| live(dir.path(), round))?;
        let (files, map_count) = (count("/proc/self/fd"), maps().lines().count());
        let heap = HEAP.allocated();
        (50..1_050).try_for_each(|round| live(dir.path(), round))?;

        // A thread is listed for a moment after it has been joined.
        wait_until(|| count("/proc/self/task") == threads);
        assert_eq!(count("/proc/self/fd"), files);
        assert!(HEAP.allocated() < heap + 1_000, "{heap} bytes became {}", HEAP.allocated());
        assert!(!maps().contains(dir.path().to_str().unwrap()) && !maps().contains("io_uring"));
        // The C library keeps the stacks of a few threads.
        assert!(maps().lines().count() < map_count + 40);
        Ok(())
    })
}

#[test]
fn no_way_in_allocates_for_an_event() -> Outcome {
    const EVENTS: u64 = 20_000;
    static SEEN: AtomicU64 = AtomicU64::new(0);
    /// Batches grow until each has been full, so the steady state may take many rounds to come.
    fn check(way: &str, mut push: impl FnMut(u64)) {
        let mut round = || {
            let (before, all) = (HEAP.total_allocated(), SEEN.load(Relaxed) + EVENTS);
            (0..EVENTS).for_each(&mut push);
            wait_until(|| SEEN.load(Relaxed) == all);
            (HEAP.total_allocated() - before) as u64
        };
        assert!((0..300).any(|_| round() < EVENTS / 20), "{way}: {} bytes", round());
    }
    alone(|| {
        for options in [InputOptions::<u64>::volatile, InputOptions::new] {
            let build = |dir: &Path, workers| {
                let job = Job::new(volatile(workers).state_dir(dir).checkpoint_every(hours(1)));
                let (input, numbers) = job.input(options("numbers"));
                let sums = numbers.key_by(|n| n % 100).sum("sums", |n| *n);
                sums.for_each(|_| _ = SEEN.fetch_add(1, Relaxed));
                (job, input)
            };
            let dir = scratch_dir()?;
            let (job, input) = build(dir.path(), 2);
            let (running, mut producer) = (job.start()?, input.producer());
            check("a handle", |n| _ = input.push(n).unwrap());
            check("a producer", |n| _ = producer.push(n).unwrap());
            running.stop()?;
            let (job, input) = build(dir.path(), 1);
            let mut inline = job.inline()?;
            check("inline", |n| _ = inline.push(&input, n).unwrap());
        }
        Ok(())
    })
}

/// A field of each thread's status, for the threads of jobs.
fn of_job_threads(field: &str) -> Vec<String> {
    let threads = fs::read_dir("/proc/self/task").unwrap();
    let all = threads.filter_map(|it| fs::read_to_string(it.ok()?.path().join("status")).ok());
    let value =
        |status: String| Some(status.lines().find_map(|it| it.strip_prefix(field))?.trim().into());
    all.filter(|status| status.starts_with("Name:\tswiftrill")).filter_map(value).collect()
}

#[test]
fn four_workers_share_the_one_allowed_cpu() -> Outcome {
    alone(|| {
        let (allowed, mut only) = (sched_getaffinity(None)?, CpuSet::new());
        let cpu = (0..CpuSet::MAX_CPU).rfind(|cpu| allowed.is_set(*cpu)).unwrap();
        only.set(cpu);
        sched_setaffinity(None, &only)?;
        for config in [Config::new(), Config::new().spin_for(std::time::Duration::MAX)] {
            let job = Job::new(config.workers(4).state_dir("state").disk(SimDisk::new(0)));
            let (input, numbers) = job.input::<u64>("numbers");
            let sums = numbers.rebalance().key_by(|n| n % 64).sum("sums", |_| 1u64);
            let mut counts = sums.key_by(|_| ()).sum("count", |_| 1u64).output(1 << 16);
            let running = job.start()?;
            for round in 1..=100 {
                input.push_all((0..500).collect())?;
                assert!(counts.iter().any(|(_, count)| count == round * 500));
            }
            let cpus = of_job_threads("Cpus_allowed_list:");
            assert!(cpus.len() > 4 && cpus.iter().all(|it| *it == cpu.to_string()), "{cpus:?}");
            running.stop()?;
        }
        Ok(())
    })
}

#[test]
fn an_idle_job_sleeps_between_checkpoints_and_leaves_the_disk_alone() -> Outcome {
    alone(|| {
        let disk = SimDisk::new(0);
        let job = Job::new(volatile(2).state_dir("state").disk(disk.clone()));
        let (input, numbers) = job.input::<u64>("numbers");
        numbers.key_by(|n| *n).sum("sums", |n| *n).for_each(drop);
        let running = job.start()?;
        input.push(1)?.wait()?;
        running.checkpoint()?;
        let wait_for_sleep =
            || wait_until(|| of_job_threads("State:").iter().all(|it| it.starts_with('S')));
        let wake_ups = || {
            let counts = of_job_threads("voluntary_ctxt_switches:");
            counts.iter().map(|it| it.parse::<u64>().unwrap()).sum::<u64>()
        };
        wait_for_sleep();
        let (began, before, calls) = (Instant::now(), wake_ups(), disk.calls());
        std::thread::sleep(millis(1_500));
        wait_for_sleep();
        let (woken, most_barriers) = (wake_ups() - before, began.elapsed().as_secs() + 1);
        println!("{woken} wake-ups");
        assert!(woken <= 20 * most_barriers);
        assert_eq!(disk.calls(), calls);
        Ok(())
    })
}
