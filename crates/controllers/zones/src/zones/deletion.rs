//! What must be true at the provider before a deleted DNSZone may go: first its records, then its
//! delegation, then the zone.

use zonewright_api::condition::{ConditionReason, ConditionUpdate};
use zonewright_api::hostname::explain;
use zonewright_api::zone::{DelegationFate, DeletionPolicy};
use zonewright_api::{ABANDON_ANNOTATION, DNSZone};
use zonewright_core::{Outcome, Reason};
use zonewright_engine::ZoneReport;
use zonewright_engine::gate::Cleared;
use zonewright_engine::gate::zones::{
    self as gate, Contents, DelegationStays, Successor, Withdrawal,
};
use zonewright_kube::ApiError;

use super::place::ZoneLookup;
use super::provision::Attempt;
use super::{delegation, notes, removal, status};
use crate::{Context, leftovers};
use zonewright_runtime::{Key, Lifecycle};

/// Why the DNSZone cannot go yet.
pub enum Stop {
    /// What `Ready` reads meanwhile.
    Waits(ConditionUpdate),
    Failed(ApiError),
}

impl From<ConditionUpdate> for Stop {
    fn from(condition: ConditionUpdate) -> Self {
        Self::Waits(condition)
    }
}

impl From<ApiError> for Stop {
    fn from(error: ApiError) -> Self {
        Self::Failed(error)
    }
}

/// Carries out the deletion policy as far as it can.
pub async fn clean_up(
    context: &Context,
    zone: &mut DNSZone,
    attempt: &Attempt,
) -> Result<(), Stop> {
    // Nothing can have been written for a domain that is not a name.
    if zone.apex().is_err() {
        return Ok(());
    }
    let report = context.engine.zone_report(&zone.id());
    let report = report
        .ok_or_else(|| ConditionUpdate::no(ConditionReason::Deleting, "the zone is being read"))?;
    let place = context.zone_cache.entry(zone).place;
    let policy = if zone.spec.observe_only {
        DeletionPolicy::Retain
    } else {
        zone.deletion_policy()
    };
    let is_absent = place.as_ref().is_err_and(|error| error.is_absent);
    let contents = match policy {
        _ if zone.spec.observe_only => Contents::Retained,
        _ if is_absent => Contents::Nothing,
        DeletionPolicy::Retain => {
            finish_deletes(context, zone, &report).map(|()| Contents::Retained)?
        }
        DeletionPolicy::DeleteRecords | DeletionPolicy::DeleteZone => {
            Contents::of(&context.engine, &zone.id())
        }
    };
    let successor = if zone.spec.observe_only {
        Successor::None
    } else {
        successor(context, zone, &report)
    };
    let withdrawal = match gate::withdrawal(contents, successor) {
        Ok(withdrawal) => Some(withdrawal),
        Err(DelegationStays::ForNow) => {
            return Err(why_not_emptied(context, zone, &place, &report).into());
        }
        Err(DelegationStays::ForGood) => None,
    };
    if contents == Contents::Retained && successor == Successor::None && !zone.spec.observe_only {
        check_retainable(context, zone, &report)?;
    }
    settle_delegation(context, zone, withdrawal.as_ref()).await?;
    match place {
        _ if policy == DeletionPolicy::Retain || is_absent => Ok(()),
        // Every replica drops its own copy when the object goes.
        Ok(located) if located.connection.capabilities().in_process => Ok(()),
        Ok(located)
            if located.connection.always_creates || policy == DeletionPolicy::DeleteZone =>
        {
            removal::remove(context, zone, &located, withdrawal, attempt).await
        }
        Err(error) if policy == DeletionPolicy::DeleteZone => {
            Err(waiting("the emptied zone", &error.outcome).into())
        }
        _ => Ok(()),
    }
}

/// Records that were deleted before the zone are not retained, so they get their turn.
/// Braked ones read `Pending`, and stay.
fn finish_deletes(
    context: &Context,
    zone: &DNSZone,
    report: &ZoneReport,
) -> Result<(), ConditionUpdate> {
    let failure = first_failure(context, zone);
    if failure.reason != Reason::Pending {
        return Err(waiting("the records of deleted objects", &failure));
    }
    let is_busy = report
        .error
        .as_ref()
        .map_or(!report.settled, |error| error.reason == Reason::Pending);
    if is_busy {
        Err(ConditionUpdate::no(
            ConditionReason::Deleting,
            "changes in flight are being finished",
        ))
    } else {
        Ok(())
    }
}

fn why_not_emptied(
    context: &Context,
    zone: &DNSZone,
    place: &ZoneLookup,
    report: &ZoneReport,
) -> ConditionUpdate {
    let what = what_is_left(zone, report);
    if let Err(error) = place {
        return waiting(&what, &error.outcome);
    }
    let cause = report
        .error
        .clone()
        .unwrap_or_else(|| first_failure(context, zone));
    status::braked(report).unwrap_or_else(|| waiting(&what, &cause))
}

