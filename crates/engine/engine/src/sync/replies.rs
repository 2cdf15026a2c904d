//! Takes in what the provider answered.

use std::sync::Arc;

use zonewright_core::{Change, ChangeGroup, Claim, DesiredRecords, Name, Outcome, Reason};
use zonewright_provider::{ErrorKind, Receipt, Result};

use super::failures::{fail, publish_activity};
use super::narrowing::{Stage, pardon, set_aside};
use super::reads::{self, Origin};
use crate::context::Context;
use crate::job::{Call, Job, Reply};
use crate::zone::scheduler::Phase;
use crate::zone::{Zone, quota};
use crate::{Backend, backoff};

/// A name that still differs after this many accepted writes is stored in a way we cannot match.
const FUTILE_WRITES: u8 = 4;
const REST_PER_READ: u32 = 9;

pub(crate) fn finish(zone: &mut Zone, cx: &Context<'_>, job: &Job, result: Result<Reply<'_>>) {
    zone.scheduler.enter(Phase::Planning);
    // The DNSZone's provider was replaced during the call, and may or may not reach the same zone.
    if zone.profile.backend
        != (Backend::Ready {
            account: job.account.clone(),
            zone: job.zone.clone(),
        })
    {
        if let Call::Apply { groups, .. } = &job.call {
            zone.mirror.doubt(groups);
            if result.is_err_and(|error| error.kind == ErrorKind::Unavailable) {
                zone.late_writes.expect(groups, cx.now);
            }
        }
        zone.mirror.require_read();
        return;
    }
    let earlier_error = zone.error();
    let earlier_denial = zone.queue.denial().cloned();
    match result {
        Ok(reply) => {
            if !job.call.writes() && zone.scheduler.are_reads_failing() {
                pardon(zone, cx);
            }
            zone.scheduler.succeed(job.call.writes());
            zone.queue.repeats.note_unanswered(None);
            let has_healed = note_success(zone, &job.call);
            if has_healed {
                job.account.refund_retry(cx.now);
            }
            take_reply(zone, cx, reply);
        }
        Err(error) => fail(zone, cx, job, &error),
    }
    if zone.error() != earlier_error {
        let id = &zone.handle.id;
        match zone.scheduler.failure() {
            Some(outcome) => {
                tracing::warn!(zone = %id, reason = %outcome.reason, "{}; trying again", outcome.message)
            }
            None => {
                tracing::info!(zone = %id, sets = zone.mirror.set_count(), "the provider answers")
            }
        }
        zone.notify_all(cx.notifier);
    } else if zone.queue.denial() != earlier_denial.as_ref() {
        zone.notify_all(cx.notifier);
    }
}

/// Returns whether any name of the call had failed before.
fn note_success(zone: &mut Zone, call: &Call) -> bool {
    match call {
        Call::ReadNames { subjects, .. } if !subjects.is_empty() => {
            zone.lookups.unknown.succeeded(subjects)
        }
        Call::Adjust { claims, .. } => {
            let names: Vec<_> = claims.iter().map(|(name, _)| name.clone()).collect();
            zone.queue.adjustments.succeeded(&names)
        }
        Call::Apply { groups, .. } => {
            let names: Vec<_> = groups.iter().map(|group| group.name.clone()).collect();
            zone.queue.accepted(&names)
        }
        _ => false,
    }
}

pub(super) fn stores_something_else() -> Outcome {
    let message =
        "the provider accepts the record, but stores something else; check its TTL and settings";
    Outcome::new(Reason::Refused, message)
}

