//! A steered set is stored as one weighted or geolocation set for each of its branches.

use zonewright_core::routing::{Branch, Geo, Steering};
use zonewright_core::{Properties, RecordSet, Values};
use zonewright_provider::{Error, ErrorKind, Result, Zone};

use crate::wire::{self, GeoLocation, Set};
use crate::{routing, sets};

/// Starts the identifier of each part, before its type and its number.
pub const PREFIX: &str = "zonewright:";
/// Route 53 gives no answer to a client that no place takes, so a part with this in place of a
/// number gives every address.
const FALLBACK: &str = "elsewhere";

/// The sets that Route 53 stores for `set`.
pub fn to_wire(set: &RecordSet, zone: &Zone) -> Result<Vec<Set>> {
    let Some(steering) = Steering::of(set) else {
        return Ok(vec![sets::to_wire(set, zone)?]);
    };
    let branches = steering.branches();
    let numbered = branches
        .iter()
        .enumerate()
        .map(|(at, branch)| (at.to_string(), branch.clone()));
    let lacks_default = branches
        .iter()
        .all(|branch| !matches!(branch.geo, None | Some(Geo::Default)));
    let fallback = lacks_default.then(|| {
        let values = set
            .values
            .iter()
            .take(if set.rtype.is_singular() {
                1
            } else {
                usize::MAX
            })
            .cloned()
            .collect();
        (
            FALLBACK.to_owned(),
            Branch {
                geo: Some(Geo::Default),
                values,
                ..Branch::default()
            },
        )
    });
    let part = |(id, branch): (String, Branch)| {
        let place = |continent: Option<&str>, country: Option<&str>| GeoLocation {
            continent_code: continent.map(Into::into),
            country_code: country.map(Into::into),
            subdivision_code: None,
        };
        let geo_location = match branch.geo {
            None => None,
            Some(Geo::Continent(code)) => Some(place(Some(code), None)),
            Some(Geo::Country(code)) => Some(place(None, Some(code))),
            Some(Geo::Default) => Some(place(None, Some("*"))),
            Some(Geo::Region(_)) => {
                return Err(Error::new(
                    ErrorKind::Refused,
                    "Route 53 does not steer by region",
                ));
            }
        };
        let properties = routing::from_wire(&Set {
            weight: branch.weight,
            geo_location,
            ..Set::default()
        });
        let set_id = Some(format!("{PREFIX}{}:{id}", set.rtype).into());
        sets::to_wire(
            &RecordSet {
                set_id,
                values: branch.values,
                properties,
                ..set.clone()
            },
            zone,
        )
    };
    numbered.chain(fallback).map(part).collect()
}

/// The XML of each stored set that `set` stands for, which a delete must repeat exactly.
pub fn as_stored(set: &RecordSet, zone: &Zone) -> Result<Vec<String>> {
    match &set.token {
        Some(token) => Ok(token.split('\0').map(Into::into).collect()),
        None => to_wire(set, zone)?
            .iter()
            .map(|part| wire::element("ResourceRecordSet", part))
            .collect(),
    }
}

/// Joins the parts of each steered set among `stored`.
pub fn fold(stored: Vec<RecordSet>, zone: &Zone) -> Result<Vec<RecordSet>> {
    let is_part = |set: &RecordSet| {
        set.set_id
            .as_deref()
            .is_some_and(|id| id.starts_with(PREFIX))
    };
    let (mut parts, mut sets): (Vec<_>, Vec<_>) = stored.into_iter().partition(is_part);
    parts.sort();
    for parts in parts.chunk_by(|a, b| a.name == b.name && a.rtype == b.rtype) {
        sets.push(join(parts, zone)?);
    }
    Ok(sets)
}

fn join(parts: &[RecordSet], zone: &Zone) -> Result<RecordSet> {
    let branches = parts
        .iter()
        .filter(|part| {
            !part
                .set_id
                .as_deref()
                .is_some_and(|id| id.ends_with(FALLBACK))
        })
        .map(|part| {
            let policy =
                routing::to_wire(part.set_id.as_deref(), &part.properties).unwrap_or_default();
            let geo = policy.geo_location.and_then(|place| {
                match (place.continent_code, place.country_code) {
                    (Some(code), _) => format!("continent-{code}").parse().ok(),
                    (_, Some(code)) if code == "*" => Some(Geo::Default),
                    (_, code) => format!("country-{}", code?).parse().ok(),
                }
            });
            Branch {
                geo,
                weight: policy.weight,
                values: part.values.clone(),
                ..Branch::default()
            }
        });
    let properties = Steering::new(branches.collect()).onto(&Properties::default());
    let values: Values = parts
        .iter()
        .flat_map(|part| part.values.iter().cloned())
        .collect();
    let mut set = RecordSet {
        set_id: None,
        token: None,
        values,
        properties,
        ..parts[0].clone()
    };
    let expected = to_wire(&set, zone).unwrap_or_default();
    let is_stored = |part: &Set| {
        let part = sets::from_wire(part, zone);
        parts.iter().any(|stored| {
            RecordSet {
                token: None,
                ..stored.clone()
            } == part
        })
    };
    let is_intact = expected.len() == parts.len() && expected.iter().all(is_stored);
    if !is_intact {
        // Somebody has changed a part. This equals no wanted set, so all parts are written anew.
        set.properties = Properties::default().with(Steering::PROPERTY, "edited");
    }
    if !is_intact || parts.iter().any(|part| part.token.is_some()) {
        let stored: Vec<_> = parts
            .iter()
            .map(|part| as_stored(part, zone))
            .collect::<Result<_>>()?;
        set.token = Some(stored.concat().join("\0").into());
    }
    Ok(set)
}
