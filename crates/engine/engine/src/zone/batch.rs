//! Gathers due names into one write, and the read that must come before it.

use std::collections::{BTreeSet, HashSet};
use std::ops::Bound;

use zonewright_core::plan::{PreRead, reshape};
use zonewright_core::{Capabilities, ChangeGroup, Intent, Name, RecordSet, ZoneView};

use super::Zone;
use crate::job::Call;
use crate::state::World;

/// How many claims go into one call of `adjust`.
const ADJUST_AT_ONCE: usize = 1000;
/// This many are read name by name even in an empty zone.
const FEW_NAMES: usize = 4;

/// The names that have changes to send.
#[derive(Default)]
pub(super) struct Queue {
    due: BTreeSet<Name>,
    /// Where the last batch ended, so that steady churn starves no name.
    cursor: Option<Name>,
    /// Parts of refused batches, to be tried apart; the last first.
    suspects: Vec<Vec<Name>>,
    /// Names that have failed before. Each is tried alone, when nothing else is due.
    isolated: BTreeSet<Name>,
    /// The last call was a read for the next batch.
    has_just_read: bool,
}

impl Queue {
    pub fn insert(&mut self, name: &Name) -> bool {
        self.due.insert(name.clone())
    }

    pub fn remove(&mut self, name: &Name) {
        self.due.remove(name);
        self.isolated.remove(name);
    }

    pub fn is_empty(&self) -> bool {
        self.due.is_empty()
    }

    pub fn is_bisecting(&self) -> bool {
        self.suspects.iter().flatten().any(|name| self.due.contains(name))
    }

    /// Has the two halves of a refused batch tried apart.
    pub fn split(&mut self, mut names: Vec<Name>) {
        let second = names.split_off(names.len() / 2);
        self.suspects.extend([second, names]);
    }

    /// Keeps a name that was refused before out of other names' batches.
    pub fn isolate(&mut self, name: &Name) {
        self.isolated.insert(name.clone());
    }

    /// The batch that was formed from `candidates` has been answered.
    pub fn answered(&mut self, names: &[Name]) {
        let answered: HashSet<_> = names.iter().collect();
        self.suspects.iter_mut().for_each(|part| part.retain(|name| !answered.contains(name)));
        self.cursor = names.last().cloned();
    }

    fn candidates(&mut self, most: usize) -> Vec<Name> {
        while let Some(part) = self.suspects.last_mut() {
            part.retain(|name| self.due.contains(name));
            if !part.is_empty() {
                return part.clone();
            }
            self.suspects.pop();
        }
        let cursor = self.cursor.clone().unwrap_or_else(Name::root);
        let after = self.due.range::<Name, _>((Bound::Excluded(&cursor), Bound::Unbounded));
        let mut in_turn = after.chain(self.due.range::<Name, _>(..=&cursor));
        let healthy: Vec<_> =
            in_turn.clone().filter(|name| !self.isolated.contains(*name)).take(most).cloned().collect();
        if healthy.is_empty() { in_turn.next().cloned().into_iter().collect() } else { healthy }
    }
}

/// What a batch has used of the provider's limits.
#[derive(Default, Clone, Copy)]
struct Load {
    changes: usize,
    bytes: usize,
}

impl Load {
    fn with(self, group: &ChangeGroup) -> Self {
        let bytes = |set: &RecordSet| -> usize {
            let overhead = set.name.as_str().len() + Capabilities::CHANGE_OVERHEAD;
            set.values.iter().map(|value| value.wire_len() + overhead).sum()
        };
        let sets = group.in_order().flat_map(|change| change.before().into_iter().chain(change.after()));
        sets.fold(self, |load, set| Self { changes: load.changes + 1, bytes: load.bytes + bytes(set) })
    }

    fn exceeds(self, capabilities: &Capabilities) -> bool {
        self.changes > capabilities.max_changes || self.bytes > capabilities.max_bytes
    }
}

impl Zone {
    pub fn planned(&mut self, world: &mut World<'_>) -> Vec<ChangeGroup> {
        let due: Vec<_> = self.queue.due.iter().cloned().collect();
        due.iter().filter_map(|name| self.survey(world, name)).map(|plan| plan.group).collect()
    }

