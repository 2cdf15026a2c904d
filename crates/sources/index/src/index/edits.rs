//! Tells a person's edit of an object from a controller's update of its status.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use serde_json::value::RawValue;
use zonewright_core::{Certainty, ObjectRef};

use crate::store::fingerprint;
use crate::subject::Object;

/// A digest of the parts of an object that people write.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Authored(u64);

impl Authored {
    pub fn of(object: &Object) -> Self {
        // Not every kind has a `spec`. The items of a list lack the `kind` and `apiVersion` that a
        // watch sends.
        let mut fields: BTreeMap<Cow<str>, &RawValue> =
            serde_json::from_str(object.json).unwrap_or_default();
        fields.retain(|key, _| !matches!(&**key, "status" | "metadata" | "kind" | "apiVersion"));
        let fields: Vec<_> = fields
            .iter()
            .map(|(key, value)| (key, value.get()))
            .collect();
        Self(fingerprint((
            fields,
            &object.metadata.labels,
            &object.metadata.annotations,
        )))
    }
}

/// The last digest of each object that asks for names, or may. Keys are digests too, to keep it
/// small.
#[derive(Default)]
pub(super) struct Edits(HashMap<u64, Authored>);

impl Edits {
    /// Of the deletes that follow if the object has changed to `new` under a watch.
    pub fn certainty(&self, object: &ObjectRef, new: Authored) -> Certainty {
        if self.0.get(&key(object)) == Some(&new) {
            Certainty::Inferred
        } else {
            Certainty::Witnessed
        }
    }

    pub fn set(&mut self, object: &ObjectRef, authored: Option<Authored>) {
        match authored {
            Some(authored) => self.0.insert(key(object), authored),
            None => self.0.remove(&key(object)),
        };
    }
}

fn key(object: &ObjectRef) -> u64 {
    fingerprint((object.kind.id, &*object.namespace, &*object.name))
}
