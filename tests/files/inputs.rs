use crate::{Order, append, assert_says, gzip, order, read, write};
use std::fs;
use std::sync::Once;
use swiftrill::BoxError;
use swiftrill::files::{Csv, Lines, Rows};
use tempfile::tempdir;

#[test]
fn a_directory_or_a_pattern_stands_for_the_files_that_are_not_hidden() {
    let dir = tempdir().unwrap();
    for name in ["deep", ".hidden"] {
        fs::create_dir(dir.path().join(name)).unwrap();
    }
    for name in ["a.csv", "b[1].csv", "deep/c.csv", ".d.csv", ".hidden/e.csv"] {
        write(&dir, name, format!("item,cents\n{name},1\n"));
    }
    write(&dir, "f.csv.gz", gzip("item,cents\nf,1\n"));
    for (path, expected) in [
        ("", &["a.csv", "b[1].csv", "deep/c.csv", "f"][..]),
        ("*.csv", &["a.csv", "b[1].csv"]),
        ("**/*.csv", &["a.csv", "b[1].csv", "deep/c.csv"]),
        ("d*", &["deep/c.csv"]),
        ("b[1].csv", &["b[1].csv"]),
        (".d.csv", &[".d.csv"]),
    ] {
        let mut orders = read(Csv::from_files::<Order>([dir.path().join(path)])).unwrap();
        orders.sort();
        assert_eq!(orders.iter().map(|it| &it.item).collect::<Vec<_>>(), expected, "{path}");
    }
}

#[test]
fn text_is_read_line_by_line_as_it_is() {
    let dir = tempdir().unwrap();
    let path = write(&dir, "in.txt", "\u{feff} \"a, \r\n\n{b\t");
    assert_eq!(read(Lines::from_files([path])).unwrap(), [" \"a, ", "", "{b\t"]);
    let length = |line: &[u8]| Ok::<_, BoxError>(line.len());
    assert_eq!(read(Lines::from_files_as([write(&dir, "n", "abc\n")], length)).unwrap(), [3]);
}

#[test]
fn progress_counts_each_stored_byte_once() {
    let dir = tempdir().unwrap();
    let packed = gzip(format!("item,cents\n{}", "tea,1\n".repeat(50_000)));
    let files = Csv::from_files::<Order>([write(&dir, "in.csv.gz", &packed)]);
    let progress = files.progress();
    assert_eq!(read(files).unwrap()[49_999], order("tea", 1));
    let size = packed.len() as u64;
    assert_eq!((progress.bytes_read(), progress.total_bytes()), (size, Some(size)));
}

/// Reads 2,000 wide rows, and calls `disturb` on their file as the first is decoded.
fn read_disturbed(
    disturb: impl Fn(&std::path::Path) + Send + Sync + 'static,
) -> Result<Vec<String>, swiftrill::Error> {
    let dir = tempdir().unwrap();
    let rows: String = (0..2000).map(|n| format!("{n},{}\n", "x".repeat(2000))).collect();
    let (path, once) = (write(&dir, "in.csv", format!("n,pad\n{rows}")), Once::new());
    read(Rows::from_files([path.clone()], ["n"], move |row| {
        once.call_once(|| disturb(&path));
        Ok(row.get(0).text()?.into_owned())
    }))
}

#[test]
fn a_file_that_grows_during_the_run_is_read_to_its_last_whole_row() {
    let numbers = read_disturbed(|path| append(path, "2000,x\n20")).unwrap();
    assert!(numbers.into_iter().eq((0..=2000).map(|n| n.to_string())));
}

#[test]
fn a_file_that_is_cut_short_during_the_run_stops_the_job() {
    let cut = |path: &std::path::Path| fs::write(path, "n,pad\n").unwrap();
    assert_says(read_disturbed(cut), "it changed while being read");
}

#[test]
fn a_directory_that_cannot_be_listed_names_the_cause() {
    let dir = tempdir().unwrap();
    let link = |name: &str, target: &str| {
        std::os::unix::fs::symlink(target, dir.path().join(name)).unwrap();
    };
    write(&dir, "a.txt", "one\n");
    // An editor's lock is such a link.
    link(".#a.txt", "nowhere");
    assert_eq!(read(Lines::from_files([&dir])).unwrap(), ["one"]);
    link("again", ".");
    assert_says(read(Lines::from_files([&dir])), "again: file system loop");
    link("self", "self");
    assert_says(read(Lines::from_files([&dir])), "Too many levels of symbolic links");
}