    /// The next write, or the read that it needs first.
    pub(super) fn next_batch(&mut self, world: &mut World<'_>) -> Option<Call> {
        if let Some(groups) = self.next_brake_note(world.now) {
            return Some(Call::Apply { groups, seen: self.version.clone() });
        }
        let is_atomic = self.capabilities.atomic;
        let checks_for_us = is_atomic && self.capabilities.compare_and_swap;
        let most = if self.capabilities.takes_batches() { self.capabilities.max_changes } else { 1 };
        let (mut groups, mut load) = (Vec::new(), Load::default());
        let (mut relied_on, mut unread, mut subjects) = (HashSet::new(), BTreeSet::new(), Vec::new());
        let (names, mut needs_zone) = (self.queue.candidates(most), false);
        let candidates = names.len();
        for name in names {
            let Some(plan) = self.survey(world, &name) else { continue };
            // Two names can depend on one ownership record. The second is planned again after the first is written.
            if plan.rests_on.iter().any(|name| relied_on.contains(name)) {
                continue;
            }
            let slot = self.slots.get(&name)?;
            let is_fresh = self.capabilities.in_process || self.pace.last_whole_read > slot.stale_up_to;
            match plan.caution {
                PreRead::Zone if !is_fresh => needs_zone = true,
                PreRead::Names if !is_fresh && !checks_for_us && slot.read <= slot.stale_up_to => {
                    unread.extend(plan.rests_on);
                    subjects.push(name);
                }
                _ => {
                    load = load.with(&plan.group);
                    if load.exceeds(&self.capabilities) && !groups.is_empty() {
                        break;
                    }
                    relied_on.extend(plan.rests_on.iter().cloned());
                    groups.extend(self.brake.clear(plan));
                }
            }
        }
        // Reads and writes take turns, or names that keep arriving would never let a write out.
        let may_read = !std::mem::take(&mut self.queue.has_just_read) || groups.is_empty();
        if may_read && (needs_zone || !unread.is_empty()) {
            self.queue.has_just_read = true;
            let is_a_backlog = self.capabilities.lists_zone
                && self.queue.due.len() > self.names_worth_a_whole_read()
                && subjects.len() >= candidates;
            return Some(if needs_zone || is_a_backlog { Call::Read } else { self.read_of(unread, subjects) });
        }
        for slot in groups.iter().map(|group| &group.name) {
            for asker in self.slots.get_mut(slot).into_iter().flat_map(|slot| &mut slot.askers) {
                if !asker.reached && asker.is_writing() {
                    asker.reached = true;
                    world.state.news.object(&asker.request.object);
                }
            }
        }
        (!groups.is_empty()).then(|| Call::Apply { groups: groups.into_iter().collect(), seen: self.version.clone() })
    }

    fn names_worth_a_whole_read(&self) -> usize {
        (self.sets / 100).max(24)
    }

    /// The cheapest read that covers `names`.
    pub(super) fn read_of(&self, names: BTreeSet<Name>, subjects: Vec<Name>) -> Call {
        // A zone with fewer sets than that comes in one call, for no more bytes than the names would.
        let most = (2 * self.names_worth_a_whole_read()).min(self.sets.max(FEW_NAMES));
        if !self.capabilities.lists_zone || (self.capabilities.reads_names && names.len() <= most) {
            Call::ReadNames { names: names.into_iter().collect(), subjects }
        } else {
            Call::Read
        }
    }

    /// Has the provider adjust the claims that wait for it.
    pub(super) fn next_adjustment(&mut self) -> Option<Call> {
        let (mut claims, mut objects) = (Vec::new(), Vec::new());
        while claims.len() < ADJUST_AT_ONCE
            && let Some(name) = self.unadjusted.pop_first()
        {
            let view = ZoneView::new(&self.config, &self.capabilities, self.mirror.as_ref()?);
            for asker in self.slots.get_mut(&name).into_iter().flat_map(|slot| &mut slot.askers) {
                let (Some(Intent::Publish(claim)), None) = (asker.request.intent(&name), asker.adjusted()) else {
                    continue;
                };
                let Some(claim) = self.config.permit(&asker.request, &name, claim).claim else { continue };
                match reshape(view, &name, &asker.request, &claim) {
                    sets if sets.is_empty() => asker.edit(|details| details.adjusted = Some(Ok(claim))),
                    sets => {
                        claims.push((name.clone(), sets.into()));
                        objects.push(asker.request.clone());
                    }
                }
            }
            self.dirty.insert(name);
        }
        (!claims.is_empty()).then_some(Call::Adjust { claims, objects })
    }
}
