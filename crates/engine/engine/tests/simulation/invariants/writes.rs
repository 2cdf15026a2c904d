//! What no write may do.

use std::collections::BTreeSet;

use tokio::time::Instant;
use zonewright_core::{Change, ChangeGroup, RecordType};

use crate::ledger::{Ask, End, Entry};
use crate::objects::{PEER, PEERS_NAMESPACE};
use crate::site::Site;
use crate::store::{Author, STRANGER, Stored, Value, marked_types, values_of};

/// Whether sets of the two types, with different values, cannot be at one name.
pub fn clash(one: RecordType, other: RecordType) -> bool {
    one == RecordType::Cname || other == RecordType::Cname
}

impl Site {
    pub fn fault_in_batch(&self, groups: &[ChangeGroup], author: Author) -> Option<String> {
        let sets: Vec<_> = groups
            .iter()
            .flat_map(ChangeGroup::in_order)
            .map(Change::set)
            .collect();
        let distinct: BTreeSet<_> = sets.iter().map(|set| (&set.name, set.rtype)).collect();
        let fits = groups.len() == 1
            || (self.capabilities.atomic && sets.len() <= self.capabilities.max_changes);
        if self.is_observed && author != PEER {
            Some("a zone that is only observed was written to".into())
        } else if distinct.len() < sets.len() || !fits {
            Some("a write has one set twice, or more than the provider takes".into())
        } else {
            None
        }
    }

    pub fn fault_in(&self, group: &ChangeGroup, author: Author) -> Option<String> {
        let entry = self.ledger.entries.get(&group.name)?;
        let judge = Judge {
            site: self,
            entry,
            group,
            author,
        };
        let harm = || {
            judge
                .loses_a_value()
                .or_else(|| judge.leaves_a_gap())
                .or_else(|| judge.moves_the_name())
        };
        let is_known = !self.is_disturbed(&group.name) && !self.delegates(&group.name);
        let fault = judge
            .touches_a_foreign_set()
            .or_else(|| is_known.then(harm)?);
        let fault = fault.or_else(|| {
            group
                .records
                .iter()
                .find_map(|change| self.passes_the_brake(change))
        });
        fault.map(|fault| format!("{fault}, at {}", group.name))
    }
}

struct Judge<'a> {
    site: &'a Site,
    entry: &'a Entry,
    group: &'a ChangeGroup,
    author: Author,
}

