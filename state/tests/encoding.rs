//! The stored form of keys and values: its exact bytes, what comes back and what is refused.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;
use std::fmt::Debug;
use std::net::{IpAddr, Ipv4Addr};

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::ser::{Error as _, SerializeMap, SerializeSeq};
use serde::{Deserialize, Serialize, Serializer};
use swiftrill_state::{
    CodecError, KEY_GROUPS, Key, Stored, decode_key, decode_value, describe_key, encode_key,
    encode_value, group_of, group_of_encoded,
};

const HOME: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1));

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Account {
    region: String,
    id: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Unit;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Newtype<T>(T);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Shape {
    Dot,
    Id(Option<i8>),
    Pair(bool, char),
    Named { ok: bool },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Flattened<T> {
    count: u8,
    #[serde(flatten)]
    rest: T,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Internal<T> {
    Empty,
    Full { inner: T },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", content = "content")]
enum Adjacent<T> {
    Empty,
    Full(T),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged<T> {
    Number(u64),
    Full { inner: T },
}

/// Recurses through enums alone, which rmp-serde's own depth limit does not count.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Chain {
    End,
    Link(Box<Chain>),
}

/// Defines a unit struct with its own `Serialize`.
macro_rules! serializes_as {
    ($name:ident, |$serializer:ident| $body:expr) => {
        struct $name;
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, $serializer: S) -> Result<S::Ok, S::Error> {
                $body
            }
        }
    };
}

fn account() -> Account {
    Account { region: "eu".into(), id: 7 }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn key_bytes<K: Serialize + ?Sized>(key: &K) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_key(key, &mut bytes).unwrap();
    assert_eq!(group_of(key, &mut b"stale".to_vec()).unwrap(), group_of_encoded(&bytes));
    bytes
}

fn value_bytes<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_value(value, &mut bytes).unwrap();
    bytes
}

#[track_caller]
fn value_comes_back<T: Stored + PartialEq + Debug>(value: T) {
    assert_eq!(decode_value::<T>(&value_bytes(&value)).unwrap(), value);
}

#[track_caller]
fn comes_back<K: Key + Debug>(item: K) {
    assert_eq!(decode_key::<K>(&key_bytes(&item)).unwrap(), item);
    value_comes_back(item);
}

#[track_caller]
fn fails<T: Debug>(result: Result<T, CodecError>, reason: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(reason), "{message}");
}

#[track_caller]
fn refused_as_key(key: &impl Serialize, reason: &str) {
    let mut out = b"kept".to_vec();
    fails(encode_key(key, &mut out), reason);
    assert_eq!(out, b"kept");
    fails(group_of(key, &mut out), reason);
}

#[track_caller]
fn refused_as_value(value: &impl Serialize, reason: &str) {
    let mut out = b"kept".to_vec();
    fails(encode_value(value, &mut out), reason);
    assert_eq!(out, b"kept");
}

#[track_caller]
fn refused(item: &impl Serialize, reason: &str) {
    refused_as_key(item, reason);
    refused_as_value(item, reason);
}

/// The groups come from the reference C implementation of XXH3.
#[test]
fn key_bytes_and_groups_never_change() {
    #[track_caller]
    fn check(key: impl Serialize, bytes: &str, group: u16) {
        let encoded = key_bytes(&key);
        assert_eq!((hex(&encoded).as_str(), group_of_encoded(&encoded)), (bytes, group));
    }
    check((), "c0", 20);
    check(true, "c3", 953);
    check(0_u8, "cf0000000000000000", 19);
    check(7_i32, "cf0000000000000007", 846);
    check(Some(Newtype(7_u128)), "cf0000000000000007", 846);
    check(u64::MAX, "cfffffffffffffffff", 46);
    check(-1_i8, "d3ffffffffffffffff", 27);
    check(-1_i128, "d3ffffffffffffffff", 27);
    check(1_u128 << 64, "c41000000000000000010000000000000000", 638);
    check("books", "a5626f6f6b73", 100);
    check('é', "a2c3a9", 566);
    check(("eu", 7), "92a26575cf0000000000000007", 625);
    check(account(), "92a26575cf0000000000000007", 625);
    check(Shape::Dot, "a3446f74", 225);
    check(Shape::Id(None), "81a24964c0", 276);
    check(Shape::Pair(false, 'x'), "81a45061697292c2a178", 808);
    check(Shape::Named { ok: true }, "81a54e616d656491c3", 259);
    check("x".repeat(32), &format!("d920{}", "78".repeat(32)), 184);
    check("x".repeat(300), &format!("da012c{}", "78".repeat(300)), 382);
}

