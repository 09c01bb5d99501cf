//! Decides whether a stored state can be read as it is declared, and migrates it if need be.
//!
//! What a migration makes is held aside until every worker has restored, and is committed with the
//! first checkpoint. A start that fails, or a crash before that, leaves the old state.

use super::StateSpec;
use super::changes::{Changes, Migration};
use super::refusal::Refusal;
use std::mem;
use swiftrill_state::{
    Address, CodecError, Inside, Progress, Record, Schema, StateId, StateInfo, group_of_encoded,
    rewrite_value,
};

/// The encoded element under which a window notes its bounds, beside the user's values.
const WINDOW_BOUNDS: &[u8] = &[0xc0];

/// All that happens to the records of one state.
pub(super) struct Conversion {
    pub name: String,
    pub from: StateId,
    to: StateId,
    keys: Option<Migration>,
    values: Vec<Migration>,
    path: &'static [Inside],
    pub is_kept: bool,
    /// The new key, the new value, and the value before the last migration.
    buffers: [Vec<u8>; 3],
}

fn describe(kind: &str, settings: &str) -> String {
    if settings.is_empty() { kind.into() } else { format!("{kind} ({settings})") }
}

impl Conversion {
    /// There is none if the records of `held` can be read as they are. `schema` is that of `spec`.
    pub fn plan(
        held: &StateInfo,
        spec: &StateSpec,
        schema: &Schema,
        changes: &Changes,
        to: StateId,
    ) -> Result<Option<Conversion>, Refusal> {
        let name = &held.name;
        if spec.kind != held.kind || spec.settings != held.settings {
            let (was, is) =
                (describe(&held.kind, &held.settings), describe(spec.kind, &spec.settings));
            let problem = format!("was stored as {was}, but this job declares it as {is}");
            return Err(Refusal::of_state(name, &problem, "declare it as it was"));
        }
        if let Some(conflict) = held.schema.element_conflict(schema) {
            let problem = format!("is a map whose type of key has changed: {conflict}");
            return Err(Refusal::of_state(name, &problem, "go back to the old type"));
        }
        let keys = held.schema.key_conflict(schema).map(|conflict| {
            let fits = |it: &&Migration| {
                let from = held.schema.key_conflict(&it.from.schema());
                from.or(it.to.schema().key_conflict(schema)).is_none()
            };
            changes.key_migrations(name).find(fits).cloned().ok_or_else(|| {
                let problem = format!("has another type of key: {conflict}");
                Refusal::of_state(name, &problem, "convert the keys with `Job::migrate_keys`")
            })
        });
        let (keys, values) = (keys.transpose()?, Self::plan_values(held, schema, changes)?);
        Ok((keys.is_some() || !values.is_empty()).then(|| Conversion {
            name: name.clone(),
            from: held.id,
            to,
            keys,
            values,
            path: spec.layout.path_to_values().unwrap_or_default(),
            is_kept: spec.is_kept,
            buffers: Default::default(),
        }))
    }

    fn plan_values(
        held: &StateInfo,
        schema: &Schema,
        changes: &Changes,
    ) -> Result<Vec<Migration>, Refusal> {
        let (name, stored, version) = (&held.name, held.version, changes.version(&held.name));
        if stored > version {
            let problem = format!("is at version {stored}, and this job knows only {version}");
            // A start in the same directory brings the newest receipts along.
            let place =
                if held.kind == StateInfo::RECEIPTS { " in a new state directory" } else { "" };
            let way_out = &format!(
                "start from a checkpoint before its migration{place}, or declare the version with \
                 `Job::state_version`"
            );
            return Err(Refusal::of_state(name, &problem, way_out));
        }
        let (mut current, mut migrations) = (held.schema.clone(), Vec::new());
        for next in (stored..version).map(|from| from + 1) {
            let Some(migration) = changes.migration(name, next) else {
                let problem = format!("is at version {stored}, and has no migration to {next}");
                return Err(Refusal::of_state(name, &problem, "add that with `Job::migrate`"));
            };
            if let Some(conflict) = current.migration_conflict(&migration.from.schema()) {
                let problem =
                    format!("is not what its migration to version {next} takes: {conflict}");
                return Err(Refusal::of_state(name, &problem, "have that take the stored type"));
            }
            current = migration.to.schema();
            migrations.push(migration.clone());
        }
        match current.value_conflict(schema) {
            None => Ok(migrations),
            Some(conflict) => Err(Refusal::of_type(name, &format!("has another type: {conflict}"))),
        }
    }

    /// A put of the old state as one of the new.
    pub fn record<'a>(&'a mut self, record: &Record<'a>) -> Result<Record<'a>, CodecError> {
        let &Record::Put { address, value, expires } = record else {
            unreachable!("only puts are live");
        };
        let is_bounds = address.namespace.is_some() && address.element == Some(WINDOW_BOUNDS);
        self.value(value, !is_bounds)?;
        let [key, value, _] = &mut self.buffers;
        let mut address = Address { state: self.to, ..address };
        if let Some(migration) = &self.keys {
            key.clear();
            (migration.convert)(address.key, key)?;
            (address.key, address.group) = (&key[..], group_of_encoded(key));
        }
        Ok(Record::Put { address, value, expires })
    }

    /// The new form of a journalled event.
    pub fn event(&mut self, event: &[u8]) -> Result<&[u8], CodecError> {
        self.value(event, true)?;
        Ok(&self.buffers[1])
    }

    /// Moves a piece of progress to the new state.
    pub fn progress(&mut self, progress: &mut Progress) -> Result<(), CodecError> {
        self.value(&progress.value, self.is_kept)?;
        progress.state = self.to;
        mem::swap(&mut progress.value, &mut self.buffers[1]);
        Ok(())
    }

    /// Leaves the new form of `bytes` in its buffer.
    fn value(&mut self, bytes: &[u8], is_users: bool) -> Result<(), CodecError> {
        let [_, value, before] = &mut self.buffers;
        bytes.clone_into(value);
        for migration in self.values.iter().filter(|_| is_users) {
            mem::swap(value, before);
            value.clear();
            rewrite_value(before, self.path, value, &*migration.convert)?;
        }
        Ok(())
    }
}
