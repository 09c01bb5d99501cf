//! The job's states by name, matched against those of the checkpoint that it restores.

use crate::error::{Error, ErrorKind, Result};
use swiftrill_state::{StateId, StateInfo};

/// A state that an operator declares.
#[derive(Clone)]
pub(crate) struct StateSpec {
    pub name: String,
    pub kind: &'static str,
    /// Whatever else gives the stored bytes their meaning, such as a window size.
    pub settings: String,
}

impl StateSpec {
    pub fn new(name: impl Into<String>, kind: &'static str) -> Self {
        StateSpec { name: name.into(), kind, settings: String::new() }
    }
}

pub(crate) struct Catalog(Vec<StateInfo>);

impl Catalog {
    /// The job's own counters, under a name that no user can give.
    pub const TOTALS: StateId = StateId(0);
    const TOTALS_NAME: &str = ".totals";

    /// Stored states keep their ids. A new one starts empty; one that nothing declares any more,
    /// or that has changed its meaning, is an error.
    pub(super) fn reconcile(declared: &[StateSpec], stored: &[StateInfo]) -> Result<Catalog> {
        let totals = StateSpec::new(Self::TOTALS_NAME, "counters");
        let declared = || std::iter::once(&totals).chain(declared);
        for held in stored {
            let name = &held.name;
            let problem = match declared().find(|spec| spec.name == *name) {
                None => format!("it holds state `{name}`, which no operator of this job claims"),
                Some(spec) if spec.kind != held.kind || spec.settings != held.settings => format!(
                    "state `{name}` was stored as {}, but this job declares it as {}",
                    describe(&held.kind, &held.settings),
                    describe(spec.kind, &spec.settings),
                ),
                Some(_) => continue,
            };
            return Err(Error::new(ErrorKind::IncompatibleState, problem));
        }
        let mut states = stored.to_vec();
        for spec in declared().filter(|spec| stored.iter().all(|held| held.name != spec.name)) {
            let id = StateId(states.iter().map(|state| state.id.0 + 1).max().unwrap_or(0));
            let StateSpec { name, kind, settings } = spec.clone();
            states.push(StateInfo { id, name, kind: kind.into(), settings });
        }
        Ok(Catalog(states))
    }

    pub(super) fn states(&self) -> &[StateInfo] {
        &self.0
    }

    pub fn id(&self, name: &str) -> StateId {
        self.0.iter().find(|state| state.name == name).expect("the state was declared").id
    }

    pub fn name(&self, id: StateId) -> &str {
        self.0.iter().find(|state| state.id == id).map_or("?", |state| &state.name)
    }
}

fn describe(kind: &str, settings: &str) -> String {
    if settings.is_empty() { kind.into() } else { format!("{kind} ({settings})") }
}
