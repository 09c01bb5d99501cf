//! The job's states by name, matched against those of the checkpoint that it restores.
//!
//! An entry is never removed, so no id is used twice. A migration writes its records under a new
//! id and drops the old one, which is why it cannot be applied twice.

use super::changes::{Change, Changes};
use super::migration::Conversion;
use super::refusal::Refusal;
use crate::operators::ttl::STAMPS_KIND;
use swiftrill_state::{Layout, Schema, StateId, StateInfo};

/// A state that an operator declares.
#[derive(Clone)]
pub(crate) struct StateSpec {
    pub name: String,
    pub kind: &'static str,
    /// Whatever else gives the stored bytes their meaning, such as a window size.
    pub settings: String,
    pub layout: Layout,
    /// Whether its values are in the manifest, and not in the log.
    pub is_kept: bool,
}

impl StateSpec {
    pub fn new(name: impl Into<String>, kind: &'static str, layout: Layout) -> Self {
        StateSpec { name: name.into(), kind, settings: String::new(), layout, is_kept: false }
    }

    /// A state whose values are given to [`Snapshot::keep`](super::Snapshot::keep).
    pub fn kept(name: impl Into<String>, kind: &'static str, layout: Layout) -> Self {
        StateSpec { is_kept: true, ..Self::new(name, kind, layout) }
    }

    /// Whether `held` has the times of this state's last refreshes.
    fn is_dated_by(&self, held: &StateInfo) -> bool {
        held.kind == STAMPS_KIND && held.name.rsplit_once('.') == Some((&self.name, STAMPS_KIND))
    }
}

#[derive(Default)]
pub(crate) struct Catalog {
    states: Vec<StateInfo>,
}

impl Catalog {
    /// The job's own counters, under a name that no user can give.
    pub const TOTALS: StateId = StateId(0);
    const TOTALS_NAME: &str = ".totals";

    fn totals() -> StateSpec {
        StateSpec::kept(Self::TOTALS_NAME, "counters", Layout::default())
    }

    /// For a job that stores nothing, and so needs no schemas.
    pub fn volatile(declared: &[StateSpec]) -> Catalog {
        let mut catalog = Catalog::default();
        for spec in [Self::totals()].iter().chain(declared) {
            catalog.add(spec, 0, Schema::default());
        }
        catalog
    }

    /// Stored states keep their ids, unless they are migrated. A new one starts empty.
    ///
    /// `later_sinks` need no claim, or a job could not go back to a checkpoint that it wrote.
    pub(super) fn reconcile(
        declared: &[StateSpec],
        stored: &[StateInfo],
        later_sinks: &[StateId],
        changes: &Changes,
    ) -> Result<(Catalog, Vec<Conversion>), Refusal> {
        // Tables are indexed by id, and new ids follow on.
        if (0..).zip(stored).any(|(place, held)| held.id.0 != place) {
            return Err(Refusal::of_job("its states are not numbered as a job numbers them"));
        }
        let totals = [Self::totals()];
        let declared = || totals.iter().chain(declared);
        let mut catalog = Catalog { states: stored.to_vec() };
        let mut unclaimed = Vec::new();
        for held in stored.iter().filter(|held| held.kind != StateInfo::DROPPED) {
            let is_claimed = declared().any(|spec| spec.name == held.name);
            catalog.states[held.id.0 as usize].is_dormant = !is_claimed;
            match changes.fate(&held.name) {
                _ if is_claimed => {}
                Some(Change::Drop) => catalog.drop_state(held.id),
                Some(_) if declared().any(|spec| spec.is_dated_by(held)) => {
                    return Err(Refusal::dormant_stamps(&held.name));
                }
                Some(_) => {}
                None if later_sinks.contains(&held.id) => catalog.drop_state(held.id),
                None => unclaimed.push(&held.name[..]),
            }
        }
        let mut conversions = Vec::new();
        for spec in declared() {
            let (version, schema) = (changes.version(&spec.name), spec.layout.schema());
            let Some(held) = stored.iter().find(|held| held.name == spec.name) else {
                catalog.add(spec, version, schema);
                continue;
            };
            let new_id = StateId(catalog.states.len() as u32);
            match Conversion::plan(held, spec, &schema, changes, new_id)? {
                Some(conversion) => {
                    catalog.drop_state(held.id);
                    catalog.add(spec, version, schema);
                    conversions.push(conversion);
                }
                None => catalog.states[held.id.0 as usize].schema = schema,
            }
        }
        // Last, since an operator that has changed may also have lost a state.
        if !unclaimed.is_empty() {
            return Err(Refusal::unclaimed(&unclaimed));
        }
        Ok((catalog, conversions))
    }

    pub fn add(&mut self, spec: &StateSpec, version: u32, schema: Schema) {
        let (id, StateSpec { name, kind, settings, .. }) = (self.states.len() as u32, spec.clone());
        self.states.push(StateInfo {
            id: StateId(id),
            name,
            kind: kind.into(),
            settings,
            version,
            schema,
            is_dormant: false,
        });
    }

    fn drop_state(&mut self, id: StateId) {
        let kind = StateInfo::DROPPED.into();
        self.states[id.0 as usize] = StateInfo { id, kind, ..StateInfo::default() };
    }

    pub fn states(&self) -> &[StateInfo] {
        &self.states
    }

    pub(super) fn is_dormant(&self, id: StateId) -> bool {
        self.states.get(id.0 as usize).is_some_and(|state| state.is_dormant)
    }

    pub fn id(&self, name: &str) -> StateId {
        self.states.iter().find(|state| state.name == name).expect("the state was declared").id
    }

    pub fn name(&self, id: StateId) -> &str {
        self.states.get(id.0 as usize).map_or("?", |state| &state.name)
    }
}
