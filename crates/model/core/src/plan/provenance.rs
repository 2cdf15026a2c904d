//! Works out what our mark must say of a name once its plan is applied.

use std::collections::{BTreeMap, BTreeSet};

use super::resolve::{lists, select};
use super::{Contest, PlanInput, Retention};
use crate::ownership::PLAIN_TXT;
use crate::ownership::{ObjectHash, OwnValues, Owner, Provenance};
use crate::{SetKey, WantedSet, ZoneView};

pub(super) fn after(
    zone: ZoneView<'_>,
    input: &PlanInput<'_>,
    contest: &Contest<'_>,
    retention: &Retention,
) -> Provenance {
    let stored = input.ownership.provenance().cloned().unwrap_or_default();
    // An object that cannot be listed, or whose delete is braked, may come back: keep its entries.
    let awaits_objects = contest.is_held || !input.withheld.is_empty();
    let with_a_part = (0..input.claimants.len()).filter(|at| contest.won_by(*at).next().is_some());
    let objects = Some(with_a_part.count())
        .filter(|count| *count > 1)
        .unwrap_or(0);
    let held = held(
        zone,
        input,
        contest,
        if awaits_objects {
            stored.held.clone()
        } else {
            BTreeMap::new()
        },
    );
    Provenance {
        kept: if contest.is_held {
            stored.kept.clone()
        } else {
            kept(zone, input, contest, &held)
        },
        objects: if awaits_objects {
            objects.max(stored.objects)
        } else {
            objects
        },
        adopted: adopted(zone, input, contest, &stored),
        held,
        retained: if contest.is_held {
            stored.retained
        } else {
            retained(input, contest, retention)
        },
    }
}

fn adopted(
    zone: ZoneView<'_>,
    input: &PlanInput<'_>,
    contest: &Contest<'_>,
    stored: &Provenance,
) -> Option<BTreeSet<SetKey>> {
    let ownership = input.ownership;
    let could_adopt = input
        .claimants
        .iter()
        .any(|claimant| zone.config.wants_adoption(claimant.desired));
    let mut keys = match &stored.adopted {
        Some(keys) => keys.clone(),
        None if could_adopt => ownership
            .our_mark()
            .map(|mark| mark.keys.clone())
            .unwrap_or_default(),
        None => return None,
    };
    let won = contest.winners.iter().map(|winner| winner.set.key());
    keys.extend(
        won.filter(|key| ownership.record(key).is_some() && ownership.owner(key) == Owner::Nobody),
    );
    keys.extend((!contest.adopted_txt.is_empty()).then_some(PLAIN_TXT));
    Some(keys)
}

fn held(
    zone: ZoneView<'_>,
    input: &PlanInput<'_>,
    contest: &Contest<'_>,
    mut held: BTreeMap<ObjectHash, u64>,
) -> BTreeMap<ObjectHash, u64> {
    let can_run_out = zone.rules().policy().may_delete() && zone.rules().keeps_notes();
    if !can_run_out || contest.stored.is_empty() {
        return BTreeMap::new();
    }
    for (claimant, entry) in input.claimants.iter().zip(&contest.entries) {
        let keeps_something = !entry.sets.is_empty() || (contest.is_held && entry.in_holding_party);
        let object = || ObjectHash::of(&claimant.desired.object);
        match claimant.held_since.filter(|_| keeps_something) {
            Some(since) => held.insert(object(), since),
            None if held.is_empty() => None,
            None => held.remove(&object()),
        };
    }
    held
}

/// The values of each hold on a name that several objects share. After a restart they could not be
/// told from the old values of a neighbour whose address has changed meanwhile.
fn kept(
    zone: ZoneView<'_>,
    input: &PlanInput<'_>,
    contest: &Contest<'_>,
    held: &BTreeMap<ObjectHash, u64>,
) -> BTreeMap<ObjectHash, OwnValues> {
    let holds = contest.entries[..input.claimants.len()]
        .iter()
        .filter(|entry| !entry.publishes() && !entry.sets.is_empty());
    let is_alone = contest
        .winners
        .iter()
        .flat_map(|winner| &winner.entries)
        .collect::<BTreeSet<_>>()
        .len()
        < 2;
    let holds = holds
        .filter(|_| !is_alone)
        .map(|entry| (ObjectHash::of(entry.object()), hashes(&entry.sets)));
    // Beside ExternalDNS's ownership records, there is a mark only for a hold that can run out.
    holds
        .filter(|(object, _)| zone.rules().writes_marks() || held.contains_key(object))
        .collect()
}

pub(super) fn hashes(sets: &[WantedSet]) -> OwnValues {
    OwnValues::Hashes(
        sets.iter()
            .flat_map(|set| {
                set.values
                    .iter()
                    .map(|value| OwnValues::hash(set.rtype, value))
            })
            .collect(),
    )
}

fn retained(
    input: &PlanInput<'_>,
    contest: &Contest<'_>,
    retention: &Retention,
) -> BTreeMap<ObjectHash, OwnValues> {
    let waiting = |own: &[WantedSet]| select(input.withheld, |key, value| lists(own, key, value));
    let mut sets = retention.left.clone();
    sets.extend(
        retention
            .refused
            .iter()
            .map(|(object, own)| (object.clone(), waiting(own))),
    );
    for (at, claimant) in input
        .claimants
        .iter()
        .enumerate()
        .filter(|(_, claimant)| claimant.desired.retain)
    {
        let own = contest
            .won_by(at)
            .cloned()
            .chain(waiting(claimant.last.as_deref().unwrap_or_default()));
        sets.insert(ObjectHash::of(&claimant.desired.object), own.collect());
    }
    sets.retain(|_, sets| !sets.is_empty());
    let describe = |sets: &[WantedSet]| {
        // Values that are about to go count too: without transactions the mark is written first.
        let all: Vec<_> = contest
            .winners
            .iter()
            .map(|winner| &winner.set)
            .chain(&contest.stored)
            .cloned()
            .collect();
        if select(&all, |key, value| !lists(sets, key, value)).is_empty() {
            OwnValues::All
        } else {
            hashes(sets)
        }
    };
    sets.into_iter()
        .map(|(object, sets)| (object, describe(&sets)))
        .collect()
}
