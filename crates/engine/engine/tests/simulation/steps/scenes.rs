//! Runs of steps that chance alone would seldom put in this order. Faults from earlier steps still
//! strike in them.

use std::time::Duration;

use zonewright_core::{Certainty, DesiredRecords, RecordType};

use super::faults::MX;
use crate::objects::{TENANTS, asks, name, object, record};
use crate::site::CALM;
use crate::world::World;

const A_WHILE: Duration = Duration::from_secs(8);

impl World {
    /// An object named `who` asks for `text` at `host`. With no text it is deleted.
    async fn have_ask(&mut self, who: &str, host: &str, text: Option<&str>) {
        let object = object(TENANTS[0], who);
        let request = text.map_or(DesiredRecords::new(object.clone()), |text| {
            asks(object, name(host), text)
        });
        self.submit(vec![request], Certainty::Witnessed);
        self.pass("then", A_WHILE).await;
    }

    /// Two objects share a set. One asks for what it cannot have, and then the other goes.
    pub(super) async fn block_beside_a_neighbour(&mut self) {
        self.have_ask("stays", "merged", Some("A 192.0.2.#1")).await;
        self.have_ask("goes", "merged", Some("A 192.0.2.#2")).await;
        let zone = &self.zones[0];
        if self.is_at_rest(zone)
            && zone
                .site
                .lock()
                .store
                .get(&name("merged"), RecordType::Cname)
                .is_none()
        {
            zone.site
                .lock()
                .store
                .put_as_a_stranger(record(name("merged"), MX));
        }
        self.have_ask("stays", "merged", Some("CNAME lb#.example"))
            .await;
        self.have_ask("goes", "merged", None).await;
    }

    /// A delete lands after its retry, and after the name has got a record of another type.
    pub(super) async fn replace_during_a_late_delete(&mut self) {
        self.have_ask("old", "late", Some("A 192.0.2.#1")).await;
        self.zones[0].site.lock().lateness = Some(3 * A_WHILE);
        self.have_ask("old", "late", None).await;
        self.have_ask("new", "late", Some("AAAA 2001:db8::#1"))
            .await;
        self.pass("the delete lands", 3 * A_WHILE + CALM).await;
        self.have_ask("new", "late", None).await;
    }

    /// No process lives as long as the hold limit.
    pub(super) async fn hold_across_restarts(&mut self) {
        self.have_ask("held", "held", Some("A 192.0.2.#1")).await;
        self.have_ask("held", "held", Some("hold")).await;
        for _ in 0..3 {
            self.wait_and_restart().await;
        }
        self.pass("then", A_WHILE).await;
    }

    /// The same accident happens again, with the approval of the first still in place.
    pub(super) async fn lose_the_fleet_twice(&mut self) {
        for is_approved in [true, false] {
            self.submit(self.fleet.clone(), Certainty::Witnessed);
            self.pass("the fleet is back", A_WHILE).await;
            let lost = self
                .fleet
                .iter()
                .map(|request| DesiredRecords::new(request.object.clone()))
                .collect();
            self.at_once(|world| world.submit(lost, Certainty::Inferred));
            self.pass("the fleet is lost", A_WHILE).await;
            if is_approved {
                self.approve_some();
                self.pass("then", A_WHILE).await;
            }
        }
    }
}
