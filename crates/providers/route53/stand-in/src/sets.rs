//! Resource record sets: how Route 53 stores, lists and changes them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use zonewright_testkit::stand_in::{
    Call, Reply, has_repeats, is_valid_address, is_within, quoted_lengths,
};

use super::{Zone, document, element, failure};

const TYPES: &str = "SOA A TXT NS CNAME MX NAPTR PTR SRV SPF AAAA CAA DS TLSA SSHFP SVCB HTTPS";

/// The name with its labels reversed, the type and the set identifier: the order of a listing.
pub(super) type Key = (String, String, Option<String>);
type Fields = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(
    rename = "ResourceRecordSet",
    rename_all = "PascalCase",
    deny_unknown_fields
)]
pub struct Set {
    pub name: String,
    pub r#type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub set_identifier: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub geo_location: Option<Fields>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failover: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub multi_value_answer: Option<bool>,
    #[serde(rename = "TTL", skip_serializing_if = "Option::is_none")]
    pub ttl: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_records: Option<Records>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alias_target: Option<Fields>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health_check_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cidr_routing_config: Option<Fields>,
    #[serde(skip_serializing_if = "Option::is_none")]
    geo_proximity_location: Option<Proximity>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Records {
    #[serde(rename = "ResourceRecord")]
    all: Vec<Fields>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Proximity {
    #[serde(rename = "AWSRegion", skip_serializing_if = "Option::is_none")]
    region: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    local_zone_group: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    coordinates: Option<Fields>,
    #[serde(default)]
    bias: i8,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Request {
    change_batch: Batch,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Batch {
    changes: Changes,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Changes {
    change: Vec<Change>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Change {
    action: String,
    resource_record_set: Set,
}

/// Lower case, a final dot, and octal escapes for all but letters, digits, `-` and `_`.
fn stored_name(name: &str) -> String {
    let escape = |byte: u8| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'.' | b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    name.trim_end_matches('.')
        .to_lowercase()
        .bytes()
        .map(escape)
        .collect::<String>()
        + "."
}

fn key(name: &str, rtype: &str, identifier: Option<&str>) -> Key {
    let labels = stored_name(name)
        .split_terminator('.')
        .rev()
        .map(|label| format!("{label}."))
        .collect();
    (labels, rtype.into(), identifier.map(Into::into))
}

pub(super) fn of_new_zone(apex: &str) -> BTreeMap<Key, Set> {
    let soa = "ns-1.awsdns-01.org. awsdns-hostmaster.amazon.com. 1 7200 900 1209600 86400";
    [
        Set::new(apex, "NS", 172_800, &["ns-1.awsdns-01.org."]),
        Set::new(apex, "SOA", 900, &[soa]),
    ]
    .map(|set| (set.key(), set))
    .into()
}

impl Set {
    pub fn new(name: &str, rtype: &str, ttl: u32, values: &[&str]) -> Self {
        let all = values
            .iter()
            .map(|value| [("Value".into(), (*value).into())].into())
            .collect();
        let resource_records = Some(Records { all });
        Self {
            name: stored_name(name),
            r#type: rtype.into(),
            ttl: Some(ttl),
            resource_records,
            ..Self::default()
        }
    }

    fn key(&self) -> Key {
        key(&self.name, &self.r#type, self.set_identifier.as_deref())
    }

    fn values(&self) -> Vec<&str> {
        let records = self
            .resource_records
            .iter()
            .flat_map(|records| &records.all);
        records
            .map(|record| record.get("Value").map_or("", String::as_str))
            .collect()
    }

    fn alias(&self, field: &str) -> Option<&str> {
        self.alias_target.as_ref()?.get(field).map(String::as_str)
    }

    pub(super) fn lines(&self) -> Vec<String> {
        let alias = self
            .alias("DNSName")
            .map(|target| format!("ALIAS {target}"));
        let values = self.values().into_iter().map(String::from).chain(alias);
        values
            .map(|value| {
                format!(
                    "{} {} {value}",
                    self.name.trim_end_matches('.'),
                    self.r#type
                )
            })
            .collect()
    }

    fn normalised(mut self) -> Self {
        self.name = stored_name(&self.name);
        if let Some(target) = self
            .alias_target
            .as_mut()
            .and_then(|alias| alias.get_mut("DNSName"))
        {
            *target = stored_name(target);
        }
        if let Some(records) = &mut self.resource_records {
            records.all.sort();
        }
        self
    }

    fn policies(&self) -> [bool; 7] {
        [
            self.weight.is_some(),
            self.region.is_some(),
            self.geo_location.is_some(),
            self.failover.is_some(),
            self.multi_value_answer.is_some(),
            self.cidr_routing_config.is_some(),
            self.geo_proximity_location.is_some(),
        ]
    }

    fn is_well_formed(&self) -> bool {
        let policies = self
            .policies()
            .into_iter()
            .filter(|is_used| *is_used)
            .count();
        let is_alias = ["HostedZoneId", "DNSName", "EvaluateTargetHealth"]
            .iter()
            .all(|field| self.alias(field).is_some());
        policies == usize::from(self.set_identifier.is_some())
            && self
                .set_identifier
                .iter()
                .all(|identifier| (1..=128).contains(&identifier.len()))
            && [self.ttl.is_some(), self.resource_records.is_some()] == [!is_alias; 2]
            && TYPES.split(' ').any(|known| known == self.r#type)
    }
}

impl Zone {
    /// The sets beyond the apex SOA and NS.
    pub fn added_sets(&self) -> impl Iterator<Item = &Set> {
        self.sets
            .values()
            .filter(|set| set.name != self.name || !["SOA", "NS"].contains(&set.r#type.as_str()))
    }

    /// Stores a set unchecked, as somebody else's write.
    pub fn store(&mut self, set: Set) {
        self.sets.insert(set.key(), set.normalised());
    }

    pub(super) fn list(&self, call: &Call, size: usize) -> String {
        let start = call.param("name").map(|name| {
            key(
                name,
                call.param("type").unwrap_or_default(),
                call.param("identifier"),
            )
        });
        let mut rest = self
            .sets
            .range(start.unwrap_or_default()..)
            .map(|(_, set)| set);
        let sets: String = rest
            .by_ref()
            .take(size)
            .map(|set| quick_xml::se::to_string(set).expect("XML"))
            .collect();
        let more = rest.next().map_or(element("IsTruncated", "false"), |next| {
            element("IsTruncated", "true")
                + &element("NextRecordName", &next.name)
                + &element("NextRecordType", &next.r#type)
                + &next
                    .set_identifier
                    .as_ref()
                    .map(|id| element("NextRecordIdentifier", id))
                    .unwrap_or_default()
        });
        format!("<ResourceRecordSets>{sets}</ResourceRecordSets>{more}<MaxItems>{size}</MaxItems>")
    }

    /// The zone after the whole batch.
    pub(super) fn changed(&self, request: Request) -> Result<Self, Reply> {
        let refuse = |why: String| {
            document(
                400,
                "InvalidChangeBatch",
                &format!("<Messages>{}</Messages>", element("Message", &why)),
            )
        };
        let mut zone = self.clone();
        let mut records = 0;
        let mut characters = 0;
        for Change {
            action,
            resource_record_set: set,
        } in request.change_batch.changes.change
        {
            if !set.is_well_formed() {
                let why = "Invalid request: Expected exactly one routing policy with a SetIdentifier, and one of [AliasTarget, all of [TTL, and ResourceRecords]]";
                return Err(failure(400, "InvalidInput", why));
            }
            let weight = if action == "UPSERT" { 2 } else { 1 };
            records += weight * set.values().len().max(1);
            characters += weight * set.values().concat().len();
            zone.change(&action, set.normalised()).map_err(refuse)?;
        }
        if records > 1000 || characters > 32_000 {
            return Err(refuse(
                "Number of records limit of 1000, or RDATA character limit of 32000, exceeded."
                    .into(),
            ));
        }
        if zone.sets.len() - zone.added_sets().count() != 2 {
            return Err(refuse(
                "A HostedZone must contain one SOA and at least one NS record for the zone itself."
                    .into(),
            ));
        }
        let is_local = |set: &&Set| set.alias("HostedZoneId") == Some(&zone.id);
        for set in zone
            .sets
            .values()
            .filter(is_local)
            .filter(|set| !self.sets.contains_key(&set.key()))
        {
            let target = set.alias("DNSName").unwrap_or_default();
            if !zone.at(target).any(|other| other.r#type == set.r#type) {
                return Err(refuse(format!(
                    "Tried to create an alias that targets {target}, type {}, but that target was not found",
                    set.r#type
                )));
            }
        }
        Ok(zone)
    }

    fn at(&self, name: &str) -> impl Iterator<Item = &Set> {
        let start = key(name, "", None);
        self.sets
            .range(start.clone()..)
            .take_while(move |(key, _)| key.0 == start.0)
            .map(|(_, set)| set)
    }

    fn change(&mut self, action: &str, set: Set) -> Result<(), String> {
        let which = format!(
            "resource record set [name='{}', type='{}']",
            set.name, set.r#type
        );
        match (action, self.sets.remove(&set.key())) {
            ("DELETE", None) => Err(format!("Tried to delete {which} but it was not found")),
            ("DELETE", Some(stored)) if stored == set => Ok(()),
            ("DELETE", _) => Err(format!(
                "Tried to delete {which} but the values provided do not match the current values"
            )),
            ("CREATE", Some(_)) => Err(format!("Tried to create {which} but it already exists")),
            ("CREATE" | "UPSERT", _) => {
                self.check(&set)
                    .map_err(|problem| format!("RRSet with DNS name {} {problem}", set.name))?;
                self.store(set);
                Ok(())
            }
            _ => Err(format!("{action} is not an action")),
        }
    }

    fn check(&self, set: &Set) -> Result<(), &'static str> {
        let values = set.values();
        let rtype = set.r#type.as_str();
        // Escapes are octal, so none starts above 3 or holds an 8 or a 9.
        let is_octal = |value: &str| {
            let escapes = value.replace("\\\\", "");
            escapes
                .split('\\')
                .skip(1)
                .all(|rest| match rest.as_bytes() {
                    [b'0'..=b'3', b'0'..=b'7', b'0'..=b'7', ..] => true,
                    other => !other.first().is_some_and(u8::is_ascii_digit),
                })
        };
        let is_valid = |value: &&str| match rtype {
            "TXT" => {
                is_octal(value)
                    && quoted_lengths(value)
                        .is_some_and(|lengths| lengths.iter().all(|n| *n <= 255))
            }
            _ => is_valid_address(rtype, value),
        };
        let (alike, unlike): (Vec<_>, Vec<_>) =
            self.at(&set.name).partition(|other| other.r#type == rtype);
        let rules = [
            (
                is_within(&set.name, &self.name),
                "is not permitted in this zone",
            ),
            (
                values.iter().all(is_valid) && !has_repeats(&values),
                "has an invalid or duplicate Resource Record",
            ),
            (
                values.len() <= 400 && values.iter().all(|value| value.len() <= 4000),
                "is too large",
            ),
            (
                rtype != "CNAME" || values.len() <= 1,
                "has more than one CNAME value",
            ),
            (
                unlike
                    .iter()
                    .all(|other| other.r#type != "CNAME" && rtype != "CNAME"),
                "is not permitted because a conflicting RRSet with the same DNS name already exists",
            ),
            (
                set.multi_value_answer.is_none()
                    || (rtype != "CNAME" && set.alias_target.is_none()),
                "cannot be a multivalue answer",
            ),
            (
                alike.len() < 100,
                "would be the 101st set of its name and type",
            ),
            (
                alike.iter().all(|other| {
                    set.weight.is_none() || other.ttl.zip(set.ttl).is_none_or(|(a, b)| a == b)
                }),
                "cannot be created as weighted sets must contain the same TTL",
            ),
            (
                alike.iter().all(|other| {
                    set.geo_location.is_none() || other.geo_location != set.geo_location
                }),
                "cannot be created as another set has the same location",
            ),
            (
                alike.iter().all(|other| other.policies() == set.policies()),
                "cannot be created as a set with another routing policy exists with the same name and type",
            ),
        ];
        rules
            .into_iter()
            .find(|(holds, _)| !holds)
            .map_or(Ok(()), |(_, problem)| Err(problem))
    }
}
