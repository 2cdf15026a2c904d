//! Decides between the objects that ask for one name.

use super::fit::fit;
use super::{ClaimIntent, Claimant, ConflictCheck, Contest, PlanInput};
use crate::ownership::{ObjectHash, Owner, Ownership};
use crate::routing::Health;
use crate::{
    Claim, DesiredRecords, HoldCause, Name, ObjectRef, Outcome, Rdata, Reason, RecordType, SetKey,
    WantedSet, ZoneView,
};

/// Who wins a name that several objects ask for, and what a set that is not ours keeps out.
pub(crate) trait ConflictPolicy {
    /// Whether a name belongs to one namespace, so that passing to another is a delete.
    fn keeps_names_in_namespaces(&self) -> bool;

    /// Sets `in_holding_party` and `is_holder` of each entry.
    fn find_holders(&self, ownership: &Ownership, entries: &mut [Entry<'_>]);

    /// Merges the entries' sets, and gives each loser its setback.
    fn choose_winners(
        &self,
        zone: ZoneView<'_>,
        input: &PlanInput<'_>,
        entries: &mut [Entry<'_>],
    ) -> Vec<Winner>;

    /// Whether an entry that has won nothing has published values, which must then be held.
    fn loser_holds(&self, contest: &Contest<'_>, input: &PlanInput<'_>, entry: &Entry<'_>) -> bool;

    /// Whether somebody else's set keeps ours out, though DNS would let the two share the name.
    fn foreign_set_blocks(&self, check: &ConflictCheck<'_>, foreign: &SetKey) -> bool;
}

/// A claimant while its name is planned.
#[derive(Clone)]
pub(crate) struct Entry<'a> {
    pub desired: &'a DesiredRecords,
    pub may_adopt: bool,
    pub health: Option<&'a Health>,
    pub intent: ClaimIntent,
    /// What it asks for; for a hold, its part of what is stored.
    pub sets: Vec<WantedSet>,
    /// What it had published before this plan.
    pub last: Option<Claim>,
    /// The object is of the namespace, or under ExternalDNS's rules the source, that has the name.
    pub in_holding_party: bool,
    /// What is stored was published for it.
    pub is_holder: bool,
    /// The first reason why some set of the object is not published.
    pub setback: Option<Outcome>,
    /// The object is blocked and has published nothing here, so it neither competes nor holds.
    pub stands_aside: bool,
}

impl<'a> Entry<'a> {
    pub fn new(zone: ZoneView<'_>, name: &Name, claimant: &Claimant<'a>) -> Self {
        let mut intent = claimant.intent.clone();
        let mut sets = Vec::new();
        // A claim is empty where all its sets are in other portions.
        if let ClaimIntent::Publish(claim) = &claimant.intent
            && !claim.is_empty()
        {
            match fit(zone, name, claimant.desired, claim) {
                Ok(fitted) => sets = fitted,
                Err(outcome) => intent = ClaimIntent::Faulty(outcome),
            }
        }
        let Claimant {
            desired,
            may_adopt,
            health,
            ..
        } = *claimant;
        Self {
            desired,
            may_adopt,
            health,
            intent,
            sets,
            last: claimant.last.clone(),
            in_holding_party: false,
            is_holder: false,
            setback: None,
            stands_aside: false,
        }
    }

    pub fn object(&self) -> &'a ObjectRef {
        &self.desired.object
    }

    pub fn publishes(&self) -> bool {
        matches!(self.intent, ClaimIntent::Publish(_))
    }

    /// Whether the object is known to have published some value of `sets`.
    pub fn published_any_of(&self, sets: &[WantedSet]) -> bool {
        self.last
            .as_ref()
            .is_some_and(|last| !select(sets, |key, value| lists(last, key, value)).is_empty())
    }

    pub fn stand_aside(&mut self, why: Option<Outcome>) {
        self.intent = ClaimIntent::Faulty(why.unwrap_or(Reason::Conflict.into()));
        self.sets.clear();
        self.stands_aside = true;
    }

    fn awaits_an_address(&self) -> bool {
        matches!(&self.intent, ClaimIntent::Hold(hold) if hold.cause == HoldCause::NoAddress)
    }

    fn holds(&self) -> bool {
        match &self.intent {
            ClaimIntent::Publish(_) => false,
            ClaimIntent::Hold(_) => true,
            ClaimIntent::Faulty(outcome) => {
                outcome.reason != Reason::NotApplicable && !self.stands_aside
            }
        }
    }
}

/// A set to publish, and the entries that it comes from. The first is named in its ownership
/// record.
pub(crate) struct Winner {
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
        let is_plain =
            !(set.rtype.is_singular() || set.is_provider_alias() || self.set.is_provider_alias());
        self.set.is_shared() == set.is_shared()
            && (is_plain || set.is_shared() || self.set.values == set.values)
    }

    pub fn merge(&mut self, at: usize, set: &WantedSet) {
        self.set.values = self.set.values.union(&set.values);
        self.set.routing = self.set.routing.take().or(set.routing.clone());
        if self.entries.last() != Some(&at) {
            self.entries.push(at);
        }
    }
}

/// Returns the sets to publish, and whether all that we have at the name is held as it is.
pub(super) fn resolve(
    zone: ZoneView<'_>,
    input: &PlanInput<'_>,
    entries: &mut [Entry<'_>],
) -> (Vec<Winner>, bool) {
    let policy = zone.rules().conflict_policy();
    policy.find_holders(input.ownership, entries);
    assign_held_values(zone, input, entries);
    if zone.may_hide_co_owners() {
        // A set with one value can only be the one that its ownership record was written for.
        let single: Claim = input
            .ownership
            .our_sets()
            .into_iter()
            .filter(|set| set.values.len() == 1)
            .collect();
        for entry in entries
            .iter_mut()
            .filter(|entry| entry.in_holding_party && entry.last.is_none())
        {
            entry.last = Some(single.iter().chain(&entry.sets).cloned().collect());
        }
    }

    if input.ownership.is_ours() && is_held_whole(input, entries) {
        return (Vec::new(), true);
    }
    (policy.choose_winners(zone, input, entries), false)
}

/// Whether what is stored must stay as it is, because nobody can tell which part of it is still
/// wanted.
fn is_held_whole(input: &PlanInput<'_>, entries: &mut [Entry<'_>]) -> bool {
    let party = || entries.iter().filter(|entry| entry.in_holding_party);
    let asked: Vec<_> = party().flat_map(|entry| entry.sets.clone()).collect();
    let keeper = match input.holder_unknown {
        // The holder cannot be listed. If another object of its namespace asks for a new value, the
        // stored values are taken for that object's old ones, and the update goes ahead.
        Some(why) => {
            let has_more = |stored: &WantedSet| {
                stored
                    .values
                    .iter()
                    .any(|value| !lists(&asked, &stored.key(), value))
            };
            let is_unexplained = is_stored(&asked, input.ownership)
                && input.ownership.our_sets().iter().any(has_more);
            (asked.is_empty() || is_unexplained)
                .then(|| format!("an object that cannot be listed ({why})"))
        }
        // If an object is replaced by one that has no address yet, keep the old records until it
        // has one. An object that never owned the name cannot keep them for any other reason.
        None if asked.is_empty() && !entries.iter().any(Entry::publishes) => {
            // Under ExternalDNS's rules a whole source counts as the holder, which is too wide for
            // this.
            let is_named = |entry: &Entry<'_>| {
                input
                    .ownership
                    .incumbents()
                    .iter()
                    .any(|holder| holder.is(entry.object()))
            };
            let has_no_fault = |entry: &Entry<'_>| matches!(&entry.intent, ClaimIntent::Hold(hold) if hold.cause != HoldCause::Invalid);
            // If we saw other objects give up every stored value, the named holder has none to
            // keep.
            let is_given_up = |key: &SetKey, value: &Rdata| {
                input
                    .departures
                    .iter()
                    .flat_map(|gone| &gone.last)
                    .any(|last| lists(last, key, value))
            };
            let ours = input.ownership.our_sets();
            let is_unexplained =
                ours.is_empty() || !select(&ours, |key, value| !is_given_up(key, value)).is_empty();
            let is_heir = |entry: &&Entry<'_>| {
                entry.holds()
                    && ((is_named(entry) && is_unexplained)
                        || entry.awaits_an_address()
                        || (entry.is_holder && has_no_fault(entry)))
            };
            party()
                .find(is_heir)
                .map(|entry| entry.object().to_string())
        }
        None => None,
    };
    let Some(keeper) = keeper else { return false };
    for entry in entries {
        let reason = if entry.in_holding_party {
            Reason::Stale
        } else {
            Reason::Conflict
        };
        entry.setback = Some(Outcome::new(
            reason,
            format!("the name is held by {keeper}"),
        ));
    }
    true
}

