//! Fits a claim to its zone and provider, or says why it cannot be published there.

use crate::ownership::Writer;
use crate::routing::{Branch, SteeringSupport};
use crate::{
    AliasSupport, Claim, DesiredRecords, Name, Outcome, Properties, Rdata, Reason, RecordType,
    WantedSet, ZoneView,
};

/// The largest set that may be published, in wire bytes, so that an update of it fits in one DNS
/// message.
const MAX_SET_BYTES: usize = 30_000;
/// The most record sets or routing entries at one name. Planning compares each with each.
pub(super) const MAX_ENTRIES: usize = 200;

/// Drops the types that are not managed, and settles aliases and properties. Doing it twice changes
/// nothing.
pub fn reshape(
    zone: ZoneView<'_>,
    name: &Name,
    desired: &DesiredRecords,
    claim: &Claim,
) -> Vec<WantedSet> {
    let capabilities = zone.capabilities;
    let sets = claim.iter().filter(|set| zone.manages(set.rtype)).cloned();
    let sets = sets.map(|mut set| {
        let wants_alias =
            zone.is_apex(name) || set.properties.get(Properties::ALIAS) == Some("true");
        if set.rtype == RecordType::Cname
            && wants_alias
            && capabilities.alias == AliasSupport::Record
        {
            set.rtype = RecordType::Alias;
        }
        if !capabilities.adjusts {
            set.properties = Properties::default();
        }
        set
    });
    let mut sets: Vec<_> = sets.collect();
    if !desired.authored {
        // A load balancer may list several host names, or a host name beside addresses.
        let has_address = sets.iter().any(|set| set.rtype.is_address());

        sets.retain(|set| !(has_address && set.rtype.is_pointer() && set.set_id.is_none()));
        for set in sets.iter_mut().filter(|set| set.rtype.is_pointer()) {
            set.values = set.values.iter().take(1).cloned().collect();
        }
    }
    sets
}

/// The claim as it would be published, or why it cannot be.
pub fn fit(
    zone: ZoneView<'_>,
    name: &Name,
    desired: &DesiredRecords,
    claim: &Claim,
) -> Result<Vec<WantedSet>, Outcome> {
    let sets = reshape(zone, name, desired, claim);
    if sets.is_empty() {
        let types = RecordType::list(claim.iter().map(|set| set.rtype));
        return Err(Outcome::new(
            Reason::NotApplicable,
            format!("{types} is not among the managed record types"),
        ));
    }
    if sets.len() > MAX_ENTRIES {
        return Err(too_many_entries(sets.len()));
    }
    sets.iter().try_for_each(|set| check(zone, name, set))?;
    let clash = sets.iter().find_map(|a| {
        Some((
            a,
            sets.iter()
                .find(|b| zone.excludes(name, a.rtype, b.rtype))?,
        ))
    });
    match clash.filter(|_| desired.authored) {
        Some((a, b)) => Err(invalid(format!(
            "{} and {} cannot share the name {name}; remove one",
            a.rtype, b.rtype
        ))),
        None => Ok(sets),
    }
}

