//! The names that have changes to send, and what became of earlier writes.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::ops::Bound;
use std::time::Duration;

use tokio::time::Instant;
use zonewright_core::{Name, Outcome, Reason};

use crate::backoff;

/// How long after a refusal we try again to write a mark that only notes a hold.
const NOTE_HOLDS_AGAIN: Duration = Duration::from_secs(60);

/// A name that the provider would not take.
pub(crate) struct Refusal {
    pub outcome: Outcome,
    pub retry_at: Instant,
    failures: u32,
}

/// A change that the provider has accepted, and its servers do not have yet.
struct Unsynced {
    change: String,
    names: Vec<Name>,
}

#[derive(Default)]
pub(crate) struct WriteQueue {
    due: BTreeSet<Name>,
    /// Where the last batch ended, so that steady churn starves no name.
    cursor: Option<Name>,
    /// Halves of refused batches, to be tried apart; the last first.
    halves: Vec<Vec<Name>>,
    /// Names that have failed before. Each is tried alone, when nothing else is due.
    isolated: BTreeSet<Name>,
    /// The last call was a read for the next batch.
    has_just_read: bool,
    refusals: BTreeMap<Name, Refusal>,
    hold_notes_refused_until: Option<Instant>,
    /// Names with claims that the provider has yet to adjust.
    unadjusted: BTreeSet<Name>,
    unsynced: VecDeque<Unsynced>,
}

impl WriteQueue {
    /// Returns whether `name` was not due before.
    pub fn insert(&mut self, name: &Name) -> bool {
        self.due.insert(name.clone())
    }

    pub fn remove(&mut self, name: &Name) {
        self.due.remove(name);
        self.isolated.remove(name);
    }

    pub fn due(&self) -> &BTreeSet<Name> {
        &self.due
    }

    /// The names to try next: half of a refused batch, or else up to `most` in turn.
    pub fn next_batch(&mut self, most: usize) -> Vec<Name> {
        while let Some(half) = self.halves.last_mut() {
            half.retain(|name| self.due.contains(name));
            if !half.is_empty() {
                return half.clone();
            }
            self.halves.pop();
        }
        let cursor = self.cursor.clone().unwrap_or_else(Name::root);
        let after = self
            .due
            .range::<Name, _>((Bound::Excluded(&cursor), Bound::Unbounded));
        let mut in_turn = after.chain(self.due.range::<Name, _>(..=&cursor));
        let healthy: Vec<_> = in_turn
            .clone()
            .filter(|name| !self.isolated.contains(*name))
            .take(most)
            .cloned()
            .collect();
        if healthy.is_empty() {
            in_turn.next().cloned().into_iter().collect()
        } else {
            healthy
        }
    }

    /// Returns whether to read now. Reads and writes take turns, or names that keep arriving would
    /// never let a write out.
    pub fn take_turn(&mut self, wants_read: bool, can_write: bool) -> bool {
        self.has_just_read = wants_read && !(self.has_just_read && can_write);
        self.has_just_read
    }

    /// The write of `names` has been accepted or refused.
    pub fn answered(&mut self, names: &[Name]) {
        let answered: HashSet<_> = names.iter().collect();
        for half in &mut self.halves {
            half.retain(|name| !answered.contains(name));
        }
        self.cursor = names.last().cloned();
    }

    /// Has the two halves of a refused batch tried apart.
    pub fn bisect(&mut self, mut names: Vec<Name>) {
        let second = names.split_off(names.len() / 2);
        self.halves.extend([second, names]);
    }

    pub fn is_bisecting(&self) -> bool {
        self.halves
            .iter()
            .flatten()
            .any(|name| self.due.contains(name))
    }

    /// Backs off from `name`. Returns when to try the name again.
    pub fn refuse(&mut self, name: &Name, outcome: Outcome, now: Instant) -> Instant {
        let failures = self.refusal(name).map_or(0, |refusal| refusal.failures) + 1;
        let backoff = if outcome.reason == Reason::ProviderUnavailable {
            backoff::ZONE
        } else {
            backoff::NAME
        };
        let retry_at = now + backoff.after(failures);
        self.refusals.insert(
            name.clone(),
            Refusal {
                outcome,
                retry_at,
                failures,
            },
        );
        retry_at
    }

    pub fn refusal(&self, name: &Name) -> Option<&Refusal> {
        self.refusals.get(name)
    }

    pub fn refusals(&self) -> impl Iterator<Item = (&Name, &Refusal)> {
        self.refusals.iter()
    }

    pub fn forget_refusal(&mut self, name: &Name) {
        self.refusals.remove(name);
    }

    pub fn retry_now(&mut self, name: &Name, now: Instant) {
        if let Some(refusal) = self.refusals.get_mut(name) {
            refusal.retry_at = now;
        }
    }

    /// Keeps a name that was refused before out of other names' batches.
    pub fn isolate_if_refused(&mut self, name: &Name) {
        if self.refusals.contains_key(name) {
            self.isolated.insert(name.clone());
        }
    }

    /// The provider has refused a mark that only notes a hold. Returns when to try again.
    pub fn refuse_hold_notes(&mut self, now: Instant) -> Instant {
        *self.hold_notes_refused_until.insert(now + NOTE_HOLDS_AGAIN)
    }

    pub fn may_note_holds(&self, now: Instant) -> bool {
        self.hold_notes_refused_until
            .is_none_or(|until| until <= now)
    }

    /// `name` cannot be written until the provider has adjusted its claims.
    pub fn await_adjustment(&mut self, name: &Name) {
        self.unadjusted.insert(name.clone());
        self.remove(name);
    }

    pub fn has_unadjusted(&self) -> bool {
        !self.unadjusted.is_empty()
    }

    pub fn pop_unadjusted(&mut self) -> Option<Name> {
        self.unadjusted.pop_first()
    }

    pub fn await_sync(&mut self, change: String, names: Vec<Name>) {
        self.unsynced.push_back(Unsynced { change, names });
    }

    /// The provider's id of the oldest change that its servers do not have yet.
    pub fn oldest_unsynced(&self) -> Option<&str> {
        self.unsynced
            .front()
            .map(|unsynced| unsynced.change.as_str())
    }

    /// The oldest change is in sync. Returns its names.
    pub fn pop_synced(&mut self) -> Vec<Name> {
        self.unsynced
            .pop_front()
            .map(|unsynced| unsynced.names)
            .unwrap_or_default()
    }

    pub fn forget_provider(&mut self) {
        self.refusals.clear();
        self.unsynced.clear();
    }
}
