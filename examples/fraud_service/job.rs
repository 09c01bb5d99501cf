//! The job: each card's last hour, judged by the limits in force.

use serde::{Deserialize, Serialize};
use std::time::Duration;
use swiftrill::{
    BoxError, BroadcastProcess, Context, Expiring, Input, InputOptions, Job, Query, Request,
    Requester, StateQuery, StateTtl, ValueState, count, hours, sum,
};

/// For so long a retry counts once, and gets the first attempt's verdict.
const RETRY_HORIZON: Duration = Duration::from_secs(3_600);

#[derive(Clone, Serialize, Deserialize)]
pub struct Payment {
    /// The client's idempotency key.
    pub id: String,
    pub card: u64,
    pub cents: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Limits {
    pub payments: u64,
    pub cents: u64,
}

/// A card's attempts in an hour, the declined ones too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spending {
    pub payments: u64,
    pub cents: u64,
}

impl From<(u64, u64)> for Spending {
    fn from((payments, cents): (u64, u64)) -> Self {
        Spending { payments, cents }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Approve(Spending),
    Decline(Spending),
}

type Check = Request<Payment, Verdict>;
type Remembered = Expiring<ValueState<Verdict>>;

/// The ways into the job. They last through its restarts.
#[derive(Clone)]
pub struct Fraud {
    pub payments: Requester<Payment, Verdict>,
    pub limits: Input<Limits>,
    pub spending: Query<u64, (u64, u64)>,
    pub verdicts: StateQuery<String, Remembered>,
}

pub fn build(job: &Job) -> Fraud {
    let once =
        InputOptions::new("payments").idempotent(|it: &Payment| it.id.clone(), RETRY_HORIZON);
    let (payments, checks) = job.requests(once);
    let (limits, new_limits) = job.input::<Limits>("limits");

    // The job's own clock keeps the payments in order. With times from the handlers, one could
    // overtake another on its card, and neither would see the other.
    let last_hour = checks
        .ingestion_time()
        .key_by(|check| check.card)
        .trailing(hours(1))
        .aggregate("last-hour", (count(), sum(|check: &Check| u64::from(check.cents))));
    let answered = last_hour
        .results()
        .process_with("judge", new_limits.broadcast(), Judge)
        .key_by(|(check, _)| check.id.clone())
        .state_ttl(StateTtl::processing_time(2 * RETRY_HORIZON))
        .process_fn::<_, ()>("verdicts", |(check, verdict), remembered: &mut Remembered, _| {
            remembered.set(verdict);
            check.reply(verdict);
            Ok(())
        });
    Fraud { payments, limits, spending: last_hour.query(), verdicts: answered.query_state() }
}

#[derive(Clone)]
struct Judge;

impl BroadcastProcess<(Check, (u64, u64)), Limits> for Judge {
    type Shared = ValueState<Limits>;
    type Output = (Check, Verdict);

    fn on_broadcast(
        &mut self,
        new: Limits,
        limits: &mut Self::Shared,
        _: &mut Context<'_, (), Self::Output>,
    ) -> Result<(), BoxError> {
        limits.set(new);
        Ok(())
    }

    fn on_record(
        &mut self,
        (check, spent): (Check, (u64, u64)),
        limits: &Self::Shared,
        cx: &mut Context<'_, (), Self::Output>,
    ) -> Result<(), BoxError> {
        let spent = Spending::from(spent);
        let is_over =
            |limits: &Limits| spent.payments > limits.payments || spent.cents > limits.cents;
        let verdict =
            if limits.get().is_some_and(is_over) { Verdict::Decline } else { Verdict::Approve };
        cx.emit((check, verdict(spent)));
        Ok(())
    }
}
