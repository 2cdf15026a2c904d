//! The commands for people against a real API server, PowerDNS and BIND, and the status page in
//! Chromium.
//!
//! `INSTA_UPDATE=always` rewrites the snapshots, and `ZONEWRIGHT_SCREENSHOTS=FOLDER` keeps the
//! page's screenshots.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

#[macro_use]
#[path = "../fixture/mod.rs"]
mod fixture;

mod browser;
mod command_line;
mod files;
mod looking;
mod page;
mod pull_request;
mod recovery;
mod repairs;
#[allow(dead_code, reason = "the operator's tests use the rest")]
#[path = "../operator/rig.rs"]
mod rig;
mod troubles;

use std::path::Path;

use rig::{Rig, zonewright};
use serde_json::Value;
use zonewright_testkit::{Finished, Program};

/// A cluster whose operator has an owner id that no command could guess.
async fn start() -> Rig {
    let rig = Rig::without_operator().await;
    rig.resume_as("east").await;
    rig
}

impl Rig {
    async fn resume_as(&self, owner: &str) {
        self.launch(
            self.command()
                .args(["--owner-id", owner, "--dns-address", "127.0.0.1:0"]),
        )
        .await;
    }

    fn cli_with(&self, kubeconfig: &Path, line: &str) -> Program {
        zonewright()
            .args(line.split(' '))
            .env("KUBECONFIG", kubeconfig)
    }

    /// A command line, run by an administrator.
    fn cli(&self, line: &str) -> Program {
        self.cli_with(&self.kube.kubeconfig(), line)
    }

    /// What the user sees, without the ports that differ from run to run.
    async fn transcript(&self, program: Program) -> String {
        let seen = transcript(&program.run().await);
        seen.replace(&self.pdns.dns_address().to_string(), "127.0.0.1:53")
            .replace(&self.pdns.url(), "http://pdns")
    }

    async fn says(&self, line: &str) -> String {
        self.transcript(self.cli(line)).await
    }

    async fn json(&self, line: &str) -> Value {
        let finished = self.cli(line).args(["-o", "json"]).run().await;
        serde_json::from_str(&finished.stdout)
            .unwrap_or_else(|_| panic!("{}", transcript(&finished)))
    }
}

fn transcript(finished: &Finished) -> String {
    let errors: String = finished
        .stderr
        .lines()
        .map(|line| format!("stderr: {line}\n"))
        .collect();
    format!(
        "{}{errors}exit {}",
        finished.stdout,
        finished.code.unwrap_or(-1)
    )
}
