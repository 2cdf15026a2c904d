//! Writes ExternalDNS's ownership records.

use super::read::is_ambiguous;
use super::{Labels, TxtRegistry};
use crate::ownership::{Form, Holder, Owner, OwnershipRecord};
use crate::plan::{Authors, GroupDraft, PlanInput, Winner, writes_blindly};
use crate::{Name, Rdata, RecordType, SetKey, ZoneView};

/// Writes ExternalDNS's ownership record for `winner` if one is due. Returns whether that format
/// proves the set ours.
pub(super) fn write_txt(
    zone: ZoneView<'_>,
    registry: &TxtRegistry,
    input: &PlanInput<'_>,
    authors: &Authors<'_>,
    winner: &Winner,
    is_marked: bool,
    draft: &mut GroupDraft<'_>,
) -> bool {
    let key = winner.set.key();
    let ownership = input.ownership;
    let txt_key = SetKey {
        rtype: RecordType::Txt,
        set_id: key.set_id.clone(),
    };
    let proves = |record: &OwnershipRecord| {
        !matches!(record.form, Form::Mark(_)) && !record.ambiguous && record.covers.contains(&key)
    };
    let is_proven = ownership.our_ownership_records().any(proves);
    let Some(at) = registry
        .txt_name(input.name, Some(key.rtype))
        .filter(|at| can_store(zone, at))
    else {
        return is_proven;
    };
    let stored = ownership
        .ownership_records
        .iter()
        .find(|record| record.at == at && record.key == txt_key);
    let is_occupied =
        zone.mirror.at(at.as_str()).iter().any(|set| {
            set.rtype == RecordType::Cname || (set.has_key(&txt_key) && stored.is_none())
        });
    if is_occupied || stored.is_some_and(|record| matches!(record.owner, Owner::Other(_))) {
        return is_proven;
    }
    // Where zones are unknown, the record of an apex may be dropped in silence: then the mark
    // counts, and it is not retried.
    let may_be_dropped = zone.config.apex.is_root() && !at.is_within(&zone.home_of(input.name));
    let is_changing = draft.changes_record(&key);
    if stored.is_none()
        && may_be_dropped
        && ((is_marked && !is_changing) || !lists_zone_above(zone, input.name))
    {
        return false;
    }

    let earlier = match ownership
        .ownership_record(&key)
        .and_then(|record| record.holder.as_ref())
    {
        Some(Holder::Resource(label)) => Some(label.clone()),
        _ => None,
    };
    let resource = match authors.of(winner).next() {
        Some(object) if input.withheld.iter().all(|set| set.key() != key) => {
            object.resource_label().filter(|_| !winner.set.pooled)
        }
        _ => earlier,
    };
    let labels = Labels::new(&zone.config.writer.owner, resource, &winner.set.labels);
    let kept = stored
        .filter(|record| matches!(&record.form, Form::Typed(own) if *own == labels))
        .map(|record| record.value.clone());
    let record = ownership.record(&key);
    // A routing policy applies to the ownership record too.
    let is_rerouted = key.set_id.is_some()
        && record.is_some_and(|record| record.properties != winner.set.properties);
    let is_outdated = is_changing && (kept.is_none() || is_rerouted);
    let is_due = stored.is_none_or(|record| record.owner != Owner::Ours)
        || is_outdated
        || writes_blindly(zone, &key, draft);
    if is_due {
        let Some(value) = kept.or_else(|| registry.write(&labels, &at)) else {
            return is_proven;
        };
        let old: Vec<Rdata> = stored
            .map(|record| record.value.clone())
            .into_iter()
            .collect();
        draft.put_ownership(&at, &txt_key, &old, value, winner.set.properties.clone());
    }
    (stored.is_some() || !may_be_dropped) && !is_ambiguous(zone, registry, input.name, &at)
}

/// Whether a provider that does not tell its zones shows records beside `name`, and so has a zone
/// above it.
fn lists_zone_above(zone: ZoneView<'_>, name: &Name) -> bool {
    let above = name.parent().filter(|parent| parent.labels().count() >= 2);
    !zone.mirror.has(name.as_str(), RecordType::Soa)
        && above.is_some_and(|above| {
            zone.mirror
                .names()
                .any(|other| other.is_within(&above) && !other.is_within(name))
        })
}

fn can_store(zone: ZoneView<'_>, at: &Name) -> bool {
    let is_storable = zone.capabilities.star_inside_label
        || Name::parse(at.as_str()).is_ok_and(|name| !name.is_wildcard());
    at.fits() && at.is_within(&zone.config.apex) && is_storable
}
