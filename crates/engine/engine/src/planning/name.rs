//! Gathers what is known of a name, plans the name, and puts the plan before the brake.

use std::time::Duration;

use zonewright_core::Rdata;
use zonewright_core::ownership::{Ownership, Writer};
use zonewright_core::plan::{self, ClaimIntent, Departure, Plan, PlanInput};
use zonewright_core::{HoldCause, Mirror, Name, ZoneView};

use super::participation::count_against_grants;
use super::participation::{Participation, participation, time_holds};
use super::record::{PlannedName, forget, record_plan};
use super::{brake, succession};
use crate::context::Context;
use crate::gate::{QUIET, Review};
use crate::zone::claimant::{ClaimState, Claimant};
use crate::zone::{Effect, Zone, peers};

/// Plans `name` and records the result. Returns the plan if that should be sent.
pub(crate) fn plan_name(zone: &mut Zone, cx: &Context<'_>, name: &Name) -> Option<Plan> {
    if !zone.profile.config.covers(name) {
        forget(zone, cx, name);
        return None;
    }
    let predecessors = succession::predecessors(zone, cx, name);
    let mut ownership = ownership_after(zone, cx, name, &predecessors)?;
    let has_lost_its_mark = recall(zone, cx, name, &mut ownership);
    if zone.claims.claimants(name).is_empty() && !ownership.is_ours() {
        forget(zone, cx, name);
        return None;
    }
    let needs_whole_read =
        has_lost_its_mark || succession::may_be_taken_over(zone, cx, name, &ownership);
    let is_read = require_reads(zone, cx, name, needs_whole_read);
    if !is_read {
        zone.queue.writes.remove(name);
        return None;
    }
    add_holders(zone, cx, name, &ownership);
    time_holds(zone, cx, name, &ownership);
    count_against_grants(zone, name, &ownership);
    zone.peers.set_sharers(
        name,
        peers::sharers(&ownership),
        &zone.profile,
        &zone.mirror,
        cx.now,
    );
    let claimants = zone.claims.claimants(name).iter();
    let participations: Option<Vec<_>> = claimants
        .map(|claimant| participation(zone, cx, name, &ownership, claimant))
        .collect();
    let Some(participations) = participations else {
        zone.queue.adjustments.insert(name);
        zone.queue.writes.remove(name);
        return None;
    };
    let adjustments = &mut zone.queue.adjustments;
    if adjustments.refusal(name).is_some() && !adjustments.is_backing_off(name, cx.now) {
        adjustments.insert(name);
    }
    let planned = plan_and_review(zone, cx, name, &predecessors, ownership, participations)?;
    record_plan(zone, cx, name, planned)
}

/// Runs the planner, and again without the inferred deletes if the brake withholds those.
fn plan_and_review(
    zone: &mut Zone,
    cx: &Context<'_>,
    name: &Name,
    predecessors: &[Writer],
    ownership: Ownership,
    participations: Vec<Participation>,
) -> Option<PlannedName> {
    let state = zone.claims.get(name)?;
    let is_retiring = zone.profile.config.retiring;
    let (claimants, departures) = parties(
        cx,
        name,
        &ownership,
        &state.claimants,
        &participations,
        is_retiring,
    );
    let input = PlanInput {
        departures: &departures,
        landed_late: &zone.late_writes.landed(name, &ownership),
        holder_unknown: holder_unknown(zone, cx, name, &ownership, claimants.is_empty()),
        may_be_braked: !state.was_in_step
            && (brake::is_on(zone) || succession::inherits_the_brake(zone, cx)),
        may_note_holds: zone.queue.may_note_holds(cx.now),
        ..PlanInput::new(name, &ownership, &claimants)
    };
    let is_unreadable = |claimant: &plan::Claimant<'_>| matches!(&claimant.intent, ClaimIntent::Hold(hold) if hold.cause == HoldCause::Unreadable);
    let is_undecided = input.holder_unknown.is_some() || claimants.iter().any(is_unreadable);
    zone.brake.set_undecided(
        name,
        is_undecided && ownership.our_records().next().is_some(),
        cx.now,
    );

    let view = ZoneView {
        parent: parent_mirror(zone, cx, name),
        predecessors,
        ..zone.profile.view(zone.mirror.records()?, zone.peers.seen())
    };
    let full = plan::plan(view, &input);
    // At the start everything is known at once, so no more deletes are to be waited for.
    let delay = if zone.claims.is_planned_once() {
        QUIET
    } else {
        Duration::ZERO
    };
    let review = zone.brake.review(name, &full, cx.now, delay);
    let braked = match review {
        Review::Go => None,
        Review::Withhold(removal) => Some(plan::plan(
            view,
            &PlanInput {
                withheld: &removal.sets,
                ..input
            },
        )),
    };
    Some(PlannedName {
        full,
        braked,
        ownership,
        participations,
    })
}

