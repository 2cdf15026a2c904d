//! `deletionPolicy: Retain`: the values that stay after their object has gone.

use std::collections::{BTreeMap, BTreeSet};

use super::resolve::{Entry, Winner, lists, select};
use super::txt;
use super::{Contest, Departure, HOW_TO_ADOPT, PlanInput};
use crate::ownership::PLAIN_TXT;
use crate::ownership::{ObjectHash, OwnValues};
use crate::{Intent, Outcome, Reason, RecordType, SetKey, WantedSet, ZoneView};

#[derive(Default)]
pub(super) struct Retention {
    /// The stored values of each object that has gone.
    pub left: BTreeMap<ObjectHash, Vec<WantedSet>>,
    /// Those of each object that is still there, and may no longer have the name. They go unless it
    /// is deleted first.
    pub refused: BTreeMap<ObjectHash, Vec<WantedSet>>,
    /// Those that make way for an object that adopts the name.
    pub adopted: Vec<WantedSet>,
}

impl Retention {
    pub fn of(input: &PlanInput<'_>, contest: &Contest<'_>) -> Self {
        let mut marked = input
            .ownership
            .provenance()
            .map(|provenance| provenance.retained.clone())
            .unwrap_or_default();
        if marked.is_empty() && !input.departures.iter().any(|gone| gone.desired.retain) {
            return Self::default();
        }
        let as_marked = |values: &OwnValues| {
            select(&contest.stored, |key, value| {
                values.includes(key.rtype, value)
            })
        };
        for claimant in input.claimants {
            marked.remove(&ObjectHash::of(&claimant.desired.object));
        }
        let mut left = BTreeMap::new();
        let mut refused = BTreeMap::new();
        for gone in input.departures {
            let object = ObjectHash::of(&gone.desired.object);
            let noted = marked.remove(&object).as_ref().map(as_marked);
            let asked = gone.stored_part_of_its_claim(input, contest);
            let sets = match (&gone.last, noted) {
                (Some(last), _) if gone.desired.retain && !last.is_empty() => {
                    select(&contest.stored, |key, value| lists(last, key, value))
                }
                (None, noted) if gone.desired.retain && !asked.is_empty() => {
                    [noted.unwrap_or_default(), asked].concat()
                }
                // Without `Retain`, it may be a later object of the same name that never asked for
                // these.
                (_, Some(noted)) if gone.desired.retain || !gone.has_asked(input) => noted,
                _ if gone.desired.retain && gone.had_a_part => contest.lost(),
                _ => Vec::new(),
            };
            if gone.is_deleted {
                left.insert(object, sets);
            } else if gone.desired.retain && gone.desired.intent(input.name).is_some() {
                refused.insert(object, sets);
            }
        }
        left.extend(
            marked
                .into_iter()
                .map(|(object, values)| (object, as_marked(&values))),
        );
        left.retain(|_, sets| !sets.is_empty());
        Self {
            left,
            refused,
            adopted: Vec::new(),
        }
    }

    fn sets(&self) -> Vec<WantedSet> {
        self.left.values().flatten().cloned().collect()
    }

