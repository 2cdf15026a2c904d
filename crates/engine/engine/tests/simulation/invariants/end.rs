//! Once faults stop, DNS is as wanted, writes cease, and nothing is left when the objects go.

use std::time::Duration;

use tokio::time::Instant;
use zonewright_core::{HoldCause, Name};

use super::writes::clash;
use crate::features::Feature;
use crate::ledger::{Ask, End, Entry};
use crate::objects::{PEER, PEERS_NAMESPACE};
use crate::site::{CALM, Site};
use crate::store::{STRANGER, Stored, Value, values_of};
use crate::world::World;

/// Longer than the time between two whole reads.
const REST: Duration = Duration::from_secs(700);

impl World {
    pub async fn come_to_an_end(mut self) {
        self.stop_faults().await;
        self.check_all_is_as_wanted().await;
        if self.has(Feature::HoldLimit) {
            self.pass("the last holds run out", self.settings.hold_limit)
                .await;
            self.check_all_is_as_wanted().await;
        }
        let writes = self.writes();
        self.pass("all is at rest", REST).await;
        if self.writes() != writes {
            self.fail("writes have not ceased");
        }

        self.delete_all_objects();
        self.pass("all objects are deleted", CALM).await;
        self.approve_all().await;
        for zone in &self.zones {
            let site = zone.site.lock();
            if let Some(stored) = site.store.all().find(|stored| site.must_go(stored)) {
                self.fail(&format!("something of ours is left over: {}", stored.set));
            }
        }
    }

    fn writes(&self) -> usize {
        self.zones.iter().map(|zone| zone.site.lock().writes).sum()
    }

    async fn check_all_is_as_wanted(&mut self) {
        self.check_witnessed_deletes_went_ahead();
        let approved_at = Instant::now();
        self.approve_all().await;
        self.is_calm = true;
        self.check();
        for zone in &self.zones {
            let site = &mut *zone.site.lock();
            site.give_up_unmarked_records();
            for (name, entry) in &site.ledger.entries {
                let fault = site
                    .lacks(name, entry)
                    .or_else(|| site.has_too_much(name, entry, approved_at));
                if let Some(fault) = fault {
                    self.fail(&format!("{fault}, at {name}"));
                }
            }
        }
    }

    /// What a person has deleted, or a hold has given up, is gone as soon as the zone is at rest,
    /// and not only in the end.
    pub fn check_nothing_lingers(&self, site: &Site) {
        let is_plain = |name: &Name| {
            !site.shared.contains(name)
                && !site.may_have_lost_its_mark(name)
                && !site.delegates(name)
        };
        let now = Instant::now();
        let is_due = |entry: &Entry| {
            entry.is_watched
                || (!entry.is_crowded()
                    && entry.live().any(|ask| site.ledger.had_run_out(ask, now)))
        };
        for (name, entry) in site
            .ledger
            .entries
            .iter()
            .filter(|(name, entry)| is_due(entry) && is_plain(name))
        {
            if let Some(fault) = site.has_too_much(name, entry, now) {
                self.fail(&format!("{fault} at rest, at {name}"));
            }
        }
    }

    fn check_witnessed_deletes_went_ahead(&self) {
        for zone in &self.zones {
            let site = zone.site.lock();
            for name in zone
                .ids()
                .filter_map(|id| self.process.engine.zone_report(id)?.braked)
                .flat_map(|braked| braked.names)
            {
                let is_witnessed = |entry: &Entry| {
                    entry.is_watched
                        && !entry.asks.is_empty()
                        && entry.asks.iter().all(|ask| ask.end == Some(End::Witnessed))
                };
                let is_plain = !self.has(Feature::Adoption) && !self.has(Feature::TwoLeaders);
                // An edit that asks for what is not granted does not say that the old records are
                // to go.
                let is_refused = self
                    .objects
                    .values()
                    .any(|request| request.intent(&name).is_some());
                if is_plain
                    && !is_refused
                    && site.ledger.entries.get(&name).is_some_and(is_witnessed)
                {
                    self.fail(&format!("a witnessed delete waits at the brake, at {name}"));
                }
            }
        }
    }
}

impl Site {
    /// Nothing shows that such a record is ours, so it counts as foreign.
    fn give_up_unmarked_records(&mut self) {
        let is_unmarked = |stored: &&Stored| {
            self.may_have_lost_its_mark(&stored.set.name)
                && !self.store.is_marked(stored)
                && !self.shared.contains(&stored.set.name)
        };
        let unmarked: Vec<_> = self
            .store
            .records()
            .filter(is_unmarked)
            .map(|stored| stored.set.clone())
            .collect();
        for set in unmarked.iter() {
            self.store.disown(&set.name, set.rtype);
        }
    }

