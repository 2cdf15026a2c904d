//! ExternalDNS's choice of zones: the closest public one and the closest private one.

use crate::placement::{Candidate, ZonePolicy, ZoneSelector};
use crate::{DesiredRecords, ExternalDnsRules, Intent, Name, Properties, ZoneConfig};

impl ZonePolicy for ExternalDnsRules {
    fn has_views(&self) -> bool {
        false
    }

    fn is_chosen(
        &self,
        zones: &ZoneSelector,
        config: &ZoneConfig,
        desired: &DesiredRecords,
        name: &Name,
    ) -> bool {
        // An id that no zone above the name has is left for the provider to refuse.
        let pinned = hosted_zone(desired, name)
            .filter(|id| zones.above(name).any(|zone| *zone.id.0 == **id));
        self.covers(name) && pinned.is_none_or(|id| *config.id.0 == *id)
    }

    fn yields_to(&self, zone: &Candidate, target: &Candidate) -> bool {
        let is_always_filled = zone.is_private && self.fills_every_private_zone;
        !is_always_filled
            && target.is_private == zone.is_private
            && target.config.apex != zone.config.apex
    }
}

/// The Route 53 hosted zone that all sets of the claim name.
fn hosted_zone<'a>(desired: &'a DesiredRecords, name: &Name) -> Option<&'a str> {
    let Some(Intent::Publish(claim)) = desired.intent(name) else {
        return None;
    };
    let mut ids = claim.iter().map(|set| {
        set.properties
            .get(Properties::HOSTED_ZONE)?
            .rsplit('/')
            .next()
    });
    ids.next()?.filter(|first| ids.all(|id| id == Some(first)))
}
