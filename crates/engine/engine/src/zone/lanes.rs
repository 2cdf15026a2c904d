//! Names that wait for one kind of call, ordered so that those which fail delay no others.
//!
//! | Lane | Holds | Goes |
//! |---|---|---|
//! | Fresh | Names that have not failed | At once, in batches |
//! | Suspect | Parts of failed batches | In turn with the fresh ones |
//! | Paced | Names that failed alone | When admitted |

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Bound;

use tokio::time::Instant;
use zonewright_core::{Name, Outcome};
use zonewright_retry::Backoff;

use super::refused_types::RefusedTypes;

/// After this many failed calls in a row, the fault is unlikely to be one name's.
const STALLED_AFTER: u32 = 16;
const MOST_ADMITTED: usize = 1024;

/// A name that failed in a call of its own.
pub(crate) struct Refusal {
    pub outcome: Outcome,
    pub retry_at: Instant,
    /// Until `retry_at`, the name is planned without these.
    pub types: RefusedTypes,
    failures: u32,
    /// False once something has changed that may have been the cause.
    is_paced: bool,
}

#[derive(Default)]
pub(crate) struct Lanes {
    due: BTreeSet<Name>,
    fresh: BTreeSet<Name>,
    /// Where the last fresh batch ended, so that steady churn starves no name.
    cursor: Option<Name>,
    /// This and `paced` may still list names that are no longer due, or are fresh again.
    suspects: VecDeque<Vec<Name>>,
    paced: VecDeque<Vec<Name>>,
    is_suspects_turn: bool,
    /// How many paced parts the last admission let in, if they worked.
    proven: usize,
    failures_in_a_row: u32,
    refusals: BTreeMap<Name, Refusal>,
}

impl Lanes {
    /// Returns whether `name` was not due before.
    pub fn insert(&mut self, name: &Name) -> bool {
        let is_new = self.due.insert(name.clone());
        if is_new && self.refusal(name).is_some_and(|refusal| refusal.is_paced) {
            self.paced.push_back(vec![name.clone()]);
        } else if is_new {
            self.fresh.insert(name.clone());
        }
        is_new
    }

    /// Returns whether `name` was due.
    pub fn remove(&mut self, name: &Name) -> bool {
        self.fresh.remove(name);
        self.due.remove(name)
    }

    pub fn due(&self) -> &BTreeSet<Name> {
        &self.due
    }

    pub fn has_fresh(&self) -> bool {
        !self.fresh.is_empty()
    }

    pub fn has_suspects(&self) -> bool {
        self.suspects
            .iter()
            .flatten()
            .any(|name| self.is_suspect(name))
    }

    /// Whether [`Self::next_batch`] has anything to give.
    pub fn has_work(&self) -> bool {
        self.has_fresh() || self.has_suspects()
    }

    pub fn has_paced(&self) -> bool {
        self.paced
            .iter()
            .flatten()
            .any(|name| self.is_suspect(name))
    }

    /// Whether `name` is due, and was in a call that failed.
    pub fn is_suspect(&self, name: &Name) -> bool {
        self.due.contains(name) && !self.fresh.contains(name)
    }

    pub fn is_stalled(&self) -> bool {
        self.failures_in_a_row >= STALLED_AFTER
    }

    /// Up to `most` names to try next. They stay due.
    pub fn next_batch(&mut self, most: usize) -> Vec<Name> {
        if self.is_suspects_turn || !self.has_fresh() {
            let part = self.pop_live(|lanes| &mut lanes.suspects);
            if let Some(part) = part {
                let batch = part.iter().take(most).cloned().collect();
                self.suspects.push_front(part);
                return batch;
            }
        }
        let cursor = self.cursor.clone().unwrap_or_else(Name::root);
        let after = self
            .fresh
            .range::<Name, _>((Bound::Excluded(&cursor), Bound::Unbounded));
        after
            .chain(self.fresh.range::<Name, _>(..=&cursor))
            .take(most)
            .cloned()
            .collect()
    }

    fn pop_live(&mut self, lane: fn(&mut Self) -> &mut VecDeque<Vec<Name>>) -> Option<Vec<Name>> {
        loop {
            let mut part = lane(self).pop_front()?;
            part.retain(|name| self.is_suspect(name));
            if !part.is_empty() {
                return Some(part);
            }
        }
    }

    /// Lets paced names be tried: one part, or twice as many as have just worked.
    pub fn admit(&mut self) {
        let width = (2 * self.proven).clamp(1, MOST_ADMITTED);
        let parts = std::iter::from_fn(|| self.pop_live(|lanes| &mut lanes.paced));
        let names: BTreeSet<_> = parts.take(width).flatten().collect();
        self.suspects.push_back(names.into_iter().collect());
    }

    /// The call for `names` has worked. Returns whether any of them had failed before.
    pub fn succeeded(&mut self, names: &[Name]) -> bool {
        let were_suspects = self.answered(names);
        self.failures_in_a_row = 0;
        if were_suspects {
            self.proven = names.len();
        }
        were_suspects
    }

    /// The call for `names` has failed. The caller goes on to [`Self::suspect`] or
    /// [`Self::refuse`].
    pub fn failed(&mut self, names: &[Name]) {
        self.answered(names);
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        self.proven = 0;
    }

