//! Our copy of what a zone holds, and how far that copy can be believed.

use std::collections::{BTreeMap, BTreeSet};

use tokio::time::Instant;
use zonewright_core::{Change, ChangeGroup, Mirror, Name, RecordSet, RecordType};
use zonewright_provider::{Snapshot, Step, Version};

/// Which reads are recent enough to create or delete a name by. Reads are numbered as they begin.
#[derive(Default)]
pub(crate) struct Freshness {
    stale_up_to: u32,
    /// The last read of just this name.
    last_read: u32,
}

/// A name whose record sets have changed, with those that the name had before.
pub(crate) struct Replaced {
    pub name: Name,
    pub old: Box<[RecordSet]>,
}

/// What a read has brought.
pub(crate) struct Refresh {
    pub replaced: Vec<Replaced>,
    /// The names that are no longer in doubt.
    pub resolved: BTreeSet<Name>,
}

pub(crate) struct ZoneMirror {
    /// `None` until the first read.
    records: Option<Mirror>,
    set_count: usize,
    version: Option<Version>,
    must_read: bool,
    /// Another replica may have written since the last read, so nothing in the mirror is reported.
    is_distrusted: bool,
    /// The names of writes that may or may not have landed.
    in_doubt: BTreeSet<Name>,
    reads_begun: u32,
    last_whole_read: u32,
    whole_read_began: Instant,
}

impl ZoneMirror {
    pub fn new(now: Instant) -> Self {
        Self {
            records: None,
            set_count: 0,
            version: None,
            must_read: true,
            is_distrusted: false,
            in_doubt: BTreeSet::new(),
            reads_begun: 0,
            last_whole_read: 0,
            whole_read_began: now,
        }
    }

    pub fn records(&self) -> Option<&Mirror> {
        self.records.as_ref()
    }

    pub fn at(&self, name: &Name) -> &[RecordSet] {
        self.records()
            .map_or(&[], |records| records.at(name.as_str()))
    }

    pub fn txt_at(&self, name: &Name) -> Option<&RecordSet> {
        self.records()?.get(name, &RecordType::Txt.into())
    }

    pub fn set_count(&self) -> usize {
        self.set_count
    }

    pub fn version(&self) -> Option<Version> {
        self.version.clone()
    }

    pub fn set_version(&mut self, version: Option<Version>) {
        self.version = version;
    }

    pub fn must_read(&self) -> bool {
        self.must_read
    }

    pub fn require_read(&mut self) {
        self.must_read = true;
    }

    pub fn forget_provider(&mut self) {
        self.version = None;
        self.require_read();
    }

    /// Believes nothing until a whole read that begins after now has ended.
    pub fn distrust(&mut self) {
        self.is_distrusted = true;
        self.require_read();
    }

    pub fn is_distrusted(&self) -> bool {
        self.is_distrusted
    }

    /// The write may have landed, so an empty plan proves nothing until its names are read again.
    pub fn doubt(&mut self, groups: &[ChangeGroup]) {
        for group in groups {
            self.in_doubt.insert(group.name.clone());
            self.in_doubt
                .extend(group.in_order().map(|change| change.set().name.clone()));
        }
    }

    pub fn in_doubt(&self) -> &BTreeSet<Name> {
        &self.in_doubt
    }

    pub fn vouches_for(&self, name: &Name) -> bool {
        !self.is_distrusted && !self.in_doubt.contains(name)
    }

    /// The reads so far no longer count.
    pub fn expire(&self, freshness: &mut Freshness) {
        freshness.stale_up_to = self.reads_begun;
    }

    pub fn note_name_read(&self, freshness: &mut Freshness) {
        freshness.last_read = self.reads_begun;
    }

    pub fn is_zone_fresh(&self, freshness: &Freshness) -> bool {
        self.last_whole_read > freshness.stale_up_to
    }

    pub fn is_name_fresh(&self, freshness: &Freshness) -> bool {
        self.is_zone_fresh(freshness) || freshness.last_read > freshness.stale_up_to
    }

    pub fn begin_name_read(&mut self) {
        self.reads_begun += 1;
    }

