//! Takes in a failed call, and finds whether the zone or one of its names is to blame.

use zonewright_core::ownership::Mark;
use zonewright_core::{Change, ChangeGroup, Name, Outcome, Reason};
use zonewright_provider::{Error, ErrorKind};

use crate::Activity;
use crate::context::Context;
use crate::job::{Call, Job};
use crate::planning::brake;
use crate::zone::Zone;

/// After this many failed writes in a row with reads that work, some name in the batch is blamed.
const STRIKES: u32 = 3;

pub(super) fn fail(zone: &mut Zone, cx: &Context<'_>, job: &Job, error: &Error) {
    if error.kind != ErrorKind::Stale {
        zone.peers.lose_contact();
    }
    match &job.call {
        Call::Read => zone.mirror.require_read(),
        Call::Adjust { claims, .. } => zone
            .claims
            .mark_dirty(claims.iter().map(|(name, _)| name.clone())),
        Call::Apply { groups, .. } => {
            let is_zone_fine = blame(zone, cx, groups, error);
            if is_zone_fine {
                return;
            }
        }
        Call::ReadNames { .. } | Call::Probe(_) | Call::AwaitSync(_) => {}
    }
    // Other credentials see other zones, so this does not show that our records are gone.
    if error.kind == ErrorKind::NoSuchZone {
        zone.mirror.distrust();
    }
    let is_routine = error.kind == ErrorKind::Stale && zone.scheduler.lose_swap();
    if is_routine {
        return;
    }
    let outcome = Outcome::new(error.kind.reason_for_records(), error.message.as_str());
    let until = zone
        .scheduler
        .fail(job.call.writes(), outcome, error.retry_after, cx.now);
    if error.kind == ErrorKind::Throttled || error.retry_after.is_some() {
        job.account.pause_until(until);
    }
}

/// Narrows a failed write down to the name at fault. Returns whether the zone itself is fine.
fn blame(zone: &mut Zone, cx: &Context<'_>, groups: &[ChangeGroup], error: &Error) -> bool {
    let is_refusal = error.kind == ErrorKind::Refused;
    let is_unclear = matches!(error.kind, ErrorKind::Stale | ErrorKind::Unavailable);
    // A refusal may be for a record that we have not seen, which a read will name.
    if is_unclear || !zone.profile.capabilities.takes_batches() || (is_refusal && groups.len() == 1)
    {
        zone.mirror.doubt(groups);
    }
    if error.kind == ErrorKind::Unavailable {
        zone.late_writes.expect(groups, cx.now);
    }
    let is_denied = is_refusal || error.kind == ErrorKind::Credentials;
    if is_denied
        && matches!(groups, [group] if Some(&group.name) == brake::note_name(zone).as_ref())
    {
        brake::refuse_note(zone, cx.now, &error.message);
        return true;
    }
    if is_denied && groups.iter().any(only_notes_a_hold) {
        let until = zone.queue.refuse_hold_notes(cx.now);
        for group in groups.iter().filter(|group| only_notes_a_hold(group)) {
            zone.claims.mark_dirty([group.name.clone()]);
            zone.claims.set_timer(&group.name, until);
        }
        return true;
    }
    let blames_a_name = is_refusal || (is_unclear && zone.scheduler.failed_writes() + 1 >= STRIKES);
    if !blames_a_name {
        return false;
    }
    let names: Vec<_> = groups.iter().map(|group| group.name.clone()).collect();
    zone.queue.answered(&names);
    match groups {
        // A note of ours, which is tried again when the zone is.
        [group] if zone.claims.get(&group.name).is_none() => return false,
        [group] => {
            let reason = if error.kind == ErrorKind::Unavailable {
                Reason::ProviderUnavailable
            } else {
                Reason::Refused
            };
            publish_activity(zone, cx, group, Some(error));
            set_aside(
                zone,
                cx,
                &group.name,
                Outcome::new(reason, error.message.as_str()),
            );
        }
        _ => zone.queue.bisect(names),
    }
    is_refusal
}

/// Backs off from one name, so that the others are written.
pub(super) fn set_aside(zone: &mut Zone, cx: &Context<'_>, name: &Name, outcome: Outcome) {
    let retry_at = zone.queue.refuse(name, outcome, cx.now);
    zone.claims.set_timer(name, retry_at);
    zone.claims.mark_dirty([name.clone()]);
}

pub(super) fn publish_activity(
    zone: &Zone,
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
    cx.notifier.activity(|| Activity {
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
