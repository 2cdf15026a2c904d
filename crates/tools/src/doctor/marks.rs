//! Ownership marks that have outlived their records or their owner.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, bail};
use zonewright_core::ownership::{Beat, BrakeMark, Mark, Writer};
use zonewright_core::{Change, ChangeGroup, Mirror, Name, RecordType, SetKey};
use zonewright_operator::survey::Located;
use zonewright_page::counted;

use super::zones::in_scope;
use super::{Check, Consent, Finding};
use crate::installation::Installation;
use crate::preview::{Overlay, Preview, Zone};
use crate::session::Session;
use crate::terminal::{progress, warn};

/// The zones at providers, each with what it holds or why that is not known.
fn mirrors<'a>(
    session: &'a Session,
    preview: &'a Preview,
) -> impl Iterator<Item = (&'a Zone, Result<Arc<Mirror>, String>)> {
    in_scope(session, preview).filter_map(|zone| match preview.trouble(zone) {
        Some(trouble) => {
            Some((zone, Err(format!("DNSZone {} cannot be read from here: {}", zone.id(), trouble.message))))
        }
        None => zone.located().and(preview.mirror(zone)).map(|mirror| (zone, Ok(mirror))),
    })
}

/// Whether some DNSZone of this installation writes as `writer`, or may.
fn is_alive(writer: &Writer, installation: &Installation, preview: &Preview) -> bool {
    let is_unseen = !preview.sees_every_zone && *writer.owner == installation.settings.owner;
    is_unseen || preview.zones.iter().any(|zone| zone.setup.config.writer == *writer)
}

/// What the operator has found of another writer's heartbeat, which it watches only where the two share a name.
fn is_beating(writer: &Writer, zone: &Zone, mirror: &Mirror) -> Option<bool> {
    if zone.object.status.as_ref()?.expired_owners.iter().any(|owner| *owner == *writer.owner) {
        return Some(false);
    }
    Beat::read(mirror.get(&writer.note_name(Beat::TOPIC, zone.apex())?, &RecordType::Txt.into())?)?.expiry?;
    let is_ours_too = |name: &Name| mirror.marks_on(name).any(|(_, mark)| mark.writer == zone.setup.config.writer);
    mirror.sets().filter_map(Mark::read).any(|mark| mark.writer == *writer && is_ours_too(&mark.name)).then_some(true)
}

pub fn check(session: &Session, installation: &Installation, preview: &Preview) -> Vec<Finding> {
    let (mut check, mut total) = (Check::new("Marks"), 0);
    for (zone, mirror) in mirrors(session, preview) {
        let Ok(mirror) = mirror.map_err(|why| check.unchecked(why)) else { continue };
        let mut by_writer = BTreeMap::<_, Vec<_>>::new();
        mirror
            .sets()
            .filter_map(Mark::read)
            .for_each(|mark| by_writer.entry(mark.writer.clone()).or_default().push(mark));
        for (writer, marks) in by_writer {
            total += marks.len();
            let is_bare = |mark: &&Mark| mirror.at(mark.name.as_str()).is_empty();
            let bare: BTreeSet<_> = marks.iter().filter(is_bare).map(|mark| &mark.name).collect();
            let (apex, owner, names) = (zone.apex(), &writer.owner, counted(marks.len(), "name"));
            let remove = format!("zonewright doctor --remove-owner {owner}");
            if is_alive(&writer, installation, preview) {
                if !bare.is_empty() && writer == zone.setup.config.writer {
                    let fix = "the operator mends this by itself; if it lasts, `zonewright explain` the name";
                    check.warning(format_args!("{apex}: our marks have no records: {}", sample(&bare)), fix);
                }
            } else if **owner == installation.settings.owner {
                let fix = format!("add {owner} to takeOverFrom to keep those that are wanted, or: {remove}");
                check.warning(format_args!("{apex}: a DNSZone that is gone owns {names}"), fix);
            } else {
                let bare =
                    if bare.is_empty() { String::new() } else { format!(", without records at {}", sample(&bare)) };
                match is_beating(&writer, zone, &mirror) {
                    Some(true) if bare.is_empty() => {}
                    Some(false) => check.problem(
                        format_args!("{apex}: the heartbeat of {owner}, which has {names}, has expired"),
                        format!("bring that installation back; if it is gone for good: {remove}"),
                    ),
                    _ => check.warning(
                        format_args!("{apex}: another owner, {owner}, has {names}{bare}"),
                        format!("none if that installation still runs; otherwise: {remove}"),
                    ),
                }
            }
        }
    }
    check.or(format_args!("{}, each with its records and its owner", counted(total, "mark")))
}

