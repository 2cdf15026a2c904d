//! Headless Chromium, driven through WebDriver.

use serde_json::{Value, json};
use zonewright_testkit::{Process, Program, Scratch, http, tool};

pub const TAB: char = '\u{e004}';
pub const ENTER: char = '\u{e007}';

pub struct Browser {
    session: String,
    _driver: Process,
    _profile: Scratch,
}

impl Browser {
    pub async fn start() -> Self {
        let driver = Program::new(tool("chromedriver")).arg("--port=0").start();
        let profile = Scratch::new();
        let line = driver.wait_for_log("started successfully on port").await;
        let url = format!(
            "http://127.0.0.1:{}/session",
            line.trim()
                .trim_end_matches('.')
                .rsplit(' ')
                .next()
                .unwrap()
        );
        // Over a pipe, Chromium ends with its driver even if a test fails.
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --remote-debugging-pipe --window-size=1200,900";
        let mut flags: Vec<_> = flags.split(' ').map(str::to_owned).collect();
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        let is_root = std::os::unix::fs::MetadataExt::uid(&profile.path().metadata().unwrap()) == 0;
        flags.extend(is_root.then(|| "--no-sandbox".to_owned()));
        let options = json!({"goog:chromeOptions": {"binary": tool("chromium"), "args": flags}});
        let created = post(&url, json!({"capabilities": {"alwaysMatch": options}})).await;
        Self {
            session: format!("{url}/{}", created["sessionId"].as_str().unwrap()),
            _driver: driver,
            _profile: profile,
        }
    }

    async fn call(&self, command: &str, body: Value) -> Value {
        post(&format!("{}/{command}", self.session), body).await
    }

    async fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.call(
            "goog/cdp/execute",
            json!({"cmd": command, "params": parameters}),
        )
        .await
    }

    pub async fn open(&self, url: &str) {
        self.call("url", json!({"url": url})).await;
    }

    pub async fn value_of(&self, expression: &str) -> Value {
        self.call(
            "execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
        .await
    }

    /// The text of each element that matches.
    pub async fn texts(&self, selector: &str) -> Vec<String> {
        let texts = format!(
            "[...document.querySelectorAll({selector:?})].map(element => element.innerText.trim())"
        );
        serde_json::from_value(self.value_of(&texts).await).unwrap()
    }

    pub async fn press(&self, keys: impl IntoIterator<Item = char>) {
        let strokes = keys
            .into_iter()
            .flat_map(|key| ["keyDown", "keyUp"].map(|way| json!({"type": way, "value": key})));
        let keyboard =
            json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()});
        self.call("actions", json!({"actions": [keyboard]})).await;
    }

    pub async fn tab_to(&self, selector: &str) {
        for _ in 0..20 {
            self.press([TAB]).await;
            if self
                .value_of(&format!("document.activeElement.matches({selector:?})"))
                .await
                == true
            {
                return;
            }
        }
        panic!("the keyboard does not reach {selector}");
    }

    pub async fn prefer(&self, scheme: &str) {
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        self.devtools("Emulation.setEmulatedMedia", json!({"features": features}))
            .await;
    }

    pub async fn be_a_phone(&self) {
        let screen = json!({"width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": true});
        self.devtools("Emulation.setDeviceMetricsOverride", screen)
            .await;
    }

    /// Only if `ZONEWRIGHT_SCREENSHOTS` names a folder.
    pub async fn keep_screenshot(&self, name: &str) {
        let Some(folder) = std::env::var_os("ZONEWRIGHT_SCREENSHOTS") else {
            return;
        };
        let main = "document.querySelector('main').getBoundingClientRect().bottom + scrollY";
        let size = self
            .value_of(&format!(
                "[document.body.clientWidth, Math.min({main}, 1400)]"
            ))
            .await;
        let clip = json!({"x": 0, "y": 0, "width": size[0], "height": size[1], "scale": 1});
        let shot = self
            .devtools(
                "Page.captureScreenshot",
                json!({"clip": clip, "captureBeyondViewport": true}),
            )
            .await;
        let png = data_encoding::BASE64
            .decode(shot["data"].as_str().unwrap().as_bytes())
            .unwrap();
        std::fs::write(
            std::path::Path::new(&folder).join(format!("{name}.png")),
            png,
        )
        .unwrap();
    }

    pub async fn quit(self) {
        http::client().delete(&self.session).send().await.unwrap();
    }
}

async fn post(url: &str, body: Value) -> Value {
    let reply = http::client()
        .post(url)
        .timeout(2 * zonewright_testkit::DEADLINE)
        .json(&body)
        .send()
        .await
        .unwrap();
    let status = reply.status();
    let mut body = reply.json::<Value>().await.unwrap();
    assert!(status.is_success(), "{url}: {body}");
    body["value"].take()
}
