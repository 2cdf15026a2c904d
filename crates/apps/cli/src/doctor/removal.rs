//! `--remove-owner`: deletes what a dead owner has left, but for what is wanted or retained.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use anyhow::{Context, bail};
use zonewright_core::ownership::{Mark, Writer};
use zonewright_core::{ChangeGroup, Mirror, Name};
use zonewright_engine::gate::Cleared;
use zonewright_engine::gate::owners::{Leftovers, leftovers};
use zonewright_status::counted;
use zonewright_zones::preview::Located;

use super::marks::{has_live_heartbeat, is_alive, mirrors, sample};
use super::zones::in_scope;
use super::{Confirmation, takeover};
use crate::cluster::ClusterClient;
use crate::installation::Installation;
use crate::preview::{Overlay, Preview};
use crate::terminal::{progress, warn};
use crate::wanted::WantedNames;

fn removal(
    mirror: &Mirror,
    apex: &Name,
    wanted: &WantedNames,
    is_dead: &impl Fn(&Writer) -> bool,
) -> Leftovers {
    let name_servers = wanted.name_servers(mirror);
    leftovers(mirror, apex, is_dead, |set, mark| {
        name_servers.contains(&set.name)
            || wanted.includes(&set.name, set.rtype, mark.holder.as_ref())
    })
}

async fn look(
    cluster: &ClusterClient,
    installation: &Installation,
) -> anyhow::Result<(Preview, WantedNames)> {
    let preview = Preview::take(cluster, installation, &Overlay::default(), None).await?;
    if !preview.sees_every_zone && (cluster.namespace.is_none() || preview.zones.is_empty()) {
        bail!(
            "nothing is deleted, since not every DNSZone can be listed; get that right, or give -n"
        );
    }
    let zones = in_scope(cluster, &preview).map(|zone| &*zone.object);
    let wanted = WantedNames::find(cluster, installation, &preview, zones).await?;
    Ok((preview, wanted))
}

pub async fn remove_owner(
    cluster: &ClusterClient,
    installation: Installation,
    owner: &str,
    confirmation: Confirmation,
) -> anyhow::Result<ExitCode> {
    let (preview, wanted) = look(cluster, &installation).await?;
    let is_dead =
        |writer: &Writer| writer.answers_to(owner) && !is_alive(writer, &installation, &preview);
    let mut work = Vec::new();
    let mut items = Vec::new();
    let mut unread = 0;
    for (zone, mirror) in mirrors(cluster, &preview) {
        let mirror = mirror.map_err(warn);
        let Some((mirror, located)) = mirror.ok().zip(zone.located()) else {
            unread += 1;
            continue;
        };
        let dead_writers: BTreeSet<_> = mirror
            .sets()
            .filter_map(Mark::read)
            .map(|mark| mark.writer)
            .filter(is_dead)
            .collect();
        if zone.setup.observe_only && !dead_writers.is_empty() {
            warn(format_args!(
                "DNSZone {} is only observed, so what {owner} has there stays.",
                zone.id()
            ));
            continue;
        }
        if dead_writers
            .iter()
            .any(|writer| has_live_heartbeat(writer, zone, &mirror) == Some(true))
        {
            warn(format_args!(
                "The heartbeat of {owner} in {} has not expired, so it may still run.",
                zone.apex()
            ));
        }
        let Leftovers { groups, spared } = removal(&mirror, zone.apex(), &wanted, &is_dead);
        if !spared.is_empty() {
            warn(format_args!(
                "These are wanted or retained, so they stay: {}.",
                sample(&spared.iter().collect())
            ));
            warn(format_args!(
                "To take over the wanted ones: {}",
                takeover::command(zone, owner, None)
            ));
        }
        for group in &groups {
            items.extend(
                group
                    .records
                    .iter()
                    .map(|change| format!("{}, in DNSZone {}", change.set(), zone.id())),
            );
            items.extend(
                group
                    .records
                    .is_empty()
                    .then(|| format!("only the mark of {}, in DNSZone {}", group.name, zone.id())),
            );
        }
        work.extend((!groups.is_empty()).then_some((zone, located, groups)));
    }
    let gap = (unread > 0).then(|| format!("{} could not be read", counted(unread, "zone")));
    if let Some(gap) = gap.as_ref().filter(|_| items.is_empty()) {
        bail!("nothing of {owner} was found, but {gap}");
    }
    let remove = async || {
        // The question may have been open while objects were being restored.
        let (_, wanted) = look(cluster, &installation).await?;
        for (zone, located, agreed) in &work {
            apply(located, zone.apex(), agreed, &wanted, &is_dead)
                .await
                .with_context(|| format!("DNSZone {}", zone.id()))?;
        }
        Ok(())
    };
    let heading = format!("These records of {owner} would be deleted, with their marks:");
    let code = confirmation.before(&heading, &items, remove).await?;
    match gap {
        Some(gap) => {
            bail!("{gap}, so {owner} may have more records; mend that, and run this again")
        }
        None => Ok(code),
    }
}

/// The one place where a command writes to a provider. Reads the zone again, and removes only what
/// is unchanged.
async fn apply(
    Located {
        connection, zone, ..
    }: &Located,
    apex: &Name,
    agreed: &[Cleared<ChangeGroup>],
    wanted: &WantedNames,
    is_dead: &impl Fn(&Writer) -> bool,
) -> anyhow::Result<()> {
    let agreed: BTreeMap<_, _> = agreed.iter().map(|group| (&group.name, &**group)).collect();
    let mirror = connection
        .account
        .read(zone)
        .await?
        .sets
        .into_iter()
        .collect();
    let groups = removal(&mirror, apex, wanted, is_dead).groups;
    for (done, group) in groups.iter().enumerate() {
        if agreed.get(&group.name) != Some(&&**group) {
            warn(format_args!(
                "{} has changed since it was shown, so it stays.",
                group.name
            ));
            continue;
        }
        progress(format_args!(
            "Removing {} of {} from {apex}",
            done + 1,
            groups.len()
        ));
        let applied = connection.account.apply(zone, group).await;
        applied.with_context(|| {
            format!("cannot remove {}; run this again for the rest", group.name)
        })?;
    }
    Ok(())
}