    /// Keeps the retained values. A set that has no others is like somebody else's: only adoption
    /// changes it.
    pub fn keep(&mut self, zone: ZoneView<'_>, input: &PlanInput<'_>, contest: &mut Contest<'_>) {
        if self.left.is_empty() {
            return;
        }
        let message = format!(
            "{} has records that a deleted object retained; remove them, or {HOW_TO_ADOPT}",
            input.name
        );
        let why = Outcome::new(Reason::Conflict, message);
        // The addresses of a name belong to one namespace.
        let is_an_outsiders = |winner: &Winner, entries: &[Entry<'_>], rtype: RecordType| {
            !entries[winner.entries[0]].in_holding_party
                && winner.set.rtype.gives_addresses()
                && rtype.gives_addresses()
        };
        let displaces = |winner: &Winner, entries: &[Entry<'_>], rtype: RecordType| {
            winner.set.rtype == rtype
                || zone.excludes(input.name, winner.set.rtype, rtype)
                || is_an_outsiders(winner, entries, rtype)
        };
        let is_by_value = contest
            .winners
            .iter()
            .any(|winner| txt::is_by_value(zone, &winner.set));
        if is_by_value {
            self.settle_policies(contest, &why);
        }
        for key in self
            .sole_keys(contest)
            .into_iter()
            .filter(|key| !is_by_value || *key != PLAIN_TXT)
        {
            let mut rivals = contest
                .winners
                .iter()
                .filter(|winner| displaces(winner, &contest.entries, key.rtype));
            if rivals.any(|winner| {
                winner
                    .entries
                    .iter()
                    .any(|at| contest.entries[*at].may_adopt)
            }) {
                for sets in self.left.values_mut() {
                    self.adopted
                        .extend(sets.extract_if(.., |set| set.key() == key));
                }
            } else {
                // An object that asks for the same values changes nothing, as when it was a
                // neighbour all along.
                let stored = contest.stored.clone();
                let is_stored = |set: &WantedSet| {
                    set.values
                        .iter()
                        .all(|value| lists(&stored, &set.key(), value))
                };
                contest.defeat(&why, |winner, entries| {
                    let had_a_part = |at: &usize| entries[*at].published_any_of(&stored);
                    displaces(winner, entries, key.rtype)
                        && !is_stored(&winner.set)
                        && !winner.entries.iter().any(had_a_part)
                });
            }
        }
        self.left.retain(|_, sets| !sets.is_empty());
        let sets = self.sets();
        contest.defeat(&why, |winner, entries| {
            sets.iter()
                .any(|set| is_an_outsiders(winner, entries, set.rtype))
        });
        contest.keep(zone, input, sets, &why);
    }

    /// New TXT values go beside the retained ones, but for a second SPF or DMARC value.
    fn settle_policies(&mut self, contest: &mut Contest<'_>, why: &Outcome) {
        let Contest {
            winners, entries, ..
        } = contest;
        for winner in winners
            .iter_mut()
            .filter(|winner| winner.set.key() == PLAIN_TXT)
        {
            let values = winner.set.values.clone();
            for value in values.iter() {
                let rivals = select(&self.sets(), |_, other| txt::are_rivals(value, other));
                if !rivals.is_empty() && !winner.may_adopt(value, entries) {
                    winner.refuse(value, entries, why);
                    continue;
                }
                for sets in self.left.values_mut() {
                    *sets = select(sets, |key, value| !lists(&rivals, key, value));
                }
                self.adopted.extend(rivals);
            }
        }
        winners.retain(|winner| !winner.entries.is_empty());
    }

    /// The stored sets that have only retained values.
    fn sole_keys(&self, contest: &Contest<'_>) -> BTreeSet<SetKey> {
        let retained = self.sets();
        let others = select(&contest.stored, |key, value| !lists(&retained, key, value));
        retained
            .iter()
            .map(WantedSet::key)
            .filter(|key| others.iter().all(|set| set.key() != *key))
            .collect()
    }

    /// Those of them that nobody asks for.
    pub fn whole_keys(&self, contest: &Contest<'_>) -> BTreeSet<SetKey> {
        let mut keys = self.sole_keys(contest);
        for winner in contest
            .winners
            .iter()
            .filter(|winner| !contest.entries[winner.entries[0]].is_unasked())
        {
            keys.remove(&winner.set.key());
        }
        keys
    }
}

impl Departure<'_> {
    fn stored_part_of_its_claim(
        &self,
        input: &PlanInput<'_>,
        contest: &Contest<'_>,
    ) -> Vec<WantedSet> {
        let is_of_the_namespace = input
            .ownership
            .holders()
            .any(|holder| holder.is_in(&self.desired.object.namespace));
        match self.desired.intent(input.name) {
            Some(Intent::Publish(claim)) if is_of_the_namespace => {
                select(&contest.stored, |key, value| lists(claim, key, value))
            }
            _ => Vec::new(),
        }
    }

    fn has_asked(&self, input: &PlanInput<'_>) -> bool {
        self.desired.intent(input.name).is_some()
            || self.last.as_ref().is_some_and(|last| !last.is_empty())
    }
}