/// The built-in server keeps nothing without an object that asks for it, so letting go would lose
/// what was to be retained.
fn check_retainable(
    context: &Context,
    zone: &DNSZone,
    report: &ZoneReport,
) -> Result<(), ConditionUpdate> {
    let is_builtin = |zone: &DNSZone| {
        context
            .zone_cache
            .entry(zone)
            .place
            .is_ok_and(|located| located.connection.capabilities().in_process)
    };
    let parent = zone
        .parent_id()
        .and_then(|parent| context.zones.get(&Key::of_zone(&parent)));
    let what = match parent {
        _ if report.names == 0 && is_builtin(zone) => return Ok(()),
        _ if is_builtin(zone) => "its records",
        Some(parent) if is_builtin(&parent) => "its delegation",
        _ => return Ok(()),
    };
    let message = format!(
        "the built-in server keeps {what} only while this DNSZone exists, so it stays for what it \
         retains; make another for the domain, or annotate this one with \
         {ABANDON_ANNOTATION}=true to give that up"
    );
    Err(ConditionUpdate::no(
        ConditionReason::CleanupBlocked,
        message,
    ))
}

fn successor(context: &Context, zone: &DNSZone, report: &ZoneReport) -> Successor {
    let ours = notes::of(zone);
    let judge = |other: &DNSZone| {
        let theirs = notes::of(other);
        let is_neighbour = other.home() == zone.home();
        if is_neighbour
            && other.parent_id() == zone.parent_id()
            && delegation::is_asked_for(context, other)
        {
            return Successor::Delegates;
        }
        let is_same_zone = match theirs.zone_id {
            // It has yet to find its zone.
            None => other.holder() == zone.holder(),
            _ => {
                theirs.zone_id == ours.zone_id
                    && (other.holder() == zone.holder() || theirs.name_servers == ours.name_servers)
            }
        };
        // Any tenant's provider can claim to have this zone, so a stranger must have records in it.
        if is_same_zone && (is_neighbour || report.foreign_sets > 0) {
            Successor::NeedsDelegation
        } else {
            Successor::None
        }
    };
    let others = context
        .zones
        .filter(|other| other.apex() == zone.apex() && !other.metadata.is_deleting());
    others
        .iter()
        .map(|other| judge(other))
        .max()
        .unwrap_or(Successor::None)
}

/// Withdraws the delegation, or else has the parent's marks say that it is retained.
/// The status tells the standbys which.
async fn settle_delegation(
    context: &Context,
    zone: &mut DNSZone,
    withdrawal: Option<&Cleared<Withdrawal>>,
) -> Result<(), Stop> {
    if delegation::current(context, zone).is_none() {
        return Ok(());
    }
    let fate = withdrawal.map_or(DelegationFate::Retained, |_| DelegationFate::Withdrawn);
    notes::write(context, zone, |status| status.delegation = Some(fate)).await?;
    let what = match fate {
        DelegationFate::Withdrawn => "removing the delegation from the parent zone",
        DelegationFate::Retained => "marking the delegation as retained in the parent zone",
    };
    if let Some(why) = zone
        .parent_id()
        .and_then(|parent| context.zones.undecodable(&Key::of_zone(&parent)))
    {
        return Err(blocked(&format!("the delegation: {why}")).into());
    }
    let report = context.engine.report(&delegation::object(zone));
    let report = report
        .filter(|report| report.desired.deleting && report.desired.retain == withdrawal.is_none());
    let left = leftovers(context, report.as_ref(), &[]);
    if report.is_some() && left.is_empty() {
        return Ok(());
    }
    if left
        .iter()
        .all(|name| name.outcome.reason == Reason::Pending)
    {
        return Err(ConditionUpdate::no(ConditionReason::Deleting, what).into());
    }
    let names = explain(
        left.iter()
            .map(|name| (name.hostname.as_str(), (&name.outcome).into())),
    );
    Err(blocked(&format!("the delegation of {names}")).into())
}

/// `Deleting` while we are at it, and `CleanupBlocked`, with the way out, while we cannot be.
pub fn waiting(what: &str, cause: &Outcome) -> ConditionUpdate {
    if cause.reason == Reason::Pending {
        return ConditionUpdate::no(ConditionReason::Deleting, format!("removing {what}"));
    }
    blocked(&format!("{what}: {}: {}", cause.reason, cause.message))
}

pub fn blocked(what_and_why: &str) -> ConditionUpdate {
    let remedy = format!(
        "fix the cause, or annotate this object with {ABANDON_ANNOTATION}=true to leave it there"
    );
    ConditionUpdate::no(
        ConditionReason::CleanupBlocked,
        format!("something is left at the provider; {remedy}. Left behind: {what_and_why}"),
    )
}

fn what_is_left(zone: &DNSZone, report: &ZoneReport) -> String {
    // Without a provider the engine may never have read the zone.
    let last_known = zone
        .status
        .as_ref()
        .and_then(|status| status.names)
        .unwrap_or_default();
    let names = if report.names == 0 {
        last_known
    } else {
        report.names as i64
    };
    // The status's count lags, so none there does not show that the zone has none.
    let count = if names == 0 {
        String::new()
    } else {
        format!(" (names: {names})")
    };
    format!("our records and marks in {}{count}", report.apex)
}

/// Why some name that is no longer wanted is still in the zone.
fn first_failure(context: &Context, zone: &DNSZone) -> Outcome {
    let mut outcomes = context
        .engine
        .left_behind_in(&zone.id())
        .into_iter()
        .map(|name| name.outcome);
    outcomes
        .find(|outcome| outcome.reason != Reason::Pending)
        .unwrap_or(Reason::Pending.into())
}
