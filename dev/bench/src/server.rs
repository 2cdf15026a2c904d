//! The built-in name server and CoreDNS, each with one large zone, under dnsperf.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use serde_json::{Value, json};
use zonewright_testkit::{CoreDns, Port, Process, Program, Scratch, dns};

use crate::table::{self, Figure};
use crate::{measure, usage};

const ZONE: &str = "big.test";
const NAMES_PER_FILE: usize = 1000;

#[derive(clap::Args)]
pub struct Options {
    /// How many names the zone has
    #[arg(long, default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(1..))]
    names: u32,
    /// How long each server is asked
    #[arg(long, default_value_t = 10)]
    seconds: u32,
    /// From how many sockets dnsperf asks
    #[arg(long, default_value_t = 1)]
    clients: u32,
}

pub async fn run(zonewright: &Path, options: &Options) -> anyhow::Result<()> {
    std::process::Command::new("dnsperf")
        .arg("-h")
        .output()
        .context("this needs dnsperf: apt install dnsperf")?;
    let manifests = Scratch::new();
    let files = Scratch::new();
    let hosts = write_zone(&manifests, options.names);
    let queries = files.write(
        "queries",
        hosts
            .iter()
            .map(|host| format!("{host} A\n"))
            .collect::<String>(),
    );

    let port = Port::reserve();
    let serve =
        Program::new(zonewright).args(["serve", &format!("--dns-address={}", port.address())]);
    let ours = serve
        .path_flag("--filename", manifests.path())
        .http_flag("--http-address")
        .start();
    dns::wait_for(port.address(), &hosts[hosts.len() - 1], "A", &["192.0.2.1"]).await;
    let keep_editing = async {
        for round in (1..255).cycle() {
            move_a_name(&manifests, &format!("192.0.2.{round}"));
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    let figures = tokio::select! {
        figures = load(&ours, port.address(), &queries, options) => figures?,
        () = keep_editing => Vec::new(),
    };
    drop(ours);

    let head = format!(
        "{ZONE}. 300 SOA ns.{ZONE}. admin.{ZONE}. 1 3600 600 86400 60\n{ZONE}. 300 NS ns.{ZONE}.\n"
    );
    let zone_file = files.write(
        "zone",
        hosts
            .iter()
            .fold(head, |text, host| text + host + ". 300 A 192.0.2.1\n"),
    );
    let coredns = CoreDns::start(&format!("file {} {ZONE}", zone_file.display())).await;
    let theirs = load(coredns.process(), coredns.dns_address(), &queries, options).await?;
    table::print(&[
        (
            "`zonewright serve`, while records change".to_owned(),
            figures,
        ),
        ("CoreDNS".to_owned(), theirs),
    ]);
    Ok(())
}

/// Returns the zone's names.
fn write_zone(manifests: &Scratch, names: u32) -> Vec<String> {
    let hosts: Vec<_> = (0..names)
        .map(|number| format!("site{number}.{ZONE}"))
        .collect();
    manifests.write(
        "zone.json",
        manifest("DNSZone", "zone", json!({"domainName": ZONE})),
    );
    for (number, hosts) in hosts.chunks(NAMES_PER_FILE).enumerate() {
        manifests.write(
            &format!("{number}.json"),
            records(&format!("part{number}"), hosts, "192.0.2.1"),
        );
    }
    hosts
}

fn move_a_name(manifests: &Scratch, address: &str) {
    let host = format!("moving.{ZONE}");
    manifests.write("moving.json", records("moving", &[host], address));
}

fn manifest(kind: &str, name: &str, spec: Value) -> String {
    json!({"apiVersion": "zonewright.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}).to_string()
}

fn records(name: &str, hosts: &[String], address: &str) -> String {
    let records: Vec<_> = hosts
        .iter()
        .map(|host| json!({"name": host, "type": "A", "values": [address]}))
        .collect();
    manifest("DNSRecord", name, json!({"records": records}))
}

async fn load(
    server: &Process,
    address: SocketAddr,
    queries: &Path,
    options: &Options,
) -> anyhow::Result<Vec<Figure>> {
    let Options {
        seconds, clients, ..
    } = options;
    let flags = format!(
        "-s {} -p {} -l {seconds} -c {clients} -d",
        address.ip(),
        address.port()
    );
    let before = usage::cpu(server)?;
    let report = Program::new("dnsperf")
        .args(flags.split(' '))
        .arg(queries)
        .run()
        .await
        .success();
    let cpu = usage::cpu(server)?.saturating_sub(before);
    let figure = |label: &str| {
        let rest = report
            .lines()
            .find_map(|line| line.trim().strip_prefix(label));
        rest.and_then(|rest| rest.split_whitespace().next()?.parse().ok())
            .with_context(|| format!("no {label} in:\n{report}"))
    };
    anyhow::ensure!(
        report.contains("NOERROR") && !report.contains("NXDOMAIN") && !report.contains("SERVFAIL"),
        "{report}"
    );
    Ok(vec![
        ("Queries a second", figure("Queries per second:")?),
        ("Queries lost", figure("Queries lost:")?),
        (
            "Server CPU per query, µs",
            cpu.as_secs_f64() * 1e6 / figure("Queries completed:")?,
        ),
        measure::memory(server)?,
    ])
}
