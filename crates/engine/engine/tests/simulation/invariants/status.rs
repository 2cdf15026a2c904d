//! Status does not lie. This is checked after every step.

use zonewright_core::{ObjectRef, Reason};

use crate::site::Site;
use crate::store::{Stored, values_of};
use crate::world::World;
use crate::zones::Granted;

impl World {
    pub fn check(&self) {
        for zone in &self.zones {
            if let Some(fault) = &zone.site.lock().broken_promise {
                self.fail(fault);
            }
        }
        self.check_programmed();
        self.check_emptied();
    }

    fn check_programmed(&self) {
        for report in self.process.engine.reports() {
            let object = &report.desired.object;
            for said in report
                .names
                .iter()
                .filter(|said| said.outcome.reason == Reason::Programmed)
            {
                let zone = self
                    .zones
                    .iter()
                    .find(|zone| zone.ids().any(|id| Some(id) == said.zone.as_ref()));
                let site = zone.unwrap().site.lock();
                let name = said.name.parse().unwrap();
                let is_racing = site.shared.contains(&name) && !self.is_calm;
                if site.is_disturbed(&name) || site.is_contested() || is_racing {
                    continue;
                }
                let ask = site
                    .ledger
                    .entries
                    .get(&name)
                    .and_then(|entry| entry.live().find(|ask| ask.wish.object == *object));
                if ask.is_some_and(|ask| {
                    !ask.wish
                        .values
                        .iter()
                        .all(|value| site.store.has(&name, value))
                }) {
                    self.fail(&format!("a name is falsely Programmed: {name} of {object}"));
                }
            }
        }
    }

    fn check_emptied(&self) {
        let is_emptied = |id| {
            self.process
                .engine
                .zone_report(id)
                .is_some_and(|report| report.emptied)
        };
        for zone in self
            .zones
            .iter()
            .filter(|zone| zone.ids().next().is_some() && zone.ids().all(is_emptied))
        {
            let site = zone.site.lock();
            if let Some(stored) = site
                .store
                .records()
                .find(|stored| site.is_surely_ours(stored))
            {
                self.fail(&format!("a zone is falsely emptied: it has {}", stored.set));
            }
        }
    }

    /// The engine says that nothing is left of an object that is being deleted, so its finalizer
    /// goes.
    pub fn check_nothing_is_left_of(&self, object: &ObjectRef) {
        let request = &self.objects[object];
        // A zone that does not serve the namespace must not block its finalizers. What is left
        // there goes by inference.
        if self.grants.get(&*object.namespace) == Some(&Granted::Nothing) {
            return;
        }
        for zone in self.zones.iter().filter(|zone| zone.takes(request)) {
            let site = zone.site.lock();
            for (name, _) in &request.intents {
                let Some(entry) = site
                    .ledger
                    .entries
                    .get(name)
                    .filter(|entry| !entry.is_crowded() && !entry.is_guessed)
                else {
                    continue;
                };
                let is_its = |stored: &&Stored| {
                    values_of(&stored.set)
                        .any(|value| entry.asks_for(&value).any(|ask| ask.wish.object == *object))
                };
                let mut left = site.store.at(name).iter().filter(is_its);
                if let Some(stored) = left.find(|stored| site.is_surely_ours(stored)) {
                    self.fail(&format!(
                        "a finalizer was freed too early: {object} still has {}",
                        stored.set
                    ));
                }
            }
        }
    }
}

impl Site {
    /// Whether the engine can be expected to know the record as its own.
    fn is_surely_ours(&self, stored: &Stored) -> bool {
        let name = &stored.set.name;
        self.is_ours(stored)
            && !(self.is_unsettled_by_others()
                || self.may_have_lost_its_mark(name)
                || self.may_stay(name))
    }
}
