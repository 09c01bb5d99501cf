//! Finds state of a live job that nothing expires, and that has not begun to level off.

use super::wording::{bytes, quoted, span};
use super::{Diagnosis, Fault};
use crate::metrics::{Figures, History, Operator, Size, Snapshot};
use crate::time::secs;
use std::time::Duration;

/// Any state grows while a job warms up.
const SHORTEST: Duration = secs(300);
const LEAST_KEYS: u64 = 1000;
const LEAST_BYTES: u64 = 1_000_000;
/// Growth goes on if its latest rate is at least this share of its mean rate.
const UNABATED: f64 = 0.6;
/// The latest rate is over at least this long.
const LATELY: Duration = secs(60);

pub(super) fn find<'a>(now: &'a Snapshot, history: &'a History) -> impl Iterator<Item = Diagnosis> {
    now.operators.iter().filter(|it| it.is_live).filter_map(|it| of(it, now.uptime, history))
}

fn of(operator: &Operator, uptime: Duration, history: &History) -> Option<Diagnosis> {
    let state = operator.state.as_ref().filter(|state| !state.expires)?;
    // Timers that have yet to fire may be what clears it.
    let Figures { keys, timers_pending, timers_fired, .. } = operator.total;
    if timers_fired == 0 && timers_pending > keys / 2 {
        return None;
    }
    let aged =
        |(at, sizes): &(Duration, Vec<Size>)| (uptime.saturating_sub(*at), sizes[operator.id]);
    let (now, past) = (Size::of(operator), history.sizes().map(aged).collect::<Vec<_>>());
    let (age, oldest) = *past.first().filter(|(age, _)| *age >= SHORTEST)?;
    let (latest_age, latest) = *past.iter().rfind(|(age, _)| *age >= LATELY)?;
    let growth = |measure: fn(&Size) -> u64, least: u64| {
        let since = |then: &Size| measure(&now).saturating_sub(measure(then));
        let is_steady = past.iter().map(|(_, size)| measure(size)).is_sorted();
        let expected = since(&oldest) as f64 * latest_age.div_duration_f64(age);
        let goes_on = latest_age < age && since(&latest) as f64 >= UNABATED * expected;
        Some(since(&oldest)).filter(|grown| *grown >= least && is_steady && goes_on)
    };
    let by_keys = growth(|it| it.keys, LEAST_KEYS).map(|it| format!("{it} keys"));
    let grown = by_keys.or_else(|| growth(|it| it.memory_bytes, LEAST_BYTES).map(bytes))?;
    let problem = format!(
        "State {} has no TTL and keeps growing: by {grown} in the last {}, to {} keys and {} of memory.",
        quoted(&state.name),
        span(age),
        now.keys,
        bytes(now.memory_bytes),
    );
    let remedy = "Give it one with `state_ttl`, and in a process function mark it `Expiring`. Or \
                  clear the state of a key that is done with.";
    Some(Diagnosis::new(Fault::GrowingState, problem, remedy).of(operator.id))
}
