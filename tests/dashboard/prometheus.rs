//! The text for Prometheus.

use crate::*;
use std::process::{Command, Stdio};

/// Of a job that has had checkpoints and late records.
fn scrape() -> String {
    let words = Words::start(Config::new());
    words.push(100, ODD_KEY, 2000);
    words.push(0, "late", 30);
    let answer = get(words.address, "/metrics");
    assert!(answer.head.contains("content-type: text/plain; version=0.0.4"));
    answer.body
}

fn values<'a>(text: &'a str, start: &'a str) -> impl Iterator<Item = f64> + 'a {
    let lines = text.lines().filter(move |it| it.starts_with(start));
    lines.map(|it| it.rsplit(' ').next().unwrap().parse().unwrap())
}

#[test]
fn the_figures_are_the_jobs_and_names_stay_inside_their_labels() {
    let text = scrape();
    for (start, expected) in [
        (r#"swiftrill_records_out_total{operator="words","#, 2030.0),
        (r#"swiftrill_late_records_total{operator="counts","#, 30.0),
        (r#"swiftrill_watermark_seconds{operator="map",id="2",worker="0"}"#, 100.0),
        // The input has no partition there, so that worker holds nothing back.
        (r#"swiftrill_watermark_seconds{operator="map",id="2",worker="1"}"#, f64::INFINITY),
        (r#"swiftrill_state_keys{operator="<img src=x onerror=\"alert(1)\">\\ `a`]\n"#, 2.0),
        (r#"swiftrill_user_total{name="<img"#, 2030.0),
        ("swiftrill_ready ", 1.0),
    ] {
        assert_eq!(values(&text, start).sum::<f64>().round(), expected, "{start} in {text}");
    }
    assert!(text.contains("swiftrill_user_value{name=\"depth\"} +Inf\n"));
    assert!(text.lines().all(|it| it.starts_with("swiftrill_") || it.starts_with("# ")));
    assert!(!text.contains(ODD_KEY));
    assert!(text.contains(r#"`a`]\n\\u{1b}[2J""#) && !text.contains('\u{1b}'));

    let series: Vec<_> = text.lines().filter_map(|it| Some(it.rsplit_once(' ')?.0)).collect();
    assert_eq!(std::collections::HashSet::<_>::from_iter(&series).len(), series.len());

    for histogram in ["latency", "lateness"] {
        let name = |part| format!("swiftrill_{histogram}_seconds_{part}");
        let buckets: Vec<f64> = values(&text, &name("bucket")).collect();
        assert!(buckets.is_sorted() && buckets[buckets.len() - 2] > 0.0, "{text}");
        assert_eq!(buckets.last().copied(), values(&text, &name("count")).next());
    }
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_it_before_the_start_and_after() {
    for text in [Job::new(Config::new()).metrics().prometheus(), scrape()] {
        let mut command = Command::new("promtool");
        command.args(["check", "metrics"]).stdin(Stdio::piped()).stderr(Stdio::piped());
        let mut promtool = command.spawn().expect("promtool is on the path");
        promtool.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
        let output = promtool.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
