//! Takes in a failed call, and finds whether the zone or one of its names is to blame.
//!
//! A failure is the zone's if a read of the zone fails too. Otherwise the call is split until one
//! name fails alone, and that name is set aside.

use zonewright_core::ownership::Mark;
use zonewright_core::{Change, ChangeGroup, Name, Outcome, Reason};
use zonewright_provider::{Error, ErrorKind};
use zonewright_retry::Backoff;

use super::narrowing::{Stage, narrow, set_aside};
use crate::context::Context;
use crate::job::{Call, Job};
use crate::planning::brake;
use crate::zone::{Zone, quota};
use crate::{Activity, backoff};

/// A write without a clear answer is sent this often before its names are suspected.
const STRIKES: u32 = 3;
/// After this many failed polls, that a change was accepted is all that can be known.
const MOST_FAILED_POLLS: u32 = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Blame {
    Zone,
    /// Some name's or call's, or the next read will show.
    NotTheZone,
}

pub(super) fn fail(zone: &mut Zone, cx: &Context<'_>, job: &Job, error: &Error) {
    let blame = match &job.call {
        Call::Apply { groups, .. } => fail_write(zone, cx, groups, error),
        other => fail_read(zone, cx, other, error),
    };
    // Other credentials see other zones, so this does not show that our records are gone.
    if error.kind == ErrorKind::NoSuchZone {
        zone.mirror.distrust();
    }
    if blame == Blame::NotTheZone {
        return;
    }
    if error.kind != ErrorKind::Stale {
        zone.peers.lose_contact();
    } else if zone.scheduler.lose_swap() {
        return;
    }
    let until = zone.scheduler.fail(
        job.call.writes(),
        outcome_of(error),
        error.retry_after,
        cx.now,
    );
    if asks_for_a_pause(error) {
        job.account.pause_until(until);
    }
}

fn outcome_of(error: &Error) -> Outcome {
    Outcome::new(error.kind.reason_for_records(), error.message.as_str())
}

fn asks_for_a_pause(error: &Error) -> bool {
    error.kind == ErrorKind::Throttled || error.retry_after.is_some()
}

/// For any call that writes nothing.
fn fail_read(zone: &mut Zone, cx: &Context<'_>, call: &Call, error: &Error) -> Blame {
    if error.kind == ErrorKind::Unavailable
        && let Some(name) = zone.queue.repeats.note_outage()
    {
        let message =
            "the provider stops answering each time that it is sent this name; check its values";
        set_aside(
            zone,
            cx,
            Stage::Write,
            &name,
            Outcome::new(Reason::Refused, message),
            backoff::HARMFUL,
        );
    }
    if asks_for_a_pause(error) {
        if let Call::Read = call {
            zone.mirror.require_read();
        }
        return Blame::Zone;
    }
    match call {
        Call::Adjust { claims, .. } => {
            let mut names: Vec<_> = claims.iter().map(|(name, _)| name.clone()).collect();
            names.dedup();
            narrow_read(zone, cx, Stage::Adjust, names, error);
        }
        Call::ReadNames { subjects, .. }
            if subjects
                .iter()
                .any(|name| zone.lookups.unknown.due().contains(name)) =>
        {
            narrow_read(zone, cx, Stage::LookUp, subjects.clone(), error);
        }
        // A whole read does the same job, and shows whether the zone is at fault.
        Call::ReadNames { .. } if zone.profile.capabilities.lists_zone => {
            zone.mirror.require_read()
        }
        Call::Probe(_) => {
            zone.scheduler.fail_probe();
            zone.mirror.require_read();
        }
        Call::AwaitSync(_) => {
            zone.scheduler.schedule_sync_poll(cx.now);
            if zone.queue.fail_poll() >= MOST_FAILED_POLLS {
                tracing::warn!(zone = %zone.handle.id, "cannot tell whether the provider's servers have a change: {error}");
                zone.note_synced();
            }
        }
        Call::Read => {
            zone.mirror.require_read();
            return Blame::Zone;
        }
        Call::ReadNames { .. } | Call::Apply { .. } => return Blame::Zone,
    }
    Blame::NotTheZone
}

