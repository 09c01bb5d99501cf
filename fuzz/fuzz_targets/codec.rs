//! Any bytes as a key or a value: an error or a value, never a panic or a huge allocation. And any
//! value: refused, or the same when it comes back.

#![no_main]

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fmt::Debug;
use std::net::IpAddr;

use arbitrary::{Arbitrary, Unstructured};
use libfuzzer_sys::fuzz_target;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use swiftrill_fuzz as _;
use swiftrill_state::{
    CodecError, decode_key, decode_value, describe_key, encode_key, encode_value, group_of_encoded,
};

#[derive(Arbitrary, Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Unit;

/// Every shape that a key can have.
#[derive(Arbitrary, Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
enum AnyKey {
    Bare,
    Units((), Unit, Option<Unit>),
    Narrow(bool, u8, i8, u16, i32),
    Wide(u64, i64, u128, i128),
    Text(char, String),
    Bytes(CString),
    Address(IpAddr),
    Maybe(Option<Option<Box<AnyKey>>>),
    List(Vec<AnyKey>),
    Fields { first: Box<AnyKey>, second: Option<()> },
}

#[derive(Arbitrary, Debug, Serialize, Deserialize)]
enum AnyValue {
    Key(AnyKey),
    Floats(f32, f64),
    Boxed(Box<AnyValue>),
    List(Vec<AnyValue>),
    Map(BTreeMap<AnyKey, AnyValue>),
    Fields { first: Option<Box<AnyValue>>, second: u32 },
}

/// It makes serde buffer whatever it is given, so the fuzzer need guess no name to get in.
#[derive(Debug, Deserialize)]
#[serde(untagged)]
#[expect(dead_code, reason = "it is only decoded")]
enum Buffered {
    Numbers(Vec<i64>),
    Named(BTreeMap<String, Buffered>),
}

/// Values are compared as printed, since NaN equals nothing, and by their bytes for NaN's bits.
fn round_trip<T: Debug>(
    value: &T,
    encode: fn(&T, &mut Vec<u8>) -> Result<(), CodecError>,
    decode: fn(&[u8]) -> Result<T, CodecError>,
) -> Vec<u8> {
    let (mut bytes, mut again) = (Vec::new(), Vec::new());
    match encode(value, &mut bytes) {
        Err(refusal) => assert!(bytes.is_empty(), "{refusal}"),
        Ok(()) => {
            let decoded = decode(&bytes).unwrap();
            assert_eq!(format!("{decoded:?}"), format!("{value:?}"));
            encode(&decoded, &mut again).unwrap();
            assert_eq!(again, bytes);
        }
    }
    bytes
}

fn read_in_every_way(bytes: &[u8]) {
    describe_key(bytes);
    group_of_encoded(bytes);
    let refusals = [
        decode_value::<IgnoredAny>(bytes).err(),
        decode_value::<Buffered>(bytes).err(),
        decode_value::<Vec<(u128, Option<String>)>>(bytes).err(),
        decode_value(bytes).map(|it: AnyValue| round_trip(&it, encode_value, decode_value)).err(),
        decode_key(bytes).map(|it: AnyKey| round_trip(&it, encode_key, decode_key)).err(),
    ];
    refusals.iter().flatten().for_each(|refusal| assert!(!refusal.to_string().is_empty()));
}

/// Each value is built by a recursion as deep as its input is long, which the stack must hold.
const MOST_BYTES_FOR_VALUES: usize = 1024;

fuzz_target!(|input: &[u8]| {
    read_in_every_way(input);

    let mut input = Unstructured::new(&input[..input.len().min(MOST_BYTES_FOR_VALUES)]);
    let Ok((place, mask, key, value)) = input.arbitrary::<(u16, u8, AnyKey, AnyValue)>() else {
        return;
    };
    let key = round_trip(&key, encode_key, decode_key);
    for mut bytes in [key, round_trip(&value, encode_value, decode_value)] {
        if let Some(place) = usize::from(place).checked_rem(bytes.len()) {
            bytes[place] ^= mask;
            read_in_every_way(&bytes);
        }
    }
});
