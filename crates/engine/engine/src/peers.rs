//! The other owners' values of a shared name, for health checks.

use zonewright_core::{Name, ObjectRef, RecordType, Values};

use crate::Engine;

impl Engine {
    /// What other owners add to the object's set, in every zone that it is placed in and that has been read.
    pub fn peer_values(&self, object: &ObjectRef, name: &Name, rtype: RecordType) -> Values {
        let state = self.shared.state.lock();
        let covering = name.ancestors().flat_map(|apex| state.router.at(apex));
        let zones = covering.filter_map(|config| state.zones.get(&config.id));
        let mut values = Vec::new();
        for zone in zones.filter(|zone| zone.asker(name, object).is_some()) {
            let Some(tenure) = zone.tenure(&state, name) else { continue };
            let shares = tenure.peers().flat_map(|mark| &mark.shares);
            let shares = shares.filter(|share| share.rtype == rtype && share.is_shared);
            values.extend(shares.flat_map(|share| share.branch.values.iter().cloned()));
        }
        values.into_iter().collect()
    }
}
