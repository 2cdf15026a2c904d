//! Our own ownership marks.

use std::sync::Arc;

use crate::{ZoneId, short_hash};

/// Whoever writes marks: an owner id and, under `run`, one DNSZone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Writer {
    pub owner: Arc<str>,
    /// A hash of the DNSZone's namespace and name, since marks are public; empty without one.
    pub zone: Arc<str>,
}

impl Writer {
    pub fn new(owner: &str, zone: Option<&ZoneId>) -> Self {
        Self { owner: owner.into(), zone: zone.map_or_else(Arc::default, |id| short_hash([&*id.0], 10).into()) }
    }
}
