//! Any bytes as a segment: an error or some records, never a panic.
//!
//! The input's first byte chooses how much of the block is made valid, so that
//! the fuzzer gets past the checksums to the parser behind each.

#![no_main]

use libfuzzer_sys::fuzz_target;
use swiftrill_fuzz::{Fixture, HEADER_BYTES, seal};

/// What the fixture's record takes apart from a short value.
const RECORD_OVERHEAD_BYTES: usize = 6;

fuzz_target!(|input: &[u8]| {
    let Some((&mode, input)) = input.split_first() else { return };
    let fixture = Fixture::new(input.len().saturating_sub(RECORD_OVERHEAD_BYTES)).unwrap();
    let edit = |name: &str, segment: &mut Vec<u8>| {
        let start = match mode % 3 {
            0 => return *segment = input.to_vec(),
            1 => 0,
            _ => HEADER_BYTES,
        };
        segment[start..].iter_mut().zip(input).for_each(|(byte, new)| *byte = *new);
        seal(name, segment);
    };
    fixture.edit("segment", edit).unwrap();
    // A header of the fuzzer's own may give the payload another length.
    fixture.check((mode % 3 == 2).then_some("segment"));
});