/// Who owns what at `name`; `None` if the zone has not been read.
pub(crate) fn ownership(zone: &Zone, cx: &Context<'_>, name: &Name) -> Option<Ownership> {
    ownership_after(zone, cx, name, &[])
}

fn ownership_after(
    zone: &Zone,
    cx: &Context<'_>,
    name: &Name,
    predecessors: &[Writer],
) -> Option<Ownership> {
    let objects: Vec<_> = zone
        .claims
        .claimants(name)
        .iter()
        .map(Claimant::object)
        .collect();
    let view = ZoneView {
        parent: parent_mirror(zone, cx, name),
        predecessors,
        ..zone.view()?
    };
    Some(Ownership::of(view, name, &objects))
}

/// For the apex, the closest zone above: the apex's ownership record may be kept there.
fn parent_mirror<'a>(zone: &Zone, cx: &Context<'a>, name: &Name) -> Option<&'a Mirror> {
    let mut above = name
        .ancestors()
        .skip(1)
        .take_while(|_| *name == zone.profile.config.apex);
    above
        .find_map(|apex| cx.other_zones_at(apex).next())?
        .mirror
        .records()
}

/// Asks for the reads that `name` needs before it is planned. Returns whether those are done.
fn require_reads(zone: &mut Zone, cx: &Context<'_>, name: &Name, needs_whole_read: bool) -> bool {
    let is_known = zone.profile.capabilities.lists_zone || zone.lookups.require(name, cx.now);
    if !is_known {
        return false;
    }
    if needs_whole_read {
        return zone.lookups.confirm(name, &mut zone.mirror);
    }
    zone.lookups.forget_confirmation(name);
    true
}

/// The planner's view of the claimants: those that take part in the plan, and those that do not.
fn parties<'a>(
    cx: &Context<'a>,
    name: &Name,
    ownership: &Ownership,
    claimants: &'a [Claimant],
    participations: &[Participation],
    is_zone_retiring: bool,
) -> (Vec<plan::Claimant<'a>>, Vec<Departure<'a>>) {
    let mut taking_part = Vec::new();
    let mut departures = Vec::new();
    for (claimant, participation) in claimants.iter().zip(participations) {
        match participation {
            Participation::Claims {
                claim_intent,
                may_adopt,
                ..
            } => taking_part.push(plan::Claimant {
                desired: &claimant.desired,
                intent: claim_intent.clone(),
                last: claimant.last.clone(),
                may_adopt: *may_adopt,
                health: cx.objects.health(claimant.object(), name),
                dropped: claimant.dropped_types(),
                held_since: claimant.held_since(),
            }),
            Participation::Abstains(_, certainty) => departures.push(Departure {
                desired: &claimant.desired,
                last: claimant.last.clone(),
                certainty: *certainty,
                had_a_part: claimant.had_a_part(ownership),
                is_deleted: (is_zone_retiring && !claimant.has_dropped(name))
                    || claimant.desired.deleting
                    || claimant.is_object_gone,
            }),
        }
    }
    (taking_part, departures)
}

