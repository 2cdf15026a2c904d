//! Finds which of the values that a plan removes go only by inference.
//!
//! A value that its object replaces by another is no delete, whoever caused that: the name still
//! answers.

use std::collections::BTreeSet;

use super::resolve::{Winner, lists, select};
use super::{Contest, Departure, PlanInput, Retention};
use crate::ownership::Holder;
use crate::{Certainty, Claim, DesiredRecords, Rdata, RecordType, SetKey, WantedSet, ZoneView};

/// Stored values of one name that would go.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Removal {
    /// Each with only the values that go.
    pub sets: Vec<WantedSet>,
    /// The sets of which none of the stored values is left.
    pub whole: BTreeSet<SetKey>,
}

impl Removal {
    /// Whether nothing would go.
    pub fn is_empty(&self) -> bool {
        self.sets.is_empty()
    }

    /// The sets that lose any value.
    pub fn keys(&self) -> BTreeSet<SetKey> {
        self.sets.iter().map(WantedSet::key).collect()
    }

    /// Whether every value that `other` removes goes here too.
    pub fn includes(&self, other: &Self) -> bool {
        select(&other.sets, |key, value| !lists(&self.sets, key, value)).is_empty()
    }

    /// Whether any value of `claim` would go.
    pub fn overlaps(&self, claim: &Claim) -> bool {
        !select(&self.sets, |key, value| lists(claim, key, value)).is_empty()
    }
}

impl<'a> FromIterator<&'a Self> for Removal {
    fn from_iter<I: IntoIterator<Item = &'a Self>>(parts: I) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.sets.extend(part.sets.iter().cloned());
            all.whole.extend(part.whole.iter().cloned());
        }
        all
    }
}

pub(super) fn inferred(
    zone: ZoneView<'_>,
    input: &PlanInput<'_>,
    contest: &Contest<'_>,
    retention: &Retention,
) -> Removal {
    let lost = select(&contest.lost(), |key, value| {
        !lists(&retention.adopted, key, value)
    });
    if lost.is_empty() {
        return Removal::default();
    }
    let evidence = Evidence {
        zone,
        input,
        contest,
    };
    let sets = select(&lost, |key, value| evidence.is_inferred(key, value));
    let staying = select(&contest.stored, |key, value| !lists(&lost, key, value));
    let whole = sets
        .iter()
        .map(WantedSet::key)
        .filter(|key| staying.iter().all(|set| set.key() != *key))
        .collect();
    Removal { sets, whole }
}

struct Evidence<'a> {
    zone: ZoneView<'a>,
    input: &'a PlanInput<'a>,
    contest: &'a Contest<'a>,
}

