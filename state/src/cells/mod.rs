//! The kinds of state that a key can have. Each knows which of its parts the log lacks.

mod entries;
mod list;
mod map;
mod sorted_map;
mod value;

pub use list::ListState;
pub use map::MapState;
pub use value::ValueState;

use crate::{Address, CodecError, EntryWriter, Layout, Namespace, Record, Save, StateId};

/// The place of a state that has not been settled.
const NO_PART: u8 = u8::MAX;

/// One log record of a key, as a restore reads it.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    /// Which of the cell's states it belongs to.
    pub part: usize,
    /// The namespace that it was written within.
    pub namespace: Option<Namespace>,
    /// The encoded element, unless it concerns the whole state.
    pub element: Option<&'a [u8]>,
    /// The encoded value, unless it is a delete.
    pub value: Option<&'a [u8]>,
}

impl<'a> Change<'a> {
    /// The encoded key that `record` changes and the change, if it is to one key's `states`.
    pub fn of(record: &Record<'a>, states: &[StateId]) -> Option<(&'a [u8], Self)> {
        let (Address { state, key, namespace, element, .. }, value) = match *record {
            Record::Put { address, value, .. } => (address, Some(value)),
            Record::Delete { address } => (address, None),
            Record::DropNamespace { .. } => return None,
        };
        let part = states.iter().position(|held| *held == state)?;
        Some((key, Change { part, namespace, element, value }))
    }
}

/// State that starts empty and can be rebuilt from what it saved. A tuple of cells is a cell.
pub trait Cell: Save + Default + 'static {
    /// How many named states it holds.
    const PARTS: usize = 1;

    /// Adds the kind of each of those states to `kinds`.
    fn kinds(kinds: &mut Vec<&'static str>);

    /// The types that it stores in one of those states.
    fn layout(part: usize) -> Layout;

    /// Applies a change. Changes come in the order in which they were saved.
    fn load(&mut self, change: Change<'_>) -> Result<(), CodecError>;

    /// Ties the cell to its place, where its first state is number `part`.
    ///
    /// User code can swap or replace a state, and the newcomer does not know what the log holds
    /// for that place. If the log `may_hold` anything, it is all written anew.
    #[inline]
    fn settle(&mut self, _part: u8, _may_hold: bool) {}

    /// An empty cell for a key that the log does not have.
    #[inline]
    fn fresh() -> Self {
        let mut cell = Self::default();
        cell.settle(0, false);
        cell
    }
}

/// What a table can build again from the records that [`Save::dump`] wrote.
pub trait Revive: Sized {
    /// Builds it from the changes that those records make.
    fn from_changes<'a>(changes: impl Iterator<Item = Change<'a>>) -> Result<Self, CodecError>;

    /// Builds it from the encoded records.
    #[inline]
    fn revive(mut image: &[u8], states: &[StateId]) -> Result<Self, CodecError> {
        Self::from_changes(std::iter::from_fn(|| {
            let encoded = crate::log::decode(image)?;
            image = &image[encoded.bytes.len()..];
            Change::of(&encoded.record, states).map(|(_, change)| change)
        }))
    }
}

impl<C: Cell> Revive for C {
    #[inline]
    fn from_changes<'a>(mut changes: impl Iterator<Item = Change<'a>>) -> Result<C, CodecError> {
        let mut cell = C::fresh();
        changes.try_for_each(|change| cell.load(change)).map(|()| cell)
    }
}

/// The heap bytes of `len` members, judged by those at the two ends.
fn weigh_members<M>(
    len: usize,
    mut members: impl DoubleEndedIterator<Item = M>,
    weigh: impl Fn(M) -> usize,
) -> usize {
    let first = members.next().map_or(0, &weigh);
    len * (first + members.next_back().map_or(first, &weigh)) / 2
}

macro_rules! tuple_cell {
    ($($cell:ident $place:tt),+) => {
        impl<$($cell: Cell),+> Save for ($($cell,)+) {
            #[inline]
            fn save(&mut self, out: &mut EntryWriter<'_>) {
                let parts = [$($cell::PARTS),+];
                $(self.$place.save(&mut out.part(parts[..$place].iter().sum()));)+
            }

            #[inline]
            fn is_vacant(&self) -> bool {
                $(self.$place.is_vacant())&&+
            }

            #[inline]
            fn dump(&self, out: &mut EntryWriter<'_>) {
                let parts = [$($cell::PARTS),+];
                $(self.$place.dump(&mut out.part(parts[..$place].iter().sum()));)+
            }

            #[inline]
            fn heap_bytes(&self) -> usize {
                0 $(+ self.$place.heap_bytes())+
            }

            #[inline]
            fn prefetch_heap(&self) {
                $(self.$place.prefetch_heap();)+
            }
        }

        impl<$($cell: Cell),+> Cell for ($($cell,)+) {
            const PARTS: usize = 0 $(+ $cell::PARTS)+;

            fn kinds(kinds: &mut Vec<&'static str>) {
                $($cell::kinds(kinds);)+
            }

            fn layout(part: usize) -> Layout {
                let parts = [$($cell::PARTS),+];
                $(
                    let own = part.wrapping_sub(parts[..$place].iter().sum());
                    if own < $cell::PARTS {
                        return $cell::layout(own);
                    }
                )+
                Layout::default()
            }

            #[inline]
            fn settle(&mut self, part: u8, may_hold: bool) {
                let parts = [$($cell::PARTS as u8),+];
                $(self.$place.settle(part + parts[..$place].iter().sum::<u8>(), may_hold);)+
            }

            fn load(&mut self, change: Change<'_>) -> Result<(), CodecError> {
                let parts = [$($cell::PARTS),+];
                $(
                    let part = change.part.wrapping_sub(parts[..$place].iter().sum());
                    if part < $cell::PARTS {
                        self.$place.load(Change { part, ..change })?;
                    }
                )+
                Ok(())
            }
        }
    };
}

tuple_cell!(A 0, B 1);
tuple_cell!(A 0, B 1, C 2);
tuple_cell!(A 0, B 1, C 2, D 3);
tuple_cell!(A 0, B 1, C 2, D 3, E 4);
tuple_cell!(A 0, B 1, C 2, D 3, E 4, F 5);