#[test]
fn value_bytes_never_change() {
    #[track_caller]
    fn check(value: impl Serialize, bytes: &str) {
        assert_eq!(hex(&value_bytes(&value)), bytes);
    }
    check(account(), "82a6726567696f6ea26575a2696407");
    check((300, -33, 1.5_f32, 1.5), "94cd012cd0dfca3fc00000cb3ff8000000000000");
    check(Shape::Named { ok: true }, "81a54e616d656481a26f6bc3");
    check((Unit, Some(Unit), 7_u128), "93c09007");
    check(HOME, "a93139322e302e322e31");
}

#[test]
fn encoding_appends() {
    serializes_as!(Shown, |serializer| serializer.collect_str(&42));
    let mut out = vec![0xee];
    encode_key(&Shown, &mut out).unwrap();
    encode_value(&Shown, &mut out).unwrap();
    assert_eq!(hex(&out), "eea23432a23432");
}

#[test]
fn sequential_keys_spread_evenly_over_the_groups() {
    const PER_GROUP: u64 = 64;
    for stride in [1, 1024, 1 << 32] {
        let mut counts = [0_u64; KEY_GROUPS as usize];
        for n in 0..PER_GROUP * u64::from(KEY_GROUPS) {
            counts[usize::from(group_of(&(n * stride), &mut Vec::new()).unwrap())] += 1;
        }
        // Uniform draws give 1023, with a standard deviation of 45.
        let chi_squared =
            counts.iter().map(|count| count.abs_diff(PER_GROUP).pow(2)).sum::<u64>() / PER_GROUP;
        assert!(chi_squared < 1200, "stride {stride}: {chi_squared}");
    }
}

#[test]
fn only_long_keys_use_the_scratch_buffer() {
    for len in 0..300 {
        let (key, mut scratch) = ("x".repeat(len), Vec::new());
        let encoded = key_bytes(&key);
        assert_eq!(group_of(&key, &mut scratch).unwrap(), group_of_encoded(&encoded));
        assert_eq!(scratch.capacity() > 0, encoded.len() > 64);
    }
}

#[test]
fn every_serde_shape_comes_back() {
    comes_back(((), Unit, Some(Unit), Newtype(account()), None::<Option<u8>>, Some(Some(1))));
    comes_back((Some(((),)), Some(vec![None::<u8>]), Some(Shape::Id(None)), Ok::<(), u8>(())));
    comes_back([
        Shape::Dot,
        Shape::Id(Some(-1)),
        Shape::Pair(true, '\0'),
        Shape::Named { ok: true },
    ]);
    comes_back((u128::MAX, i128::MIN, i128::MAX, i128::from(u64::MAX), i128::from(i64::MIN) - 1));
    comes_back((char::MAX, CString::new([0xff, 1]).unwrap(), BTreeSet::from([2, 1]), HOME));
    value_comes_back(BTreeMap::from([((1, Some(true)), account()), ((-1, None), account())]));
}

#[test]
fn integers_and_lengths_match_rmp_serde_at_every_change_of_width() {
    fn check<T: Stored + PartialEq + Debug>(value: T) {
        assert_eq!(value_bytes(&value), rmp_serde::to_vec_named(&value).unwrap());
        value_comes_back(value);
    }
    for edge in (0..63).map(|bit| 1_i64 << bit) {
        check([edge - 1, edge, -edge, -edge - 1]);
    }
    for len in [0, 15, 16, 31, 32, 255, 256, 65_535, 65_536] {
        check("x".repeat(len));
        check(CString::new(vec![1; len]).unwrap());
        check(vec![true; len]);
        check((0..len).map(|n| (n, ())).collect::<BTreeMap<_, _>>());
    }
}

#[test]
fn floats_keep_every_bit() {
    for bits in [0x7ff8_0000_0000_0001, 0xfff0_0000_0000_0001, 1 << 63, f64::INFINITY.to_bits()] {
        let back: f64 = decode_value(&value_bytes(&f64::from_bits(bits))).unwrap();
        assert_eq!(back.to_bits(), bits);
    }
    for bits in [0x7fc0_0001, 0xff80_0001, 1 << 31] {
        let back: f32 = decode_value(&value_bytes(&f32::from_bits(bits))).unwrap();
        assert_eq!(back.to_bits(), bits);
    }
}

#[test]
fn flattened_fields_and_every_enum_representation_come_back() {
    let inner = || {
        let scalars = (HOME, Unit, Some('é'), -0.5, CString::new("a").unwrap());
        (scalars, BTreeMap::from([(-1, Shape::Dot), (2, Shape::Named { ok: true })]))
    };
    value_comes_back(Flattened { count: 1, rest: account() });
    value_comes_back(Flattened { count: 1, rest: BTreeMap::from([("a".to_owned(), inner())]) });
    value_comes_back([Internal::Empty, Internal::Full { inner: inner() }]);
    value_comes_back([Adjacent::Empty, Adjacent::Full(inner())]);
    value_comes_back([Untagged::Number(1), Untagged::Full { inner: inner() }]);
}

