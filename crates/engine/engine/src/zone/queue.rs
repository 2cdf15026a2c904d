//! The names that have changes to send, and what became of earlier writes.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;
use zonewright_core::{Name, Outcome};

use super::lanes::Lanes;
use super::quota::Quota;
use super::repeats::Repeats;

/// How long after a refusal we try again to write a mark that only notes a hold.
const NOTE_HOLDS_AGAIN: Duration = Duration::from_secs(60);

/// A change that the provider has accepted, and its servers do not have yet.
struct Unsynced {
    change: String,
    names: Vec<Name>,
    failed_polls: u32,
}

#[derive(Default)]
pub(crate) struct WriteQueue {
    pub writes: Lanes,
    /// Names with claims that the provider has yet to adjust.
    pub adjustments: Lanes,
    pub quota: Quota,
    pub repeats: Repeats,
    /// The last write was refused for its content, which says nothing against reads.
    pub was_refused: bool,
    denial: Option<Outcome>,
    /// The last call was a read for the next batch.
    has_just_read: bool,
    hold_notes_refused_until: Option<Instant>,
    unsynced: VecDeque<Unsynced>,
}

impl WriteQueue {
    /// Returns whether to read now. Reads and writes take turns, or names that keep arriving would
    /// never let a write out.
    pub fn take_turn(&mut self, wants_read: bool, can_write: bool) -> bool {
        self.has_just_read = wants_read && !(self.has_just_read && can_write);
        self.has_just_read
    }

    /// `name` is wanted otherwise than before, or not at all.
    pub fn forget_failures(&mut self, name: &Name) {
        for lanes in [&mut self.writes, &mut self.adjustments] {
            lanes.forget_refusal(name);
            lanes.freshen(name);
        }
        self.repeats.forget(name);
    }

    pub fn note_denial(&mut self, outcome: Outcome) {
        self.denial = self.denial.take().or(Some(outcome));
    }

    /// The writes of `names` have been accepted. Returns whether any of them had failed before.
    pub fn accepted(&mut self, names: &[Name]) -> bool {
        self.denial = None;
        self.writes.succeeded(names)
    }

    /// Why the provider takes no write, whichever name is tried.
    pub fn denial(&self) -> Option<&Outcome> {
        let is_anything_denied =
            !self.writes.due().is_empty() || !self.writes.refusals().is_empty();
        self.denial.as_ref().filter(|_| is_anything_denied)
    }

    /// The provider has refused a mark that only notes a hold. Returns when to try again.
    pub fn refuse_hold_notes(&mut self, now: Instant) -> Instant {
        *self.hold_notes_refused_until.insert(now + NOTE_HOLDS_AGAIN)
    }

    pub fn may_note_holds(&self, now: Instant) -> bool {
        self.hold_notes_refused_until
            .is_none_or(|until| until <= now)
    }

    pub fn await_sync(&mut self, change: String, names: Vec<Name>) {
        self.unsynced.push_back(Unsynced {
            change,
            names,
            failed_polls: 0,
        });
    }

    /// The provider's id of the oldest change that its servers do not have yet.
    pub fn oldest_unsynced(&self) -> Option<&str> {
        self.unsynced
            .front()
            .map(|unsynced| unsynced.change.as_str())
    }

    /// Returns how often asking for the oldest change has failed.
    pub fn fail_poll(&mut self) -> u32 {
        let Some(oldest) = self.unsynced.front_mut() else {
            return 0;
        };
        oldest.failed_polls += 1;
        oldest.failed_polls
    }

    /// The oldest change is in sync. Returns its names.
    pub fn pop_synced(&mut self) -> Vec<Name> {
        self.unsynced
            .pop_front()
            .map(|unsynced| unsynced.names)
            .unwrap_or_default()
    }

    pub fn forget_provider(&mut self) {
        self.writes.forget_failures();
        self.adjustments.forget_failures();
        self.quota = Quota::default();
        self.repeats = Repeats::default();
        self.denial = None;
        self.unsynced.clear();
    }
}
