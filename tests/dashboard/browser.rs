//! Headless Chromium, driven by its DevTools protocol over a pipe.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use tempfile::TempDir;

/// It reads commands from descriptor 3 and answers on 4. As root it starts only with no sandbox.
const LAUNCH: &str = r#"
    [ "$(id -u)" = 0 ] && set -- "$@" --no-sandbox
    exec chromium --headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run \
        --disable-background-networking --disable-component-update --disable-sync \
        --window-size=1400,1000 "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#;

pub struct Browser {
    process: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    /// Uncaught exceptions, and what the page's security policy has refused.
    pub complaints: Vec<Value>,
    _profile: TempDir,
}

impl Browser {
    pub fn open(url: &str) -> Browser {
        let profile = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        command.args([
            "-c",
            LAUNCH,
            "sh",
            &format!("--user-data-dir={}", profile.path().display()),
        ]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut browser =
            Browser { process, answers, session: None, complaints: Vec::new(), _profile: profile };
        let tab = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": tab["targetId"], "flatten": true });
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        browser.call("Runtime.enable", json!({}));
        browser.call("Log.enable", json!({}));
        browser.call("Page.navigate", json!({ "url": url }));
        browser
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut command = json!({ "id": 1, "method": method, "params": params });
        self.session.iter().for_each(|session| command["sessionId"] = session.clone());
        let commands = self.process.stdin.as_mut().unwrap();
        write!(commands, "{command}\0").expect("chromium is on the path, and runs");
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).unwrap();
            bytes.pop().expect("chromium is on the path, and runs");
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == 1 {
                return message["result"].take();
            }
            let is_refusal = message["params"]["entry"]["source"] == "security";
            if is_refusal || message["method"] == "Runtime.exceptionThrown" {
                self.complaints.push(message);
            }
        }
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        let params = json!({ "expression": script, "returnByValue": true });
        self.call("Runtime.evaluate", params)["result"]["value"].take()
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let size =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", size);
    }

    /// The text of each element that the selector finds.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let texts = self.evaluate(&format!("{all}.map((it) => it.textContent)"));
        serde_json::from_value(texts).unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_for(&mut self, selector: &str, text: &str) {
        let what = format!("{selector} shows {text:?}");
        crate::eventually(&what, || self.texts(selector).iter().any(|it| it.contains(text)));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // It exits when its pipe closes, which `wait` sees to.
        let _ = self.process.wait();
    }
}
