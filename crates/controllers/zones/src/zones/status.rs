//! The status of a DNSZone.

use kube::Resource;
use zonewright_api::condition::{
    self, ConditionReason, ConditionUpdate, DELEGATION_PROGRAMMED, READY, Status,
};
use zonewright_api::zone::WaitingDeletes;
use zonewright_api::{APPROVE_DELETES_ANNOTATION, DNSZone, DNSZoneStatus};
use zonewright_core::Reason;
use zonewright_engine::ZoneReport;

use super::cache::Entry;
use super::remembered;
use super::{delegation, notes, place};
use crate::{Context, providers};
use zonewright_runtime::{Lifecycle, Result};

const MAX_LISTED_DELETES: usize = 100;

/// `deleting` is what keeps a deleted zone from going. Returns false if it is too early to say
/// anything new.
pub async fn write(
    context: &Context,
    mut zone: DNSZone,
    deleting: Option<ConditionUpdate>,
) -> Result<bool> {
    let old = zone.status.clone().unwrap_or_default();
    let observed = zone.metadata.observed();
    let entry = context.zone_cache.entry(&zone);
    let report = context.engine.zone_report(&zone.id());
    // After a restart the parent learns of the delegation late, and then takes a moment to find it
    // in place.
    let parent = zone
        .parent_id()
        .and_then(|parent| context.engine.zone_report(&parent));

    let is_loading = |report: &ZoneReport| context.zone_cache.is_catching_up(&report.id);
    let is_early = report.as_ref().is_some_and(is_loading)
        || parent.is_some_and(|parent| is_loading(&parent) || !parent.settled);
    let delegation = delegation_finding(context, &zone, &entry);
    let ready = deleting
        .unwrap_or_else(|| readiness(context, &zone, &entry, report.as_ref(), delegation.as_ref()));
    let is_passing = ready.reason == Reason::Pending || ready.reason == ConditionReason::Deleting;
    let is_current = condition::current(&old.conditions, READY, observed.generation).is_some();
    if is_current && is_passing && is_early {
        return Ok(false);
    }
    let mut status = old.clone();
    condition::set(&mut status.conditions, READY, Some(ready), observed);
    condition::set(
        &mut status.conditions,
        DELEGATION_PROGRAMMED,
        delegation,
        observed,
    );
    note_details(&mut status, context, &zone, &entry);
    status.provider_secrets = providers::track_secrets(context, &zone).await?;
    if let Some(report) =
        report.filter(|report| report.error.is_none() && context.zone_cache.is_loaded(&report.id))
    {
        note_counts(&mut status, &report);
        status.remembered =
            remembered::lines(&context.engine.memory(&report.id).unwrap_or_default());
    }
    if status != old {
        zone.status = Some(status.clone());
        context.writer.replace_status(&zone).await?;
        context
            .events
            .on_transition(zone.object_ref(&()), &old.conditions, &status.conditions);
    }
    Ok(true)
}

/// Whether the zone's status blames its provider.
pub fn is_troubled(zone: &DNSZone) -> bool {
    let ready = zone
        .status
        .as_ref()
        .and_then(|status| condition::find(&status.conditions, READY));
    let blames = [
        Reason::ProviderUnavailable,
        Reason::CredentialsMissing,
        Reason::Refused,
        Reason::Unsupported,
    ];
    ready.is_some_and(|ready| {
        ready.reason == ConditionReason::CleanupBlocked
            || blames.iter().any(|reason| ready.reason == *reason)
    })
}

