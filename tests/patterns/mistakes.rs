//! A pattern that makes no sense is refused before the job starts.

use crate::support::*;
use crate::*;
use swiftrill::ErrorKind;
use swiftrill::testing::SimDisk;

#[test]
fn an_invalid_pattern_is_refused_with_its_stage_and_the_reason() {
    let absent = || a().not_followed_by("n");
    let cases = [
        (a().next("a"), "stage `a` has the name of an earlier one"),
        (a().times(0), "stage `a` is repeated 0 times: use `optional`"),
        (a().times_or_more(0), "stage `a` is repeated 0 times"),
        (a().times(std::ops::RangeInclusive::new(3, 2)), "stage `a` has an empty range"),
        (a().times(2).one_or_more(), "stage `a` has two quantifiers"),
        (a().optional().times(2), "stage `a` needs its quantifier before `optional`"),
        (a().greedy(), "stage `a` needs a quantifier before `greedy`"),
        (a().consecutive(), "stage `a` needs a quantifier before `consecutive`"),
        (a().times(2).consecutive().allow_combinations(), "stage `a` can have `consecutive` or"),
        (a().one_or_more().allow_combinations().greedy(), "stage `a` allows combinations"),
        (a().one_or_more().greedy().next("b").optional(), "stage `b` cannot be optional"),
        (a().times(2).until(is('x')), "stage `a` needs `one_or_more` or `times_or_more`"),
        (a().one_or_more().until(is('x')).until(is('y')), "stage `a` has `until` twice"),
        (absent(), "stage `n` is a `not_followed_by` at the end, so the pattern needs `within`"),
        (absent().times(2), "stage `n` is negated, so it cannot have a quantifier"),
        (absent().optional(), "stage `n` is negated, so it cannot be optional"),
        (absent().not_next("m"), "stage `m` is a `not_next` after a `not_followed_by`"),
        (absent().not_followed_by("m"), "stage `m` is a second `not_followed_by` at the end"),
        (a().optional().not_next("n"), "stage `n` is negated, so it cannot follow an optional"),
        (a().skip_to_first("b"), "it skips to `b`, but no stage of that name takes events"),
        (absent().next("b").skip_to_last("n"), "it skips to `n`"),
        (a().within(ticks(0)), "`within` must be longer than zero"),
        (a().max_partial_matches(0), "`max_partial_matches` must be at least 1"),
    ];
    for (pattern, reason) in cases {
        let error = feed(volatile(1), [], |events| matching(events, 0, pattern)).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::InvalidJob);
        let expected = format!("invalid job: pattern `p`: {reason}");
        assert!(error.to_string().starts_with(&expected), "{error}, instead of {expected}");
    }
}

#[test]
fn a_pattern_needs_event_time() {
    assert_fails(
        feed(volatile(1), [], |events| events.key_by(|_| ()).pattern("p", a())),
        ErrorKind::InvalidJob,
        "invalid job: pattern `p` needs timestamps, but no `event_time` comes before it",
    );
}

#[test]
fn state_of_another_shape_is_refused_but_the_cap_can_change() {
    let disk = SimDisk::new(0);
    let run = |pattern| feed(durable(&disk, 1), spelled("a"), |it| matching(it, 0, pattern));
    assert!(run(a_then_b()).is_ok());
    assert_fails(
        run(a_then_b().times(2..=3).greedy().within(ticks(5)).skip_to_next()),
        ErrorKind::IncompatibleState,
        "cannot go on from the state in state: state `p.buffer` was stored as map \
         (begin(\"a\").followed_by(\"b\")), but this job declares it as map \
         (begin(\"a\").followed_by(\"b\").times(2..=3).greedy().within(5ns).skip_to_next()); \
         declare it as it was, or start it empty under a new name and name the old one in \
         `Job::keep_dormant` or `Job::drop_state`",
    );
    assert!(run(a_then_b().max_partial_matches(5)).is_ok());
}
