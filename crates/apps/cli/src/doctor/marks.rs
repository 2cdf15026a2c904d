//! Ownership marks that have outlived their records or their owner.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use zonewright_core::ownership::{HeartbeatRecord, Mark, Writer};
use zonewright_core::{Mirror, Name, RecordType};
use zonewright_status::counted;

use super::zones::in_scope;
use super::{Check, Finding, takeover};
use crate::cluster::ClusterClient;
use crate::installation::Installation;
use crate::preview::{Preview, PreviewZone};

/// The zones at providers, each with what it holds or why that is not known.
pub fn mirrors<'a>(
    cluster: &'a ClusterClient,
    preview: &'a Preview,
) -> impl Iterator<Item = (&'a PreviewZone, Result<Arc<Mirror>, String>)> {
    in_scope(cluster, preview).filter_map(|zone| match preview.read_error(zone) {
        Some(error) => Some((
            zone,
            Err(format!(
                "DNSZone {} cannot be read from here: {}",
                zone.id(),
                error.message
            )),
        )),
        None if zone.is_unlistable() => Some((
            zone,
            Err(format!(
                "the provider of DNSZone {} cannot list it; allow zone transfers",
                zone.id()
            )),
        )),
        None => zone
            .located()
            .and(preview.mirror(zone))
            .map(|mirror| (zone, Ok(mirror))),
    })
}

/// Whether some DNSZone of this installation writes as `writer`, or may.
pub fn is_alive(writer: &Writer, installation: &Installation, preview: &Preview) -> bool {
    let is_unseen = !preview.sees_every_zone && *writer.owner == installation.settings.owner;
    is_unseen
        || preview
            .zones
            .iter()
            .any(|zone| zone.setup.config.writer == *writer)
}

/// What the operator has found of another writer's heartbeat, which it watches only where the two
/// share a name.
pub fn has_live_heartbeat(writer: &Writer, zone: &PreviewZone, mirror: &Mirror) -> Option<bool> {
    if zone
        .object
        .status
        .as_ref()?
        .expired_owners
        .iter()
        .any(|owner| *owner == *writer.owner)
    {
        return Some(false);
    }
    HeartbeatRecord::read(mirror.get(
        &writer.note_name(HeartbeatRecord::TOPIC, zone.apex())?,
        &RecordType::Txt.into(),
    )?)?
    .expiry?;
    let is_ours_too = |name: &Name| {
        mirror
            .marks_on(name)
            .any(|(_, mark)| mark.writer == zone.setup.config.writer)
    };
    mirror
        .sets()
        .filter_map(Mark::read)
        .any(|mark| mark.writer == *writer && is_ours_too(&mark.name))
        .then_some(true)
}

pub fn check(
    cluster: &ClusterClient,
    installation: &Installation,
    preview: &Preview,
) -> Vec<Finding> {
    let mut check = Check::new("Marks");
    let mut total = 0;
    let reports = preview.engine.reports();
    for (zone, mirror) in mirrors(cluster, preview) {
        let wanted = takeover::wanted_of_others(preview, &reports, zone);
        for (takeover::PreviousOwner { owner, txt_prefix }, names) in &wanted {
            let count = counted(names.len(), "wanted name");
            let names = sample(&names.iter().collect());
            let command = takeover::command(zone, owner, txt_prefix.as_deref());
            check.problem(
                format_args!(
                    "{}: another owner, {owner}, has {count}: {names}",
                    zone.apex()
                ),
                format_args!(
                    "if that is this cluster before a rebuild, or no longer runs, take them over: \
                     {command}"
                ),
            );
        }
        let mirror = match mirror {
            Ok(mirror) => mirror,
            Err(why) => {
                check.unchecked(why);
                continue;
            }
        };
        let is_asked = reports
            .iter()
            .flat_map(|report| &report.names)
            .any(|name| name.zone.as_ref() == Some(zone.id()));
        let mut by_writer = BTreeMap::<_, Vec<_>>::new();
        for mark in mirror.sets().filter_map(Mark::read) {
            by_writer.entry(mark.writer.clone()).or_default().push(mark);
        }
        for (writer, marks) in by_writer {
            total += marks.len();
            let is_bare = |mark: &&Mark| mirror.at(mark.name.as_str()).is_empty();
            let bare: BTreeSet<_> = marks
                .iter()
                .filter(is_bare)
                .map(|mark| &mark.name)
                .collect();
            let apex = zone.apex();
            let owner = &writer.owner;
            let names = counted(marks.len(), "name");
            let remove = format!("zonewright doctor --remove-owner {owner}");
            if is_alive(&writer, installation, preview) {
                if !bare.is_empty() && writer == zone.setup.config.writer {
                    let fix = "the operator mends this by itself; if it lasts, `zonewright \
                               explain` the name";
                    check.warning(
                        format_args!("{apex}: our marks have no records: {}", sample(&bare)),
                        fix,
                    );
                }
            } else if wanted.keys().any(|other| *other.owner == **owner) {
                // What is left after the takeover shows next time.
            } else if !is_asked {
                // After a rebuild the DNSZones may be back before the objects, so that nothing
                // seems wanted.
                let command = takeover::command(zone, owner, None);
                check.warning(
                    format_args!(
                        "{apex}: {owner} has {names}, and nothing asks this DNSZone for any name"
                    ),
                    format_args!(
                        "if they are this cluster's, apply their objects and take them over: \
                         {command}"
                    ),
                );
            } else if **owner == installation.settings.owner {
                let fix = format!(
                    "apply the objects of those that are to stay; to delete the rest: {remove}"
                );
                check.warning(
                    format_args!("{apex}: a DNSZone that is gone owns {names}"),
                    fix,
                );
            } else {
                let bare = if bare.is_empty() {
                    String::new()
                } else {
                    format!(", without records at {}", sample(&bare))
                };
                match has_live_heartbeat(&writer, zone, &mirror) {
                    Some(true) if bare.is_empty() => {}
                    Some(false) => check.problem(
                        format_args!(
                            "{apex}: the heartbeat of {owner}, which has {names}, has expired"
                        ),
                        format!("bring that installation back; if it is gone for good: {remove}"),
                    ),
                    _ => check.warning(
                        format_args!("{apex}: another owner, {owner}, has {names}{bare}"),
                        format!(
                            "none if that installation still runs; otherwise, to delete those \
                             that nothing asks for: {remove}"
                        ),
                    ),
                }
            }
        }
    }
    check.or(format_args!(
        "{}, each with its records and its owner",
        counted(total, "mark")
    ))
}

pub fn sample(names: &BTreeSet<&Name>) -> String {
    const SHOWN: usize = 5;
    let more = (names.len() > SHOWN).then(|| format!("and {} more", names.len() - SHOWN));
    names
        .iter()
        .take(SHOWN)
        .map(ToString::to_string)
        .chain(more)
        .collect::<Vec<_>>()
        .join(", ")
}