    fn answered(&mut self, names: &[Name]) -> bool {
        let were_suspects = names.iter().any(|name| self.is_suspect(name));
        self.is_suspects_turn = !were_suspects;
        if !were_suspects {
            self.cursor = names.last().cloned();
        }
        self.fresh.extend(
            names
                .iter()
                .filter(|name| self.due.contains(*name))
                .cloned(),
        );
        if let Some(part) = self.suspects.front_mut() {
            part.retain(|name| !self.fresh.contains(name));
        }
        were_suspects
    }

    /// Has a part of a failed batch tried apart. Parts go breadth first, so that a large good one
    /// does not wait until a bad one is searched to the end.
    pub fn suspect(&mut self, part: Vec<Name>) {
        for name in &part {
            self.fresh.remove(name);
        }
        self.suspects.push_back(part);
    }

    /// Bad names come in groups. So after a failure, names that arrive later must not be batched
    /// with those that were waiting beside the failed ones.
    pub fn suspect_the_backlog(&mut self) {
        let backlog = std::mem::take(&mut self.fresh);
        if !backlog.is_empty() {
            self.suspects.push_front(backlog.into_iter().collect());
        }
    }

    /// Sets `name` aside. Returns when to insert it again.
    pub fn refuse(
        &mut self,
        name: &Name,
        outcome: Outcome,
        backoff: Backoff,
        now: Instant,
    ) -> Instant {
        let failures = self.refusal(name).map_or(0, |refusal| refusal.failures) + 1;
        let retry_at = now + backoff.after(failures);
        self.remove(name);
        self.refusals.insert(
            name.clone(),
            Refusal {
                outcome,
                retry_at,
                types: RefusedTypes::default(),
                failures,
                is_paced: true,
            },
        );
        retry_at
    }

    pub fn refusal(&self, name: &Name) -> Option<&Refusal> {
        self.refusals.get(name)
    }

    pub fn refusals(&self) -> &BTreeMap<Name, Refusal> {
        &self.refusals
    }

    pub fn is_backing_off(&self, name: &Name, now: Instant) -> bool {
        self.refusal(name)
            .is_some_and(|refusal| refusal.retry_at > now)
    }

    /// The refusal of `name`, while that keeps only some of its types back.
    pub fn partial_refusal(&self, name: &Name, now: Instant) -> Option<&Refusal> {
        self.refusal(name)
            .filter(|refusal| refusal.retry_at > now && !refusal.types.is_empty())
    }

    pub fn limit_refusal(&mut self, name: &Name, types: RefusedTypes) {
        if let Some(refusal) = self.refusals.get_mut(name) {
            refusal.types = types;
        }
    }

    pub fn forget_refusal(&mut self, name: &Name) {
        if self.refusals.remove(name).is_some() {
            self.freshen(name);
        }
    }

    /// Something has changed that may have been the cause of the refusal.
    pub fn retry_now(&mut self, name: &Name, now: Instant) {
        if let Some(refusal) = self.refusals.get_mut(name) {
            refusal.retry_at = now;
            refusal.is_paced = false;
            self.freshen(name);
        }
    }

    /// `name` no longer asks for what failed.
    pub fn freshen(&mut self, name: &Name) {
        if self.due.contains(name) {
            self.fresh.insert(name.clone());
        }
    }

    pub fn forget_failures(&mut self) {
        let due = std::mem::take(&mut self.due);
        *self = Self {
            fresh: due.clone(),
            due,
            ..Self::default()
        };
    }
}

#[cfg(test)]
mod tests {
    use zonewright_core::Reason;

    use super::*;
    use crate::backoff;

    fn names(labels: &str) -> Vec<Name> {
        labels.split(' ').map(Name::from_stored).collect()
    }

    fn lanes(labels: &str) -> Lanes {
        let mut lanes = Lanes::default();
        for name in names(labels) {
            lanes.insert(&name);
        }
        lanes
    }

    fn write(lanes: &mut Lanes) -> Vec<Name> {
        let batch = lanes.next_batch(10);
        lanes.succeeded(&batch);
        for name in &batch {
            lanes.remove(name);
        }
        batch
    }

    #[test]
    fn fresh_names_and_suspects_take_turns() {
        let mut lanes = lanes("a b c");
        lanes.failed(&names("a b c"));
        for part in ["a", "b", "c"] {
            lanes.suspect(names(part));
        }
        lanes.insert(&Name::from_stored("new"));
        let order: Vec<_> = (0..4).flat_map(|_| write(&mut lanes)).collect();
        assert_eq!(order, names("a new b c"));
    }

    #[test]
    fn refused_names_wait_for_admission_which_widens_as_they_work() {
        let mut lanes = lanes("a b c d");
        for name in names("a b c d") {
            lanes.refuse(&name, Reason::Refused.into(), backoff::NAME, Instant::now());
            lanes.insert(&name);
        }
        assert!(lanes.has_paced() && !lanes.has_work());
        for expected in ["a", "b c", "d"] {
            lanes.admit();
            assert_eq!(write(&mut lanes), names(expected));
        }
    }
}