#[test]
fn a_sequence_of_unknown_length_encodes_like_any_other() {
    struct Evens(u32);
    impl Serialize for Evens {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq((0..self.0).filter(|n| n % 2 == 0))
        }
    }
    for end in 0..40 {
        let evens: Vec<u32> = (0..end).step_by(2).collect();
        assert_eq!(key_bytes(&("a", Evens(end))), key_bytes(&("a", &evens)));
        assert_eq!(value_bytes(&("a", Evens(end))), value_bytes(&("a", &evens)));
    }
}

#[test]
fn a_struct_can_gain_lose_reorder_and_widen_fields() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Later {
        #[serde(default)]
        visits: u8,
        id: u128,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Reordered {
        id: u32,
        region: String,
    }
    let bytes = value_bytes(&account());
    assert_eq!(decode_value::<Later>(&bytes).unwrap(), Later { visits: 0, id: 7 });
    assert_eq!(
        decode_value::<Reordered>(&bytes).unwrap(),
        Reordered { id: 7, region: "eu".into() }
    );
    fails(decode_value::<Flattened<Account>>(&bytes), "missing field `count`");
}

#[test]
fn some_of_anything_stored_as_nil_is_refused() {
    #[derive(Serialize)]
    #[serde(untagged)]
    enum Bare {
        Nothing,
    }
    let reason = "would come back as `None`";
    refused(&Some(None::<u8>), reason);
    refused(&Some(()), reason);
    refused(&Some(Newtype(Box::new(None::<u8>))), reason);
    refused(&Some(Bare::Nothing), reason);
    refused(&vec![Some(Some(1)), Some(None)], reason);
    refused(&Internal::Full { inner: Some(()) }, reason);
    refused_as_value(&Flattened { count: 1, rest: BTreeMap::from([("a", Some(()))]) }, reason);
}

#[test]
fn keys_that_are_not_canonical_are_refused() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Sparse {
        #[serde(skip_serializing_if = "Option::is_none")]
        tag: Option<u8>,
    }
    refused_as_key(&1.5_f32, "a float cannot be part of a key");
    refused_as_key(&("x".repeat(100), 1.5), "a float cannot be part of a key");
    refused_as_key(&BTreeMap::from([(1, 2)]), "a map or a flattened field");
    refused_as_key(&Flattened { count: 1, rest: account() }, "a map or a flattened field");
    refused_as_key(&Sparse { tag: None }, "field `tag` is skipped");
    value_comes_back(Sparse { tag: None });
}

#[test]
fn a_faulty_serialize_is_refused() {
    serializes_as!(Failing, |_serializer| Err(S::Error::custom("lock poisoned")));
    serializes_as!(Short, |serializer| SerializeSeq::end(serializer.serialize_seq(Some(1))?));
    serializes_as!(HalfEntry, |serializer| {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_key("a")?;
        SerializeMap::end(map)
    });
    serializes_as!(Endless, |serializer| serializer.serialize_some(&Endless));
    serializes_as!(Extension, |serializer| {
        serializer.serialize_newtype_struct(rmp_serde::MSGPACK_EXT_STRUCT_NAME, &(1_i8, c"a"))
    });
    refused(&(1, Failing), "lock poisoned");
    refused(&Short, "than it announced");
    refused_as_value(&HalfEntry, "than it announced");
    refused(&Endless, "64 levels");
    refused(&Extension, "extensions are not stored");
}

/// The limits that `docs/encoding.md` lists under "What the encoder cannot see".
#[test]
fn a_type_that_cannot_read_its_own_bytes_fails_on_decoding() {
    fn check_value<T: Stored + Debug>(value: T) {
        fails(decode_value::<T>(&value_bytes(&value)), "cannot decode a value");
    }
    fn check_key<K: Stored + Debug>(key: K) {
        fails(decode_key::<K>(&key_bytes(&key)), "cannot decode a key");
    }
    check_value(Internal::Full { inner: 1_u128 });
    check_key(Untagged::Full { inner: true });
    check_key(Adjacent::<u8>::Empty);
    check_key(Internal::Full { inner: HOME });
}

