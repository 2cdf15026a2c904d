//! `zonewright crds`.

use std::process::ExitCode;

use anyhow::Context;

pub fn print_crds() -> anyhow::Result<ExitCode> {
    let mut text = String::new();
    for crd in zonewright_api::crds() {
        text.push_str("---\n");
        text.push_str(&serde_saphyr::to_string(&crd).context("cannot write a CRD as YAML")?);
    }
    crate::print(&text)?;
    Ok(ExitCode::SUCCESS)
}
