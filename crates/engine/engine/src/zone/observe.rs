//! Keeps the mirror in step with what is read and written, and has the names that this concerns planned again.

use std::collections::{BTreeMap, BTreeSet};

use zonewright_core::ownership::{BrakeMark, MARK_LABEL};
use zonewright_core::{Change, Name, RecordSet, RecordType};
use zonewright_provider::{Drift, Snapshot, Step};

use super::Zone;
use super::survey::review_above;
use crate::state::World;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    FirstRead,
    Read,
    OurWrite,
}

impl Zone {
    pub(super) fn take_snapshot(&mut self, world: &mut World<'_>, snapshot: Snapshot) {
        let Snapshot { mut sets, version } = snapshot;
        let is_first = self.mirror.is_none();
        sets.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let is_absent = |name: &&Name| sets.binary_search_by(|set| set.name.cmp(name)).is_err();
        let absent: Vec<_> = self.mirror.get_or_insert_default().names().filter(is_absent).cloned().collect();
        let present = sets.chunk_by(|a, b| a.name == b.name).map(|sets| (sets[0].name.clone(), sets.to_vec()));
        let names = absent.into_iter().map(|name| (name, Vec::new())).chain(present);
        self.record(world, names, if is_first { Origin::FirstRead } else { Origin::Read });
        self.take_pulses(world.now);
        (self.version, self.pace.last_whole_read) = (version, self.pace.reads);
        self.dirty.append(&mut self.pace.in_doubt);
        self.dirty.extend(self.lookups.unconfirmed().cloned());
        self.late.stop_waiting(self.pace.read_began);
        if self.pace.is_distrusted && !self.pace.must_read {
            self.pace.is_distrusted = false;
            self.dirty.extend(self.slots.keys().cloned());
        }
        if is_first {
            self.dirty.extend(self.slots.keys().cloned());
            review_above(world.state, &self.config.apex);
        }
    }

    pub(super) fn take_names(
        &mut self,
        world: &mut World<'_>,
        names: Vec<Name>,
        subjects: &[Name],
        sets: Vec<RecordSet>,
    ) {
        let mut found: BTreeMap<_, _> = names.into_iter().map(|name| (name, Vec::new())).collect();
        for set in sets {
            found.entry(set.name.clone()).and_modify(|sets| sets.push(set));
        }
        let shows_all_pulses = self.shows_all_pulses(&found.keys().cloned().collect());
        let mut was_in_doubt = BTreeSet::new();
        for (name, sets) in &mut found {
            was_in_doubt.extend(self.pace.in_doubt.take(name));
            // A read of single names may not show disabled records.
            let known = self.mirror.iter().flat_map(|mirror| mirror.at(name.as_str()));
            let is_hidden =
                |known: &&RecordSet| known.values.is_empty() && !sets.iter().any(|set| set.has_key(&known.key()));
            let hidden: Vec<_> = known.filter(is_hidden).cloned().collect();
            sets.extend(hidden);
        }
        let is_first_look = subjects.iter().any(|subject| self.lookups.is_waiting(subject));
        let changed = self.record(world, found, if is_first_look { Origin::FirstRead } else { Origin::Read });
        // Whoever changed these names may have changed their marks too, and those could be anywhere.
        self.pace.must_read |=
            !is_first_look && changed.iter().any(|name| !was_in_doubt.contains(name) && !self.watch.is_heartbeat(name));
        // A lost swap on a shared name was for another owner's write, which came with a change to that owner's mark.
        self.pace.must_read |= !is_first_look && changed.iter().any(|name| self.watch.is_shared(name));
        self.dirty.append(&mut was_in_doubt);
        if shows_all_pulses {
            self.take_pulses(world.now);
        }
        for subject in subjects {
            self.slots.entry(subject.clone()).and_modify(|slot| slot.read = self.pace.reads);
            if self.lookups.note_read(subject) {
                self.dirty.insert(subject.clone());
            }
        }
    }

