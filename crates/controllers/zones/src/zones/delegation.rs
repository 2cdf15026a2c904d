//! A zone's NS, DS and glue in its parent: asked for like any other name, so the parent's tenancy
//! rules apply.

use std::collections::BTreeMap;

use kube::ResourceExt;
use zonewright_api::zone::{DelegationFate, DeletionPolicy};
use zonewright_api::{CLEANUP_FINALIZER, DNSZone};
use zonewright_core::{
    DesiredRecords, Hold, HoldCause, Intent, Kind, Name, ObjectRef, Rdata, RecordSet, RecordType,
    WantedSet, ZoneChoice,
};
use zonewright_provider::ZoneDetails;

use super::notes;
use crate::Context;
use zonewright_runtime::Lifecycle;

pub static KIND: Kind = Kind {
    id: "DNSZone",
    name: "DNSZone",
    group: zonewright_api::GROUP,
    source: "dnszone",
    resource: None,
};

/// Delegations seldom change, and every resolver's first question depends on them.
const TTL: u32 = 3600;

pub fn object(zone: &DNSZone) -> ObjectRef {
    ObjectRef::new(&KIND, zone.home(), zone.name_any())
}

pub fn ttl(zone: &DNSZone) -> u32 {
    zone.spec.default_ttl.unwrap_or(TTL)
}

/// What the zone asks of its parent, by all that this replica knows now.
pub fn current(context: &Context, zone: &DNSZone) -> Option<DesiredRecords> {
    let entry = context.zone_cache.entry(zone);
    // A self-service zone changes its parent only while it has the grant.
    let is_granted = !zone.is_self_service()
        || entry.described == zone.metadata.generation
            && entry
                .place
                .as_ref()
                .is_ok_and(|located| located.terms.as_ref().is_some_and(|terms| terms.is_granted));
    desired(
        zone,
        entry.details.as_ref().filter(|_| is_granted),
        |name| {
            context
                .engine
                .stored(&zone.id(), name)
                .filter(|_| is_granted)
        },
    )
}

/// Glue follows the zone's own records, so the request can change while the DNSZone does not.
pub fn is_behind(context: &Context, zone: &DNSZone) -> bool {
    let asked = || {
        context
            .engine
            .report(&object(zone))
            .map(|report| report.desired)
    };
    current(context, zone)
        .is_some_and(|current| asked().is_none_or(|asked| asked.intents != current.intents))
}

/// What the zone asks of its parent, if it names one. `stored` tells what the zone itself holds at
/// a name. Until that and its `details` are known, what is there stays.
pub fn desired(
    zone: &DNSZone,
    details: Option<&ZoneDetails>,
    stored: impl Fn(&Name) -> Option<Vec<RecordSet>>,
) -> Option<DesiredRecords> {
    let fate = notes::of(zone)
        .delegation
        .filter(|_| zone.metadata.is_deleting());
    let blank = DesiredRecords {
        uid: zone.uid().unwrap_or_default().into(),
        version: "v1alpha1",
        created: zone
            .creation_timestamp()
            .map_or(0, |time| time.0.as_second()),
        generation: zone.metadata.generation.unwrap_or_default(),
        zones: zone.parent_id().map(|parent| {
            Box::new(ZoneChoice {
                zone: Some(parent),
                ..ZoneChoice::default()
            })
        }),
        authored: true,
        self_service: zone.is_self_service(),
        // Stored ahead of the deletion, so that it holds even if the finalizer is removed while we
        // are down.
        retain: fate.map_or(
            zone.spec.deletion_policy == DeletionPolicy::Retain,
            |fate| fate == DelegationFate::Retained,
        ),
        deleting: fate.is_some(),
        ..DesiredRecords::new(object(zone))
    };
    if zone.spec.observe_only {
        // It may have been delegated before, under any `parentRef`.
        let may_be_delegated =
            blank.zones.is_some() || zone.metadata.has_finalizer(CLEANUP_FINALIZER);
        let hold = Hold::new(
            HoldCause::Unreadable,
            "the zone is only observed, so its delegation is left as it is",
        );
        return may_be_delegated.then_some(DesiredRecords {
            hold_all: Some(hold),
            ..blank
        });
    }
    let apex = zone.parent_id().and(zone.apex().ok())?;
    let inside = name_servers(zone, details)
        .into_iter()
        .filter(|server| server.is_within(&apex));
    let mut intents: BTreeMap<_, _> = inside
        .map(|server| (server.clone(), glue(zone, &server, stored(&server))))
        .collect();
    let at_apex = match (intent(zone, details), intents.remove(&apex)) {
        (Intent::Publish(cut), Some(Intent::Publish(glue))) => {
            Intent::Publish([&*glue, &*cut].concat().into())
        }
        (Intent::Publish(_), Some(hold)) => hold,
        (cut, _) => cut,
    };
    intents.insert(apex, at_apex);
    Some(DesiredRecords {
        intents: intents.into_iter().collect(),
        adopt: zone.spec.adopt && !zone.is_self_service(),
        ..blank
    })
}

