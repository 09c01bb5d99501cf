//! The endpoints. A client repeats a request that gets a 503, or no answer at all.

use crate::job::{Fraud, Limits, Payment, Spending, Verdict};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, put};
use axum::{Json, Router};
use serde::Deserialize;
use std::time::Duration;
use swiftrill::{CallError, StatusWatch};

const TIMEOUT: Duration = Duration::from_secs(2);
/// Ids are kept in memory for as long as a retry may come.
const MOST_ID_BYTES: usize = 128;

type Answer<T> = Result<T, (StatusCode, String)>;

fn try_again(cause: impl ToString) -> (StatusCode, String) {
    (StatusCode::SERVICE_UNAVAILABLE, cause.to_string())
}

pub fn router(fraud: Fraud, status: StatusWatch) -> Router {
    Router::new()
        .route("/payments/{id}", put(check_payment))
        .route("/limits", put(set_limits))
        .route("/cards/{card}", get(show_card))
        .with_state(fraud)
        .route("/health", get(health).with_state(status))
}

#[derive(Deserialize)]
struct NewPayment {
    card: u64,
    cents: u32,
}

/// It answers only once the payment would survive a power cut.
async fn check_payment(
    State(fraud): State<Fraud>,
    Path(id): Path<String>,
    Json(NewPayment { card, cents }): Json<NewPayment>,
) -> Answer<Json<Verdict>> {
    if id.len() > MOST_ID_BYTES {
        return Err((StatusCode::BAD_REQUEST, format!("an id has at most {MOST_ID_BYTES} bytes")));
    }
    let payment = Payment { id: id.clone(), card, cents };
    match fraud.payments.ask_async(payment, TIMEOUT).await {
        Ok(verdict) => Ok(Json(verdict)),
        Err(CallError::Duplicate) => {
            let first = fraud.verdicts.read_async(id, TIMEOUT, |verdict| verdict.get().copied());
            let first = first.await.map_err(try_again)?.flatten();
            first.map(Json).ok_or_else(|| try_again("the first attempt is still being checked"))
        }
        // Whether or not it has counted, its id makes a retry safe.
        Err(error) => Err(try_again(error)),
    }
}

/// Every payment that is sent after the answer is judged by these limits.
async fn set_limits(State(fraud): State<Fraud>, Json(limits): Json<Limits>) -> Answer<()> {
    let ticket = fraud.limits.try_push(limits).map_err(try_again)?;
    ticket.durable_within(TIMEOUT).await.map_err(try_again)
}

async fn show_card(State(fraud): State<Fraud>, Path(card): Path<u64>) -> Answer<Json<Spending>> {
    let spent = fraud.spending.get_async(card, TIMEOUT).await.map_err(try_again)?;
    Ok(Json(spent.unwrap_or_default().into()))
}

async fn health(State(status): State<StatusWatch>) -> Answer<String> {
    let status = status.get();
    if status.is_ready() { Ok(status.to_string()) } else { Err(try_again(status)) }
}
