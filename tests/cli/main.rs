//! The `swiftrill` command, through the built binary.

mod formats;
mod incident;
mod offline;
mod recovery;
mod results;
mod spellings;
mod streaming;

use serde_json::Value;
use std::fs;
use std::process::Command;
use tempfile::TempDir;

/// A directory to run the command in.
struct Sandbox(TempDir);

impl Sandbox {
    fn with(files: &[(&str, &str)]) -> Self {
        let sandbox = Sandbox(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, content)| sandbox.write(name, content));
        sandbox
    }

    fn write(&self, name: &str, content: &str) {
        fs::write(self.0.path().join(name), content).unwrap();
    }

    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_swiftrill"));
        command.current_dir(self.0.path()).arg("aggregate").args(args.split_whitespace());
        command
    }

    /// The sorted lines of standard output, and standard error.
    #[track_caller]
    fn run(&self, args: &str) -> (Vec<String>, String) {
        let output = self.command(args).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{args}: {stderr}");
        (sorted_lines(&String::from_utf8(output.stdout).unwrap()), stderr)
    }

    /// The results without their windows.
    #[track_caller]
    fn values(&self, args: &str) -> Vec<String> {
        let after_window = |line: &String| line.splitn(3, ',').nth(2).unwrap().to_owned();
        self.run(args).0.iter().map(|line| format!("{{{}", after_window(line))).collect()
    }

    #[track_caller]
    fn fails(&self, args: &str, code: i32, expected: &str) {
        let output = self.command(args).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(stderr.contains(expected), "{args}: {stderr:?} should contain {expected:?}");
        assert_eq!(output.status.code(), Some(code), "{args}: {stderr}");
    }

    fn names_in(&self, dir: &str) -> Vec<String> {
        let entries = fs::read_dir(self.0.path().join(dir)).into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The sorted lines of the committed files.
    fn committed(&self, dir: &str) -> Vec<String> {
        let names = self.names_in(dir).into_iter().filter(|name| name.ends_with(".jsonl"));
        let read = |name| fs::read_to_string(self.0.path().join(dir).join(name)).unwrap();
        sorted_lines(&names.map(read).collect::<String>())
    }
}

fn sorted_lines(text: &str) -> Vec<String> {
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

fn field(line: &str, name: &str) -> Value {
    serde_json::from_str::<Value>(line).unwrap()[name].take()
}
