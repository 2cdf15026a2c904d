//! Every object that the sources have reported, and what is known about those objects.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use indexmap::IndexMap;
use smallvec::SmallVec;
use zonewright_core::ownership::Holder;
use zonewright_core::routing::Health;
use zonewright_core::{DesiredRecords, Kind, Name, ObjectRef, ZoneId};

pub(crate) struct Object {
    pub desired: Arc<DesiredRecords>,
    /// Where the object was made a claimant. It may have left some of these names since.
    pub places: SmallVec<[(ZoneId, Name); 1]>,
}

#[derive(Default)]
pub(crate) struct Objects {
    objects: IndexMap<ObjectRef, Object>,
    /// Every kind that has been reported, with the error if the kind cannot be listed.
    kinds: BTreeMap<&'static Kind, Option<Arc<str>>>,
    /// The objects of which [`affects_unlisted_names`] holds, by each way that a mark names them.
    blanket_holds: HashMap<Holder, ObjectRef>,
    /// What health checks have found of each object's values.
    health: BTreeMap<ObjectRef, BTreeMap<Name, Health>>,
}

impl Objects {
    pub fn get(&self, object: &ObjectRef) -> Option<&Object> {
        self.objects.get(object)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Object> {
        self.objects.values()
    }

    pub fn insert(&mut self, object: Object) {
        let id = object.desired.object.clone();
        self.kinds.entry(id.kind).or_default();
        if affects_unlisted_names(&object.desired) {
            self.blanket_holds
                .extend(Holder::forms_of(&id).map(|holder| (holder, id.clone())));
        }
        self.objects.insert(id, object);
    }

    /// Leaves the object's health, which outlasts an edit.
    pub fn remove(&mut self, object: &ObjectRef) -> Option<Object> {
        let old = self.objects.swap_remove(object)?;
        if affects_unlisted_names(&old.desired) {
            for holder in Holder::forms_of(object) {
                self.blanket_holds.remove(&holder);
            }
        }
        Some(old)
    }

    pub fn add_place(&mut self, object: &ObjectRef, zone: &ZoneId, name: Name) {
        if let Some(object) = self.objects.get_mut(object) {
            object.places.push((zone.clone(), name));
        }
    }

    /// The object that `holder` stands for, if that object has a part in `name` without listing it.
    pub fn unlisted_claimant(&self, holder: &Holder, name: &Name) -> Option<&Arc<DesiredRecords>> {
        let desired = &self.get(self.blanket_holds.get(holder)?)?.desired;
        desired.speaks_for_unlisted(name).then_some(desired)
    }

    pub fn has_holder(&self, holder: &Holder) -> bool {
        let Some((namespace, name)) = holder.path() else {
            return false;
        };
        let mut kinds = self.kinds.keys().filter(|kind| holder.is_of_kind(kind));
        kinds.any(|kind| {
            self.objects
                .contains_key(&ObjectRef::new(kind, namespace, name))
        })
    }

    /// Returns whether that is a change.
    pub fn set_list_error(&mut self, kind: &'static Kind, error: Option<Arc<str>>) -> bool {
        let earlier = self.kinds.insert(kind, error.clone());
        earlier.flatten() != error
    }

    /// The kinds that cannot be listed, each with the error.
    pub fn list_errors(&self) -> impl Iterator<Item = (&'static Kind, &str)> {
        self.kinds
            .iter()
            .filter_map(|(kind, error)| Some((*kind, error.as_deref()?)))
    }

    pub fn health(&self, object: &ObjectRef, name: &Name) -> Option<&Health> {
        self.health.get(object)?.get(name)
    }

    /// Returns whether that is a change.
    pub fn set_health(&mut self, object: &ObjectRef, name: &Name, health: Health) -> bool {
        let is_same = self
            .health(object, name)
            .map_or(health.is_empty(), |known| *known == health);
        if is_same || !self.objects.contains_key(object) {
            return false;
        }
        let names = self.health.entry(object.clone()).or_default();
        names.insert(name.clone(), health);
        names.retain(|_, health| !health.is_empty());
        true
    }

    pub fn forget_health(&mut self, object: &ObjectRef) {
        self.health.remove(object);
    }
}

/// Whether the object affects records that it published earlier but does not list now: it is being
/// deleted, or its hostnames could not be worked out.
pub(crate) fn affects_unlisted_names(desired: &DesiredRecords) -> bool {
    desired.deleting
        || desired.hold_all.is_some()
        || !desired.misspelled.is_empty()
        || desired.newer_reading.is_some()
}
