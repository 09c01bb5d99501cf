//! Describes a job's nodes as the operators that its metrics show.

use super::process::is_timers;
use crate::checkpoint::StateSpec;
use crate::metrics::{OperatorKind, Outline, State};
use crate::operators::ttl::STAMPS_KIND;
use crate::runtime::{ChainId, Node};

const SINKS: [&str; 4] = ["for_each", "try_for_each", "print", "output"];

/// Also tells each node which operator it is. The two halves of an exchange are one.
pub(super) fn outline(nodes: &mut [Node], root: impl Fn(ChainId) -> ChainId) -> Vec<Outline> {
    let (mut outlines, mut chains) = (Vec::<Outline>::new(), Vec::new());
    for node in nodes {
        match outlines.last_mut().filter(|_| node.gate_of.is_some()) {
            Some(sender) => {
                sender.kind = OperatorKind::Exchange;
                // One that pre-aggregates is labelled as its window, whose name that is.
                if method(&sender.label).is_none() {
                    sender.name = "key_by".into();
                }
            }
            None => {
                let root = root(node.chain);
                let chain = chains.iter().position(|it| *it == root).unwrap_or_else(|| {
                    chains.push(root);
                    chains.len() - 1
                });
                outlines.push(describe(node, chain));
            }
        }
        node.operator = outlines.len() - 1;
    }
    outlines
}

fn method(label: &str) -> Option<&str> {
    Some(label.strip_prefix("the ")?.split_once(" after `")?.0)
}

/// A label is either ``the method after `origin` `` or ``what `name` ``.
fn describe(Node { label, states, is_live, .. }: &Node, chain: usize) -> Outline {
    let named = label.split_once(" `").map(|(what, it)| (what, it.strip_suffix('`').unwrap_or(it)));
    let (what, name) = method(label).map(|it| (it, it)).or(named).unwrap_or((label, label));
    let kind = match what {
        "source" => OperatorKind::Source,
        "event_time" | "ingestion_time" => OperatorKind::EventTime,
        _ if what == "sink" || SINKS.contains(&what) => OperatorKind::Sink,
        _ if states.is_empty() => OperatorKind::Transform,
        _ => OperatorKind::Stateful,
    };
    let state = state_of(states).filter(|_| kind == OperatorKind::Stateful);
    Outline { name: name.into(), label: label.to_string(), kind, chain, is_live: *is_live, state }
}

/// Names the first part that has no TTL, if there is one.
fn state_of(states: &[StateSpec]) -> Option<State> {
    let is_part = |it: &&StateSpec| !it.is_kept && !is_timers(it) && it.kind != STAMPS_KIND;
    let has_ttl = |part: &&StateSpec| {
        states.iter().any(|it| it.name.rsplit_once('.') == Some((&part.name, STAMPS_KIND)))
    };
    let lasting = states.iter().filter(is_part).find(|it| !has_ttl(it));
    let named = lasting.or(states.iter().find(|it| !it.is_kept))?;
    Some(State { name: named.name.clone(), expires: lasting.is_none() })
}
