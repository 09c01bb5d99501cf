//! Runs the current test again in a process of its own.

use std::ffi::OsStr;
use std::process::{Child, Command};

const ROLE: &str = "SWIFTRILL_TEST_CHILD";

/// What the parent has told this process, if it is a child.
pub fn role() -> Option<String> {
    std::env::var(ROLE).ok()
}

/// The current test as a child with `role`. It is the last arguments of `wrapper`, if there is one.
pub fn this_test(wrapper: &[&str], role: impl AsRef<OsStr>) -> Command {
    let (binary, thread) = (std::env::current_exe().unwrap(), std::thread::current());
    let mut words = wrapper.iter().map(OsStr::new).chain([binary.as_os_str()]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words).args(["--exact", thread.name().unwrap(), "--nocapture"]).env(ROLE, role);
    command
}

/// Runs a child whose test must pass, and returns what it printed.
#[track_caller]
pub fn passes(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(
        output.status.success() && printed.contains("1 passed"),
        "{}: {printed}",
        output.status
    );
    printed
}

/// So that a failing test leaves no process behind.
pub struct Doomed(pub Child);

impl Drop for Doomed {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}
