//! Record sets, between our form and Route 53's.

use zonewright_core::{Name, Properties, Rdata, RecordSet, RecordType, WantedSet, excerpt};
use zonewright_provider::{Error, ErrorKind, Result, Zone};

use crate::spelling::{read_name, read_value, write_name, write_value};
use crate::wire::{self, Alias, Record, Records, Set, bare_id};
use crate::{Aliases, routing, steering, targets};

const EVALUATE_HEALTH: &str = "aws/evaluate-target-health";
const TARGET_ZONE: &str = "aws/target-hosted-zone";
const ONLY_IN_ZONE: &str = Properties::HOSTED_ZONE;
/// An alias has no TTL of its own, and is shown with this one.
const ALIAS_TTL: u32 = 300;

/// The hosted zone that holds an alias's target, as far as its name tells.
fn zone_of_target<'a>(target: &Name, zone: &'a Zone) -> Option<&'a str> {
    targets::hosted_zone(target).or(target.is_within(&zone.apex).then_some(&zone.id))
}

fn alias_properties(routing: &Properties, alias: &Alias, target: &Name, zone: &Zone) -> Properties {
    let evaluates = alias.evaluate_target_health.unwrap_or_default().to_string();
    let target_zone = alias
        .hosted_zone_id
        .as_deref()
        .filter(|id| zone_of_target(target, zone) != Some(id));
    let own = [(Properties::ALIAS, "true"), (EVALUATE_HEALTH, &evaluates)];
    routing
        .iter()
        .chain(own)
        .chain(target_zone.map(|id| (TARGET_ZONE, id)))
        .collect()
}

/// A delete must repeat the stored set exactly, so one that we would spell otherwise keeps its XML
/// as its token.
pub fn from_wire(stored: &Set, zone: &Zone) -> RecordSet {
    let rtype = RecordType::from_stored(stored.r#type.as_deref().unwrap_or_default());
    let values = stored
        .resource_records
        .iter()
        .flat_map(|records| &records.all)
        .map(|record| read_value(rtype, &record.value));
    let mut set = RecordSet {
        set_id: stored.set_identifier.as_deref().map(Into::into),
        properties: routing::from_wire(stored),
        ..RecordSet::new(
            read_name(stored.name.as_deref().unwrap_or_default()),
            rtype,
            stored.ttl.unwrap_or_default(),
            values,
        )
    };
    if let Some(alias) = &stored.alias_target {
        let target = read_name(alias.dns_name.as_deref().unwrap_or_default());
        set.properties = alias_properties(&set.properties, alias, &target, zone);
        set.ttl = ALIAS_TTL;
        set.values = Rdata::Target(target).into();
    }
    if to_wire(&set, zone).ok().as_ref() != Some(stored) {
        set.token = wire::element("ResourceRecordSet", stored)
            .ok()
            .map(Into::into);
    }
    set
}

pub fn to_wire(set: &RecordSet, zone: &Zone) -> Result<Set> {
    let refuse = |why: String| {
        Error::new(
            ErrorKind::Refused,
            format!("{} {}: {why}", set.name, set.rtype),
        )
    };
    // An ownership record shares its record's policy only if it shares its identifier.
    let is_plain_text = set.rtype == RecordType::Txt && set.set_id.is_none();
    let routed = if is_plain_text {
        Set::default()
    } else {
        routing::to_wire(set.set_id.as_deref(), &set.properties).map_err(refuse)?
    };
    let named = Set {
        name: Some(write_name(&set.name)),
        r#type: Some(set.rtype.to_string()),
        ..routed
    };
    if let ([Rdata::Target(target)], Some("true")) =
        (&*set.values, set.properties.get(Properties::ALIAS))
    {
        return Ok(Set {
            alias_target: Some(alias(target, &set.properties, false, zone).map_err(refuse)?),
            ..named
        });
    }
    let all = set
        .values
        .iter()
        .map(|value| Record {
            value: write_value(value),
        })
        .collect();
    Ok(Set {
        ttl: Some(set.ttl),
        resource_records: Some(Records { all }),
        ..named
    })
}

fn alias(
    target: &Name,
    properties: &Properties,
    evaluates_by_default: bool,
    zone: &Zone,
) -> Result<Alias, String> {
    let target_zone = properties
        .get(TARGET_ZONE)
        .map(bare_id)
        .or_else(|| zone_of_target(target, zone))
        .ok_or_else(|| {
            format!(
                "a Route 53 alias can point only at an AWS resource or into its own zone; if \
                 {target} is AWS's, give its hosted zone id as {TARGET_ZONE}"
            )
        })?;
    let evaluates = match properties
        .get(EVALUATE_HEALTH)
        .map(str::to_ascii_lowercase)
        .as_deref()
    {
        // Route 53 refuses to evaluate CloudFront.
        _ if target_zone == targets::CLOUDFRONT => false,
        None => evaluates_by_default,
        Some("true" | "t" | "1") => true,
        Some("false" | "f" | "0") => false,
        Some(other) => {
            return Err(format!(
                "{EVALUATE_HEALTH} is {:?}; write true or false",
                excerpt(other)
            ));
        }
    };
    Ok(Alias {
        hosted_zone_id: Some(target_zone.into()),
        dns_name: Some(write_name(target)),
        evaluate_target_health: Some(evaluates),
    })
}

/// The target of a set that is to be an alias, and the address types to publish it as.
pub fn wanted_alias<'a>(
    name: &Name,
    set: &'a WantedSet,
    zone: &Zone,
    aliases: Aliases,
) -> Option<(&'a Name, &'static [RecordType])> {
    use RecordType::{A, Aaaa, Alias, Cname};
    let target = set.values.first()?.target()?;
    let is_automatic =
        targets::hosted_zone(target).is_some_and(|id| !(zone.private && id == targets::CLOUDFRONT));
    let types: &[_] = match (set.rtype, set.properties.get(Properties::ALIAS)) {
        (A, _) | (Cname | Alias, Some("A")) => &[A],
        (Aaaa, _) | (Cname | Alias, Some("AAAA")) => &[Aaaa],
        (Alias, _) | (Cname, Some("true")) => &[A, Aaaa],
        (Cname, _) if *name == zone.apex => &[A, Aaaa],
        (Cname, None) if is_automatic && !aliases.prefer_cname && set.routing.is_none() => {
            &[A, Aaaa]
        }
        _ => return None,
    };
    Some((target, types))
}

