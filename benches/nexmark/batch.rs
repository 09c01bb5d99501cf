//! What each query must give, worked out from all the events at once and with no engine.

use crate::suite::{Row, digest};
use nexmark::event::{Auction, Bid, Event, Person};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

fn people(events: &[Event]) -> impl Iterator<Item = &Person> {
    events.iter().filter_map(|event| if let Event::Person(it) = event { Some(it) } else { None })
}

fn auctions(events: &[Event]) -> impl Iterator<Item = &Auction> {
    events.iter().filter_map(|event| if let Event::Auction(it) = event { Some(it) } else { None })
}

fn bids(events: &[Event]) -> impl Iterator<Item = &Bid> {
    events.iter().filter_map(|event| if let Event::Bid(it) = event { Some(it) } else { None })
}

fn grouped<K: Ord, V>(pairs: impl Iterator<Item = (K, V)>) -> BTreeMap<K, Vec<V>> {
    let mut groups = BTreeMap::<K, Vec<V>>::new();
    pairs.for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

fn next_multiple(millis: u64, step: usize) -> usize {
    (millis as usize / step + 1) * step
}

fn mean_row(key: usize, prices: &[usize]) -> Row {
    [key, prices.iter().sum::<usize>() / prices.len(), prices.len()]
}

/// The auctions that sold and their prices, in the order in which they closed.
fn sales(events: &[Event]) -> impl Iterator<Item = (&Auction, usize)> {
    let by_auction = grouped(bids(events).map(|bid| (bid.auction, bid)));
    let mut all: Vec<_> = auctions(events).collect();
    all.sort_by_key(|auction| (auction.expires, auction.id));
    all.into_iter().filter_map(move |auction| {
        let in_time = |bid: &&&Bid| (auction.date_time..=auction.expires).contains(&bid.date_time);
        let best =
            by_auction.get(&auction.id)?.iter().filter(in_time).map(|bid| bid.price).max()?;
        (best >= auction.reserve).then_some((auction, best))
    })
}

pub fn pass_through(events: &[Event]) -> Vec<Row> {
    bids(events).map(|bid| [bid.auction, bid.bidder, bid.price]).collect()
}

pub fn in_euros(events: &[Event]) -> Vec<Row> {
    bids(events).map(|bid| [bid.auction, bid.bidder, bid.price * 908 / 1000]).collect()
}

pub fn selection(events: &[Event]) -> Vec<Row> {
    bids(events).filter(|bid| bid.auction % 123 == 0).map(|it| [it.auction, it.price, 0]).collect()
}

pub fn local_items(events: &[Event]) -> Vec<Row> {
    let by_id: BTreeMap<_, _> = people(events).map(|person| (person.id, person)).collect();
    auctions(events)
        .filter_map(|auction| Some((auction, by_id.get(&auction.seller)?)))
        .filter(|(auction, it)| auction.category == 10 && matches!(&*it.state, "or" | "id" | "ca"))
        .map(|(auction, it)| {
            [digest(&it.name), digest(&format!("{}, {}", it.city, it.state)), auction.id]
        })
        .collect()
}

pub fn category_prices(events: &[Event]) -> Vec<Row> {
    let by_category = grouped(sales(events).map(|(auction, price)| (auction.category, price)));
    by_category.iter().map(|(category, prices)| mean_row(*category, prices)).collect()
}

pub fn hot_items(events: &[Event]) -> Vec<Row> {
    let by_window = grouped(bids(events).flat_map(|bid| {
        (0..5).map(|later| (next_multiple(bid.date_time, 2_000) + later * 2_000, bid.auction))
    }));
    let hottest = |(end, auctions): (usize, Vec<usize>)| {
        let counts = grouped(auctions.into_iter().map(|auction| (auction, ())));
        let (auction, bids) = counts.iter().min_by_key(|(id, bids)| (Reverse(bids.len()), **id))?;
        Some([end, *auction, bids.len()])
    };
    by_window.into_iter().filter_map(hottest).collect()
}

pub fn seller_prices(events: &[Event]) -> Vec<Row> {
    let by_seller = grouped(sales(events).map(|(auction, price)| (auction.seller, price)));
    let rows = by_seller.iter().flat_map(|(seller, prices)| {
        (1..=prices.len()).map(|sold| mean_row(*seller, &prices[sold.saturating_sub(10)..sold]))
    });
    rows.collect()
}

pub fn highest_bids(events: &[Event]) -> Vec<Row> {
    let rows = bids(events).map(|it| [next_multiple(it.date_time, 10_000), it.price, it.auction]);
    let by_window = grouped(rows.map(|row| (row[0], row)));
    by_window.into_values().filter_map(|rows| rows.into_iter().max()).collect()
}

pub fn new_sellers(events: &[Event]) -> Vec<Row> {
    let sellers: BTreeSet<_> =
        auctions(events).map(|it| (next_multiple(it.date_time, 10_000), it.seller)).collect();
    people(events)
        .map(|it| [next_multiple(it.date_time, 10_000), it.id, digest(&it.name)])
        .filter(|[end, id, _]| sellers.contains(&(*end, *id)))
        .collect()
}

pub fn sessions(events: &[Event]) -> Vec<Row> {
    let by_bidder = grouped(bids(events).map(|bid| (bid.bidder, bid.date_time as usize)));
    let rows = by_bidder.iter().flat_map(|(bidder, times)| {
        let sessions = times.chunk_by(|earlier, later| later - earlier <= 10_000);
        sessions.map(|times| [*bidder, times[times.len() - 1] + 10_000, times.len()])
    });
    rows.collect()
}

/// Where the clock cuts the windows is chance, so only each bidder's total is checked.
pub fn without_windows(rows: Vec<Row>) -> Vec<Row> {
    let by_bidder = grouped(rows.into_iter().map(|[bidder, _, bids]| (bidder, bids)));
    by_bidder.iter().map(|(bidder, counts)| [*bidder, 0, counts.iter().sum()]).collect()
}

pub fn bids_by_the_clock(events: &[Event]) -> Vec<Row> {
    without_windows(bids(events).map(|bid| [bid.bidder, 0, 1]).collect())
}
