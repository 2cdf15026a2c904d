//! What is to be probed for an object.

use std::collections::{BTreeMap, BTreeSet};

use zonewright_core::routing::HealthCheck;
use zonewright_core::{Intent, Name, Rdata, Reason, RecordType, Values};
use zonewright_engine::Report;

/// One value of one name, and how it is checked.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Target {
    pub name: Name,
    pub value: Rdata,
    pub check: HealthCheck,
    pub owner: Owner,
    /// For a value of ours in a set that others may add to, the set's type.
    pub shared: Option<RecordType>,
}

/// Who chose a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Owner {
    Us,
    Peer,
}

/// The other owners' values in each of an object's shared sets.
pub(crate) type Peers = BTreeMap<(Name, RecordType), Values>;

/// The object's own values, at the names that some zone takes. A held name keeps those of `known`.
pub(crate) fn own<'a>(
    report: &Report,
    known: impl Iterator<Item = &'a Target>,
) -> BTreeSet<Target> {
    let Report { desired, names, .. } = report;
    let is_held = |target: &&Target| match desired.intent(&target.name) {
        Some(intent) => matches!(intent, Intent::Hold(_)),
        None => desired.hold_on_unlisted().is_some(),
    };
    let mut wanted: BTreeSet<_> = known
        .filter(|target| target.owner == Owner::Us)
        .filter(is_held)
        .cloned()
        .collect();
    for (name, intent) in &desired.intents {
        let Intent::Publish(claim) = intent else {
            continue;
        };
        for set in claim.iter() {
            let check = set
                .routing
                .as_ref()
                .and_then(|routing| routing.check.as_ref());
            let Some(check) = check.filter(|check| !check.by_provider) else {
                continue;
            };
            wanted.extend(set.values.iter().map(|value| Target {
                name: name.clone(),
                value: value.clone(),
                check: check.clone(),
                owner: Owner::Us,
                shared: set.is_shared().then_some(set.rtype),
            }));
        }
    }
    if !wanted.is_empty() {
        let taken = names
            .iter()
            .filter(|name| name.zone.is_some() && name.outcome.reason != Reason::NotAllowed);
        let taken: BTreeSet<_> = taken.map(|name| &name.name).collect();
        wanted.retain(|target| taken.contains(&target.name.to_string()));
    }
    wanted
}

/// Adds the other owners' values to `targets`, under each check of the set, and returns what
/// `look_up` gave.
pub(crate) fn add_peers(
    targets: &mut BTreeSet<Target>,
    look_up: impl Fn(&Name, RecordType) -> Values,
) -> Peers {
    let own: BTreeSet<_> = targets
        .iter()
        .map(|target| (&target.name, &target.value))
        .collect();
    let checks = targets
        .iter()
        .filter_map(|target| Some((&target.name, target.shared?, &target.check)));
    let mut peers = Peers::new();
    let mut added = Vec::new();
    for (name, rtype, check) in checks.collect::<BTreeSet<_>>() {
        let values = peers
            .entry((name.clone(), rtype))
            .or_insert_with(|| look_up(name, rtype));
        added.extend(
            values
                .iter()
                .filter(|value| !own.contains(&(name, *value)))
                .map(|value| Target {
                    name: name.clone(),
                    value: value.clone(),
                    check: check.clone(),
                    owner: Owner::Peer,
                    shared: None,
                }),
        );
    }
    targets.extend(added);
    peers
}
