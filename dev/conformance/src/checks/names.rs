//! Names of every shape, and changes of type at one name.

use anyhow::{Context, Result};
use zonewright_core::name::{MAX_LABEL, MAX_NAME};
use zonewright_core::{Name, RecordSet, RecordType};

use super::{address, cname, set};
use crate::driver::{Driver, ensure_same};
use crate::plan::{self, MARK_LABEL};

fn text(driver: &Driver<'_>, name: &Name, content: &str) -> Option<RecordSet> {
    driver
        .can
        .types
        .contains(&RecordType::Txt)
        .then(|| set(name, RecordType::Txt, &[content]))
}

fn longest_name(driver: &Driver<'_>) -> Name {
    let room = MAX_NAME - driver.base.as_str().len() - 1;
    let labels: String = (1..=room)
        .map(|at| if at % 60 == 0 && at < room { '.' } else { 'n' })
        .collect();
    driver.name(&labels)
}

pub async fn odd_names(driver: &mut Driver<'_>) -> Result<()> {
    let long_label = "l".repeat(MAX_LABEL);
    let hosts = [
        "*.wild",
        "wild",
        "tame.wild",
        "a.b.c.d",
        "xn--bcher-kva",
        "0-9",
        &long_label,
    ];
    let mut sets: Vec<_> = hosts
        .iter()
        .zip(1..)
        .map(|(labels, byte)| address(&driver.name(labels), byte))
        .collect();
    sets.push(address(&longest_name(driver), 99));
    sets.extend(text(driver, &driver.name("_acme-challenge.under"), "token"));
    if driver.can.star_inside_label {
        sets.extend(text(driver, &driver.name("a-*.wild"), "star"));
    }
    driver.publish(&sets).await?;
    sets.retain(|set| set.name != driver.name("wild"));
    driver
        .publish(&sets)
        .await
        .context("deleting a name that has others below it")?;
    sets.retain(|set| !set.name.is_wildcard());
    driver.publish(&sets).await.context("deleting a wildcard")
}

pub fn apex_has_no_address(driver: &Driver<'_>) -> bool {
    let answers = |rtype: RecordType| {
        rtype.is_address() || matches!(rtype, RecordType::Alias | RecordType::Cname)
    };
    !driver
        .foreign
        .values()
        .any(|set| set.name == driver.suite.domain && answers(set.rtype))
}

pub async fn apex(driver: &mut Driver<'_>) -> Result<()> {
    let apex = &driver.suite.domain;
    let is_free = apex_has_no_address(driver);
    let note = text(driver, apex, "at the apex")
        .filter(|set| !driver.foreign.contains_key(&plan::key(set)));
    let mut steps = vec![address(apex, 1), address(apex, 2)];
    steps.extend(driver.can.flattens_apex_cname.then(|| cname(apex)));
    for step in steps {
        driver
            .publish(&Vec::from_iter(
                is_free.then_some(step).into_iter().chain(note.clone()),
            ))
            .await?;
    }
    Ok(())
}

/// Each step is one group, with a mark that changes along with it.
pub async fn type_switches(driver: &mut Driver<'_>) -> Result<()> {
    let name = driver.name("switch");
    let marked = driver.name(&format!("{MARK_LABEL}.switch"));
    let mut both = vec![address(&name, 1)];
    both.extend(text(driver, &name, "beside the address"));
    for (step, mut sets) in [both.clone(), vec![cname(&name)], both]
        .into_iter()
        .enumerate()
    {
        sets.extend(text(driver, &marked, &format!("step {step}")));
        driver
            .publish(&sets)
            .await
            .with_context(|| format!("step {step}"))?;
    }
    driver.publish(&[]).await
}

/// Neither a wildcard, nor a name below, nor a neighbour shows in the read of a name.
pub async fn single_reads(driver: &mut Driver<'_>) -> Result<()> {
    let mut sets = Vec::from_iter(text(driver, &driver.name("one"), "text"));
    sets.extend(
        ["one", "one-more", "below.one", "*.wild", "x.hollow"]
            .map(|labels| address(&driver.name(labels), 1)),
    );
    driver.publish(&sets).await?;
    for asked in [
        &["one"][..],
        &["*.wild", "one-more"],
        &["absent", "covered.wild", "hollow"],
    ] {
        let names: Vec<_> = asked.iter().map(|labels| driver.name(labels)).collect();
        let found = driver
            .call(|| driver.provider.read_names(driver.zone, &names))
            .await?;
        let expected = driver
            .mirror
            .values()
            .filter(|set| names.contains(&set.name))
            .cloned();
        ensure_same(
            &plan::state(found),
            &plan::state(expected),
            &format!("a read of {asked:?}"),
        )?;
    }
    Ok(())
}
