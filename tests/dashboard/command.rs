//! `swiftrill aggregate --dashboard`. Its own process also shows where the server's thread runs.

use crate::*;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Command, Stdio};

#[test]
fn the_command_serves_its_dashboard_until_the_input_ends() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_swiftrill"));
    command.args("aggregate - --time t --tumble 1m --workers 1 --dashboard 127.0.0.1:0".split(' '));
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    writeln!(child.stdin.as_mut().unwrap(), r#"{{"t":1700000000}}"#).unwrap();
    let mut told = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let line = told.next().unwrap();
    let address = line.split_once("the dashboard is at http://").expect(&line).1;
    let address = address.trim_end_matches('/').parse().unwrap();
    assert!(get(address, "/metrics").body.contains(r#"operator="aggregate""#));

    #[cfg(target_os = "linux")]
    if let [worker] = cpus_of(child.id(), "swiftrill-0")[..] {
        let is_only_cpu = rustix::thread::sched_getaffinity(None).unwrap().count() == 1;
        assert!(is_only_cpu || !cpus_of(child.id(), "swiftrill-http").contains(&worker));
    }
    drop(child.stdin.take());
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_port_in_use_ends_the_command_before_it_writes_anything() {
    let (taken, dir) = (TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_swiftrill"));
    command.args("aggregate - --time t --tumble 1m --out out --dashboard".split(' '));
    command.arg(taken.local_addr().unwrap().to_string()).current_dir(&dir);
    let output = command.output().unwrap();
    let told = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && told.contains("the port is in use"), "{told}");
    assert_eq!(std::fs::read_dir(&dir).unwrap().count(), 0);
}

#[cfg(target_os = "linux")]
fn cpus_of(process: u32, thread: &str) -> Vec<usize> {
    use rustix::thread::{CpuSet, Pid, sched_getaffinity};
    let mut tasks = std::fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten();
    let name = |task: &std::fs::DirEntry| std::fs::read_to_string(task.path().join("comm"));
    let task = tasks.find(|task| name(task).is_ok_and(|it| it.trim() == thread)).unwrap();
    let id = Pid::from_raw(task.file_name().to_str().unwrap().parse().unwrap());
    let mask = sched_getaffinity(id).unwrap();
    (0..CpuSet::MAX_CPU).filter(|cpu| mask.is_set(*cpu)).collect()
}