impl Judge<'_> {
    fn is_shared(&self) -> bool {
        self.site.shared.contains(&self.group.name)
    }

    fn written(&self) -> impl Iterator<Item = Value> {
        self.group
            .records
            .iter()
            .filter_map(Change::after)
            .flat_map(values_of)
    }

    /// The stored values that go.
    fn removed(&self) -> Vec<Value> {
        // Without compare-and-swap, two writers overwrite what they have not yet read of each
        // other.
        let races =
            self.is_shared() || self.site.is_contested() || self.site.capabilities.compare_and_swap;
        let mut removed = Vec::new();
        for change in &self.group.records {
            let stored = self.site.store.get(&self.group.name, change.set().rtype);
            let has = |set: Option<&zonewright_core::RecordSet>, value: &Value| {
                set.is_some_and(|set| set.values.contains(&value.1))
            };
            let goes = |value: &Value| {
                !has(change.after(), value) && (!races || has(change.before(), value))
            };
            removed.extend(
                stored
                    .iter()
                    .flat_map(|stored| values_of(&stored.set))
                    .filter(goes),
            );
        }
        removed
    }

    fn empties_the_name(&self) -> bool {
        let stays = |stored: &&Stored| {
            !self
                .group
                .records
                .iter()
                .any(|change| change.set().rtype == stored.set.rtype)
        };
        let mut rest = self.site.store.at(&self.group.name).iter().filter(stays);
        self.written().next().is_none() && !rest.any(|stored| stored.set.rtype.gives_addresses())
    }

    fn touches_a_foreign_set(&self) -> Option<String> {
        let marked = self
            .group
            .mark
            .iter()
            .filter_map(Change::after)
            .flat_map(|set| marked_types(set, self.author));
        let changed = self.group.records.iter().map(|change| change.set().rtype);
        let mut touched = changed
            .chain(marked)
            .filter_map(|rtype| self.site.store.get(&self.group.name, rtype));
        let foreign =
            touched.find(|stored| stored.author != self.author && !self.may_take(stored))?;
        Some(format!(
            "a foreign record has changed: {} of {}",
            foreign.set, foreign.author
        ))
    }

    fn may_take(&self, stored: &Stored) -> bool {
        if stored.author == STRANGER {
            let adopts = |ask: &Ask| {
                ask.wish.adopts
                    && ask
                        .values
                        .iter()
                        .any(|(rtype, _)| *rtype == stored.set.rtype)
            };
            return self.entry.live().any(adopts);
        }
        // It is of the cluster that ours has replaced.
        let is_heir = |ask: &Ask| {
            ask.wish.adopts
                || values_of(&stored.set).any(|value| {
                    self.entry
                        .namespace_of(&value)
                        .is_none_or(|namespace| namespace == ask.namespace())
                })
        };
        self.is_shared()
            || self.site.half_written.contains(&self.group.name)
            || self.entry.live().any(is_heir)
    }

    fn keeps(&self, ask: &Ask) -> bool {
        let is_the_writers = (ask.namespace() == PEERS_NAMESPACE) == (self.author == PEER);
        match ask.end {
            // The other installation knows only what the marks tell it.
            None if !is_the_writers => ask.publishes() && ask.seen_at.is_some(),
            None if ask.publishes() => true,
            None => !self.entry.is_guessed && !self.site.ledger.may_have_run_out(self.entry, ask),
            Some(End::Retained) => {
                ask.seen_at.is_some() && !(ask.wish.hold.is_some() && self.entry.is_guessed)
            }
            Some(_) => false,
        }
    }

    /// Whether the value has to make way for another object's, by the rules of who gets a name.
    fn makes_way(&self, value: &Value) -> bool {
        let namespace = self.entry.namespace_of(value);
        self.written().any(|new| {
            match self.site.is_native && self.entry.namespace_of(&new) != namespace {
                true => self.may_change_hands(),
                false => clash(value.0, new.0),
            }
        })
    }

    /// The mark already names the next namespace, or that one was told to adopt.
    fn may_change_hands(&self) -> bool {
        let mut stored = self.site.store.at(&self.group.name).iter();
        self.site.half_written.contains(&self.group.name)
            || (stored.any(|stored| stored.author != self.author)
                && self.entry.live().any(|ask| ask.wish.adopts))
    }

    fn loses_a_value(&self) -> Option<String> {
        if self.site.is_contested() && !self.empties_the_name() {
            return None;
        }
        let is_left_of_a_move =
            self.site.half_written.contains(&self.group.name) && self.entry.is_crowded();
        self.removed()
            .iter()
            .filter(|value| !self.makes_way(value) && !is_left_of_a_move)
            .find_map(|value| {
                let ask = self.entry.asks_for(value).find(|ask| self.keeps(ask))?;
                let what = if ask.publishes() {
                    "wanted"
                } else if ask.is_live() {
                    "held"
                } else {
                    "retained"
                };
                Some(format!(
                    "a {what} value was removed: {} of {}",
                    value.1, ask.wish.object
                ))
            })
    }

    /// Somebody has just removed their own record, and the engine may not have read that yet.
    fn seems_blocked(&self) -> bool {
        self.site
            .unblocked
            .get(&self.group.name)
            .is_some_and(|until| Instant::now() < *until)
    }

    fn leaves_a_gap(&self) -> Option<String> {
        let is_blocked =
            self.site.is_blocked(&self.group.name) || self.is_shared() || self.site.is_contested();
        let has_a_gap = !is_blocked
            && !self.seems_blocked()
            && !self.removed().is_empty()
            && self.empties_the_name();
        // Another namespace gets a name from a renamed DNSZone only once that one has let go of it.
        let has_a_right = |ask: &Ask| {
            !self.site.is_being_renamed
                || (!self.site.half_written.contains(&self.group.name)
                    && self
                        .removed()
                        .iter()
                        .any(|value| self.entry.namespace_of(value) == Some(ask.namespace())))
        };
        let ask = self
            .entry
            .live()
            .find(|ask| has_a_gap && ask.publishes() && ask.wish.is_home && has_a_right(ask))?;
        Some(format!(
            "a name was deleted while {} wanted it",
            ask.wish.object
        ))
    }

    fn moves_the_name(&self) -> Option<String> {
        if !self.site.is_native
            || self.is_shared()
            || self.site.is_contested()
            || self.may_change_hands()
        {
            return None;
        }
        // A claim that is blocked reserves nothing.
        let has_an_mx = self
            .site
            .store
            .get(&self.group.name, RecordType::Mx)
            .is_some();
        if (self.site.is_blocked(&self.group.name) && has_an_mx) || self.seems_blocked() {
            return None;
        }
        let to = self
            .written()
            .find_map(|value| self.entry.namespace_of(&value))?;
        let stored = self
            .site
            .store
            .at(&self.group.name)
            .iter()
            .filter(|stored| stored.author != STRANGER);
        let mut from = stored
            .flat_map(|stored| values_of(&stored.set))
            .filter_map(|value| self.entry.namespace_of(&value));
        let still_asks = |namespace| {
            self.entry
                .live()
                .any(|ask| ask.publishes() && ask.namespace() == namespace)
        };
        let from = from.find(|from| *from != to && still_asks(*from))?;
        Some(format!("a live name moved from namespace {from} to {to}"))
    }
}
