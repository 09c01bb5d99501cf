//! An event that kills the process, in every replay too, does not lock the service out.

use crate::process::{passes, role, this_test};
use crate::support::*;
use std::os::unix::process::ExitStatusExt;
use std::sync::Barrier;
use swiftrill::{Config, Job, hours, secs};

const EVENTS: u64 = 5_000;
const POISON: u64 = 3_210;
const SIGABRT: i32 = 6;

/// The first run pushes all the events. Each later one prints their count and sum, or whom it blames.
fn serve(config: Config, is_first: bool) -> Outcome {
    static ALL_DURABLE: Barrier = Barrier::new(2);
    let job = Job::new(config);
    let (input, numbers) = job.input::<u64>("numbers");
    let checked = numbers.key_by(|n| n % 7).process_fn(
        "check",
        move |n, _: &mut swiftrill::ValueState<()>, cx| {
            if n == POISON {
                is_first.then(|| ALL_DURABLE.wait());
                std::process::abort();
            }
            cx.emit(n);
            Ok(())
        },
    );
    let totals = checked
        .key_by(|_| ())
        .aggregate("totals", (swiftrill::count(), swiftrill::sum(|n: &u64| *n)));
    let totals = totals.query::<(), (u64, u64)>();
    let running = match job.start() {
        Ok(running) => running,
        Err(error) => {
            println!("blamed {:?}: {error}", error.event());
            return Ok(());
        }
    };
    if is_first {
        input.push_all((0..1_000).collect())?;
        running.checkpoint()?;
        input.push_all((1_000..EVENTS).collect())?.wait()?;
        ALL_DURABLE.wait();
    }
    running.watch().wait_until_ready()?;
    running.checkpoint()?;
    println!("totals {:?}", totals.get((), secs(60))?);
    Ok(running.stop().map(drop)?)
}

#[test]
fn a_start_names_the_event_and_the_service_runs_once_that_is_set_aside() -> Outcome {
    let config = |dir: &std::path::Path| volatile(2).state_dir(dir).checkpoint_every(hours(1));
    if let Some(role) = role() {
        return serve(config("state".as_ref()), role == "first");
    }
    let dir = tempfile::tempdir()?;
    let child = |role| {
        let mut command = this_test(&["sh", "-c", r#"ulimit -c 0 && exec "$@""#, "sh"], role);
        command.current_dir(&dir);
        command
    };
    let dies = |role| assert_eq!(child(role).output().unwrap().status.signal(), Some(SIGABRT));
    let blames = || {
        let printed = passes(&mut child("later"));
        assert!(printed.contains(&format!("blamed Some({POISON})")), "{printed}");
        assert!(printed.contains("input `numbers`"), "{printed}");
    };
    // Live, then among other events, and then twice alone.
    ["first", "later", "later", "later"].into_iter().for_each(dies);
    blames();
    // The next start tries again, since its code may have been mended.
    dies("later");
    blames();

    config(&dir.path().join("state")).set_aside(POISON)?;
    let totals = (EVENTS - 1, (0..EVENTS).sum::<u64>() - POISON);
    for _ in 0..2 {
        let printed = passes(&mut child("later"));
        assert!(printed.contains(&format!("totals Some({totals:?})")), "{printed}");
    }
    Ok(())
}
