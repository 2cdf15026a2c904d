//! The object that each DNSRecord reports on, while the engine knows it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use zonewright_api::GROUP;
use zonewright_core::{DesiredRecords, ObjectRef};

use zonewright_runtime::Key;

pub fn is_authored(object: &ObjectRef) -> bool {
    object.kind.group == GROUP && object.kind.name == "DNSRecord"
}

/// Our other kinds carry their own status.
pub fn has_a_record(object: &ObjectRef) -> bool {
    object.kind.group != GROUP || is_authored(object)
}

struct Subject {
    object: ObjectRef,
    desired: Weak<DesiredRecords>,
}

/// A person can give a DNSRecord the name of a derived one, so a key can have a subject of each
/// sort.
#[derive(Default)]
pub struct Subjects {
    authored: Mutex<HashMap<Key, Subject>>,
    sources: Mutex<HashMap<Key, Subject>>,
}

impl Subjects {
    fn of_its_sort(&self, object: &ObjectRef) -> &Mutex<HashMap<Key, Subject>> {
        if is_authored(object) {
            &self.authored
        } else {
            &self.sources
        }
    }

    /// Returns whether the object itself has changed, and not only what became of it.
    pub fn note(
        &self,
        key: &Key,
        object: &ObjectRef,
        desired: Option<&Arc<DesiredRecords>>,
    ) -> bool {
        let desired = desired.map(Arc::downgrade).unwrap_or_default();
        let subject = Subject {
            object: object.clone(),
            desired: desired.clone(),
        };
        self.of_its_sort(object)
            .lock()
            .insert(key.clone(), subject)
            .is_none_or(|old| !old.desired.ptr_eq(&desired))
    }

    /// A DNSRecord that a person wrote keeps its name, so it comes first.
    pub fn get(&self, key: &Key) -> Option<ObjectRef> {
        let authored = self
            .authored
            .lock()
            .get(key)
            .map(|subject| subject.object.clone());
        authored.or_else(|| self.source(key))
    }

    pub fn source(&self, key: &Key) -> Option<ObjectRef> {
        self.sources
            .lock()
            .get(key)
            .map(|subject| subject.object.clone())
    }

    pub fn forget(&self, key: &Key, object: &ObjectRef) {
        self.of_its_sort(object).lock().remove(key);
    }

    pub fn keys(&self) -> Vec<Key> {
        [&self.authored, &self.sources]
            .iter()
            .flat_map(|sort| sort.lock().keys().cloned().collect::<Vec<_>>())
            .collect()
    }
}
