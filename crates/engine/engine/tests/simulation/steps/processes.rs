//! Processes die, hand over and overlap, and clusters are rebuilt.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use zonewright_core::{Certainty, DesiredRecords};
use zonewright_engine::{Leadership, ZoneMode};

use crate::site::CALM;
use crate::world::{Process, World};
use crate::zones::Life;

const OWNERS: [&str; 3] = ["east", "second", "third"];
const FOR_EVER: Duration = Duration::from_secs(1 << 30);

impl World {
    /// The process dies, things change, and the next one learns of the objects one by one.
    pub(super) async fn crash(&mut self, meanwhile: impl FnOnce(&mut Self)) {
        self.tell(|| "crash".into());
        self.at_once(|world| {
            meanwhile(world);
            world.process = world.new_process();
            world.note_restart();
        });
        for update in self.listing(false) {
            sleep(Duration::from_millis(30)).await;
            self.process.engine.submit([update]);
        }
        self.process.engine.open();
    }

    pub(super) async fn crash_and_edit(&mut self) {
        self.crash(|world| world.edit_an_object(Certainty::Inferred))
            .await;
    }

    pub(super) async fn wait_and_restart(&mut self) {
        self.pass("a long wait", self.settings.hold_limit * 2 / 5)
            .await;
        self.crash(|_| ()).await;
    }

    fn note_restart(&self) {
        for zone in self.zones.iter() {
            zone.site.lock().note_restart();
        }
    }

    fn start_replica(&mut self) {
        let replica = self.new_process();
        replica.engine.submit(self.listing(false));
        replica.engine.open();
        self.replica = Some(replica);
        self.note_restart();
    }

    pub(super) fn toggle_second_leader(&mut self) {
        let contested_for = if let Some(replica) = self.replica.take() {
            self.tell(|| "the second leader steps down".into());
            replica.engine.set_leadership(Leadership::None);
            self.note_restart();
            CALM
        } else {
            self.tell(|| "a second leader appears".into());
            self.start_replica();
            FOR_EVER
        };
        for zone in &self.zones {
            let mut site = zone.site.lock();
            site.contested_until = Instant::now() + contested_for;
            site.has_had_two_leaders = true;
        }
    }

    /// The zones go to another replica in good order, something changes, and they come back.
    pub(super) async fn lend_the_zones(&mut self) {
        self.tell(|| "another replica gets the zones".into());
        self.hand_over(&self.process).await;
        self.start_replica();
        self.edit_an_object(Certainty::Witnessed);
        sleep(self.pick_pause()).await;
        let replica = self.replica.take().unwrap();
        self.hand_over(&replica).await;
        self.tell(|| "the zones come back".into());
        self.note_restart();
        self.configure();
    }

    async fn hand_over(&self, process: &Process) {
        self.assign(process, ZoneMode::Standby);
        process.engine.settled().await;
    }

    /// The cluster gets a new owner id and our own rules. Its objects are restored in any order,
    /// and not all of them.
    pub(super) async fn rebuild(&mut self) {
        let is_clear = self.zones.iter().all(|zone| {
            zone.former_id.is_none()
                && zone.life != Life::Retiring
                && !zone.site.lock().is_unsettled_by_others()
        });
        let Some(owner) = OWNERS
            .get(self.owners.len())
            .filter(|_| is_clear && self.rng.u8(..3) == 0)
        else {
            return self.edit_an_object(Certainty::Witnessed);
        };
        self.tell(|| format!("the cluster is rebuilt as {owner}"));
        self.crash(|world| {
            world.owners.push(owner);
            world.is_native = true;
            for zone in &mut world.zones {
                zone.approved.clear();
                let mut site = zone.site.lock();
                site.owner = owner;
                site.is_native = true;
                site.ledger.note_new_writer();
            }
            let mut restored: Vec<_> = world.objects.values().cloned().collect();
            for request in &mut restored {
                request.created = world.rng.i64(0..100);
                if world.rng.u8(..8) == 0 {
                    *request = DesiredRecords::new(request.object.clone());
                }
            }
            world.submit(restored, Certainty::Inferred);
            world.edit_an_object(Certainty::Inferred);
        })
        .await;
    }
}
