//! What the server answers and refuses, and that it ends with its job.

use crate::*;
use std::net::TcpListener;
use swiftrill::{ErrorKind, Restart, Status};

#[test]
fn the_page_and_all_that_it_names_are_built_in() {
    let words = Words::start(Config::new());
    let page = get(words.address, "/");
    assert!(page.head.contains("content-security-policy: default-src 'none'; script-src 'self';"));
    assert!(!page.head.contains("unsafe"));
    let (mut texts, mut seen) = (vec![page.body], std::collections::BTreeSet::new());
    while let Some(text) = texts.pop() {
        for opening in [" src=\"", " href=\"", " from \"./"] {
            for path in text.split(opening).skip(1).filter_map(|it| it.split('"').next()) {
                if seen.insert(path.to_owned()) {
                    let answer = get(words.address, &format!("/{path}"));
                    assert_eq!(answer.status, 200, "{path}");
                    texts.extend(path.ends_with(".js").then_some(answer.body));
                }
            }
        }
    }
    assert!(seen.contains("format.js") && seen.contains("metrics"), "{seen:?}");
    assert_eq!(get(words.address, "/../Cargo.toml").status, 404);
}

#[test]
fn on_loopback_it_answers_only_to_local_names_and_only_reads() {
    let words = Words::start(Config::new());
    let address = words.address;
    assert!(address.ip().is_loopback());
    let status = |method: &str, headers: &str| {
        read(send(address, &format!("{method} /metrics HTTP/1.1\r\n{headers}\r\n"))).status
    };
    for host in ["localhost", "LOCALHOST:9", "127.0.0.1:8081", "[::1]:8081"] {
        assert_eq!(status("GET", &format!("Host: {host}\r\n")), 200, "{host}");
    }
    for host in ["shop.example", "localhost.example", "127.0.0.1.example", "a@localhost", ""] {
        assert_eq!(status("GET", &format!("Host: {host}\r\n")), 403, "{host}");
    }
    assert_eq!(status("GET", ""), 403);
    assert_eq!(status("GET", "Host: localhost\r\nHost: shop.example\r\n"), 403);
    assert_eq!(status("HEAD", "Host: localhost\r\n"), 200);
    for method in ["POST", "PUT", "DELETE"] {
        assert_eq!(status(method, "Host: localhost\r\n"), 405);
    }
    assert_eq!(read(send(address, "no request\r\n\r\n")).status, 400);
}

#[test]
fn an_address_that_cannot_be_had_is_an_error_before_the_job_starts() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    for (address, kind, remedy) in [
        (&*address, ErrorKind::System, "the port is in use; choose another, or 0 for any"),
        ("99999", ErrorKind::InvalidJob, "give a port, or an address such as 127.0.0.1:8081"),
    ] {
        let dir = tempfile::tempdir().unwrap();
        let job = Job::new(Config::new().state_dir(dir.path().join("state")).dashboard(address));
        job.iter("numbers", 0..3).for_each(|_| unreachable!());
        let error = job.spawn().unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("the dashboard cannot listen on {address:?}: {remedy}")
        );
        assert_eq!(error.kind(), kind);
        assert!(!dir.path().join("state").exists());
    }
}

#[test]
fn stuck_clients_hold_up_neither_others_nor_the_stop() {
    let words = Words::start(Config::new());
    let mut stuck: Vec<_> = (0..100).map(|_| send(words.address, "GET / HTTP/1.1\r\nHo")).collect();
    stuck.extend((0..10).map(|_| request(words.address, "/uplot/uPlot.iife.min.js")));
    words.push(0, "rill", 10);
    assert_eq!(get(words.address, "/metrics").status, 200);

    // The newest is still waited for, so the answer did not come by outlasting it.
    let mut last = stuck.remove(99);
    last.write_all(b"st: localhost\r\n\r\n").unwrap();
    assert_eq!(read(last).status, 200);

    words.running.stop_within(secs(5)).unwrap();
    for mut stream in stuck {
        // Without the server's hanging up, this would never return.
        let _closed_or_reset = stream.read_to_end(&mut Vec::new());
    }
    let again = Job::new(Config::new().dashboard(words.address));
    again.iter("numbers", 0..3).for_each(drop);
    again.run().unwrap();
}

#[test]
fn nor_does_a_client_that_stops_reading() {
    // Far more than the sockets' buffers hold.
    let name = "x".repeat(12 << 20);
    let job = Job::new(Config::new().dashboard(0));
    let (_counter, (input, _)) = (job.counter(&name), job.volatile_input::<u64>("numbers"));
    let running = job.start().unwrap();
    let address = running.dashboard_address().unwrap();
    let mut stuck = request(address, "/metrics");
    stuck.read_exact(&mut [0]).unwrap();

    input.push(1).unwrap();
    assert_eq!(get(address, "/plan.txt").status, 200);
    running.stop_within(secs(5)).unwrap();
    let mut rest = Vec::new();
    let _closed_or_reset = stuck.read_to_end(&mut rest);
    assert!(rest.len() < name.len());
}

#[test]
fn a_new_page_gets_the_history_and_then_only_what_is_new() {
    let words = Words::start(Config::new());
    words.push(0, "rill", 100);
    let times = |after: u64| -> Vec<u64> {
        let answer = json(get(words.address, &format!("/live?after={after}")));
        answer["points"].as_array().unwrap().iter().map(|it| it["time"].as_u64().unwrap()).collect()
    };
    let first = times(0);
    let later = times(*first.last().unwrap());
    assert!(later[0] > *first.last().unwrap());
    assert!(times(0).starts_with(&[first, later].concat()));
}

#[test]
fn it_lasts_through_a_restart_and_shows_neither_state_nor_the_text_of_an_error() {
    let words = Words::start(Config::new().restart(Restart::after(Duration::ZERO)));
    words.push(0, "rill", 2);
    words.input.push((0, "fail".into())).unwrap();
    eventually("the page shows a restart", || {
        let job = json(get(words.address, "/live"))["job"].take();
        job["restarts"] == 1 && job["status"] == "ready"
    });
    for path in ["/live", "/metrics", "/plan.txt", "/plan.mmd"] {
        let Answer { body, .. } = get(words.address, path);
        assert!(body.contains("counts") && !body.contains(SECRET), "{body}");
    }
}

#[test]
fn a_job_that_fails_frees_its_port_while_its_handle_lives() {
    let words = Words::start(Config::new());
    words.input.push((0, "fail".into())).unwrap();
    eventually("it fails", || matches!(words.running.status(), Status::Failed(_)));
    TcpListener::bind(words.address).unwrap();
}

#[tokio::test]
async fn it_starts_and_stops_inside_the_hosts_own_runtime() {
    let words = Words::start(Config::new());
    assert_eq!(get(words.address, "/").status, 200);
    words.running.stop().unwrap();
}
