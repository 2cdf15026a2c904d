//! Flags, with no server running.

use std::path::Path;

use zonewright_testkit::{Port, Program};

use crate::rig::command;

/// Reads nothing and writes nowhere, so only the flags can fail.
fn idle(nowhere: &Port) -> Program {
    command()
        .env("EXTERNAL_DNS_SOURCE", "empty")
        .env("EXTERNAL_DNS_PROVIDER", "inmemory")
        .env("EXTERNAL_DNS_INMEMORY_ZONE", "example.test")
        .env("KUBECONFIG", "/nonexistent")
        .args(["--once", &format!("--server={}", nowhere.url())])
        .http_flag("--metrics-address")
}

#[tokio::test]
async fn the_page_of_flags_is_current() {
    let page =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/reference/external-dns-flags.md");
    assert!(
        std::fs::read_to_string(page).unwrap()
            == command().arg("--help-markdown").run().await.success(),
        "run: cargo run -- external-dns --help-markdown > docs/reference/external-dns-flags.md"
    );
    assert!(
        command()
            .arg("--help")
            .run()
            .await
            .success()
            .contains("--pdns-api-key=SECRET")
    );
    assert!(
        command()
            .arg("--version")
            .run()
            .await
            .success()
            .starts_with("zonewright ")
    );
}

#[tokio::test]
async fn every_flag_of_every_release_is_known_with_its_shape() {
    let page = command().arg("--help-markdown").run().await.success();
    for flag in include_str!("flags.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
    {
        let shapes = match flag.split_once(' ') {
            Some((name, "switch")) => vec![format!("`--[no-]{name}`")],
            Some((name, _)) => vec![format!("`--{name}=VALUE ...`")],
            None => vec![format!("`--{flag}=VALUE`"), format!("`--{flag}=SECRET`")],
        };
        assert!(
            shapes
                .iter()
                .any(|shape| page.contains(&format!("\n| {shape} |"))),
            "{flag}"
        );
    }
}

#[tokio::test]
async fn flags_without_effect_say_so_once_and_secrets_stay_out_of_the_log() {
    let flags = [
        "--events",
        "--txt-new-format-only",
        "--pdns-api-key=hunter2",
        "--log-format=json",
        "--log-level=trace",
    ];
    let key = "hunter2-hunter2-hunter2-hunter2-";
    let nowhere = Port::reserve();
    let run = idle(&nowhere)
        .args(flags)
        .env("EXTERNAL_DNS_TXT_ENCRYPT_AES_KEY", key)
        .run()
        .await;
    assert!(
        run.succeeded() && !run.stderr.contains("hunter2"),
        "{}",
        run.stderr
    );
    let lines: Vec<serde_json::Value> = run
        .stderr
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    for notice in [
        "--events is needless here",
        "--txt-new-format-only is needless here",
        "--pdns-api-key has no effect with --provider=inmemory",
        "no --policy was given, so it is upsert-only",
    ] {
        let said = lines
            .iter()
            .filter(|line| line["message"].as_str().unwrap().starts_with(notice));
        assert_eq!(said.count(), 1, "{notice}");
    }
}

#[tokio::test]
async fn what_cannot_work_stops_the_start_with_the_fix() {
    let nowhere = Port::reserve();
    for (flags, words) in [
        ("--provider=ovh", "use --provider=webhook"),
        ("--provider=powerdns", "is not one of"),
        ("--source=fake", "use --source=crd"),
        ("--source=", "--source is required"),
        ("--registry=dynamodb", "Use --registry=txt"),
        ("--webhook-server", "Keep ExternalDNS's image"),
        ("--dry-run=true", "write --dry-run or --no-dry-run"),
        ("--txt-prefix=a --txt-suffix=b", "not both"),
        ("--txt-prefix=${PREFIX}", "becomes part of a name"),
        ("--txt-owner-id=", "cannot be empty"),
        ("--txt-owner-id=a,b", "cannot hold a comma"),
        ("--txt-encrypt-enabled", "needs --txt-encrypt-aes-key"),
        ("--txt-encrypt-aes-key=short", "must be 32 bytes"),
        ("--ignore-hostname-annotation", "needs --fqdn-template"),
        ("--fqdn-template={{.Name", "--fqdn-template"),
        ("--label-filter=a=(", "--label-filter"),
        ("--annotation-prefix=example.test", "must end in '/'"),
        ("--create-ptr", "needs PTR"),
        (
            "--target-net-filter=10.0.0/8",
            "--target-net-filter=10.0.0/8",
        ),
        ("--domain-filter=a.test,b.test", "repeat the flag"),
        ("--regex-domain-filter=(", "--regex-domain-filter"),
        ("--namespace=a,b", "not the name of a namespace"),
        ("--deletion-brake=many", "such as 10,30%"),
        ("--kubeconfig=/nonexistent", "cannot use /nonexistent"),
        (
            "--provider=pdns --pdns-api-key=k --tls-client-cert=a",
            "give both",
        ),
    ] {
        let log = idle(&nowhere).args(flags.split(' ')).run().await.failure();
        let (_, error) = log
            .split_once("ERROR")
            .or_else(|| log.split_once("error:"))
            .unwrap();
        assert!(error.contains(words), "{flags}: {log}");
    }
}

#[tokio::test]
async fn every_log_level_of_the_chart_is_taken_by_both_kinds_of_command() {
    let schema =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../charts/zonewright/values.schema.json");
    let schema: serde_json::Value =
        serde_json::from_str(&std::fs::read_to_string(schema).unwrap()).unwrap();
    let nowhere = Port::reserve();
    for level in schema["properties"]["logLevel"]["enum"].as_array().unwrap() {
        let flag = format!("--log-level={}", level.as_str().unwrap());
        let run = idle(&nowhere).arg(&flag).run().await;
        assert!(run.succeeded(), "{}", run.stderr);
        assert_eq!(
            run.stderr.contains("INFO"),
            ["info", "debug", "trace"].iter().any(|name| level == name),
            "{flag}"
        );
        Program::new(env!("CARGO_BIN_EXE_zonewright-under-test"))
            .args(["crds", &flag])
            .run()
            .await
            .success();
    }
}

#[tokio::test]
async fn rfc2136_without_transfers_warns_unless_it_only_creates() {
    let nowhere = Port::reserve();
    let host = format!("--rfc2136-host={nowhere}");
    let flags = [
        "--provider=rfc2136",
        &host,
        "--rfc2136-zone=example.test",
        "--rfc2136-insecure",
        "--once-timeout=2s",
    ];
    for (flag, warnings) in [
        ("--policy=sync", 1),
        ("--policy=create-only", 0),
        ("--rfc2136-axfr", 0),
    ] {
        let log = idle(&nowhere).args(flags).arg(flag).run().await.stderr;
        assert_eq!(
            log.matches("ExternalDNS only adds records").count(),
            warnings,
            "{flag}: {log}"
        );
    }
}

#[tokio::test]
async fn a_file_of_settings_may_be_utf_16() {
    let nowhere = Port::reserve();
    let files = zonewright_testkit::Scratch::new();
    let text = "\u{feff}{\"subscriptionId\": \"s\"}\r\n";
    let path = files.write(
        "azure.json",
        text.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    let log = idle(&nowhere)
        .arg("--provider=azure")
        .path_flag("--azure-config-file", path)
        .run()
        .await
        .failure();
    assert!(log.contains("resourceGroup is missing"), "{log}");
}
