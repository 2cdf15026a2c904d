//! The status page of `serve`.

use serde_json::json;
use zonewright_testkit::{Process, Scratch, eventually_eq, http, until};

use crate::browser::{Browser, ENTER};
use crate::rig::{assert_mentions, records, zonewright};

const QUICKSTART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/quickstart");
const MARKUP: &str = "<img src=x id=injected>";

async fn serve(lines: &[&str], flags: &[&str]) -> (Process, Scratch) {
    let metadata = json!({"name": "more", "namespace": "shop"});
    let spec = json!({"records": records(lines)});
    let record = json!({"apiVersion": "zonewright.dev/v1alpha1", "kind": "DNSRecord", "metadata": metadata, "spec": spec});
    let files = Scratch::new();
    let serve = zonewright()
        .args(["serve", "--dns-address", "127.0.0.1:0", "-f", QUICKSTART])
        .args(flags);
    let process = serve
        .path_flag("--filename", files.write("more.json", record.to_string()))
        .http_flag("--http-address")
        .start();
    process.ready().await;
    (process, files)
}

#[tokio::test]
async fn the_page_works_by_keyboard_in_light_and_dark_and_keeps_text_as_text() {
    let bad = format!("bad.example.com A {MARKUP}");
    let note = format!("later.example.com TXT {MARKUP}");
    let lines = ["www.example.com CNAME shop.example.com", &bad, &note];
    let ((server, files), browser) = tokio::join!(serve(&lines, &[]), Browser::start());
    files.write(
        "more.json",
        files.read("more.json").replace("later.", "note."),
    );
    let is_shown = |(_, page): &(_, String)| {
        page.contains("create note.") && page.contains("2 failing, 10 fine")
    };
    until("the edit shows", || server.get("/"), is_shown).await;
    let mut backgrounds = Vec::new();
    for scheme in ["light", "dark"] {
        browser.prefer(scheme).await;
        for (name, path) in [("trace", "/trace?name=www.example.com"), ("overview", "/")] {
            browser.open(&format!("{}{path}", server.url())).await;
            browser.keep_screenshot(&format!("{name}-{scheme}")).await;
        }
        backgrounds.push(
            browser
                .value_of("getComputedStyle(document.body).backgroundColor")
                .await,
        );
    }
    assert_ne!(backgrounds[0], backgrounds[1]);
    let rows = browser.texts("#rows tbody tr").await;
    assert_mentions(&rows[0], &["bad.example.com", "Invalid", MARKUP]);
    assert_mentions(
        &browser.texts("#zones tbody tr").await[0],
        &["example.com", "Ready"],
    );
    assert_mentions(
        &browser.texts("#changes").await[0],
        &["create note.example.com", MARKUP],
    );
    assert!(browser.texts("#injected, script").await.is_empty());

    browser.tab_to("input[type=search]").await;
    browser
        .press("NOTE.example.com.".chars().chain([ENTER]))
        .await;
    eventually_eq(
        "the search narrows",
        || browser.texts("#rows a"),
        ["note.example.com"],
    )
    .await;
    browser.tab_to("#rows a").await;
    browser.press([ENTER]).await;
    let links = ["✓ Source", "✓ Zone", "✓ Provider", "- Name servers"];
    eventually_eq("the trace is drawn", || browser.texts(".chain h2"), links).await;
    assert_mentions(
        &browser.texts(".chain").await[0],
        &["DNSRecord shop/more", MARKUP, "ours"],
    );

    for path in [
        "/?q=%22%3E%3Cimg+id=injected%3E&state=%22%3E%3Cimg+id=injected%3E",
        "/trace?name=%3Cimg+id=injected%3E",
    ] {
        browser.open(&format!("{}{path}", server.url())).await;
        assert_eq!(
            (
                browser.texts("h1").await.len(),
                browser.texts("#injected").await.len()
            ),
            (1, 0),
            "{path}"
        );
    }
    browser.quit().await;
}

#[tokio::test]
async fn names_come_a_page_at_a_time() {
    let lines: Vec<_> = (0..250)
        .map(|number| format!("host-{number:03}.example.com A 192.0.2.1"))
        .collect();
    let (server, _files) = serve(&lines.iter().map(String::as_str).collect::<Vec<_>>(), &[]).await;
    for (page, rows, place) in [
        (1, 100, "page 1 of 3"),
        (3, 50, "page 3 of 3"),
        (99, 50, "page 3 of 3"),
    ] {
        let (_, html) = server.get(&format!("/?q=host-&page={page}")).await;
        assert_eq!(html.matches("<td>DNSRecord shop/more</td>").count(), rows);
        assert_mentions(&html, &["250 names", place]);
    }
    assert_mentions(
        &server.get("/?q=hots-001.example.com").await.1,
        &["Find out why hots-001.example.com"],
    );
    assert_mentions(
        &server.get("/trace?name=hots-001.example.com").await.1,
        &["Did you mean host-001.example.com?"],
    );
}

#[tokio::test]
async fn only_a_flag_opens_the_page_to_other_hosts() {
    for (flags, by_name, on_loopback) in [
        (&[][..], 403, 200),
        (&["--status-page=everyone"], 200, 200),
        (&["--status-page=nobody"], 403, 403),
    ] {
        let (server, _files) = serve(&["a.example.com A 192.0.2.1"], flags).await;
        let status = async |path: &str| {
            let request = http::client()
                .get(format!("{}{path}", server.url()))
                .header("host", "dns.example.net");
            request.send().await.unwrap().status().as_u16()
        };
        assert_eq!(
            [status("/").await, status("/trace?name=a.example.com").await],
            [by_name; 2],
            "{flags:?}"
        );
        assert_eq!(
            (server.get("/").await.0, status("/metrics").await),
            (on_loopback, 200),
            "{flags:?}"
        );
    }
}
