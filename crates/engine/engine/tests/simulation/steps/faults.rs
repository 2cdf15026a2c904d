//! Providers fail, credentials fall short, and other people write.

use std::time::Duration;

use zonewright_core::{Certainty, Name, RecordType};
use zonewright_provider::ErrorKind;

use crate::objects::record;
use crate::provider::Fault;
use crate::site::CALM;
use crate::store::STRANGER;
use crate::world::World;

pub const FAULTS: [Fault; 7] = [
    Fault::Fail(ErrorKind::Unavailable),
    Fault::Fail(ErrorKind::Refused),
    Fault::Fail(ErrorKind::Credentials),
    Fault::RetryAfter(Duration::from_secs(3)),
    Fault::LoseReply,
    Fault::Halfway,
    Fault::Slow(Duration::from_secs(2)),
];
pub const MX: &str = "MX 10 theirs.example";
const FOREIGN: [&str; 3] = ["A 198.51.100.1", "CNAME theirs.example", MX];
/// In seconds.
const LATENESS: [u64; 3] = [1, 8, 30];

impl World {
    pub(super) fn inject_a_fault(&mut self) {
        let fault = self.pick(&FAULTS);
        let zone = self.pick_zone();
        self.tell(|| format!("{fault:?} at {}", self.zones[zone].id));
        self.zones[zone].site.lock().faults.push_back(fault);
    }

    /// A host, and a zone that it can be in.
    fn pick_place(&mut self) -> (Name, usize) {
        let host = self.pick(&self.hosts.clone());
        let zone = self.pick_zone();
        let zone = if host.is_within(&self.zones[zone].apex) {
            zone
        } else {
            0
        };
        (host, zone)
    }

    /// Without compare-and-swap nothing protects a record that is made between our read and our
    /// write, so a stranger keeps to names that we are not about to take.
    pub(super) fn write_as_a_stranger(&mut self) {
        let (host, zone) = self.pick_place();
        let set = record(host.clone(), self.pick(&FOREIGN));
        let zone = &self.zones[zone];
        let is_at_rest = self.is_at_rest(zone);
        let mut site = zone.site.lock();
        let is_asked = site
            .ledger
            .entries
            .get(&host)
            .is_some_and(|entry| entry.live().next().is_some());
        let is_there = site
            .store
            .get(&host, set.rtype)
            .is_some_and(|stored| stored.author == STRANGER);
        if is_there && (is_at_rest || !self.has(crate::features::Feature::Adoption)) {
            self.tell(|| format!("a stranger deletes {set} in {}", zone.id));
            site.store.remove(&host, set.rtype);
            site.unblocked
                .insert(host, tokio::time::Instant::now() + CALM);
        } else if is_at_rest && !is_asked && site.store.all().all(|stored| stored.subject != host) {
            self.tell(|| format!("a stranger writes {set} in {}", zone.id));
            site.store.put_as_a_stranger(set);
        }
    }

    pub(super) fn put_an_mx(&mut self) {
        let (host, zone) = self.pick_place();
        let zone = &self.zones[zone];
        if self.is_at_rest(zone)
            && zone
                .site
                .lock()
                .store
                .get(&host, RecordType::Cname)
                .is_none()
        {
            self.tell(|| format!("a stranger writes an MX at {host} in {}", zone.id));
            zone.site.lock().store.put_as_a_stranger(record(host, MX));
        } else {
            self.edit_an_object(Certainty::Witnessed);
        }
    }

    pub(super) fn tamper(&mut self) {
        let (host, zone) = self.pick_place();
        let mut site = self.zones[zone].site.lock();
        let ours = site
            .store
            .at(&host)
            .iter()
            .find(|stored| site.is_ours(stored))
            .map(|stored| stored.set.rtype);
        if let Some(rtype) = ours {
            self.tell(|| {
                format!(
                    "somebody deletes our {rtype} at {host} in {}",
                    self.zones[zone].id
                )
            });
            site.store.remove(&host, rtype);
            site.disturb(&host);
        }
    }

    /// An object's next write is held up on the way, and the object changes again meanwhile.
    pub(super) async fn overtake_a_write(&mut self) {
        let lateness = Duration::from_secs(self.pick(&LATENESS));
        let zone = self.pick_zone();
        self.zones[zone].site.lock().lateness = Some(lateness);
        let object = self.pick_object();
        self.edit(object.clone(), Certainty::Witnessed);
        self.pass(
            &format!(
                "the next write to {} lands {lateness:?} late",
                self.zones[zone].id
            ),
            lateness / 2,
        )
        .await;
        self.edit(object, Certainty::Witnessed);
        if self.rng.bool() {
            self.pass("nothing else happens", lateness + CALM).await;
        }
    }

    pub(super) fn toggle_blindness(&mut self) {
        let zone = self.pick_zone();
        let mut site = self.zones[zone].site.lock();
        site.is_hidden_from_us = !site.is_hidden_from_us;
        self.tell(|| {
            format!(
                "{} is hidden: {}",
                self.zones[zone].id, site.is_hidden_from_us
            )
        });
    }

    pub(super) fn toggle_denial(&mut self) {
        let (host, zone) = self.pick_place();
        let denied = if self.rng.u8(..3) == 0 {
            self.zones[zone].apex.child("_zw").unwrap()
        } else {
            host
        };
        let mut site = self.zones[zone].site.lock();
        site.denied = site.denied.is_none().then_some(denied);
        self.tell(|| format!("{} denies {:?}", self.zones[zone].id, site.denied));
    }

    pub async fn stop_faults(&mut self) {
        if self.replica.is_some() {
            self.toggle_second_leader();
        }
        for zone in &self.zones {
            let mut site = zone.site.lock();
            site.faults.clear();
            site.lateness = None;
            site.is_hidden_from_us = false;
            site.denied = None;
            site.is_observed = false;
        }
        self.restore_retained_zones();
        self.pass("faults stop", CALM + Duration::from_secs(LATENESS[2]))
            .await;
    }
}
