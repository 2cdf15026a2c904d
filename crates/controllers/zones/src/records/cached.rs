//! There is a DNSRecord for every source, so only digests of them are cached.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use zonewright_api::condition::{self, READY};
use zonewright_api::{CLEANUP_FINALIZER, DNSRecord};
use zonewright_core::ZoneId;

use super::{derived, status};
use zonewright_runtime::{Lifecycle, digest};

/// All that is kept of a DNSRecord.
#[derive(Clone)]
pub struct Cached {
    pub uid: u64,
    pub generation: i64,
    /// Of a derived record.
    pub shape: Option<u64>,
    pub status: u64,
    pub is_status_current: bool,
    pub is_deleting: bool,
    pub has_finalizer: bool,
    /// Those that its status names.
    pub zones: Arc<[ZoneId]>,
}

/// Each set of zones that some status names, kept once.
#[derive(Default)]
pub struct ZoneSets(Mutex<HashSet<Arc<[ZoneId]>>>);

impl ZoneSets {
    fn of(&self, record: &DNSRecord) -> Arc<[ZoneId]> {
        let hostnames = record.status.iter().flat_map(|status| &status.hostname_statuses);
        let named: BTreeSet<_> = hostnames.filter_map(|status| status.zone.as_deref()).collect();
        let zones: Arc<[_]> = named.into_iter().map(|zone| ZoneId(zone.into())).collect();
        let mut sets = self.0.lock();
        if let Some(known) = sets.get(&zones) {
            return known.clone();
        }
        if sets.len() == sets.capacity() {
            sets.retain(|set| Arc::strong_count(set) > 1);
        }
        sets.insert(zones.clone());
        zones
    }
}

impl Cached {
    pub fn of(record: DNSRecord, zone_sets: &ZoneSets) -> Self {
        let (zones, is_status_current) = (zone_sets.of(&record), is_status_current(&record));
        let (shape, metadata) = (record.spec.source.is_some().then(|| derived::shape(&record)), &record.metadata);
        let (generation, status) = (metadata.generation.unwrap_or_default(), record.status.unwrap_or_default());
        Self {
            uid: digest(metadata.uid.as_deref()),
            generation,
            shape,
            is_status_current,
            status: status::digest(status),
            is_deleting: metadata.is_deleting(),
            has_finalizer: metadata.has_finalizer(CLEANUP_FINALIZER),
            zones,
        }
    }
}

pub fn is_status_current(record: &DNSRecord) -> bool {
    let generation = record.metadata.generation.unwrap_or_default();
    record.status.as_ref().is_some_and(|status| condition::current(&status.conditions, READY, generation).is_some())
}
