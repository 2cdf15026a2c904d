//! Writes that go wrong in the same way each time, though the provider does not refuse them.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use zonewright_core::{ChangeGroup, Name};

/// Fewer could be chance.
const TELLING: u32 = 3;

#[derive(Default)]
pub(crate) struct Repeats {
    /// The name of the last call, if that was a write of this name alone and got no answer.
    unanswered: Option<Name>,
    /// How often the provider has stopped answering right after a write of each name.
    outages: BTreeMap<Name, u32>,
    rewrites: BTreeMap<Name, Rewrites>,
}

/// The same update, accepted several times in a row.
struct Rewrites {
    digest: u64,
    count: u32,
    /// The count at which the name was last set aside.
    reported: u32,
}

/// `None` unless the group only changes record sets that exist.
fn digest(group: &ChangeGroup) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    for change in &group.records {
        for set in [change.before()?, change.after()?] {
            (set.rtype, set.ttl, &*set.values).hash(&mut hasher);
        }
    }
    (!group.records.is_empty()).then(|| hasher.finish())
}

impl Repeats {
    pub fn note_unanswered(&mut self, name: Option<Name>) {
        self.unanswered = name;
    }

    /// A read has failed. Returns the name whose writes keep bringing that about.
    pub fn note_outage(&mut self) -> Option<Name> {
        let name = self.unanswered.take()?;
        *self.outages.entry(name.clone()).or_default() += 1;
        self.causes_outages(&name).then_some(name)
    }

    pub fn causes_outages(&self, name: &Name) -> bool {
        self.outages
            .get(name)
            .is_some_and(|count| *count >= TELLING)
    }

    /// Returns whether the provider has undone this very update so often that only a read can show
    /// that it has lasted.
    pub fn note_accepted(&mut self, group: &ChangeGroup) -> bool {
        self.outages.remove(&group.name);
        let earlier = self.rewrites.remove(&group.name);
        let Some(digest) = digest(group) else {
            return false;
        };
        let same = earlier.filter(|earlier| earlier.digest == digest);
        let mut rewrites = same.unwrap_or(Rewrites {
            digest,
            count: 0,
            reported: 0,
        });
        rewrites.count += 1;
        let is_doubtful = rewrites.count >= TELLING;
        self.rewrites.insert(group.name.clone(), rewrites);
        is_doubtful
    }

    /// If the provider keeps undoing this very update, for how many writes that has been known.
    /// After each such answer, one more write is let through.
    pub fn take_futility(&mut self, group: &ChangeGroup) -> Option<u32> {
        let rewrites = self.rewrites.get_mut(&group.name)?;
        if rewrites.count < TELLING
            || rewrites.reported == rewrites.count
            || digest(group) != Some(rewrites.digest)
        {
            return None;
        }
        rewrites.reported = rewrites.count;
        Some(rewrites.count + 1 - TELLING)
    }

    pub fn forget(&mut self, name: &Name) {
        self.outages.remove(name);
        self.rewrites.remove(name);
    }
}