/// Counts as ours the record sets whose mark has gone from under us. Returns whether there are any.
fn recall(zone: &mut Zone, cx: &Context<'_>, name: &Name, ownership: &mut Ownership) -> bool {
    if let Some(mirror) = zone.mirror.records() {
        zone.late_writes.notice(name, mirror);
    }
    let were_ours = zone
        .claims
        .get(name)
        .map(|state| state.were_ours.clone())
        .unwrap_or_default();
    let is_trusted = zone.profile.config.rules.restores_ownership();
    let keys = zone
        .late_writes
        .recall(name, ownership, &were_ours, is_trusted, cx.now);
    let has_any = !keys.is_empty();
    ownership.recall(keys);
    let is_written = |value: &Rdata| zone.late_writes.wrote_txt(name, value, cx.now);
    if zone.profile.config.rules.writes_marks() && were_ours.has_any() {
        let asked = || {
            zone.claims
                .claimants(name)
                .iter()
                .flat_map(|claimant| claimant.asked(name))
        };
        ownership.disown_txt(|value| {
            !were_ours.has_txt(value)
                && !is_written(value)
                && !asked().any(|set| set.values.contains(value))
        });
    }
    ownership.recall_txt(|value| were_ours.has_txt(value) || is_written(value)) || has_any
}

/// Adds as claimants the objects that our marks name and that affect names which they do not list.
fn add_holders(zone: &mut Zone, cx: &Context<'_>, name: &Name, ownership: &Ownership) {
    let state = zone.claims.track(name);
    let mut absent = Vec::new();
    for holder in ownership.holders() {
        if state.objects().any(|object| holder.is(object)) {
            continue;
        }
        let Some(desired) = cx.objects.unlisted_claimant(holder, name) else {
            absent.push(holder.clone());
            continue;
        };
        state.place(
            name,
            desired,
            ClaimState::unlisted(desired, zone.profile.config.retiring),
            false,
        );
        zone.effects
            .push(Effect::Placed(desired.object.clone(), name.clone()));
        cx.notifier.object(&desired.object);
    }
    zone.claims.set_absent_holders(name, absent);
}

/// Why we cannot tell whether our records at `name` are still wanted.
fn holder_unknown<'a>(
    zone: &Zone,
    cx: &Context<'a>,
    name: &Name,
    ownership: &Ownership,
    is_unclaimed: bool,
) -> Option<&'a str> {
    let config = &zone.profile.config;
    if config.retiring
        && succession::siblings(zone, cx).all(|sibling| sibling.profile.config.retiring)
    {
        return None;
    }
    // Whichever object the stored values were for, the successor replaces them without a gap.
    if succession::awaits_a_successor(zone, cx, name, ownership) {
        return Some(succession::AWAITS_A_SUCCESSOR);
    }
    let absent = zone.claims.absent_holders(name);
    let is_anonymous =
        ownership.holders().next().is_none() && zone.claims.claimants(name).is_empty();
    let may_be_of = |kind| is_anonymous || absent.iter().any(|holder| holder.is_of_kind(kind));
    if let Some((_, error)) = cx.objects.list_errors().find(|(kind, _)| may_be_of(kind)) {
        return Some(error);
    }
    if !is_unclaimed || ownership.our_records().next().is_some() {
        return None;
    }
    // An ownership record without its record may be about the apex of the zone below, or have been
    // written with another prefix: then its object still exists.
    let serves_apex_below = config.rules.reads_parent_zone()
        && cx.other_zones_at(name.as_str()).any(may_rely_on_parent);
    (serves_apex_below || absent.iter().any(|holder| cx.objects.has_holder(holder)))
        .then_some("its ownership record may be for another name")
}

/// Whether the ownership record of something at the zone's apex may be in the zone above.
fn may_rely_on_parent(zone: &Zone) -> bool {
    let config = &zone.profile.config;
    zone.mirror.records().is_none()
        || zone
            .mirror
            .at(&config.apex)
            .iter()
            .any(|set| config.rules.apex_owned_from_parent(set.rtype))
}
