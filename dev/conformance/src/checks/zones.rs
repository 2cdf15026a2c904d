//! Finding, creating and deleting zones.

use anyhow::{Context, Result, ensure};
use zonewright_core::{Name, Rdata};
use zonewright_provider::{ErrorKind, Zone, ZoneSettings};

use crate::driver::{Driver, RetryWindow};

const CREATOR: &str = "3f2b8c1e-7a54-4d09-9b6e-0c5d2a1f8e47.zonewright/team-a/example";

async fn find(driver: &Driver<'_>, apex: &Name) -> Result<Vec<Zone>> {
    driver
        .call(|| driver.provider.find_zones(apex))
        .await
        .context("find_zones")
}

pub async fn listing(driver: &mut Driver<'_>) -> Result<()> {
    let Driver { provider, zone, .. } = *driver;
    ensure!(
        driver.call(|| provider.list_zones()).await?.contains(zone),
        "list_zones leaves out {zone:?}"
    );
    ensure!(
        find(driver, &driver.suite.domain).await?.contains(zone),
        "find_zones leaves out {zone:?}"
    );
    let others = find(driver, &driver.base).await?;
    ensure!(
        others.iter().all(|zone| zone.apex.is_root()),
        "find_zones gives {others:?} for {}",
        driver.base
    );
    driver
        .call(|| provider.describe_zone(zone))
        .await
        .context("describe_zone")?;
    let no_settings = ZoneSettings::default();
    driver
        .call(|| provider.configure_zone(zone, &no_settings))
        .await
        .context("configure_zone")?;
    Ok(())
}

pub async fn life_cycle(driver: &mut Driver<'_>) -> Result<()> {
    let provider = driver.provider;
    // Beside the suite's domain and not below it, since some providers take no subdomains.
    let apex = Name::from_stored(&driver.base.as_str().replacen('.', "-", 1));
    let zone = driver
        .call(|| provider.create_zone(&apex, &driver.suite.zone_settings, CREATOR))
        .await
        .context("create_zone")?;
    let outcome = check_new_zone(driver, &apex, &zone).await;
    for attempt in ["deleting", "deleting again"] {
        match driver.call(|| provider.delete_zone(&zone)).await {
            // Even the first attempt may be a repeat, after a lost reply.
            Err(error) if error.kind == ErrorKind::NoSuchZone => {}
            deleted => deleted.context(attempt)?,
        }
    }
    outcome?;
    ensure!(
        find(driver, &apex).await?.is_empty(),
        "a deleted zone is still found"
    );
    let read = driver.call(|| provider.read(&zone)).await.err();
    ensure!(
        read.as_ref()
            .is_some_and(|error| error.kind == ErrorKind::NoSuchZone),
        "reading a deleted zone gave {read:?}"
    );
    Ok(())
}

async fn check_new_zone(driver: &Driver<'_>, apex: &Name, zone: &Zone) -> Result<()> {
    let provider = driver.provider;
    let settings = &driver.suite.zone_settings;
    ensure!(zone.apex == *apex, "asked for {apex}, and got {zone:?}");
    let again = driver
        .call(|| provider.create_zone(apex, settings, CREATOR))
        .await
        .context("creating again")?;
    let found = find(driver, apex).await?;
    ensure!(
        again == *zone && found == [again],
        "creating a zone twice left {found:?}"
    );

    let details = driver
        .call(|| provider.describe_zone(zone))
        .await
        .context("describe_zone")?;
    ensure!(
        details.creator.as_deref() == Some(CREATOR),
        "the creator is {:?}",
        details.creator
    );
    ensure!(
        settings
            .name_servers
            .iter()
            .all(|name| details.name_servers.contains(name)),
        "name servers: {details:?}"
    );

    let before = driver
        .call(|| provider.read(zone))
        .await
        .context("reading a new zone")?;
    driver
        .call(|| provider.configure_zone(zone, settings))
        .await
        .context("configure_zone")?;
    let after = driver.call(|| provider.read(zone)).await?;
    ensure!(
        before.version == after.version,
        "configure_zone wrote to a zone that was already as asked"
    );
    if driver.can.dnssec {
        check_signing(driver, zone).await?;
    }
    Ok(())
}

async fn check_signing(driver: &Driver<'_>, zone: &Zone) -> Result<()> {
    for signed in [true, false] {
        let settings = ZoneSettings {
            dnssec: Some(signed),
            ..ZoneSettings::default()
        };
        driver
            .call(|| driver.provider.configure_zone(zone, &settings))
            .await
            .context("setting DNSSEC")?;
        let mut retry_window = RetryWindow::new(driver.suite.retry_window);
        loop {
            let ds = driver
                .call(|| driver.provider.describe_zone(zone))
                .await?
                .ds;
            if ds.is_empty() != signed && ds.iter().all(|ds| matches!(ds, Rdata::Fields(_))) {
                break;
            }
            ensure!(
                retry_window.waits(None).await,
                "with DNSSEC set to {signed}, the DS values are {ds:?}"
            );
        }
    }
    Ok(())
}
