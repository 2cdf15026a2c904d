//! Many objects are lost together and return in waves, and people approve what waits at the brake.

use std::time::Duration;

use tokio::time::sleep;
use zonewright_core::{Certainty, DesiredRecords, ZoneId};
use zonewright_engine::Engine;

use crate::features::Feature;
use crate::objects::{TENANTS, asks, name, object, record};
use crate::world::World;

const A: &str = "A 192.0.2.#1";
const BOTH_FAMILIES: &str = "A 192.0.2.#1 + AAAA 2001:db8::#1";
/// Around the brake's thresholds.
const SIZES: [usize; 6] = [2, 6, 11, 12, 14, 16];
/// Over 100 of so many are still under 30%.
const LARGE: usize = 350;
/// Longer than the engine takes to judge deletes and carry them out.
const AFTER_APPROVAL: Duration = Duration::from_secs(30);

impl World {
    pub fn create_fleet(&mut self) {
        let size = if self.rng.u16(..400) == 0 {
            LARGE
        } else {
            self.pick(&SIZES)
        };
        let is_in_the_child = self.has(Feature::Child) && self.rng.bool();
        let text = self.pick(&[A, BOTH_FAMILIES]);
        let adopt = self.has(Feature::Adoption);
        for number in 0..size {
            let host = name(&format!(
                "f{number}{}",
                if is_in_the_child { ".eu" } else { "" }
            ));
            if adopt {
                let zone = if is_in_the_child {
                    self.zones.len() - 1
                } else {
                    0
                };
                self.zones[zone]
                    .site
                    .lock()
                    .store
                    .put_as_a_stranger(record(host.clone(), "A 192.0.2.11"));
            }
            self.fleet.push(DesiredRecords {
                adopt,
                ..asks(object(TENANTS[0], &format!("f{number}")), host, text)
            });
        }
        self.submit(self.fleet.clone(), Certainty::Witnessed);
    }

    pub(super) async fn change_the_fleet(&mut self) {
        self.pass("the fleet's turn", Duration::from_secs(5)).await;
        let mut amiss = self.fleet.clone();
        amiss.retain(|request| self.objects.get(&request.object) != Some(request));
        match self.rng.u8(..10) {
            _ if amiss.is_empty() => self.lose_the_fleet().await,
            0..3 => self.approve_some(),
            3 => self.approve_too_late(amiss).await,
            4 => self.lose_the_fleet().await,
            5 => self.want_a_lost_name(&amiss),
            6..8 => self.submit(amiss, Certainty::Witnessed),
            _ => self.send_a_wave(amiss),
        }
    }

    /// As when somebody backs out of an import.
    pub(super) fn delete_the_fleet(&mut self) {
        let deleted = self
            .fleet
            .iter()
            .map(|request| DesiredRecords::new(request.object.clone()))
            .collect();
        self.at_once(|world| world.submit(deleted, Certainty::Witnessed));
    }

    fn send_a_wave(&mut self, mut amiss: Vec<DesiredRecords>) {
        self.rng.shuffle(&mut amiss);
        amiss.truncate(self.rng.usize(1..=amiss.len()));
        self.submit(amiss, Certainty::Witnessed);
    }

    /// Another namespace asks for it.
    fn want_a_lost_name(&mut self, amiss: &[DesiredRecords]) {
        if self.is_native {
            let (name, _) = self.pick(amiss).intents.remove(0);
            self.submit(
                vec![asks(object(TENANTS[1], "squatter"), name, A)],
                Certainty::Witnessed,
            );
        }
    }

    async fn lose_the_fleet(&mut self) {
        let mut lost = self.fleet.clone();
        match self.rng.bool() {
            _ if lost.len() == LARGE => lost.truncate(101),
            true => lost.truncate(self.rng.usize(1..=lost.len())),
            false => {}
        }
        let keeps_its_a = self.rng.u8(..4) == 0;
        for request in &mut lost {
            let (name, _) = request.intents.remove(0);
            if keeps_its_a {
                request.intents = asks(request.object.clone(), name, A).intents;
            }
        }
        match self.rng.u8(..8) {
            0..3 => {
                self.crash(|world| world.submit(lost, Certainty::Inferred))
                    .await
            }
            3..5 => self.at_once(|world| world.submit(lost, Certainty::Inferred)),
            5 if self.fleet.len() < LARGE => self.lose_one_by_one(lost).await,
            _ => self.at_once(|world| world.submit(lost, Certainty::Witnessed)),
        }
    }

    /// As when a CRD is removed.
    async fn lose_one_by_one(&mut self, lost: Vec<DesiredRecords>) {
        let before = self.before_a_loss();
        for request in lost {
            sleep(Duration::from_millis(300)).await;
            self.submit(vec![request], Certainty::Inferred);
        }
        self.after_a_loss(before);
    }

    /// Approves what waits in each zone. Returns whether anything did.
    fn approve(&mut self) -> bool {
        let waiting = |engine: &Engine, id: &ZoneId| {
            Some((id.clone(), engine.zone_report(id)?.braked?.digest))
        };
        let mut any = false;
        for index in 0..self.zones.len() {
            let zone = &self.zones[index];
            let peers_id = zone.peers_id();
            let ours = zone
                .ids()
                .filter_map(|id| waiting(&self.process.engine, id));
            let peers = self
                .peer
                .iter()
                .filter(|_| index == 0)
                .filter_map(|peer| waiting(&peer.engine, &peers_id));
            let approvals: Vec<_> = ours.chain(peers).collect();
            for (id, digest) in approvals {
                self.tell(|| format!("{digest} is approved in {id}"));
                self.zones[index].site.lock().losses.approve();
                self.zones[index].approved.insert(id, digest);
                any = true;
            }
        }
        self.configure();
        any
    }

    pub(super) fn approve_some(&mut self) {
        self.approve();
    }

    pub async fn approve_all(&mut self) {
        for _ in 0..5 {
            if !self.approve() {
                return;
            }
            self.pass("after the approval", AFTER_APPROVAL).await;
        }
        self.fail("deletes still wait at the brake, however often they are approved");
    }

    /// Somebody approves a digest, though the list has changed since they read it.
    async fn approve_too_late(&mut self, amiss: Vec<DesiredRecords>) {
        let digest = |world: &Self| {
            Some(
                world
                    .process
                    .engine
                    .zone_report(&world.zones[0].id)?
                    .braked?
                    .digest,
            )
        };
        let read = digest(self);
        self.send_a_wave(amiss);
        self.pass("a wave", Duration::from_secs(5)).await;
        let Some(read) = read
            .filter(|read| self.is_at_rest(&self.zones[0]) && digest(self).as_ref() != Some(read))
        else {
            return;
        };
        let id = self.zones[0].id.clone();
        self.zones[0].approved.insert(id.clone(), read);
        self.configure();
        self.pass("an outdated digest is approved", Duration::from_secs(5))
            .await;
        self.zones[0].approved.remove(&id);
        self.configure();
    }
}
