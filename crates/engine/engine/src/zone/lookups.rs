//! Names that cannot be planned until something has been read.

use std::collections::{BTreeMap, BTreeSet};

use tokio::time::Instant;
use zonewright_core::Name;

use super::lanes::Lanes;

use super::mirror::{Freshness, ZoneMirror};

#[derive(Default)]
pub(crate) struct Lookups {
    /// In a zone that cannot be listed: the names that were read, with all that their plans rest
    /// on.
    known: BTreeSet<Name>,
    /// The names that a caller has asked about. They stay known, though nothing may be there.
    pinned: BTreeSet<Name>,
    /// The names that wait for their first read.
    pub unknown: Lanes,
    /// The names that need a whole read.
    unconfirmed: BTreeMap<Name, Freshness>,
}

impl Lookups {
    /// Whether some name waits.
    pub fn are_pending(&self, mirror: &ZoneMirror) -> bool {
        self.unknown.has_work()
            || self
                .unconfirmed
                .values()
                .any(|freshness| !mirror.is_zone_fresh(freshness))
    }

    pub fn is_known(&self, name: &Name) -> bool {
        self.known.contains(name)
    }

    pub fn pin(&mut self, name: &Name) {
        self.pinned.insert(name.clone());
    }

    /// Returns whether `name` has been read. If not, the name waits for a read.
    pub fn require(&mut self, name: &Name, now: Instant) -> bool {
        let is_known = self.known.contains(name);
        if !is_known && !self.unknown.is_backing_off(name, now) {
            self.unknown.insert(name);
        }
        is_known
    }

    /// Returns whether `name` was waiting for its first read.
    pub fn note_read(&mut self, name: &Name) -> bool {
        let was_unknown = self.unknown.remove(name);
        if was_unknown {
            self.known.insert(name.clone());
            self.unknown.forget_refusal(name);
        }
        was_unknown
    }

    /// Returns whether the whole zone has been read since the first such call for `name`. If not,
    /// asks for that read: marks could be anywhere.
    pub fn confirm(&mut self, name: &Name, mirror: &mut ZoneMirror) -> bool {
        let freshness = self.unconfirmed.entry(name.clone()).or_insert_with(|| {
            let mut freshness = Freshness::default();
            mirror.expire(&mut freshness);
            freshness
        });
        let is_confirmed = mirror.is_zone_fresh(freshness);
        if !is_confirmed {
            mirror.require_read();
        }
        is_confirmed
    }

    pub fn unconfirmed(&self) -> impl Iterator<Item = &Name> {
        self.unconfirmed.keys()
    }

    /// `name` waits for no whole read now, and those so far will not confirm it later.
    pub fn forget_confirmation(&mut self, name: &Name) {
        self.unconfirmed.remove(name);
    }

    pub fn forget(&mut self, name: &Name) {
        if !self.pinned.contains(name) {
            self.known.remove(name);
        }
        self.unknown.remove(name);
        self.unknown.forget_refusal(name);
        self.unconfirmed.remove(name);
    }
}
