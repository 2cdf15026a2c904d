//! Lets namespaces share a name by type.
//!
//! The types that only one namespace has to do with make one portion, and each type that several
//! compete for makes another. Each portion is decided on as if it were all of ours at the name.

use std::collections::{BTreeMap, BTreeSet};

use super::resolve::{lists, select};
use super::{ClaimIntent, ClaimResult, Claimant, Decision, Departure, GroupDraft, PlanInput, fit};
use crate::ownership::{Form, Owner, Ownership, OwnershipRecord, PLAIN_TXT, Party};
use crate::{
    ChangeGroup, Claim, DesiredRecords, Rdata, Reason, RecordSet, RecordType, SetKey, WantedSet,
    ZoneView,
};

/// What one namespace holds at a name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Holding {
    Addresses,
    Type(RecordType),
    /// Each namespace has TXT values of its own.
    TxtOf(Party),
}

pub(super) struct Portion<'a> {
    ownership: Ownership,
    claimants: Vec<Claimant<'a>>,
    /// Where each of them is among the name's claimants.
    positions: Vec<usize>,
    departures: Vec<Departure<'a>>,
    withheld: Vec<WantedSet>,
}

/// The holdings of one portion, and the namespaces that have or want any of them.
#[derive(Default)]
struct Scope {
    holdings: BTreeSet<Holding>,
    parties: BTreeSet<Party>,
}

struct Splitter<'a, 'i> {
    input: &'i PlanInput<'a>,
    /// False if the TXT set has routing, which takes the whole set.
    is_txt_by_value: bool,
}

/// None if the name needs no splitting.
pub(super) fn split<'a>(zone: ZoneView<'_>, input: &PlanInput<'a>) -> Vec<Portion<'a>> {
    if !zone.rules().writes_marks() || is_one_namespaces(input) {
        return Vec::new();
    }
    let mut asked = input.claimants.iter().flat_map(asked_by);
    let has_routing = asked.any(|set| set.rtype == RecordType::Txt && set.routing.is_some())
        || input
            .ownership
            .our_shares()
            .any(|share| share.rtype == RecordType::Txt);
    let splitter = Splitter {
        input,
        is_txt_by_value: !has_routing,
    };
    let scopes = splitter.scopes();
    if scopes.len() < 2 {
        return Vec::new();
    }
    let mut portions: Vec<_> = scopes
        .iter()
        .map(|scope| splitter.portion(zone, scope))
        .collect();
    // What only goes makes way first, then what may change its type, and then the oldest claim has
    // its turn.
    portions.sort_by_cached_key(|portion| {
        let asking = portion
            .claimants
            .iter()
            .filter(|claimant| !asked_by(claimant).is_empty());
        let is_new = stored_sets(&portion.ownership).is_empty();
        asking
            .map(|claimant| (is_new, claimant.desired.created, &claimant.desired.object))
            .min()
    });
    portions
}

fn is_one_namespaces(input: &PlanInput<'_>) -> bool {
    let desired = input
        .claimants
        .iter()
        .map(|one| one.desired)
        .chain(input.departures.iter().map(|one| one.desired));
    let namespaces: BTreeSet<_> = desired.map(|desired| &*desired.object.namespace).collect();
    let holders = ours_or_takeable(input.ownership).filter_map(|record| record.holder.as_ref());
    let parties = namespaces
        .into_iter()
        .map(Party::of)
        .chain(holders.map(|holder| holder.party()));
    parties.collect::<BTreeSet<_>>().len() < 2
}

fn ours_or_takeable(ownership: &Ownership) -> impl Iterator<Item = &OwnershipRecord> {
    ownership
        .ownership_records
        .iter()
        .filter(|record| is_ours_to_change(&record.owner))
}

fn is_ours_to_change(owner: &Owner) -> bool {
    matches!(owner, Owner::Ours | Owner::Takeable(_))
}

fn asked_by<'c>(claimant: &'c Claimant<'_>) -> &'c [WantedSet] {
    match &claimant.intent {
        ClaimIntent::Publish(claim) => claim,
        _ => &[],
    }
}

fn party_of(desired: &DesiredRecords) -> Party {
    Party::of(&desired.object.namespace)
}

