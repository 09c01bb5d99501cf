//! The journal's entries and block headings, as records of the log.

use serde::{Deserialize, Serialize};

use crate::log::{Address, Record, StateId, UNKEYED_GROUP, decode, encode};
use crate::schema::Schema;
use crate::store::StateInfo;

/// The most bytes that an encoded event may take.
pub const MAX_EVENT_BYTES: usize = 16 << 20;

/// The state of the record that begins each block. An input's is its place plus one.
const HEADING: StateId = StateId(0);

/// What was pushed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pushed<'a> {
    /// An encoded event, of at most [`MAX_EVENT_BYTES`].
    Event(&'a [u8]),
    /// A watermark, in nanoseconds.
    Watermark(i64),
}

/// One entry of the journal.
#[derive(Clone, Copy, Debug)]
pub struct JournalEntry<'a> {
    /// Its place in the journal.
    pub number: u64,
    /// Its input as the run that wrote it described that: the name, the version and the schema.
    /// Its id counts the descriptions that the reader has met.
    pub input: &'a StateInfo,
    /// When it was pushed, in nanoseconds since the Unix epoch.
    pub arrived: i64,
    /// What was pushed.
    pub pushed: Pushed<'a>,
    /// Whether it has been [set aside](crate::Archive::set_aside), and so is left out of a replay.
    pub is_set_aside: bool,
}

fn put(state: StateId, key: &[u8], value: &[u8], expires: Option<i64>, out: &mut Vec<u8>) {
    let address = Address { state, group: UNKEYED_GROUP, key, namespace: None, element: None };
    encode(&Record::Put { address, value, expires }, out);
}

impl Pushed<'_> {
    /// Appends the entry for [`JournalWriter::append`](crate::JournalWriter::append). `input` is a
    /// place among the writer's inputs.
    #[inline]
    pub fn encode(self, input: u32, arrived: i64, out: &mut Vec<u8>) {
        let state = StateId(input + 1);
        match self {
            Pushed::Event(value) => put(state, &[], value, Some(arrived), out),
            Pushed::Watermark(time) => put(state, &time.to_le_bytes(), &[], Some(arrived), out),
        }
    }
}

/// An entry's input, arrival and content, taken from the front of `bytes`.
#[inline]
pub(super) fn take_entry<'a>(bytes: &mut &'a [u8]) -> Option<(usize, i64, Pushed<'a>)> {
    let (address, value, arrived) = take_put(bytes)?;
    let pushed = match address.key {
        [] => Pushed::Event(value),
        time => Pushed::Watermark(i64::from_le_bytes(time.try_into().ok()?)),
    };
    Some((address.state.0.checked_sub(1)? as usize, arrived?, pushed))
}

#[inline]
fn take_put<'a>(bytes: &mut &'a [u8]) -> Option<(Address<'a>, &'a [u8], Option<i64>)> {
    let encoded = decode(bytes)?;
    let Record::Put { address, value, expires } = encoded.record else { return None };
    *bytes = &bytes[encoded.bytes.len()..];
    Some((address, value, expires))
}

/// What a block says before its entries.
pub(super) struct Heading<'a> {
    pub(super) first: u64,
    pub(super) count: u64,
    /// The encoded inputs in a segment's first block, and otherwise empty.
    pub(super) inputs: &'a [u8],
}

impl<'a> Heading<'a> {
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        let key = [self.first, self.count].map(u64::to_le_bytes);
        put(HEADING, key.as_flattened(), self.inputs, None, out);
    }

    pub(super) fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let (address, inputs, _) = take_put(bytes).filter(|it| it.0.state == HEADING)?;
        let ([first, count], []) = address.key.as_chunks() else { return None };
        let (first, count) = (u64::from_le_bytes(*first), u64::from_le_bytes(*count));
        first.checked_add(count).map(|_| Heading { first, count, inputs })
    }
}

#[derive(Serialize, Deserialize)]
struct StoredInput {
    name: String,
    version: u32,
    schema: Schema,
}

pub(super) fn encode_inputs(inputs: &[StateInfo]) -> Vec<u8> {
    let stored = |StateInfo { name, version, schema, .. }| StoredInput { name, version, schema };
    let inputs: Vec<_> = inputs.iter().cloned().map(stored).collect();
    rmp_serde::to_vec_named(&inputs).expect("plain structs encode into memory")
}

pub(super) fn decode_inputs(bytes: &[u8]) -> Option<Vec<StateInfo>> {
    let info = |StoredInput { name, version, schema }| {
        let kind = StateInfo::JOURNAL.into();
        StateInfo { name, kind, version, schema, ..StateInfo::default() }
    };
    Some(crate::decode_value::<Vec<StoredInput>>(bytes).ok()?.into_iter().map(info).collect())
}
