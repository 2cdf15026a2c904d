//! Who asks for which names of a zone, which names are ours, and which are to be planned.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use smallvec::SmallVec;
use tokio::time::Instant;
use zonewright_core::ownership::Holder;
use zonewright_core::{DesiredRecords, Name, ObjectRef, Reason};

use super::checks::Check;
use super::claimant::{ClaimState, Claimant};
use super::late_writes::Fingerprints;
use super::mirror::{Freshness, ZoneMirror};
use super::orphans::OrphanCandidates;

/// How long a standby remembers a withdrawal, in case it takes the lead before the leader has
/// removed the records. A standby never sees them go.
const WITHDRAWALS_KEPT: Duration = Duration::from_secs(600);

/// All that is kept for each name, in one allocation.
#[derive(Default)]
pub(crate) struct NameState {
    pub claimants: SmallVec<[Claimant; 1]>,
    is_owned: bool,
    owned_sets: u16,
    /// The record sets that were ours when the name was last planned.
    pub were_ours: Fingerprints,
    /// The name has been in step since this process first saw it.
    pub was_in_step: bool,
    /// The last plan found nothing to do, and nothing else has been asked since.
    pub is_in_step: bool,
    /// Somebody else has changed its records since it was in step.
    pub is_edited: bool,
    pub freshness: Freshness,
    /// Accepted writes since the name was last in step.
    pub writes: u8,
    /// Accepted changes that the provider's servers do not have yet.
    pub unsynced: u8,
    pub check: Check,
}

impl NameState {
    /// Adds or updates a claimant. Returns whether that can change the plan.
    pub fn place(
        &mut self,
        name: &Name,
        desired: &Arc<DesiredRecords>,
        state: ClaimState,
        is_new: bool,
    ) -> bool {
        if let Some(claimant) = self
            .claimants
            .iter_mut()
            .find(|claimant| *claimant.object() == desired.object)
        {
            return claimant.update(name, desired, state);
        }
        self.claimants.push(Claimant::new(desired, state, is_new));
        true
    }

    /// What is asked has changed, so earlier reads and writes no longer count.
    pub fn start_over(&mut self, mirror: &ZoneMirror) {
        mirror.expire(&mut self.freshness);
        self.writes = 0;
        self.is_in_step = false;
        self.is_edited = false;
    }

    /// Whether any record or mark at the name is ours.
    pub fn is_owned(&self) -> bool {
        self.is_owned
    }

    pub fn is_programmed(&self) -> bool {
        self.claimants
            .iter()
            .any(|claimant| claimant.reason == Reason::Programmed)
    }

    pub fn objects(&self) -> impl Iterator<Item = &ObjectRef> {
        self.claimants.iter().map(Claimant::object)
    }
}

#[derive(Default)]
pub(crate) struct Claims {
    /// Every name that is asked for, or ours. A tree would stand half empty.
    names: IndexMap<Name, NameState>,
    orphans: OrphanCandidates,
    owned_names: usize,
    owned_sets: usize,
    /// To be planned.
    dirty: BTreeSet<Name>,
    /// To be planned at some time.
    timers: BTreeSet<(Instant, Name)>,
    is_planned_once: bool,
}

impl Claims {
    pub fn get(&self, name: &Name) -> Option<&NameState> {
        self.names.get(name)
    }

    pub fn get_mut(&mut self, name: &Name) -> Option<&mut NameState> {
        self.names.get_mut(name)
    }

    pub fn track(&mut self, name: &Name) -> &mut NameState {
        self.names.entry(name.clone()).or_default()
    }

