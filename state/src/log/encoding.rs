//! The bytes of one record.
//!
//! A record needs nothing before it to be read, so an index can point at one.
//! An address has exactly one encoding, in one piece, so two addresses are
//! equal when their bytes are.

use std::hash::{BuildHasher, Hasher};

use super::record::{Address, Namespace, Record, StateId};

const PUT: u8 = 1;
const DELETE: u8 = 2;
const DROP_NAMESPACE: u8 = 3;
const HAS_ELEMENT: u8 = 1 << 4;
const HAS_EXPIRY: u8 = 1 << 5;
/// Set in the group field, not in the tag, so that an address's bytes tell a
/// namespace from an element on their own.
const HAS_NAMESPACE: u16 = 1 << 15;

/// Appends `record`, whose size and groups the caller has checked.
#[inline(always)]
pub(crate) fn encode(record: &Record<'_>, out: &mut Vec<u8>) {
    match record {
        Record::Put { address, value, expires } => {
            put_address(if expires.is_some() { PUT | HAS_EXPIRY } else { PUT }, address, out);
            if let Some(expires) = expires {
                out.extend_from_slice(&expires.to_le_bytes());
            }
            put_bytes(value, out);
        }
        Record::Delete { address } => put_address(DELETE, address, out),
        Record::DropNamespace { state, groups, namespace } => {
            out.push(DROP_NAMESPACE);
            out.extend_from_slice(&groups.start.to_le_bytes());
            out.extend_from_slice(&groups.end.to_le_bytes());
            put_varint(state.0, out);
            put_namespace(namespace, out);
        }
    }
}

/// Appends a put whose value `write` appends in place, and returns the value's length. After an
/// error the caller must cut `out` back.
#[inline(always)]
pub(crate) fn encode_put<E>(
    address: &Address<'_>,
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
) -> Result<usize, E> {
    put_address(PUT, address, out);
    out.push(0);
    let start = out.len();
    write(out)?;
    let len = out.len() - start;
    if len < 0x80 {
        out[start - 1] = len as u8;
    } else {
        widen_length(out, start);
    }
    Ok(len)
}

/// Replaces the byte before `start` with the length of what follows.
#[inline(never)]
fn widen_length(out: &mut Vec<u8>, start: usize) {
    let end = out.len();
    put_varint((end - start) as u32, out);
    out[start - 1] = out.pop().expect("a length takes a byte or more");
    let leading = out.len() - end;
    out[start - 1..].rotate_right(leading);
}

#[inline(always)]
fn put_address(tag: u8, address: &Address<'_>, out: &mut Vec<u8>) {
    let &Address { state, group, key, namespace, element } = address;
    let tag = if element.is_some() { tag | HAS_ELEMENT } else { tag };
    let [low, high] = if namespace.is_some() { group | HAS_NAMESPACE } else { group }.to_le_bytes();
    if state.0 < 0x80 && key.len() < 0x80 {
        // The same bytes as below, with one capacity check in place of three.
        out.extend_from_slice(&[tag, low, high, state.0 as u8, key.len() as u8]);
    } else {
        out.extend_from_slice(&[tag, low, high]);
        put_varint(state.0, out);
        put_varint(key.len() as u32, out);
    }
    match <&[u8; 9]>::try_from(key) {
        // That of any integer. A fixed length needs no call.
        Ok(key) => out.extend_from_slice(key),
        Err(_) => out.extend_from_slice(key),
    }
    if let Some(namespace) = &namespace {
        put_namespace(namespace, out);
    }
    if let Some(element) = element {
        put_bytes(element, out);
    }
}

#[inline]
fn put_namespace(namespace: &Namespace, out: &mut Vec<u8>) {
    let fields = [namespace.start.to_le_bytes(), namespace.end.to_le_bytes()];
    out.extend_from_slice(fields.as_flattened());
}

#[inline]
fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    put_varint(bytes.len() as u32, out);
    out.extend_from_slice(bytes);
}