    pub fn begin_whole_read(&mut self, now: Instant) {
        self.reads_begun += 1;
        // Cleared now, so that doubt which arises during the read is not lost.
        self.must_read = false;
        self.whole_read_began = now;
    }

    pub fn whole_read_began(&self) -> Instant {
        self.whole_read_began
    }

    pub fn apply_snapshot(&mut self, snapshot: Snapshot) -> Refresh {
        let Snapshot { mut sets, version } = snapshot;
        sets.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let is_absent = |name: &&Name| sets.binary_search_by(|set| set.name.cmp(name)).is_err();
        let absent: Vec<_> = self
            .records
            .get_or_insert_default()
            .names()
            .filter(is_absent)
            .cloned()
            .collect();
        let present = sets
            .chunk_by(|a, b| a.name == b.name)
            .map(|sets| (sets[0].name.clone(), sets.to_vec()));
        let replaced = self.replace(
            absent
                .into_iter()
                .map(|name| (name, Vec::new()))
                .chain(present),
        );
        self.version = version;
        self.last_whole_read = self.reads_begun;
        self.is_distrusted &= self.must_read;
        Refresh {
            replaced,
            resolved: std::mem::take(&mut self.in_doubt),
        }
    }

    /// Takes in `sets`, which are all that a read of `names` has found.
    pub fn apply_names(&mut self, names: &[Name], sets: Vec<RecordSet>) -> Refresh {
        let mut found: BTreeMap<_, _> = names
            .iter()
            .map(|name| (name.clone(), Vec::new()))
            .collect();
        for set in sets {
            found
                .entry(set.name.clone())
                .and_modify(|sets| sets.push(set));
        }
        let mut resolved = BTreeSet::new();
        for (name, sets) in &mut found {
            resolved.extend(self.in_doubt.take(name));
            // A read of single names may not show disabled records.
            let is_hidden = |known: &&RecordSet| {
                known.values.is_empty() && !sets.iter().any(|set| set.has_key(&known.key()))
            };
            let hidden: Vec<_> = self.at(name).iter().filter(is_hidden).cloned().collect();
            sets.extend(hidden);
        }
        Refresh {
            replaced: self.replace(found),
            resolved,
        }
    }

    /// Takes in one step of an incremental transfer.
    pub fn apply_step(&mut self, step: &Step) -> Vec<Replaced> {
        let Some(records) = &self.records else {
            return Vec::new();
        };
        let (Step::Removed(set) | Step::Added(set)) = step;
        let old = records.get(&set.name, &set.key()).cloned();
        let values = old
            .as_ref()
            .map(|old| old.values.clone())
            .unwrap_or_default();
        let new = match step {
            Step::Removed(_) => old.clone().map(|old| RecordSet {
                values: values.without(&set.values),
                ..old
            }),
            Step::Added(_) => Some(RecordSet {
                values: values.union(&set.values),
                ..set.clone()
            }),
        };
        let change = Change::between(old, new.filter(|new| !new.values.is_empty()));
        let sets = change.map(|change| (set.name.clone(), records.after(&change)));
        self.replace(sets)
    }

    /// Takes in what we have written.
    pub fn apply_changes<'a>(
        &mut self,
        changes: impl Iterator<Item = &'a Change>,
    ) -> Vec<Replaced> {
        let mut names = BTreeMap::new();
        for change in changes {
            let key = change.set().key();
            let sets = names
                .entry(change.set().name.clone())
                .or_insert_with_key(|name| self.at(name).to_vec());
            sets.retain(|set| !set.has_key(&key));
            sets.reserve_exact(1);
            sets.extend(change.after().cloned());
        }
        self.replace(names)
    }

    fn replace(
        &mut self,
        names: impl IntoIterator<Item = (Name, Vec<RecordSet>)>,
    ) -> Vec<Replaced> {
        let Some(records) = &mut self.records else {
            return Vec::new();
        };
        let mut replaced = Vec::new();
        for (name, sets) in names {
            let Some(old) = records.replace(&name, sets) else {
                continue;
            };
            self.set_count = self.set_count + records.at(name.as_str()).len() - old.len();
            replaced.push(Replaced { name, old });
        }
        replaced
    }
}
