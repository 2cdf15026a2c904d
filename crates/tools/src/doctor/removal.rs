//! `--remove-owner`: deletes what a dead owner has left, but for what is wanted or retained.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use anyhow::{Context, bail};
use zonewright_core::ownership::{Beat, BrakeMark, Mark, Writer};
use zonewright_core::{Change, ChangeGroup, Mirror, Name, RecordSet, RecordType, SetKey};
use zonewright_operator::survey::Located;
use zonewright_page::counted;

use super::marks::{is_alive, is_beating, mirrors, sample};
use super::zones::in_scope;
use super::{Consent, takeover};
use crate::installation::Installation;
use crate::preview::{Overlay, Preview};
use crate::session::Session;
use crate::terminal::{progress, warn};
use crate::wanted::Wanted;

/// What becomes of a dead owner's names in one zone.
#[derive(Default)]
struct Removal {
    groups: Vec<ChangeGroup>,
    /// These keep their marks too, without which they could not be taken over.
    spared: BTreeSet<Name>,
}

/// Removes each dead mark, and the sets that no other mark covers.
fn removal(mirror: &Mirror, apex: &Name, wanted: &Wanted, is_dead: &impl Fn(&Writer) -> bool) -> Removal {
    let marks = mirror.sets().filter_map(Mark::read).filter(|mark| is_dead(&mark.writer) && mark.name.is_within(apex));
    let (names, writers): (BTreeSet<_>, BTreeSet<_>) = marks.map(|mark| (mark.name, mark.writer)).unzip();
    let (mut removal, name_servers) = (Removal::default(), wanted.name_servers(mirror));
    for name in names {
        let (dead, living): (Vec<_>, Vec<_>) = mirror.marks_on(&name).partition(|(_, mark)| is_dead(&mark.writer));
        let covers = |marks: &[(_, Mark)], key: &SetKey| marks.iter().any(|(_, mark)| mark.keys.contains(key));
        let sets =
            mirror.at(name.as_str()).iter().filter(|set| covers(&dead, &set.key()) && !covers(&living, &set.key()));
        let stays = |set: &RecordSet| {
            let keeps = |mark: &Mark| {
                !mark.provenance.retained.is_empty() || wanted.includes(&name, set.rtype, mark.holder.as_ref())
            };
            name_servers.contains(&name) || dead.iter().any(|(_, mark)| keeps(mark))
        };
        if sets.clone().any(stays) {
            removal.spared.insert(name);
            continue;
        }
        let unmark = dead.iter().map(|(set, _)| Change::Delete((*set).clone())).collect();
        let records = sets.cloned().map(Change::Delete).collect();
        removal.groups.push(ChangeGroup { unmark, ..ChangeGroup::new(name.clone(), records) });
    }
    let notes =
        writers.iter().flat_map(|writer| [Beat::TOPIC, BrakeMark::TOPIC].map(|topic| writer.note_name(topic, apex)));
    removal.groups.extend(notes.flatten().filter_map(|name| {
        let note = mirror.get(&name, &RecordType::Txt.into())?.clone();
        Some(ChangeGroup::new(name, vec![Change::Delete(note)]))
    }));
    removal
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
        let Removal { groups, spared } = removal(&mirror, zone.apex(), &wanted, &is_dead);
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
    agreed: &[ChangeGroup],
    wanted: &Wanted,
    is_dead: &impl Fn(&Writer) -> bool,
) -> anyhow::Result<()> {
    let agreed: BTreeMap<_, _> = agreed.iter().map(|group| (&group.name, group)).collect();
    let mirror = connection.call(connection.provider().read(zone)).await?.sets.into_iter().collect();
    let groups = removal(&mirror, apex, wanted, is_dead).groups;
    for (done, group) in groups.iter().enumerate() {
        if agreed.get(&group.name) != Some(&group) {
            warn(format_args!("{} has changed since it was shown, so it stays.", group.name));
            continue;
        }
        progress(format_args!("Removing {} of {} from {apex}", done + 1, groups.len()));
        let applied = connection.call(connection.provider().apply(zone, std::slice::from_ref(group), None)).await;
        applied.with_context(|| format!("cannot remove {}; run this again for the rest", group.name))?;
    }
    Ok(())
}
