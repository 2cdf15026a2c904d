//! When a delegated zone may lose its signatures. While any resolver has its DS record, unsigned answers are bogus.

use std::time::Duration;

use tokio::time::Instant;
use zonewright_api::DNSZone;
use zonewright_core::{Name, Outcome, Reason, RecordType};

use super::delegation;
use crate::Context;

/// It is kept in memory, so a restart or a handover starts the wait again.
#[derive(Clone, Copy, Default)]
pub struct Unsigning {
    /// Since when the parent is known to have no DS record.
    gone_since: Option<Instant>,
}

/// For how long a resolver may keep a DS record that it got at any time since the zone was signed.
pub fn longest_ds_ttl(zone: &DNSZone) -> u32 {
    delegation::ttl(zone).max(zone.status.as_ref().and_then(|status| status.ds_ttl).unwrap_or(0))
}

impl Unsigning {
    /// Why `dnssec: false` cannot be applied yet, supposing that the zone is signed.
    pub fn wait(&mut self, context: &Context, zone: &DNSZone, apex: &Name) -> Option<Outcome> {
        let gone_since = self.gone_since.take();
        let parent = zone.parent_id().filter(|_| zone.spec.dnssec == Some(false))?;
        let stored = context.engine.stored(&parent, apex);
        if stored.is_some_and(|sets| sets.iter().all(|set| set.rtype != RecordType::Ds)) {
            self.gone_since = Some(gone_since.unwrap_or_else(Instant::now));
        }
        let ttl = longest_ds_ttl(zone);
        if self.gone_since.is_some_and(|since| since.elapsed() >= Duration::from_secs(ttl.into())) {
            return None;
        }
        let message = format!("the zone stays signed until its DS records have been gone from {parent} for {ttl} s");
        Some(Outcome::new(Reason::Pending, message))
    }
}
