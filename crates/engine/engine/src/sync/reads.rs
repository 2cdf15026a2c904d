//! Takes what was read or written into the mirror, and has the names concerned planned again.

use std::collections::BTreeSet;

use zonewright_core::ownership::MARK_LABEL;
use zonewright_core::{Name, RecordSet, RecordType};
use zonewright_provider::{Drift, Snapshot};

use crate::context::Context;
use crate::zone::mirror::{Refresh, Replaced};
use crate::zone::{Effect, Zone};

/// How a change came to the mirror.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    FirstRead,
    Read,
    OurWrite,
}

pub(super) fn take_snapshot(zone: &mut Zone, cx: &Context<'_>, snapshot: Snapshot) {
    let is_first = zone.mirror.records().is_none();
    let was_distrusted = zone.mirror.is_distrusted();
    let Refresh { replaced, resolved } = zone.mirror.apply_snapshot(snapshot);
    react(
        zone,
        cx,
        replaced,
        if is_first {
            Origin::FirstRead
        } else {
            Origin::Read
        },
    );
    judge_heartbeats(zone, cx);
    zone.claims.mark_dirty(resolved);
    zone.claims.mark_dirty(zone.lookups.unconfirmed().cloned());
    zone.late_writes
        .stop_waiting(zone.mirror.whole_read_began());
    if is_first || (was_distrusted && !zone.mirror.is_distrusted()) {
        zone.claims.mark_all_dirty();
    }
    if is_first {
        zone.effects
            .push(Effect::ReplanAbove(zone.profile.config.apex.clone()));
    }
}

pub(super) fn take_names(
    zone: &mut Zone,
    cx: &Context<'_>,
    names: &[Name],
    subjects: &[Name],
    sets: Vec<RecordSet>,
) {
    let is_first = subjects
        .iter()
        .any(|subject| zone.lookups.unknown.due().contains(subject));
    let Refresh { replaced, resolved } = zone.mirror.apply_names(names, sets);
    let changed = react(
        zone,
        cx,
        replaced,
        if is_first {
            Origin::FirstRead
        } else {
            Origin::Read
        },
    );
    // Whoever changed a name may have changed its marks too, and those could be anywhere. Our own
    // write in doubt explains a change, but not at a shared name, where we lose swaps to peers.
    let may_have_new_marks = |name: &Name| {
        let is_explained = resolved.contains(name)
            || zone
                .peers
                .heartbeat_names()
                .any(|heartbeat| heartbeat == name);
        !is_explained || zone.peers.is_shared(name)
    };
    if !is_first && changed.iter().any(may_have_new_marks) {
        zone.mirror.require_read();
    }
    zone.claims.mark_dirty(resolved);
    if zone.peers.are_all_among(names) {
        judge_heartbeats(zone, cx);
    }
    for subject in subjects {
        if let Some(state) = zone.claims.get_mut(subject) {
            zone.mirror.note_name_read(&mut state.freshness);
        }
        let was_waiting = zone.lookups.note_read(subject);
        if was_waiting {
            zone.claims.mark_dirty([subject.clone()]);
        }
    }
}

pub(super) fn take_drift(zone: &mut Zone, cx: &Context<'_>, drift: Drift) {
    match drift {
        Drift::Steps(steps, version) => {
            for step in &steps {
                let replaced = zone.mirror.apply_step(step);
                react(zone, cx, replaced, Origin::Read);
            }
            zone.mirror.set_version(Some(version));
        }
        Drift::Unknown => zone.mirror.require_read(),
        Drift::None => {}
    }
}

fn judge_heartbeats(zone: &mut Zone, cx: &Context<'_>) {
    let are_writes_failing = zone.scheduler.failed_writes() > 0 || zone.queue.denial().is_some();
    let names =
        zone.peers
            .judge_heartbeats(&zone.profile, &zone.mirror, are_writes_failing, cx.now);
    for name in &names {
        zone.expire(name);
    }
    zone.claims.mark_dirty(names);
}