fn sample(names: &BTreeSet<&Name>) -> String {
    const SHOWN: usize = 5;
    let more = (names.len() > SHOWN).then(|| format!("and {} more", names.len() - SHOWN));
    names.iter().take(SHOWN).map(ToString::to_string).chain(more).collect::<Vec<_>>().join(", ")
}

/// Removes each dead mark, and the sets that no other mark covers.
fn removals(mirror: &Mirror, apex: &Name, is_dead: &impl Fn(&Writer) -> bool) -> Vec<ChangeGroup> {
    let marks = mirror.sets().filter_map(Mark::read).filter(|mark| is_dead(&mark.writer) && mark.name.is_within(apex));
    let (names, writers): (BTreeSet<_>, BTreeSet<_>) = marks.map(|mark| (mark.name, mark.writer)).unzip();
    let of_name = |name: Name| {
        let (dead, living): (Vec<_>, Vec<_>) = mirror.marks_on(&name).partition(|(_, mark)| is_dead(&mark.writer));
        let covers = |marks: &[(_, Mark)], key: &SetKey| marks.iter().any(|(_, mark)| mark.keys.contains(key));
        let sets =
            mirror.at(name.as_str()).iter().filter(|set| covers(&dead, &set.key()) && !covers(&living, &set.key()));
        let unmark = dead.iter().map(|(set, _)| Change::Delete((*set).clone())).collect();
        ChangeGroup { unmark, ..ChangeGroup::new(name.clone(), sets.cloned().map(Change::Delete).collect()) }
    };
    let notes =
        writers.iter().flat_map(|writer| [Beat::TOPIC, BrakeMark::TOPIC].map(|topic| writer.note_name(topic, apex)));
    let notes = notes.flatten().filter_map(|name| {
        let note = mirror.get(&name, &RecordType::Txt.into())?.clone();
        Some(ChangeGroup::new(name, vec![Change::Delete(note)]))
    });
    names.into_iter().map(of_name).chain(notes).collect()
}

pub async fn remove_owner(
    session: &Session,
    installation: Installation,
    owner: &str,
    consent: Consent,
) -> anyhow::Result<ExitCode> {
    let preview = Preview::take(session, &installation, &Overlay::default(), None).await?;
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
        if doomed.iter().any(|writer| is_beating(writer, zone, &mirror) == Some(true)) {
            warn(format_args!("The heartbeat of {owner} in {} has not expired, so it may still run.", zone.apex()));
        }
        let groups = removals(&mirror, zone.apex(), &is_dead);
        for group in &groups {
            items.extend(group.records.iter().map(|change| format!("{}, in DNSZone {}", change.set(), zone.id())));
            items.extend(
                group.records.is_empty().then(|| format!("only the mark of {}, in DNSZone {}", group.name, zone.id())),
            );
        }
        work.extend((!groups.is_empty()).then_some((zone, located, groups)));
    }
    let lists_all_in_scope = preview.sees_every_zone || (session.namespace.is_some() && !preview.zones.is_empty());
    let gap = match unread {
        0 => (!lists_all_in_scope).then(|| "not every DNSZone can be listed".to_owned()),
        _ => Some(format!("{} could not be read", counted(unread, "zone"))),
    };
    if let Some(gap) = gap.as_ref().filter(|_| items.is_empty()) {
        bail!("nothing of {owner} was found, but {gap}");
    }
    let remove = async || {
        for (zone, located, agreed) in &work {
            apply(located, zone.apex(), agreed, &is_dead).await.with_context(|| format!("DNSZone {}", zone.id()))?;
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

/// Reads the zone again first, since the question may have been open for long, and removes only what is unchanged.
async fn apply(
    Located { connection, zone }: &Located,
    apex: &Name,
    agreed: &[ChangeGroup],
    is_dead: &impl Fn(&Writer) -> bool,
) -> anyhow::Result<()> {
    let agreed: BTreeMap<_, _> = agreed.iter().map(|group| (&group.name, group)).collect();
    let mirror = connection.call(connection.provider().read(zone)).await?.sets.into_iter().collect();
    let groups = removals(&mirror, apex, is_dead);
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