fn narrow_read(zone: &mut Zone, cx: &Context<'_>, stage: Stage, names: Vec<Name>, error: &Error) {
    let lanes = stage.lanes(zone);
    if !names.iter().any(|name| lanes.is_suspect(name)) {
        zone.mirror.require_read();
    }
    narrow(
        zone,
        cx,
        stage,
        names,
        outcome_of(error),
        backoff_for(error),
    );
}

fn backoff_for(error: &Error) -> Backoff {
    if error.kind == ErrorKind::Unavailable {
        backoff::ZONE
    } else {
        backoff::NAME
    }
}

fn fail_write(zone: &mut Zone, cx: &Context<'_>, groups: &[ChangeGroup], error: &Error) -> Blame {
    note_uncertainty(zone, cx, groups, error);
    let is_unclear = matches!(
        error.kind,
        ErrorKind::Stale | ErrorKind::Unavailable | ErrorKind::NoSuchZone
    );
    if asks_for_a_pause(error) {
        return Blame::Zone;
    }
    if !is_unclear && give_up_notes(zone, cx, groups, error) {
        return Blame::NotTheZone;
    }
    let names: Vec<_> = groups.iter().map(|group| group.name.clone()).collect();
    // A heartbeat, which is tried again when the zone is.
    if names.iter().all(|name| zone.claims.get(name).is_none()) {
        return Blame::Zone;
    }
    let growing = groups.iter().filter(|group| quota::grows(group)).count();
    if error.kind == ErrorKind::Full && growing > 0 {
        zone.queue.writes.failed(&names);
        note_quota(zone, cx, growing, error);
        return Blame::NotTheZone;
    }
    let writes = &zone.queue.writes;
    let is_retry = names
        .iter()
        .all(|name| writes.is_suspect(name) && writes.refusal(name).is_some());
    // Losing a swap to a peer is routine, even for a suspect.
    let is_suspected =
        error.kind != ErrorKind::Stale && names.iter().any(|name| writes.is_suspect(name));
    if is_unclear && !is_suspected && zone.scheduler.failed_writes() + 1 < STRIKES {
        return Blame::Zone;
    }
    let is_denied_whatever_the_name = !is_unclear && !zone.queue.was_refused && writes.is_stalled();
    if is_denied_whatever_the_name {
        zone.queue.note_denial(outcome_of(error));
    }
    if let [group] = groups {
        publish_activity(zone, cx, group, Some(error));
        // The provider's adjustment may rest on what the zone held then, such as an alias's target.
        for claimant in zone
            .claims
            .claimants_mut(&group.name)
            .iter_mut()
            .filter(|_| error.kind == ErrorKind::Refused)
        {
            claimant.set_adjusted(None);
        }
    }
    let mut outcome = outcome_of(error);
    let mut backoff = backoff_for(error);
    if error.kind == ErrorKind::Stale {
        outcome.reason = Reason::Refused;
    }
    if let [name] = &names[..]
        && zone.queue.repeats.causes_outages(name)
        && let Some(refusal) = zone.queue.writes.refusal(name)
    {
        outcome = refusal.outcome.clone();
        backoff = backoff::HARMFUL;
    }
    let earlier = zone
        .queue
        .writes
        .partial_refusal(&names[0], cx.now)
        .map(|refusal| refusal.types.clone());
    narrow(zone, cx, Stage::Write, names, outcome, backoff);
    if let [group] = groups
        && !is_unclear
    {
        zone.queue
            .writes
            .limit_refusal(&group.name, earlier.unwrap_or_default().after(group));
    }
    if is_unclear && !is_retry {
        Blame::Zone
    } else {
        Blame::NotTheZone
    }
}

