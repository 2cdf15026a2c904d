//! The last step of a DNSZone's clean-up: deleting the emptied zone at its provider.

use kube::Resource;
use zonewright_api::DNSZone;
use zonewright_api::condition::{ConditionReason, ConditionUpdate};
use zonewright_engine::gate::Cleared;
use zonewright_engine::gate::zones::{
    self as gate, Remains, Signatures, StaysSigned, Withdrawal, ZoneStays,
};
use zonewright_provider::{Error, ErrorKind, ZoneSettings};

use super::deletion::{Stop, blocked, waiting};
use super::place::{self, Located};
use super::provision::Attempt;
use super::{notes, signatures};
use crate::Context;
use zonewright_catalog::outcome_of;
use zonewright_runtime::{EventType, Lifecycle};

/// Deletes the zone if the gate lets it go. `delegation` is missing if that was retained.
pub async fn remove(
    context: &Context,
    zone: &mut DNSZone,
    located: &Located,
    delegation: Option<Cleared<Withdrawal>>,
    attempt: &Attempt,
) -> Result<(), Stop> {
    let Located {
        connection,
        zone: stored,
        ..
    } = located;
    let account = &connection.account;
    let wanted = place::wanted(zone, &context.settings)
        .map_err(|error| waiting("the zone", &error.outcome))?;
    // The wait for the DS records is long, and must not cost calls to the provider.
    let is_bare = context
        .engine
        .zone_report(&zone.id())
        .is_some_and(|report| report.foreign_sets == 0);
    let is_next = notes::of(zone).created
        && is_bare
        && delegation.is_some()
        && other_user(context, zone, located).is_none();
    if is_next && !notes::of(zone).ds.is_empty() {
        signatures::ask_gate(context, zone, located)
            .await?
            .map_err(|why| stays_signed(zone, &why))?;
    }
    let look = async {
        // A half-made zone is not signed only to be deleted.
        let unsigned = ZoneSettings {
            dnssec: None,
            ..wanted.settings.clone()
        };
        account
            .finish_zone(stored, &unsigned, &wanted.creator, attempt.lapse(context))
            .await?;
        Ok((
            signatures::describe(context, zone, located).await?,
            account.read(stored).await?.sets,
        ))
    };
    let (details, sets) = match look.await {
        Ok(seen) => seen,
        Err(error) => return failed(context, zone, &error).await,
    };
    let is_ours =
        connection.always_creates || notes::is_ours(notes::of(zone), &details, &wanted.creator);
    let other_user = other_user(context, zone, located);
    let judge = |signatures| {
        let remains = Remains {
            is_ours,
            other_user: other_user.clone(),
            sets: &sets,
            signatures,
        };
        gate::deletion(stored, remains, delegation.as_ref())
    };
    let mut verdict = judge(Signatures::None);
    if verdict.is_ok() && !details.ds.is_empty() {
        let unsigning = signatures::ask_gate(context, zone, located).await?;
        verdict = judge(unsigning.map_or_else(Signatures::Needed, Signatures::MayGo));
    }
    let cleared = match verdict {
        Ok(cleared) => cleared,
        Err(ZoneStays::Signed(why)) => return Err(stays_signed(zone, &why).into()),
        Err(why) => {
            tell_kept(context, zone, located, &why);
            return Ok(());
        }
    };
    let was_asked_before = notes::of(zone).deleting;
    notes::write(context, zone, |status| status.deleting = true).await?;
    tracing::info!(zone = %zone.id(), "deleting the zone {}", stored.apex);
    let Err(error) = account.delete_zone(cleared, attempt.lapse(context)).await else {
        return Ok(());
    };
    if !was_asked_before && error.kind != ErrorKind::Unavailable {
        notes::write(context, zone, |status| status.deleting = false).await?;
    }
    failed(context, zone, &error).await
}

async fn failed(context: &Context, zone: &DNSZone, error: &Error) -> Result<(), Stop> {
    // An earlier try has deleted it, and lost the reply.
    if error.kind == ErrorKind::NoSuchZone && notes::of(zone).deleting {
        return Ok(());
    }
    // So that the next pass looks for the zone again.
    let mut entry = context.zone_cache.entry(zone);
    entry.unconfigured = Some(outcome_of(error));
    context.zone_cache.record(zone.id(), entry).await;
    Err(waiting("the emptied zone", &outcome_of(error)).into())
}

fn other_user(context: &Context, zone: &DNSZone, located: &Located) -> Option<String> {
    // A new leader knows the others only by their status.
    let uses_it = |other: &DNSZone| {
        notes::of(other).zone_id.as_ref() == Some(&located.zone.id)
            || context
                .zone_cache
                .entry(other)
                .place
                .is_ok_and(|other| other.zone == located.zone)
    };
    let others = context
        .zones
        .filter(|other| other.id() != zone.id() && !other.metadata.is_deleting());
    others
        .iter()
        .find(|other| other.holder() == zone.holder() && uses_it(other))
        .map(|other| other.id().to_string())
}

fn stays_signed(zone: &DNSZone, why: &StaysSigned) -> ConditionUpdate {
    let message = signatures::stays_signed(zone, why);
    match why {
        StaysSigned::DsCached(_) => ConditionUpdate::no(ConditionReason::Deleting, message),
        StaysSigned::DsPresent | StaysSigned::LookupFailed(_) => blocked(&message),
    }
}

fn tell_kept(context: &Context, zone: &DNSZone, located: &Located, because: &ZoneStays) {
    // Nobody asked for the zone of a connector to be deleted.
    if located.connection.always_creates {
        return;
    }
    let message = format!(
        "the zone {} stays at the provider, because {because}",
        located.zone.apex
    );
    tracing::warn!(zone = %zone.id(), "{message}");
    context.events.emit(
        zone.object_ref(&()),
        EventType::Warning,
        "ZoneKept",
        &message,
    );
}
