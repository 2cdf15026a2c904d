//! Refused writes, lost races and full batches.

use anyhow::{Context, Result, bail, ensure};
use zonewright_core::{Change, Name, Rdata, RecordSet, RecordType, Txt};
use zonewright_provider::{Error, ErrorKind};

use super::{address, cname};
use crate::driver::Driver;
use crate::plan;

/// More than one page of any provider's listing.
const PAGED_SETS: usize = 350;

fn ensure_refusal(error: &Error) -> Result<()> {
    let kind = error.kind;
    ensure!(
        matches!(kind, ErrorKind::Refused | ErrorKind::Stale),
        "a bad change failed as {kind:?}: {error}"
    );
    Ok(())
}

async fn creating(driver: &Driver<'_>, sets: &[RecordSet]) -> Result<Vec<Change>> {
    Ok(driver
        .adjust(sets)
        .await?
        .into_iter()
        .map(Change::Create)
        .collect())
}

/// A CNAME beside other data, either way round, is refused or is stored. It is never taken and then
/// dropped.
pub async fn no_silent_loss(driver: &mut Driver<'_>) -> Result<()> {
    let name = driver.name("clash");
    for (first, second) in [
        (address(&name, 1), cname(&name)),
        (cname(&name), address(&name, 1)),
    ] {
        driver.publish(&[first]).await?;
        let second = driver.adjust(&[second]).await?;
        match driver
            .attempt(second.iter().cloned().map(Change::Create).collect())
            .await
        {
            // The repeat of a write whose reply was lost.
            Some(error)
                if error.kind == ErrorKind::Stale && !driver.suite.retry_window.is_zero() =>
            {
                driver.refresh().await?
            }
            Some(error) => ensure_refusal(&error)?,
            None => driver.mirror.extend(plan::state(second)),
        }
        driver.expect(&driver.mirror).await?;
        driver.refresh().await?;
    }
    Ok(())
}

/// Providers differ in what they refuse, so several bad changes are tried, each between good ones.
pub async fn atomicity(driver: &mut Driver<'_>) -> Result<()> {
    let taken = address(&driver.name("m-taken"), 1);
    let doomed = address(&driver.name("b-doomed"), 1);
    let outside = address(&Name::from_stored("m.outside.invalid"), 1);
    let mut bad = creating(driver, &[cname(&taken.name)]).await?;
    bad.extend(
        driver
            .can
            .compare_and_swap
            .then(|| Change::Create(address(&taken.name, 2))),
    );
    bad.extend((!driver.zone.apex.is_root()).then_some(Change::Create(outside)));
    let mut refusals = 0;
    for bad in bad {
        driver.publish(&[taken.clone(), doomed.clone()]).await?;
        let mut changes = creating(
            driver,
            &[address(&driver.name("a"), 1), address(&driver.name("z"), 1)],
        )
        .await?;
        changes.extend(
            driver
                .mirror
                .get(&plan::key(&doomed))
                .cloned()
                .map(Change::Delete),
        );
        changes.push(bad.clone());
        if let Some(error) = driver.attempt(changes).await {
            ensure_refusal(&error)?;
            driver
                .expect(&driver.mirror)
                .await
                .with_context(|| format!("a batch failed at {bad}, yet part of it landed"))?;
            refusals += 1;
        }
        driver.refresh().await?;
    }
    ensure!(refusals > 0, "no bad change was refused");
    Ok(())
}

pub async fn compare_and_swap(driver: &mut Driver<'_>) -> Result<()> {
    let name = driver.name("race");
    let gone = driver.name("gone");
    driver
        .publish(&[address(&name, 1), address(&gone, 1)])
        .await?;
    let [seen, seen_gone] =
        [&name, &gone].map(|name| driver.mirror.get(&plan::key(&address(name, 1))).cloned());
    let (seen, seen_gone) = seen
        .zip(seen_gone)
        .context("adjust changed the type of an address")?;
    driver.publish(&[address(&name, 2)]).await?;
    let with_value = |old: &RecordSet| RecordSet {
        values: address(&name, 3).values,
        token: None,
        ..old.clone()
    };
    for change in [
        Change::Create(with_value(&seen)),
        Change::Update {
            new: with_value(&seen),
            old: seen.clone(),
        },
        Change::Update {
            new: with_value(&seen_gone),
            old: seen_gone,
        },
        Change::Delete(seen),
    ] {
        match driver.attempt(vec![change.clone()]).await {
            Some(error) => ensure!(
                error.kind == ErrorKind::Stale,
                "{change} failed as {:?}: {error}",
                error.kind
            ),
            None => bail!("{change} succeeded, though the set had changed"),
        }
        driver.expect(&driver.mirror).await?;
    }
    Ok(())
}

/// Fills batches to the declared count, and the zone past one page.
pub async fn many_sets(driver: &mut Driver<'_>) -> Result<()> {
    let count = if driver.can.takes_batches() {
        driver.can.max_changes.max(PAGED_SETS)
    } else {
        PAGED_SETS
    };
    let names: Vec<_> = (0..count.min(driver.suite.most_sets))
        .map(|index| driver.name(&format!("n{index}")))
        .collect();
    let addresses = |last_byte| {
        names
            .iter()
            .map(|name| address(name, last_byte))
            .collect::<Vec<_>>()
    };
    driver.publish(&addresses(1)).await?;
    if driver.can.takes_batches() {
        driver.publish(&addresses(2)).await.context("updating")?;
    }
    Ok(())
}

/// Fills a batch to the declared size with the text that grows most when it is escaped.
pub async fn many_bytes(driver: &mut Driver<'_>) -> Result<()> {
    for filler in ["é", "\\\"", "xx"] {
        let value = Rdata::Txt(Txt::new(filler.repeat(125)));
        let text = |index| {
            RecordSet::new(
                driver.name(&format!("b{index:05}")),
                RecordType::Txt,
                600,
                [value.clone()],
            )
        };
        let count = (driver.can.max_bytes / plan::bytes_of(&text(0))).min(driver.can.max_changes);
        let sets: Vec<_> = (0..count.min(driver.suite.most_sets)).map(text).collect();
        if let Ok(adjusted) = driver.try_adjust(&sets).await? {
            return driver.store(adjusted).await;
        }
    }
    bail!("adjust refused plain text")
}
