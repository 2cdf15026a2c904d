//! A name that passes from one of our DNSZones to another of the same domain, as when a DNSZone is renamed.
//!
//! Both may stand for one zone at the provider. So the new one takes the old one's mark over, and the old one removes
//! nothing until the new one has had its turn.

use zonewright_core::ownership::{BrakeMark, Ownership, Writer};
use zonewright_core::route::Placement;
use zonewright_core::{Name, ObjectRef, RecordType, ZoneId};

use super::say::is_kept_for;
use super::{Asker, Part, Zone};
use crate::state::State;

pub(super) const AWAITS_A_SUCCESSOR: &str = "another DNSZone has yet to publish it";

pub(super) enum Successor<'a> {
    /// It has yet to publish the name, or to find that it cannot have it.
    Busy(&'a ZoneId),
    Done,
}

impl Zone {
    /// The other zones of this domain.
    pub(super) fn siblings<'a>(&self, state: &'a State) -> impl Iterator<Item = &'a Zone> + use<'a> {
        // The zone at work is not in the state's map.
        let zones = state.router.at(self.config.apex.as_str()).filter_map(|config| state.zones.get(&config.id));
        zones.map(|zone| &**zone).filter(|zone| zone.config.rules.native().is_some()).collect::<Vec<_>>().into_iter()
    }

    fn is_asked_as(&self, name: &Name, role: Placement) -> bool {
        self.askers(name).iter().any(|asker| asker.part == Part::Asks(role))
    }

    /// The writers of our own owner id whose marks on `name` this zone may take over.
    pub(super) fn predecessors(&self, state: &State, name: &Name) -> Vec<Writer> {
        let own = &self.config.writer;
        let (Some(rules), Some(mirror)) = (self.config.rules.native(), &self.mirror) else { return Vec::new() };
        let marks = mirror.marks_on(name).map(|(_, mark)| mark).chain(mirror.stamps_on(name));
        let marks = marks.filter(|mark| mark.writer.owner == own.owner && mark.writer != *own);
        let given_up = marks.filter(|mark| match self.siblings(state).find(|zone| zone.config.writer == mark.writer) {
            Some(sibling) if self.is_asked_as(name, Placement::Target) => !sibling.is_asked_as(name, Placement::Target),
            // It has been keeping the name for a closer zone, and now that falls to us.
            Some(sibling) => sibling.config.retiring,
            // Without a DNSZone it is ExternalDNS's rules, and from another installation it may be in use.
            None => {
                !mark.writer.zone.is_empty() && (mark.installation.is_none() || mark.installation == rules.installation)
            }
        });
        let is_asked =
            |_: &Writer| self.is_asked_as(name, Placement::Target) || self.is_asked_as(name, Placement::Previous);
        given_up.map(|mark| mark.writer).filter(is_asked).collect()
    }

    pub(super) fn awaits_a_successor(&self, state: &State, name: &Name, tenure: &Ownership) -> bool {
        self.askers(name).iter().any(|asker| self.awaited_successor(state, name, tenure, asker).is_some())
    }

    /// The zone that has yet to publish the name for an object that it was kept for here.
    pub(super) fn awaited_successor<'a>(
        &self,
        state: &'a State,
        name: &Name,
        tenure: &Ownership,
        asker: &Asker,
    ) -> Option<&'a ZoneId> {
        let object = &asker.request.object;
        if asker.part == Part::Asks(Placement::Target) || !is_kept_for(tenure, object) {
            return None;
        }
        match self.successor(state, name, object)? {
            Successor::Busy(zone) => Some(zone),
            Successor::Done => None,
        }
    }

    /// Whether the brake of a DNSZone that we replace is on in this very zone.
    /// What waits there comes to us with the names.
    pub(super) fn inherits_the_brake(&self, state: &State) -> bool {
        let has_note = |writer: &Writer| {
            let at = writer.note_name(BrakeMark::TOPIC, &self.config.apex)?;
            BrakeMark::read(self.mirror.as_ref()?.get(&at, &RecordType::Txt.into())?, writer)
        };
        self.siblings(state).any(|zone| zone.config.retiring && has_note(&zone.config.writer).is_some())
    }

    /// The zone of this domain in which `object` now asks for the name that it had here.
    pub(super) fn successor<'a>(&self, state: &'a State, name: &Name, object: &ObjectRef) -> Option<Successor<'a>> {
        self.config.rules.native()?;
        let successors = self.siblings(state).filter_map(|zone| {
            let takes_it = |asker: &&Asker| {
                asker.part == Part::Asks(Placement::Target)
                    || (asker.part == Part::Asks(Placement::Previous) && self.config.retiring)
            };
            let asker = zone.asker(name, object).filter(takes_it)?;
            let marks = zone.mirror.iter().flat_map(|mirror| mirror.marks_on(name));
            let shows_our_mark = marks.into_iter().any(|(_, mark)| mark.writer == self.config.writer);
            if zone.config.view != self.config.view && !shows_our_mark {
                // Having taken the name, it no longer shows that it is the same zone; a read here will.
                return asker.reached.then_some(Successor::Done);
            }
            let is_in_step = zone.slots.get(name).is_some_and(|slot| slot.is_in_step);
            let is_busy = !is_in_step && !zone.observe_only;
            Some(if is_busy { Successor::Busy(&zone.config.id) } else { Successor::Done })
        });
        // That another view has the name does not show that this one's successor has.
        successors.min_by_key(|successor| matches!(successor, Successor::Done))
    }
}
