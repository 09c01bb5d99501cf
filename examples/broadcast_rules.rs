//! Checks each card's spending against limits that reach every worker as a broadcast.
//!
//! ```sh
//! cargo run --example broadcast_rules
//! ```

use swiftrill::{BoxError, Config, Context, Job, KeyedBroadcastProcess, MapState};

#[derive(Clone)]
struct Payment {
    card: u32,
    category: &'static str,
    cents: u64,
}

#[derive(Clone)]
enum Rule {
    Limit { category: &'static str, cents: u64 },
    Lift { category: &'static str },
}

#[derive(Clone)]
struct CheckLimits;

impl KeyedBroadcastProcess<u32, Payment, Rule> for CheckLimits {
    /// The limit for each category.
    type Shared = MapState<String, u64>;
    /// What a card has spent in each.
    type State = MapState<String, u64>;
    type Output = String;

    fn on_broadcast(
        &mut self,
        rule: Rule,
        limits: &mut Self::Shared,
        _: &mut Context<'_, (), String>,
    ) -> Result<(), BoxError> {
        match rule {
            Rule::Limit { category, cents } => limits.insert(category.into(), cents),
            Rule::Lift { category } => limits.remove(&category.into()),
        };
        Ok(())
    }

    fn on_record(
        &mut self,
        Payment { card, category, cents }: Payment,
        limits: &Self::Shared,
        spending: &mut Self::State,
        cx: &mut Context<'_, u32, String>,
    ) -> Result<(), BoxError> {
        let spent = spending.get_or_default(category.into());
        *spent += cents;
        if let Some(limit) = limits.get(&category.into()).filter(|limit| *spent > **limit) {
            cx.emit(format!("card {card} has spent {spent} on {category}, over {limit}"));
        }
        Ok(())
    }
}

fn run() -> Result<Vec<String>, BoxError> {
    let rules = [
        Rule::Limit { category: "games", cents: 5_000 },
        Rule::Limit { category: "books", cents: 1_000 },
        Rule::Lift { category: "books" },
    ];
    let payments =
        [(1, "games", 3_000), (2, "books", 9_000), (2, "games", 6_000), (1, "games", 2_500)];

    let job = Job::new(Config::new().workers(4));
    // Without `load_first`, the first payments could be checked before the rules have come.
    let rules = job.iter("rules", rules).broadcast().load_first();
    let alerts = job
        .iter("payments", payments)
        .map(|(card, category, cents)| Payment { card, category, cents })
        .key_by(|payment| payment.card)
        .process_with("limits", rules, CheckLimits)
        .collect();
    job.run()?;
    let mut alerts = alerts.take();
    alerts.sort();
    Ok(alerts)
}

fn main() -> Result<(), BoxError> {
    println!("{}", run()?.join("\n"));
    Ok(())
}

#[test]
fn only_the_limit_that_stands_raises_alerts() {
    assert_eq!(
        run().unwrap(),
        ["card 1 has spent 5500 on games, over 5000", "card 2 has spent 6000 on games, over 5000"]
    );
}
