//! The other owners' values of a shared name, for health checks.

use tokio::time::Instant;
use zonewright_core::{Name, ObjectRef, RecordType, Values};

use crate::Engine;
use crate::planning::name::ownership;

impl Engine {
    /// What other owners add to the object's set, in every zone that it is placed in and that has
    /// been read.
    pub fn peer_values(&self, object: &ObjectRef, name: &Name, rtype: RecordType) -> Values {
        let state = self.shared.state.lock();
        let cx = state.context(Instant::now());
        let zones = name.ancestors().flat_map(|apex| cx.other_zones_at(apex));
        let mut values = Vec::new();
        for zone in zones.filter(|zone| zone.claims.claimant(name, object).is_some()) {
            let Some(ownership) = ownership(zone, &cx, name) else {
                continue;
            };
            let shares = ownership.peers().flat_map(|mark| &mark.shares);
            let shares = shares.filter(|share| share.rtype == rtype && share.is_shared);
            values.extend(shares.flat_map(|share| share.branch.values.iter().cloned()));
        }
        values.into_iter().collect()
    }
}