/// Tells each part of the zone what has changed in the mirror. Returns the names that changed in
/// more than their signatures or serial.
pub(super) fn react(
    zone: &mut Zone,
    cx: &Context<'_>,
    replaced: Vec<Replaced>,
    origin: Origin,
) -> Vec<Name> {
    let Some(mirror) = zone.mirror.records() else {
        return Vec::new();
    };
    let view = zone.profile.view(mirror, zone.peers.seen());
    let mut changed = Vec::new();
    let mut concerned = BTreeSet::new();
    let mut cuts = BTreeSet::new();
    let mut notes = Vec::new();
    for Replaced { name, old } in replaced {
        let new = mirror.at(name.as_str());
        let differing = old
            .iter()
            .filter(|set| !new.contains(set))
            .chain(new.iter().filter(|set| !old.contains(set)));
        // These move with every write to the zone.
        let differing: Vec<_> = differing
            .filter(|set| {
                !matches!(
                    set.rtype,
                    RecordType::Soa | RecordType::Rrsig | RecordType::Nsec
                )
            })
            .collect();
        concerned.extend(differing.iter().flat_map(|set| view.concerned_by(set)));
        let is_cut = differing
            .iter()
            .any(|set| matches!(set.rtype, RecordType::Ns | RecordType::Dname));
        if is_cut && origin != Origin::FirstRead {
            cuts.insert(name.clone());
        }
        if origin == Origin::Read && name.labels().nth(1) == Some(MARK_LABEL) {
            notes.extend(new.iter().cloned());
        }
        zone.brake_note.notice(new, &view.config.writer);
        if !differing.is_empty() {
            changed.push(name);
        }
    }
    if !changed.is_empty() {
        // The read explains why the swap was lost, so losing the next one is routine again.
        zone.scheduler.forget_lost_swap();
    }
    for note in &notes {
        look_for_duplicate(zone, cx, note);
    }
    let names = zone.claims.names().take_while(|_| !cuts.is_empty());
    let below_cuts: Vec<_> = names
        .filter(|name| name.ancestors().skip(1).any(|above| cuts.contains(above)))
        .cloned()
        .collect();
    for name in below_cuts.iter().chain(&changed) {
        let Some(state) = zone.claims.get_mut(name) else {
            continue;
        };
        state.is_edited |= origin == Origin::Read
            && state.is_in_step
            && state.is_programmed()
            && !zone.peers.is_shared(name);
        let was_answered = zone.checks.reset(name, &mut state.check);
        if was_answered {
            cx.notifier.objects(state.objects());
        }
    }
    for name in concerned.into_iter().chain(below_cuts) {
        // Somebody may have removed the record that a refused write was blocked by.
        if origin != Origin::OurWrite
            && zone
                .claims
                .get(&name)
                .is_some_and(|state| state.writes == 0)
        {
            zone.queue.writes.retry_now(&name, cx.now);
        }
        // The ownership of an apex may be kept in the zone above.
        if cx.selector.at(name.as_str()).next().is_some() {
            zone.effects.push(Effect::ReplanAbove(name.clone()));
        }
        zone.claims.mark_dirty([name]);
    }
    zone.effects
        .extend((!cuts.is_empty()).then_some(Effect::CutChanged));
    zone.effects.push(Effect::Changed(changed.clone()));
    changed
}

fn look_for_duplicate(zone: &mut Zone, cx: &Context<'_>, note: &RecordSet) {
    let is_new_duplicate = zone.peers.notice_duplicate(note, &zone.profile, cx.now);
    if is_new_duplicate {
        tracing::error!(
            zone = %zone.handle.id,
            owner = &*zone.profile.config.writer.owner,
            "another installation writes to this zone with our owner id, so nothing is deleted; \
             give each its own --owner-id"
        );
        zone.replan_all();
    }
}
