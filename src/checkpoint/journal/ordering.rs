//! Where the order of pushes into different inputs matters, and which side of a checkpoint each is on.
//!
//! Pushes are grouped into epochs. An input announces each epoch with a fence, and wherever streams
//! meet, the one in a later epoch waits. So a broadcast update, which is alone in its epoch, comes
//! after all earlier events and before all later ones, live and in a replay alike.

/// A replay's epochs follow the journal's numbers, and all come before those of live pushes.
const FIRST_LIVE_EPOCH: u64 = 1 << 61;

/// What an input's records do to a function that also hears other journalled records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    #[default]
    Plain,
    /// They are its broadcast.
    Ruling,
    /// Some are its broadcast, and others its main stream.
    Mixed,
}

impl Role {
    /// Whether a record of `input` needs a later epoch than the one of `last` before it.
    #[inline]
    pub(super) fn parts(roles: &[Role], last: u32, input: u32) -> bool {
        let role = |input: u32| roles.get(input as usize).copied().unwrap_or(Role::Mixed);
        role(input).max(role(last)) > if last == input { Role::Ruling } else { Role::Plain }
    }
}

/// An epoch, and in the low bit the side of the cut. One bit is enough, since every reader has
/// passed a cut before the next is made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place(u64);

impl Place {
    pub(super) fn from_bits(bits: u64) -> Self {
        Place(bits)
    }

    pub(super) fn bits(self) -> u64 {
        self.0
    }

    pub fn epoch(self) -> u64 {
        self.0 >> 1
    }

    pub fn is_beside(self, other: Place) -> bool {
        (self.0 ^ other.0) & 1 == 0
    }

    pub fn across_cut(self) -> Place {
        Place(self.0 ^ 1)
    }

    /// On the same side, and before every epoch.
    pub fn at_start(self) -> Place {
        Place(self.0 & 1)
    }
}

pub(super) struct Sequence {
    place: Place,
    last_input: u32,
    /// Until the job is started there are none, and each push has an epoch of its own.
    roles: Vec<Role>,
}

impl Default for Sequence {
    fn default() -> Self {
        Sequence { place: Place(FIRST_LIVE_EPOCH << 1), last_input: 0, roles: Vec::new() }
    }
}

impl Sequence {
    pub fn cast(&mut self, roles: Vec<Role>) {
        self.roles = roles;
    }

    #[inline]
    pub fn place(&self) -> Place {
        self.place
    }

    #[inline]
    pub fn next(&mut self, input: u32) -> Place {
        if Role::parts(&self.roles, std::mem::replace(&mut self.last_input, input), input) {
            self.place.0 += 2;
        }
        self.place
    }

    pub fn cut(&mut self) -> Place {
        self.place = self.place.across_cut();
        self.place
    }
}
