//! Which changes of a key's or a value's type a start takes, and which it refuses.

use crate::rig::{assert_refused, run};
use crate::support::{durable, feed};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::net::IpAddr;
use swiftrill::testing::SimDisk;
use swiftrill::{Key, MapState, Stored, Stream};

macro_rules! stored {
    ($($item:item)+) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
        $item
    )+};
}

stored! {
    struct Order { id: u64, cents: u32 }
    struct Swapped { cents: u32, id: u64 }
    struct Renamed { id: u64, #[serde(default)] price: u32 }
    struct Optional { id: u64, price: Option<u32> }
    struct Aliased { id: u64, #[serde(default, alias = "cents")] price: u32 }
    struct Undefaulted { id: u64, cents: u32, note: String }
    struct Id(u32);
    struct Tree { size: u8, children: Vec<Tree> }
    enum Tier { #[default] Gold, Silver(u8) }
    enum MoreTiers { Silver(u8), Bronze, #[default] Gold }
    enum CatchAll { Gold, #[default] #[serde(other)] Other }
}

fn holding<K: Key, V: Stored>(key: K, value: V) -> SimDisk {
    let disk = SimDisk::new(0);
    run(&disk, [(key, value)], |_| {}).unwrap();
    disk
}

#[track_caller]
fn reads_as<Old: Stored, New: Stored + Clone + PartialEq + Debug>(old: Old, new: New) {
    assert_eq!(run(&holding(0, old), [(0, new.clone())], |_| {}).unwrap(), [new]);
}

#[track_caller]
fn refuses<New: Stored>(old: impl Stored, cause: &str) {
    let disk = holding(0, old);
    let words = ["state `last.state`", cause, "`Job::migrate`"];
    assert_refused(&disk, || run::<i32, New>(&disk, [], |_| {}), &words);
}

#[track_caller]
fn refuses_key<New: Key>(old: impl Key, cause: &str) {
    let disk = holding(old, 0);
    let words = ["state `last.state`", cause, "`Job::migrate_keys`"];
    assert_refused(&disk, || run::<New, i32>(&disk, [], |_| {}), &words);
}

const ORDER: Order = Order { id: 1, cents: 2 };

#[test]
fn a_change_that_keeps_every_value_is_taken() {
    reads_as(7_u8, 7_i64);
    reads_as(7_u64, 7_u8);
    reads_as(7_u32, 7.0_f64);
    reads_as(0.5_f32, 0.5_f64);
    reads_as(7_u32, Some(Id(7)));
    reads_as(ORDER, Swapped { cents: 2, id: 1 });
    reads_as(ORDER, Aliased { id: 1, price: 2 });
    reads_as(Tier::Silver(3), MoreTiers::Silver(3));
    let tree = Tree { size: 1, children: vec![Tree::default()] };
    reads_as(tree.clone(), tree);
    let hosts = BTreeMap::from([(IpAddr::from([10, 0, 0, 1]), 5)]);
    reads_as(hosts.clone(), hosts);
}

#[test]
fn a_change_that_would_decode_to_something_else_is_refused() {
    refuses::<f32>(0.1_f64, "`value` was f64 and is now f32");
    refuses::<f64>(u64::MAX, "`value` was u64 and is now f64");
    refuses::<u128>(-1_i128 << 100, "`value` was i128 and is now u128");
    refuses::<Tier>(0_u8, "`value` was u8 and is now an enum");
    refuses::<Order>((2_u64, 1_u32), "was a tuple of 2 and is now a struct {id, cents}");
    refuses::<(u8, u8)>((1_u8, 2_u8, 3_u8), "was a tuple of 3 and is now a tuple of 2");
    refuses::<CatchAll>(Tier::Silver(1), "has lost the variant `Silver`");
    refuses::<Renamed>(ORDER, "lost the field `cents` and gained `price`");
    refuses::<Optional>(ORDER, "#[serde(alias = \"cents\")]");
    refuses::<Renamed>(Aliased::default(), "has lost the alias `cents`");
    type Deep<F> = (String, Vec<BTreeMap<u8, Option<F>>>);
    refuses::<Deep<f32>>(Deep::<f64>::default(), "`value.1[]{}?` was f64 and is now f32");
}

#[test]
fn a_record_that_does_not_fit_is_named_by_its_key() {
    refuses::<u8>(256_u64, "at key 0");
    refuses::<u8>(None::<u8>, "at key 0");
    refuses::<Undefaulted>(ORDER, "missing field `note`");
}

#[test]
fn another_type_of_key_is_refused_even_if_it_would_decode() {
    refuses_key::<u64>(7_u32, "`key` was u32 and is now u64");
    refuses_key::<i64>(7_u32, "`key` was u32 and is now i64");
    refuses_key::<Tier>("Gold".to_owned(), "`key` was string and is now an enum");
    refuses_key::<Swapped>(ORDER, "was a struct {id, cents} and is now a struct {cents, id}");
    refuses_key::<(IpAddr, u32)>((IpAddr::from([1; 4]), 1_u16), "`key.1` was u16");
}

#[test]
fn a_key_can_be_wrapped_or_gain_variants() {
    assert_eq!(run(&holding(7_u32, 1), [(Id(7), 2)], |_| {}).unwrap(), [1]);
    assert_eq!(run(&holding(Tier::Gold, 1), [(MoreTiers::Gold, 2)], |_| {}).unwrap(), [1]);
}

#[test]
fn the_keys_of_a_map_state_are_held_to_the_rules_of_keys() {
    fn start<E: Key + Ord>(disk: &SimDisk) -> Result<(), swiftrill::Error> {
        feed(durable(disk, 1), [], |it: Stream<()>| {
            let keep = |(), _: &mut MapState<E, u8>, _: &mut swiftrill::Context<'_, (), ()>| Ok(());
            it.key_by(|_| ()).process_fn("seen", keep).for_each(drop);
        })
    }
    let disk = SimDisk::new(0);
    start::<(u8, u8)>(&disk).unwrap();
    assert_refused(&disk, || start::<Vec<u8>>(&disk), &["`seen.state`", "`element` was a tuple"]);
}
