//! What work on one zone may read of the rest of the engine.

use std::collections::BTreeMap;

use tokio::time::Instant;
use zonewright_core::ZoneId;
use zonewright_core::placement::ZoneSelector;

use crate::Settings;
use crate::objects::Objects;
use crate::subscription::Notifier;
use crate::zone::Zone;

/// Read-only: to change an object or another zone, a zone leaves an `Effect`.
pub(crate) struct Context<'a> {
    pub now: Instant,
    pub settings: &'a Settings,
    /// Every source has reported.
    pub is_open: bool,
    pub objects: &'a Objects,
    pub selector: &'a ZoneSelector,
    /// Without the zone that is being changed, if one is.
    pub other_zones: &'a BTreeMap<ZoneId, Box<Zone>>,
    pub notifier: &'a Notifier,
}

impl<'a> Context<'a> {
    pub fn other_zones_at(&self, apex: &str) -> impl Iterator<Item = &'a Zone> {
        self.selector
            .at(apex)
            .filter_map(|config| self.other_zones.get(&config.id).map(Box::as_ref))
    }
}
