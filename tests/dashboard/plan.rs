//! The plan, as text and as Mermaid.

use crate::*;
use swiftrill::Workers;
use swiftrill::metrics::Plan;

fn plan(config: Config, name: &str) -> Plan {
    let job = Job::new(config);
    let (_left, left) = job.volatile_input::<u64>("left");
    let (_right, right) = job.volatile_input::<u64>("right");
    let sums = left.union(right).key_by(|number| *number).sum(name, |number| *number);
    sums.confine(Workers::count(1)).for_each(drop);
    job.start().unwrap().metrics().snapshot().plan()
}

#[test]
fn the_text_has_chains_exchanges_and_workers() {
    let expected = "\
chain 0: workers 0-2, unpinned
  #0 left (source)
  #1 right (source)
  #2 union <- #0, #1
  #3 key_by (exchange to chain 1) <- #2
chain 1: worker 0, unpinned
  #4 sums (state) <- #3
  #5 for_each (sink) <- #4
";
    assert_eq!(plan(Config::new().workers(3).unpinned(), "sums").to_string(), expected);
}

#[test]
fn the_flowchart_has_the_same() {
    let expected = r#"flowchart LR
  subgraph chain0["chain 0: workers 0-2, unpinned"]
    n0(["left"])
    n1(["right"])
    n2["union"]
    n3{{"key_by"}}
  end
  subgraph chain1["chain 1: worker 0, unpinned"]
    n4[("sums")]
    n5(["for_each"])
  end
  n0 --> n2
  n1 --> n2
  n2 --> n3
  n3 ==> n4
  n4 --> n5
"#;
    assert_eq!(plan(Config::new().workers(3).unpinned(), "sums").mermaid(), expected);
}

#[cfg(target_os = "linux")]
#[test]
fn a_pinned_worker_has_its_core() {
    let core = rustix::thread::sched_getcpu();
    let text = plan(Config::new().cores([core]), "sums").to_string();
    assert!(text.starts_with(&format!("chain 0: worker 0, on core {core}\n")), "{text}");
}

#[test]
fn a_job_that_never_restored_has_chains_but_no_workers() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let job = Job::new(Config::new().state_dir(file.path()));
    job.iter("numbers", 0..3).for_each(drop);
    let metrics = job.metrics();
    job.run().unwrap_err();
    let text = metrics.snapshot().plan().to_string();
    assert!(text.starts_with("chain 0\n  #0 numbers (source)\n"), "{text}");
}

#[test]
fn a_name_stays_text() {
    let plan = plan(Config::new(), "_é\"]<b>\n\u{1b}");
    assert!(plan.to_string().contains(r#"#4 _é"]<b>\n\u{1b} (state)"#), "{plan}");
    let node = r##"n4[("#95;é#34;#93;#60;b#62;#92;n#92;u#123;1b#125;")]"##;
    assert!(plan.mermaid().contains(node), "{}", plan.mermaid());
}
