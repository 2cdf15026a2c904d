//! Writes that got no definite answer. They may land at any later time, and take a newer record's
//! mark with them.
//!
//! So we remember which sets were ours, and put their mark back if it goes while they stay as we
//! left them.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use smallvec::SmallVec;
use tokio::time::Instant;
use zonewright_core::ownership::{Owner, Ownership};
use zonewright_core::{Change, ChangeGroup, Mirror, Name, RecordSet, SetKey};
use zonewright_core::{Rdata, RecordType};

/// For how long a write is expected, however unlikely.
const EXPECTED: Duration = Duration::from_secs(3600);
/// For how long a record that may still appear keeps its zone from counting as emptied.
const LIKELY: Duration = Duration::from_secs(30);
/// For how long a write of the process before ours is expected to land.
const PREDECESSORS_WRITES: Duration = Duration::from_secs(600);

/// Recognises record sets by their keys and values, and TXT values one by one.
#[derive(Clone, Default)]
pub(crate) struct Fingerprints(SmallVec<[u32; 4]>);

impl Fingerprints {
    pub fn of<'a>(sets: impl Iterator<Item = &'a RecordSet>) -> Self {
        let prints = |set: &'a RecordSet| txt_in(set).map(hash).chain([fingerprint(set)]);
        Self(sets.flat_map(prints).collect())
    }

    pub fn has_any(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn has_txt(&self, value: &Rdata) -> bool {
        self.0.contains(&hash(value))
    }

    fn has(&self, set: &RecordSet) -> bool {
        !self.0.is_empty() && self.0.contains(&fingerprint(set))
    }
}

fn fingerprint(set: &RecordSet) -> u32 {
    hash((set.key(), &set.values))
}

fn hash(what: impl Hash) -> u32 {
    let mut hasher = DefaultHasher::new();
    what.hash(&mut hasher);
    hasher.finish() as u32
}

fn txt_in(set: &RecordSet) -> impl Iterator<Item = &Rdata> {
    set.values.iter().filter(|_| set.rtype == RecordType::Txt)
}

struct Unanswered {
    at: Instant,
    /// The record sets of the write, until they are seen.
    sets: Vec<RecordSet>,
    written: Fingerprints,
}

impl Unanswered {
    fn new(at: Instant) -> Self {
        Self {
            at,
            sets: Vec::new(),
            written: Fingerprints::default(),
        }
    }
}

pub(crate) struct LateWrites {
    writes: BTreeMap<Name, Unanswered>,
    /// Since when no other process has been writing for us.
    writer_since: Instant,
}

impl LateWrites {
    pub fn new(now: Instant) -> Self {
        Self {
            writes: BTreeMap::new(),
            writer_since: now,
        }
    }

    pub fn become_writer(&mut self, now: Instant) {
        self.writer_since = now;
    }

    pub fn expect(&mut self, groups: &[ChangeGroup], now: Instant) {
        for group in groups {
            let write = self
                .writes
                .entry(group.name.clone())
                .or_insert(Unanswered::new(now));
            write.at = now;
            for change in &group.records {
                // The others in the set may be anybody's.
                let is_added = |value: &&Rdata| {
                    change
                        .before()
                        .is_none_or(|old| !old.values.contains(value))
                };
                let added = change.after().into_iter().flat_map(txt_in).filter(is_added);
                let new: Vec<_> = added
                    .filter(|value| !write.written.has_txt(value))
                    .map(hash)
                    .collect();
                write.written.0.extend(new);
            }
            for set in group.records.iter().filter_map(Change::after) {
                if !write.written.has(set) {
                    write.written.0.push(fingerprint(set));
                }
                if !write.sets.contains(set) {
                    write.sets.push(set.clone());
                }
            }
        }
    }

    /// The process before ours may have left a write to `name` on its way.
    pub fn expect_from_predecessor(&mut self, name: &Name, now: Instant) {
        if now < self.writer_since + PREDECESSORS_WRITES {
            self.writes
                .entry(name.clone())
                .or_insert(Unanswered::new(now));
        }
    }

    /// The sets without an owner that we know to be ours.
    /// `were_ours` counts only where `is_trusted`, or a write is due.
    pub fn recall(
        &self,
        name: &Name,
        ownership: &Ownership,
        were_ours: &Fingerprints,
        is_trusted: bool,
        now: Instant,
    ) -> Vec<SetKey> {
        let write = self
            .writes
            .get(name)
            .filter(|write| write.at + EXPECTED > now);
        let is_known = |set: &&RecordSet| {
            ((is_trusted || write.is_some()) && were_ours.has(set))
                || write.is_some_and(|write| write.written.has(set))
        };
        let unowned = ownership
            .records
            .iter()
            .filter(|set| ownership.owner(&set.key()) == Owner::Nobody);
        unowned.filter(is_known).map(RecordSet::key).collect()
    }

    /// Whether one of the writes added this TXT value.
    pub fn wrote_txt(&self, name: &Name, value: &Rdata, now: Instant) -> bool {
        self.writes
            .get(name)
            .is_some_and(|write| write.at + EXPECTED > now && write.written.has_txt(value))
    }

    /// The sets that are as one of the writes had them.
    pub fn landed(&self, name: &Name, ownership: &Ownership) -> Vec<SetKey> {
        let Some(write) = self.writes.get(name) else {
            return Vec::new();
        };
        ownership
            .records
            .iter()
            .filter(|set| write.written.has(set))
            .map(RecordSet::key)
            .collect()
    }

    /// These sets have stopped being ours in good order.
    pub fn disown(&mut self, name: &Name) {
        self.writes.remove(name);
    }

    /// Stops waiting for the writes to `name` that the mirror shows.
    pub fn notice(&mut self, name: &Name, mirror: &Mirror) {
        if let Some(write) = self.writes.get_mut(name) {
            write.sets.retain(|set| {
                mirror
                    .get(name, &set.key())
                    .is_none_or(|stored| stored.values != set.values)
            });
        }
    }

    /// Until when some record may well appear.
    pub fn likely_until(&self) -> Option<Instant> {
        self.writes
            .values()
            .filter(|write| !write.sets.is_empty())
            .map(|write| write.at + LIKELY)
            .max()
    }

    /// A read that began at `now` has shown all that was likely to come.
    pub fn stop_waiting(&mut self, now: Instant) {
        self.writes.retain(|_, write| write.at + EXPECTED > now);
        for write in self
            .writes
            .values_mut()
            .filter(|write| write.at + LIKELY <= now)
        {
            write.sets.clear();
        }
    }
}
