//! Closes each auction at its highest valid bid, for queries 4 and 6.

use crate::suite::Events;
use nexmark::event::Event;
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;
use std::time::Duration;
use swiftrill::*;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sale {
    pub seller: usize,
    pub category: usize,
    pub price: usize,
}

#[derive(Serialize, Deserialize)]
struct Listing {
    open: RangeInclusive<u64>,
    reserve: usize,
    /// At a price of zero until there is a valid bid.
    sale: Sale,
}

impl Listing {
    fn bid(&mut self, (time, price): (u64, usize)) {
        if self.open.contains(&time) && price >= self.reserve {
            self.sale.price = self.sale.price.max(price);
        }
    }

    /// Auctions that expire in one millisecond close in the order of their ids.
    fn closing_time(&self, id: usize) -> Timestamp {
        let expiry = Timestamp::from_millis(self.open.end().cast_signed());
        expiry + Duration::from_nanos(id as u64 % 1_000_000)
    }
}

#[derive(Clone)]
struct Auctioneer;

impl KeyedProcess<usize, &'static Event> for Auctioneer {
    /// A bid may overtake its auction, so one that finds none waits for the watermark.
    type State = (ValueState<Listing>, ListState<(u64, usize)>, Timers);
    type Output = Sale;
    const STATE_NAMES: &[&str] = &["listing", "early-bids", "timers"];

    fn on_record(
        &mut self,
        event: &'static Event,
        (listing, early, timers): &mut Self::State,
        cx: &mut Context<'_, usize, Sale>,
    ) -> Result<(), BoxError> {
        match (event, listing.get_mut()) {
            (Event::Auction(it), _) => {
                let sale = Sale { seller: it.seller, category: it.category, price: 0 };
                let mut new =
                    Listing { open: it.date_time..=it.expires, reserve: it.reserve, sale };
                early.take().into_iter().for_each(|bid| new.bid(bid));
                timers.clear();
                timers.register(new.closing_time(it.id));
                listing.set(new);
            }
            (Event::Bid(bid), Some(listing)) => listing.bid((bid.date_time, bid.price)),
            (Event::Bid(bid), None) => {
                early.push((bid.date_time, bid.price));
                timers.register(cx.time());
            }
            (Event::Person(_), _) => {}
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        (listing, early, _): &mut Self::State,
        cx: &mut Context<'_, usize, Sale>,
    ) -> Result<(), BoxError> {
        let now = cx.time().as_millis().cast_unsigned();
        while early.iter().next().is_some_and(|(time, _)| *time <= now) {
            early.pop_front();
        }
        if let Some(Listing { sale, .. }) = listing.take().filter(|it| it.sale.price > 0) {
            cx.emit(sale);
        }
        Ok(())
    }
}

pub fn sales(events: Events) -> Stream<Sale> {
    let auction = |event: &&Event| match event {
        Event::Auction(auction) => Some(auction.id),
        Event::Bid(bid) => Some(bid.auction),
        Event::Person(_) => None,
    };
    events
        .filter(move |event| auction(event).is_some())
        .key_by(move |event| auction(event).unwrap_or_default())
        .process("auctions", Auctioneer)
}