pub(super) fn lists(sets: &[WantedSet], key: &SetKey, value: &Rdata) -> bool {
    sets.iter()
        .any(|set| set.key() == *key && set.values.binary_search(value).is_ok())
}

/// The part of `sets` whose values pass `test`.
pub(super) fn select(sets: &[WantedSet], test: impl Fn(&SetKey, &Rdata) -> bool) -> Vec<WantedSet> {
    let parts = sets.iter().map(|set| WantedSet {
        values: set
            .values
            .iter()
            .filter(|value| test(&set.key(), value))
            .cloned()
            .collect(),
        ..set.clone()
    });
    parts.filter(|set| !set.values.is_empty()).collect()
}

/// Gives each hold the stored values of its object. After a restart those are unknown, so a hold
/// gets every value that no other object asks for or is known to have published.
fn assign_held_values(zone: ZoneView<'_>, input: &PlanInput<'_>, entries: &mut [Entry<'_>]) {
    let ownership = input.ownership;
    if !entries.iter().any(Entry::holds) {
        return;
    }
    let neighbours: Vec<_> = entries
        .iter()
        .filter(|entry| entry.in_holding_party)
        .flat_map(|entry| entry.sets.clone())
        .collect();
    let publishers = entries.iter().filter(|entry| entry.publishes());
    let lasts = publishers
        .map(|entry| &entry.last)
        .chain(input.departures.iter().map(|gone| &gone.last));
    let known: Vec<_> = lasts
        .flatten()
        .flat_map(|last| last.iter().cloned())
        .collect();
    let stored = [ownership.our_sets(), ownership.takeable_sets()].concat();
    // A hold alone takes no name from another owner, which may still be serving it.
    let may_take = !neighbours.is_empty() || !zone.predecessors.is_empty();
    let has_none_moved = select(&neighbours, |key, value| !lists(&stored, key, value)).is_empty();
    let retained = ownership
        .provenance()
        .map(|provenance| &provenance.retained);
    // While the mark's one object holds too, no value can be another's.
    let is_one_objects = ownership
        .provenance()
        .is_some_and(|provenance| provenance.objects == 0)
        && entries
            .iter()
            .any(|entry| entry.is_holder && entry.holds() && entry.last.is_none());
    let holding = entries
        .iter()
        .filter(|entry| entry.holds())
        .map(|entry| ObjectHash::of(entry.object()));
    let noted_for_holds: Vec<_> = holding
        .filter_map(|object| ownership.provenance()?.kept.get(&object))
        .collect();
    for entry in entries.iter_mut().filter(|entry| entry.holds()) {
        // If a neighbour's address changed while we were down, an unclaimed value may be its old
        // one. A dead address is worse than a missing one.
        let is_safe_guess = has_none_moved || (entry.is_holder && !entry.awaits_an_address());
        let own_hash = ObjectHash::of(entry.object());
        let is_anothers = |key: &SetKey, value: &Rdata| {
            if retained
                .and_then(|retained| retained.get(&own_hash))
                .is_some_and(|own| own.includes(key.rtype, value))
            {
                return false;
            }
            let mut retained = retained.into_iter().flatten();
            lists(&neighbours, key, value)
                || lists(&known, key, value)
                || retained.any(|(object, values)| {
                    *object != own_hash && values.includes(key.rtype, value)
                })
        };
        let noted = ownership
            .provenance()
            .and_then(|provenance| provenance.kept.get(&own_hash));
        entry.sets = match &entry.last {
            Some(last) if !last.is_empty() || zone.predecessors.is_empty() => {
                select(&stored, |key, value| lists(last, key, value))
            }
            _ if let Some(own) = noted => {
                select(&stored, |key, value| own.includes(key.rtype, value))
            }
            _ if entry.in_holding_party
                && is_safe_guess
                && (entry.is_holder || !is_one_objects) =>
            {
                select(&stored, |key, value| {
                    !is_anothers(key, value)
                        && !noted_for_holds
                            .iter()
                            .any(|theirs| theirs.includes(key.rtype, value))
                })
            }
            _ => Vec::new(),
        };
        entry.last = Some(entry.sets.iter().cloned().collect());
        entry
            .sets
            .retain(|set| may_take || ownership.owner(&set.key()) == Owner::Ours);
    }
}

/// Whether every value of `sets` is in a set of ours.
pub(super) fn is_stored(sets: &[WantedSet], ownership: &Ownership) -> bool {
    let ours = ownership.our_sets();
    sets.iter().all(|set| {
        set.values
            .iter()
            .all(|value| lists(&ours, &set.key(), value))
    })
}

pub(crate) fn lost_to(object: &ObjectRef, rtype: RecordType) -> Outcome {
    Outcome::new(
        Reason::Conflict,
        format!("the name is held by {object}, with a different {rtype} record"),
    )
}
