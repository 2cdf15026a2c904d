//! What each object asks for, and which of that is news.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use zonewright_core::{Certainty, DesiredRecords, ObjectRef, Update};

/// A request that is its own key, so that an entry costs one pointer.
struct ByObject(Arc<DesiredRecords>);

impl Borrow<ObjectRef> for ByObject {
    fn borrow(&self) -> &ObjectRef {
        &self.0.object
    }
}

impl Ord for ByObject {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.object.cmp(&other.0.object)
    }
}

impl PartialOrd for ByObject {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByObject {
    fn eq(&self, other: &Self) -> bool {
        self.0.object == other.0.object
    }
}

impl Eq for ByObject {}

#[derive(Default)]
pub(super) struct Ledger {
    requests: BTreeSet<ByObject>,
    /// For each object that changed since the last drain, what was last reported of it.
    changed: BTreeMap<ObjectRef, (Option<Arc<DesiredRecords>>, Certainty)>,
    /// The last request of each object that is still there, and lost all its names by inference.
    lapsed: BTreeMap<ObjectRef, Arc<DesiredRecords>>,
    /// Those of them that were then seen to be deleted, since the last drain.
    deleted: Vec<Arc<DesiredRecords>>,
}

impl Ledger {
    pub fn get(&self, object: &ObjectRef) -> Option<&Arc<DesiredRecords>> {
        self.requests.get(object).map(|entry| &entry.0)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<DesiredRecords>> {
        self.requests.iter().map(|entry| &entry.0)
    }

    /// Every object that it keeps anything of.
    pub fn objects(&self) -> impl Iterator<Item = &ObjectRef> {
        self.iter().map(|request| &request.object).chain(self.lapsed.keys())
    }

    pub fn set(&mut self, object: &ObjectRef, request: Option<Arc<DesiredRecords>>, certainty: Certainty) {
        if self.get(object) == request.as_ref() {
            return;
        }
        let before = self.requests.take(object).map(|entry| entry.0);
        match before.clone().filter(|_| request.is_none() && certainty == Certainty::Inferred) {
            Some(last) => self.lapsed.insert(object.clone(), last),
            None => self.lapsed.remove(object),
        };
        self.requests.extend(request.map(ByObject));
        let (_, least) = self.changed.entry(object.clone()).or_insert((before, certainty));
        *least = certainty.min(*least);
    }

    /// Takes the news that an object without a request is gone. An uninstall may delete a Gateway just before its
    /// routes, and their own deletes are witnessed all the same.
    pub fn forget(&mut self, object: &ObjectRef, certainty: Certainty) {
        let last = self.lapsed.remove(object);
        match self.changed.get_mut(object) {
            _ if certainty == Certainty::Inferred => {}
            Some((_, least)) => *least = certainty,
            None => self.deleted.extend(last),
        }
    }

    pub fn has_news(&self) -> bool {
        !self.changed.is_empty() || !self.deleted.is_empty()
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Update> {
        // The engine has forgotten these objects, so it is told their names once more.
        let deleted = std::mem::take(&mut self.deleted).into_iter().flat_map(|last| {
            let deleting = Arc::new(DesiredRecords { deleting: true, ..(*last).clone() });
            [Update::Apply(deleting, Certainty::Witnessed), Update::Withdraw(last.object.clone(), Certainty::Witnessed)]
        });
        let changed = std::mem::take(&mut self.changed).into_iter().filter_map(|(object, (before, certainty))| {
            match self.get(&object) {
                now if now == before.as_ref() => None,
                Some(request) => Some(Update::Apply(request.clone(), certainty)),
                None => Some(Update::Withdraw(object, certainty)),
            }
        });
        deleted.chain(changed)
    }
}