/// Notes what must be read before the next write.
fn note_uncertainty(zone: &mut Zone, cx: &Context<'_>, groups: &[ChangeGroup], error: &Error) {
    let is_alone = groups.len() == 1;
    let may_have_changed = matches!(error.kind, ErrorKind::Stale | ErrorKind::Unavailable)
        || !zone.profile.capabilities.takes_batches();
    let is_known_to_fail = groups
        .iter()
        .any(|group| zone.queue.writes.is_suspect(&group.name));
    zone.queue.was_refused = matches!(error.kind, ErrorKind::Refused | ErrorKind::Full);
    match error.kind {
        _ if may_have_changed => zone.mirror.doubt(groups),
        // The cause may be a record that we have not seen, which a read will name.
        ErrorKind::Refused if is_alone => zone.mirror.doubt(groups),
        // A read shows whether the credentials have stopped working altogether.
        ErrorKind::Credentials if !is_known_to_fail => zone.mirror.doubt(&groups[..1]),
        _ => {}
    }
    if error.kind == ErrorKind::Unavailable {
        zone.late_writes.expect(groups, cx.now);
        zone.queue
            .repeats
            .note_unanswered(is_alone.then(|| groups[0].name.clone()));
    }
}

/// We can do without the notes of the brake and of holds. Returns whether the write had any.
fn give_up_notes(zone: &mut Zone, cx: &Context<'_>, groups: &[ChangeGroup], error: &Error) -> bool {
    if matches!(groups, [group] if Some(&group.name) == brake::note_name(zone).as_ref()) {
        brake::refuse_note(zone, cx.now, &error.message);
        return true;
    }
    let notes: Vec<_> = groups
        .iter()
        .filter(|group| only_notes_a_hold(group))
        .collect();
    for group in &notes {
        let until = zone.queue.refuse_hold_notes(cx.now);
        zone.claims.mark_dirty([group.name.clone()]);
        zone.claims.set_timer(&group.name, until);
    }
    !notes.is_empty()
}

fn note_quota(zone: &mut Zone, cx: &Context<'_>, growing: usize, error: &Error) {
    let stored = zone
        .mirror
        .records()
        .into_iter()
        .flat_map(|mirror| mirror.sets());
    let records: usize = stored.map(|set| set.values.len()).sum();
    let sets = zone.mirror.set_count();
    let ours = zone.claims.owned_sets() + zone.claims.owned_names();
    let message = format!(
        "the zone is full at {records} records, and {ours} of its {sets} record sets are ours, \
         ownership records included; remove records, or raise its quota ({error})"
    );
    let is_news = zone
        .queue
        .quota
        .exceeded(growing, message.clone(), sets, cx.now);
    if is_news {
        tracing::warn!(zone = %zone.handle.id, "{message}");
    }
}

pub(super) fn publish_activity(
    zone: &mut Zone,
    cx: &Context<'_>,
    group: &ChangeGroup,
    error: Option<&Error>,
) {
    let Some(state) = zone
        .claims
        .get(&group.name)
        .filter(|_| !group.records.is_empty())
    else {
        return;
    };
    let claimants = state
        .claimants
        .iter()
        .filter(|claimant| claimant.reached_provider);
    let reverts_an_edit = state.is_edited && error.is_none();
    if reverts_an_edit {
        zone.reverted_edits += 1;
        tracing::warn!(zone = %zone.handle.id, name = %group.name, "somebody else has changed our records, so they are put back");
    }
    cx.notifier.activity(|| Activity {
        reverts_an_edit,
        zone: zone.handle.id.clone(),
        name: group.name.clone(),
        changes: group.records.clone(),
        objects: claimants.map(|claimant| claimant.desired.clone()).collect(),
        error: error.map(ToString::to_string),
    });
}

fn only_notes_a_hold(group: &ChangeGroup) -> bool {
    let changes: Vec<_> = group.in_order().collect();
    matches!(changes[..], [Change::Create(set)] if Mark::read(set).is_some_and(|mark| mark.keys.is_empty()))
}
