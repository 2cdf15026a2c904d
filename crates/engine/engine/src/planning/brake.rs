//! Gives a zone's deletion brake what it judges by, and keeps the brake's note in the zone.

use tokio::time::Instant;
use zonewright_core::ownership::BrakeMark;
use zonewright_core::{Change, ChangeGroup, Name, RecordSet, RecordType, Tally};

use super::succession;
use crate::context::Context;
use crate::gate::{self, BrakeInput, Cleared};
use crate::zone::Zone;

/// Has the brake let the waiting deletes through, or stop them. Needs every name planned.
pub(crate) fn judge_deletes(zone: &mut Zone, cx: &Context<'_>) {
    let profile = &zone.profile;
    let config = &profile.config;
    if config.retaining {
        return;
    }
    let approved = profile.approved.as_deref();
    let may_write = !profile.observe_only && !cx.settings.dry_run;
    // A restore brings the DNSZone back while some objects are still to come, and those may be few.
    let is_restored = profile.is_new && !zone.claims.is_planned_once();
    let was_due = zone.brake.judge_at().is_some();
    let input = BrakeInput {
        now: cx.now,
        apex: &config.apex,
        limit: cx.settings.brake,
        fewest_names: config.rules.fewest_names_to_brake(),
        owned_sets: zone.claims.owned_sets(),
        stored: stored_note(zone),
        is_inherited: was_due && (is_restored || succession::inherits_the_brake(zone, cx)),
        sees_all_names: profile.capabilities.lists_zone || config.retiring,
        can_note: may_write
            && config.rules.keeps_notes()
            && zone.brake_note.refused_until().is_none(),
        approvals: cx
            .settings
            .approved
            .iter()
            .map(String::as_str)
            .chain(approved)
            .collect(),
        has_copies: profile.is_copied_per_replica(),
        advance_approval: approved.filter(|_| profile.is_approval_new),
        below: &|cut| tally_below(cx, cut),
    };
    let old_digest = zone.brake.digest().map(str::to_owned);
    let let_through = zone.brake.judge(&input);
    zone.claims.mark_dirty(let_through);
    let has_changed = zone.brake.digest() != old_digest.as_deref();
    if has_changed || (was_due && zone.brake.judge_at().is_none()) {
        cx.notifier.zone(&config.id);
    }
    if has_changed {
        log_braked(zone, cx);
    }
}

fn log_braked(zone: &Zone, cx: &Context<'_>) {
    let Some(braked) = zone.brake.braked() else {
        return;
    };
    let approve = if cx.settings.dry_run {
        "with the digest that a run that writes gives".to_owned()
    } else {
        zone.profile.config.rules.how_to_approve(&braked.digest)
    };
    let sample: Vec<_> = braked.names.iter().take(5).map(Name::as_str).collect();
    tracing::error!(
        zone = %zone.handle.id,
        digest = %braked.digest,
        "the deletion brake holds {} of our {} names ({}, ...), since nobody was seen to delete them; \
         check filters and sources, or let them go {approve}",
        braked.names.len(),
        zone.claims.owned_names(),
        sample.join(", ")
    );
}

/// What our other zones hold at and below a delegation; `None` while one has not been planned.
fn tally_below(cx: &Context<'_>, cut: &Name) -> Option<Tally> {
    let mut children = cx
        .other_zones
        .values()
        .filter(|zone| zone.profile.config.apex.is_within(cut));
    children.try_fold(Tally::default(), |sum, zone| {
        let foreign = zone.foreign_sets();
        let sets = zone.claims.owned_sets() + foreign;
        let tally = Tally {
            names: zone.claims.owned_names() + foreign,
            sets,
            whole_sets: sets,
        };
        zone.claims.is_planned_once().then_some(sum + tally)
    })
}

fn stored_note(zone: &Zone) -> Option<BrakeMark> {
    zone.brake_note
        .read(&zone.mirror, &zone.profile.config.writer)
}

pub(crate) fn note_name(zone: &Zone) -> Option<Name> {
    zone.brake_note
        .name(zone.view()?, zone.brake.first_waiting())
}

/// Whether the brake is on, or was when we last stopped.
pub(super) fn is_on(zone: &Zone) -> bool {
    zone.brake.wanted_note(stored_note(zone)).is_some()
}

/// Goes before any other write: the note must be there before a restart, and gone before an
/// approval is used.
pub(crate) fn next_note(zone: &mut Zone, now: Instant) -> Option<Cleared<Vec<ChangeGroup>>> {
    let config = &zone.profile.config;
    let refused_until = zone.brake_note.refused_until();
    if !config.rules.keeps_notes() || refused_until.is_some_and(|until| until > now) {
        return None;
    }
    let stored = stored_note(zone);
    let wanted = zone.brake.wanted_note(stored.clone());
    if wanted == stored {
        if refused_until.is_some() {
            zone.brake_note.forget_refusals();
            zone.brake.reconsider(now);
        }
        return None;
    }
    let name = note_name(zone)?;
    let ttl = zone.profile.capabilities.default_ttl;
    let new = wanted.map(|mark| {
        RecordSet::new(
            name.clone(),
            RecordType::Txt,
            ttl,
            [mark.value(&config.writer)],
        )
    });
    let mark = Change::between(zone.mirror.txt_at(&name).cloned(), new)
        .into_iter()
        .collect();
    gate::note(ChangeGroup {
        mark,
        ..ChangeGroup::new(name, Vec::new())
    })
}

/// A key that may not write the note must not stop the zone.
pub(crate) fn refuse_note(zone: &mut Zone, now: Instant, why: &str) {
    if zone.brake_note.refused_until().is_none() {
        tracing::warn!(zone = %zone.handle.id, "cannot note the deletion brake in the zone: {why}");
    }
    zone.brake_note.refuse(now);
    zone.brake.reconsider(now);
}
