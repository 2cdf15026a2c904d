//! Works out what our mark must say of a name once its plan is applied.

use std::collections::{BTreeMap, BTreeSet};

use super::resolve::{lists, select};
use super::{Contest, PlanInput, Retention};
use crate::ownership::{ObjectHash, OwnValues, Owner, Provenance};
use crate::{Policy, SetKey, WantedSet, ZoneView};

pub(super) fn after(
    zone: ZoneView<'_>,
    case: &PlanInput<'_>,
    contest: &Contest<'_>,
    retention: &Retention,
) -> Provenance {
    let stored = case.tenure.provenance().cloned().unwrap_or_default();
    // Objects that are away may come back, and what the mark says of them must be there when they do.
    let awaits_objects = contest.is_held || !case.withheld.is_empty();
    let with_a_part = (0..case.claimants.len()).filter(|at| contest.won_by(*at).next().is_some());
    let objects = Some(with_a_part.count()).filter(|count| *count > 1).unwrap_or(0);
    let held = held(zone, case, contest, if awaits_objects { stored.held.clone() } else { BTreeMap::new() });
    Provenance {
        kept: if contest.is_held { stored.kept.clone() } else { kept(zone, case, contest, &held) },
        objects: if awaits_objects { objects.max(stored.objects) } else { objects },
        adopted: adopted(zone, case, contest, &stored),
        held,
        retained: if contest.is_held { stored.retained } else { retained(case, contest, retention) },
    }
}

fn adopted(
    zone: ZoneView<'_>,
    case: &PlanInput<'_>,
    contest: &Contest<'_>,
    stored: &Provenance,
) -> Option<BTreeSet<SetKey>> {
    let tenure = case.tenure;
    let could_adopt = case.claimants.iter().any(|claimant| zone.config.wants_adoption(claimant.request));
    let mut keys = match &stored.adopted {
        Some(keys) => keys.clone(),
        None if could_adopt => tenure.our_mark().map(|mark| mark.keys.clone()).unwrap_or_default(),
        None => return None,
    };
    let won = contest.winners.iter().map(|winner| winner.set.key());
    keys.extend(won.filter(|key| tenure.record(key).is_some() && tenure.title(key) == Owner::Nobody));
    Some(keys)
}

fn held(
    zone: ZoneView<'_>,
    case: &PlanInput<'_>,
    contest: &Contest<'_>,
    mut held: BTreeMap<ObjectHash, u64>,
) -> BTreeMap<ObjectHash, u64> {
    let can_run_out = zone.external_dns().is_none_or(|rules| rules.policy == Policy::Sync && rules.registry.is_some());
    if !can_run_out || contest.stored.is_empty() {
        return BTreeMap::new();
    }
    for (claimant, entry) in case.claimants.iter().zip(&contest.entries) {
        let keeps_something = !entry.sets.is_empty() || (contest.is_held && entry.in_holding_party);
        let object = || ObjectHash::of(&claimant.request.object);
        match claimant.held_since.filter(|_| keeps_something) {
            Some(since) => held.insert(object(), since),
            None if held.is_empty() => None,
            None => held.remove(&object()),
        };
    }
    held
}

/// Without this, a restart could not tell a hold's values from the old ones of a neighbour that has changed meanwhile.
fn kept(
    zone: ZoneView<'_>,
    case: &PlanInput<'_>,
    contest: &Contest<'_>,
    held: &BTreeMap<ObjectHash, u64>,
) -> BTreeMap<ObjectHash, OwnValues> {
    let holds =
        contest.entries[..case.claimants.len()].iter().filter(|entry| !entry.publishes() && !entry.sets.is_empty());
    let is_alone = contest.winners.iter().flat_map(|winner| &winner.entries).collect::<BTreeSet<_>>().len() < 2;
    let holds = holds.filter(|_| !is_alone).map(|entry| (ObjectHash::of(entry.object()), hashes(&entry.sets)));
    // Beside ExternalDNS's ownership records, there is a mark only for a hold that can run out.
    holds.filter(|(object, _)| zone.external_dns().is_none() || held.contains_key(object)).collect()
}

fn hashes(sets: &[WantedSet]) -> OwnValues {
    OwnValues::Hashes(
        sets.iter().flat_map(|set| set.values.iter().map(|value| OwnValues::hash(set.rtype, value))).collect(),
    )
}

fn retained(case: &PlanInput<'_>, contest: &Contest<'_>, retention: &Retention) -> BTreeMap<ObjectHash, OwnValues> {
    let waiting = |own: &[WantedSet]| select(case.withheld, |key, value| lists(own, key, value));
    let mut sets = retention.left.clone();
    sets.extend(retention.refused.iter().map(|(object, own)| (object.clone(), waiting(own))));
    for (at, claimant) in case.claimants.iter().enumerate().filter(|(_, claimant)| claimant.request.retain) {
        let own = contest.won_by(at).cloned().chain(waiting(claimant.last.as_deref().unwrap_or_default()));
        sets.insert(ObjectHash::of(&claimant.request.object), own.collect());
    }
    sets.retain(|_, sets| !sets.is_empty());
    let describe = |sets: &[WantedSet]| {
        // Values that are about to go count too: without transactions the mark is written first.
        let all: Vec<_> = contest.winners.iter().map(|winner| &winner.set).chain(&contest.stored).cloned().collect();
        if select(&all, |key, value| !lists(sets, key, value)).is_empty() { OwnValues::All } else { hashes(sets) }
    };
    sets.into_iter().map(|(object, sets)| (object, describe(&sets))).collect()
}
