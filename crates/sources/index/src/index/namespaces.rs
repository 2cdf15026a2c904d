//! Which namespaces exist, and which are being deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use zonewright_core::{Certainty, DesiredRecords, ObjectRef};

use super::ledger::Ledger;
use crate::Namespace;

#[derive(Default)]
pub(super) struct Namespaces {
    pub known: BTreeMap<Arc<str>, Namespace>,
    pub revision: u64,
    terminating: BTreeSet<Arc<str>>,
    /// Objects that count as being deleted only because their namespace is.
    swept_along: BTreeSet<ObjectRef>,
}

impl Namespaces {
    pub fn put(
        &mut self,
        name: &Arc<str>,
        new: Option<&Namespace>,
        certainty: Certainty,
        ledger: &mut Ledger,
    ) {
        self.revision += 1;
        match new {
            Some(new) => self.known.insert(name.clone(), new.clone()),
            None => self.known.remove(name),
        };
        let terminating = new.is_some_and(|new| new.terminating);
        let flipped = if terminating {
            self.terminating.insert(name.clone())
        } else {
            self.terminating.remove(name)
        };
        // The watch may report a namespace gone before the objects in it, whose names must not
        // return.
        if !flipped || (new.is_none() && certainty == Certainty::Witnessed) {
            return;
        }
        for desired in ledger
            .iter()
            .filter(|desired| desired.object.namespace == *name)
            .cloned()
            .collect::<Vec<_>>()
        {
            let deleting = desired.deleting && !self.swept_along.contains(&desired.object);
            let own = DesiredRecords {
                deleting,
                ..(*desired).clone()
            };
            self.record(&desired.object, Some(Arc::new(own)), certainty, ledger);
        }
    }

    /// Enters desired records in the ledger, as `deleting` if the object's namespace is
    /// terminating.
    pub fn record(
        &mut self,
        object: &ObjectRef,
        mut new: Option<Arc<DesiredRecords>>,
        certainty: Certainty,
        ledger: &mut Ledger,
    ) {
        // Its Namespace may be gone already.
        let was_swept =
            self.swept_along.contains(object) && !self.known.contains_key(&object.namespace);
        match new
            .as_mut()
            .filter(|desired| !desired.deleting && (was_swept || self.is_terminating(object)))
        {
            Some(desired) => {
                Arc::make_mut(desired).deleting = true;
                self.swept_along.insert(object.clone());
            }
            None => {
                self.swept_along.remove(object);
            }
        }
        ledger.set(object, new, certainty);
    }

    pub fn is_terminating(&self, object: &ObjectRef) -> bool {
        self.terminating.contains(&object.namespace)
    }
}
