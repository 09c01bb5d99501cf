//! Minute bars of trades: open, high, low, close and volume, with flat bars for quiet minutes.
//!
//! `minute_bars [TRADES [WORKERS]]` prints `[start, open, high, low, close, volume]` for each minute.
//! `TRADES` is a JSON array of `[time, id, type, side, price, amount, cost]`, in time order, with
//! times in milliseconds. Without it, a small sample is used.

use serde::de::IgnoredAny;
use swiftrill::{
    BoxError, Config, Job, Timestamp, Tumbling, Watermarks, first, last, max, min, mins, secs, sum,
};

const SAMPLE: &str = r#"[
    [1000,   "1", null, "buy",  10.5, 2.0, 21.0],
    [1000,   "2", null, "buy",  11.0, 1.0, 11.0],
    [59999,  "3", null, "sell",  9.5, 4.0, 38.0],
    [59999,  "4", null, "sell", 10.0, 1.0, 10.0],
    [185000, "5", null, "buy",  12.0, 3.0, 36.0]
]"#;

/// After a day with no trade, the market counts as closed.
const MAX_QUIET_MINUTES: u64 = 24 * 60;

#[derive(Clone)]
struct Trade {
    time: Timestamp,
    price: f64,
    amount: f64,
}

fn parse(json: &str) -> Result<Vec<Trade>, BoxError> {
    type Row = (i64, IgnoredAny, IgnoredAny, IgnoredAny, f64, f64, IgnoredAny);
    let trade = |(millis, _, _, _, price, amount, _): Row| Trade {
        time: Timestamp::from_millis(millis),
        price,
        amount,
    };
    Ok(serde_json::from_str::<Vec<Row>>(json)?.into_iter().map(trade).collect())
}

fn bars(trades: Vec<Trade>, workers: usize) -> Result<Vec<String>, BoxError> {
    let (price, amount) = (|trade: &Trade| trade.price, |trade: &Trade| trade.amount);
    let job = Job::new(Config::new().workers(workers));
    let lines = job
        .iter("trades", trades)
        .event_time(|trade| trade.time, Watermarks::out_of_order(secs(0)))
        .window_all(Tumbling::of(mins(1)))
        .aggregate("bars", (first(price), max(price), min(price), last(price), sum(amount)))
        .results()
        .fill_gaps("flat-bars", MAX_QUIET_MINUTES, |&(.., close, _)| {
            (close, close, close, close, 0.0)
        })
        .try_map(|bar| {
            let (open, high, low, close, volume) = bar.value;
            serde_json::to_string(&(bar.window.start.as_millis(), open, high, low, close, volume))
        })
        .collect();
    match job.run()?.late_records {
        0 => Ok(lines.take()),
        late => Err(format!("{late} trade(s) came after their minute had closed").into()),
    }
}

fn main() -> Result<(), BoxError> {
    let mut arguments = std::env::args().skip(1);
    let json = match arguments.next() {
        Some(path) => std::fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?,
        None => SAMPLE.into(),
    };
    let workers = arguments.next().map_or(Ok(1), |count| count.parse())?;
    println!("{}", bars(parse(&json)?, workers)?.join("\n"));
    Ok(())
}

#[test]
fn tied_trades_keep_their_order_and_quiet_minutes_repeat_the_close() {
    for workers in [1, 4] {
        assert_eq!(
            bars(parse(SAMPLE).unwrap(), workers).unwrap(),
            [
                "[0,10.5,11.0,9.5,10.0,8.0]",
                "[60000,10.0,10.0,10.0,10.0,0.0]",
                "[120000,10.0,10.0,10.0,10.0,0.0]",
                "[180000,12.0,12.0,12.0,12.0,3.0]",
            ]
        );
    }
}
