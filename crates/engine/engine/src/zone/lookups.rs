//! Names that cannot be planned until something has been read.

use std::collections::{BTreeMap, BTreeSet};

use zonewright_core::Name;

use super::Zone;
use crate::job::Call;
use crate::state::State;

/// About how many names one call reads in a zone that cannot be listed.
const LOOK_UP_AT_ONCE: usize = 400;

#[derive(Default)]
pub(super) struct Lookups {
    /// In a zone that cannot be listed: the names that have been read, with all that their plans depend on.
    known: BTreeSet<Name>,
    /// Those that a caller has asked about. They stay known, though nothing may be there.
    asked_about: BTreeSet<Name>,
    /// Those that wait for that.
    unknown: BTreeSet<Name>,
    /// The names that need a whole read, each with the number of reads that were begun before.
    unconfirmed: BTreeMap<Name, u32>,
}

impl Lookups {
    /// Whether some name waits. `last_whole_read` is the number of the last one that has ended.
    pub fn are_pending(&self, last_whole_read: u32) -> bool {
        !self.unknown.is_empty() || self.unconfirmed.values().any(|reads| *reads >= last_whole_read)
    }

    pub fn unconfirmed(&self) -> impl Iterator<Item = &Name> {
        self.unconfirmed.keys()
    }

    /// Returns whether `subject` was waiting for its first read.
    pub fn note_read(&mut self, subject: &Name) -> bool {
        let was_unknown = self.unknown.remove(subject);
        if was_unknown {
            self.known.insert(subject.clone());
        }
        was_unknown
    }

    pub fn is_waiting(&self, name: &Name) -> bool {
        self.unknown.contains(name)
    }

    /// The reads so far no longer count for `name`.
    pub fn unconfirm(&mut self, name: &Name) {
        self.unconfirmed.remove(name);
    }

    pub fn forget(&mut self, name: &Name) {
        if !self.asked_about.contains(name) {
            self.known.remove(name);
        }
        self.unknown.remove(name);
        self.unconfirmed.remove(name);
    }
}

impl Zone {
    pub fn look_at(&mut self, name: &Name) -> bool {
        if self.capabilities.lists_zone || !self.config.covers(name) {
            return true;
        }
        self.lookups.asked_about.insert(name.clone());
        let is_known = self.has_looked_at(name);
        if !is_known {
            self.wake();
        }
        is_known && !self.dirty.contains(name)
    }

    /// Whether the mirror shows what is at `name`. If not, it is read.
    pub(super) fn has_looked_at(&mut self, name: &Name) -> bool {
        let is_known = self.capabilities.lists_zone || self.lookups.known.contains(name);
        if !is_known {
            self.lookups.unknown.insert(name.clone());
        }
        is_known
    }

    /// Whether the whole zone has been read since `is_needed` became true. If not, it is: marks could be anywhere.
    pub(super) fn is_confirmed(&mut self, name: &Name, is_needed: bool) -> bool {
        if !is_needed {
            self.lookups.unconfirmed.remove(name);
            return true;
        }
        let reads = *self.lookups.unconfirmed.entry(name.clone()).or_insert(self.pace.reads);
        let is_confirmed = self.pace.last_whole_read > reads;
        self.pace.must_read |= !is_confirmed;
        is_confirmed
    }

    pub(super) fn next_lookup(&self, state: &State) -> Option<Call> {
        self.lookups.unknown.first()?;
        let view = self.view(None)?;
        let siblings: Vec<_> = self.siblings(state).map(|zone| zone.config.writer.clone()).collect();
        let mut names: BTreeSet<_> = self.brake_note_name().into_iter().collect();
        let mut subjects = Vec::new();
        for subject in &self.lookups.unknown {
            if names.len() >= LOOK_UP_AT_ONCE {
                break;
            }
            names.extend(view.names_about(subject, &siblings));
            subjects.push(subject.clone());
        }
        Some(Call::ReadNames { names: names.into_iter().collect(), subjects })
    }
}