fn check(zone: ZoneView<'_>, name: &Name, set: &WantedSet) -> Result<(), Outcome> {
    let capabilities = zone.capabilities;
    let rtype = set.rtype;
    let unsupported = |what: String| {
        Err(Outcome::new(
            Reason::Unsupported,
            format!("the zone's provider has no {what}"),
        ))
    };
    let bytes: usize = set.values.iter().map(Rdata::wire_len).sum();
    let is_stored = if rtype.is_generic() {
        capabilities.generic_types
    } else {
        capabilities.types.contains(&rtype)
    };
    if !is_stored {
        unsupported(format!("{rtype} records"))
    } else if !Writer::has_room_in(&zone.home_of(name)) {
        unsupported("room for ownership marks under so long a zone name".into())
    } else if set.set_id.is_some() && !capabilities.set_identifiers {
        unsupported("set identifiers; remove set-identifier".into())
    } else if let Some(what) = lacking_steering(zone, name, set) {
        unsupported(format!("steering by {what}"))
    } else if set.routing.is_some()
        && (set.set_id.is_some() || !zone.rules().writes_marks() || set.is_provider_alias())
    {
        Err(invalid(
            "routing does not go with set identifiers, a provider's aliases or ExternalDNS's \
             registry"
                .into(),
        ))
    } else if zone.is_apex(name) && rtype == RecordType::Cname && !capabilities.flattens_apex_cname
    {
        unsupported("alias that could stand in for a CNAME at the apex; publish addresses".into())
    } else if zone.is_apex(name) && rtype.is_delegation() {
        let message = format!(
            "{rtype} at the apex belongs to the zone's own settings, or to its parent zone"
        );
        Err(Outcome::new(Reason::NotAllowed, message))
    } else if rtype.is_singular() && set.values.len() > 1 {
        Err(invalid(format!(
            "a {rtype} has one value, not {}; remove the others",
            set.values.len()
        )))
    } else if rtype.gives_addresses() && set.values.iter().any(|value| value.target() == Some(name))
    {
        Err(invalid(format!(
            "the {rtype} points at its own name; give another target"
        )))
    } else if let Some(kind) = repeated_policy(set).filter(|_| zone.rules().writes_marks()) {
        Err(invalid(format!(
            "a name takes one {kind} value, since receivers follow neither of two; join them"
        )))
    } else if bytes > MAX_SET_BYTES {
        Err(invalid(format!(
            "the {rtype} values take {bytes} bytes; the limit is {MAX_SET_BYTES}"
        )))
    } else if set
        .values
        .iter()
        .any(|value| zone.rules().registry().is_forgery(value))
    {
        Err(invalid(
            "the TXT value is an ExternalDNS ownership record, which only a registry may write"
                .into(),
        ))
    } else {
        Ok(())
    }
}

fn repeated_policy(set: &WantedSet) -> Option<&'static str> {
    let mut kinds: Vec<_> = set.values.iter().filter_map(super::txt::policy).collect();
    kinds.sort_unstable();
    kinds
        .windows(2)
        .find(|pair| pair[0] == pair[1])
        .map(|pair| pair[0])
}

fn lacking_steering(zone: ZoneView<'_>, name: &Name, set: &WantedSet) -> Option<&'static str> {
    let routing = set.routing.as_ref()?;
    let watch = routing
        .check
        .as_ref()
        .filter(|check| check.by_provider)
        .map(|check| check.watch(name));
    let branch = Branch {
        geo: routing.geo.clone(),
        weight: routing.weight,
        watch,
        ..Branch::default()
    };
    let can_steer = matches!(
        set.rtype,
        RecordType::A | RecordType::Aaaa | RecordType::Cname
    );
    (if can_steer {
        zone.capabilities.steering
    } else {
        SteeringSupport::default()
    })
    .lacks([&branch].into_iter())
}

pub(super) fn too_many_entries(count: usize) -> Outcome {
    invalid(format!(
        "the name has {count} entries, and the limit is {MAX_ENTRIES}; join those with the same routing"
    ))
}

fn invalid(message: String) -> Outcome {
    Outcome::new(Reason::Invalid, message)
}

impl ZoneView<'_> {
    /// Whether sets of two different types cannot share `name`.
    pub(crate) fn excludes(&self, name: &Name, a: RecordType, b: RecordType) -> bool {
        let is_flattened = self.is_apex(name) && self.capabilities.flattens_apex_cname;
        let one_way = |a: RecordType, b: RecordType| match a {
            RecordType::Cname if !is_flattened => true,
            RecordType::Cname | RecordType::Alias => b.gives_addresses(),
            _ => false,
        };
        a != b && (one_way(a, b) || one_way(b, a))
    }
}
