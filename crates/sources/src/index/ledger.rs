//! What each object asks for, and which of that is news.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use zonewright_core::{Certainty, ObjectRef, Request, Update};

/// A request that is its own key, so that an entry costs one pointer.
struct ByObject(Arc<Request>);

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
    changed: BTreeMap<ObjectRef, (Option<Arc<Request>>, Certainty)>,
}

impl Ledger {
    pub fn get(&self, object: &ObjectRef) -> Option<&Arc<Request>> {
        self.requests.get(object).map(|entry| &entry.0)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Request>> {
        self.requests.iter().map(|entry| &entry.0)
    }

    pub fn set(&mut self, object: &ObjectRef, request: Option<Arc<Request>>, certainty: Certainty) {
        if self.get(object) == request.as_ref() {
            return;
        }
        let before = self.requests.take(object).map(|entry| entry.0);
        self.requests.extend(request.map(ByObject));
        let (_, least) = self.changed.entry(object.clone()).or_insert((before, certainty));
        *least = certainty.min(*least);
    }

    pub fn has_news(&self) -> bool {
        !self.changed.is_empty()
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Update> {
        std::mem::take(&mut self.changed).into_iter().filter_map(|(object, (before, certainty))| {
            match self.get(&object) {
                now if now == before.as_ref() => None,
                Some(request) => Some(Update::Ask(request.clone(), certainty)),
                None => Some(Update::Withdraw(object, certainty)),
            }
        })
    }
}
