//! Any bytes as a segment: an error or some records, never a panic.
//!
//! The input's first byte chooses how much of the block is made valid, so that
//! the fuzzer gets past the checksums to the parser behind each.

#![no_main]

use libfuzzer_sys::fuzz_target;
use swiftrill_fuzz::Fixture;

const HEADER_BYTES: usize = 24;
/// What the fixture's record takes apart from a short value.
const RECORD_OVERHEAD_BYTES: usize = 6;

/// Sets the checksums of the block at the start of the segment called `name`.
fn seal(name: &str, block: &mut [u8]) {
    let payload_crc = crc32fast::hash(&block[HEADER_BYTES..]);
    block[16..20].copy_from_slice(&payload_crc.to_le_bytes());
    let (number, stamp) = (name[8..18].parse(), u64::from_str_radix(&name[19..35], 16));
    let place = [number.unwrap(), stamp.unwrap(), 0].map(u64::to_le_bytes);
    let header_crc = crc32fast::hash(&[place.as_flattened(), &block[..20]].concat());
    block[20..24].copy_from_slice(&header_crc.to_le_bytes());
}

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
