//! A job of over 20 operators, nine of them with keyed state. It is timed as it compiles.

use serde::{Deserialize, Serialize};
use swiftrill::*;

#[derive(Clone, Serialize, Deserialize)]
struct Order {
    second: i64,
    customer: u64,
    category: String,
    cents: u64,
}

fn order(number: u64) -> Order {
    let (second, category) = (number.cast_signed(), format!("category-{}", number % 7));
    Order { second, customer: number % 100, category, cents: number * 37 % 10_000 }
}

fn main() -> Result<(), BoxError> {
    let job = Job::new(Config::new());
    let orders = job
        .generate("numbers", 10_000, |number| number)
        .map(order)
        .filter(|it| it.cents > 0)
        .event_time(|it| Timestamp::from_secs(it.second), Watermarks::out_of_order(secs(10)));
    let by_customer = || orders.clone().key_by(|it| it.customer);
    let by_category = || orders.clone().key_by(|it| it.category.clone());
    let cents = |it: &Order| it.cents;

    let sales = by_category().window(Tumbling::of(mins(5))).aggregate("sales", sum(cents));
    let top = sales.results().top_n("top", 3, |cents| *cents).results().map(|it| it.value.len());
    let rates = by_category().window(Sliding::of(mins(5), mins(1))).aggregate("rates", count());
    let visits = by_customer().window(Session::with_gap(mins(1))).aggregate("visits", count());
    let busy = rates.results().map(|it| it.key.len()).union(visits.results().map(|_| 1));

    let unique = by_customer().deduplicate("unique", mins(1)).results();
    let spent = unique.key_by(|it| it.customer).sum("spent", cents);
    let peaks = by_customer().trailing(mins(10)).aggregate("peaks", max(cents)).results();
    let firsts = by_customer().process_fn("firsts", |it: Order, seen: &mut ValueState<()>, cx| {
        if seen.get().is_none() {
            cx.emit(it.category.len());
        }
        seen.set(());
        Ok(())
    });
    let flagged = spent.connect(peaks).key_by(|spent| spent.0, |peak| peak.0.customer).table_join(
        "flagged",
        |peak| Some(peak.1),
        |spent, peak| usize::from(Some(&spent.1) == peak),
    );
    let results = top.union(busy).union(firsts).union(flagged).collect();
    job.run()?;
    println!("{} results", results.take().len());
    Ok(())
}
