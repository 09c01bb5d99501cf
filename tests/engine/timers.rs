//! Timers that are deleted in bulk, and timers that never run out.

use crate::support::*;
use swiftrill::{Context, ErrorKind, KeyedProcess, Timers, hours};

/// Even numbers set a timer a day ahead, and odd ones delete their key's.
#[derive(Clone)]
struct Timeout;

impl KeyedProcess<i64, i64> for Timeout {
    type State = Timers;
    type Output = i64;

    fn on_record(
        &mut self,
        n: i64,
        timers: &mut Timers,
        cx: &mut Context<'_, i64, i64>,
    ) -> Outcome {
        match n % 2 {
            0 => timers.register(at(cx.time().as_nanos() / 7) + hours(24)),
            _ => timers.clear(),
        }
        Ok(())
    }

    fn on_timer(&mut self, _: &mut Timers, cx: &mut Context<'_, i64, i64>) -> Outcome {
        cx.emit(*cx.key());
        Ok(())
    }
}

#[test]
fn live_timers_survive_the_sweeping_away_of_deleted_ones() -> Outcome {
    let fired = finish(volatile(2), |job| {
        let numbers = job.iter("numbers", 0..100_000).filter(|n| n % 202 != 1);
        in_order(numbers).key_by(|n| n / 2).process("timeout", Timeout).collect()
    })?;
    assert_eq!(sorted(fired.take()), Vec::from_iter((0..50_000).step_by(101)));
    Ok(())
}

#[derive(Clone)]
struct Heartbeat;

impl KeyedProcess<(), i64> for Heartbeat {
    type State = Timers;
    type Output = ();

    fn on_record(&mut self, _: i64, timers: &mut Timers, cx: &mut Context<'_, (), ()>) -> Outcome {
        self.on_timer(timers, cx)
    }

    fn on_timer(&mut self, timers: &mut Timers, cx: &mut Context<'_, (), ()>) -> Outcome {
        timers.register(cx.time() + ticks(10));
        Ok(())
    }
}

#[test]
fn timers_that_renew_for_ever_fail_the_job_rather_than_hang_it() {
    let outcome = finish(volatile(1), |job| {
        in_order(job.iter("times", [0])).key_by(|_| ()).process("beat", Heartbeat).for_each(drop)
    });
    let message = "operator `beat` failed: its timers keep setting new ones after the end of \
                   input; set none once the watermark is `Timestamp::MAX`";
    assert_fails(outcome, ErrorKind::Operator, message);
}
