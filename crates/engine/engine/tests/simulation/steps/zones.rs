//! DNSZones come, change, are renamed and go.

use std::collections::BTreeSet;

use zonewright_core::{Certainty, DesiredRecords, ObjectRef, RecordType, ZoneId};

use crate::ledger::{End, Event};
use crate::objects::{PLATFORM, TENANTS, asks, name, object};
use crate::world::World;
use crate::zones::{Granted, Life};

impl World {
    fn reconfigure(&mut self, deleted: BTreeSet<ObjectRef>, change: impl FnOnce(&mut Self)) {
        self.at_once(|world| {
            change(world);
            world.keep_ledgers(&Event {
                end: End::Inferred,
                changed: BTreeSet::new(),
                deleted,
            });
            world.configure();
        });
    }

    fn set_life(&mut self, zone: usize, life: Life) {
        self.tell(|| format!("{} is {life:?}", self.zones[zone].id));
        let is_new = self.zones[zone].life == Life::Absent;
        self.reconfigure(self.objects.keys().cloned().collect(), |world| {
            world.zones[zone].life = life;
            world.zones[zone].site.lock().is_retaining = life == Life::Retaining;
        });
        if is_new {
            self.zones[zone].site.lock().note_restart();
        }
    }

    pub(super) fn change_a_grant(&mut self) {
        let namespace = self.pick(&TENANTS);
        let some = [
            Granted::Nothing,
            Granted::OnlyType(RecordType::A),
            Granted::OnlyName(name("a")),
        ];
        let granted = if self.grants[namespace] == Granted::All {
            self.pick(&some)
        } else {
            Granted::All
        };
        // The objects of a namespace that gets a zone back are as new to it as after a restart.
        if self.grants[namespace] == Granted::Nothing {
            for zone in self.zones.iter() {
                zone.site.lock().ledger.note_restart();
            }
        }
        self.tell(|| format!("{namespace} is granted {granted:?}"));
        self.reconfigure(BTreeSet::new(), |world| {
            drop(world.grants.insert(namespace, granted))
        });
    }

    pub(super) fn toggle_observing(&mut self) {
        let zone = self.pick_zone();
        let is_observed = !self.zones[zone].site.lock().is_observed;
        self.tell(|| format!("{} is only observed: {is_observed}", self.zones[zone].id));
        self.zones[zone].site.lock().is_observed = is_observed;
        self.configure();
    }

    pub(super) fn delete_or_restore_a_zone(&mut self) {
        let zone = self.pick_zone();
        match self.zones[zone].life {
            _ if self.zones[zone].former_id.is_some() => {}
            Life::Live if self.rng.bool() => self.set_life(zone, Life::Retiring),
            Life::Live => self.set_life(zone, Life::Retaining),
            Life::Retiring => self.approve_some(),
            Life::Retaining if self.rng.bool() => self.relist(),
            Life::Retaining | Life::Absent => self.set_life(zone, Life::Live),
        }
    }

    pub(super) fn restore_retained_zones(&mut self) {
        for zone in 0..self.zones.len() {
            if self.zones[zone].life == Life::Retaining {
                self.set_life(zone, Life::Live);
            }
        }
        self.configure();
    }

    /// The old DNSZone is deleted as the new one is made, while we run or while we are down.
    pub(super) async fn rename_a_zone(&mut self) {
        let index = self.pick_zone();
        let zone = &self.zones[index];
        if zone.life != Life::Live
            || zone.former_id.is_some()
            || zone.site.lock().is_unsettled_by_others()
        {
            return self.approve_some();
        }
        let id = ZoneId::of(PLATFORM, &format!("renamed-{}", self.rng.u32(..)));
        self.tell(|| format!("{} is renamed to {id}", self.zones[index].id));
        let rename = |world: &mut Self| {
            let zone = &mut world.zones[index];
            zone.former_id = Some(std::mem::replace(&mut zone.id, id));
            let mut site = zone.site.lock();
            site.is_being_renamed = true;
            site.note_restart();
            site.ledger.note_new_writer();
            site.losses.note_new_writer();
        };
        if self.rng.bool() {
            self.crash(rename).await;
        } else {
            rename(self);
        }
        self.configure();
    }

    /// As the operator does, once the engine reports that nothing of ours is left in a zone that is
    /// being deleted.
    pub fn forget_emptied_zones(&mut self) {
        for index in 0..self.zones.len() {
            let zone = &self.zones[index];
            let is_emptied = |id| {
                self.process
                    .engine
                    .zone_report(id)
                    .is_some_and(|report| report.emptied)
            };
            if zone.site.lock().is_unsettled_by_others() {
                continue;
            }
            if zone.former_id.as_ref().is_some_and(is_emptied) {
                self.tell(|| format!("the former {} is gone", zone.id));
                zone.site.lock().is_being_renamed = false;
                self.zones[index].former_id = None;
                self.configure();
            } else if zone.life == Life::Retiring && is_emptied(&zone.id) {
                self.set_life(index, Life::Absent);
            }
        }
    }

    pub(super) fn change_the_child(&mut self) {
        let child = self.zones.len() - 1;
        match self.zones[child].life {
            _ if self.rng.u8(..3) > 0
                || !self.is_native
                || self.zones[child].former_id.is_some() =>
            {
                self.toggle_delegation();
            }
            Life::Live => self.set_life(child, Life::Retiring),
            Life::Retiring | Life::Retaining => self.approve_some(),
            Life::Absent => self.set_life(child, Life::Live),
        }
    }

    pub fn toggle_delegation(&mut self) {
        // Under ExternalDNS's rules an NS goes to the child itself, which refuses it.
        if !self.is_native {
            return;
        }
        let delegation = object(PLATFORM, "delegation");
        if !self.objects.contains_key(&delegation) {
            return self.submit(
                vec![asks(delegation, name("eu"), "NS ns.example")],
                Certainty::Witnessed,
            );
        }
        let certainty = self.pick(&[Certainty::Witnessed, Certainty::Inferred]);
        self.at_once(|world| world.submit(vec![DesiredRecords::new(delegation)], certainty));
    }

    /// Tells the parent how much its delegation leads to. Only what has stayed there since it was
    /// last told counts.
    pub fn weigh_the_child(&self) {
        let Some(child) = self
            .zones
            .last()
            .filter(|zone| zone.apex != self.zones[0].apex)
        else {
            return;
        };
        let is_known =
            child.life == Life::Live && child.former_id.is_none() && self.is_at_rest(child);
        let site = child.site.lock();
        let is_wanted = |name| {
            site.ledger
                .entries
                .get(name)
                .is_some_and(|entry| entry.live().next().is_some())
        };
        let ours = site
            .store
            .records()
            .filter(|stored| site.is_ours(stored) && is_wanted(&stored.set.name));
        self.zones[0]
            .site
            .lock()
            .losses
            .weigh_delegation(if is_known { ours.count() } else { 0 });
    }
}
