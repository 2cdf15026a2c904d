//! Decides between the objects that ask for one name.

use std::cmp::Ordering;

use super::{ClaimIntent, Claimant, PlanInput, fit::fit};
use crate::ownership::{ObjectHash, Owner, Ownership};
use crate::routing::Health;
use crate::{
    Claim, DesiredRecords, HoldCause, Name, ObjectRef, Outcome, Rdata, Reason, RecordType, SetKey, WantedSet, ZoneView,
};

/// A claimant while its name is planned.
#[derive(Clone)]
pub(super) struct Entry<'a> {
    pub request: &'a DesiredRecords,
    pub may_adopt: bool,
    pub health: Option<&'a Health>,
    pub stance: ClaimIntent,
    /// What it asks for; for a hold, its part of what is stored.
    pub sets: Vec<WantedSet>,
    /// What it had published before this plan.
    pub last: Option<Claim>,
    /// It is of the namespace, or under ExternalDNS's rules the source, that has the name.
    pub in_holding_party: bool,
    /// What is stored was published for it.
    pub is_holder: bool,
    /// The first thing that stood in its way.
    pub setback: Option<Outcome>,
    /// It is blocked and has nothing here, so it neither competes nor holds.
    pub stands_aside: bool,
}

impl<'a> Entry<'a> {
    pub fn new(zone: ZoneView<'_>, name: &Name, claimant: &Claimant<'a>) -> Self {
        let mut stance = claimant.stance.clone();
        let mut sets = Vec::new();
        if let ClaimIntent::Publish(claim) = &claimant.stance {
            match fit(zone, name, claimant.request, claim) {
                Ok(fitted) => sets = fitted,
                Err(outcome) => stance = ClaimIntent::Faulty(outcome),
            }
        }
        let Claimant { request, may_adopt, health, .. } = *claimant;
        Self {
            request,
            may_adopt,
            health,
            stance,
            sets,
            last: claimant.last.clone(),
            in_holding_party: false,
            is_holder: false,
            setback: None,
            stands_aside: false,
        }
    }

    pub fn object(&self) -> &'a ObjectRef {
        &self.request.object
    }

    pub fn publishes(&self) -> bool {
        matches!(self.stance, ClaimIntent::Publish(_))
    }

    pub fn stand_aside(&mut self, why: Option<Outcome>) {
        self.stance = ClaimIntent::Faulty(why.unwrap_or(Reason::Conflict.into()));
        self.sets.clear();
        self.stands_aside = true;
    }

    fn awaits_an_address(&self) -> bool {
        matches!(&self.stance, ClaimIntent::Hold(hold) if hold.cause == HoldCause::NoAddress)
    }

    fn holds(&self) -> bool {
        match &self.stance {
            ClaimIntent::Publish(_) => false,
            ClaimIntent::Hold(_) => true,
            ClaimIntent::Faulty(outcome) => outcome.reason != Reason::NotApplicable && !self.stands_aside,
        }
    }
}

/// A set to publish, and the entries that it comes from. The first is named in its ownership record.
pub(super) struct Winner {
    pub set: WantedSet,
    pub entries: Vec<usize>,
}

