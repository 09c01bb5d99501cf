//! What the log can say. Every kind of state is expressed in these records.

use std::ops::Range;

/// The group of records that belong to no key. It follows the 1,024 key groups.
pub const UNKEYED_GROUP: u16 = 1024;

/// The most bytes that a record's key, element and value may take together.
pub const MAX_RECORD_BYTES: usize = 1 << 30;

pub(crate) const ALL_GROUPS: Range<u16> = 0..UNKEYED_GROUP + 1;

/// The number by which records refer to a named state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StateId(pub u32);

/// A scope within a key, such as a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Namespace {
    /// Where it begins.
    pub start: i64,
    /// Where it ends.
    pub end: i64,
}

/// The place of one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address<'a> {
    /// The state that holds it.
    pub state: StateId,
    /// The key's group, below 1,024, or [`UNKEYED_GROUP`].
    pub group: u16,
    /// The encoded key.
    pub key: &'a [u8],
    /// The scope within the key, if any.
    pub namespace: Option<Namespace>,
    /// The member of a list or a map, if any. An empty element is an element.
    pub element: Option<&'a [u8]>,
}

/// One change to state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record<'a> {
    /// Sets the value at exactly this address.
    Put {
        /// Where the value goes.
        address: Address<'a>,
        /// The encoded value.
        value: &'a [u8],
        /// When it expires, on its state's clock. The log only carries this.
        expires: Option<i64>,
    },
    /// With an element, removes that element. Without, removes everything at
    /// the state, key and namespace, all elements included.
    Delete {
        /// What is removed.
        address: Address<'a>,
    },
    /// Removes a namespace from every key of some groups.
    DropNamespace {
        /// The state that loses it.
        state: StateId,
        /// The groups whose keys lose it.
        groups: Range<u16>,
        /// What is removed.
        namespace: Namespace,
    },
}

impl Record<'_> {
    /// The state that this record changes.
    #[inline]
    pub fn state(&self) -> StateId {
        match self {
            Self::Put { address, .. } | Self::Delete { address } => address.state,
            Self::DropNamespace { state, .. } => *state,
        }
    }

    /// The groups that this record changes.
    #[inline]
    pub fn groups(&self) -> Range<u16> {
        match self {
            Self::Put { address, .. } | Self::Delete { address } => {
                address.group..address.group.saturating_add(1)
            }
            Self::DropNamespace { groups, .. } => groups.clone(),
        }
    }

    /// Whether it changes some group, and none outside `groups`.
    #[inline]
    pub(crate) fn is_within(&self, groups: &Range<u16>) -> bool {
        let own = self.groups();
        groups.start <= own.start && own.start < own.end && own.end <= groups.end
    }

    /// The part of it that concerns `groups`, if any does.
    #[inline]
    pub(crate) fn clip(mut self, groups: &Range<u16>) -> Option<Self> {
        let shared = overlap(&self.groups(), groups)?;
        if let Self::DropNamespace { groups, .. } = &mut self {
            *groups = shared;
        }
        Some(self)
    }
}

#[inline]
pub(super) fn overlap(a: &Range<u16>, b: &Range<u16>) -> Option<Range<u16>> {
    Some(a.start.max(b.start)..a.end.min(b.end)).filter(|shared| !shared.is_empty())
}
