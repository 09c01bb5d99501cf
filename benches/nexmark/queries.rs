//! The queries, on the public API. A window is named by its end in milliseconds.

use crate::closing::{Sale, sales};
use crate::suite::{Events, Row, digest};
use nexmark::event::{Bid, Event};
use swiftrill::*;

fn bids(events: Events) -> Stream<&'static Bid> {
    events.filter_map(|event| if let Event::Bid(bid) = event { Some(bid) } else { None })
}

fn end(window: Window) -> usize {
    window.end.as_millis() as usize
}

/// q0: each bid's auction, bidder and price.
pub fn pass_through(events: Events) -> Stream<Row> {
    bids(events).map(|bid| [bid.auction, bid.bidder, bid.price])
}

/// q1: the same, with the price in euros.
pub fn in_euros(events: Events) -> Stream<Row> {
    bids(events).map(|bid| [bid.auction, bid.bidder, bid.price * 908 / 1000])
}

/// q2: the auction and price of the bids on one auction in 123.
pub fn selection(events: Events) -> Stream<Row> {
    bids(events).filter(|bid| bid.auction % 123 == 0).map(|bid| [bid.auction, bid.price, 0])
}

/// A seller's name and place, and the auctions that wait for those.
type Seller = (Option<(String, String)>, Vec<usize>);

/// q3: the name, place and auction of those who sell in category 10 from three states.
pub fn local_items(events: Events) -> Stream<Row> {
    events
        .filter_map(|event| match event {
            Event::Person(it) if ["or", "id", "ca"].contains(&it.state.as_str()) => {
                Some((it.id, Either::Left(it)))
            }
            Event::Auction(it) if it.category == 10 => Some((it.seller, Either::Right(it.id))),
            _ => None,
        })
        .key_by(|(seller, _)| *seller)
        .process_fn("sellers", |(_, news), seller: &mut ValueState<Seller>, cx| {
            let (person, auctions) = seller.get_or_default();
            match news {
                Either::Left(it) => {
                    *person = Some((it.name.clone(), format!("{}, {}", it.city, it.state)));
                }
                Either::Right(auction) => auctions.push(auction),
            }
            if let Some((name, place)) = person {
                auctions.drain(..).for_each(|id| cx.emit([digest(name), digest(place), id]));
            }
            Ok(())
        })
}

/// q4: each category, its mean closing price and its number of sales, at the end of input.
pub fn category_prices(events: Events) -> Stream<Row> {
    sales(events)
        .key_by(|sale| sale.category)
        .window(Global)
        .aggregate("prices", (sum(|sale: &Sale| sale.price), count()))
        .results()
        .map(|WindowResult { key, value: (total, sales), .. }| {
            [key, total / sales as usize, sales as usize]
        })
}

fn bids_in(
    events: Events,
    key: fn(&Bid) -> usize,
    windows: Windows<usize>,
) -> Windowed<usize, usize> {
    bids(events).map(key).key_by(|key| *key).window(windows)
}

fn counts(windowed: Windowed<usize, usize>) -> Stream<WindowResult<usize, u64>> {
    windowed.aggregate("bids", count()).results()
}

/// q5: every 2 s, the window, the auction with the most bids in the last 10 s, and their number.
pub fn hot_items(events: Events) -> Stream<Row> {
    counts(bids_in(events, |bid| bid.auction, Sliding::of(secs(10), secs(2)).into()))
        .top_n("hottest", 1, |bids| *bids)
        .results()
        .map(|it| [end(it.window), it.value[0].0, it.value[0].1 as usize])
}

/// q6: after each sale, its seller, the mean of their last ten closing prices, and how many those are.
pub fn seller_prices(events: Events) -> Stream<Row> {
    let in_order = sales(events).key_by(|sale| sale.seller).sort_by_time("in-order").results();
    in_order
        .key_by(|sale| sale.seller)
        .sliding_count_window(10, 1)
        .apply("last-ten", |&seller, last| {
            [seller, last.iter().map(|sale| sale.price).sum::<usize>() / last.len(), last.len()]
        })
        .map(|(_, row)| row)
}

/// q7: the window, price and auction of the highest bid in each 10 s. The later auction wins a tie.
pub fn highest_bids(events: Events) -> Stream<Row> {
    bids(events)
        .window_all(Tumbling::of(secs(10)))
        .aggregate("highest", max(|bid: &&Bid| (bid.price, bid.auction)))
        .results()
        .map(|it| [end(it.window), it.value.0, it.value.1])
}

/// q8: the window, id and name of those who join and open an auction in the same 10 s.
pub fn new_sellers(events: Events) -> Stream<Row> {
    events
        .filter_map(|event| match event {
            Event::Person(person) => Some(Either::Left((person.id, person.name.clone()))),
            Event::Auction(auction) => Some(Either::Right(auction.seller)),
            Event::Bid(_) => None,
        })
        .key_by(|(Either::Left((id, _)) | Either::Right(id))| *id)
        .window(Tumbling::of(secs(10)))
        .co_group("new-sellers", |_, window, people, auctions| {
            let (id, name) = people.first().filter(|_| !auctions.is_empty())?;
            Some([end(window), *id, digest(name)])
        })
        .results()
        .filter_map(|it| it.value)
}

fn bidder_rows(windowed: Windowed<usize, usize>) -> Stream<Row> {
    counts(windowed).map(|it| [it.key, end(it.window), it.value as usize])
}

/// q11: the bidder, window and number of bids of each session with a gap of 10 s.
pub fn sessions(events: Events) -> Stream<Row> {
    bidder_rows(bids_in(events, |bid| bid.bidder, Session::with_gap(secs(10)).into()))
}

/// q12: the same for each 10 s of processing time.
pub fn bids_by_the_clock(events: Events) -> Stream<Row> {
    bidder_rows(bids_in(events, |bid| bid.bidder, Tumbling::of(secs(10)).into()).processing_time())
}
