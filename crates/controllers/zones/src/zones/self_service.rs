//! Whether a tenant's DNSZone may have a zone made at the administrator's DNSProvider.

use std::collections::BTreeMap;
use std::sync::Arc;

use zonewright_api::DNSZone;
use zonewright_api::zone::{ChildZoneGrant, PrivateAddresses, Verification};
use zonewright_core::{Name, Reason};
use zonewright_provider::{Zone, ZoneDetails};

use super::notes;
use super::place::{self, LookupError};
use crate::Settings;

/// What the parent's grant decides for a self-service zone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terms {
    /// False for a zone that has lost its grant, and is only being cleaned up.
    pub is_granted: bool,
    pub name_servers: Vec<Name>,
    /// The parent's own choice, which holds at the same provider.
    pub verification: Option<Verification>,
    /// The owner ids under which this DNSZone may have made the zone.
    owners: Vec<String>,
}

/// What a decision rests on.
pub struct Surroundings<'a> {
    pub settings: &'a Settings,
    pub parent: Option<&'a DNSZone>,
    /// Those of the zone's namespace, if they can be read.
    pub labels: Option<&'a BTreeMap<String, String>>,
    /// Every DNSZone. They count only until the zone has been made.
    pub zones: &'a dyn Fn() -> Vec<Arc<DNSZone>>,
}

fn refusal(zone: &DNSZone, problem: impl AsRef<str>) -> LookupError {
    LookupError::new(
        Reason::NotAllowed,
        None,
        format!("DNSZone {}: {}", zone.id(), problem.as_ref()),
    )
}

/// Whether the zone has been found or made for this DNSZone before.
pub fn is_admitted(zone: &DNSZone) -> bool {
    notes::of(zone).zone_id.is_some()
}

/// `None` for a zone on a provider of its own.
pub fn terms(zone: &DNSZone, around: &Surroundings<'_>) -> Result<Option<Terms>, LookupError> {
    if !zone.is_self_service() {
        return Ok(None);
    }
    match granted(zone, around) {
        Err(_)
            if zone.metadata.deletion_timestamp.is_some()
                && (is_admitted(zone) || notes::of(zone).creating) =>
        {
            Ok(Some(Terms::default()))
        }
        terms => terms.map(Some),
    }
}

fn granted(zone: &DNSZone, around: &Surroundings<'_>) -> Result<Terms, LookupError> {
    let own = &around.settings.namespace;
    let (parent, apex) = around.parent.filter(|parent| parent.home() == own).zip(zone.apex().ok()).ok_or_else(|| {
        refusal(zone, format!("a zone on a DNSProvider of {own} needs a parentRef to the DNSZone there that grants it in childZones"))
    })?;
    check_spec(zone, parent)?;
    let labels = around
        .labels
        .ok_or_else(|| LookupError::pending("the labels of its namespace are not known"))?;
    let provider = zone.holder().2;
    let is_below = parent.apex().is_ok_and(|above| apex.is_below(&above));
    let fits = |grant: &&ChildZoneGrant| {
        is_below
            && grant.allows(&apex, labels) == Ok(true)
            && grant.provider.as_deref().unwrap_or(parent.holder().2) == provider
    };
    let (grant, name_servers) = parent.spec.child_zones.iter().filter(fits).find_map(|grant| Some((grant, grant.name_servers().ok()?))).ok_or_else(|| {
        refusal(zone, format!("DNSZone {} does not let namespace {} make {apex} at the DNSProvider {provider}; its owner can grant that in childZones", parent.id(), zone.home()))
    })?;
    if !is_admitted(zone) {
        check_neighbours(zone, &apex, parent, grant, around)?;
    }

    let is_at_the_same = parent.holder() == zone.holder();
    let inherited = parent
        .settings()
        .ok()
        .filter(|_| is_at_the_same && name_servers.is_empty());
    Ok(Terms {
        is_granted: true,
        name_servers: inherited.map_or(name_servers, |settings| settings.name_servers),
        verification: parent
            .verification()
            .ok()
            .filter(|chosen| is_at_the_same && *chosen != Verification::Default),
        owners: parent.spec.take_over_from.clone(),
    })
}

