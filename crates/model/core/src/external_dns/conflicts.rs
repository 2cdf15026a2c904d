//! ExternalDNS's conflict rule: the objects of one source merge, and what is left competes set by
//! set.

use std::cmp::Ordering;

use crate::ownership::Ownership;
use crate::plan::{ConflictCheck, ConflictPolicy, Contest, Entry, PlanInput, Winner, lost_to};
use crate::{Rdata, RecordType, SetKey, WantedSet, ZoneView};

pub(crate) struct BySource;

impl ConflictPolicy for BySource {
    fn keeps_names_in_namespaces(&self) -> bool {
        false
    }

    fn find_holders(&self, ownership: &Ownership, entries: &mut [Entry<'_>]) {
        let holders: Vec<_> = ownership.holders().collect();
        let anyone_publishes = entries.iter().any(Entry::publishes);
        for entry in entries {
            // ExternalDNS does not keep its `resource` label current, so any object of that kind
            // counts.
            entry.is_holder = holders.is_empty()
                || holders
                    .iter()
                    .any(|holder| holder.is_of_kind(entry.object().kind));
            entry.in_holding_party = entry.is_holder || !anyone_publishes;
        }
    }

    fn choose_winners(
        &self,
        zone: ZoneView<'_>,
        input: &PlanInput<'_>,
        entries: &mut [Entry<'_>],
    ) -> Vec<Winner> {
        let mut candidates = merge_by_source(entries);
        let is_incumbent = |candidate: &Winner| {
            let holder = input
                .ownership
                .ownership_record(&candidate.set.key())
                .and_then(|record| record.holder.as_ref());
            let has_it = |entry: &Entry<'_>| holder.is_some_and(|holder| holder.is(entry.object()));
            candidate.entries.iter().any(|at| has_it(&entries[*at]))
        };
        // Any other type beats a CNAME, but no other source takes a name that is held.

        let is_held = |candidate: &Winner| {
            candidate
                .entries
                .iter()
                .all(|at| !entries[*at].publishes() && entries[*at].is_holder)
        };
        let has_neighbour = entries
            .iter()
            .any(|entry| entry.publishes() && entry.in_holding_party);
        let rank = |candidate: &Winner| {
            (
                has_neighbour || !is_held(candidate),
                candidate.set.rtype.is_pointer(),
                !is_incumbent(candidate),
            )
        };
        candidates.sort_by(|a, b| rank(a).cmp(&rank(b)).then_with(|| least(&a.set, &b.set)));
        let mut winners: Vec<Winner> = Vec::new();
        for candidate in candidates {
            let set = &candidate.set;
            let key = candidate.set.key();
            let is_rival = |winner: &&mut Winner| {
                winner.set.key() == key
                    || (winner.set.set_id == key.set_id
                        && zone.excludes(input.name, winner.set.rtype, key.rtype))
            };
            match winners.iter_mut().find(is_rival) {
                None => winners.push(candidate),
                Some(winner) if winner.set.key() == key && winner.set.values == set.values => {
                    winner.entries.extend(candidate.entries)
                }
                Some(winner) => candidate.lose(
                    entries,
                    &lost_to(entries[winner.entries[0]].object(), winner.set.rtype),
                ),
            }
        }
        winners
    }

    /// ExternalDNS drops the values of an object that loses to another object.
    fn loser_holds(&self, contest: &Contest<'_>, _: &PlanInput<'_>, entry: &Entry<'_>) -> bool {
        let mut winners = contest.winners.iter().flat_map(|winner| &winner.entries);
        entry.is_holder && !winners.any(|at| contest.entries[*at].publishes())
    }

    /// ExternalDNS adds nothing to a name that has a foreign set of a managed type.
    fn foreign_set_blocks(&self, check: &ConflictCheck<'_>, foreign: &SetKey) -> bool {
        let is_apex_ns = foreign.rtype == RecordType::Ns && check.zone.is_apex(check.input.name);
        check.zone.manages(foreign.rtype) && foreign.set_id == check.key.set_id && !is_apex_ns
    }
}

fn merge_by_source(entries: &[Entry<'_>]) -> Vec<Winner> {
    let mut order: Vec<_> = (0..entries.len()).collect();
    order.sort_by_cached_key(|at| {
        (
            !entries[*at].publishes(),
            entries[*at].object().path(),
            entries[*at].object().kind,
        )
    });
    let mut candidates: Vec<Winner> = Vec::new();
    for (at, set) in order
        .into_iter()
        .flat_map(|at| entries[at].sets.iter().map(move |set| (at, set)))
    {
        let source = entries[at].object().kind.source;
        let joins = |candidate: &&mut Winner| {
            let any_ttl = source == "service" || !entries[at].publishes();
            let same_source = entries[candidate.entries[0]].object().kind.source == source;
            candidate.set.key() == set.key()
                && candidate.can_merge(set)
                && ((set.pooled && candidate.set.pooled)
                    || (same_source && (any_ttl || candidate.set.ttl == set.ttl)))
        };
        match candidates.iter_mut().find(joins) {
            Some(candidate) => {
                if set.pooled {
                    candidate.set.ttl = candidate.set.ttl.into_iter().chain(set.ttl).min();
                }
                candidate.merge(at, set);
            }
            None => candidates.push(Winner {
                set: set.clone(),
                entries: vec![at],
            }),
        }
    }
    candidates
}

/// Fewer targets first; then by the first that differs, with the lists in text order but addresses
/// compared as numbers.
fn least(a: &WantedSet, b: &WantedSet) -> Ordering {
    let in_text_order = |set: &WantedSet| {
        let mut values: Vec<_> = set.values.iter().cloned().collect();
        values.sort_by_cached_key(Rdata::to_string);
        values
    };
    a.values
        .len()
        .cmp(&b.values.len())
        .then_with(|| in_text_order(a).cmp(&in_text_order(b)))
}
