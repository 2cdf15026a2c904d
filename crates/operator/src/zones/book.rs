//! What this replica knows of each DNSZone beyond the object itself.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
use tokio::sync::watch;
use zonewright_api::DNSZone;
use zonewright_core::{Outcome, ZoneId};
use zonewright_provider::ZoneDetails;

use super::place::{Obstacle, Place};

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

#[derive(Default)]
pub struct ZoneBook {
    entries: Mutex<HashMap<ZoneId, Entry>>,
    /// The zones on whose names the engine has had its say since this process started.
    loaded: Mutex<HashSet<ZoneId>>,
    /// Counts the changes that the engine must be told of.
    pub(super) revision: watch::Sender<u64>,
    /// The revision that it has been told.
    pub(super) fed: watch::Sender<u64>,
}

impl ZoneBook {
    pub fn entry(&self, zone: &DNSZone) -> Entry {
        let entry = self.entries.lock().get(&zone.id()).filter(|entry| entry.uid == zone.metadata.uid).cloned();
        entry.unwrap_or_else(|| Entry::new(zone))
    }

    /// Returns when the engine has the entry, and the DNSZone at least as new as it is in the store now.
    pub(super) async fn record(&self, id: ZoneId, entry: Entry) {
        self.entries.lock().insert(id, entry);
        let revision = self.touch();
        // The sender is in `self`, so it outlives the wait.
        let _ = self.fed.subscribe().wait_for(|fed| *fed >= revision).await;
    }

    pub(super) fn forget(&self, id: &ZoneId) {
        self.entries.lock().remove(id);
        self.loaded.lock().remove(id);
    }

    pub(super) fn touch(&self) -> u64 {
        self.revision.send_modify(|revision| *revision += 1);
        *self.revision.borrow()
    }

    /// Until a zone is loaded, `Pending` says nothing new about its names.
    pub fn is_loaded(&self, id: &ZoneId) -> bool {
        self.loaded.lock().contains(id)
    }

    /// Returns whether that is news.
    pub(super) fn mark_loaded(&self, id: &ZoneId) -> bool {
        self.loaded.lock().insert(id.clone())
    }
}
