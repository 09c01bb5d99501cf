//! The errors for what is not there. Each says what is.

use super::StoredState;
use crate::error::{Error, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use swiftrill_state::{Archive, Disk};

/// How many names a message lists.
const MOST_NAMES: usize = 12;
const MOST_STATES: usize = 100;
/// How many entries of a directory are searched for checkpoints.
const MOST_SEARCHED: usize = 500;

fn not_found(message: String) -> Error {
    Error::new(ErrorKind::NotFound, message)
}

fn listed(mut names: Vec<String>, most: usize) -> String {
    let more = names.len().saturating_sub(most);
    names.truncate(most);
    names.extend((more > 0).then(|| format!("and {more} more")));
    if names.is_empty() { "nothing".into() } else { names.join(", ") }
}

pub(super) fn state(name: &str, states: &[&StoredState]) -> Error {
    let named = states.iter().filter(|it| !it.name().starts_with('.'));
    let names = listed(named.map(|it| format!("{it:?}")).collect(), MOST_STATES);
    not_found(format!("there is no state {name:?}; the states are {names}"))
}

/// `wanted` follows the words "no checkpoint".
pub(super) fn checkpoint(dir: &Path, wanted: &str, ids: &[u64]) -> Error {
    let runs = ids.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first} to {last}"),
        _ => run[0].to_string(),
    });
    not_found(format!(
        "{dir:?} has no checkpoint {wanted}; it has {}",
        listed(runs.collect(), usize::MAX)
    ))
}

pub(super) fn first_checkpoint(dir: &Path) -> Error {
    not_found(format!("{dir:?} has no checkpoint, only events, which `swiftrill journal` shows"))
}

/// Fails if there is no way forward from one checkpoint to the other.
pub(super) fn order(from: u64, to: u64) -> Result<(), Error> {
    let backwards = || not_found(format!("checkpoint {from} comes after {to}; swap them"));
    (from <= to).then_some(()).ok_or_else(backwards)
}

/// For a path with no checkpoint. It describes the nearest directory that exists.
pub(super) fn directory(disk: &Arc<dyn Disk>, path: &Path) -> Error {
    let nearest = path.ancestors().find_map(|dir| {
        let shown = if dir.as_os_str().is_empty() { Path::new(".") } else { dir };
        Some((dir, shown, disk.list(shown).ok()?))
    });
    let Some((dir, shown, mut names)) = nearest else {
        return not_found(format!("{path:?} is not a directory"));
    };
    names.sort();
    let problem = match dir == path {
        true => format!("{path:?} has no checkpoint; it holds"),
        false => format!("{path:?} is not a directory; {shown:?} holds"),
    };
    let has_state = |dir: &Path| Archive::new(Arc::clone(disk), dir).ids().is_ok();
    let within = names.iter().take(MOST_SEARCHED).map(|name| dir.join(name));
    let candidates = within.chain([shown.into()]).filter(|it| has_state(it));
    let candidates: Vec<_> = candidates.map(|it| format!("{it:?}")).collect();
    let hint = match candidates.is_empty() {
        true => String::new(),
        false => format!("; there are checkpoints in {}", listed(candidates, MOST_NAMES)),
    };
    let names = listed(names.iter().map(|name| format!("{name:?}")).collect(), MOST_NAMES);
    not_found(format!("{problem} {names}{hint}"))
}
