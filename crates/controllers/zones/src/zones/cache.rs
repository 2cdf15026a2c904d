//! What this replica knows of each DNSZone beyond the object itself.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::sync::watch;
use zonewright_api::DNSZone;
use zonewright_core::{Outcome, Reason, ZoneId};
use zonewright_provider::ZoneDetails;

use super::place::{LookupError, ZoneLookup};
use zonewright_engine::ZoneMode;
use zonewright_runtime::{Leader, Term};

#[derive(Clone)]
pub struct Entry {
    pub uid: Option<String>,
    pub place: ZoneLookup,
    /// As last read; a failed read does not erase them.
    pub details: Option<ZoneDetails>,
    /// The generation of the DNSZone that they were read for.
    pub described: Option<i64>,
    /// Why its settings could not be applied or read back.
    pub unconfigured: Option<Outcome>,
    /// Whether its name servers have global addresses, or why that is not known.
    pub global_name_servers: Option<Result<bool, String>>,
}

impl Entry {
    fn new(zone: &DNSZone) -> Self {
        let place = Err(LookupError::pending("the zone is being set up"));
        Self {
            uid: zone.metadata.uid.clone(),
            place,
            details: None,
            described: None,
            unconfigured: None,
            global_name_servers: None,
        }
    }
}

/// This replica's role in a DNSZone, as the engine has been told it.
pub(super) struct ReplicaRole {
    pub uid: Option<String>,
    pub mode: ZoneMode,
    /// Every replica answers for the zone.
    pub is_in_process: bool,
}

#[derive(Default)]
pub struct ZoneCache {
    leader: Leader,
    roles: Mutex<HashMap<ZoneId, ReplicaRole>>,
    entries: Mutex<HashMap<ZoneId, Entry>>,
    /// When the engine last had its say on all of a zone's names.
    loaded: Mutex<HashMap<ZoneId, Option<Term>>>,
    /// When a zone was last seen to be new or in trouble.
    unsettled: Mutex<HashMap<ZoneId, Option<Term>>>,
    /// Counts the changes that the engine must be told of.
    pub(super) revision: watch::Sender<u64>,
    /// The revision that it has been told.
    pub(super) fed: watch::Sender<u64>,
}

impl ZoneCache {
    pub(crate) fn new(leader: Leader) -> Self {
        Self {
            leader,
            ..Self::default()
        }
    }

    /// Returns the roles that these replace.
    pub(super) fn set_roles(
        &self,
        roles: HashMap<ZoneId, ReplicaRole>,
    ) -> HashMap<ZoneId, ReplicaRole> {
        std::mem::replace(&mut self.roles.lock(), roles)
    }

    pub fn mode(&self, zone: &DNSZone) -> ZoneMode {
        let roles = self.roles.lock();
        roles
            .get(&zone.id())
            .filter(|role| role.uid == zone.metadata.uid)
            .map_or(ZoneMode::Standby, |role| role.mode)
    }

    /// `None` unless this replica leads, and the engine has been told to write to the zone.
    pub fn term(&self, id: &ZoneId) -> Option<Term> {
        self.leader.term().filter(|_| {
            self.roles
                .lock()
                .get(id)
                .is_some_and(|role| role.mode == ZoneMode::Write)
        })
    }

    /// How many zones there are, and how many this replica serves.
    pub fn counts(&self) -> (usize, usize) {
        let is_leading = self.leader.is_leading();
        let roles = self.roles.lock();
        (
            roles.len(),
            roles
                .values()
                .filter(|role| is_leading || role.is_in_process)
                .count(),
        )
    }

    pub fn entry(&self, zone: &DNSZone) -> Entry {
        let entry = self
            .entries
            .lock()
            .get(&zone.id())
            .filter(|entry| entry.uid == zone.metadata.uid)
            .cloned();
        entry.unwrap_or_else(|| Entry::new(zone))
    }

    /// Returns when the engine has the entry, and the DNSZone at least as new as it is in the store
    /// now.
    pub(super) async fn record(&self, id: ZoneId, entry: Entry) {
        if entry
            .place
            .as_ref()
            .is_err_and(|error| error.outcome.reason != Reason::Pending)
        {
            self.mark_unsettled(id.clone());
        }
        let old = self.entries.lock().insert(id, entry.clone());
        // Telling the engine takes a look at every zone, which a pass that found nothing new must
        // not cost.
        if old.is_none_or(|old| {
            (
                old.uid,
                old.place,
                old.details,
                old.described,
                old.global_name_servers,
            ) != (
                entry.uid,
                entry.place,
                entry.details,
                entry.described,
                entry.global_name_servers,
            )
        }) {
            self.touch();
        }
        self.until_fed().await;
    }

    /// Returns when the engine has been given the zones and their delegations anew.
    pub(super) async fn tell_engine(&self) {
        self.touch();
        self.until_fed().await;
    }

    async fn until_fed(&self) {
        let revision = *self.revision.borrow();
        // The sender is in `self`, so it outlives the wait.
        let _ = self.fed.subscribe().wait_for(|fed| *fed >= revision).await;
    }

    pub(super) fn forget(&self, id: &ZoneId) {
        self.entries.lock().remove(id);
        self.loaded.lock().remove(id);
        self.unsettled.lock().remove(id);
    }

    pub(crate) fn touch(&self) {
        self.revision.send_modify(|revision| *revision += 1);
    }

    /// Whether the engine has been through the zone in this term. A new leader reads the zone
    /// again.
    pub fn is_loaded(&self, id: &ZoneId) -> bool {
        let term = self.term(id);
        self.loaded.lock().get(id) == Some(&term)
    }

    /// Whether `Pending` means only that we have not caught up yet, so that the status written
    /// before still stands.
    pub fn is_catching_up(&self, id: &ZoneId) -> bool {
        let term = self.term(id);
        !self.is_loaded(id) && self.unsettled.lock().get(id) != Some(&term)
    }

    /// Returns whether that is news.
    pub(super) fn mark_loaded(&self, id: &ZoneId, term: Option<Term>) -> bool {
        self.loaded.lock().insert(id.clone(), term) != Some(term)
    }

    pub(super) fn mark_unsettled(&self, id: ZoneId) {
        let term = self.term(&id);
        self.unsettled.lock().insert(id, term);
    }
}
