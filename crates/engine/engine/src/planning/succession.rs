//! A name that passes from one of our DNSZones to another: to a closer zone, or to one of the same
//! domain, as when a DNSZone is renamed.
//!
//! Two of one domain may stand for one zone at the provider. So the new one takes the old one's
//! mark over, and the old one removes nothing until the new one has had its turn.

use zonewright_core::ownership::{BrakeMark, Ownership, Writer};
use zonewright_core::placement::Placement;
use zonewright_core::{DesiredRecords, Intent, Name, ObjectRef, Reason, RecordType, ZoneId};

use crate::context::Context;
use crate::zone::Zone;
use crate::zone::claimant::{ClaimState, Claimant};

pub(super) const AWAITS_A_SUCCESSOR: &str = "another DNSZone has yet to publish it";

const PREVIOUS: ClaimState = ClaimState::Active(Placement::Previous);

#[derive(PartialEq)]
enum Handover<'a> {
    /// This zone has yet to publish the name, or to find that it cannot have the name.
    Awaits(&'a ZoneId),
    Done,
}

/// The other zones of this domain.
pub(crate) fn siblings<'a>(zone: &Zone, cx: &Context<'a>) -> impl Iterator<Item = &'a Zone> {
    let zones = cx.other_zones_at(zone.profile.config.apex.as_str());
    zones.filter(|sibling| sibling.profile.config.rules.writes_marks())
}

fn has_claimant(zone: &Zone, name: &Name, state: ClaimState) -> bool {
    zone.claims
        .claimants(name)
        .iter()
        .any(|claimant| claimant.state == state)
}

/// The writers of our own owner id whose marks on `name` this zone may take over.
pub(super) fn predecessors(zone: &Zone, cx: &Context<'_>, name: &Name) -> Vec<Writer> {
    let config = &zone.profile.config;
    let is_target = has_claimant(zone, name, ClaimState::TARGET);
    let may_take_over =
        config.rules.writes_marks() && (is_target || has_claimant(zone, name, PREVIOUS));
    let Some(mirror) = zone.mirror.records().filter(|_| may_take_over) else {
        return Vec::new();
    };
    let marks = mirror
        .marks_on(name)
        .map(|(_, mark)| mark)
        .chain(mirror.inline_marks_on(name));
    let marks = marks
        .filter(|mark| mark.writer.owner == config.writer.owner && mark.writer != config.writer);
    let given_up = marks.filter(|mark| {
        match siblings(zone, cx).find(|sibling| sibling.profile.config.writer == mark.writer) {
            Some(sibling) if is_target => !has_claimant(sibling, name, ClaimState::TARGET),
            // The sibling has been keeping the name for a closer zone, and now that falls to us.
            Some(sibling) => sibling.profile.config.retiring,
            // A mark without a DNSZone is from `external-dns` mode, and one from another
            // installation may be in use.
            None => {
                !mark.writer.zone.is_empty()
                    && mark
                        .installation
                        .as_ref()
                        .is_none_or(|theirs| Some(theirs) == config.rules.installation())
            }
        }
    });
    given_up.map(|mark| mark.writer).collect()
}

/// Another DNSZone that takes the name too, and whose mark shows that it stands for this very zone,
/// as through a second DNSProvider for one account.
pub(super) fn twin<'a>(
    zone: &Zone,
    cx: &Context<'a>,
    name: &Name,
    ownership: &Ownership,
) -> Option<&'a ZoneId> {
    let config = &zone.profile.config;
    let mut copies = siblings(zone, cx)
        .filter(|sibling| sibling.profile.config.is_copy_of(config) && !ownership.is_ours());
    let twin = copies.find(|sibling| {
        let mut marks = zone
            .mirror
            .records()
            .into_iter()
            .flat_map(|mirror| mirror.marks_on(name));
        has_claimant(sibling, name, ClaimState::TARGET)
            && marks.any(|(_, mark)| mark.writer == sibling.profile.config.writer)
    });
    twin.map(|twin| &twin.handle.id)
}

/// Whether a previous zone has records at the name for this claimant or its namespace.
pub(super) fn is_kept_for(ownership: &Ownership, claimant: &Claimant) -> bool {
    let is_neighbour = ownership.holders().next().is_none()
        || ownership
            .holders()
            .any(|holder| holder.is_in(&claimant.object().namespace));
    claimant.is_holder(ownership)
        || (is_neighbour
            && ownership
                .our_records()
                .any(|set| !set.rtype.is_delegation()))
}

/// Whether a predecessor's mark gives the name to the claimant's namespace.
pub(super) fn is_inherited(
    zone: &Zone,
    cx: &Context<'_>,
    name: &Name,
    claimant: &Claimant,
) -> bool {
    let writers = predecessors(zone, cx, name);
    let marks = zone
        .mirror
        .records()
        .into_iter()
        .flat_map(|mirror| mirror.marks_on(name));
    let mut holders = marks
        .filter(|(_, mark)| writers.contains(&mark.writer))
        .filter_map(|(_, mark)| mark.holder);
    holders.any(|holder| holder.is_in(&claimant.object().namespace))
}

