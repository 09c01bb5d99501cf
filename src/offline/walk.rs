//! Takes each key's entries through a series of checkpoints. Every read is one of these walks.
//!
//! States are matched by name and kind, never by id, so the checkpoints may be of different jobs.

use super::assemble::{Entries, Place};
use super::{Change, Checkpoint, Entry, Select, StoredState, storage};
use crate::error::{Error, Result};
use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use swiftrill_state::{Datum, Lifetime, Meter, Route, Shape, Step, Sweep};

/// About how much of a walk's time goes to reading and sorting.
const READING_SHARE: f64 = 0.25;

pub(super) struct Walk<'a> {
    sweep: Sweep,
    checkpoints: Vec<&'a Checkpoint>,
    /// For each step, the state that each part is there.
    states: Vec<Arc<[Option<&'a StoredState>]>>,
    /// Whether each part is selected. Others may be read for the bounds of their windows.
    shown: Vec<bool>,
    meter: Meter<'a>,
}

/// One key's entries in one unit, before and after a step that may have changed them.
pub(super) struct Turn<'a> {
    step: usize,
    key: &'a [u8],
    before: &'a Entries,
    after: &'a Entries,
}

/// A change as bytes.
pub(super) struct Difference<'a> {
    pub step: usize,
    pub key: &'a [u8],
    pub place: Place,
    pub values: [Option<&'a [u8]>; 2],
}

/// Lets a sweep's own errors be told as offline ones.
struct Failure(Error);

impl From<swiftrill_state::Error> for Failure {
    fn from(error: swiftrill_state::Error) -> Self {
        Failure(storage(error))
    }
}

