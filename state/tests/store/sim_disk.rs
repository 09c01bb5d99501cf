//! The simulated disk is as harsh as it claims, and no harsher.

use std::collections::BTreeSet;
use std::path::Path;

use swiftrill_state::{Disk, SimDisk};

use crate::model::read;

fn cut_while_appending(seed: u64) -> Vec<u8> {
    let (disk, path) = (SimDisk::new(seed), Path::new("file"));
    let mut file = disk.create(path).unwrap();
    file.append(b"synced".to_vec()).unwrap();
    file.sync().unwrap();
    disk.sync_dir(Path::new(".")).unwrap();
    file.append(b"abcd".to_vec()).unwrap();
    disk.power_cut();
    assert!(file.sync().is_err());
    read(&disk, path).strip_prefix(b"synced").unwrap().to_vec()
}

#[test]
fn unsynced_bytes_are_kept_lost_cut_or_reordered_as_the_seed_decides() {
    let tails: BTreeSet<_> = (0..500).map(cut_while_appending).collect();
    for tail in [&b"abcd"[..], b"", b"ab", b"\0\0cd"] {
        assert!(tails.contains(tail), "{tail:?}");
    }
    assert_eq!(tails, (0..500).map(cut_while_appending).collect());
}

#[test]
fn any_subset_of_unsynced_names_survives() {
    let survivors = |seed| {
        let disk = SimDisk::new(seed);
        ["a", "b"].iter().for_each(|name| disk.write(Path::new(name), b"").unwrap());
        disk.power_cut();
        disk.list(Path::new(".")).unwrap()
    };
    assert_eq!((0..50).map(survivors).collect::<BTreeSet<_>>().len(), 4);
}