#[inline]
fn put_varint(mut n: u32, out: &mut Vec<u8>) {
    while n >= 0x80 {
        out.push(n as u8 | 0x80);
        n >>= 7;
    }
    out.push(n as u8);
}

/// A record together with its bytes.
pub(crate) struct Encoded<'a> {
    pub(crate) record: Record<'a>,
    pub(crate) bytes: &'a [u8],
    /// The bytes of the whole address. Empty for the drop of a namespace.
    pub(crate) address: &'a [u8],
    /// The bytes of the address without its element.
    pub(crate) scope: &'a [u8],
}

impl Encoded<'_> {
    #[inline(always)]
    pub(crate) fn hash_address(&self, hasher: &impl BuildHasher) -> u64 {
        let mut hasher = hasher.build_hasher();
        hasher.write(self.address);
        hasher.finish()
    }

    /// Whether `other` is an encoded put or delete at the same address.
    #[inline(always)]
    pub(crate) fn has_address_of(&self, other: &[u8]) -> bool {
        other.split_first().is_some_and(|(tag, body)| {
            (tag ^ self.bytes[0]) & HAS_ELEMENT == 0 && body.starts_with(self.address)
        })
    }
}

/// The record at the front of `bytes`, or `None` if it is malformed.
#[inline(always)]
pub(crate) fn decode(bytes: &[u8]) -> Option<Encoded<'_>> {
    let (&tag, body) = bytes.split_first()?;
    let mut input = Input(body);
    if tag == DROP_NAMESPACE {
        let groups = input.u16()?..input.u16()?;
        let state = StateId(input.varint()?);
        let record = Record::DropNamespace { state, groups, namespace: input.namespace()? };
        return Some(Encoded { record, bytes: input.read_of(bytes), address: &[], scope: &[] });
    }

    let group = input.u16()?;
    let state = StateId(input.varint()?);
    let key = input.bytes()?;
    let namespace = if group & HAS_NAMESPACE != 0 { Some(input.namespace()?) } else { None };
    let scope = input.read_of(body);
    let element = if tag & HAS_ELEMENT != 0 { Some(input.bytes()?) } else { None };
    let address_bytes = input.read_of(body);
    let address = Address { state, group: group & !HAS_NAMESPACE, key, namespace, element };

    let record = if tag & !(HAS_ELEMENT | HAS_EXPIRY) == PUT {
        let expires = if tag & HAS_EXPIRY != 0 { Some(input.i64()?) } else { None };
        Record::Put { address, expires, value: input.bytes()? }
    } else if tag & !HAS_ELEMENT == DELETE {
        Record::Delete { address }
    } else {
        return None;
    };
    Some(Encoded { record, bytes: input.read_of(bytes), address: address_bytes, scope })
}

/// What is still to be read.
struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    /// What has been read of `whole`, which ends where the input does.
    #[inline]
    fn read_of(&self, whole: &'a [u8]) -> &'a [u8] {
        &whole[..whole.len() - self.0.len()]
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*array)
    }

    #[inline]
    fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_le_bytes)
    }

    #[inline]
    fn i64(&mut self) -> Option<i64> {
        self.array().map(i64::from_le_bytes)
    }

    #[inline]
    fn namespace(&mut self) -> Option<Namespace> {
        Some(Namespace { start: self.i64()?, end: self.i64()? })
    }

    #[inline]
    fn bytes(&mut self) -> Option<&'a [u8]> {
        let len = self.varint()? as usize;
        self.0.split_off(..len)
    }

    #[inline]
    fn varint(&mut self) -> Option<u32> {
        let [first] = self.array()?;
        if first < 0x80 {
            return Some(first.into());
        }
        let mut n = u64::from(first & 0x7f);
        for shift in [7, 14, 21, 28] {
            let [byte] = self.array()?;
            n |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                // Padding would give one address two encodings.
                return u32::try_from(n).ok().filter(|_| byte != 0);
            }
        }
        None
    }
}
