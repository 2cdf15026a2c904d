//! Follows a signed zone's DS records, so that its signatures go only when no resolver expects
//! them.

use std::time::{Duration, SystemTime};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use zonewright_api::{DNSZone, DNSZoneStatus};
use zonewright_core::{Outcome, Rdata, Reason, RecordType};
use zonewright_engine::gate::Cleared;
use zonewright_engine::gate::zones::{self as gate, DsHistory, DsLookup, StaysSigned, Unsigning};
use zonewright_provider::ZoneDetails;

use super::place::Located;
use super::provision::Attempt;
use super::{delegation, lookup, notes};
use crate::Context;
use zonewright_catalog::outcome_of;
use zonewright_runtime::{Lifecycle, Result};

/// Of a zone that we sign ourselves we see every DS record, so no TTL need be assumed.
pub async fn note_first_signing(
    context: &Context,
    zone: &mut DNSZone,
    located: &Located,
) -> Result<()> {
    let status = notes::of(zone);
    if zone.spec.dnssec != Some(true) || status.ds_ttl.is_some() || !status.ds.is_empty() {
        return Ok(());
    }
    if located
        .connection
        .account
        .describe_zone(&located.zone)
        .await
        .is_ok_and(|details| details.ds.is_empty())
    {
        notes::write(context, zone, |status| status.ds_ttl = Some(0)).await?;
    }
    Ok(())
}

/// The provider's description.
/// If that lacks the DS records that the zone had, they count until its keys are seen to be gone.
pub async fn describe(
    context: &Context,
    zone: &DNSZone,
    located: &Located,
) -> zonewright_provider::Result<ZoneDetails> {
    let mut details = located
        .connection
        .account
        .describe_zone(&located.zone)
        .await?;
    let known = &notes::of(zone).ds;
    if details.ds.is_empty() && !known.is_empty() {
        let replies = lookup::ask_name_servers(
            zone,
            &located.zone.apex,
            RecordType::Dnskey,
            &context.settings,
        )
        .await;
        if !gate::is_unsigned(&located.zone.apex, &replies) {
            details.ds = known
                .iter()
                .map(|text| Rdata::from_stored(RecordType::Ds, text))
                .collect();
        }
    }
    Ok(details)
}

/// Keeps the notes on the DS records, and carries out `dnssec: false`. The inner error is why that
/// is not done yet.
pub async fn keep(
    context: &Context,
    zone: &mut DNSZone,
    located: &Located,
    details: &mut ZoneDetails,
    attempt: &Attempt,
) -> Result<Result<(), Outcome>> {
    let is_signed = !details.ds.is_empty();
    // The clean-up looks for itself, if it is to delete the zone.
    if zone.metadata.is_deleting() {
        return Ok(Ok(()));
    }
    if zone.spec.dnssec != Some(false) {
        let seen = if is_signed {
            look(context, zone, located).await.1.ttl
        } else {
            notes::of(zone).ds_ttl
        };
        note(
            context,
            zone,
            DsHistory {
                ttl: seen,
                absent_since: None,
            },
        )
        .await?;
        return Ok(Ok(()));
    }
    let verdict = if is_signed {
        ask_gate(context, zone, located).await?
    } else {
        // It may have keys that the provider gives no DS for.
        // No parent got one from us then, so there is no TTL to wait.
        let lookup = lookup::ds(context, zone, &located.zone.apex).await;
        gate::unsigning(
            &located.zone,
            &lookup,
            DsHistory {
                ttl: Some(0),
                absent_since: None,
            },
            SystemTime::now(),
        )
    };
    let cleared = match verdict {
        Ok(cleared) => cleared,
        Err(why) if is_signed => {
            return Ok(Err(Outcome::new(Reason::Pending, stays_signed(zone, &why))));
        }
        Err(_) => return Ok(Ok(())),
    };
    if let Err(error) = located
        .connection
        .account
        .unsign_zone(cleared, attempt.lapse(context))
        .await
    {
        return Ok(Err(outcome_of(&error)));
    }
    details.ds.clear();
    let forget = |status: &mut DNSZoneStatus| {
        status.ds.clear();
        status.ds_ttl = None;
        status.ds_absent_since = None;
    };
    notes::write(context, zone, forget).await.map(Ok)
}

/// Whether the signatures of a signed zone may go now. The wait is noted, so that a restart does
/// not begin it again.
pub async fn ask_gate(
    context: &Context,
    zone: &mut DNSZone,
    located: &Located,
) -> Result<Result<Cleared<Unsigning>, StaysSigned>> {
    let (lookup, history) = look(context, zone, located).await;
    note(context, zone, history).await?;
    Ok(gate::unsigning(
        &located.zone,
        &lookup,
        history,
        SystemTime::now(),
    ))
}

pub fn stays_signed(zone: &DNSZone, why: &StaysSigned) -> String {
    let remedy = match why {
        StaysSigned::DsPresent if zone.spec.parent_ref.is_none() => {
            "; remove them at the registrar"
        }
        StaysSigned::LookupFailed(_) if zone.spec.parent_ref.is_none() => {
            "; give --resolver one that finds the parent"
        }
        _ => "",
    };
    format!("the zone stays signed, because {why}{remedy}")
}

async fn look(context: &Context, zone: &DNSZone, located: &Located) -> (DsLookup, DsHistory) {
    let lookup = lookup::ds(context, zone, &located.zone.apex).await;
    let status = notes::of(zone);
    let history = DsHistory {
        ttl: status
            .ds_ttl
            .max(zone.parent_id().map(|_| delegation::ttl(zone))),
        absent_since: status.ds_absent_since.as_ref().map(|since| since.0.into()),
    };
    // The status keeps whole seconds, and rounding down would shorten the wait.
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let history = history.after(
        &lookup,
        SystemTime::UNIX_EPOCH + Duration::from_secs(elapsed.as_secs() + 1),
    );
    (lookup, history)
}

async fn note(context: &Context, zone: &mut DNSZone, history: DsHistory) -> Result<()> {
    notes::write(context, zone, |status| {
        status.ds_ttl = history.ttl;
        status.ds_absent_since = history
            .absent_since
            .and_then(|since| since.try_into().ok())
            .map(Time);
    })
    .await
}
