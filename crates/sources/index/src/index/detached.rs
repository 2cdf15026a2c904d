//! The routes, and their like, that name hosts and have no parent to give them an address.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use zonewright_core::ObjectRef;

/// A handle that follows the index, and can be asked without it.
#[derive(Clone, Default)]
pub struct Detached(Arc<Mutex<BTreeMap<ObjectRef, String>>>);

impl Detached {
    /// Each with what keeps it from its parents.
    pub fn all(&self) -> Vec<(ObjectRef, String)> {
        self.0.lock().clone().into_iter().collect()
    }

    pub(super) fn set(&self, object: &ObjectRef, why: Option<String>) {
        match why {
            Some(why) => self.0.lock().insert(object.clone(), why),
            None => self.0.lock().remove(object),
        };
    }
}
