//! A name that passes from one of our DNSZones to another of the same domain, as when a DNSZone is renamed.
//!
//! Both may stand for one zone at the provider. So the new one takes the old one's mark over, and the old one removes
//! nothing until the new one has had its turn.

use zonewright_core::ownership::Writer;
use zonewright_core::route::Role;
use zonewright_core::{Name, ObjectRef, Standing, ZoneId};

use super::{Part, Zone};
use crate::state::State;

pub(super) enum Successor<'a> {
    /// It has yet to publish the name, or to fail at that.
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

    fn is_home_of(&self, name: &Name) -> bool {
        self.askers(name).iter().any(|asker| asker.part == Part::Asks(Role::Home))
    }

    /// The writers of our own owner id whose marks on `name` this zone may take over.
    pub(super) fn predecessors(&self, state: &State, name: &Name) -> Vec<Writer> {
        let own = &self.config.writer;
        let (Some(rules), Some(mirror)) = (self.config.rules.native(), &self.mirror) else { return Vec::new() };
        let marks = mirror.marks_on(name).map(|(_, mark)| mark).chain(mirror.stamps_on(name));
        let marks = marks.filter(|mark| mark.writer.owner == own.owner && mark.writer != *own);
        let given_up = marks.filter(|mark| match self.siblings(state).find(|zone| zone.config.writer == mark.writer) {
            Some(sibling) => !sibling.is_home_of(name),
            // Without a DNSZone it is ExternalDNS's rules, and from another installation it may be in use.
            None => {
                !mark.writer.zone.is_empty() && (mark.installation.is_none() || mark.installation == rules.installation)
            }
        });
        given_up.map(|mark| mark.writer).filter(|_| self.is_home_of(name)).collect()
    }

    /// The zone of this domain in which `object` now asks for the name that it had here.
    pub(super) fn successor<'a>(&self, state: &'a State, name: &Name, object: &ObjectRef) -> Option<Successor<'a>> {
        self.config.rules.native()?;
        self.siblings(state).find_map(|zone| {
            let asker = zone.asker(name, object).filter(|asker| asker.part == Part::Asks(Role::Home))?;
            let marks = zone.mirror.iter().flat_map(|mirror| mirror.marks_on(name));
            let shows_our_mark = marks.into_iter().any(|(_, mark)| mark.writer == self.config.writer);
            if zone.config.view != self.config.view && !shows_our_mark {
                // Having taken the name, it no longer shows that it is the same zone; a read here will.
                return asker.reached.then_some(Successor::Done);
            }
            let is_busy = asker.reason.standing() == Standing::Waiting && !zone.observe_only;
            Some(if is_busy { Successor::Busy(&zone.config.id) } else { Successor::Done })
        })
    }
}
