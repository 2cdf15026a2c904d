//! The status page of `serve`.

use serde_json::json;
use zonewright_testkit::{Fault, FaultProxy, Port};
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
        &["See what answers for hots-001.example.com"],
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

#[tokio::test]
async fn every_trouble_is_shown_and_fits_a_phone() {
    let lines = [
        "mail.example.com CNAME shop.example.com",
        "bücher.example.com A 192.0.2.1",
        "loop.example.com CNAME gone.example.com",
    ];
    let ((server, files), browser) = tokio::join!(serve(&lines, &[]), Browser::start());
    browser.be_a_phone().await;
    let open = async |path: &str| browser.open(&format!("{}{path}", server.url())).await;
    open("/?page=abc").await;
    assert_mentions(&browser.texts("h1.failing").await[0], &["2 failing"]);
    let rows = browser.texts("#rows tbody tr").await;
    assert_mentions(
        &rows[0],
        &[
            "loop.example.com",
            "Unresolvable",
            "gone.example.com",
            "Fix:",
        ],
    );
    assert_mentions(
        &rows[1],
        &["mail.example.com", "Conflict", "held by DNSRecord default/"],
    );
    let widest = "Math.max(...[...document.querySelectorAll('td')].map(cell => cell.getBoundingClientRect().right))";
    assert!(browser.value_of(widest).await.as_f64().unwrap() <= 390.0);
    assert_mentions(&browser.texts("#changes").await[0], &["create"]);

    open("/trace?name=https://mail.example.com/inbox").await;
    assert_mentions(
        &browser.texts(".notice.failing").await[0],
        &["DNSRecord shop/more", "held by"],
    );
    for (search, found) in [
        ("q=b%C3%BCch", 1),
        ("q=failing", 2),
        ("q=https://loop.example.com/x", 1),
        ("zone=default", 0),
    ] {
        open(&format!("/?{search}")).await;
        assert_eq!(
            browser.texts("#rows tbody tr").await.len(),
            found,
            "{search}"
        );
    }
    open("/?q=loop&state=fine").await;
    assert_mentions(
        &browser.texts("main").await[0],
        &["Show 1 name in other states"],
    );

    files.write("more.json", "{");
    until(
        "the file shows",
        || server.get("/"),
        |(_, page)| page.contains("1 other problem"),
    )
    .await;
    open("/").await;
    assert_mentions(
        &browser.texts("#problems tbody tr").await[0],
        &["more.json", "Invalid"],
    );
    browser.quit().await;
}

#[tokio::test]
async fn a_hundred_thousand_names_make_a_page_of_a_hundred() {
    let files = Scratch::new();
    for part in 0..10 {
        let lines: Vec<_> = (0..10_000)
            .map(|number| format!("h{part}-{number}.example.com A 192.0.2.1"))
            .collect();
        let spec =
            json!({"records": records(&lines.iter().map(String::as_str).collect::<Vec<_>>())});
        let record = json!({"apiVersion": "zonewright.dev/v1alpha1", "kind": "DNSRecord", "metadata": {"name": format!("r{part}")}, "spec": spec});
        files.write(&format!("{part}.json"), record.to_string());
    }
    let zone = json!({"apiVersion": "zonewright.dev/v1alpha1", "kind": "DNSZone", "metadata": {"name": "z"}, "spec": {"domainName": "example.org"}});
    // Outside the zone, since a build for tests takes minutes to plan so many.
    files.write("zone.json", zone.to_string());
    let serve = zonewright()
        .args(["serve", "--dns-address", "127.0.0.1:0"])
        .path_flag("--filename", files.path());
    let server = serve.http_flag("--http-address").start();
    let ((), browser) = tokio::join!(server.ready(), Browser::start());
    browser.open(&format!("{}/?page=1000", server.url())).await;
    assert_mentions(&browser.texts("h1").await[0], &["100000 names"]);
    assert_eq!(browser.texts("#rows tbody tr").await.len(), 100);
    browser.quit().await;
}

#[tokio::test]
async fn the_operators_page_shows_the_brake_an_outage_and_each_state_of_verification() {
    let (rig, browser) = tokio::join!(Box::pin(crate::start()), Browser::start());
    let site = async |name: &str, url: &str, spec| {
        let site = rig.site_with(name, url, spec).await;
        site.record("www", &["www.$ A 192.0.2.1", "api.$ A 192.0.2.2"])
            .await;
        site.hostname_reads("www", "www.$", "Programmed").await;
        site
    };
    let (url, proxy) = (rig.pdns.url(), FaultProxy::start(rig.pdns.url()).await);
    let (silent, lossy) = (
        Port::reserve(),
        zonewright_testkit::Bind::start(&["lost.example"]).await,
    );
    lossy.put(&["www.lost.example. 300 A 192.0.2.1"]).await;
    let at = |server: std::net::SocketAddr| json!({"verify": {"servers": [server]}});
    site("served", &url, json!({})).await;
    site("silent", &url, at(silent.address())).await;
    site("lost", &url, at(lossy.dns_address())).await;
    site("unverified", &url, json!({"verify": {"enabled": false}})).await;
    site("braked", &url, json!({}))
        .await
        .delete("DNSZone", "main")
        .await;
    site("down", &proxy.url(), json!({})).await;
    proxy.inject(|_| Some(Fault::Status(503)));

    let shows = async |selector: &str, parts: &[&str]| {
        let texts = || async {
            browser.open(&rig.operator().url()).await;
            browser.texts(selector).await
        };
        until(&format!("{parts:?} show"), texts, |texts| {
            texts
                .iter()
                .any(|text| parts.iter().all(|part| text.contains(part)))
        })
        .await;
    };
    for row in [
        ["www.served.", "Served"],
        ["www.silent.", "Unreachable"],
        ["api.lost.", "Propagating"],
        ["www.lost.", "Served"],
        ["www.unverified.", "Programmed"],
    ] {
        shows("#rows tr", &row).await;
    }
    shows(
        ".notice.failing",
        &["The brake holds 2 deletes in braked.example"],
    )
    .await;
    shows("#zones tr", &["down.example", "ProviderUnavailable"]).await;
    lossy.stop();
    shows("#rows tr", &["www.lost.", "Unreachable"]).await;
    browser.quit().await;
}
