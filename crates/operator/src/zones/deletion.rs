//! What must be true at the provider before a deleted DNSZone may go.

use kube::Resource;
use zonewright_api::condition::{Finding, Why};
use zonewright_api::hostname::explain;
use zonewright_api::zone::DeletionPolicy;
use zonewright_api::{ABANDON_ANNOTATION, DNSZone};
use zonewright_core::{Outcome, Reason, RecordSet, RecordType};
use zonewright_engine::ZoneReport;
use zonewright_provider::{ErrorKind, ZoneSettings};

use super::place::{self, Located};
use super::{delegation, status};
use crate::Context;
use crate::leftovers;
use crate::providers::outcome_of;
use crate::runtime::Severity;

/// Carries out the deletion policy as far as it can. The error is what `Ready` reads meanwhile.
pub async fn clean_up(context: &Context, zone: &DNSZone) -> Result<(), Finding> {
    withdraw_delegation(context, zone)?;
    let (entry, policy) = (context.book.entry(zone), zone.spec.deletion_policy);
    let Some(report) = context.engine.zone_report(&zone.id()).filter(|_| !zone.spec.observe_only) else {
        return Ok(());
    };
    if policy == DeletionPolicy::Retain {
        // Records that were deleted before the zone are not retained, so they get their turn.
        let failure = first_failure(context, zone);
        if failure.reason != Reason::Pending && !entry.place.is_err_and(|obstacle| obstacle.is_absent) {
            return Err(waiting("the records of deleted objects", &failure));
        }
        let is_busy = report.trouble.as_ref().map_or(!report.settled, |trouble| trouble.reason == Reason::Pending);
        return if is_busy { Err(Finding::no(Why::Deleting, "changes in flight are being finished")) } else { Ok(()) };
    }
    let located = match entry.place {
        Ok(located) => located,
        Err(obstacle) if obstacle.is_absent || (report.emptied && policy == DeletionPolicy::DeleteRecords) => {
            return Ok(());
        }
        Err(obstacle) => return Err(waiting(&what_is_left(zone, &report), &obstacle.outcome)),
    };
    if !(report.emptied && report.settled) {
        let cause = report.trouble.clone().unwrap_or_else(|| first_failure(context, zone));
        return Err(status::braked(&report).unwrap_or_else(|| waiting(&what_is_left(zone, &report), &cause)));
    }
    let connection = &located.connection;
    let deleted = match policy {
        // Every replica drops its own copy when the object goes.
        _ if connection.capabilities().in_process => Ok(()),
        // Another DNSZone has records there, or had and retained them.
        _ if connection.always_creates && report.foreign_sets > 0 => Ok(()),
        _ if connection.always_creates => connection.call(connection.provider().delete_zone(&located.zone)).await,
        DeletionPolicy::DeleteZone => delete_if_ours(context, zone, &located).await,
        _ => Ok(()),
    };
    match deleted {
        Err(error) if error.kind != ErrorKind::NoSuchZone => Err(waiting("the emptied zone", &outcome_of(&error))),
        // An earlier pass may have deleted it, and then failed to let the object go.
        _ => Ok(()),
    }
}

/// `Deleting` while we are at it, and `CleanupBlocked`, with the way out, while we cannot be.
pub fn waiting(what: &str, cause: &Outcome) -> Finding {
    if cause.reason == Reason::Pending {
        return Finding::no(Why::Deleting, format!("removing {what}"));
    }
    blocked(&format!("{what}: {}: {}", cause.reason, cause.message))
}

pub fn blocked(what_and_why: &str) -> Finding {
    let remedy = format!("fix the cause, or annotate this object with {ABANDON_ANNOTATION}=true to leave it there");
    Finding::no(
        Why::CleanupBlocked,
        format!("something is left at the provider; {remedy}. Left behind: {what_and_why}"),
    )
}

