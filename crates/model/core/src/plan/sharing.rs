//! Plans the sets that have routing: our shares go into our mark, and the set is what all shares
//! add up to.
//!
//! Without compare-and-swap, two owners that leave at once would each hand the set to the other. So
//! an owner leaves in two steps. It first empties its share and rewrites the set; it removes its
//! mark only when, read afresh, the set needs no change. Whoever wrote the set last therefore still
//! has a mark, and finishes the job.

use super::PlanInput;
use super::draft::GroupDraft;
use super::resolve::{Entry, Winner};
use crate::routing::{Branch, Disputes, Liveness, Share, Steering, combine};
use crate::{Outcome, Rdata, Reason, RecordSet, RecordType, Values, WantedSet, ZoneView};

/// Drafts the winner's set, and returns our shares of it.
pub(super) fn publish(
    zone: ZoneView<'_>,
    input: &PlanInput<'_>,
    winner: &Winner,
    entries: &mut [Entry<'_>],
    draft: &mut GroupDraft<'_>,
) -> Vec<Share> {
    let rtype = winner.set.rtype;
    if let Some(outcome) = misfit(zone, input, winner, entries) {
        winner.lose(entries, &outcome);
        return input
            .ownership
            .our_shares()
            .filter(|share| share.rtype == rtype)
            .cloned()
            .collect();
    }
    let mut shares = shares_of(zone, input, winner, entries);
    add_disputes(input, winner, entries, &mut shares);
    let peers = input.ownership.peer_shares(rtype);
    let is_rival = |other: &Share| {
        let mut equals = shares.iter().filter(|own| {
            (&own.branch.geo, own.branch.priority) == (&other.branch.geo, other.branch.priority)
        });
        equals.any(|own| {
            own.branch.weight.or(other.branch.weight).is_none()
                && own.branch.values > other.branch.values
        })
    };
    if let Some((writer, _)) = peers.iter().find(|(_, other)| {
        rtype.is_singular() && !other.branch.values.is_empty() && is_rival(other)
    }) {
        let message = format!(
            "a {rtype} has one value, and that of owner {:?} serves; give each a weight or a \
             priority",
            writer.owner
        );
        winner.lose(entries, &Outcome::new(Reason::Conflict, message));
    }
    write(zone, input, rtype, &shares, Some(&winner.set), draft);
    shares
}

/// Why the provider cannot steer between the winner's shares and those of the other owners.
pub(super) fn misfit(
    zone: ZoneView<'_>,
    input: &PlanInput<'_>,
    winner: &Winner,
    entries: &[Entry<'_>],
) -> Option<Outcome> {
    winner.set.routing.as_ref()?;
    let count = winner
        .entries
        .iter()
        .map(|at| entries[*at].sets.len())
        .sum();
    if count > super::fit::MAX_ENTRIES {
        return Some(super::fit::too_many_entries(count));
    }
    let shares = shares_of(zone, input, winner, entries);
    let peers = input.ownership.peer_shares(winner.set.rtype);
    let branches = shares
        .iter()
        .chain(peers.iter().map(|(_, share)| *share))
        .map(|share| &share.branch);
    let what = zone.capabilities.steering.lacks(branches)?;
    let message = format!(
        "together with the other shares this needs {what}, which the zone's provider lacks"
    );
    Some(Outcome::new(Reason::Unsupported, message))
}

fn shares_of(
    zone: ZoneView<'_>,
    input: &PlanInput<'_>,
    winner: &Winner,
    entries: &[Entry<'_>],
) -> Vec<Share> {
    let is_part = |set: &&WantedSet| {
        set.rtype == winner.set.rtype && set.is_shared() == winner.set.is_shared()
    };
    let mut shares = Vec::new();
    for entry in winner.entries.iter().map(|at| &entries[*at]) {
        shares.extend(
            entry
                .sets
                .iter()
                .filter(is_part)
                .map(|set| share_of(zone, input, entry, set)),
        );
    }
    shares.sort();
    shares.dedup();
    shares
}

/// Gives the first of `shares` our reports on the other owners' values, and our answers to theirs
/// on ours.
fn add_disputes(
    input: &PlanInput<'_>,
    winner: &Winner,
    entries: &[Entry<'_>],
    shares: &mut [Share],
) {
    let rtype = winner.set.rtype;
    let stored: Vec<_> = input
        .ownership
        .our_shares()
        .filter(|share| share.rtype == rtype)
        .collect();
    let peers: Vec<_> = input
        .ownership
        .peer_shares(rtype)
        .into_iter()
        .map(|(_, share)| share)
        .collect();
    let said = Disputes::among(stored.iter().copied());
    let heard = Disputes::among(peers.iter().copied());
    let all = Disputes::among(stored.iter().chain(&peers).copied());
    let parts = winner.entries.iter().map(|at| &entries[*at]);
    let parts = parts.flat_map(|entry| entry.sets.iter().map(move |set| (entry, set)));
    let parts: Vec<_> = parts
        .filter(|(_, set)| set.rtype == rtype && set.is_shared())
        .collect();
    let probers: Vec<_> = parts
        .iter()
        .filter(|(entry, set)| is_checked(entry, set))
        .collect();

    let mut disputes = Disputes::default();
    for value in peers
        .iter()
        .flat_map(|share| share.branch.values.iter())
        .filter(|_| !probers.is_empty())
    {
        let number = said.reported.get(value).copied();
        let number = match probers
            .iter()
            .filter_map(|(entry, _)| probe_result(entry, value))
            .min()
        {
            Some(true) => None,
            Some(false) => number.or_else(|| Some(all.next_number(value))),
            None => number,
        };
        disputes
            .reported
            .extend(number.map(|number| (value.clone(), number)));
    }
    for (entry, set) in &parts {
        for value in set.values.iter() {
            // Just after a restart there is no probe result yet, and the report may well be right.
            let stands_by_it = probe_result(entry, value).unwrap_or(!is_checked(entry, set));
            let number = heard.reported.get(value).filter(|_| stands_by_it);
            let number = number
                .max(said.confirmed.get(value))
                .max(disputes.confirmed.get(value))
                .copied();
            disputes
                .confirmed
                .extend(number.map(|number| (value.clone(), number)));
        }
    }
    // A share that an earlier release wrote stays as it is until there is something to say, so an
    // upgrade writes nothing.
    let is_as_released = disputes == Disputes::default() && shares.iter().eq(stored);
    if let Some(first) = shares
        .first_mut()
        .filter(|first| first.is_shared && !is_as_released)
    {
        first.disputes = Some(disputes);
    }
}

/// A hold may have had a check, so it keeps the probe results that our mark has.
fn is_checked(entry: &Entry<'_>, set: &WantedSet) -> bool {
    let check = set
        .routing
        .as_ref()
        .and_then(|routing| routing.check.as_ref());
    check.is_some_and(|check| !check.by_provider) || !entry.publishes()
}

fn probe_result(entry: &Entry<'_>, value: &Rdata) -> Option<bool> {
    entry.health?.get(value).copied()
}

/// Drafts our withdrawal from a set that others share. Returns the share that our mark keeps until
/// the next step.
pub(super) fn leave(
    zone: ZoneView<'_>,
    input: &PlanInput<'_>,
    rtype: RecordType,
    draft: &mut GroupDraft<'_>,
) -> Option<Share> {
    let has_values = input
        .ownership
        .our_shares()
        .any(|share| share.rtype == rtype && !share.branch.values.is_empty());
    write(zone, input, rtype, &[], None, draft);
    (has_values || draft.changes_record(&rtype.into())).then(|| Share::leaving(rtype))
}

fn share_of(
    zone: ZoneView<'_>,
    input: &PlanInput<'_>,
    entry: &Entry<'_>,
    set: &WantedSet,
) -> Share {
    let routing = set.routing.as_deref().cloned().unwrap_or_default();
    let stored = |value: &Rdata| {
        input
            .ownership
            .our_shares()
            .find(|share| share.branch.values.contains(value))
    };
    let is_down = |value: &&Rdata| match probe_result(entry, value) {
        Some(is_healthy) => !is_healthy,
        None => stored(value).is_some_and(|share| share.down.contains(value)),
    };
    let watch = match &routing.check {
        Some(check) => check.by_provider.then(|| check.watch(input.name)),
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
        down: set
            .values
            .iter()
            .filter(|_| is_checked(entry, set))
            .filter(is_down)
            .cloned()
            .collect(),
        disputes: None,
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
    input: &PlanInput<'_>,
    rtype: RecordType,
    ours: &[Share],
    wanted: Option<&WantedSet>,
    draft: &mut GroupDraft<'_>,
) {
    let stored = input.ownership.record(&rtype.into());
    let liveness = |writer| {
        zone.peers
            .liveness
            .get(writer)
            .copied()
            .unwrap_or(Liveness::Alive)
    };
    let peers = input
        .ownership
        .peer_shares(rtype)
        .into_iter()
        .map(|(writer, share)| (share, liveness(writer)));
    let shares: Vec<_> = ours
        .iter()
        .map(|share| (share, Liveness::Alive))
        .chain(peers)
        .collect();
    let stored_values = stored.map(|set| set.values.clone()).unwrap_or_default();
    // Owners could not agree on provider settings, so with peers the set keeps those that it has.
    let own = wanted
        .map(|set| &set.properties)
        .filter(|_| shares.len() == ours.len() || stored.is_none());
    let settings = own
        .or(stored.map(|set| &set.properties))
        .cloned()
        .unwrap_or_default()
        .without(Steering::PROPERTY);
    let set_without = |reported: &Values| {
        combine(rtype, &shares, &stored_values, reported).map(|combined| RecordSet {
            properties: combined
                .steering
                .map_or(settings.clone(), |steering| steering.onto(&settings)),
            values: combined.values,
            ..RecordSet::new(input.name.clone(), rtype, combined.ttl, [])
        })
    };
    let present = stored.map(|stored| RecordSet {
        token: None,
        stamp: None,
        ..stored.clone()
    });
    if gives_way(input, rtype, ours) && present == set_without(&Values::default()) {
        return;
    }
    let set = set_without(&Disputes::among(shares.iter().map(|(share, _)| *share)).unanswered());
    if set != present {
        draft.set_record(&rtype.into(), stored, set);
    }
}

/// An owner whose release knows no disputes puts a reported value back for as long as it lives. So
/// beside one, we take the value out only when our own shares change.
fn gives_way(input: &PlanInput<'_>, rtype: RecordType, ours: &[Share]) -> bool {
    let peers = input.ownership.peer_shares(rtype);
    let mut owners = peers.chunk_by(|(one, _), (other, _)| one == other);
    let stored = input
        .ownership
        .our_shares()
        .filter(|share| share.rtype == rtype && !share.branch.values.is_empty());
    owners.any(|shares| shares.iter().all(|(_, share)| share.disputes.is_none())) && stored.eq(ours)
}