    fn must_go(&self, stored: &Stored) -> bool {
        // The brake stays on for names that are out of sight.

        [self.owner, PEER].contains(&stored.author)
            && !self.may_stay(&stored.subject)
            && (!stored.is_a_note() || self.capabilities.lists_zone)
    }

    /// Whether something that is not ours to change may be in the way of a claim.
    pub(super) fn is_blocked(&self, name: &Name) -> bool {
        let Some(entry) = self.ledger.entries.get(name) else {
            return false;
        };
        let is_in_the_way = |stored: &Stored| match stored.author {
            STRANGER => {
                let mut asked = entry.live().flat_map(|ask| &ask.wish.values);
                stored.set.rtype.gives_addresses()
                    || asked.any(|(rtype, _)| clash(*rtype, stored.set.rtype))
            }
            author => ![self.owner, PEER].contains(&author) && !self.has_an_heir(name, entry),
        };
        self.may_stay(name)
            || self.contested_across_views.contains(name)
            || self.delegates(name)
            || self.may_have_lost_its_mark(name)
            || self
                .store
                .all()
                .filter(|stored| stored.subject == *name)
                .any(is_in_the_way)
    }

    /// Whether the namespace that had the name in the cluster before ours asks for it.
    fn has_an_heir(&self, name: &Name, entry: &Entry) -> bool {
        let mut values = self
            .store
            .at(name)
            .iter()
            .flat_map(|stored| values_of(&stored.set));
        let namespace = values.find_map(|value| entry.namespace_of(&value));
        !self.half_written.contains(name)
            && entry
                .live()
                .any(|ask| ask.publishes() && Some(ask.namespace()) == namespace)
    }

    fn lacks(&self, name: &Name, entry: &Entry) -> Option<String> {
        let wanted = entry.live().filter(|ask| ask.wish.is_home);
        let mut missing =
            wanted.flat_map(|ask| ask.wish.values.iter().map(move |value| (ask, value)));
        let (ask, value) = missing.find(|(ask, value)| {
            let beats_it = |other: Value| {
                let has_rivals = self.is_native && !self.shared.contains(name);
                clash(value.0, other.0)
                    || (has_rivals && entry.namespace_of(&other) != Some(ask.namespace()))
            };
            let mut stored = self
                .store
                .at(name)
                .iter()
                .filter(|stored| stored.author != STRANGER)
                .flat_map(|stored| values_of(&stored.set));
            !self.store.has(name, value) && !stored.any(beats_it) && !self.is_blocked(name)
        })?;
        Some(format!(
            "a wanted value is not published: {} of {}",
            value.1, ask.wish.object
        ))
    }

    fn has_too_much(&self, name: &Name, entry: &Entry, approved_at: Instant) -> Option<String> {
        let ours = self
            .store
            .at(name)
            .iter()
            .filter(|stored| stored.is_record() && self.must_go(stored));
        let mut values = ours.flat_map(|stored| values_of(&stored.set));
        let value = values.find(|value| {
            !entry
                .live()
                .any(|ask| self.may_keep(name, entry, ask, value, approved_at))
        })?;
        let is_held = entry
            .live()
            .any(|ask| !ask.publishes() && ask.values.contains(&value));
        Some(format!(
            "{}: {}",
            if is_held {
                "a hold has outlasted its limit"
            } else {
                "nobody wants a value"
            },
            value.1
        ))
    }

    fn may_keep(&self, name: &Name, entry: &Entry, ask: &Ask, value: &Value, at: Instant) -> bool {
        if ask.wish.values.contains(value) {
            return true;
        }
        let gets_nothing = !ask.values.iter().any(|value| self.store.has(name, value));
        let is_stuck = if ask.publishes() {
            gets_nothing || self.is_blocked(name)
        } else {
            !self.ledger.had_run_out(ask, at)
        };
        // Adopted values, and those that a late write brought back, may have no ask.
        let was_its = entry.asks_for(value).next().is_none()
            || entry
                .asks_for(value)
                .any(|old| old.wish.object == ask.wish.object);
        // An object that replaces another keeps the name until it has its address.
        let takes_over = |other: &Ask| {
            let is_of_one_cluster =
                (other.namespace() == PEERS_NAMESPACE) == (ask.namespace() == PEERS_NAMESPACE);
            other.publishes() && is_of_one_cluster && !self.is_blocked(name)
        };
        let is_heir = ask.wish.hold == Some(HoldCause::NoAddress) && !entry.live().any(takes_over);
        is_stuck && (was_its || is_heir || entry.is_guessed)
    }
}