fn what_is_left(zone: &DNSZone, report: &ZoneReport) -> String {
    // Without a provider the engine may never have read the zone.
    let last_known = zone.status.as_ref().and_then(|status| status.names).unwrap_or_default();
    let names = if report.names == 0 { last_known } else { report.names as i64 };
    // The status's count lags, so none there does not show that the zone has none.
    let count = if names == 0 { String::new() } else { format!(" (names: {names})") };
    format!("our records and marks in {}{count}", report.apex)
}

/// Why some name that is no longer wanted is still in the zone.
fn first_failure(context: &Context, zone: &DNSZone) -> Outcome {
    let mut outcomes = context.engine.left_behind_in(&zone.id()).into_iter().map(|name| name.outcome);
    outcomes.find(|outcome| outcome.reason != Reason::Pending).unwrap_or(Reason::Pending.into())
}

/// The parent must not point at servers that no longer hold the zone.
fn withdraw_delegation(context: &Context, zone: &DNSZone) -> Result<(), Finding> {
    let Some(report) = context.engine.report(&delegation::object(zone)) else { return Ok(()) };
    let left = leftovers(context, Some(&report), &[]);
    if !report.request.leaving || (!left.is_empty() && left.iter().all(|name| name.outcome.reason == Reason::Pending)) {
        return Err(Finding::no(Why::Deleting, "removing the delegation from the parent zone"));
    }
    if left.is_empty() {
        return Ok(());
    }
    let names = explain(left.iter().map(|name| (name.hostname.as_str(), (&name.outcome).into())));
    Err(blocked(&format!("the delegation of {names}")))
}

async fn delete_if_ours(context: &Context, zone: &DNSZone, located: &Located) -> zonewright_provider::Result<()> {
    let Located { connection, zone: stored } = located;
    let wanted = place::wanted(zone, &context.settings).ok();
    if let Some(wanted) = &wanted {
        let settings = ZoneSettings { dnssec: None, ..wanted.settings.clone() };
        connection.call(connection.provider().finish_zone(stored, &settings, &wanted.creator)).await?;
    }
    let ours = wanted.map(|wanted| wanted.creator);
    let creator = connection.call(connection.provider().describe_zone(stored)).await?.creator;
    // A replica that has just taken the zone over knows the others only by their status.
    let shares = |other: &DNSZone| {
        other.status.as_ref().is_some_and(|status| status.zone_id.as_ref() == Some(&stored.id))
            || context.book.entry(other).place.is_ok_and(|other| other.zone == *stored)
    };
    let others = context.zones.filter(|other| other.id() != zone.id() && other.metadata.deletion_timestamp.is_none());
    let kept_because = if creator.is_none() || creator != ours {
        "this DNSZone did not create it".to_owned()
    } else if let Some(other) = others.iter().find(|other| other.holder() == zone.holder() && shares(other)) {
        format!("DNSZone {} uses it too", other.id())
    } else {
        // Read afresh: the engine's mirror may be minutes old.
        let sets = connection.call(connection.provider().read(stored)).await?.sets;
        match sets.iter().find(|set| !comes_with_the_zone(set, located)) {
            Some(set) => format!("it holds somebody else's records, such as {} {}", set.name, set.rtype),
            None => {
                tracing::info!(zone = %zone.id(), "deleting the zone {}", stored.apex);
                return connection.call(connection.provider().delete_zone(stored)).await;
            }
        }
    };
    let message = format!("the zone {} stays at the provider, because {kept_because}", stored.apex);
    tracing::warn!(zone = %zone.id(), "{message}");
    context.events.emit(zone.object_ref(&()), Severity::Warning, "ZoneKept", &message);
    Ok(())
}

fn comes_with_the_zone(set: &RecordSet, located: &Located) -> bool {
    use RecordType::{Dnskey, Ns, Nsec, Rrsig, Soa};
    set.name == located.zone.apex && matches!(set.rtype, Soa | Ns | Dnskey | Rrsig | Nsec)
}
