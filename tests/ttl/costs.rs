//! Expired state gives back its memory and its disk unread, and a refresh writes little.

use crate::rig::Rig;
use crate::support::*;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::sync::Arc;
use swiftrill::testing::SimDisk;
use swiftrill::*;
use swiftrill_state::{KEY_GROUPS, Record, Store};

/// How many puts of the newest checkpoint no later record has undone.
pub fn live_records(disk: &SimDisk) -> usize {
    let store = Store::open(Arc::new(disk.clone()), "state".as_ref()).unwrap();
    let mut live = BTreeSet::new();
    let apply = |record: Record<'_>| {
        let (Record::Put { address, .. } | Record::Delete { address }) = record else { panic!() };
        let place = (address.state, address.key.to_vec(), address.element.map(<[u8]>::to_vec));
        match record {
            Record::Put { .. } => _ = live.insert(place),
            _ if address.element.is_some() => _ = live.remove(&place),
            _ => live.retain(|(state, key, _)| (state, key) != (&place.0, &place.1)),
        }
        Ok::<_, StorageError>(())
    };
    store.latest().unwrap().unwrap().replay(0..KEY_GROUPS, apply).unwrap();
    live.len()
}

/// A value whose copies in memory can be counted.
#[derive(Clone, Serialize, Deserialize)]
struct Counted(#[serde(skip)] Arc<()>, String);

/// Each record is an element of its key's list and map, unless it only reads, or only moves time.
#[derive(Clone)]
enum Visit {
    Keep(u32, Counted),
    Read,
    Tick(i64),
}

#[derive(Clone)]
struct Hoard;

impl KeyedProcess<u32, (u32, Visit)> for Hoard {
    type State = (
        Expiring<ValueState<Counted>>,
        Expiring<ListState<Counted>>,
        Expiring<MapState<u32, Counted>>,
    );
    type Output = ();
    const STATE_NAMES: &[&str] = &["value", "list", "map"];

    fn on_record(
        &mut self,
        (_, visit): (u32, Visit),
        (value, list, map): &mut Self::State,
        _: &mut Context<'_, u32, ()>,
    ) -> Outcome {
        match visit {
            Visit::Keep(number, item) => {
                value.set(item.clone());
                list.push(item.clone());
                map.insert(number, item);
            }
            Visit::Read => assert!(value.get().and(list.iter().next()).and(map.get(&0)).is_some()),
            Visit::Tick(_) => {}
        }
        Ok(())
    }
}

fn hoard(disk: &SimDisk, ttl: StateTtl) -> (Rig, Input<(u32, Visit)>) {
    Rig::new(durable(disk, 2).checkpoint_every(hours(1)), |job| {
        let (input, visits) = job.volatile_input("visits");
        let time_of = |it: &(u32, Visit)| match it.1 {
            Visit::Tick(second) => Timestamp::from_secs(second),
            _ => at(0),
        };
        let timed = visits.event_time(time_of, Watermarks::out_of_order(secs(0)));
        timed.key_by(|it| it.0).state_ttl(ttl).process("hoard", Hoard).for_each(drop);
        input
    })
}

#[test]
fn expired_state_leaves_memory_and_the_log_though_nobody_reads_it() -> Outcome {
    for ttl in [StateTtl::processing_time(secs(10)), StateTtl::event_time(secs(10))] {
        for (seconds, held) in [(9, 200 + 2 * 1_000), (11, 0)] {
            let (disk, item) = (SimDisk::new(0), Counted(Arc::default(), String::new()));
            let (mut rig, input) = hoard(&disk, ttl);
            // Most go to one key.
            rig.push(&input, (0..1_000).map(|n| (n.min(199), Visit::Keep(n, item.clone()))));
            rig.simulation.checkpoint()?;

            rig.push(&input, [(u32::MAX, Visit::Tick(seconds))]);
            rig.wait(secs(seconds.try_into()?));
            assert_eq!(Arc::strong_count(&item.0) - 1, held);
            rig.simulation.stop()?;
            let stamps = if held == 0 { 0 } else { 200 + 200 + 1_000 };
            assert_eq!(live_records(&disk), held + stamps);
        }
    }
    Ok(())
}

#[test]
fn a_large_key_expires_in_short_steps() -> Outcome {
    let (disk, item) = (SimDisk::new(0), Counted(Arc::default(), String::new()));
    let (mut rig, input) = hoard(&disk, StateTtl::processing_time(secs(10)));
    for first in (0..40_000).step_by(1_000) {
        rig.push(&input, (first..first + 1_000).map(|n| (0, Visit::Keep(n, item.clone()))));
    }
    rig.clock.advance(secs(10));
    input.push((0, Visit::Tick(0)))?;
    while Arc::strong_count(&item.0) == 80_002 {
        rig.simulation.step()?;
    }
    assert!(Arc::strong_count(&item.0) > 40_000);
    rig.settle();
    assert_eq!(Arc::strong_count(&item.0), 1);
    Ok(())
}

#[test]
fn a_refresh_by_a_read_writes_no_value_and_no_stamp_for_each_item_of_a_list() -> Outcome {
    let (disk, large) = (SimDisk::new(0), Counted(Arc::default(), "x".repeat(5_000)));
    let (mut rig, input) = hoard(&disk, StateTtl::processing_time(secs(10)).refresh_on_read());
    for number in 0..500 {
        rig.push(&input, [(0, Visit::Keep(number, large.clone()))]);
        rig.wait(millis(1));
    }
    rig.simulation.checkpoint()?;
    let before = disk.bytes_written();
    rig.push(&input, [(0, Visit::Read)]);
    rig.simulation.checkpoint()?;
    let written = disk.bytes_written() - before;
    assert!(written < 3_000, "{written} bytes");
    Ok(())
}
