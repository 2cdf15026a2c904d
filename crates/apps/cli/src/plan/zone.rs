//! What a plan does to a zone as a whole: its NS records, and the names that a delegation hides.

use std::collections::BTreeSet;

use zonewright_core::Found;
use zonewright_core::{Change, ChangeGroup, Mirror, Name, Rdata, RecordSet, RecordType};

use crate::preview::{Preview, PreviewZone};

/// The change to the apex's NS records that `nameServers` asks for.
pub fn name_servers(preview: &Preview, zone: &PreviewZone) -> Option<Change> {
    let wanted = zone.object.settings().ok()?.name_servers;
    let capabilities = zone
        .located()
        .filter(|_| !wanted.is_empty())?
        .connection
        .capabilities();
    let old = preview
        .mirror(zone)?
        .get(zone.apex(), &RecordType::Ns.into())?
        .clone();
    let own = old
        .values
        .iter()
        .filter(|_| capabilities.assigns_name_servers)
        .cloned();
    let values = wanted.into_iter().map(Rdata::Target).chain(own).collect();
    let new = RecordSet {
        values,
        ..old.clone()
    };
    (new != old).then_some(Change::Update { old, new })
}

/// The names that the zone is about to delegate.
pub fn new_cuts(preview: &Preview, zone: &PreviewZone, groups: &[ChangeGroup]) -> BTreeSet<Name> {
    let created =
        groups
            .iter()
            .flat_map(|group| &group.records)
            .filter_map(|change| match change {
                Change::Create(set) if set.rtype == RecordType::Ns => Some(set.name.clone()),
                _ => None,
            });
    let mirror = preview.mirror(zone).unwrap_or_default();
    let is_new_child = |child: &&PreviewZone| {
        child.object.parent_id().as_ref() == Some(zone.id())
            && !child.setup.observe_only
            && !child.setup.config.retiring
            && preview.read_error(child).is_none()
            && !mirror.has(child.apex().as_str(), RecordType::Ns)
    };
    created
        .chain(
            preview
                .zones
                .iter()
                .filter(is_new_child)
                .map(|child| child.apex().clone()),
        )
        .collect()
}

/// The zone's names at or below `cuts` that no zone of ours down there has, or is about to get.
pub fn hidden(
    preview: &Preview,
    zone: &PreviewZone,
    cuts: &BTreeSet<Name>,
    planned: &BTreeSet<(Name, Name)>,
) -> Vec<Name> {
    let mirror = preview.mirror(zone).unwrap_or_default();
    let has_it = |child: &PreviewZone, name: &Name| {
        let is_stored = preview
            .mirror(child)
            .is_some_and(|mirror| !mirror.at(name.as_str()).is_empty());
        cuts.contains(child.apex())
            && (is_stored || planned.contains(&(child.apex().clone(), name.clone())))
    };
    let mut names = below(&mirror, cuts);
    names.retain(|name| !preview.zones.iter().any(|child| has_it(child, name)));
    names.into_iter().collect()
}

/// The names with records that `cuts` keep from being asked for. Glue is no such record.
pub fn below(mirror: &Mirror, cuts: &BTreeSet<Name>) -> BTreeSet<Name> {
    let delegations = mirror.sets().filter(|set| set.rtype == RecordType::Ns);
    let servers: BTreeSet<_> = delegations
        .flat_map(|set| set.values.iter().filter_map(Rdata::target))
        .collect();
    let is_hidden = |set: &&RecordSet| {
        let is_of_the_cut = set.rtype.is_delegation()
            || set.rtype.is_of_signing()
            || (set.rtype.is_address() && servers.contains(&set.name));
        !is_of_the_cut && set.name.ancestors().any(|above| cuts.contains(above))
    };
    mirror
        .sets()
        .filter(is_hidden)
        .map(|set| set.name.clone())
        .collect()
}

/// The zone's CNAMEs and ALIASes whose target the plan takes away.
pub fn left_dangling(preview: &Preview, zone: &PreviewZone, groups: &[ChangeGroup]) -> Vec<Name> {
    let before = preview.mirror(zone).unwrap_or_default();
    let mut after = Mirror::clone(&before);
    for change in groups.iter().flat_map(|group| &group.records) {
        after.apply(change);
    }
    let lacks = |mirror: &Mirror, target: &Name| {
        matches!(
            mirror.look_up(zone.apex(), target),
            Found::Nothing | Found::Own([])
        )
    };
    let is_left = |set: &&RecordSet| {
        let mut targets = set
            .values
            .iter()
            .filter_map(Rdata::target)
            .filter(|target| target.is_within(zone.apex()));
        set.rtype.gives_addresses()
            && targets.any(|target| lacks(&after, target) && !lacks(&before, target))
    };
    let names: BTreeSet<_> = after
        .sets()
        .filter(is_left)
        .map(|set| set.name.clone())
        .collect();
    names.into_iter().collect()
}