impl Winner {
    pub fn lose(&self, entries: &mut [Entry<'_>], why: &Outcome) {
        for &at in &self.entries {
            entries[at].setback.get_or_insert_with(|| why.clone());
        }
    }

    pub fn can_merge(&self, set: &WantedSet) -> bool {
        let is_plain = !(set.rtype.is_singular() || set.is_provider_alias() || self.set.is_provider_alias());
        self.set.is_shared() == set.is_shared() && (is_plain || set.is_shared() || self.set.values == set.values)
    }

    pub fn merge(&mut self, at: usize, set: &WantedSet) {
        self.set.values = self.set.values.union(&set.values);
        self.set.routing = self.set.routing.take().or(set.routing.clone());
        self.entries.push(at);
    }
}

/// Returns the sets to publish, and whether all that we have at the name is held as it is.
pub(super) fn resolve(zone: ZoneView<'_>, case: &PlanInput<'_>, entries: &mut [Entry<'_>]) -> (Vec<Winner>, bool) {
    let is_native = zone.external_dns().is_none();
    let holders = if is_native { case.tenure.incumbents() } else { case.tenure.holders().collect() };
    let in_party = |object: &ObjectRef| match is_native {
        true => holders.iter().any(|holder| holder.is_in(&object.namespace)),
        false => holders.is_empty() || holders.iter().any(|holder| holder.is_of_kind(object.kind)),
    };
    let anyone_publishes = entries.iter().any(Entry::publishes);
    for entry in entries.iter_mut() {
        entry.in_holding_party = in_party(entry.object()) || !(is_native || anyone_publishes);
        // ExternalDNS does not keep its label current, so there the source must do.
        entry.is_holder =
            holders.iter().any(|holder| holder.is(entry.object())) || (!is_native && in_party(entry.object()));
    }
    if is_native && holders.is_empty() {
        // The mark was lost, so only what each object had published tells whose the name is.
        let ours = case.tenure.our_sets();
        for entry in entries.iter_mut() {
            let last = entry.last.as_deref().unwrap_or_default();
            entry.is_holder = !select(&ours, |key, value| lists(last, key, value)).is_empty();
            entry.in_holding_party = entry.is_holder;
        }
    }
    give_holds_their_share(zone, case, entries);
    if zone.may_hide_co_owners() {
        // A set with one value can only be the one that its ownership record was written for.
        let single: Claim = case.tenure.our_sets().into_iter().filter(|set| set.values.len() == 1).collect();
        for entry in entries.iter_mut().filter(|entry| entry.in_holding_party && entry.last.is_none()) {
            entry.last = Some(single.iter().chain(&entry.sets).cloned().collect());
        }
    }

    if case.tenure.is_ours() && is_held_whole(case, entries) {
        return (Vec::new(), true);
    }
    let winners = if is_native { by_namespace(zone, case, entries) } else { by_source(zone, case, entries) };
    (winners, false)
}

/// Whether what is stored must stay as it is, because nobody can tell which part of it is still wanted.
fn is_held_whole(case: &PlanInput<'_>, entries: &mut [Entry<'_>]) -> bool {
    let party = || entries.iter().filter(|entry| entry.in_holding_party);
    let asked: Vec<_> = party().flat_map(|entry| entry.sets.clone()).collect();
    let keeper = match case.holder_unknown {
        // Once a neighbour asks for something new, the rest is taken for its own old values.
        Some(why) => {
            let has_more = |stored: &WantedSet| stored.values.iter().any(|value| !lists(&asked, &stored.key(), value));
            let is_unexplained = is_stored(&asked, case.tenure) && case.tenure.our_sets().iter().any(has_more);
            (asked.is_empty() || is_unexplained).then(|| format!("an object that cannot be listed ({why})"))
        }
        // A hold with no part in the name keeps it only for the moment that a replacement needs to get its address.
        None if asked.is_empty() && !entries.iter().any(Entry::publishes) => {
            // Under ExternalDNS's rules a whole source counts as the holder, which is too wide for this.
            let is_named = |entry: &Entry<'_>| case.tenure.incumbents().iter().any(|holder| holder.is(entry.object()));
            let has_no_fault = |entry: &Entry<'_>| matches!(&entry.stance, ClaimIntent::Hold(hold) if hold.cause != HoldCause::Invalid);
            // Where we saw whose each value was, the name in the ownership record says nothing more.
            let is_given_up = |key: &SetKey, value: &Rdata| {
                case.departures.iter().flat_map(|gone| &gone.last).any(|last| lists(last, key, value))
            };
            let ours = case.tenure.our_sets();
            let is_unexplained = ours.is_empty() || !select(&ours, |key, value| !is_given_up(key, value)).is_empty();
            let is_heir = |entry: &&Entry<'_>| {
                entry.holds()
                    && ((is_named(entry) && is_unexplained)
                        || entry.awaits_an_address()
                        || (entry.is_holder && has_no_fault(entry)))
            };
            party().find(is_heir).map(|entry| entry.object().to_string())
        }
        None => None,
    };
    let Some(keeper) = keeper else { return false };
    for entry in entries {
        let reason = if entry.in_holding_party { Reason::Stale } else { Reason::Conflict };
        entry.setback = Some(Outcome::new(reason, format!("the name is held by {keeper}")));
    }
    true
}

pub(super) fn lists(sets: &[WantedSet], key: &SetKey, value: &Rdata) -> bool {
    sets.iter().any(|set| set.key() == *key && set.values.binary_search(value).is_ok())
}

