//! Any bytes as a manifest's body: an error or a checkpoint, never a panic.
//!
//! The input is XORed onto a real body, so that the fuzzer starts from one that
//! parses. The checksum is always made to hold.

#![no_main]

use libfuzzer_sys::fuzz_target;
use swiftrill_fuzz::Fixture;

const BODY_OFFSET: usize = 12;

fuzz_target!(|input: &[u8]| {
    let fixture = Fixture::new(8).unwrap();
    let edit = |_: &str, manifest: &mut Vec<u8>| {
        manifest.truncate(manifest.len() - size_of::<u32>());
        manifest.resize(manifest.len().max(BODY_OFFSET + input.len()), 0);
        manifest[BODY_OFFSET..].iter_mut().zip(input).for_each(|(byte, mask)| *byte ^= mask);
        manifest.extend(crc32fast::hash(manifest).to_le_bytes());
    };
    fixture.edit("checkpoint", edit).unwrap();
    fixture.check(Some("checkpoint"));
});
