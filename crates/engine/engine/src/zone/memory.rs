//! A zone in this process is rebuilt from the objects at each start. This is the part that they could not give back.

use std::collections::BTreeSet;

use zonewright_core::ownership::Ownership;
use zonewright_core::{Name, Reason, RecordSet, RecordType, Severity};

use super::{Part, Zone};

/// Anything may happen to an object while we are down, so a zone is remembered whole while that is cheap enough to
/// store at each change.
const WHOLE_UP_TO: usize = 1000;

#[derive(Default)]
pub(super) struct Memory {
    /// Our names that are held, contested, retained or braked.
    kept: BTreeSet<Name>,
    /// Names that were already held at the start, with no values to go with that.
    unknown: BTreeSet<Name>,
}

impl Memory {
    pub fn forget(&mut self, name: &Name) {
        self.kept.remove(name);
        self.unknown.remove(name);
    }
}

impl Zone {
    /// `is_unasked` says that some of the name's values stay though nobody asks for them. `is_held`, that some object
    /// would keep what it has, and that nothing is about to be written.
    pub(super) fn remember(&mut self, name: &Name, tenure: &Ownership, is_unasked: bool, is_held: bool) {
        if !self.capabilities.in_process {
            return;
        }
        let askers = || self.askers(name).iter().filter(|asker| matches!(asker.part, Part::Asks(_)));
        let is_troubled = askers().any(|asker| matches!(asker.reason.severity(), Severity::Held | Severity::Failed));
        let is_kept = is_unasked || is_troubled || askers().any(|asker| asker.request.retain);
        let is_answered_elsewhere = askers().all(|asker| asker.reason == Reason::Delegated);
        let was_unknown = !self.pace.has_surveyed || self.memory.unknown.contains(name);
        self.memory.forget(name);
        if tenure.records.is_empty() && is_held && was_unknown && !is_answered_elsewhere {
            self.memory.unknown.insert(name.clone());
        } else if is_kept && tenure.is_ours() {
            self.memory.kept.insert(name.clone());
        }
    }

    pub fn unknown_names(&self) -> Option<Vec<Name>> {
        (self.capabilities.in_process && self.pace.has_surveyed).then(|| self.memory.unknown.iter().cloned().collect())
    }

    pub fn memory(&self) -> Option<Vec<RecordSet>> {
        let mirror = self.mirror.as_ref().filter(|_| self.capabilities.in_process && self.pace.has_surveyed)?;
        let mut sets: Vec<_> = self.stored_brake_note().into_iter().cloned().collect();
        let is_small = mirror.name_count() <= WHOLE_UP_TO;
        let has_an_owner =
            |name: &&Name| mirror.stamps_on(name).next().is_some() || mirror.marks_on(name).next().is_some();
        let others: BTreeSet<_> = mirror.names().take_while(|_| is_small).filter(has_an_owner).collect();
        let others = others.into_iter().filter(|name| !self.memory.kept.contains(*name));
        for name in self.memory.kept.iter().chain(others) {
            sets.extend(mirror.marks_on(name).map(|(set, _)| set.clone()));
            for mark in mirror.stamps_on(name) {
                let at = mark.writer.note_name(name.as_str(), &self.config.apex)?;
                sets.push(RecordSet::new(at, RecordType::Txt, self.capabilities.default_ttl, [mark.value()]));
            }
            let is_the_zones_own =
                |set: &RecordSet| set.name == self.config.apex && matches!(set.rtype, RecordType::Soa | RecordType::Ns);
            let records = mirror.at(name.as_str()).iter().filter(|set| !is_the_zones_own(set));
            sets.extend(records.map(|set| RecordSet { stamp: None, ..set.clone() }));
        }
        Some(sets)
    }
}
