//! Runs the commands of `docs/incident.md`, and expects what the page shows.

#[allow(dead_code)]
#[path = "../../examples/incident.rs"]
mod example;

use clap::Parser;
use std::path::Path;
use std::process::Command;

const EXAMPLE: &str = "cargo run -q --features files --example incident -- ";

fn run(line: &str, root: &Path) -> String {
    if let Some(args) = line.strip_prefix(EXAMPLE) {
        // It runs in this process, whose working directory other tests share.
        let place = |arg: &str| if arg.starts_with("var/") { root.join(arg) } else { arg.into() };
        let args = ["incident"].into_iter().chain(args.split(' ')).map(place);
        return example::Command::try_parse_from(args).unwrap().run().unwrap();
    }
    let args = line.strip_prefix("swiftrill ").expect("a known command").split(' ');
    let mut command = Command::new(env!("CARGO_BIN_EXE_swiftrill"));
    let output = command.current_dir(root).args(args).output().unwrap();
    assert!(output.status.success(), "{line}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn each_command_of_the_walk_through_prints_what_the_page_shows() {
    let (root, page) = (tempfile::tempdir().unwrap(), include_str!("../../docs/incident.md"));
    let blocks = Vec::from_iter(page.split("```console\n$ ").skip(1));
    assert_eq!(blocks.len(), 7);
    for block in blocks {
        let (line, shown) = block.split_once("\n```").unwrap().0.split_once('\n').unwrap();
        assert_eq!(run(line, root.path()).trim_end(), shown, "{line}");
    }
}
