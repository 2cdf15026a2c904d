//! What this replica knows of each DNSZone beyond the object itself.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::sync::watch;
use zonewright_api::DNSZone;
use zonewright_core::{Outcome, Reason, ZoneId};
use zonewright_provider::ZoneDetails;

use super::place::{Obstacle, Place};
use crate::runtime::Leader;

/// As [`Leader::term`] gives it.
type Term = Option<u64>;

#[derive(Clone)]
pub struct Entry {
    pub uid: Option<String>,
    pub place: Place,
    /// As last read; a failed read does not erase them.
    pub details: Option<ZoneDetails>,
    /// Why its settings could not be applied or read back.
    pub unconfigured: Option<Outcome>,
}

impl Entry {
    fn new(zone: &DNSZone) -> Self {
        let place = Err(Obstacle::pending("the zone is being set up"));
        Self { uid: zone.metadata.uid.clone(), place, details: None, unconfigured: None }
    }
}

pub struct ZoneBook {
    leader: Leader,
    entries: Mutex<HashMap<ZoneId, Entry>>,
    /// When the engine last had its say on all of a zone's names.
    loaded: Mutex<HashMap<ZoneId, Term>>,
    /// When a zone was last seen to be new or in trouble.
    unsettled: Mutex<HashMap<ZoneId, Term>>,
    /// Counts the changes that the engine must be told of.
    pub(super) revision: watch::Sender<u64>,
    /// The revision that it has been told.
    pub(super) fed: watch::Sender<u64>,
}

impl ZoneBook {
    pub(crate) fn new(leader: Leader) -> Self {
        let (entries, loaded, unsettled, revision, fed) = Default::default();
        Self { leader, entries, loaded, unsettled, revision, fed }
    }

    pub fn entry(&self, zone: &DNSZone) -> Entry {
        let entry = self.entries.lock().get(&zone.id()).filter(|entry| entry.uid == zone.metadata.uid).cloned();
        entry.unwrap_or_else(|| Entry::new(zone))
    }

    /// Returns when the engine has the entry, and the DNSZone at least as new as it is in the store now.
    pub(super) async fn record(&self, id: ZoneId, entry: Entry) {
        if entry.place.as_ref().is_err_and(|obstacle| obstacle.outcome.reason != Reason::Pending) {
            self.mark_unsettled(id.clone());
        }
        self.entries.lock().insert(id, entry);
        self.tell_engine().await;
    }

    /// Returns when the engine has been given the zones and their delegations anew.
    pub(super) async fn tell_engine(&self) {
        let revision = self.touch();
        // The sender is in `self`, so it outlives the wait.
        let _ = self.fed.subscribe().wait_for(|fed| *fed >= revision).await;
    }

    pub(super) fn forget(&self, id: &ZoneId) {
        self.entries.lock().remove(id);
        self.loaded.lock().remove(id);
        self.unsettled.lock().remove(id);
    }

    pub(super) fn touch(&self) -> u64 {
        self.revision.send_modify(|revision| *revision += 1);
        *self.revision.borrow()
    }

    /// Whether the engine has been through the zone in this term. A new leader reads every zone again.
    pub fn is_loaded(&self, id: &ZoneId) -> bool {
        self.loaded.lock().get(id) == Some(&self.leader.term())
    }

    /// Whether `Pending` means only that we have not caught up yet, so that the status written before still stands.
    pub fn is_catching_up(&self, id: &ZoneId) -> bool {
        !self.is_loaded(id) && self.unsettled.lock().get(id) != Some(&self.leader.term())
    }

    /// Returns whether that is news.
    pub(super) fn mark_loaded(&self, id: &ZoneId, term: Term) -> bool {
        self.loaded.lock().insert(id.clone(), term) != Some(term)
    }

    pub(super) fn mark_unsettled(&self, id: ZoneId) {
        self.unsettled.lock().insert(id, self.leader.term());
    }
}