fn take_reply(zone: &mut Zone, cx: &Context<'_>, reply: Reply<'_>) {
    let probe_every = zone.profile.capabilities.probe_every.unwrap_or_default();
    match reply {
        Reply::Read(snapshot) => {
            reads::take_snapshot(zone, cx, snapshot);
            let read_every = cx
                .settings
                .read_every
                .unwrap_or(zone.profile.capabilities.read_every);
            // A zone makes one call at a time, so slow reads must leave time for writes.
            let rest = (cx.now - zone.mirror.whole_read_began()) * REST_PER_READ;
            zone.scheduler.schedule_read(cx.now + read_every.max(rest));
            zone.scheduler.schedule_probe(probe_every, cx.now);
        }
        Reply::ReadNames {
            names,
            subjects,
            sets,
        } => reads::take_names(zone, cx, names, subjects, sets),
        Reply::Probe(drift) => {
            reads::take_drift(zone, cx, drift);
            zone.scheduler.forget_failed_probes();
            zone.scheduler.schedule_probe(probe_every, cx.now);
        }
        Reply::Adjust {
            claims,
            objects,
            results,
        } => take_adjusted(zone, claims, objects, results),
        Reply::Apply { groups, receipt } => take_receipt(zone, cx, groups, receipt),
        Reply::AwaitSync { is_in_sync: false } => zone.scheduler.schedule_sync_poll(cx.now),
        Reply::AwaitSync { is_in_sync: true } => zone.note_synced(),
    }
}

fn take_adjusted(
    zone: &mut Zone,
    claims: &[(Name, Claim)],
    objects: &[Arc<DesiredRecords>],
    results: Vec<Result<Claim, String>>,
) {
    let mut results = results.into_iter();
    for ((name, _), desired) in claims.iter().zip(objects) {
        let result = results
            .next()
            .filter(|result| !result.as_ref().is_ok_and(|claim| claim.is_empty()));
        // The object may have been edited during the call.
        if let Some(claimant) = zone.claims.claimant_mut(name, &desired.object)
            && claimant.desired.intent(name) == desired.intent(name)
        {
            claimant.set_adjusted(Some(
                result.unwrap_or_else(|| Err("the provider drops this record".into())),
            ));
        }
        zone.queue.adjustments.remove(name);
        zone.queue.adjustments.forget_refusal(name);
        zone.claims.mark_dirty([name.clone()]);
    }
}

fn take_receipt(zone: &mut Zone, cx: &Context<'_>, groups: &[ChangeGroup], receipt: Receipt) {
    for group in groups {
        for change in &group.records {
            tracing::info!(zone = %zone.profile.config.apex, "{change}");
        }
        for change in group.mark.iter().chain(&group.unmark) {
            tracing::debug!(zone = %zone.profile.config.apex, "{change}");
        }
        publish_activity(zone, cx, group, None);
        let is_doubtful = zone.queue.repeats.note_accepted(group);
        if is_doubtful {
            zone.mirror.doubt(std::slice::from_ref(group));
        }
    }
    if groups.iter().any(quota::grows) {
        zone.queue.quota.grew();
    }
    let stored: Vec<_> = receipt.stored.into_iter().map(Change::Create).collect();
    let sent = groups
        .iter()
        .flat_map(|group| [&group.mark, &group.records, &group.unmark])
        .flatten();
    let replaced = zone.mirror.apply_changes(sent.chain(&stored));
    reads::react(zone, cx, replaced, Origin::OurWrite);
    zone.mirror.set_version(receipt.version);
    zone.scheduler.forget_lost_swap();
    let names: Vec<_> = groups.iter().map(|group| group.name.clone()).collect();
    for name in &names {
        let Some(state) = zone.claims.get_mut(name) else {
            continue;
        };
        zone.mirror.expire(&mut state.freshness);
        state.writes = state.writes.saturating_add(1);
        state.unsynced = state
            .unsynced
            .saturating_add(u8::from(receipt.pending.is_some()));
        if state.is_owned() && !zone.profile.config.rules.restores_ownership() {
            zone.late_writes.expect_from_predecessor(name, cx.now);
        }
        if state.writes >= FUTILE_WRITES {
            set_aside(
                zone,
                cx,
                Stage::Write,
                name,
                stores_something_else(),
                backoff::NAME,
            );
        }
        zone.claims.mark_dirty([name.clone()]);
    }
    if let Some(change) = receipt
        .pending
        .filter(|_| names.iter().any(|name| zone.claims.get(name).is_some()))
    {
        zone.queue.await_sync(change, names);
    }
}