/// The part of `sets` whose values pass `test`.
pub(super) fn select(sets: &[WantedSet], test: impl Fn(&SetKey, &Rdata) -> bool) -> Vec<WantedSet> {
    let parts = sets.iter().map(|set| WantedSet {
        values: set.values.iter().filter(|value| test(&set.key(), value)).cloned().collect(),
        ..set.clone()
    });
    parts.filter(|set| !set.values.is_empty()).collect()
}

/// A hold stands for those of its object's values that are stored. After a restart nobody knows which those are, so
/// they are taken to be all that no neighbour asks for, or is known to have left.
fn give_holds_their_share(zone: ZoneView<'_>, case: &PlanInput<'_>, entries: &mut [Entry<'_>]) {
    let tenure = case.tenure;
    if !entries.iter().any(Entry::holds) {
        return;
    }
    let neighbours: Vec<_> =
        entries.iter().filter(|entry| entry.in_holding_party).flat_map(|entry| entry.sets.clone()).collect();
    let publishers = entries.iter().filter(|entry| entry.publishes());
    let lasts = publishers.map(|entry| &entry.last).chain(case.departures.iter().map(|gone| &gone.last));
    let known: Vec<_> = lasts.flatten().flat_map(|last| last.iter().cloned()).collect();
    let stored = [tenure.our_sets(), tenure.takeable_sets()].concat();
    // A hold alone takes no name from another owner, which may still be serving it.
    let may_take = !neighbours.is_empty() || !zone.predecessors.is_empty();
    let has_none_moved = select(&neighbours, |key, value| !lists(&stored, key, value)).is_empty();
    let retained = tenure.provenance().map(|provenance| &provenance.retained);
    for entry in entries.iter_mut().filter(|entry| entry.holds()) {
        // If a neighbour has moved, the rest may be its old values, and a dead address is worse than a missing one.
        let is_safe_guess = has_none_moved || (entry.is_holder && !entry.awaits_an_address());
        let own_hash = ObjectHash::of(entry.object());
        let is_anothers = |key: &SetKey, value: &Rdata| {
            if retained.and_then(|retained| retained.get(&own_hash)).is_some_and(|own| own.includes(key.rtype, value)) {
                return false;
            }
            let mut retained = retained.into_iter().flatten();
            lists(&neighbours, key, value)
                || lists(&known, key, value)
                || retained.any(|(object, values)| *object != own_hash && values.includes(key.rtype, value))
        };
        let noted = tenure.provenance().and_then(|provenance| provenance.kept.get(&own_hash));
        entry.sets = match &entry.last {
            Some(last) if !last.is_empty() || zone.predecessors.is_empty() => {
                select(&stored, |key, value| lists(last, key, value))
            }
            _ if let Some(own) = noted => select(&stored, |key, value| own.includes(key.rtype, value)),
            _ if entry.in_holding_party && is_safe_guess => select(&stored, |key, value| !is_anothers(key, value)),
            _ => Vec::new(),
        };
        entry.last = Some(entry.sets.iter().cloned().collect());
        entry.sets.retain(|set| may_take || tenure.title(&set.key()) == Owner::Ours);
    }
}

/// Whether every value of `sets` is in a set of ours.
pub(super) fn is_stored(sets: &[WantedSet], tenure: &Ownership) -> bool {
    let ours = tenure.our_sets();
    sets.iter().all(|set| set.values.iter().all(|value| lists(&ours, &set.key(), value)))
}

fn lost_to(object: &ObjectRef, rtype: RecordType) -> Outcome {
    Outcome::new(Reason::Conflict, format!("the name is held by {object}, with a different {rtype} record"))
}

/// Our rules: one namespace has the name, and its claims merge where they can.
fn by_namespace(zone: ZoneView<'_>, case: &PlanInput<'_>, entries: &mut [Entry<'_>]) -> Vec<Winner> {
    let mut order: Vec<_> = (0..entries.len()).filter(|at| !entries[*at].sets.is_empty()).collect();
    order.sort_by_cached_key(|at| {
        let entry = &entries[*at];
        (!entry.is_holder, !entry.in_holding_party, entry.request.created, entry.object())
    });
    let Some(first) = order.first().map(|at| entries[*at].object()) else { return Vec::new() };
    let mut winners: Vec<Winner> = Vec::new();
    for at in order {
        if entries[at].object().namespace != first.namespace {
            entries[at].setback = Some(Outcome::new(Reason::Conflict, format!("the name is held by {first}")));
            continue;
        }
        for set in entries[at].sets.clone() {
            let is_rival = |winner: &&mut Winner| {
                winner.set.key() == set.key() || zone.excludes(case.name, winner.set.rtype, set.rtype)
            };
            match winners.iter_mut().find(is_rival) {
                None => winners.push(Winner { set, entries: vec![at] }),
                Some(winner) if winner.set.rtype == set.rtype && winner.can_merge(&set) => {
                    if entries[at].publishes() {
                        let asked = winner.entries.iter().any(|other| entries[*other].publishes());
                        winner.set.ttl = winner.set.ttl.filter(|_| asked).into_iter().chain(set.ttl).min();
                    }
                    winner.merge(at, &set);
                }
                Some(winner) => {
                    let conflict = lost_to(entries[winner.entries[0]].object(), winner.set.rtype);
                    entries[at].setback.get_or_insert(conflict);
                }
            }
        }
    }
    winners
}

/// ExternalDNS's rules: the objects of one source merge, and what is left competes set by set.
fn by_source(zone: ZoneView<'_>, case: &PlanInput<'_>, entries: &mut [Entry<'_>]) -> Vec<Winner> {
    let mut order: Vec<_> = (0..entries.len()).collect();
    order
        .sort_by_cached_key(|at| (!entries[*at].publishes(), entries[*at].object().path(), entries[*at].object().kind));
    let mut candidates: Vec<Winner> = Vec::new();
    for (at, set) in order.into_iter().flat_map(|at| entries[at].sets.iter().map(move |set| (at, set))) {
        let source = entries[at].object().kind.source;
        let joins = |candidate: &&mut Winner| {
            let any_ttl = source == "service" || !entries[at].publishes();
            let same_source = entries[candidate.entries[0]].object().kind.source == source;
            candidate.set.key() == set.key()
                && candidate.can_merge(set)
                && ((set.pooled && candidate.set.pooled) || (same_source && (any_ttl || candidate.set.ttl == set.ttl)))
        };
        match candidates.iter_mut().find(joins) {
            Some(candidate) => {
                if set.pooled {
                    candidate.set.ttl = candidate.set.ttl.into_iter().chain(set.ttl).min();
                }
                candidate.merge(at, set);
            }
            None => candidates.push(Winner { set: set.clone(), entries: vec![at] }),
        }
    }

    let is_incumbent = |candidate: &Winner| {
        let holder = case.tenure.proof(&candidate.set.key()).and_then(|proof| proof.holder.as_ref());
        let has_it = |entry: &Entry<'_>| holder.is_some_and(|holder| holder.is(entry.object()));
        candidate.entries.iter().any(|at| has_it(&entries[*at]))
    };
    // Any other type beats a CNAME, but no other source takes a name that is held.
    let is_pointer = |candidate: &Winner| matches!(candidate.set.rtype, RecordType::Cname | RecordType::Alias);
    let is_held =
        |candidate: &Winner| candidate.entries.iter().all(|at| !entries[*at].publishes() && entries[*at].is_holder);
    let has_neighbour = entries.iter().any(|entry| entry.publishes() && entry.in_holding_party);
    let rank =
        |candidate: &Winner| (has_neighbour || !is_held(candidate), is_pointer(candidate), !is_incumbent(candidate));
    candidates.sort_by(|a, b| rank(a).cmp(&rank(b)).then_with(|| least(&a.set, &b.set)));
    let mut winners: Vec<Winner> = Vec::new();
    for candidate in candidates {
        let (set, key) = (&candidate.set, candidate.set.key());
        let is_rival = |winner: &&mut Winner| {
            winner.set.key() == key
                || (winner.set.set_id == key.set_id && zone.excludes(case.name, winner.set.rtype, key.rtype))
        };
        match winners.iter_mut().find(is_rival) {
            None => winners.push(candidate),
            Some(winner) if winner.set.key() == key && winner.set.values == set.values => {
                winner.entries.extend(candidate.entries)
            }
            Some(winner) => candidate.lose(entries, &lost_to(entries[winner.entries[0]].object(), winner.set.rtype)),
        }
    }
    winners
}

/// Fewer targets first; then by the first that differs, with the lists in text order but addresses compared as numbers.
fn least(a: &WantedSet, b: &WantedSet) -> Ordering {
    let in_text_order = |set: &WantedSet| {
        let mut values: Vec<_> = set.values.iter().cloned().collect();
        values.sort_by_cached_key(Rdata::to_string);
        values
    };
    a.values.len().cmp(&b.values.len()).then_with(|| in_text_order(a).cmp(&in_text_order(b)))
}
