use crate::{Sandbox, field};

const TIME_QUERY: &str = "a.csv --time t --tumble 1ms --workers 1";
const SUM_QUERY: &str = "a.csv --time t --tumble 1h --sum n --workers 1";

fn with_time(time: &str) -> Sandbox {
    Sandbox::with(&[("a.csv", &format!("t;n\n{time};1\n"))])
}

fn with_number(number: &str) -> Sandbox {
    Sandbox::with(&[("a.csv", &format!("t;n\n2024-01-01;{number}\n"))])
}

#[test]
fn times_with_one_meaning_are_read() {
    let afternoon = "2019-03-14T14:05:00Z";
    for (time, flags, expected) in [
        ("2019-03-14T14:05:00Z", "--zone Asia/Tokyo", afternoon),
        ("2019-03-14T15:05:00+01:00", "", afternoon),
        ("2019-03-14 14:05", "", afternoon),
        ("2019-03-14 14:05:00 UTC", "--zone Asia/Tokyo", afternoon),
        ("2019-03-14 09:05:00 -0500", "", afternoon),
        ("2019-03-14 10:05:00", "--zone America/New_York", afternoon),
        ("2019-03-14 9:05:00", "--zone -05:00", afternoon),
        ("2019/3/14 14:05:00", "", afternoon),
        ("14/03/2019 14:05", "", afternoon),
        ("3/14/2019 2:05:00 PM", "", afternoon),
        ("14 Mar 2019 14:05:00", "", afternoon),
        ("March 14, 2019 2:05pm", "", afternoon),
        ("14/Mar/2019:07:05:00 -0700", "", afternoon),
        ("Thu, 14 Mar 2019 14:05:00 GMT", "", afternoon),
        ("20190314140500", "", afternoon),
        ("20190314230500", "--zone Asia/Tokyo", afternoon),
        ("201903141405", "--date-order ymd", afternoon),
        ("20190314", "--date-order ymd", "2019-03-14T00:00:00Z"),
        ("20190314", "--epoch ms", "1970-01-01T05:36:30.314Z"),
        ("1552572300000", "", afternoon),
        ("1552572300", "", afternoon),
        ("1552572300000000", "", afternoon),
        ("1552572300000000000", "", afternoon),
        ("1552572300.25", "", "2019-03-14T14:05:00.25Z"),
        ("43538.586805556", "--epoch spreadsheet", afternoon),
        ("43538.628472222", "--epoch spreadsheet --zone Europe/Paris", afternoon),
        ("43538,586805556", "--epoch spreadsheet", afternoon),
        ("1552572300,25", "", "2019-03-14T14:05:00.25Z"),
        ("1.5525723e12", "", afternoon),
        ("1552572300", "--epoch s", afternoon),
        ("1552572300000000000", "--epoch ns", afternoon),
        ("1552572300.25", "--epoch s", "2019-03-14T14:05:00.25Z"),
        ("03.04.2019", "", "2019-04-03T00:00:00Z"),
        ("03/04/2019", "--date-order dmy", "2019-04-03T00:00:00Z"),
        ("03/04/2019", "--date-order mdy", "2019-03-04T00:00:00Z"),
        ("2019-11-03 01:30:00", "--zone America/New_York --dst earlier", "2019-11-03T05:30:00Z"),
        ("2019-11-03 01:30:00", "--zone America/New_York --dst later", "2019-11-03T06:30:00Z"),
    ] {
        let lines = with_time(time).run(&format!("{TIME_QUERY} {flags}")).0;
        assert_eq!(field(&lines[0], "window_start"), expected, "{time}");
    }
}

#[test]
fn a_doubtful_time_names_the_way_out() {
    for (time, flags, expected) in [
        ("03/04/2019", "", "--date-order dmy"),
        ("14/03/2019", "--date-order mdy", "no date under --date-order mdy"),
        ("14/03/19", "", "a year of four digits"),
        ("20190314", "", "--date-order ymd"),
        ("201903141405", "", "--date-order ymd"),
        ("155257230", "", "pass --epoch s, ms, us or ns"),
        ("155257230000000", "", "pass --epoch s, ms, us or ns"),
        ("5000;1\n1552572300", "", "line 3: field `t`: \"1552572300\" could be an epoch time"),
        ("43538", "", "--epoch spreadsheet"),
        ("43538.58", "", "--epoch spreadsheet"),
        ("43538,58", "", "--epoch spreadsheet"),
        ("43,538", "--epoch s", "is not a time"),
        ("2019-11-03 01:30:00", "--zone America/New_York", "happens twice"),
        ("2019-03-10 02:30:00", "--zone America/New_York", "never happens"),
        ("2019-03-14 14:05:00 CST", "", "is not a time"),
        ("2019-02-30", "", "is not a time"),
        ("9999-12-31", "", "outside the years"),
    ] {
        with_time(time).fails(&format!("{TIME_QUERY} {flags}"), 1, expected);
    }
}

#[test]
fn milliseconds_from_zero_are_read_with_a_warning() {
    let (lines, stderr) = with_time("5000").run(TIME_QUERY);
    assert_eq!(field(&lines[0], "window_start"), "1970-01-01T00:00:05Z");
    assert!(stderr.contains("--epoch ms"), "{stderr}");
}

#[test]
fn milliseconds_from_zero_may_pass_through_what_looks_like_a_date() {
    let lines = with_time("5000;1\n20190314").run(TIME_QUERY).0;
    assert_eq!(field(&lines[1], "window_start"), "1970-01-01T05:36:30.314Z");
}

