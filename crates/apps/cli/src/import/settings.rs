//! Spells out what a provider would otherwise decide for itself, so that adopting a record changes
//! nothing.

use std::collections::BTreeMap;

use zonewright_core::{Name, Properties, RecordSet, RecordType};

const ANNOTATION_PREFIX: &str = "external-dns.kubernetes.io/";
/// Route 53 makes an alias of a CNAME into these, unless it is told not to.
const AWS_DOMAINS: [&str; 4] = [
    "amazonaws.com",
    "amazonaws.com.cn",
    "awsglobalaccelerator.com",
    "cloudfront.net",
];

pub type Annotations = BTreeMap<String, String>;

/// The annotations that give a DNSRecord these properties.
pub fn annotations(properties: &Properties) -> Annotations {
    let key = |property: &str| match property.strip_prefix(ANNOTATION_PREFIX) {
        Some(_) => property.to_owned(),
        None => format!("{ANNOTATION_PREFIX}{}", property.replace('/', "-")),
    };
    properties
        .iter()
        .map(|(property, value)| (key(property), value.to_owned()))
        .collect()
}

/// Cloudflare shows only that a record is proxied, and a DNSProvider may proxy all that do not say
/// otherwise.
pub fn mark_unproxied(set: &mut RecordSet) {
    if (set.rtype.is_address() || set.rtype == RecordType::Cname)
        && set.properties.get(Properties::PROXIED).is_none()
    {
        set.properties = set.properties.with(Properties::PROXIED, "false");
    }
}

/// The sets of one name, as a DNSRecord must ask for them. Aliases that one ALIAS cannot stand for
/// stay as they are.
pub fn as_asked(mut sets: Vec<RecordSet>) -> Vec<RecordSet> {
    if let Some(alias) = one_alias(&sets) {
        sets.retain(|set| !set.rtype.is_address());
        sets.push(alias);
    }
    let is_in_aws = |target: &Name| {
        target
            .ancestors()
            .any(|domain| AWS_DOMAINS.contains(&domain))
    };
    for set in sets.iter_mut().filter(|set| set.rtype == RecordType::Cname) {
        if set
            .values
            .iter()
            .filter_map(|value| value.target())
            .any(is_in_aws)
        {
            set.properties = set.properties.with(Properties::ALIAS, "false");
        }
    }
    sets
}

/// Route 53 stores an alias as an A set, an AAAA set or both, with a name for a value.
fn one_alias(sets: &[RecordSet]) -> Option<RecordSet> {
    let addresses: Vec<_> = sets.iter().filter(|set| set.rtype.is_address()).collect();
    let first = addresses
        .first()
        .filter(|set| set.properties.get(Properties::ALIAS).is_some())?;
    let is_alike = |set: &&RecordSet| {
        set.set_id.is_none() && set.values == first.values && set.properties == first.properties
    };
    let types = if addresses.len() == 1 {
        first.rtype.to_string()
    } else {
        "true".to_owned()
    };
    let properties = first.properties.with(Properties::ALIAS, &types);
    addresses.iter().all(is_alike).then(|| RecordSet {
        rtype: RecordType::Alias,
        properties,
        ..(*first).clone()
    })
}