impl<'a> Splitter<'a, '_> {
    fn holding(&self, key: &SetKey, party: &Party) -> Holding {
        match key.rtype {
            rtype if rtype.directs_clients() => Holding::Addresses,
            _ if *key == PLAIN_TXT && self.is_txt_by_value => Holding::TxtOf(party.clone()),
            rtype => Holding::Type(rtype),
        }
    }

    fn has(&self, scope: &Scope, key: &SetKey, party: &Party) -> bool {
        scope.holdings.contains(&self.holding(key, party))
    }

    /// Each object with what it has published.
    fn lasts(&self) -> impl Iterator<Item = (&DesiredRecords, &[WantedSet])> {
        let there = self
            .input
            .claimants
            .iter()
            .map(|one| (one.desired, &one.last));
        let gone = self
            .input
            .departures
            .iter()
            .map(|one| (one.desired, &one.last));
        there
            .chain(gone)
            .map(|(desired, last)| (desired, last.as_deref().unwrap_or_default()))
    }

    /// The namespaces that a stored value is for: by its ownership records, or else by the objects.
    fn parties_of(&self, key: &SetKey, value: Option<&Rdata>) -> BTreeSet<Party> {
        let covers = |record: &&OwnershipRecord| {
            let txt = record.own_txt().filter(|_| *key == PLAIN_TXT);
            record.covers.contains(key)
                && txt
                    .zip(value)
                    .is_none_or(|(txt, value)| txt.includes(value))
        };
        let holders = ours_or_takeable(self.input.ownership)
            .filter(covers)
            .filter_map(|record| record.holder.as_ref());
        let named: BTreeSet<_> = holders.map(|holder| holder.party()).collect();
        if !named.is_empty() {
            return named;
        }
        let asked = self
            .input
            .claimants
            .iter()
            .map(|one| (one.desired, asked_by(one)));
        let found = self
            .lasts()
            .chain(asked)
            .find(|(_, sets)| value.is_some_and(|value| lists(sets, key, value)));
        [found
            .map(|(desired, _)| party_of(desired))
            .unwrap_or_default()]
        .into()
    }

    /// Each key that is ours to change, marked or stored, with a namespace that it is for.
    fn held(&self) -> Vec<(SetKey, Party)> {
        let ownership = self.input.ownership;
        let mut held = Vec::new();
        for mark in ours_or_takeable(ownership).filter_map(OwnershipRecord::mark) {
            held.extend(
                mark.keys
                    .iter()
                    .map(|key| (key.clone(), mark.party().unwrap_or_default())),
            );
        }
        for set in ownership
            .records
            .iter()
            .filter(|set| is_ours_to_change(&ownership.owner(&set.key())))
        {
            let parties = set
                .values
                .iter()
                .flat_map(|value| self.parties_of(&set.key(), Some(value)));
            held.extend(parties.map(|party| (set.key(), party)));
        }
        held
    }

    fn scopes(&self) -> Vec<Scope> {
        let asked = self
            .input
            .claimants
            .iter()
            .map(|one| (one.desired, asked_by(one)));
        let claimed = asked.chain(self.lasts()).flat_map(|(desired, sets)| {
            let party = party_of(desired);
            sets.iter().map(move |set| (set.key(), party.clone()))
        });
        let mut stakes = BTreeMap::<Holding, BTreeSet<Party>>::new();
        for (key, party) in claimed.chain(self.held()) {
            stakes
                .entry(self.holding(&key, &party))
                .or_default()
                .insert(party);
        }
        // An object without an address waits for the addresses, unless its namespace has other
        // types.
        let parties: BTreeSet<_> = stakes.values().flatten().cloned().collect();
        let waiting = self.input.claimants.iter().map(|one| party_of(one.desired));
        for party in waiting.filter(|party| !parties.contains(party)) {
            stakes.entry(Holding::Addresses).or_default().insert(party);
        }
        let mut scopes = BTreeMap::<_, Scope>::new();
        for (holding, parties) in stakes {
            let contested = (parties.len() > 1).then(|| holding.clone());
            let scope = scopes.entry((contested, parties.clone())).or_default();
            scope.holdings.insert(holding);
            scope.parties = parties;
        }
        scopes.into_values().collect()
    }

    fn portion(&self, zone: ZoneView<'_>, scope: &Scope) -> Portion<'a> {
        let input = self.input;
        let ownership = self.ownership(scope);
        let part_of = |claim: &Claim, party: &Party| -> Claim {
            claim
                .iter()
                .filter(|set| self.has(scope, &set.key(), party))
                .cloned()
                .collect()
        };
        let mut claimants = Vec::new();
        let mut positions = Vec::new();
        for (at, claimant) in input.claimants.iter().enumerate() {
            let party = party_of(claimant.desired);
            if !scope.parties.contains(&party) {
                continue;
            }
            let intent = match &claimant.intent {
                // A claim with a mistake is held whole.
                ClaimIntent::Publish(claim) => match fit(zone, input.name, claimant.desired, claim)
                {
                    Ok(_) => ClaimIntent::Publish(part_of(claim, &party)),
                    Err(outcome) => ClaimIntent::Faulty(outcome),
                },
                other => other.clone(),
            };
            let last = claimant.last.as_ref().map(|last| part_of(last, &party));
            claimants.push(Claimant {
                intent,
                last,
                ..claimant.clone()
            });
            positions.push(at);
        }
        let departures = input.departures.iter().filter_map(|gone| {
            let party =
                Some(party_of(gone.desired)).filter(|party| scope.parties.contains(party))?;
            Some(Departure {
                last: gone.last.as_ref().map(|last| part_of(last, &party)),
                ..gone.clone()
            })
        });
        let stored = stored_sets(&ownership);
        let withheld = select(input.withheld, |key, value| lists(&stored, key, value));
        Portion {
            departures: departures.collect(),
            ownership,
            claimants,
            positions,
            withheld,
        }
    }

    /// Other owners' sets stay, since they may be in any portion's way.
    fn ownership(&self, scope: &Scope) -> Ownership {
        let whole = self.input.ownership;
        let record = |set: &RecordSet| {
            let key = set.key();
            if !is_ours_to_change(&whole.owner(&key)) {
                return Some(set.clone());
            }
            let is_here = |value| {
                self.parties_of(&key, value)
                    .iter()
                    .any(|party| self.has(scope, &key, party))
            };
            let values = set
                .values
                .iter()
                .filter(|value| is_here(Some(value)))
                .cloned()
                .collect();
            Some(RecordSet {
                values,
                ..set.clone()
            })
            .filter(|part| !part.values.is_empty() || (set.values.is_empty() && is_here(None)))
        };
        let ownership_record = |record: &OwnershipRecord| {
            let mut part = record.clone();
            if !is_ours_to_change(&record.owner) {
                return Some(part);
            }
            let party = record
                .holder
                .as_ref()
                .map(|holder| holder.party())
                .unwrap_or_default();
            part.covers.retain(|key| self.has(scope, key, &party));
            if let Form::Mark(mark) = &mut part.form {
                mark.keys.clone_from(&part.covers);
                mark.shares
                    .retain(|share| part.covers.contains(&share.rtype.into()));
            }
            (!part.covers.is_empty()).then_some(part)
        };
        Ownership {
            records: whole.records.iter().filter_map(record).collect(),
            ownership_records: whole
                .ownership_records
                .iter()
                .filter_map(ownership_record)
                .collect(),
            other_txt: whole.other_txt.clone(),
            presumed: whole.presumed.clone(),
        }
    }
}

