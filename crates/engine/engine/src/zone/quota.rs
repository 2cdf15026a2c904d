//! How much room a zone has, once its provider has said that a write would overfill it.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;
use zonewright_core::{ChangeGroup, Name, Outcome, Reason, RecordSet};

/// Nothing tells us when a quota is raised.
const TRY_AGAIN: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(crate) struct Quota {
    /// The most names that one write may grow by; `None` until the quota has been met.
    room: Option<usize>,
    full: Option<Full>,
    /// The names that do not fit.
    waiting: BTreeSet<Name>,
}

struct Full {
    message: String,
    /// The record sets in the zone at the time.
    sets: usize,
    retry_at: Instant,
}

/// Whether the zone holds more records after `group` than before.
pub(crate) fn grows(group: &ChangeGroup) -> bool {
    let count = |set: Option<&RecordSet>| set.map_or(0, |set| set.values.len());
    let before: usize = group.in_order().map(|change| count(change.before())).sum();
    let after: usize = group.in_order().map(|change| count(change.after())).sum();
    after > before
}

impl Quota {
    pub fn room(&self) -> usize {
        self.room.unwrap_or(usize::MAX)
    }

    /// What the zone's status says, if it is full.
    pub fn message(&self) -> Option<&str> {
        self.full.as_ref().map(|full| full.message.as_str())
    }

    /// What a name reads while `group` does not fit. The zone's own status has the figures.
    pub fn outcome(&self, group: &ChangeGroup) -> Option<Outcome> {
        (self.full.is_some() && grows(group)).then(Self::no_room)
    }

    pub fn no_room() -> Outcome {
        Outcome::new(
            Reason::Refused,
            "the zone is full; remove records from it, or raise its quota at the provider",
        )
    }

    /// Returns whether `group` must wait for room.
    pub fn defer(&mut self, group: &ChangeGroup) -> bool {
        let must_wait = self.room() == 0 && grows(group);
        if must_wait {
            self.waiting.insert(group.name.clone());
        }
        must_wait
    }

    /// A write that would have grown `names` names did not fit. Returns whether the zone has only
    /// now turned out to be full.
    pub fn exceeded(&mut self, names: usize, message: String, sets: usize, now: Instant) -> bool {
        self.room = Some(names / 2);
        let is_news = names == 1 && self.full.is_none();
        if names == 1 {
            self.full = Some(Full {
                message,
                sets,
                retry_at: now + TRY_AGAIN,
            });
        }
        is_news
    }

    /// A write has grown the zone.
    pub fn grew(&mut self) {
        self.room = self.room.and_then(|room| room.checked_mul(2));
        self.full = None;
    }

    pub fn retry_at(&self) -> Option<Instant> {
        self.full
            .as_ref()
            .filter(|_| self.room() == 0)
            .map(|full| full.retry_at)
    }

    /// Lets one name try again, if the zone has shrunk to `sets` or time has passed. Returns the
    /// names to plan again.
    pub fn reopen(&mut self, sets: usize, now: Instant) -> BTreeSet<Name> {
        let may_have_room = self
            .full
            .as_ref()
            .is_some_and(|full| sets < full.sets || full.retry_at <= now);
        if self.room() > 0 || !may_have_room {
            return BTreeSet::new();
        }
        if self.waiting.is_empty() {
            *self = Self::default();
        } else {
            self.room = Some(1);
        }
        std::mem::take(&mut self.waiting)
    }

    /// Nothing is left to write, so a zone that was reopened lacks no room.
    pub fn settle(&mut self) {
        if self.room() > 0 {
            *self = Self::default();
        }
    }
}
