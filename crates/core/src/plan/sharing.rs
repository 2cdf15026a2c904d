//! Plans the sets that have routing: our shares go into our mark, and the set is what all shares add up to.
//!
//! Without compare-and-swap, two owners that leave at once would each hand the set to the other. So an owner leaves in
//! two steps. It first empties its share and rewrites the set; it removes its mark only when, read afresh, the set
//! needs no change. Whoever wrote the set last therefore still has a mark, and finishes the job.

use super::Case;
use super::draft::Draft;
use super::resolve::{Entry, Winner};
use crate::routing::{Branch, Liveness, Share, Steering, combine};
use crate::{Outcome, Rdata, Reason, RecordSet, RecordType, WantedSet, ZoneView};

/// Drafts the winner's set, and returns our shares of it.
pub(super) fn publish(
    zone: ZoneView<'_>,
    case: &Case<'_>,
    winner: &Winner,
    entries: &mut [Entry<'_>],
    draft: &mut Draft<'_>,
) -> Vec<Share> {
    let rtype = winner.set.rtype;
    if let Some(outcome) = misfit(zone, case, winner, entries) {
        winner.lose(entries, &outcome);
        return case.tenure.our_shares().filter(|share| share.rtype == rtype).cloned().collect();
    }
    let (shares, peers) = (shares_of(zone, case, winner, entries), case.tenure.peer_shares(rtype));
    let is_rival = |other: &Share| {
        let mut equals = shares
            .iter()
            .filter(|own| (&own.branch.geo, own.branch.priority) == (&other.branch.geo, other.branch.priority));
        equals.any(|own| own.branch.weight.or(other.branch.weight).is_none() && own.branch.values > other.branch.values)
    };
    if let Some((writer, _)) =
        peers.iter().find(|(_, other)| rtype.is_singular() && !other.branch.values.is_empty() && is_rival(other))
    {
        let message = format!(
            "a {rtype} has one value, and that of owner {:?} serves; give each a weight or a priority",
            writer.owner
        );
        winner.lose(entries, &Outcome::new(Reason::Conflict, message));
    }
    write(zone, case, rtype, &shares, Some(&winner.set), draft);
    shares
}

/// Why the provider cannot steer between the winner's shares and those of the other owners.
pub(super) fn misfit(zone: ZoneView<'_>, case: &Case<'_>, winner: &Winner, entries: &[Entry<'_>]) -> Option<Outcome> {
    winner.set.routing.as_ref()?;
    let (shares, peers) = (shares_of(zone, case, winner, entries), case.tenure.peer_shares(winner.set.rtype));
    let branches = shares.iter().chain(peers.iter().map(|(_, share)| *share)).map(|share| &share.branch);
    let what = zone.capabilities.steering.lacks(branches)?;
    let message = format!("together with the other shares this needs {what}, which the zone's provider lacks");
    Some(Outcome::new(Reason::Unsupported, message))
}

fn shares_of(zone: ZoneView<'_>, case: &Case<'_>, winner: &Winner, entries: &[Entry<'_>]) -> Vec<Share> {
    let is_part = |set: &&WantedSet| set.rtype == winner.set.rtype && set.is_shared() == winner.set.is_shared();
    let mut shares = Vec::new();
    for entry in winner.entries.iter().map(|at| &entries[*at]) {
        shares.extend(entry.sets.iter().filter(is_part).map(|set| share_of(zone, case, entry, set)));
    }
    shares.sort();
    shares.dedup();
    shares
}

/// Drafts our leaving of a set that others share. Returns the share that our mark keeps until the next step.
pub(super) fn leave(zone: ZoneView<'_>, case: &Case<'_>, rtype: RecordType, draft: &mut Draft<'_>) -> Option<Share> {
    let has_values = case.tenure.our_shares().any(|share| share.rtype == rtype && !share.branch.values.is_empty());
    write(zone, case, rtype, &[], None, draft);
    (has_values || draft.changes_record(&rtype.into())).then(|| Share::leaving(rtype))
}

fn share_of(zone: ZoneView<'_>, case: &Case<'_>, entry: &Entry<'_>, set: &WantedSet) -> Share {
    let routing = set.routing.as_deref().cloned().unwrap_or_default();
    let stored = |value: &Rdata| case.tenure.our_shares().find(|share| share.branch.values.contains(value));
    let is_checked = routing.check.as_ref().is_some_and(|check| !check.by_provider) || !entry.publishes();
    let is_down = |value: &&Rdata| match entry.health.and_then(|health| health.get(value)) {
        Some(is_healthy) => !is_healthy,
        None => stored(value).is_some_and(|share| share.down.contains(value)),
    };
    let watch = match &routing.check {
        Some(check) => check.by_provider.then(|| check.watch(case.name)),
        None => set
            .values
            .first()
            .filter(|_| !entry.publishes())
            .and_then(stored)
            .and_then(|share| share.branch.watch.clone()),
    };
    Share {
        rtype: set.rtype,
        is_shared: routing.is_shared(),
        ttl: set.ttl.unwrap_or(zone.default_ttl()),
        down: set.values.iter().filter(|_| is_checked).filter(is_down).cloned().collect(),
        branch: Branch {
            geo: routing.geo,
            priority: routing.priority,
            weight: routing.weight,
            watch,
            values: set.values.clone(),
        },
    }
}

fn write(
    zone: ZoneView<'_>,
    case: &Case<'_>,
    rtype: RecordType,
    ours: &[Share],
    wanted: Option<&WantedSet>,
    draft: &mut Draft<'_>,
) {
    let stored = case.tenure.record(&rtype.into());
    let liveness = |writer| zone.company.liveness.get(writer).copied().unwrap_or(Liveness::Alive);
    let peers = case.tenure.peer_shares(rtype).into_iter().map(|(writer, share)| (share, liveness(writer)));
    let shares: Vec<_> = ours.iter().map(|share| (share, Liveness::Alive)).chain(peers).collect();
    let combined = combine(rtype, &shares, &stored.map(|set| set.values.clone()).unwrap_or_default());
    // Owners could not agree on provider settings, so in company the set keeps those that it has.
    let own = wanted.map(|set| &set.properties).filter(|_| shares.len() == ours.len() || stored.is_none());
    let settings = own.or(stored.map(|set| &set.properties)).cloned().unwrap_or_default().without(Steering::PROPERTY);
    let set = combined.map(|combined| RecordSet {
        properties: combined.steering.map_or(settings.clone(), |steering| steering.onto(&settings)),
        values: combined.values,
        ..RecordSet::new(case.name.clone(), rtype, combined.ttl, [])
    });
    if set != stored.map(|stored| RecordSet { token: None, stamp: None, ..stored.clone() }) {
        draft.set_record(&rtype.into(), stored, set);
    }
}
