//! The checks, and the order that they run in.

mod names;
mod steering;
mod transactions;
mod values;
mod versions;
mod zones;

use anyhow::Result;
use zonewright_core::{Name, Rdata, RecordSet, RecordType};

use crate::Suite;
use crate::driver::Driver;

pub async fn run_all(suite: &Suite<'_>) -> Vec<String> {
    let mut driver = match Driver::start(suite).await {
        Ok(driver) => driver,
        Err(error) => return vec![format!("start: {error:#}")],
    };
    driver.base = driver.name(&format!("zw{:06x}", fastrand::u32(..1 << 24)));
    let can = driver.can;
    let mut failures = Vec::new();
    macro_rules! run {
        ($($module:ident::$check:ident if $applies:expr,)*) => {$(
            if $applies && !suite.skipped.contains(&stringify!($check)) {
                let outcome = Box::pin($module::$check(&mut driver)).await;
                let outcome = outcome.and(Box::pin(clean_up(&mut driver)).await);
                failures.extend(outcome.err().map(|error| format!("{}: {error:#}", stringify!($check))));
            }
        )*};
    }
    run! {
        zones::listing if true,
        values::every_type if true,
        values::ttls if true,
        values::odd_text if can.types.contains(&RecordType::Txt),
        values::aliases if can.alias != zonewright_core::AliasSupport::None,
        values::set_identifiers if can.set_identifiers,
        steering::round_trips if can.steering != Default::default(),
        names::odd_names if true,
        names::apex if true,
        names::type_switches if can.types.contains(&RecordType::Cname),
        names::single_reads if can.reads_names,
        transactions::no_silent_loss if can.types.contains(&RecordType::Cname),
        transactions::atomicity if can.atomic,
        transactions::compare_and_swap if can.compare_and_swap,
        transactions::many_sets if true,
        transactions::many_bytes if can.takes_batches() && can.types.contains(&RecordType::Txt),
        versions::probes if can.probe_every.is_some(),
        versions::receipts if can.probe_every.is_some(),
        zones::life_cycle if can.creates_zones,
    }
    failures
}

/// Starts from a read, so that the tokens of a read are used as well as those of receipts.
async fn clean_up(driver: &mut Driver<'_>) -> Result<()> {
    driver.refresh().await?;
    driver
        .store(Vec::new())
        .await
        .map_err(|error| error.context("cleaning up"))
}

fn set(name: &Name, rtype: RecordType, values: &[&str]) -> RecordSet {
    RecordSet::new(
        name.clone(),
        rtype,
        600,
        values.iter().map(|value| Rdata::from_stored(rtype, value)),
    )
}

fn address(name: &Name, last_byte: u8) -> RecordSet {
    set(name, RecordType::A, &[&format!("192.0.2.{last_byte}")])
}

fn cname(name: &Name) -> RecordSet {
    set(name, RecordType::Cname, &["target.example.net"])
}
