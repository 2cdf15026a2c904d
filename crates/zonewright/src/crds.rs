//! `zonewright crds`.

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Context;

pub fn run() -> anyhow::Result<ExitCode> {
    let mut text = String::new();
    for crd in zonewright_api::crds() {
        text.push_str("---\n");
        text.push_str(&serde_saphyr::to_string(&crd).context("cannot write a CRD as YAML")?);
    }
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot print the CRDs"),
        _ => Ok(ExitCode::SUCCESS),
    }
}
