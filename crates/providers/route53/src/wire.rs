//! Route 53's XML documents. Fields are in the order of its schema.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use zonewright_provider::{Error, ErrorKind, Result};

const NAMESPACE: &str = "https://route53.amazonaws.com/doc/2013-04-01/";

/// Declares a document part whose optional fields are left out when absent.
macro_rules! part {
    ($(#[$attribute:meta])* $name:ident { $($(#[$rename:meta])* $field:ident: $type:ty),* $(,)? }) => {
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "PascalCase")]
        $(#[$attribute])*
        pub struct $name {
            $($(#[$rename])* #[serde(skip_serializing_if = "Option::is_none")] pub $field: Option<$type>,)*
        }
    };
}

part!(Set {
    name: String,
    r#type: String,
    set_identifier: String,
    weight: u8,
    region: String,
    geo_location: GeoLocation,
    failover: String,
    multi_value_answer: bool,
    #[serde(rename = "TTL")]
    ttl: u32,
    resource_records: Records,
    alias_target: Alias,
    health_check_id: String,
    traffic_policy_instance_id: String,
    cidr_routing_config: Cidr,
    geo_proximity_location: Proximity,
});
part!(GeoLocation {
    continent_code: String,
    country_code: String,
    subdivision_code: String
});
part!(Cidr {
    collection_id: String,
    location_name: String
});
part!(Coordinates {
    latitude: String,
    longitude: String
});
part!(Proximity {
    #[serde(rename = "AWSRegion")]
    region: String,
    local_zone_group: String,
    coordinates: Coordinates,
    bias: i8,
});
part!(Alias {
    hosted_zone_id: String,
    #[serde(rename = "DNSName")]
    dns_name: String,
    evaluate_target_health: bool,
});
part!(Vpc {
    #[serde(rename = "VPCRegion")]
    region: String,
    #[serde(rename = "VPCId")]
    id: String,
});
part!(ZoneConfig {
    comment: String,
    private_zone: bool
});
part!(ZoneRequest {
    name: String,
    #[serde(rename = "VPC")]
    vpc: Vpc,
    caller_reference: String,
    hosted_zone_config: ZoneConfig,
});

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Records {
    #[serde(rename = "ResourceRecord", default)]
    pub all: Vec<Record>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Record {
    pub value: String,
}

/// The children of a list element in a reply, whatever they are called.
#[derive(Deserialize)]
pub struct List<T> {
    #[serde(rename = "$value", default = "Vec::new")]
    pub all: Vec<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct SetPage {
    pub resource_record_sets: List<Set>,
    pub is_truncated: bool,
    pub next_record_name: Option<String>,
    pub next_record_type: Option<String>,
    pub next_record_identifier: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Changed {
    pub change_info: ChangeInfo,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ChangeInfo {
    pub id: String,
    pub status: String,
}

pub fn element(name: &str, part: &impl Serialize) -> Result<String> {
    quick_xml::se::to_string_with_root(name, part).map_err(|error| {
        Error::new(
            ErrorKind::Refused,
            format!("the request cannot be written as XML: {error}"),
        )
    })
}

/// Makes a request of its root element.
pub fn document(root: &str) -> String {
    let (open, rest) = root.split_once('>').unwrap_or_default();
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{open} xmlns=\"{NAMESPACE}\">{rest}")
}

pub fn parse<T: DeserializeOwned>(xml: &[u8]) -> Result<T> {
    quick_xml::de::from_reader(xml).map_err(|_| {
        Error::new(
            ErrorKind::Unavailable,
            "AWS did not answer with the XML expected",
        )
    })
}

/// The id without its `/hostedzone/` or `/change/`.
pub fn bare_id(id: &str) -> &str {
    id.rsplit('/').next().unwrap_or(id)
}
