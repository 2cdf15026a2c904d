//! `zonewright serve`, through the binary.

#![allow(clippy::unwrap_used, reason = "a failed step should fail the test")]

mod edits;
mod inputs;
mod limits;
mod process;
mod truth;

use std::net::SocketAddr;
use std::path::Path;

use zonewright_testkit::{Process, Program, Scratch, dns, eventually};

const QUICKSTART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/quickstart");

fn program() -> Program {
    let program = Program::new(env!("CARGO_BIN_EXE_zonewright-under-test"));
    program
        .args(["serve", "--dns-address", "127.0.0.1:0"])
        .http_flag("--http-address")
}

struct Serve {
    process: Process,
    address: SocketAddr,
}

impl Serve {
    async fn start(program: Program) -> Self {
        let process = program.start();
        process.ready().await;
        let line = process.wait_for_log("Try: dig").await;
        let port = line
            .split(' ')
            .skip_while(|word| *word != "-p")
            .nth(1)
            .unwrap()
            .parse()
            .unwrap();
        Self {
            process,
            address: ([127, 0, 0, 1], port).into(),
        }
    }

    async fn of(path: impl AsRef<Path>) -> Self {
        Self::start(program().path_flag("--filename", path)).await
    }

    /// A folder with the zone example.com and `records.yaml`.
    async fn with_records(records: &str) -> (Self, Scratch) {
        let files = Scratch::new();
        files.write("zone.yaml", zone("example", "domainName: example.com"));
        files.write("records.yaml", records);
        (Self::of(files.path()).await, files)
    }

    async fn answers(&self, name: &str, kind: &str) -> Vec<String> {
        dns::answers(self.address, name, kind).await
    }

    async fn wait_for(&self, name: &str, kind: &str, expected: &[&str]) {
        dns::wait_for(self.address, name, kind, expected).await;
    }

    async fn code(&self, name: &str) -> String {
        format!(
            "{:?}",
            dns::query(self.address, name, "A")
                .await
                .unwrap()
                .metadata
                .response_code
        )
    }

    /// Waits for a row of the table that holds each of `parts`.
    async fn shows(&self, parts: &[&str]) {
        eventually("the table shows a row", || async {
            let table = self.process.stdout();
            table
                .lines()
                .any(|row| parts.iter().all(|part| row.contains(part)))
                .then_some(())
                .ok_or(parts)
        })
        .await;
    }
}

fn object(api_version: &str, kind: &str, metadata: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: {api_version}\nkind: {kind}\nmetadata: {{{metadata}}}\nspec: {{{spec}}}\n"
    )
}

fn zone(name: &str, spec: &str) -> String {
    object(
        "zonewright.dev/v1alpha1",
        "DNSZone",
        &format!("name: {name}"),
        spec,
    )
}

fn record(metadata: &str, name: &str, kind: &str, value: &str) -> String {
    let spec = format!("records: [{{name: {name}, type: {kind}, values: [{value}]}}]");
    object("zonewright.dev/v1alpha1", "DNSRecord", metadata, &spec)
}
