//! State that grows for good is named, and no other.

use crate::rig::{Outcome, assert_healthy, figures, job, live, only};
use swiftrill::metrics::{Fault, Metrics};
use swiftrill::{Config, Context, Job, KeyedProcess, ProcessingTimers, StateTtl, ValueState, secs};

/// Runs a sum for twenty minutes, with 10 records a second and these keys.
fn summing(ttl: Option<StateTtl>, key: fn(&i64) -> i64) -> Outcome<Metrics> {
    let (job, clock) = job(Config::new());
    let (input, numbers) = job.volatile_input::<i64>("numbers");
    drop(
        ttl.into_iter().fold(numbers.key_by(key), |it, ttl| it.state_ttl(ttl)).sum("sums", |n| *n),
    );
    let mut simulation = job.simulate(0)?;
    live(&mut simulation, &clock, 0..1200, |second| {
        Ok(input.push_all((10 * second..10 * second + 10).collect()).map(drop)?)
    })?;
    Ok(simulation.metrics())
}

#[test]
fn state_that_grows_with_no_ttl_is_named() -> Outcome {
    let diagnosis = only(&summing(None, |n| *n)?, Fault::GrowingState);
    let expected =
        "State `sums` has no TTL and keeps growing: by 6000 keys in the last 10 min, to 12000 keys";
    assert!(diagnosis.problem.starts_with(expected), "{diagnosis}");
    assert!(diagnosis.remedy.contains("`state_ttl`"));
    Ok(())
}

#[test]
fn state_that_has_a_ttl_or_has_levelled_off_is_no_fault() -> Outcome {
    assert_healthy(&summing(Some(StateTtl::processing_time(secs(86_400))), |n| *n)?);
    assert_healthy(&summing(None, |n| n % 10_000)?);
    Ok(())
}

#[derive(Clone)]
struct ForADay;

impl KeyedProcess<i64, i64> for ForADay {
    type State = (ValueState<i64>, ProcessingTimers);
    type Output = ();
    const STATE_NAMES: &[&str] = &["last", "timers"];

    fn on_record(
        &mut self,
        record: i64,
        (last, timers): &mut Self::State,
        cx: &mut Context<'_, i64, ()>,
    ) -> Outcome {
        last.set(record);
        timers.register(cx.now() + secs(86_400));
        Ok(())
    }
}

#[test]
fn state_that_waits_for_its_first_timer_is_no_fault() -> Outcome {
    let (job, clock) = job(Config::new());
    let (input, numbers) = job.volatile_input::<i64>("numbers");
    drop(numbers.key_by(|n| *n).process("cards", ForADay));
    let mut simulation = job.simulate(0)?;
    live(&mut simulation, &clock, 0..600, |second| {
        Ok(input.push_all((10 * second..10 * second + 10).collect()).map(drop)?)
    })?;
    assert_eq!(figures(&simulation.metrics(), "cards").keys, 6000);
    assert_healthy(&simulation.metrics());
    Ok(())
}

#[test]
fn keys_that_have_lost_their_state_do_not_count() -> Outcome {
    let job = Job::new(Config::new());
    let (input, numbers) = job.volatile_input::<(u64, bool)>("numbers");
    let track = |(_, opens), state: &mut ValueState<()>, _: &mut Context<'_, u64, ()>| {
        if opens {
            state.set(())
        } else {
            state.clear()
        }
        Ok(())
    };
    drop(numbers.key_by(|it| it.0).process_fn("open", track));
    let mut inline = job.inline()?;
    // It is never at rest for long enough to free their entries.
    for (keys, opens) in [(0..5000, true), (1000..5000, false)] {
        input.push_all(keys.map(|key| (key, opens)).collect())?;
        inline.poll()?;
    }
    assert_eq!(figures(&inline.metrics(), "open").keys, 1000);
    Ok(())
}