/// Whether a closer zone has the name, and is delegated or about to be.
pub(super) fn has_moved_below(
    zone: &Zone,
    cx: &Context<'_>,
    name: &Name,
    desired: &DesiredRecords,
) -> bool {
    let asks_for_delegation = |claimant: &Claimant| match claimant.desired.intent(name) {
        Some(Intent::Publish(claim)) => claim.iter().any(|set| set.rtype == RecordType::Ns),
        _ => false,
    };
    let selection = cx.selector.select(desired, name);
    let targets = selection.zones.iter().filter(|(config, placement)| {
        *placement == Placement::Target && config.view == zone.profile.config.view
    });
    let mut claimants = targets.filter_map(|(config, _)| {
        cx.other_zones
            .get(&config.id)?
            .claims
            .claimant(name, &desired.object)
    });
    claimants.any(|claimant| claimant.reason == Reason::Programmed)
        && (zone.delegates(name) || zone.claims.claimants(name).iter().any(asks_for_delegation))
}

/// Whether another of our zones may have replaced our mark since the mirror was read.
pub(super) fn may_be_taken_over(
    zone: &Zone,
    cx: &Context<'_>,
    name: &Name,
    ownership: &Ownership,
) -> bool {
    let mut leaving = zone
        .claims
        .claimants(name)
        .iter()
        .filter(|claimant| claimant.state != ClaimState::TARGET);
    ownership.is_ours()
        && leaving
            .any(|claimant| handover(zone, cx, name, claimant.object()) == Some(Handover::Done))
}

pub(super) fn awaits_a_successor(
    zone: &Zone,
    cx: &Context<'_>,
    name: &Name,
    ownership: &Ownership,
) -> bool {
    let mut claimants = zone.claims.claimants(name).iter();
    claimants.any(|claimant| awaited_successor(zone, cx, name, ownership, claimant).is_some())
}

/// The zone that has yet to publish the name for a claimant that the name was kept for here.
pub(super) fn awaited_successor<'a>(
    zone: &Zone,
    cx: &Context<'a>,
    name: &Name,
    ownership: &Ownership,
    claimant: &Claimant,
) -> Option<&'a ZoneId> {
    if claimant.state == ClaimState::TARGET || !is_kept_for(ownership, claimant) {
        return None;
    }
    match handover(zone, cx, name, claimant.object())? {
        Handover::Awaits(successor) => Some(successor),
        Handover::Done => None,
    }
}

/// Whether the brake of a DNSZone that we replace is on in this very zone. What waits there comes
/// to us with the names.
pub(super) fn inherits_the_brake(zone: &Zone, cx: &Context<'_>) -> bool {
    let note_of = |writer: &Writer| {
        let at = writer.note_name(BrakeMark::TOPIC, &zone.profile.config.apex)?;
        BrakeMark::read(zone.mirror.txt_at(&at)?, writer)
    };
    siblings(zone, cx)
        .map(|sibling| &sibling.profile.config)
        .any(|config| config.retiring && note_of(&config.writer).is_some())
}

/// `None` unless `object` now asks for the name in another zone of this domain.
fn handover<'a>(
    zone: &Zone,
    cx: &Context<'a>,
    name: &Name,
    object: &ObjectRef,
) -> Option<Handover<'a>> {
    let config = &zone.profile.config;
    if !config.rules.writes_marks() {
        return None;
    }
    let takes_it = |claimant: &&Claimant| {
        claimant.state == ClaimState::TARGET || (claimant.state == PREVIOUS && config.retiring)
    };
    let handovers = siblings(zone, cx).filter_map(|sibling| {
        let claimant = sibling.claims.claimant(name, object).filter(takes_it)?;
        let mut marks = sibling
            .mirror
            .records()
            .into_iter()
            .flat_map(|mirror| mirror.marks_on(name));
        let shows_our_mark = marks.any(|(_, mark)| mark.writer == config.writer);
        if sibling.profile.config.view != config.view && !shows_our_mark {
            // Once it has taken the name, the sibling no longer shows whether it is the same zone.
            // A read here will.
            return claimant.reached_provider.then_some(Handover::Done);
        }
        let is_in_step = sibling
            .claims
            .get(name)
            .is_some_and(|state| state.is_in_step);
        let is_done = is_in_step || sibling.profile.observe_only;
        Some(if is_done {
            Handover::Done
        } else {
            Handover::Awaits(&sibling.handle.id)
        })
    });
    // That another view has the name does not show that this view's successor has.
    handovers.min_by_key(|handover| *handover == Handover::Done)
}
