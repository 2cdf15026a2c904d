//! Manifests, zone files and files of settings.

use std::fs::{self, File};

use zonewright_testkit::{Port, Scratch};

use super::{LITTLE_MIB, STREAM_MIB, capped, external_dns};
use crate::{Serve, object, record, zone};

fn www(kind: &str, values: &str) -> String {
    record("name: www", "www.example.com", kind, values)
}

fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(",")
}

fn address(number: usize) -> String {
    format!("10.0.{}.{}", number / 256, number % 256)
}

fn service(annotations: &str) -> String {
    object(
        "v1",
        "Service",
        &format!("name: web, annotations: {{{annotations}}}"),
        "",
    )
}

/// Serves `good`, then each edit in turn: it must be reported, and www.example.com must keep its
/// address.
async fn holds_through(
    good: &str,
    edits: impl IntoIterator<Item = (String, &'static str)>,
) -> (Serve, Scratch) {
    let files = Scratch::new();
    files.write("zone.yaml", zone("example", "domainName: example.com"));
    let path = files.write("records.yaml", good);
    let program = capped(LITTLE_MIB)
        .args(["serve", "--dns-address=127.0.0.1:0"])
        .http_flag("--http-address");
    let serve = Serve::start(program.path_flag("--filename", files.path())).await;
    for (content, report) in edits {
        fs::rename(files.write("draft", content), &path).unwrap();
        serve.process.wait_for_log(report).await;
        assert_eq!(
            serve.answers("www.example.com", "A").await,
            ["192.0.2.1"],
            "{report}"
        );
    }
    (serve, files)
}

#[tokio::test]
async fn a_manifest_past_a_limit_leaves_its_last_good_version_in_use() {
    let laughs: String = (1..50)
        .map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1))
        .collect();
    let edits = [
        (
            format!("a0: &a0 [lol]\n{laughs}"),
            "anchors and aliases copy more than the limit of 8 MiB",
        ),
        (
            "[".repeat(1 << 20),
            "records.yaml:1: this is nested deeper than the limit of 100 levels",
        ),
        (
            format!("\n{}", "- ".repeat(1 << 20)),
            "records.yaml:2: this is nested deeper than the limit",
        ),
        (
            format!("a: [{}]", "1e20,".repeat(6 << 20)),
            "records.yaml:1: this object is over the limit of 8 MiB",
        ),
        (
            format!("[{}1]", "1,".repeat(4 << 20)),
            "records.yaml:1: the file holds more than the limit of 500000",
        ),
        (
            "[]".repeat(4 << 20),
            "records.yaml: the file holds more than the limit of 500000",
        ),
    ];
    let (serve, files) = holds_through(&www("A", "192.0.2.1"), edits).await;

    File::options()
        .write(true)
        .open(files.path().join("records.yaml"))
        .unwrap()
        .set_len(1 << 40)
        .unwrap();
    serve
        .process
        .wait_for_log("records.yaml: it is over the limit of 128 MiB")
        .await;
    assert_eq!(serve.answers("www.example.com", "A").await, ["192.0.2.1"]);
    files.write("records.yaml", www("A", "192.0.2.2"));
    serve.wait_for("www.example.com", "A", &["192.0.2.2"]).await;
}

#[tokio::test]
async fn an_object_with_too_many_names_or_records_is_held() {
    let asking = |names, addresses| {
        let names = list(names, |n| format!("n{n}.example.com"));
        let targets = list(addresses, address);
        // A setting for providers is part of every set, and must not be copied for each.
        let settings = format!(
            "zonewright.dev/record-type: A, zonewright.dev/aws-x: {}",
            "x".repeat(20_000)
        );
        service(&format!(
            "zonewright.dev/hostname: '{names}', zonewright.dev/target: '{targets}', {settings}"
        ))
    };
    let good =
        service("zonewright.dev/hostname: www.example.com, zonewright.dev/target: 192.0.2.1");
    for (names, addresses) in [(60_000, 1), (10_000, 10_000)] {
        let edit = (
            asking(names, addresses),
            "over 20000 names or 200000 records",
        );
        let (serve, _files) = holds_through(&good, [edit]).await;
        serve.shows(&["Service default/web", "split it up"]).await;
        assert_eq!(serve.code("n0.example.com").await, "NXDomain");
    }
}

#[tokio::test]
async fn a_record_that_is_too_large_is_held() {
    let edits = [
        (
            www("TXT", &"x".repeat(1 << 20)),
            "is not a valid TXT value: it is over the limit of 16000 bytes",
        ),
        (
            www("A", &list(50_000, address)),
            "the A values take 200000 bytes; the limit is 30000",
        ),
        (www("A", &list(7000, address)), "would not fit in an answer"),
        (
            record("name: www", &"x.".repeat(1 << 19), "A", "192.0.2.2"),
            "bytes; shorten it to 253",
        ),
    ];
    holds_through(&www("A", "192.0.2.1"), edits).await;
}

#[tokio::test]
async fn a_zone_file_past_a_limit_imports_nothing() {
    for (records, report) in [
        (
            format!("a TXT {}", "x ".repeat(8 << 20)),
            "this record has too many words",
        ),
        (
            format!("a A 192.0.2.1\n{}", " NSEC\n".repeat(3 << 20)),
            "more than the limit of 1000000 records",
        ),
        (
            "$GENERATE 0-4000000000 a$ TXT x".into(),
            "more than the limit of 65536 records",
        ),
        (
            format!("$GENERATE 0-60000 a${{{}}} TXT x", "0".repeat(1 << 20)),
            "makes too long a record",
        ),
    ] {
        let run = capped(STREAM_MIB)
            .args(["import", "-"])
            .stdin(format!("$ORIGIN example.com.\n$TTL 1\n{records}"));
        let run = run.run().await;
        assert_eq!(run.stdout, "");
        assert!(run.failure().contains(report), "{report}");
    }
}

#[tokio::test]
async fn a_file_without_an_end_is_refused() {
    let cluster = Port::reserve();
    let with_key = ["--once", "--provider=pdns", "--pdns-api-key-file=/dev/zero"];
    for (program, report) in [
        (
            capped(STREAM_MIB).args(["serve", "-f", "/dev/zero"]),
            "/dev/zero: it is over the limit of 128 MiB",
        ),
        (
            capped(STREAM_MIB).args(["import", "/dev/zero"]),
            "/dev/zero:1: the file is over the limit of 64 MiB",
        ),
        (
            capped(LITTLE_MIB).args(["external-dns", "@/dev/zero"]),
            "@/dev/zero: it is over 1 MiB",
        ),
        (
            external_dns(LITTLE_MIB, &cluster)
                .args(with_key)
                .arg(format!("--pdns-server={}", cluster.url())),
            "--pdns-api-key-file: cannot use /dev/zero: it is over 4 MiB",
        ),
    ] {
        let log = program.run().await.failure();
        assert!(log.contains(report), "{log}");
    }
}
