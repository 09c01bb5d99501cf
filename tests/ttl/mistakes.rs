//! A TTL that could not work is an error before the job starts.

use crate::support::*;
use swiftrill::*;

#[track_caller]
fn check<U>(message: &str, build: impl FnOnce(Keyed<(), i64>, StateTtl) -> U) {
    let ttl = StateTtl::processing_time(secs(1));
    let outcome =
        finish(volatile(1), |job| build(in_order(job.iter("times", [1])).key_by(|_| ()), ttl));
    let error = outcome.err().expect(message).to_string();
    assert!(error.contains(message), "{error}");
}

fn keep<S: State>(keyed: Keyed<(), i64>) -> Stream<()> {
    keyed.process_fn("keep", |_, _: &mut S, _| Ok(()))
}

#[test]
fn a_ttl_and_an_expiring_state_need_each_other() {
    type Plain = ValueState<u8>;
    check("state `keep.state` is `Expiring`, but has no `state_ttl`", |it, _| {
        keep::<Expiring<Plain>>(it)
    });
    check("`keep` has a TTL, but no `Expiring` state", |it, ttl| keep::<Plain>(it.state_ttl(ttl)));
    check("`keep` has a TTL for `other`, but no such `Expiring` state", |it, ttl| {
        keep::<Expiring<Plain>>(it.state_ttl(ttl).state_ttl_of("other", ttl))
    });
}

#[test]
fn an_operator_that_takes_no_ttl_does_not_ignore_one() {
    let message = "the TTL after `times` is for an operator that takes none";
    check(message, |it, ttl| {
        it.state_ttl(ttl).window(Tumbling::of(secs(1))).aggregate("w", count())
    });
    check(message, |it, ttl| {
        it.state_ttl(ttl).window(Session::with_gap(secs(1))).aggregate("w", count())
    });
    check(message, |it, ttl| it.state_ttl(ttl).count_window(2).aggregate("w", count()));
    check(message, |it, ttl| it.state_ttl(ttl).deduplicate("once", secs(1)));
}

#[test]
fn a_ttl_is_above_zero_and_in_a_time_that_the_stream_has() {
    check("the TTL of state `sum` must be above zero", |it, _| {
        it.state_ttl(StateTtl::processing_time(secs(0))).sum("sum", |n| *n)
    });
    let untimed = finish(volatile(1), |job| {
        job.iter("ones", [1])
            .key_by(|_| ())
            .state_ttl(StateTtl::event_time(secs(1)))
            .sum("sum", |n| *n)
    });
    let error = untimed.err().unwrap().to_string();
    assert!(error.contains("is in event time, but no `event_time` comes before it"), "{error}");
}

#[derive(Clone)]
struct Forgetful;

impl BroadcastProcess<u8, u8> for Forgetful {
    type Shared = Expiring<ValueState<u8>>;
    type Output = ();

    fn on_broadcast(
        &mut self,
        _: u8,
        _: &mut Self::Shared,
        _: &mut Context<'_, (), ()>,
    ) -> Outcome {
        Ok(())
    }

    fn on_record(&mut self, _: u8, _: &Self::Shared, _: &mut Context<'_, (), ()>) -> Outcome {
        Ok(())
    }
}

#[test]
fn broadcast_state_does_not_expire() {
    let outcome = finish(volatile(1), |job| {
        job.iter("main", [1]).process_with("rules", job.iter("side", [1]).broadcast(), Forgetful)
    });
    let message = "invalid job: the broadcast state of `rules` cannot be `Expiring`";
    assert_fails(outcome, ErrorKind::InvalidJob, message);
}
