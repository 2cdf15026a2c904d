//! `--remove-owner`: deletes what a dead owner has left, but for what is wanted or retained.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use anyhow::{Context, bail};
use zonewright_core::ownership::{Mark, Writer};
use zonewright_core::{ChangeGroup, Mirror, Name};
use zonewright_engine::gate::Cleared;
use zonewright_engine::gate::owners::{Leftovers, leftovers};
use zonewright_status::counted;
use zonewright_zones::survey::Located;

use super::marks::{is_alive, is_beating, mirrors, sample};
use super::zones::in_scope;
use super::{Consent, takeover};
use crate::installation::Installation;
use crate::preview::{Overlay, Preview};
use crate::session::Session;
use crate::terminal::{progress, warn};
use crate::wanted::Wanted;

fn removal(mirror: &Mirror, apex: &Name, wanted: &Wanted, is_dead: &impl Fn(&Writer) -> bool) -> Leftovers {
    let name_servers = wanted.name_servers(mirror);
    leftovers(mirror, apex, is_dead, |set, mark| {
        name_servers.contains(&set.name) || wanted.includes(&set.name, set.rtype, mark.holder.as_ref())
    })
}

async fn look(session: &Session, installation: &Installation) -> anyhow::Result<(Preview, Wanted)> {
    let preview = Preview::take(session, installation, &Overlay::default(), None).await?;
    if !preview.sees_every_zone && (session.namespace.is_none() || preview.zones.is_empty()) {
        bail!("nothing is deleted, since not every DNSZone can be listed; get that right, or give -n");
    }
    let zones = in_scope(session, &preview).map(|zone| &*zone.object);
    let wanted = Wanted::find(session, installation, &preview, zones).await?;
    Ok((preview, wanted))
}

pub async fn remove_owner(
    session: &Session,
    installation: Installation,
    owner: &str,
    consent: Consent,
) -> anyhow::Result<ExitCode> {
    let (preview, wanted) = look(session, &installation).await?;
    let is_dead = |writer: &Writer| writer.answers_to(owner) && !is_alive(writer, &installation, &preview);
    let (mut work, mut items, mut unread) = (Vec::new(), Vec::new(), 0);
    for (zone, mirror) in mirrors(session, &preview) {
        let mirror = mirror.map_err(warn);
        let Some((mirror, located)) = mirror.ok().zip(zone.located()) else {
            unread += 1;
            continue;
        };
        let doomed: BTreeSet<_> =
            mirror.sets().filter_map(Mark::read).map(|mark| mark.writer).filter(is_dead).collect();
        if zone.setup.observe_only && !doomed.is_empty() {
            warn(format_args!("DNSZone {} is only observed, so what {owner} has there stays.", zone.id()));
            continue;
        }
        if doomed.iter().any(|writer| is_beating(writer, zone, &mirror) == Some(true)) {
            warn(format_args!("The heartbeat of {owner} in {} has not expired, so it may still run.", zone.apex()));
        }
        let Leftovers { groups, spared } = removal(&mirror, zone.apex(), &wanted, &is_dead);
        if !spared.is_empty() {
            warn(format_args!("These are wanted or retained, so they stay: {}.", sample(&spared.iter().collect())));
            warn(format_args!("To take over the wanted ones: {}", takeover::command(zone, owner, None)));
        }
        for group in &groups {
            items.extend(group.records.iter().map(|change| format!("{}, in DNSZone {}", change.set(), zone.id())));
            items.extend(
                group.records.is_empty().then(|| format!("only the mark of {}, in DNSZone {}", group.name, zone.id())),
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
        let (_, wanted) = look(session, &installation).await?;
        for (zone, located, agreed) in &work {
            apply(located, zone.apex(), agreed, &wanted, &is_dead)
                .await
                .with_context(|| format!("DNSZone {}", zone.id()))?;
        }
        Ok(())
    };
    let heading = format!("These records of {owner} would be deleted, with their marks:");
    let code = consent.before(&heading, &items, remove).await?;
    match gap {
        Some(gap) => bail!("{gap}, so {owner} may have more records; mend that, and run this again"),
        None => Ok(code),
    }
}

/// The one place where a command writes to a provider. Reads the zone again, and removes only what is unchanged.
async fn apply(
    Located { connection, zone }: &Located,
    apex: &Name,
    agreed: &[Cleared<ChangeGroup>],
    wanted: &Wanted,
    is_dead: &impl Fn(&Writer) -> bool,
) -> anyhow::Result<()> {
    let agreed: BTreeMap<_, _> = agreed.iter().map(|group| (&group.name, &**group)).collect();
    let mirror = connection.account.read(zone).await?.sets.into_iter().collect();
    let groups = removal(&mirror, apex, wanted, is_dead).groups;
    for (done, group) in groups.iter().enumerate() {
        if agreed.get(&group.name) != Some(&&**group) {
            warn(format_args!("{} has changed since it was shown, so it stays.", group.name));
            continue;
        }
        progress(format_args!("Removing {} of {} from {apex}", done + 1, groups.len()));
        let applied = connection.account.apply(zone, group).await;
        applied.with_context(|| format!("cannot remove {}; run this again for the rest", group.name))?;
    }
    Ok(())
}
