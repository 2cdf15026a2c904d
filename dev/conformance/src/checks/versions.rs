//! Probes and versions: no change may go unnoticed, and a quiet zone must cost no read.

use anyhow::{Context, Result, ensure};
use zonewright_core::{RecordSet, RecordType};
use zonewright_provider::{Drift, Step, Version};

use super::{address, set};
use crate::driver::{Driver, ensure_same};
use crate::plan::{self, State};

async fn probe(driver: &Driver<'_>, since: &Version) -> Result<Drift> {
    driver
        .call(|| driver.provider.probe(driver.zone, since))
        .await
        .context("probe")
}

async fn ensure_quiet(driver: &Driver<'_>, since: &Version, whose: &str) -> Result<()> {
    let drift = probe(driver, since).await?;
    ensure!(
        drift == Drift::None,
        "a probe from the version of {whose} found {drift:?} in a quiet zone"
    );
    Ok(())
}

fn follow(state: &mut State, step: Step) {
    let (Step::Added(set) | Step::Removed(set)) = &step;
    let before = state.remove(&plan::key(set));
    let old = before
        .as_ref()
        .map(|set| set.values.clone())
        .unwrap_or_default();
    let after = match &step {
        Step::Added(_) => Some(RecordSet {
            values: old.union(&set.values),
            ..set.clone()
        }),
        Step::Removed(_) => before.map(|before| RecordSet {
            values: old.without(&set.values),
            ..before
        }),
    };
    state.extend(plan::state(after.filter(|set| {
        !set.values.is_empty() && set.rtype != RecordType::Soa
    })));
}

pub async fn probes(driver: &mut Driver<'_>) -> Result<()> {
    let name = driver.name("probed");
    // Servers send the whole zone in place of steps that are large beside it.
    let ballast: Vec<_> = (0..20)
        .map(|index| address(&driver.name(&format!("ballast{index}")), 1))
        .collect();
    driver.publish(&ballast).await?;
    let two = set(&name, RecordType::A, &["192.0.2.1", "192.0.2.2"]);
    for next in [
        Some(address(&name, 1)),
        Some(two.clone()),
        Some(RecordSet { ttl: 900, ..two }),
        None,
    ] {
        let (mut state, version) = driver.read().await?;
        let version = version.context("probes are declared, but a read gave no version")?;
        ensure_quiet(driver, &version, "a read").await?;
        driver
            .publish(&Vec::from_iter(ballast.iter().cloned().chain(next)))
            .await?;
        let drift = probe(driver, &version).await?;
        ensure!(drift != Drift::None, "a probe missed a change");
        if let Drift::Steps(steps, version) = drift {
            for step in steps {
                follow(&mut state, step);
            }
            ensure_same(
                &state,
                &driver.read().await?.0,
                "the outcome of a probe's steps",
            )?;
            ensure_quiet(driver, &version, "its steps").await?;
        }
    }
    Ok(())
}

pub async fn receipts(driver: &mut Driver<'_>) -> Result<()> {
    let sets = ["ours", "theirs", "ours-again"].map(|labels| address(&driver.name(labels), 1));
    driver.refresh().await?;
    driver.publish(&sets[..1]).await?;
    if let Some(version) = &driver.version {
        ensure_quiet(driver, version, "a receipt").await?;
    }
    let seen = driver.read().await?.1;
    driver.publish(&sets[..2]).await?;
    let groups = plan::groups(
        driver
            .adjust(&sets[2..])
            .await?
            .into_iter()
            .map(zonewright_core::Change::Create)
            .collect(),
    );
    // Sent only once: a repeat could not tell its own first try from another writer.
    match driver
        .provider
        .apply(driver.zone, &groups, seen.as_ref())
        .await
    {
        Ok(receipt) => {
            ensure!(
                receipt.version.is_none(),
                "a receipt vouched for a version, though another write came between"
            )
        }
        Err(error) => ensure!(
            !driver.suite.retry_window.is_zero(),
            "apply failed: {error}"
        ),
    }
    Ok(())
}
