//! What the user says about state that an earlier version of the job left.

use super::StateSpec;
use std::sync::Arc;
use swiftrill_state::{CodecError, Layout};

/// Appends the new encoding of an encoded key or value.
pub(crate) type Convert = dyn Fn(&[u8], &mut Vec<u8>) -> Result<(), CodecError> + Send + Sync;

/// A user's function from one type to another.
#[derive(Clone)]
pub(crate) struct Migration {
    pub from: Layout,
    pub to: Layout,
    pub convert: Arc<Convert>,
}

#[derive(Clone)]
pub(crate) enum Change {
    Drop,
    KeepDormant,
    /// A version of a state's values, and how to get there from the one before.
    Version(u32, Option<Migration>),
    Keys(Migration),
}

/// Each change, with the name of the state or operator that it is for.
#[derive(Clone, Default)]
pub(crate) struct Changes(pub Vec<(String, Change)>);

/// Whether `state` is `name`, or derives from it.
fn covers(name: &str, state: &str) -> bool {
    state.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

impl Changes {
    /// What becomes of an unclaimed state: the longest name that covers it decides.
    pub(super) fn fate(&self, state: &str) -> Option<&Change> {
        let fates =
            self.0.iter().filter(|(_, it)| matches!(it, Change::Drop | Change::KeepDormant));
        let fate = fates.filter(|(name, _)| covers(name, state)).max_by_key(|(name, _)| name.len());
        fate.map(|(_, change)| change)
    }

    fn versions(&self, state: &str) -> impl Iterator<Item = (u32, Option<&Migration>)> {
        self.0.iter().filter_map(move |(name, change)| match change {
            Change::Version(version, migration) if name == state => {
                Some((*version, migration.as_ref()))
            }
            _ => None,
        })
    }

    /// The version of a state's values in this job.
    pub fn version(&self, state: &str) -> u32 {
        self.versions(state).map(|(version, _)| version).max().unwrap_or(0)
    }

    pub(super) fn migration(&self, state: &str, to: u32) -> Option<&Migration> {
        self.versions(state).find(|(version, _)| *version == to)?.1
    }

    pub(super) fn key_migrations(&self, state: &str) -> impl Iterator<Item = &Migration> {
        self.0.iter().filter_map(move |(name, change)| match change {
            Change::Keys(migration) if covers(name, state) => Some(migration),
            _ => None,
        })
    }

    /// What is wrong with them whatever the state directory holds.
    pub fn mistakes(&self, declared: &[StateSpec]) -> Vec<String> {
        let mistake = |(place, (name, change)): (usize, &(String, Change))| {
            let spec = declared.iter().find(|spec| spec.name == *name);
            let mut earlier = self.0[..place].iter().filter(|it| it.0 == *name).map(|it| &it.1);
            let derived = || declared.iter().filter(|spec| covers(name, &spec.name));
            match change {
                _ if name.is_empty() || name.starts_with('.') => {
                    Some(format!("`{name}` is not the name of a state"))
                }
                Change::Drop | Change::KeepDormant if spec.is_some() => Some(format!(
                    "state `{name}` is in use, so it cannot be dropped or kept dormant: give its \
                     operator another name"
                )),
                Change::Drop | Change::KeepDormant => earlier
                    .any(|it| matches!(it, Change::Drop | Change::KeepDormant))
                    .then(|| format!("state `{name}` is dropped or kept dormant twice")),
                Change::Version(0, _) => {
                    Some(format!("the versions of state `{name}` must begin at 1"))
                }
                Change::Version(..) if spec.and_then(|it| it.layout.path_to_values()).is_none() => {
                    let with_values = derived().filter(|it| it.layout.path_to_values().is_some());
                    let names: Vec<_> = with_values.map(|it| format!("`{}`", it.name)).collect();
                    let hint = if names.is_empty() { "" } else { ": it has " };
                    Some(format!(
                        "it has no state `{name}` with values to migrate{hint}{}",
                        names.join(", ")
                    ))
                }
                Change::Version(version, _) => earlier
                    .any(|it| matches!(it, Change::Version(other, _) if other == version))
                    .then(|| format!("state `{name}` has version {version} twice")),
                Change::Keys(_) => (!derived().any(|spec| spec.layout.is_keyed()))
                    .then(|| format!("it has no state `{name}` with keys to migrate")),
            }
        };
        self.0.iter().enumerate().filter_map(mistake).collect()
    }
}