fn stored_sets(ownership: &Ownership) -> Vec<WantedSet> {
    [ownership.our_sets(), ownership.takeable_sets()].concat()
}

/// Decides on each portion in turn. Each must fit beside what the others have, or have been given.
pub(super) fn decide<'a>(
    zone: ZoneView<'_>,
    input: &PlanInput<'a>,
    portions: &'a [Portion<'a>],
    draft: &mut GroupDraft<'_>,
) -> Vec<Decision<'a>> {
    let mut sets: Vec<_> = portions
        .iter()
        .map(|portion| stored_sets(&portion.ownership))
        .collect();
    let mut decisions = Vec::new();
    for (at, portion) in portions.iter().enumerate() {
        let Portion {
            ownership,
            claimants,
            departures,
            withheld,
            ..
        } = portion;
        let is_there = |holder: &crate::ownership::Holder| {
            claimants
                .iter()
                .any(|claimant| holder.is(&claimant.desired.object))
        };
        let holder_unknown = input
            .holder_unknown
            .filter(|_| !ownership.holders().all(is_there));
        let part = PlanInput {
            ownership,
            claimants,
            departures,
            withheld,
            holder_unknown,
            ..*input
        };
        sets[at].clear();
        let decision = Decision::make(zone, &part, &sets.concat(), draft);
        let untaken = ownership
            .takeable_sets()
            .into_iter()
            .filter(|set| !decision.after.taken.contains(&set.key()));
        sets[at] = decision.sets_after().into_iter().chain(untaken).collect();
        decisions.push(decision);
    }
    decisions
}

/// Gives each claimant the worst of its results, and all its values.
pub(super) fn results(
    input: &PlanInput<'_>,
    portions: &[Portion<'_>],
    decisions: Vec<Decision<'_>>,
    group: &ChangeGroup,
) -> Vec<(ClaimResult, Option<Claim>)> {
    let of_portions = decisions
        .into_iter()
        .map(|decision| decision.into_results(group));
    if portions.is_empty() {
        return of_portions.flatten().collect();
    }
    let badness = |result: &ClaimResult| match result {
        ClaimResult::Done => (0, None),
        ClaimResult::Due { present } => (2 - u8::from(*present), None),
        // A hold that keeps anything says so.
        ClaimResult::Otherwise(outcome) => (
            3 + u8::from(outcome.reason != Reason::Pending),
            Some(outcome.severity()),
        ),
    };
    let mut all = vec![(ClaimResult::Done, None::<Claim>); input.claimants.len()];
    for (portion, results) in portions.iter().zip(of_portions) {
        for (at, (result, last)) in portion.positions.iter().zip(results) {
            let (worst, values) = &mut all[*at];
            if badness(&result) > badness(worst) {
                *worst = result;
            }
            if let Some(last) = last {
                *values = Some(
                    values
                        .iter()
                        .flat_map(|sets| sets.iter())
                        .chain(last.iter())
                        .cloned()
                        .collect(),
                );
            }
        }
    }
    all
}
