//! Routing policies, between ExternalDNS's properties and Route 53's fields.

use std::str::FromStr;

use zonewright_core::{Properties, excerpt};

use crate::wire::{Coordinates, GeoLocation, Proximity, Set};

const WEIGHT: &str = "aws/weight";
const REGION: &str = "aws/region";
const FAILOVER: &str = "aws/failover";
const MULTI_VALUE: &str = "aws/multi-value-answer";
const HEALTH_CHECK: &str = "aws/health-check-id";
const CONTINENT: &str = "aws/geolocation-continent-code";
const COUNTRY: &str = "aws/geolocation-country-code";
const SUBDIVISION: &str = "aws/geolocation-subdivision-code";
const NEAR_REGION: &str = "aws/geoproximity-region";
const NEAR_LOCAL_ZONE: &str = "aws/geoproximity-local-zone-group";
const NEAR_COORDINATES: &str = "aws/geoproximity-coordinates";
const BIAS: &str = "aws/geoproximity-bias";

/// A set with only its identifier, policy and health check filled in.
pub fn to_wire(identifier: Option<&str>, properties: &Properties) -> Result<Set, String> {
    let text = |key| properties.get(key).map(|text| text.trim().to_owned());
    let code = |key| text(key).map(|code| code.to_ascii_uppercase());
    let place = GeoLocation {
        continent_code: code(CONTINENT),
        country_code: code(COUNTRY),
        subdivision_code: code(SUBDIVISION),
    };
    let near = Proximity {
        region: text(NEAR_REGION),
        local_zone_group: text(NEAR_LOCAL_ZONE),
        coordinates: text(NEAR_COORDINATES)
            .map(|text| coordinates(&text))
            .transpose()?,
        bias: number(properties, BIAS, -99, 99)?,
    };
    let set = Set {
        set_identifier: identifier.map(String::from),
        weight: number(properties, WEIGHT, 0, 255)?,
        region: text(REGION),
        failover: code(FAILOVER),
        multi_value_answer: text(MULTI_VALUE)
            .filter(|text| text != "false")
            .map(|_| true),
        // A continent already holds its countries.
        geo_location: match place {
            GeoLocation {
                continent_code: Some(code),
                ..
            } => Some(GeoLocation {
                continent_code: Some(code),
                ..Default::default()
            }),
            place => Some(place).filter(|place| *place != GeoLocation::default()),
        },
        geo_proximity_location: (near != Proximity::default()).then(|| Proximity {
            bias: near.bias.or(Some(0)),
            ..near
        }),
        health_check_id: text(HEALTH_CHECK),
        ..Set::default()
    };
    check(&set).map(|()| set)
}

fn check(set: &Set) -> Result<(), String> {
    let policies = [
        set.weight.is_some(),
        set.region.is_some(),
        set.failover.is_some(),
        set.multi_value_answer.is_some(),
        set.geo_location.is_some(),
        set.geo_proximity_location.is_some(),
    ];
    let is_valid = |id: &str| {
        (1..=128).contains(&id.chars().count()) && id.trim() == id && !id.contains(char::is_control)
    };
    let problem = match (
        set.set_identifier.as_deref(),
        policies.iter().filter(|is_set| **is_set).count(),
    ) {
        (None, 1..) => "a Route 53 routing policy needs a set-identifier; add one",
        (Some(_), 0) => {
            "on Route 53 a set-identifier needs a routing policy; add one, such as aws-weight"
        }
        (_, 2..) => "a Route 53 set has one routing policy; remove the others",
        (Some(id), _) if !is_valid(id) => {
            "a set-identifier has 1 to 128 printable characters, with no space at either end"
        }
        _ if !matches!(
            set.failover.as_deref(),
            None | Some("PRIMARY" | "SECONDARY")
        ) =>
        {
            "aws/failover is PRIMARY or SECONDARY"
        }
        _ => return Ok(()),
    };
    Err(problem.into())
}

fn number<T: FromStr + PartialOrd + std::fmt::Display>(
    properties: &Properties,
    key: &str,
    least: T,
    most: T,
) -> Result<Option<T>, String> {
    let parse = |text: &str| {
        let number = text
            .trim()
            .parse()
            .ok()
            .filter(|number| least <= *number && *number <= most);
        number.ok_or_else(|| {
            format!(
                "{key} is {:?}; give a whole number from {least} to {most}",
                excerpt(text)
            )
        })
    };
    properties.get(key).map(parse).transpose()
}

fn coordinates(text: &str) -> Result<Coordinates, String> {
    match text
        .split_once(',')
        .map(|(latitude, longitude)| (degrees(latitude, 90), degrees(longitude, 180)))
    {
        Some((latitude @ Some(_), longitude @ Some(_))) => Ok(Coordinates {
            latitude,
            longitude,
        }),
        _ => Err(format!(
            "{NEAR_COORDINATES} is {:?}; write latitude,longitude in degrees, with at most two \
             decimals",
            excerpt(text)
        )),
    }
}

/// Route 53 takes no exponent, and no more digits before the point than `most` has.
fn degrees(text: &str, most: u8) -> Option<String> {
    let text = text.trim();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, decimals) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let is_plain = (1..=most.to_string().len()).contains(&whole.len())
        && decimals.len() <= 2
        && whole
            .bytes()
            .chain(decimals.bytes())
            .all(|byte| byte.is_ascii_digit());
    (is_plain && unsigned.parse::<f64>().ok()? <= most.into()).then(|| text.to_owned())
}

pub fn from_wire(set: &Set) -> Properties {
    let place = set.geo_location.clone().unwrap_or_default();
    let near = set.geo_proximity_location.clone().unwrap_or_default();
    let properties = [
        (WEIGHT, set.weight.map(|weight| weight.to_string())),
        (REGION, set.region.clone()),
        (FAILOVER, set.failover.clone()),
        (
            MULTI_VALUE,
            (set.multi_value_answer == Some(true)).then(String::new),
        ),
        (HEALTH_CHECK, set.health_check_id.clone()),
        (CONTINENT, place.continent_code),
        (COUNTRY, place.country_code),
        (SUBDIVISION, place.subdivision_code),
        (NEAR_REGION, near.region),
        (NEAR_LOCAL_ZONE, near.local_zone_group),
        (
            NEAR_COORDINATES,
            near.coordinates
                .and_then(|at| Some(format!("{},{}", at.latitude?, at.longitude?))),
        ),
        (
            BIAS,
            near.bias
                .filter(|bias| *bias != 0)
                .map(|bias| bias.to_string()),
        ),
    ];
    properties
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)))
        .collect()
}
