//! Finds a worker to which an exchange sends more than it can take, while others have time.

use super::recent::{Load, Recent, most};
use super::wording::{label, percent};
use super::{Diagnosis, Fault};
use crate::metrics::{HotKey, Operator, OperatorKind};

const OVERLOADED: f64 = 0.7;
/// It gets this many times the records of the average other worker.
const UNEVEN: f64 = 1.5;
/// The others are at most this busy, compared to it.
const RESTED: f64 = 0.75;

pub(super) fn find<'a>(recent: &'a Recent<'a>) -> impl Iterator<Item = Diagnosis> {
    let exchanges = recent.now.operators.iter().filter(|it| it.kind == OperatorKind::Exchange);
    exchanges.filter_map(|exchange| behind(exchange, recent))
}

fn behind(exchange: &Operator, recent: &Recent<'_>) -> Option<Diagnosis> {
    let receiver = recent.now.operators.iter().find(|it| it.inputs.contains(&exchange.id))?;
    let receives = |it: &Load| receiver.instances.iter().any(|own| own.worker == it.worker);
    let loads: Vec<_> = recent.loads_of(exchange).filter(receives).collect();
    let Load { worker, records_out: received, .. } =
        *most(loads.iter(), |it| it.records_out as f64)?;
    let others = || loads.iter().filter(|it| it.worker != worker);
    let mean = |sum: f64| sum / others().count().max(1) as f64;
    let elsewhere: u64 = others().map(|it| it.records_out).sum();
    let busy = recent.busy_share(worker);
    let others_busy = mean(others().map(|it| recent.busy_share(it.worker)).sum());
    let in_chain = recent.loads_on(worker).filter(|it| it.operator.chain == receiver.chain);
    let is_skewed = loads.len() > 1
        && received as f64 > UNEVEN * mean(elsewhere as f64)
        && busy >= OVERLOADED
        && others_busy <= RESTED * busy
        && in_chain.map(|it| it.busy).sum::<f64>() >= busy / 2.0;
    if !is_skewed {
        return None;
    }
    let hot_keys = &exchange.instances.iter().find(|it| it.worker == worker)?.hot_keys;
    let (keys, remedy) = explain(hot_keys, elsewhere == 0);
    let problem = format!(
        "Worker {worker} is overloaded: it has been busy for {} of {} and the others for {}, since \
         it gets {} of the records of {}.{keys}",
        percent(busy),
        recent.period(),
        percent(others_busy),
        percent(received as f64 / (received + elsewhere) as f64),
        label(receiver),
    );
    Some(Diagnosis::new(Fault::Skew, problem, remedy).of(receiver.id).on(worker))
}

/// A sentence about the keys, if there is any to name, and the remedy.
fn explain(hot_keys: &[HotKey], gets_all: bool) -> (String, &'static str) {
    let each =
        hot_keys.iter().map(|it| format!("{} ({} of its records)", it.key, percent(it.share)));
    let listed = each.collect::<Vec<_>>().join(", ");
    let split = "A key stays on one worker, however many there are. Split the key by a second field \
                 and combine the parts afterwards, or use a tumbling or sliding window with an \
                 order-free aggregate, which is combined before the exchange.";
    match hot_keys {
        [] => (
            String::new(),
            "Spread the records evenly, with `rebalance` or a key that has more values.",
        ),
        // That is how the key `()` prints.
        [only] if gets_all && only.key == "null" => (
            " They have no key, as with `window_all`.".into(),
            "Aggregate them by some key first, so that only the results meet on one worker.",
        ),
        [_] => (format!(" Its hot key is {listed}."), split),
        _ => (format!(" Its hot keys are {listed}."), split),
    }
}
