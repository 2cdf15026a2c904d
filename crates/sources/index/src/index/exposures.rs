//! What each object wants of tunnels.

use std::collections::BTreeMap;

use zonewright_core::ObjectRef;

use crate::Exposure;

#[derive(Default)]
pub(super) struct Exposures {
    pub by_object: BTreeMap<ObjectRef, Vec<Exposure>>,
    pub revision: u64,
}

impl Exposures {
    pub fn set(&mut self, object: &ObjectRef, new: Vec<Exposure>) {
        if self
            .by_object
            .get(object)
            .map_or(new.is_empty(), |old| *old == new)
        {
            return;
        }
        self.revision += 1;
        if new.is_empty() {
            self.by_object.remove(object)
        } else {
            self.by_object.insert(object.clone(), new)
        };
    }
}
