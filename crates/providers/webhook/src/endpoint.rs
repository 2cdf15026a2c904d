//! The protocol's JSON, read as leniently as Go reads it: keys in any case, and `null` for anything
//! empty.

use std::collections::BTreeMap;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use zonewright_core::{MAX_TTL, Name, Rdata, RecordSet, RecordType, WantedSet};

use zonewright_provider::sets;

/// A JSON object, with its keys in lower case.
#[derive(Deserialize)]
#[serde(from = "Map<String, Value>")]
pub(super) struct Object(Map<String, Value>);

impl From<Map<String, Value>> for Object {
    fn from(map: Map<String, Value>) -> Self {
        Self(
            map.into_iter()
                .map(|(key, value)| (key.to_ascii_lowercase(), value))
                .collect(),
        )
    }
}

impl Object {
    pub fn take<T: DeserializeOwned + Default>(&mut self, key: &str) -> serde_json::Result<T> {
        self.0
            .remove(key)
            .filter(|value| !value.is_null())
            .map_or(Ok(T::default()), serde_json::from_value)
    }
}

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Endpoint {
    dns_name: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    targets: Vec<String>,
    record_type: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    set_identifier: String,
    #[serde(rename = "recordTTL", skip_serializing_if = "is_unset")]
    record_ttl: i64,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    provider_specific: Vec<Property>,
}

#[derive(Clone, Serialize)]
struct Property {
    name: String,
    value: String,
}

fn is_unset(ttl: &i64) -> bool {
    *ttl == 0
}

impl<'de> Deserialize<'de> for Endpoint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_object(Object::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

impl Endpoint {
    fn from_object(mut object: Object) -> serde_json::Result<Self> {
        let property = |mut object: Object| {
            Ok(Property {
                name: object.take("name")?,
                value: object.take("value")?,
            })
        };
        let properties = object
            .take::<Vec<Object>>("providerspecific")?
            .into_iter()
            .map(property);
        Ok(Self {
            dns_name: object.take("dnsname")?,
            targets: object.take("targets")?,
            record_type: object.take("recordtype")?,
            set_identifier: object.take("setidentifier")?,
            record_ttl: object.take("recordttl")?,
            labels: object.take("labels")?,
            provider_specific: properties.collect::<serde_json::Result<_>>()?,
        })
    }

    pub fn wanted(name: &Name, set: &WantedSet) -> Self {
        let property = |(name, value): (&str, &str)| Property {
            name: name.into(),
            value: value.into(),
        };
        Self {
            dns_name: name.as_str().into(),
            targets: set.values.iter().map(target).collect(),
            record_type: set.rtype.to_string(),
            set_identifier: set.set_id.as_deref().unwrap_or_default().into(),
            record_ttl: set.ttl.unwrap_or(0).into(),
            labels: set
                .labels
                .iter()
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
            provider_specific: set.properties.iter().map(property).collect(),
        }
    }

    pub fn new(set: &RecordSet) -> Self {
        let plain = WantedSet::new(set.rtype, Some(set.ttl), set.values.clone());
        Self::wanted(
            &set.name,
            &WantedSet {
                set_id: set.set_id.clone(),
                properties: set.properties.clone(),
                ..plain
            },
        )
    }

    /// A stored set as the provider listed it. Providers find a record again by their own spelling,
    /// labels and ids.
    pub fn listed(set: &RecordSet) -> Self {
        set.token
            .as_deref()
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_else(|| Self::new(set))
    }

    /// With other spellings of its values, if there are any.
    pub fn spelled(self, targets: Option<Vec<String>>) -> Self {
        Self {
            targets: targets.unwrap_or(self.targets),
            ..self
        }
    }

    pub fn is_quoted(&self) -> bool {
        self.targets.iter().any(|target| target.starts_with('"'))
    }

    pub fn name(&self) -> Name {
        Name::parse(&self.dns_name).unwrap_or_else(|_| Name::from_stored(&self.dns_name))
    }

    pub fn to_wanted(&self) -> WantedSet {
        let rtype = RecordType::from_stored(&self.record_type);
        let ttl = u32::try_from(self.record_ttl)
            .ok()
            .filter(|ttl| (1..=MAX_TTL).contains(ttl));
        WantedSet {
            set_id: Some(self.set_identifier.as_str())
                .filter(|id| !id.is_empty())
                .map(Into::into),
            properties: self
                .provider_specific
                .iter()
                .map(|property| (&property.name, &property.value))
                .collect(),
            labels: self.labels.iter().collect(),
            ..WantedSet::new(
                rtype,
                ttl,
                self.targets
                    .iter()
                    .map(|text| Rdata::from_stored(rtype, text))
                    .collect(),
            )
        }
    }

    fn to_stored(&self) -> RecordSet {
        let WantedSet {
            rtype,
            set_id,
            ttl,
            values,
            properties,
            ..
        } = self.to_wanted();
        let token = serde_json::to_string(self).ok().map(Into::into);
        RecordSet {
            name: self.name(),
            rtype,
            set_id,
            ttl: ttl.unwrap_or(0),
            values,
            properties,
            token,
            stamp: None,
        }
    }
}

/// As ExternalDNS's sources spell them: only SRV and NAPTR keep a final dot.
fn target(value: &Rdata) -> String {
    match (value, value.fields()) {
        (Rdata::Target(name), _) => name.to_string(),
        (Rdata::Txt(txt), _) => sets::quoted(txt),
        (_, [preference, zonewright_core::Field::Name(host)]) => format!("{preference} {host}"),
        _ => value.to_string(),
    }
}

/// Some providers list each value as an endpoint of its own.
pub(super) fn stored_sets(mut endpoints: Vec<Endpoint>) -> Vec<RecordSet> {
    endpoints.retain(|endpoint| !endpoint.targets.is_empty());
    let mut joined = BTreeMap::<_, Endpoint>::new();
    for endpoint in endpoints {
        let key = (
            endpoint.name(),
            RecordType::from_stored(&endpoint.record_type),
            endpoint.set_identifier.clone(),
        );
        match joined.get_mut(&key) {
            Some(first) => {
                let known = std::collections::HashSet::<_>::from_iter(first.targets.clone());
                first.targets.extend(
                    endpoint
                        .targets
                        .into_iter()
                        .filter(|target| !known.contains(target)),
                );
            }
            None => {
                joined.insert(key, endpoint);
            }
        }
    }
    joined
        .into_values()
        .map(|endpoint| endpoint.to_stored())
        .collect()
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Changes {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub create: Vec<Endpoint>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub update_old: Vec<Endpoint>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub update_new: Vec<Endpoint>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub delete: Vec<Endpoint>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.create.is_empty() && self.update_new.is_empty() && self.delete.is_empty()
    }
}