/// The sets that `read` will show, given what [`wanted_alias`] made of the set.
pub fn adjust(
    set: &WantedSet,
    as_alias: Option<(&Name, &[RecordType])>,
    zone: &Zone,
    aliases: Aliases,
) -> Result<Vec<WantedSet>, String> {
    if let Some(other) = set
        .properties
        .get(ONLY_IN_ZONE)
        .map(bare_id)
        .filter(|id| *id != zone.id)
    {
        return Err(format!(
            "{ONLY_IN_ZONE} keeps it to the hosted zone {}, and this is {}",
            excerpt(other),
            zone.id
        ));
    }
    if set
        .set_id
        .as_deref()
        .is_some_and(|id| id.starts_with(steering::PREFIX))
    {
        return Err(format!(
            "set identifiers that start with {} are reserved; choose another",
            steering::PREFIX
        ));
    }
    let policy = routing::to_wire(set.set_id.as_deref(), &set.properties)?;
    if policy.multi_value_answer.is_some() && (as_alias.is_some() || set.rtype == RecordType::Cname)
    {
        return Err(
            "Route 53 has no multivalue answers for an alias or a CNAME; use aws-weight".into(),
        );
    }
    let mut properties = routing::from_wire(&policy);
    let Some((target, types)) = as_alias else {
        if set.rtype == RecordType::Txt && set.set_id.is_none() {
            properties = Properties::default();
        }
        return Ok(vec![WantedSet {
            properties,
            ..set.clone()
        }]);
    };
    if set.values.len() > 1 {
        return Err(
            "a Route 53 alias has one target; give each of the others a set-identifier".into(),
        );
    }
    let properties = alias_properties(
        &properties,
        &alias(
            target,
            &set.properties,
            aliases.evaluate_target_health,
            zone,
        )?,
        target,
        zone,
    );
    Ok(types
        .iter()
        .map(|&rtype| WantedSet {
            rtype,
            ttl: Some(ALIAS_TTL),
            properties: properties.clone(),
            ..set.clone()
        })
        .collect())
}