    /// Needs the name counted as not ours first.
    pub fn remove(&mut self, name: &Name) -> Option<NameState> {
        self.orphans.set(name, Vec::new());
        self.names.swap_remove(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.names.keys()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&Name, &mut NameState)> {
        self.names.iter_mut()
    }

    pub fn claimants(&self, name: &Name) -> &[Claimant] {
        self.get(name).map_or(&[], |state| &state.claimants)
    }

    pub fn claimants_mut(&mut self, name: &Name) -> &mut [Claimant] {
        self.get_mut(name)
            .map_or(&mut [], |state| &mut state.claimants)
    }

    pub fn claimant(&self, name: &Name, object: &ObjectRef) -> Option<&Claimant> {
        self.claimants(name)
            .iter()
            .find(|claimant| claimant.object() == object)
    }

    pub fn claimant_mut(&mut self, name: &Name, object: &ObjectRef) -> Option<&mut Claimant> {
        self.claimants_mut(name)
            .iter_mut()
            .find(|claimant| claimant.object() == object)
    }

    pub fn all_claimants(&self) -> impl Iterator<Item = (&Name, &Claimant)> {
        self.names
            .iter()
            .flat_map(|(name, state)| state.claimants.iter().map(move |claimant| (name, claimant)))
    }

    pub fn forget_provider(&mut self) {
        for state in self.names.values_mut() {
            state.unsynced = 0;
        }
    }

    pub fn forget_adjustments(&mut self) {
        for claimant in self
            .names
            .values_mut()
            .flat_map(|state| &mut state.claimants)
        {
            claimant.set_adjusted(None);
        }
    }

    pub fn owned_names(&self) -> usize {
        self.owned_names
    }

    pub fn owned_sets(&self) -> usize {
        self.owned_sets
    }

    /// Notes how much is ours at `name`. Returns whether that is a change.
    pub fn count_owned(&mut self, name: &Name, is_owned: bool, sets: usize) -> bool {
        let Some(state) = self.names.get_mut(name) else {
            return false;
        };
        let sets = u16::try_from(sets).unwrap_or(u16::MAX);
        let has_changed = state.is_owned != is_owned || state.owned_sets != sets;
        self.owned_names = self.owned_names + usize::from(is_owned) - usize::from(state.is_owned);
        self.owned_sets = self.owned_sets + usize::from(sets) - usize::from(state.owned_sets);
        state.is_owned = is_owned;
        state.owned_sets = sets;
        has_changed
    }

    /// Notes the holders that our marks on `name` give, and that are no claimants.
    pub fn set_absent_holders(&mut self, name: &Name, holders: Vec<Holder>) {
        self.orphans.set(name, holders);
    }

    pub fn absent_holders(&self, name: &Name) -> &[Holder] {
        self.orphans.holders_of(name)
    }

    /// Our names whose marks give `holder`, though that holder is no claimant.
    pub fn orphans_of(&self, holder: &Holder) -> Vec<Name> {
        self.orphans.of(holder).cloned().collect()
    }

    pub fn has_orphans_of_kind(&self, kind: &zonewright_core::Kind) -> bool {
        self.orphans
            .all()
            .flat_map(|name| self.absent_holders(name))
            .any(|holder| holder.is_of_kind(kind))
    }

    pub fn mark_orphans_dirty(&mut self) {
        self.dirty.extend(self.orphans.all().cloned());
    }

    pub fn mark_dirty(&mut self, names: impl IntoIterator<Item = Name>) {
        self.dirty.extend(names);
    }

    pub fn mark_all_dirty(&mut self) {
        self.dirty.extend(self.names.keys().cloned());
    }

    pub fn is_dirty(&self, name: &Name) -> bool {
        self.dirty.contains(name)
    }

    pub fn has_dirty(&self) -> bool {
        !self.dirty.is_empty()
    }

    pub fn pop_dirty(&mut self) -> Option<Name> {
        self.dirty.pop_first()
    }

    /// Whether every name has been planned at least once.
    pub fn is_planned_once(&self) -> bool {
        self.is_planned_once
    }

    pub fn note_planned(&mut self) {
        self.is_planned_once = true;
    }

    pub fn set_timer(&mut self, name: &Name, at: Instant) {
        self.timers.insert((at, name.clone()));
    }

    pub fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|(at, _)| *at)
    }

    pub fn pop_due_timer(&mut self, now: Instant) -> Option<Name> {
        self.next_timer().filter(|at| *at <= now)?;
        self.timers.pop_first().map(|(_, name)| name)
    }

    /// On a standby, stands in for planning, which is what drops a withdrawn claimant.
    pub fn expire_withdrawals(&mut self, now: Instant, is_deleting: impl Fn(&ObjectRef) -> bool) {
        while let Some(name) = self.pop_due_timer(now) {
            let Some(state) = self.names.get_mut(&name) else {
                continue;
            };
            state
                .claimants
                .retain(|claimant| claimant.state.is_active() || is_deleting(claimant.object()));
            if state.claimants.is_empty() {
                self.names.swap_remove(&name);
            }
            self.dirty.insert(name);
        }
        while let Some(name) = self.pop_dirty() {
            if self
                .claimants(&name)
                .iter()
                .any(|claimant| !claimant.state.is_active())
            {
                self.set_timer(&name, now + WITHDRAWALS_KEPT);
            }
        }
    }
}
