//! What a DNSZone's status remembers across restarts. Each note is written before the call that it
//! is about.

use std::sync::LazyLock;

use zonewright_api::{CLEANUP_FINALIZER, DNSZone, DNSZoneStatus};
use zonewright_provider::{Zone, ZoneDetails};

use crate::Context;
use zonewright_runtime::{Lifecycle, Result};

pub fn of(zone: &DNSZone) -> &DNSZoneStatus {
    static NONE: LazyLock<DNSZoneStatus> = LazyLock::new(DNSZoneStatus::default);
    zone.status.as_ref().unwrap_or(&NONE)
}

/// Stores the edit if it changes anything, and brings `zone` up to date. It fails if `zone` was out
/// of date.
pub async fn write(
    context: &Context,
    zone: &mut DNSZone,
    edit: impl FnOnce(&mut DNSZoneStatus),
) -> Result<()> {
    let mut status = of(zone).clone();
    edit(&mut status);
    if status != *of(zone) {
        *zone = context
            .writer
            .replace_status(&DNSZone {
                status: Some(status),
                ..zone.clone()
            })
            .await?;
    }
    Ok(())
}

/// The provider's id of the zone that may hold our records. A DNSZone that has only observed has no
/// finalizer.
pub fn used_zone(zone: &DNSZone) -> Option<&str> {
    of(zone)
        .zone_id
        .as_deref()
        .filter(|_| zone.metadata.has_finalizer(CLEANUP_FINALIZER))
}

pub fn set_place(status: &mut DNSZoneStatus, zone: &Zone) {
    status.zone_id = Some(zone.id.clone());
    status.private = Some(zone.private);
}

/// For a zone that is known not to exist. Its name servers stay noted, since the parent may still
/// have their glue.
pub fn forget_zone(status: &mut DNSZoneStatus) {
    // We deleted it, and no other zone of the domain may take its place in the rest of the
    // clean-up.
    if status.deleting {
        return;
    }
    *status = DNSZoneStatus {
        conditions: std::mem::take(&mut status.conditions),
        provider_secrets: std::mem::take(&mut status.provider_secrets),
        name_servers: std::mem::take(&mut status.name_servers),
        delegation: status.delegation,
        ..DNSZoneStatus::default()
    };
}

/// Whether the DNSZone made the zone: the provider says so, or we were stopped before we could tell
/// the provider.
pub fn is_ours(status: &DNSZoneStatus, details: &ZoneDetails, creator: &str) -> bool {
    details
        .creator
        .as_ref()
        .map_or(status.creating, |noted| noted == creator)
}