impl Evidence<'_> {
    fn is_inferred(&self, key: &SetKey, value: &Rdata) -> bool {
        let had_it =
            |last: &Option<Claim>| last.as_ref().is_some_and(|last| lists(last, key, value));
        let departures = self
            .input
            .departures
            .iter()
            .filter(|gone| had_it(&gone.last));
        let mut inferences: Vec<_> = departures
            .map(|gone| self.left_by_inference(gone, key))
            .collect();
        for (claimant, entry) in self.input.claimants.iter().zip(&self.contest.entries) {
            if had_it(&entry.last) {
                let was_seen = claimant
                    .dropped
                    .iter()
                    .any(|dropped| is_published_as(self.zone, *dropped, key.rtype));
                let is_witnessed = was_seen && !self.is_adopted(key, claimant.desired);
                let is_update =
                    entry.sets.iter().any(|set| set.rtype == key.rtype) || self.is_replaced(key);
                inferences.push(!is_update && !is_witnessed);
            }
        }
        if inferences.is_empty() {
            self.is_inferred_of_unknown_object(key)
        } else {
            inferences.contains(&true)
        }
    }

    fn left_by_inference(&self, gone: &Departure<'_>, key: &SetKey) -> bool {
        gone.certainty == Certainty::Inferred || self.is_adopted(key, gone.desired)
    }

    /// After a restart nobody knows which object each stored value was for.
    fn is_inferred_of_unknown_object(&self, key: &SetKey) -> bool {
        let changes_namespace = self
            .zone
            .rules()
            .conflict_policy()
            .keeps_names_in_namespaces()
            && !self.input.ownership.incumbents().is_empty()
            && self
                .asked()
                .any(|winner| !self.contest.entries[winner.entries[0]].in_holding_party);
        let successor = self
            .asked()
            .find(|winner| winner.set.key() == *key)
            .filter(|_| !changes_namespace);
        let gains_values = successor.is_some_and(|winner| self.is_new(winner));
        // A takeover reaches another namespace only by adoption, which is a person's word.
        let is_adoption = changes_namespace && self.contest.taken.contains(key);
        if gains_values || is_adoption || (!changes_namespace && self.is_replaced(key)) {
            return false;
        }
        let mut departures = self
            .input
            .departures
            .iter()
            .filter(|gone| gone.had_a_part || gone.last.is_none());
        if self.is_some_object_absent() || departures.any(|gone| self.left_by_inference(gone, key))
        {
            return true;
        }
        // Deleting an object whose values we know does not witness the loss of other values, which
        // an object that is still there may have published.
        let is_alone = !self
            .contest
            .entries
            .iter()
            .any(|entry| entry.in_holding_party && !entry.is_unasked());
        let is_witnessed = self
            .input
            .departures
            .iter()
            .any(|gone| gone.had_a_part && (gone.last.is_none() || is_alone));
        // Where all its objects are there, a set that only gets smaller has lost an address, and
        // not an object.
        !is_witnessed && (successor.is_none() || self.input.may_be_braked)
    }

    fn is_some_object_absent(&self) -> bool {
        let PlanInput {
            claimants,
            departures,
            ownership,
            ..
        } = self.input;
        let objects = || {
            claimants
                .iter()
                .map(|there| there.desired)
                .chain(departures.iter().map(|gone| gone.desired))
        };
        let is_there = |holder: &&Holder| objects().any(|desired| holder.is(&desired.object));
        let holders = ownership.incumbents();
        let count = ownership
            .provenance()
            .map_or(0, |provenance| provenance.objects);
        let is_neighbour = |desired: &&DesiredRecords| {
            holders
                .iter()
                .any(|holder| holder.is_in(&desired.object.namespace))
        };
        count > objects().filter(is_neighbour).count() || !holders.iter().all(is_there)
    }

    fn asked(&self) -> impl Iterator<Item = &Winner> {
        self.contest
            .winners
            .iter()
            .filter(|winner| !self.contest.entries[winner.entries[0]].is_unasked())
    }

    fn is_new(&self, winner: &Winner) -> bool {
        winner
            .set
            .values
            .iter()
            .any(|value| !lists(&self.contest.stored, &winner.set.key(), value))
    }

    /// Whether a set that is not stored yet answers in its place, as a CNAME does for an A.
    fn is_replaced(&self, key: &SetKey) -> bool {
        let is_stored = |winner: &&Winner| {
            self.contest
                .stored
                .iter()
                .any(|set| set.key() == winner.set.key())
        };
        self.asked()
            .filter(|winner| !is_stored(winner))
            .any(|winner| {
                let new = winner.set.rtype;
                new == key.rtype || (new.gives_addresses() && key.rtype.gives_addresses())
            })
    }

    /// Without `adopted=` in the mark, a set counts as adopted if its object or zone asks to adopt.
    fn is_adopted(&self, key: &SetKey, desired: &DesiredRecords) -> bool {
        match self
            .input
            .ownership
            .provenance()
            .and_then(|provenance| provenance.adopted.as_ref())
        {
            Some(adopted) => adopted.contains(key),
            None => self.zone.config.wants_adoption(desired),
        }
    }
}

/// A CNAME and an ALIAS stand in for each other, and a provider that adjusts claims may store
/// either as addresses.
fn is_published_as(zone: ZoneView<'_>, asked: RecordType, stored: RecordType) -> bool {
    let may_stand_in = stored.is_pointer() || (zone.capabilities.adjusts && stored.is_address());
    asked == stored || (asked.is_pointer() && may_stand_in)
}
