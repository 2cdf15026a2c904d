//! What can happen next.

mod faults;
mod fleet;
mod objects;
mod processes;
mod scenes;
mod zones;

use std::time::Duration;

use zonewright_core::Certainty;

use crate::features::Feature;
use crate::invariants::Sets;
use crate::world::World;
use crate::zones::Zone;

pub use faults::FAULTS;

/// In milliseconds. The short ones end inside a provider call, or between two.
pub const PAUSES: [u64; 10] = [0, 3, 7, 12, 17, 25, 500, 4000, 15_000, 15_000];

impl World {
    pub async fn step(&mut self) {
        match self.rng.u8(..100) {
            0..32 => self.edit_an_object(Certainty::Witnessed),
            32..36 => self.relist(),
            36..52 => self.inject_a_fault(),
            52..55 if self.replica.is_none() => self.lend_the_zones().await,
            52..60 => self.write_as_a_stranger(),
            60..67 => self.crash_and_edit().await,
            67..69 => self.approve_some(),
            _ => self.exercise_a_feature().await,
        }
        let pause = self.pick_pause();
        self.pass("then", pause).await;
    }

    async fn exercise_a_feature(&mut self) {
        match self.pick(&self.features.clone()) {
            Feature::Views | Feature::Retain => self.edit_an_object(Certainty::Witnessed),
            Feature::Child => self.change_the_child(),
            Feature::Grants => self.change_a_grant(),
            Feature::Peer => self.change_a_shared_name(),
            Feature::Rebuild => self.rebuild().await,
            Feature::Rename => self.rename_a_zone().await,
            Feature::ZoneDeletion => self.delete_or_restore_a_zone(),
            Feature::Adoption if self.rng.u8(..4) == 0 => self.delete_the_fleet(),
            Feature::Adoption => self.write_as_a_stranger(),
            Feature::Fleet if self.rng.u8(..12) == 0 => self.lose_the_fleet_twice().await,
            Feature::Fleet => self.change_the_fleet().await,
            Feature::HoldLimit if self.rng.u8(..6) == 0 => self.hold_across_restarts().await,
            Feature::HoldLimit => self.wait_and_restart().await,
            Feature::Blocked if self.rng.u8(..4) == 0 => self.block_beside_a_neighbour().await,
            Feature::Blocked => self.put_an_mx(),
            Feature::LateWrites if self.rng.u8(..4) == 0 => {
                self.replace_during_a_late_delete().await
            }
            Feature::LateWrites => self.overtake_a_write().await,
            Feature::Blind => self.toggle_blindness(),
            Feature::Denied => self.toggle_denial(),
            Feature::Unlisted => self.crash_and_edit().await,
            Feature::ObserveOnly => self.toggle_observing(),
            Feature::TwoLeaders => self.toggle_second_leader(),
            Feature::Tampering => self.tamper(),
        }
    }

    fn pick_pause(&mut self) -> Duration {
        Duration::from_millis(self.pick(&PAUSES))
    }

    fn pick_zone(&mut self) -> usize {
        self.rng.usize(..self.zones.len())
    }

    /// What each zone has lost so far. `None` where the engine may learn of the next loss bit by
    /// bit.
    fn before_a_loss(&self) -> Vec<Option<Sets>> {
        let is_clear = |zone: &Zone| self.is_at_rest(zone) && zone.former_id.is_none();
        self.zones
            .iter()
            .map(|zone| is_clear(zone).then(|| zone.site.lock().lost_sets()))
            .collect()
    }

    fn after_a_loss(&self, before: Vec<Option<Sets>>) {
        for (zone, earlier) in self.zones.iter().zip(before) {
            earlier.inspect(|earlier| zone.site.lock().note_loss(earlier));
        }
    }

    /// Whatever `event` leaves unwanted by inference is one loss.
    fn at_once(&mut self, event: impl FnOnce(&mut Self)) {
        let before = self.before_a_loss();
        event(self);
        self.after_a_loss(before);
    }
}
