//! Our conflict rule: one namespace has the name, and its claims merge where they can.

use super::{ConflictCheck, ConflictPolicy, Contest, Entry, PlanInput, Winner, lost_to};
use crate::ownership::Ownership;
use crate::{Outcome, Reason, SetKey, ZoneView};

pub(crate) struct ByNamespace;

impl ConflictPolicy for ByNamespace {
    fn keeps_names_in_namespaces(&self) -> bool {
        true
    }

    fn find_holders(&self, ownership: &Ownership, entries: &mut [Entry<'_>]) {
        let holders = ownership.incumbents();
        // If the mark was lost, only what each object had published tells whose the name is.
        let unmarked = if holders.is_empty() {
            ownership.our_sets()
        } else {
            Vec::new()
        };
        for entry in entries {
            let object = entry.object();
            entry.is_holder =
                holders.iter().any(|holder| holder.is(object)) || entry.published_any_of(&unmarked);
            entry.in_holding_party =
                entry.is_holder || holders.iter().any(|holder| holder.is_in(&object.namespace));
        }
    }

    fn choose_winners(
        &self,
        zone: ZoneView<'_>,
        input: &PlanInput<'_>,
        entries: &mut [Entry<'_>],
    ) -> Vec<Winner> {
        let mut order: Vec<_> = (0..entries.len())
            .filter(|at| !entries[*at].sets.is_empty())
            .collect();
        order.sort_by_cached_key(|at| {
            let entry = &entries[*at];
            (
                !entry.is_holder,
                !entry.in_holding_party,
                entry.desired.created,
                // Manifests in files have no age. A CNAME would keep every other type out.
                entry
                    .sets
                    .iter()
                    .any(|set| set.rtype == crate::RecordType::Cname),
                entry.object(),
            )
        });
        let Some(first) = order.first().map(|at| entries[*at].object()) else {
            return Vec::new();
        };
        let mut winners: Vec<Winner> = Vec::new();
        for at in order {
            if entries[at].object().namespace != first.namespace {
                entries[at].setback = Some(Outcome::new(
                    Reason::Conflict,
                    format!("the name is held by {first}"),
                ));
                continue;
            }
            for set in entries[at].sets.clone() {
                let is_rival = |winner: &&mut Winner| {
                    winner.set.key() == set.key()
                        || zone.excludes(input.name, winner.set.rtype, set.rtype)
                };
                match winners.iter_mut().find(is_rival) {
                    None => winners.push(Winner {
                        set,
                        entries: vec![at],
                    }),
                    Some(winner) if winner.set.rtype == set.rtype && winner.can_merge(&set) => {
                        if entries[at].publishes() {
                            let asked = winner
                                .entries
                                .iter()
                                .any(|other| entries[*other].publishes());
                            winner.set.ttl = winner
                                .set
                                .ttl
                                .filter(|_| asked)
                                .into_iter()
                                .chain(set.ttl)
                                .min();
                        }
                        winner.merge(at, &set);
                    }
                    Some(winner) => {
                        let (holder, theirs) =
                            (entries[winner.entries[0]].object(), winner.set.rtype);
                        let conflict = match theirs == set.rtype {
                            true => lost_to(holder, theirs),
                            false => Outcome::new(
                                Reason::Conflict,
                                format!(
                                    "the name is held by {holder}, and DNS allows no {} beside its {theirs}; remove one of the two, or choose another name",
                                    set.rtype
                                ),
                            ),
                        };
                        entries[at].setback.get_or_insert(conflict);
                    }
                }
            }
        }
        winners
    }

    fn loser_holds(&self, contest: &Contest<'_>, input: &PlanInput<'_>, entry: &Entry<'_>) -> bool {
        let objects = input
            .ownership
            .provenance()
            .map_or(0, |provenance| provenance.objects);
        match entry.last {
            Some(_) => entry.published_any_of(&contest.stored),
            None => entry.is_holder || (entry.in_holding_party && objects >= input.claimants.len()),
        }
    }

    /// An Ingress must not add an AAAA beside somebody's A, and so draw some of their clients.
    fn foreign_set_blocks(&self, check: &ConflictCheck<'_>, foreign: &SetKey) -> bool {
        !check.is_authored && !check.may_adopt && check.displaces(foreign)
    }
}
