//! Clients pay while the service is killed again and again.

#[allow(dead_code)]
#[path = "../../tests/faults/process.rs"]
mod process;
#[allow(dead_code)]
#[path = "../../tests/engine/support.rs"]
mod support;

use crate::job::{Spending, Verdict};
use process::{Doomed, role, this_test};
use serde_json::{Value, json};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use support::{Outcome, sorted, volatile, wait_until};
use swiftrill::{millis, secs};

const CLIENTS: u64 = 8;
const CARDS: u64 = 5;
const KILLS: usize = 8;
const PAYMENTS_PER_KILL: usize = 100;
const LIMIT: u64 = 60;

struct Client(ureq::Agent, SocketAddr);

impl Client {
    /// Repeats the request, which is a PUT if it has a body, until it succeeds.
    fn call(&self, path: &str, body: Option<Value>) -> String {
        let (url, mut answer) = (format!("http://{}/{path}", self.1), None);
        wait_until(|| {
            let response = match &body {
                Some(body) => self.0.put(&url).send_json(body),
                None => self.0.get(&url).call(),
            };
            if let Err(ureq::Error::StatusCode(code)) = response {
                assert_eq!(code, 503, "{path}");
            }
            answer = response.and_then(|mut it| it.body_mut().read_to_string()).ok();
            answer.is_some()
        });
        answer.unwrap()
    }

    fn pay(&self, id: u64) -> Verdict {
        let body = json!({ "card": id % CARDS, "cents": id });
        serde_json::from_str(&self.call(&format!("payments/{id}"), Some(body))).unwrap()
    }

    /// Each payment has found its card one payment further, under the limit that was set.
    fn check_card(&self, card: u64, answered: &[(u64, Verdict)]) {
        let of_card = answered.iter().filter(|(id, _)| id % CARDS == card);
        let steps = of_card.map(|&(id, verdict)| match verdict {
            Verdict::Approve(it) if it.payments <= LIMIT => (it.payments, it.cents, id),
            Verdict::Decline(it) if it.payments > LIMIT => (it.payments, it.cents, id),
            _ => panic!("payment {id} got {verdict:?}"),
        });
        let mut spent = Spending::default();
        for (payments, cents, id) in sorted(steps.collect()) {
            spent = Spending { payments: spent.payments + 1, cents: spent.cents + id };
            assert_eq!(Spending { payments, cents }, spent, "at payment {id}");
        }
        let shown = self.call(&format!("cards/{card}"), None);
        assert_eq!(serde_json::from_str::<Spending>(&shown).unwrap(), spent);
    }
}

#[test]
fn every_answered_payment_counts_exactly_once_through_kills() -> Outcome {
    if let Some(round) = role() {
        let round: usize = round.parse()?;
        // Some rounds end in the middle of a checkpoint, and others leave much to replay.
        let interval = if round.is_multiple_of(3) { millis(5) } else { secs(60) };
        let config = volatile(1 + round % 2).state_dir("state").checkpoint_every(interval);
        return crate::run(config, std::io::stdin().as_fd().try_clone_to_owned()?.into());
    }
    // Each process inherits this socket, so the port is never free for another to take.
    let (dir, listener) = (tempfile::tempdir()?, TcpListener::bind("127.0.0.1:0")?);
    let start = |round: usize| -> Outcome<Doomed> {
        let (mut command, socket) = (this_test(&[], round.to_string()), listener.try_clone()?);
        command.current_dir(&dir).stdin(OwnedFd::from(socket)).stdout(Stdio::null());
        Ok(Doomed(command.spawn()?))
    };
    let agent = ureq::Agent::config_builder().proxy(None).timeout_global(Some(secs(20))).build();
    let client = &Client(agent.into(), listener.local_addr()?);
    let mut service = start(0)?;
    client.call("limits", Some(json!({ "payments": LIMIT, "cents": u64::MAX })));

    let (answered, is_over) = (&Mutex::new(Vec::new()), &AtomicBool::new(false));
    std::thread::scope(|scope| {
        for first in 0..CLIENTS {
            scope.spawn(move || {
                for id in (first..100_000)
                    .step_by(CLIENTS as usize)
                    .take_while(|_| !is_over.load(Relaxed))
                {
                    let verdict = client.pay(id);
                    answered.lock().unwrap().push((id, verdict));
                }
            });
        }
        let killed = (1..=KILLS).try_for_each(|round| -> Outcome {
            let enough = answered.lock().unwrap().len() + PAYMENTS_PER_KILL;
            wait_until(|| answered.lock().unwrap().len() >= enough);
            service.0.kill()?;
            assert_eq!(service.0.wait()?.signal(), Some(9), "it has ended by itself");
            service = start(round)?;
            Ok(())
        });
        is_over.store(true, Relaxed);
        killed
    })?;

    assert_eq!(client.call("health", None), "ready");
    let terminate = format!("kill -TERM {}", service.0.id());
    assert!(Command::new("sh").args(["-c", &terminate]).status()?.success());
    assert!(service.0.wait()?.success(), "it has not shut down cleanly");

    let (_service, answered) = (start(0)?, answered.lock().unwrap());
    for (id, verdict) in answered.iter().step_by(5) {
        assert_eq!(client.pay(*id), *verdict, "a retry of payment {id}");
    }
    (0..CARDS).for_each(|card| client.check_card(card, &answered));
    Ok(())
}