/// The first thing that is wrong.
fn readiness(
    context: &Context,
    zone: &DNSZone,
    entry: &Entry,
    report: Option<&ZoneReport>,
    delegation: Option<&ConditionUpdate>,
) -> ConditionUpdate {
    let reading = || ConditionUpdate::no(Reason::Pending, "the zone is being read");
    if let Err(error) = &entry.place {
        return error.condition();
    }
    let Some(report) = report else {
        return reading();
    };
    let own = &context.settings.namespace;
    let has_grants = !zone.spec.allowed_namespaces.is_empty() || !zone.spec.child_zones.is_empty();
    let grants_in_vain = has_grants && !context.settings.trusts(zone);
    let message = format!(
        "only a DNSZone in {own} can serve other namespaces; remove allowedNamespaces and childZones, or move it \
         there"
    );
    (report
        .error
        .as_ref()
        .or(entry.unconfigured.as_ref())
        .map(ConditionUpdate::from))
    .or_else(|| (!context.zone_cache.is_loaded(&report.id)).then(reading))
    .or_else(|| {
        report
            .has_duplicate_owner
            .then(|| duplicate_owner(&context.settings.owner))
    })
    .or_else(|| report.denial.as_ref().map(ConditionUpdate::from))
    .or_else(|| braked(report))
    .or_else(|| {
        Some(ConditionUpdate::no(
            ConditionReason::ZoneFull,
            report.full.as_deref()?,
        ))
    })
    .or_else(|| {
        Some(ConditionUpdate::no(
            Reason::Invalid,
            format!("{}; that grant is off", zone.grant_fault()?),
        ))
    })
    .or_else(|| grants_in_vain.then(|| ConditionUpdate::no(Reason::NotAllowed, message)))
    .or_else(|| {
        let unfinished = delegation.filter(|found| !found.holds() && !zone.spec.observe_only)?;
        Some(ConditionUpdate::new(
            unfinished.status,
            unfinished.reason.clone(),
            format!("the delegation: {}", unfinished.message),
        ))
    })
    .or_else(|| {
        zone.spec.observe_only.then(|| {
            ConditionUpdate::yes(
                ConditionReason::Observing,
                "the zone is read, and nothing is written",
            )
        })
    })
    .unwrap_or_else(|| ConditionUpdate::yes(ConditionReason::Ready, ""))
}

fn duplicate_owner(owner: &str) -> ConditionUpdate {
    let message = format!(
        "another live installation has the owner id {owner}, so nothing is deleted; give each its \
         own"
    );
    ConditionUpdate::no(ConditionReason::DuplicateOwner, message)
}

pub fn braked(report: &ZoneReport) -> Option<ConditionUpdate> {
    let braked = report.braked.as_ref()?;
    let message = format!(
        "{} names would be deleted, though nobody was seen to ask for that (see \
         status.waitingDeletes); if that is right, annotate this DNSZone with \
         {APPROVE_DELETES_ANNOTATION}={}",
        braked.names.len(),
        braked.digest
    );
    Some(ConditionUpdate::no(
        ConditionReason::DeletesWaiting,
        message,
    ))
}

fn delegation_finding(context: &Context, zone: &DNSZone, entry: &Entry) -> Option<ConditionUpdate> {
    zone.parent_id()?;
    if zone.spec.observe_only {
        return Some(ConditionUpdate::new(
            Status::Unknown,
            ConditionReason::Observing,
            "the parent zone is left as it is",
        ));
    }
    let report = context.engine.report(&delegation::object(zone));
    let report = report.filter(|report| {
        entry.details.is_some() && Some(report.desired.generation) == zone.metadata.generation
    });
    let worst = report
        .iter()
        .flat_map(|report| &report.names)
        .max_by_key(|name| name.outcome.severity());
    let outcome = worst.map(|name| (&name.outcome).into());
    Some(outcome.unwrap_or_else(|| {
        ConditionUpdate::no(Reason::Pending, "the zone's name servers are not known yet")
    }))
}

/// What was once known stays through a failure, so that the zone is never taken for a new one.
fn note_details(status: &mut DNSZoneStatus, context: &Context, zone: &DNSZone, entry: &Entry) {
    if let Ok(located) = &entry.place {
        notes::set_place(status, &located.zone);
    }
    if let Some(Ok(are_global)) = entry.global_name_servers {
        status.global_name_servers = Some(are_global);
    }
    if let Some(details) = &entry.details {
        if !details.name_servers.is_empty() {
            status.name_servers = details
                .name_servers
                .iter()
                .map(ToString::to_string)
                .collect();
        }
        status.ds = details.ds.iter().map(ToString::to_string).collect();
        status.name_servers.sort();
        status.ds.sort();
        if let Ok(wanted) = place::wanted(zone, &context.settings) {
            status.created = notes::is_ours(status, details, &wanted.creator);
            status.creating &= details.creator.is_none();
        }
    }
}

fn note_counts(status: &mut DNSZoneStatus, report: &ZoneReport) {
    status.names = Some(report.names as i64);
    status.record_sets = Some(report.sets as i64);
    status.foreign_record_sets = Some(report.foreign_sets as i64);
    status.expired_owners = report
        .expired_owners
        .iter()
        .map(ToString::to_string)
        .collect();
    status.expired_owners.dedup();
    status.waiting_deletes = report.braked.as_ref().map(|braked| WaitingDeletes {
        digest: braked.digest.to_string(),
        count: braked.names.len() as i64,
        names: braked
            .names
            .iter()
            .take(MAX_LISTED_DELETES)
            .map(ToString::to_string)
            .collect(),
    });
}