#[test]
fn the_deepest_accepted_value_comes_back_on_a_small_stack() {
    // Stack frames grow with the number of fields.
    macro_rules! node_with {
        ($($field:ident)*) => {
            #[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
            struct Node {
                $($field: String,)*
                next: Option<Box<Node>>,
            }
        };
    }
    node_with!(a b c d e f g h i j k l m n o p q r s t u v w x y z);
    let link = |next| Node { next: Some(Box::new(next)), ..Node::default() };
    let nodes = move |depth| (1..depth).fold(Node::default(), |next, _| link(next));
    let chain = |depth| (0..depth).fold(Chain::End, |next, _| Chain::Link(Box::new(next)));
    let scenario = move || {
        value_comes_back(nodes(64));
        value_comes_back(Untagged::Full { inner: nodes(63) });
        value_comes_back(chain(64));
        assert_eq!(decode_key::<Chain>(&key_bytes(&chain(64))).unwrap(), chain(64));
        refused_as_value(&nodes(65), "64 levels");
        refused(&chain(65), "64 levels");
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(scenario).unwrap().join().unwrap();
}

#[test]
fn damaged_bytes_are_errors() {
    #[track_caller]
    fn check<T: DeserializeOwned + Debug>(bytes: &[u8], reason: &str) {
        fails(decode_value::<T>(bytes), reason);
        fails(decode_key::<T>(bytes), reason);
    }
    let whole = value_bytes(&account());
    for len in 0..whole.len() {
        check::<Account>(&whole[..len], "end too soon");
    }
    check::<Account>(&[&whole[..], &[0]].concat(), "left over");
    for marker in [0xc6, 0xdb, 0xdd, 0xdf] {
        check::<Vec<u64>>(&[marker, 0xff, 0xff, 0xff, 0xff, 1], "end too soon");
    }
    check::<Chain>(&b"\x81\xa4Link".repeat(100_000), "64 levels");
    check::<IgnoredAny>(&[0x91; 100_000], "64 levels");
    check::<IgnoredAny>(&[0xc1], "starts with 0xc1");
    check::<IgnoredAny>(&[0xd4, 1, 1], "starts with 0xd4");
    check::<String>(&[0xa1, 0xff], "utf8");
}

#[test]
fn an_error_is_small_and_names_the_type_the_field_and_the_way_out() {
    fn sendable(error: impl std::error::Error + Send + Sync + 'static) -> String {
        error.to_string()
    }
    assert_eq!(size_of::<Result<(), CodecError>>(), size_of::<usize>());
    assert_eq!(
        sendable(encode_key(&Internal::Full { inner: 0.5 }, &mut Vec::new()).unwrap_err()),
        "cannot encode a key of type `encoding::Internal<f64>`: in field `inner`, a float cannot \
         be part of a key, as equal floats can differ in their bits; round it to an integer or \
         use `to_bits`"
    );
}

#[test]
fn keys_are_described_in_one_short_line() {
    fn describe(key: impl Serialize) -> String {
        describe_key(&key_bytes(&key))
    }
    assert_eq!(describe((-7, (), c"a", account())), r#"[-7, null, 0x61, ["eu", 7]]"#);
    assert_eq!(describe(Shape::Pair(true, 'é')), r#"{"Pair": [true, "é"]}"#);
    assert_eq!(describe("\"\n\x1b\u{202e}"), r#""\"\n\u{1b}\u{202e}""#);
    assert_eq!(describe("é".repeat(500)), format!("\"{}...", "é".repeat(79)));
    assert_eq!(describe_key(&[0xcf, 1]), "malformed 0xcf01");
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Tree {
    Leaf,
    Number(i64, u64, f64),
    Text { text: String },
    List(Vec<Option<Tree>>),
    Map(BTreeMap<i16, Tree>),
}

fn trees() -> impl Strategy<Value = Tree> {
    let leaves = prop_oneof![
        Just(Tree::Leaf),
        any::<(i64, u64, f64)>().prop_map(|(a, b, c)| Tree::Number(a, b, c)),
        any::<String>().prop_map(|text| Tree::Text { text }),
    ];
    leaves.prop_recursive(4, 32, 6, |tree| {
        prop_oneof![
            vec(proptest::option::of(tree.clone()), 0..6).prop_map(Tree::List),
            btree_map(any::<i16>(), tree, 0..6).prop_map(Tree::Map),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_key_comes_back(key: (i64, Option<u16>, String, char, i128, u128, Vec<(bool, i8)>)) {
        comes_back((key.0, key.1));
        comes_back(key);
    }

    #[test]
    fn any_value_comes_back_and_matches_rmp_serde(tree in trees()) {
        prop_assert_eq!(value_bytes(&tree), rmp_serde::to_vec_named(&tree).unwrap());
        value_comes_back(tree);
    }

    #[test]
    fn changed_bytes_never_panic(tree in trees(), changes in vec(any::<(usize, u8)>(), 1..4)) {
        let mut bytes = value_bytes(&tree);
        for (at, byte) in changes {
            let at = at % bytes.len();
            bytes[at] = byte;
            let _ = (decode_value::<Tree>(&bytes), decode_key::<Tree>(&bytes));
            let line = describe_key(&bytes);
            prop_assert!(line.chars().count() <= 83 && !line.contains(char::is_control));
        }
    }
}