impl<'a> Walk<'a> {
    /// With `only_changed`, it may leave out entries of the first checkpoint that never change.
    pub fn new(
        checkpoints: Vec<&'a Checkpoint>,
        select: &Select,
        only_changed: bool,
        meter: Meter<'a>,
    ) -> Result<Self> {
        let alike =
            || checkpoints.chunk_by(|a, b| Arc::ptr_eq(&a.overview.states, &b.overview.states));
        let identity = |it: &'a StoredState| (it.name(), it.kind());
        let all = alike().flat_map(|run| run[0].overview.states());
        let parts: BTreeMap<_, _> = all.map(|it| (identity(it), it)).collect();
        let parts: Vec<&StoredState> = parts.into_values().collect();
        let shown = select.marks(&parts)?;
        let route = |(part, state): (usize, &&StoredState)| {
            let is_of_unit = |it: &&StoredState| it.unit() == state.unit();
            parts.iter().zip(&shown).find(|(it, is_shown)| **is_shown && is_of_unit(it))?;
            let unit = parts.iter().position(is_of_unit)? as u32;
            let (is_keyless, is_kept) = (state.is_keyless(), state.is_kept());
            Some(Route { part: part as u32, unit, is_keyless, is_kept })
        };

        let (mut steps, mut states) = (Vec::new(), Vec::new());
        for run in alike() {
            let overview = &run[0].overview;
            let own = |part: &&'a StoredState| {
                overview.states().iter().find(|it| identity(it) == identity(part))
            };
            let own: Arc<[_]> = parts.iter().map(own).collect();
            let mut routes = vec![None; overview.outline.states().len()];
            for (part, state) in own.iter().enumerate().filter_map(|(at, it)| Some((at, (*it)?))) {
                routes
                    .get_mut(state.id.0 as usize)
                    .into_iter()
                    .for_each(|it| *it = route((part, &state)));
            }
            let routes: Arc<[_]> = routes.into();
            for checkpoint in run {
                steps.push(Step {
                    checkpoint: checkpoint.mapped.clone(),
                    routes: Arc::clone(&routes),
                });
                states.push(Arc::clone(&own));
            }
        }
        let reading = |share| meter(share * READING_SHARE);
        let sweep = Sweep::new(steps, select.keys()?, only_changed, &reading).map_err(storage)?;
        Ok(Walk { sweep, checkpoints, states, shown, meter })
    }

    /// The selected states of a step, with their parts.
    pub fn states(&self, step: usize) -> impl Iterator<Item = (usize, &'a StoredState)> {
        let states = self.states[step].iter().enumerate().filter(|(part, _)| self.shown[*part]);
        states.filter_map(|(part, state)| Some((part, (*state)?)))
    }

    pub fn parts(&self) -> usize {
        self.shown.len()
    }

    #[inline]
    pub fn state(&self, step: usize, part: u32) -> &'a StoredState {
        self.states[step][part as usize].expect("a step has the states of its records")
    }

    pub fn turns(&self, mut each: impl FnMut(Turn<'_>) -> Result<()>) -> Result<()> {
        Sweep::GROUPS.into_iter().try_for_each(|group| self.turns_in(group, &mut each))
    }

    pub fn turns_in(&self, group: u16, mut each: impl FnMut(Turn<'_>) -> Result<()>) -> Result<()> {
        let (mut before, mut after) = <(Entries, Entries)>::default();
        let (mut before, mut after) = (&mut before, &mut after);
        let swept = self.sweep.group(group, |visit| {
            let (step, key) = (visit.step, visit.key);
            mem::swap(&mut before, &mut after);
            if visit.is_first {
                before.clear();
            }
            after.fill(visit.live, |part| self.state(step, part), &self.shown).map_err(Failure)?;
            each(Turn { step, key, before, after }).map_err(Failure)
        });
        self.pass(group);
        swept.map_err(|Failure(error)| error)
    }

    /// Shows, for each key and each selected part, when each of its records was there.
    pub fn lifetimes(&self, mut each: impl FnMut(&[u8], &[Lifetime])) -> Result<()> {
        for group in Sweep::GROUPS {
            let of_key = |key: &[u8], all: &[Lifetime]| {
                let parts = all.chunk_by(|a, b| a.part == b.part);
                parts.filter(|own| self.shown[own[0].part as usize]).for_each(|own| each(key, own));
            };
            self.sweep.lifetimes(group, of_key).map_err(storage)?;
            self.pass(group);
        }
        Ok(())
    }

    fn pass(&self, group: u16) {
        let share = f64::from(group + 1) / f64::from(Sweep::GROUPS.end);
        (self.meter)(READING_SHARE + share * (1.0 - READING_SHARE));
    }

    /// The entries after a turn.
    #[inline]
    pub fn entries<'t>(&'t self, turn: &Turn<'t>) -> impl Iterator<Item = Entry<'t>> {
        let Turn { step, key, after, .. } = *turn;
        after.iter().map(move |(Place { part, window, timer }, value)| {
            let state = self.state(step, part);
            let (key, value) = (Datum::new(key, &state.key), Datum::new(value, &state.value));
            Entry { state, key, window, timer, value }
        })
    }

    /// The differences at the steps from `first` on, key by key.
    pub fn differences(
        &self,
        first: usize,
        mut each: impl FnMut(Difference<'_>) -> Result<()>,
    ) -> Result<()> {
        self.turns(|Turn { step, key, before, after }| {
            let (mut old, mut new) = (before.iter().peekable(), after.iter().peekable());
            while step >= first
                && let Some(place) = old.peek().into_iter().chain(new.peek()).map(|it| it.0).min()
            {
                let is_here = |it: &(Place, _)| it.0 == place;
                let values = [old.next_if(is_here), new.next_if(is_here)].map(|it| Some(it?.1));
                let [old, new] = values.map(|it| Some(Datum::new(it?, &Shape::Any)));
                if old != new {
                    each(Difference { step, key, place, values })?;
                }
            }
            Ok(())
        })
    }

    #[inline]
    pub fn change<'t>(&'t self, difference: Difference<'t>) -> Change<'t> {
        let Difference { step, key, place: Place { part, window, timer }, values } = difference;
        let old = values[0].map(|it| Datum::new(it, &self.state(step - 1, part).value));
        let new = values[1].map(|it| Datum::new(it, &self.state(step, part).value));
        let state = self.state(step - usize::from(new.is_none()), part);
        let (checkpoint, key) = (self.checkpoints[step].id(), Datum::new(key, &state.key));
        Change { checkpoint, state, key, window, timer, old, new }
    }
}