/// Whatever could reach beyond the new zone is the administrator's to set.
fn check_spec(zone: &DNSZone, parent: &DNSZone) -> Result<(), LookupError> {
    let spec = &zone.spec;
    let lifts_the_guard = spec.private_addresses == PrivateAddresses::Allow
        && parent.spec.private_addresses != PrivateAddresses::Allow;
    let faults = [
        (
            !spec.create,
            "a zone on a shared DNSProvider is made for it; set create: true",
        ),
        (
            !spec.name_servers.is_empty(),
            "its parent's grant gives the name servers; remove nameServers",
        ),
        (
            !spec.networks.is_empty(),
            "a zone on a shared DNSProvider cannot join networks; remove networks",
        ),
        (
            spec.view != parent.spec.view,
            "its view must be that of its parent",
        ),
        (
            lifts_the_guard,
            "its parent does not allow private addresses; remove privateAddresses",
        ),
        (
            notes::of(parent).private == Some(true),
            "its parent is private, and a zone that is made below it would be public; ask the administrator for a zone",
        ),
    ];
    faults
        .into_iter()
        .find(|(is_there, _)| *is_there)
        .map_or(Ok(()), |(_, problem)| Err(refusal(zone, problem)))
}

/// A new zone takes no part of another's domain, and fits the limit.
fn check_neighbours(
    zone: &DNSZone,
    apex: &Name,
    parent: &DNSZone,
    grant: &ChildZoneGrant,
    around: &Surroundings<'_>,
) -> Result<(), LookupError> {
    let age = |zone: &DNSZone| (zone.metadata.creation_timestamp.clone(), zone.id());
    // One that has been refused keeps nobody out, and one that was asked for earlier is on its way.
    let is_ahead = |other: &DNSZone| {
        let is_undecided = notes::of(other)
            .conditions
            .iter()
            .all(|ready| ready.reason.is_transient());
        other.is_self_service()
            && (is_admitted(other)
                || notes::of(other).creating
                || (is_undecided && age(other) < age(zone)))
    };
    let others = (around.zones)();
    let others = others.iter().filter(|other| other.id() != zone.id());
    let overlaps = |other: &&Arc<DNSZone>| {
        other.apex().is_ok_and(|theirs| {
            let is_inside_parent = parent.apex().is_ok_and(|above| theirs.is_below(&above));
            is_inside_parent && (theirs.is_within(apex) || apex.is_within(&theirs))
        })
    };
    if others
        .clone()
        .filter(overlaps)
        .any(|other| around.settings.trusts(other) || is_ahead(other))
    {
        let message = format!(
            "DNSZone {}: another DNSZone has {apex}, or a domain above or below it; choose another domain",
            zone.id()
        );
        return Err(LookupError::new(Reason::Conflict, None, message));
    }
    let siblings = others.filter(|other| {
        other.home() == zone.home() && other.parent_id() == zone.parent_id() && is_ahead(other)
    });
    if siblings.count() >= grant.max_zones() {
        return Err(refusal(
            zone,
            format!(
                "its namespace may have {} zones below {}; delete one, or have maxZones raised",
                grant.max_zones(),
                parent.spec.domain_name
            ),
        ));
    }
    Ok(())
}

impl Terms {
    /// A zone that exists already is the tenant's only if this very DNSZone made it.
    pub fn check_creator(
        &self,
        zone: &DNSZone,
        found: &Zone,
        details: &ZoneDetails,
        settings: &Settings,
    ) -> Result<(), LookupError> {
        let mut creators = self
            .owners
            .iter()
            .chain([&settings.owner])
            .map(|owner| place::creator(owner, &zone.id()));
        if creators.any(|creator| notes::is_ours(notes::of(zone), details, &creator)) {
            return Ok(());
        }
        let message = format!(
            "DNSZone {}: the provider has a zone {} that this DNSZone did not make; choose another domain",
            zone.id(),
            found.apex
        );
        Err(LookupError::new(Reason::Conflict, None, message))
    }
}