    pub(super) fn take_drift(&mut self, world: &mut World<'_>, drift: Drift) {
        let Drift::Steps(steps, version) = drift else {
            self.pace.must_read |= drift == Drift::Unknown;
            return;
        };
        for step in steps {
            let Some(mirror) = &self.mirror else { return };
            let (Step::Removed(set) | Step::Added(set)) = &step;
            let old = mirror.get(&set.name, &set.key()).cloned();
            let values = old.as_ref().map(|old| old.values.clone()).unwrap_or_default();
            let new = match &step {
                Step::Removed(_) => old.clone().map(|old| RecordSet { values: values.without(&set.values), ..old }),
                Step::Added(_) => Some(RecordSet { values: values.union(&set.values), ..set.clone() }),
            };
            let change = Change::between(old, new.filter(|new| !new.values.is_empty()));
            let sets = change.map(|change| (set.name.clone(), mirror.after(&change)));
            self.record(world, sets, Origin::Read);
        }
        self.version = Some(version);
    }

    /// Takes in what we have written.
    pub(super) fn take_changes(&mut self, world: &mut World<'_>, changes: impl Iterator<Item = Change>) {
        let Some(mirror) = &self.mirror else { return };
        let mut names = BTreeMap::new();
        for change in changes {
            let (name, key) = (change.set().name.clone(), change.set().key());
            let sets = names.entry(name).or_insert_with_key(|name| mirror.at(name.as_str()).to_vec());
            sets.retain(|set| !set.has_key(&key));
            sets.reserve_exact(1);
            sets.extend(change.after().cloned());
        }
        self.record(world, names, Origin::OurWrite);
    }

    /// Updates the mirror, and returns the names that changed. One that was refused is tried again at once.
    fn record(
        &mut self,
        world: &mut World<'_>,
        names: impl IntoIterator<Item = (Name, Vec<RecordSet>)>,
        origin: Origin,
    ) -> Vec<Name> {
        let Some(mirror) = &mut self.mirror else { return Vec::new() };
        let changed: Vec<_> =
            names.into_iter().filter_map(|(name, sets)| Some((mirror.replace(&name, sets)?, name))).collect();
        let (mut news, mut concerned, mut notes) = (Vec::new(), BTreeSet::new(), Vec::new());
        let mut cuts = BTreeSet::new();
        for (old, name) in changed {
            let Some(view) = self.view(None) else { break };
            let new = view.mirror.at(name.as_str());
            let differing =
                old.iter().filter(|set| !new.contains(set)).chain(new.iter().filter(|set| !old.contains(set)));
            // These move with every write to the zone.
            let mut differing =
                differing.filter(|set| !matches!(set.rtype, RecordType::Soa | RecordType::Rrsig | RecordType::Nsec));
            let is_news = differing.clone().next().is_some();
            concerned.extend(differing.clone().flat_map(|set| view.concerned_by(set)));
            if origin != Origin::FirstRead
                && differing.any(|set| matches!(set.rtype, RecordType::Ns | RecordType::Dname))
            {
                cuts.insert(name.clone());
            }
            let is_note = origin == Origin::Read && name.labels().nth(1) == Some(MARK_LABEL);
            notes.extend(new.iter().filter(|_| is_note).cloned());
            let is_brake_note = new.iter().any(|set| BrakeMark::read(set, &self.config.writer).is_some());
            self.sets = self.sets + new.len() - old.len();
            if is_brake_note {
                self.brake_note.found_at = Some(name.clone());
            }
            news.extend(is_news.then_some(name));
        }
        let slots = self.slots.keys().take_while(|_| !cuts.is_empty());
        let below_cuts: Vec<_> =
            slots.filter(|name| name.ancestors().skip(1).any(|above| cuts.contains(above))).cloned().collect();
        // The read explains why the swap was lost, so losing the next one is routine again.
        self.pace.lost_a_swap &= news.is_empty();
        notes.iter().for_each(|note| self.look_for_twin(world, note));
        for name in below_cuts.iter().chain(&news) {
            if let Some(slot) = self.slots.get_mut(name).and_then(|slot| self.checks.reset(name, slot).then_some(slot))
            {
                slot.askers.iter().for_each(|asker| world.state.news.object(&asker.request.object));
            }
        }
        for name in concerned.into_iter().chain(below_cuts) {
            if origin != Origin::OurWrite
                && let Some(retry) = self.retries.get_mut(&name)
                && self.slots.get(&name).is_some_and(|slot| slot.writes == 0)
            {
                retry.at = world.now;
            }
            // The ownership of an apex may be kept in the zone above it.
            if world.state.router.at(name.as_str()).next().is_some() {
                review_above(world.state, &name);
            }
            self.dirty.insert(name);
        }
        news
    }
}
