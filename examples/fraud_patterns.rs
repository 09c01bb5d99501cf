//! Three fraud patterns over card payments, which arrive slightly out of order.

use serde::{Deserialize, Serialize};
use swiftrill::{BoxError, Config, Job, Match, Pattern, Timestamp, Watermarks, mins, secs};

#[derive(Clone, Serialize, Deserialize)]
struct Payment {
    card: String,
    second: i64,
    action: Action,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Action {
    Charge { cents: u64 },
    Confirm,
}

impl Payment {
    fn charges(&self, is_wanted: impl Fn(u64) -> bool) -> bool {
        matches!(self.action, Action::Charge { cents } if is_wanted(cents))
    }
}

/// A thief tries the card with tiny charges, and then spends.
fn card_testing() -> Pattern<Payment> {
    Pattern::begin("probes")
        .where_(|it: &Payment| it.charges(|cents| cents < 100))
        .times_or_more(2)
        .greedy()
        .followed_by("spend")
        .where_(|it| it.charges(|cents| cents >= 50_000))
        .within(mins(5))
        .skip_past_last_event()
}

/// Three charges in a row, each at least twice the one before.
fn escalation() -> Pattern<Payment> {
    Pattern::begin("charges")
        .where_with(|it: &Payment, earlier| {
            let doubles = |cents: u64| match earlier.last("charges") {
                Some(last) => last.charges(|before| cents / 2 >= before),
                None => true,
            };
            it.charges(doubles)
        })
        .times(3)
        .consecutive()
        .within(mins(10))
}

/// A large charge that the holder does not confirm in time.
fn unconfirmed() -> Pattern<Payment> {
    Pattern::begin("charge")
        .where_(|it: &Payment| it.charges(|cents| cents >= 50_000))
        .not_followed_by("confirmation")
        .where_(|it| it.action == Action::Confirm)
        .within(mins(2))
}

fn alert(rule: &str, found: &Match<String, Payment>) -> String {
    let stages = found.stages().map(|(stage, payments)| {
        let seconds: Vec<_> = payments.iter().map(|it| it.second).collect();
        format!("{stage} at {seconds:?}")
    });
    format!("{rule} on {}'s card: {}", found.key, stages.collect::<Vec<_>>().join(", "))
}

fn run() -> Result<Vec<String>, BoxError> {
    let charge = |cents| Action::Charge { cents };
    let payments = [
        ("ana", 10, charge(99)),
        ("ben", 12, charge(1_000)),
        ("ana", 20, charge(50)),
        ("ana", 40, charge(90_000)),
        // Out of order, but ahead of the watermark.
        ("ana", 35, charge(75)),
        ("ben", 60, charge(2_500)),
        ("ben", 90, charge(60_000)),
        ("ben", 130, Action::Confirm),
        // Too late for the charge at 40.
        ("ana", 400, Action::Confirm),
    ];

    let job = Job::new(Config::new());
    let by_card = job
        .iter("payments", payments)
        .map(|(card, second, action)| Payment { card: card.into(), second, action })
        .event_time(|it| Timestamp::from_secs(it.second), Watermarks::out_of_order(secs(10)))
        .key_by(|it| it.card.clone());
    let rules =
        [("testing", card_testing()), ("escalation", escalation()), ("unconfirmed", unconfirmed())];
    let alerts = rules.map(|(rule, pattern)| {
        by_card.clone().pattern(rule, pattern).matches().map(move |it| alert(rule, &it)).collect()
    });
    job.run()?;
    Ok(alerts.iter().flat_map(|alerts| alerts.take()).collect())
}

fn main() -> Result<(), BoxError> {
    println!("{}", run()?.join("\n"));
    Ok(())
}

#[test]
fn each_pattern_raises_one_alert() {
    assert_eq!(
        run().unwrap(),
        [
            "testing on ana's card: probes at [10, 20, 35], spend at [40]",
            "escalation on ben's card: charges at [12, 60, 90]",
            "unconfirmed on ana's card: charge at [40]",
        ]
    );
}