#[test]
fn a_json_field_in_another_letter_case_is_not_taken_for_an_absent_one() {
    let query = "a.jsonl --time t --tumble 1h --sum n";
    let first = "{\"t\":\"2024-01-01\",\"n\":1}\n{\"t\":\"2024-01-01\",";
    let with_second = |rest| Sandbox::with(&[("a.jsonl", &format!("{first}{rest}}}\n"))]);
    with_second("\"N\":2").fails(query, 1, "line 2: field `n`: this row has it only in another");
    assert_eq!(with_second("\"N\":2,\"n\":null").values(query), ["{\"sum_n\":1}"]);
}

#[test]
fn numbers_are_read_by_their_decimal_mark() {
    for (number, flags, expected) in [
        ("1,234.5", "", "1234.5"),
        ("1,234,567", "", "1234567"),
        ("1 234.5", "", "1234.5"),
        ("12,5", "", "12.5"),
        ("1.234,5", "", "1234.5"),
        ("\u{2212}1\u{a0}234,5", "", "-1234.5"),
        ("1.234", "--decimal point", "1.234"),
        ("1,234", "--decimal point", "1234"),
        ("1,234", "--decimal comma", "1.234"),
        ("1.234", "--decimal comma", "1234"),
        ("-1.234.567,5", "--decimal comma", "-1234567.5"),
        ("1\u{a0}234,5", "--decimal comma", "1234.5"),
    ] {
        let values = with_number(number).values(&format!("{SUM_QUERY} {flags}"));
        assert_eq!(values, [format!("{{\"sum_n\":{expected}}}")], "{number}");
    }
}

#[test]
fn a_doubtful_number_names_the_way_out() {
    for (number, flags, expected) in [
        ("1,234", "", "may mark thousands or decimals"),
        (
            "1.234",
            "",
            "may mark decimals or thousands, since the cells are separated by semicolons",
        ),
        ("-12.500", "", "pass --decimal point, or --decimal comma"),
        ("12.5", "--decimal comma", "not a number under --decimal comma"),
        ("0,125", "--decimal point", "not a number under --decimal point"),
        ("NaN", "", "is not a number"),
        ("-", "", "is not a number"),
        ("1e999999999", "", "exponent beyond"),
    ] {
        with_number(number).fails(&format!("{SUM_QUERY} {flags}"), 1, expected);
    }
}

fn column(delimiter: char, numbers: &[&str]) -> String {
    let rows = numbers.iter().map(|number| format!("2024-01-01{delimiter}\"{number}\"\n"));
    format!("t{delimiter}n\n") + &rows.collect::<String>()
}

#[test]
fn a_number_with_one_meaning_settles_the_others_in_its_column() {
    for (delimiter, numbers, expected) in [
        (';', &["1.234", "1.5"][..], "2.734"),
        (';', &["1.234", "7", "0.125"], "8.359"),
        (';', &["1234.567", "1.234"], "1235.801"),
        (';', &["1.234", "1.234,5"], "2468.5"),
        (';', &["1,234", "0,5"], "1.734"),
        (',', &["1.234", "2.000"], "3.234"),
        (',', &["1,234", "0.5"], "1234.5"),
        ('\t', &["0,5", "1.234"], "1234.5"),
    ] {
        let values = Sandbox::with(&[("a.csv", &column(delimiter, numbers))]).values(SUM_QUERY);
        assert_eq!(values, [format!("{{\"sum_n\":{expected}}}")], "{numbers:?}");
    }
    for (delimiter, numbers, expected) in [
        (';', &["1.5", "2,5"][..], "line 3: field `n`: \"2,5\" has another decimal mark"),
        (';', &["2,5", "1.234", "1.5"], "line 4: field `n`: \"1.5\" has another decimal mark"),
        (';', &["1.234", "1,234"], "line 2: field `n`: \"1.234\" has a point that may mark"),
        (',', &["1.234", "1,234"], "may mark thousands or decimals"),
        ('\t', &["1.234", "0,5"], "pass --decimal comma"),
    ] {
        Sandbox::with(&[("a.csv", &column(delimiter, numbers))]).fails(SUM_QUERY, 1, expected);
    }
}

#[test]
fn first_and_last_go_by_the_column_too() {
    let query = "a.csv --time t --tumble 1h --first n --last n";
    let sandbox = Sandbox::with(&[("a.csv", &column(';', &["1.234", "2,50"]))]);
    assert_eq!(sandbox.values(query), [r#"{"first_n":1234,"last_n":2.50}"#]);
    with_number("1.234").fails(query, 1, "--decimal point");
    let addresses = Sandbox::with(&[("a.csv", &column(';', &["192.168.100.200", "10.0.0.1"]))]);
    assert_eq!(addresses.values(query), [r#"{"first_n":"192.168.100.200","last_n":"10.0.0.1"}"#]);
}

#[test]
fn a_far_row_settles_a_column_at_any_worker_count_and_after_a_restart() {
    let rows = "2024-01-01;1.000\n".repeat(30_000);
    let file = |time: &str| format!("t;n\n{rows}{time};1\n{rows}2024-01-01;0,5\n{rows}");
    let query = "a.csv --time t --tumble 1h --sum n --state s --out out --checkpoint-every 1ms";
    let sandbox = Sandbox::with(&[("a.csv", &file("soon"))]);
    sandbox.fails(&format!("{query} --workers 1"), 1, "line 30002");
    sandbox.write("a.csv", &file("2024-01-01"));
    sandbox.run(&format!("{query} --workers 3"));
    assert_eq!(field(&sandbox.committed("out")[0], "sum_n"), 90_000_001.5);
}
