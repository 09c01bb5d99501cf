//! The page, in a browser.

use crate::browser::Browser;
use crate::*;

fn click(browser: &mut Browser, operator: &str) {
    let nodes = "[...document.querySelectorAll('.node .name')]";
    let name = serde_json::json!(operator);
    browser.evaluate(&format!("{nodes}.findLast((it) => it.textContent === {name}).click()"));
}

#[test]
#[ignore = "needs chromium"]
fn the_page_follows_a_running_job_until_it_is_gone() {
    let words = Words::start(Config::new());
    words.push(1_700_000_000, ODD_KEY, 1234);
    let browser = &mut Browser::open(&format!("http://{}/", words.address));
    browser.wait_for("#status", "ready");
    browser.wait_for("#summary", "2 workers");
    browser.wait_for("#own td", "1,234");
    browser.wait_for("#checkpoint-table td", "completed");
    assert_eq!(browser.texts("#workers tbody tr").len(), 2);
    let operators = words.running.metrics().snapshot().operators;
    assert_eq!(browser.texts(".node").len(), operators.len());
    let edges = operators.iter().map(|it| it.inputs.len()).sum::<usize>();
    assert_eq!(browser.texts("#graph > svg > path").len(), edges);

    click(browser, "counts");
    browser.wait_for("#operator-title", "counts");
    browser.wait_for("#operator td", "2023-11-14 22:13:20");

    // It keeps up without a reload, and names what goes wrong.
    eventually("the page shows a rate, a hot key and a diagnosis", || {
        words.push(1_600_000_000, ODD_KEY, 2000);
        click(browser, ODD_NAME);
        browser.texts("#throughput .series-0 b") != ["0"]
            && browser.texts("#operator td").iter().any(|it| it.contains(ODD_KEY))
            && browser.texts("#diagnoses [data-fault=late_events] code").contains(&"counts".into())
    });
    let is_drawn = "const canvas = document.querySelector('#throughput canvas');
        const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
        data.some((red, place) => place % 4 === 0 && data[place + 2] > red + 100)";
    assert_eq!(browser.evaluate(is_drawn), true);

    browser.wait_for("#operator-title", "<img src=x");
    for selector in [".node .name", "#states td", "#own td"] {
        assert!(browser.texts(selector).contains(&ODD_NAME.into()), "{selector}");
    }
    assert_eq!(browser.texts("main img, #key").len(), 0);

    // One key, so one of the workers has had nothing for it.
    let is_idle = [0, 1].map(|worker| {
        browser.evaluate(&format!(
            "document.querySelector('#workers').tBodies[0].rows[{worker}].click()"
        ));
        assert_eq!(browser.evaluate("document.querySelector('#worker').value"), worker.to_string());
        browser.texts(".node[aria-pressed=true] .rate") == ["0/s"]
    });
    assert!(is_idle.contains(&true));

    browser.resize(360, 700);
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= 360"), true);

    words.running.stop().unwrap();
    browser.wait_for("#gone:not([hidden])", "These are its last figures");

    // Another job on the same port takes the page over.
    let job = Job::new(Config::new().dashboard(words.address));
    let (_input, _) = job.volatile_input::<u64>("numbers");
    let _running = job.start().unwrap();
    browser.wait_for("h1", "numbers");
    assert_eq!(browser.texts(".node, #gone:not([hidden])").len(), 1);
    assert_eq!(browser.complaints, [] as [Value; 0]);
}
