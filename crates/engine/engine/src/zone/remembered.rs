//! A zone in this process is rebuilt from the objects at each start. This is the part that the
//! objects could not give back.

use std::collections::BTreeSet;

use zonewright_core::ownership::Ownership;
use zonewright_core::{Name, Reason, RecordSet, RecordType, Severity, ZoneView};

use super::claimant::Claimant;

/// Anything may happen to an object while we are down, so a zone is remembered whole while that is
/// cheap enough to store at each change.
const WHOLE_UP_TO: usize = 1000;

/// What planning has found of one name.
pub(crate) struct PlannedState<'a> {
    pub ownership: &'a Ownership,
    pub claimants: &'a [Claimant],
    /// Some of the name's values stay though nobody asks for them.
    pub has_unasked_values: bool,
    /// Some object would keep what it has, and nothing is about to be written.
    pub is_held: bool,
    /// The zone is being planned for the first time since the start.
    pub is_first_pass: bool,
}

#[derive(Default)]
pub(crate) struct Remembered {
    /// Our names that are held, contested, retained or braked.
    kept: BTreeSet<Name>,
    /// Names that were already held at the start, with no values to go with that.
    unknown: BTreeSet<Name>,
}

impl Remembered {
    pub fn note(&mut self, name: &Name, planned: &PlannedState<'_>) {
        let active = || {
            planned
                .claimants
                .iter()
                .filter(|claimant| claimant.state.is_active())
        };
        let must_be_kept = |claimant: &Claimant| {
            claimant.desired.retain
                || matches!(
                    claimant.reason.severity(),
                    Severity::Held | Severity::Failed
                )
        };
        let is_answered_elsewhere = active().all(|claimant| claimant.reason == Reason::Delegated);
        let was_unknown = planned.is_first_pass || self.unknown.contains(name);
        self.forget(name);
        if planned.ownership.records.is_empty()
            && planned.is_held
            && was_unknown
            && !is_answered_elsewhere
        {
            self.unknown.insert(name.clone());
        } else if (planned.has_unasked_values || active().any(must_be_kept))
            && planned.ownership.is_ours()
        {
            self.kept.insert(name.clone());
        }
    }

    pub fn forget(&mut self, name: &Name) {
        self.kept.remove(name);
        self.unknown.remove(name);
    }

    pub fn unknown_names(&self) -> Vec<Name> {
        self.unknown.iter().cloned().collect()
    }

    /// What to put back after a restart, the most needed first.
    pub fn sets(
        &self,
        view: ZoneView<'_>,
        brake_note: Option<&RecordSet>,
    ) -> Option<Vec<RecordSet>> {
        let mirror = view.mirror;
        let apex = &view.config.apex;
        let mut sets: Vec<_> = brake_note.into_iter().cloned().collect();
        let is_small = mirror.name_count() <= WHOLE_UP_TO;
        let has_an_owner = |name: &&Name| {
            mirror.inline_marks_on(name).next().is_some() || mirror.marks_on(name).next().is_some()
        };
        let others: BTreeSet<_> = mirror
            .names()
            .take_while(|_| is_small)
            .filter(has_an_owner)
            .collect();
        let others = others.into_iter().filter(|name| !self.kept.contains(*name));
        for name in self.kept.iter().chain(others) {
            let marks: BTreeSet<_> = mirror.marks_on(name).map(|(set, _)| set).collect();
            sets.extend(marks.into_iter().cloned());
            for mark in mirror.inline_marks_on(name) {
                let at = mark.writer.note_name(name.as_str(), apex)?;
                sets.push(RecordSet::new(
                    at,
                    RecordType::Txt,
                    view.capabilities.default_ttl,
                    [mark.value()],
                ));
            }
            let is_the_zones_own = |set: &RecordSet| {
                set.name == *apex && matches!(set.rtype, RecordType::Soa | RecordType::Ns)
            };
            let records = mirror
                .at(name.as_str())
                .iter()
                .filter(|set| !is_the_zones_own(set));
            sets.extend(records.map(|set| RecordSet {
                stamp: None,
                ..set.clone()
            }));
        }
        Some(sets)
    }
}
