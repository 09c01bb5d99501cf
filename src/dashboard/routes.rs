//! What each path answers.

use super::address::is_local;
use super::history::History;
use crate::metrics::{Metrics, PROMETHEUS_CONTENT_TYPE};
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use std::cell::RefCell;
use tokio::sync::Notify;

const TEXT: &str = "text/plain; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

const ASSETS: [(&str, &str, &str); 12] = [
    ("/", "text/html; charset=utf-8", include_str!("assets/index.html")),
    ("/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
    ("/page.css", STYLE, include_str!("assets/page.css")),
    ("/page.js", SCRIPT, include_str!("assets/page.js")),
    ("/charts.js", SCRIPT, include_str!("assets/charts.js")),
    ("/dom.js", SCRIPT, include_str!("assets/dom.js")),
    ("/format.js", SCRIPT, include_str!("assets/format.js")),
    ("/graph.js", SCRIPT, include_str!("assets/graph.js")),
    ("/panels.js", SCRIPT, include_str!("assets/panels.js")),
    ("/uplot/uPlot.iife.min.js", SCRIPT, include_str!("assets/uplot/uPlot.iife.min.js")),
    ("/uplot/uPlot.min.css", STYLE, include_str!("assets/uplot/uPlot.min.css")),
    ("/uplot/LICENSE", TEXT, include_str!("assets/uplot/LICENSE")),
];

const ALWAYS: [(HeaderName, &str); 6] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (header::ALLOW, "GET, HEAD"),
];

pub(super) struct Site {
    metrics: Metrics,
    is_on_loopback: bool,
    history: RefCell<History>,
    sampled: Notify,
}

impl Site {
    pub fn new(metrics: Metrics, is_on_loopback: bool) -> Self {
        let history = RefCell::new(History::new(metrics.clone()));
        Site { metrics, is_on_loopback, history, sampled: Notify::new() }
    }

    /// The last sample is given the status that the job is about to end with.
    pub fn sample(&self, last_status: Option<&'static str>) {
        self.history.borrow_mut().sample(last_status);
        self.sampled.notify_waiters();
    }

    pub async fn answer<B>(&self, request: Request<B>) -> Response<String> {
        let mut hosts = request.headers().get_all(header::HOST).iter().peekable();
        let is_named = hosts.peek().is_some() && hosts.all(|host| is_local(host.as_bytes()));
        if self.is_on_loopback && !is_named {
            return refusal(StatusCode::FORBIDDEN, "ask for this page as localhost or 127.0.0.1");
        }
        if ![Method::GET, Method::HEAD].contains(request.method()) {
            return refusal(StatusCode::METHOD_NOT_ALLOWED, "the dashboard only reads");
        }
        match request.uri().path() {
            "/metrics" => response(PROMETHEUS_CONTENT_TYPE, self.metrics.prometheus()),
            "/plan.txt" => response(TEXT, self.metrics.snapshot().plan().to_string()),
            "/plan.mmd" => response(TEXT, self.metrics.snapshot().plan().mermaid()),
            "/live" => self.live(request.uri().query()).await,
            path => match ASSETS.iter().find(|(own, ..)| *own == path) {
                Some((_, kind, text)) => response(kind, (*text).into()),
                None => refusal(StatusCode::NOT_FOUND, "there is no such page"),
            },
        }
    }

    /// `after=MILLIS` is the time of the last sample that the page has. The answer waits for a newer.
    async fn live(&self, query: Option<&str>) -> Response<String> {
        let after = query.and_then(|it| it.strip_prefix("after=")?.parse().ok()).unwrap_or(0);
        if !self.history.borrow().has_any_after(after) {
            self.sampled.notified().await;
        }
        response("application/json", self.history.borrow_mut().json_after(after))
    }
}

fn response(kind: &'static str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    let headers = ALWAYS.into_iter().chain([(header::CONTENT_TYPE, kind)]);
    response.headers_mut().extend(headers.map(|(name, it)| (name, HeaderValue::from_static(it))));
    response
}

fn refusal(status: StatusCode, reason: &str) -> Response<String> {
    let mut response = response(TEXT, format!("{reason}\n"));
    *response.status_mut() = status;
    response
}
