//! A zone's NS and DS records in its parent: asked for like any other name, so the parent's tenancy rules apply.

use kube::ResourceExt;
use zonewright_api::DNSZone;
use zonewright_core::{
    Hold, HoldCause, Kind, Name, ObjectRef, Rdata, RecordType, Request, Verdict, WantedSet, ZoneChoice,
};
use zonewright_provider::ZoneDetails;

use crate::runtime::Lifecycle;

pub static KIND: Kind =
    Kind { id: "DNSZone", name: "DNSZone", group: zonewright_api::GROUP, source: "dnszone", resource: None };

/// Delegations seldom change, and every resolver's first question depends on them.
const TTL: u32 = 3600;

pub fn object(zone: &DNSZone) -> ObjectRef {
    ObjectRef::new(&KIND, zone.home(), zone.name_any())
}

/// What the zone asks of its parent, if it names one. Until its `details` are known, what is there stays.
pub fn request(zone: &DNSZone, details: Option<&ZoneDetails>) -> Option<Request> {
    let choice = ZoneChoice { zone: Some(zone.parent_id()?), views: Vec::new() };
    Some(Request {
        uid: zone.uid().unwrap_or_default().into(),
        version: "v1alpha1",
        created: zone.creation_timestamp().map_or(0, |time| time.0.as_second()),
        generation: zone.metadata.generation.unwrap_or_default(),
        verdicts: vec![(zone.apex().ok()?, verdict(zone, details))],
        zones: Some(Box::new(choice)),
        adopt: zone.spec.adopt,
        authored: true,
        leaving: zone.metadata.is_deleting(),
        ..Request::new(object(zone))
    })
}

fn verdict(zone: &DNSZone, details: Option<&ZoneDetails>) -> Verdict {
    let Some(details) = details else {
        return Verdict::Hold(Hold::new(HoldCause::Unreadable, "the zone's name servers are not known yet"));
    };
    let server = |name: &Name| Rdata::from_stored(RecordType::Ns, &name.fqdn());
    if details.name_servers.is_empty() {
        return Verdict::Hold(Hold::new(HoldCause::Invalid, "the zone has no NS records; give spec.nameServers"));
    }
    let mut sets = vec![WantedSet::new(RecordType::Ns, Some(TTL), details.name_servers.iter().map(server).collect())];
    if !details.ds.is_empty() && zone.spec.dnssec != Some(false) {
        sets.push(WantedSet::new(RecordType::Ds, Some(TTL), details.ds.iter().cloned().collect()));
    }
    Verdict::Publish(sets.into())
}