/// Whether the zone asks for NS records now, and does not merely hold what is there.
pub fn is_asked_for(context: &Context, zone: &DNSZone) -> bool {
    let desired = current(context, zone).filter(|desired| !desired.deleting);
    desired
        .zip(zone.apex().ok())
        .is_some_and(|(desired, apex)| matches!(desired.intent(&apex), Some(Intent::Publish(_))))
}

fn name_servers(zone: &DNSZone, details: Option<&ZoneDetails>) -> Vec<Name> {
    if let Some(details) = details.filter(|details| !details.name_servers.is_empty()) {
        return details.name_servers.clone();
    }
    let last_known = zone
        .status
        .iter()
        .flat_map(|status| &status.name_servers)
        .chain(&zone.spec.name_servers);
    last_known
        .filter_map(|text| Name::parse(text).ok())
        .collect()
}

/// The addresses of a name server inside the zone, without which no resolver could find it.
fn glue(zone: &DNSZone, server: &Name, stored: Option<Vec<RecordSet>>) -> Intent {
    let Some(stored) = stored else {
        return Intent::Hold(Hold::new(
            HoldCause::Unreadable,
            "the zone has not been read yet",
        ));
    };
    let addresses = stored.into_iter().filter(|set| set.rtype.is_address());
    let sets: Vec<_> = addresses
        .map(|set| WantedSet::new(set.rtype, Some(ttl(zone)), set.values))
        .collect();
    if sets.is_empty() && zone.metadata.is_deleting() {
        // This hold never runs out, however long the brake keeps other names in the zone.
        return Intent::Hold(Hold::new(
            HoldCause::Unreadable,
            "the zone is being emptied",
        ));
    }
    if sets.is_empty() {
        let message = format!(
            "the name server {server} is inside the zone; give it an A or AAAA record there"
        );
        return Intent::Hold(Hold::new(HoldCause::NoAddress, message));
    }
    Intent::Publish(sets.into())
}

fn intent(zone: &DNSZone, details: Option<&ZoneDetails>) -> Intent {
    let Some(details) = details else {
        return Intent::Hold(Hold::new(
            HoldCause::Unreadable,
            "the zone's name servers are not known yet",
        ));
    };
    let server = |name: &Name| Rdata::from_stored(RecordType::Ns, &name.fqdn());
    if details.name_servers.is_empty() {
        return Intent::Hold(Hold::new(
            HoldCause::Invalid,
            "the zone has no NS records; give spec.nameServers",
        ));
    }
    let mut sets = vec![WantedSet::new(
        RecordType::Ns,
        Some(ttl(zone)),
        details.name_servers.iter().map(server).collect(),
    )];
    if !details.ds.is_empty() && zone.spec.dnssec != Some(false) {
        sets.push(WantedSet::new(
            RecordType::Ds,
            Some(ttl(zone)),
            details.ds.iter().cloned().collect(),
        ));
    }
    Intent::Publish(sets.into())
}
