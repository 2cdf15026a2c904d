//! What each object asks for, and what of that has yet to be reported.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use zonewright_core::{Certainty, DesiredRecords, ObjectRef, Update};

/// Desired records that are their own key, so that an entry costs one pointer.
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
    by_object: BTreeSet<ByObject>,
    /// For each object that changed since the last drain, what was last reported of it.
    changed: BTreeMap<ObjectRef, (Option<Arc<DesiredRecords>>, Certainty)>,
    /// The last desired records of each object that is still there, and lost all its names by
    /// inference.
    lapsed: BTreeMap<ObjectRef, Arc<DesiredRecords>>,
    /// Those of them that were then seen to be deleted, since the last drain.
    deleted: Vec<Arc<DesiredRecords>>,
}

impl Ledger {
    pub fn get(&self, object: &ObjectRef) -> Option<&Arc<DesiredRecords>> {
        self.by_object.get(object).map(|entry| &entry.0)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<DesiredRecords>> {
        self.by_object.iter().map(|entry| &entry.0)
    }

    /// Every object that it keeps anything of.
    pub fn objects(&self) -> impl Iterator<Item = &ObjectRef> {
        self.iter()
            .map(|desired| &desired.object)
            .chain(self.lapsed.keys())
    }

    pub fn set(
        &mut self,
        object: &ObjectRef,
        desired: Option<Arc<DesiredRecords>>,
        certainty: Certainty,
    ) {
        if self.get(object) == desired.as_ref() {
            return;
        }
        let before = self.by_object.take(object).map(|entry| entry.0);
        match before
            .clone()
            .filter(|_| desired.is_none() && certainty == Certainty::Inferred)
        {
            Some(last) => self.lapsed.insert(object.clone(), last),
            None => self.lapsed.remove(object),
        };
        self.by_object.extend(desired.map(ByObject));
        let (_, least) = self
            .changed
            .entry(object.clone())
            .or_insert((before, certainty));
        *least = certainty.min(*least);
    }

    /// Notes that an object which asks for nothing is gone. `helm uninstall` may delete a Gateway
    /// just before its routes, and the deletes of the routes must still count as witnessed.
    pub fn forget(&mut self, object: &ObjectRef, certainty: Certainty) {
        let last = self.lapsed.remove(object);
        match self.changed.get_mut(object) {
            _ if certainty == Certainty::Inferred => {}
            Some((_, least)) => *least = certainty,
            None => self.deleted.extend(last),
        }
    }

    pub fn has_updates(&self) -> bool {
        !self.changed.is_empty() || !self.deleted.is_empty()
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Update> {
        // The engine has forgotten these objects, so it is told their names once more.
        let deleted = std::mem::take(&mut self.deleted)
            .into_iter()
            .flat_map(|last| {
                let deleting = Arc::new(DesiredRecords {
                    deleting: true,
                    ..(*last).clone()
                });
                [
                    Update::Apply(deleting, Certainty::Witnessed),
                    Update::Withdraw(last.object.clone(), Certainty::Witnessed),
                ]
            });
        let changed = std::mem::take(&mut self.changed).into_iter().filter_map(
            |(object, (before, certainty))| match self.get(&object) {
                now if now == before.as_ref() => None,
                Some(desired) => Some(Update::Apply(desired.clone(), certainty)),
                None => Some(Update::Withdraw(object, certainty)),
            },
        );
        deleted.chain(changed)
    }
}
