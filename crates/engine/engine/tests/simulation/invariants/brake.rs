//! Inferred deletes that come together, and are many, wait for an approval.

use std::collections::BTreeSet;

use zonewright_core::{Change, Name, RecordType};

use super::writes::clash;
use crate::ledger::{Ask, End};
use crate::site::Site;
use crate::store::{STRANGER, Stored, Value, values_of};

pub type Sets = BTreeSet<(Name, RecordType)>;

/// The sets that one event left unwanted by inference.
struct Loss {
    sets: Sets,
    /// The most sets that were ours since.
    owned: usize,
    /// The fewest sets of ours that the zone's delegation has led to since.
    below: usize,
}

#[derive(Default)]
pub struct Losses {
    open: Vec<Loss>,
    /// What the engine has said waits at the brake.
    braked: Sets,
    /// How many sets of ours a delegation in this zone leads to.
    below: usize,
    /// An approval was given, and the brake has not been seen off since.
    pub is_approved: bool,
}

impl Losses {
    pub fn note_size(&mut self, owned: usize) {
        for loss in self.open.iter_mut() {
            loss.owned = loss.owned.max(owned);
        }
    }

    pub fn weigh_delegation(&mut self, below: usize) {
        self.below = below;
        for loss in self.open.iter_mut() {
            loss.below = loss.below.min(below);
        }
    }

    pub fn approve(&mut self) {
        *self = Self {
            is_approved: true,
            ..Self::default()
        };
    }

    /// The sets pass from one writer to another, and each has a brake of its own.
    pub fn note_new_writer(&mut self) {
        self.open.clear();
    }
}

impl Site {
    /// Whether nobody wants the set or anything in its place, and nobody was seen to delete it.
    fn is_lost(&self, stored: &Stored) -> bool {
        let set = &stored.set;
        let Some(entry) = self.ledger.entries.get(&set.name) else {
            return false;
        };
        let is_inferred =
            |ask: &Ask| ask.end == Some(End::Inferred) || (stored.is_adopted && !ask.is_live());
        let namespace = values_of(set).find_map(|value| entry.namespace_of(&value));
        let is_kin =
            |ask: &&Ask| !self.is_native || ask.wish.adopts || Some(ask.namespace()) == namespace;
        // A hold may have kept the name for its namespace, and then speaks for all of it.
        let last_keeper = |value: &Value| {
            entry
                .asks
                .iter()
                .rfind(|ask| ask.values.contains(value) || (ask.wish.hold.is_some() && is_kin(ask)))
        };
        // A mark may name any of the objects that had a value.
        let is_vouched_for = |value: Value| {
            entry.is_guessed
                && entry
                    .asks_for(&value)
                    .any(|ask| ask.end == Some(End::Witnessed))
        };
        let stays_beside = |(rtype, _): &(RecordType, _)| {
            *rtype != set.rtype
                && !clash(*rtype, set.rtype)
                && self.store.get(&set.name, *rtype).is_some()
        };
        self.is_ours(stored)
            && !(self.may_stay(&set.name)
                || self.delegates(&set.name)
                || self.is_disturbed(&set.name))
            && !self.half_written.contains(&set.name)
            && (stored.is_adopted || !values_of(set).any(is_vouched_for))
            && values_of(set).all(|value| last_keeper(&value).is_some_and(is_inferred))
            && values_of(set)
                .all(|value| entry.asks_for(&value).next_back().is_none_or(is_inferred))
            && entry
                .live()
                .filter(is_kin)
                .all(|ask| ask.publishes() && ask.values.iter().all(stays_beside))
    }

    pub fn lost_sets(&self) -> Sets {
        let lost = self.store.records().filter(|stored| self.is_lost(stored));
        lost.map(|stored| (stored.set.name.clone(), stored.set.rtype))
            .collect()
    }

    /// Notes what was lost beyond `earlier` as one event.
    pub fn note_loss(&mut self, earlier: &Sets) {
        let sets = &self.lost_sets() - earlier;
        if !sets.is_empty() && !self.losses.is_approved {
            let owned = self
                .store
                .records()
                .filter(|stored| stored.author != STRANGER)
                .count();
            self.losses.open.push(Loss {
                sets,
                owned,
                below: self.losses.below,
            });
        }
    }

    pub fn note_braked(&mut self, names: &[Name]) {
        // A provider that has just refused the note is asked again only after a pause.
        if !self
            .store
            .all()
            .any(|stored| stored.is_a_note() && stored.author == self.owner)
        {
            return;
        }
        let braked = self
            .lost_sets()
            .into_iter()
            .filter(|(name, _)| names.contains(name));
        self.losses.braked.extend(braked);
    }

    /// Forgets the sets that are wanted again, or whose delete has been witnessed since.
    pub fn review_losses(&mut self) {
        if self.losses.open.is_empty() && self.losses.braked.is_empty() {
            return;
        }
        let lost = self.lost_sets();
        self.losses.braked.retain(|set| lost.contains(set));
        for loss in self.losses.open.iter_mut() {
            loss.sets.retain(|set| lost.contains(set));
        }
        self.losses.open.retain(|loss| !loss.sets.is_empty());
    }

    /// The design's thresholds.
    fn is_too_many(&self, loss: &Loss) -> bool {
        let has_a_delegation = loss.sets.iter().any(|(_, rtype)| *rtype == RecordType::Ns);
        let below = if has_a_delegation { loss.below } else { 0 };
        let deletes = loss.sets.len().max(below);
        let names: BTreeSet<_> = loss.sets.iter().map(|(name, _)| name).collect();
        let is_all =
            loss.sets.len() == loss.owned && names.len() >= if self.is_native { 2 } else { 6 };
        (deletes > 10 && deletes * 100 > (loss.owned + below) * 30) || deletes > 100 || is_all
    }

    pub(super) fn passes_the_brake(&self, change: &Change) -> Option<String> {
        let stored = self
            .store
            .get(&change.set().name, change.set().rtype)
            .filter(|stored| self.is_lost(stored))?;
        let key = (stored.set.name.clone(), stored.set.rtype);
        if self.is_contested()
            || change
                .after()
                .is_some_and(|new| new.values == stored.set.values)
        {
            None
        } else if self.is_retaining && !stored.is_adopted {
            Some("an inferred delete went ahead in a zone that is retained".into())
        } else if self.losses.braked.contains(&key) {
            Some("a delete behind the brake went ahead without an approval".into())
        } else {
            let loss = self
                .losses
                .open
                .iter()
                .find(|loss| loss.sets.contains(&key) && self.is_too_many(loss))?;
            Some(format!(
                "inferred deletes passed the brake: {} of {} sets",
                loss.sets.len(),
                loss.owned
            ))
        }
    }
}
