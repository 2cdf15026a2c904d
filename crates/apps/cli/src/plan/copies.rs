//! What would still differ between the providers of one zone, once the plan is applied.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use zonewright_core::ownership::{MARK_LABEL, Ownership};
use zonewright_core::{ChangeGroup, Name, RecordSet, RecordType, Values, ZoneId, ZoneView};

use crate::preview::{Preview, PreviewZone};

/// One name and type that the providers do not agree on.
#[derive(Serialize)]
pub struct Difference {
    pub name: Name,
    pub r#type: RecordType,
    /// For each DNSZone, its TTL and values; `None` where it lacks the set.
    pub zones: BTreeMap<ZoneId, Option<String>>,
}

type Contents = BTreeMap<(Name, RecordType), (u32, Values)>;

/// `planned` has the changes that are due in each zone. Also returns the zones that cannot be
/// compared.
pub fn differences(
    preview: &Preview,
    zones: &[&PreviewZone],
    planned: &BTreeMap<ZoneId, Vec<ChangeGroup>>,
) -> (Vec<Difference>, Vec<ZoneId>) {
    let mut families = Vec::<Vec<&PreviewZone>>::new();
    for zone in zones {
        match families.iter_mut().find(|family| {
            family
                .iter()
                .all(|other| other.setup.config.is_copy_of(&zone.setup.config))
        }) {
            Some(family) => family.push(zone),
            None => families.push(vec![zone]),
        }
    }
    let mut found = Vec::new();
    let mut unread = Vec::new();
    for family in families.into_iter().filter(|family| family.len() > 1) {
        let mut copies = BTreeMap::new();
        for zone in family {
            match contents(
                preview,
                zone,
                planned.get(zone.id()).map_or(&[], Vec::as_slice),
            ) {
                Some(contents) => drop(copies.insert(zone.id(), contents)),
                None => unread.push(zone.id().clone()),
            }
        }
        for key in copies
            .values()
            .flat_map(Contents::keys)
            .collect::<BTreeSet<_>>()
        {
            let shown = |contents: &Contents| {
                contents
                    .get(key)
                    .map(|(ttl, values)| format!("{ttl} {values}"))
            };
            let zones: BTreeMap<_, _> = copies
                .iter()
                .map(|(id, contents)| ((*id).clone(), shown(contents)))
                .collect();
            if zones.values().collect::<BTreeSet<_>>().len() > 1 {
                found.push(Difference {
                    name: key.0.clone(),
                    r#type: key.1,
                    zones,
                });
            }
        }
    }
    (found, unread)
}

/// Without what each provider must have differently: the SOA, signatures and ownership records.
fn contents(preview: &Preview, zone: &PreviewZone, planned: &[ChangeGroup]) -> Option<Contents> {
    let mut mirror = (*preview.mirror(zone).filter(|_| !zone.is_unlistable())?).clone();
    for change in planned
        .iter()
        .flat_map(ChangeGroup::in_order)
        .filter(|_| !zone.setup.observe_only)
    {
        mirror.apply(change);
    }
    let capabilities = zonewright_core::Capabilities::basic();
    let view = ZoneView::new(&zone.setup.config, &capabilities, &mirror);
    let is_content = |set: &RecordSet| {
        set.rtype != RecordType::Soa
            && !set.rtype.is_of_signing()
            && !set.name.labels().any(|label| label == MARK_LABEL)
    };
    let mut contents = Contents::new();
    for (set, _) in mirror
        .names()
        .flat_map(|name| Ownership::of(view, name, &[]).sets())
        .filter(|(set, _)| is_content(set))
    {
        let (_, values) = contents
            .entry((set.name, set.rtype))
            .or_insert((set.ttl, Values::default()));
        *values = values.union(&set.values);
    }
    Some(contents)
}
