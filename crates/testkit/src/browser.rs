//! Headless Chromium, driven by its DevTools protocol over a pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use base64::Engine as _;
use serde_json::{Value, json};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(120);
const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--remote-debugging-pipe",
];

/// One tab of the `chromium` on `PATH`, which can reach only loopback. It ends when this is dropped.
pub struct Browser {
    process: Child,
    commands: ChildStdin,
    messages: Receiver<Value>,
    folder: TempDir,
    session: Option<Value>,
    last_id: u64,
    events: Vec<Value>,
}

impl Browser {
    /// Starts it with a window of 1280 by 900, in light mode.
    pub fn start() -> Self {
        let folder = tempfile::tempdir().expect("a folder can be made");
        // Chromium reads commands from descriptor 3 and answers on 4, which only a shell can arrange with no `unsafe`.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"])
            .args(FLAGS)
            .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
            // Its own sandbox does not start as root.
            .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("sh starts");
        let (commands, output) = process.stdin.take().zip(process.stdout.take()).expect("both are piped");
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            let texts = BufReader::new(output).split(0).map_while(Result::ok);
            texts.filter_map(|text| serde_json::from_slice::<Value>(&text).ok()).all(|it| sender.send(it).is_ok())
        });
        let mut browser = Self { process, commands, messages, folder, session: None, last_id: 0, events: Vec::new() };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached = browser.call("Target.attachToTarget", json!({"targetId": tab["targetId"], "flatten": true}));
        browser.session = Some(attached["sessionId"].clone());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        browser.resize(1280, 900);
        browser.dark(false);
        browser
    }

    /// Loads a page, and forgets the requests and complaints of the last one.
    pub fn open(&mut self, url: &str) {
        self.events.clear();
        let reply = self.call("Page.navigate", json!({"url": url}));
        assert!(reply["errorText"].is_null(), "cannot open {url}: {reply}");
        while !self.events.iter().any(|event| event["method"] == "Page.loadEventFired") {
            let event = self.receive();
            self.events.push(event);
        }
    }

    /// Loads a page from a file with this text.
    pub fn show(&mut self, html: &str) {
        let path = self.folder.path().join(format!("{}.html", self.last_id));
        std::fs::write(&path, html).expect("the page can be written");
        self.open(&format!("file://{}", path.display()));
    }

    /// The value of a JavaScript expression, or of the promise that it gives. It works with the page's scripts off too.
    #[track_caller]
    pub fn eval(&mut self, expression: &str) -> Value {
        let request = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let mut reply = self.call("Runtime.evaluate", request);
        assert!(reply["exceptionDetails"].is_null(), "{expression}: {reply}");
        reply["result"]["value"].take()
    }

    /// Presses a key, such as `Tab`, `Enter`, `Escape`, `ArrowDown` or `/`.
    pub fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            _ => (0, if key.chars().count() == 1 { key } else { "" }),
        };
        for kind in ["keyDown", "keyUp"] {
            let event = json!({"type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code});
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    /// Types into the element that has the focus.
    pub fn type_text(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text}));
    }

    /// Sets whether the user prefers dark pages.
    pub fn dark(&mut self, is_dark: bool) {
        let feature = json!({"name": "prefers-color-scheme", "value": if is_dark { "dark" } else { "light" }});
        self.call("Emulation.setEmulatedMedia", json!({"features": [feature]}));
    }

    /// Sets whether pages may run their scripts.
    pub fn scripts(&mut self, are_on: bool) {
        self.call("Emulation.setScriptExecutionDisabled", json!({"value": !are_on}));
    }

    /// Sets the window's size in pixels.
    pub fn resize(&mut self, width: u32, height: u32) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    /// Saves what the window shows as a PNG file.
    pub fn screenshot(&mut self, path: impl AsRef<Path>) {
        let reply = self.call("Page.captureScreenshot", json!({}));
        let picture = base64::engine::general_purpose::STANDARD.decode(reply["data"].as_str().unwrap_or_default());
        std::fs::write(path, picture.expect("it is base64")).expect("the picture can be written");
    }

    /// What the page has done wrong: what its policy refused, exceptions and failed loads.
    pub fn complaints(&mut self) -> Vec<String> {
        let is_complaint = |event: &&Value| {
            event["method"] == "Runtime.exceptionThrown" || event["params"]["entry"]["level"] == "error"
        };
        self.events_so_far().iter().filter(is_complaint).map(|event| event["params"].to_string()).collect()
    }

    /// The URLs that the page has asked for, its own included.
    pub fn requests(&mut self) -> Vec<String> {
        let sent = self.events_so_far().iter().filter(|event| event["method"] == "Network.requestWillBeSent");
        let urls = sent.filter_map(|event| event["params"]["request"]["url"].as_str());
        urls.filter(|url| !url.starts_with("data:")).map(str::to_owned).collect()
    }

    fn events_so_far(&mut self) -> &[Value] {
        // Messages come in order, so all earlier events precede this answer.
        self.eval("0");
        &self.events
    }

    #[track_caller]
    fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut request = json!({"id": self.last_id, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        self.commands.write_all(format!("{request}\0").as_bytes()).expect("`chromium` is on PATH, and runs");
        loop {
            let mut message = self.receive();
            if message["id"] == self.last_id {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    fn receive(&self) -> Value {
        let message = self.messages.recv_timeout(PATIENCE).expect("`chromium` is on PATH, and answers");
        assert!(message["method"] != "Page.javascriptDialogOpening", "the page opened a dialog: {message}");
        message
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Asked to close, it takes its helper processes along. The messages end when it has.
        let _ = self.commands.write_all(b"{\"id\":0,\"method\":\"Browser.close\"}\0");
        while self.messages.recv_timeout(Duration::from_secs(5)).is_ok() {}
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
