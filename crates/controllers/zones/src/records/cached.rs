//! There is a DNSRecord for every source, so only digests of them are cached.

use zonewright_api::condition::{self, READY};
use zonewright_api::{CLEANUP_FINALIZER, DNSRecord};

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
}

impl Cached {
    pub fn of(record: DNSRecord) -> Self {
        let metadata = &record.metadata;
        Self {
            uid: digest(metadata.uid.as_deref()),
            generation: metadata.generation.unwrap_or_default(),
            shape: record
                .spec
                .source
                .is_some()
                .then(|| derived::shape(&record)),
            is_status_current: is_status_current(&record),
            is_deleting: metadata.is_deleting(),
            has_finalizer: metadata.has_finalizer(CLEANUP_FINALIZER),
            status: status::digest(record.status.unwrap_or_default()),
        }
    }
}

pub fn is_status_current(record: &DNSRecord) -> bool {
    let generation = record.metadata.generation.unwrap_or_default();
    record
        .status
        .as_ref()
        .is_some_and(|status| condition::current(&status.conditions, READY, generation).is_some())
}
