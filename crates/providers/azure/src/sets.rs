//! Record sets, between our form and Azure's.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use zonewright_core::{Field, Name, Properties, Rdata, RecordSet, RecordType, Txt, WantedSet};
use zonewright_provider::Zone;

/// A set's metadata, as `key=value,key=value`.
const TAGS: &str = "azure/tags";

/// A type's property in public zones and in private ones, and the keys of a record in the order of
/// its zone-file form.
fn layout(rtype: RecordType) -> (&'static str, &'static str, &'static [&'static str]) {
    match rtype {
        RecordType::A => ("ARecords", "aRecords", &["ipv4Address"]),
        RecordType::Aaaa => ("AAAARecords", "aaaaRecords", &["ipv6Address"]),
        RecordType::Cname => ("CNAMERecord", "cnameRecord", &["cname"]),
        RecordType::Txt => ("TXTRecords", "txtRecords", &["value"]),
        RecordType::Mx => ("MXRecords", "mxRecords", &["preference", "exchange"]),
        RecordType::Srv => (
            "SRVRecords",
            "srvRecords",
            &["priority", "weight", "port", "target"],
        ),
        RecordType::Ptr => ("PTRRecords", "ptrRecords", &["ptrdname"]),
        RecordType::Ns => ("NSRecords", "", &["nsdname"]),
        RecordType::Caa => ("caaRecords", "", &["flags", "tag", "value"]),
        RecordType::Soa => {
            let keys = &[
                "host",
                "email",
                "serialNumber",
                "refreshTime",
                "retryTime",
                "expireTime",
                "minimumTTL",
            ];
            ("SOARecord", "soaRecord", keys)
        }
        _ => ("", "", &[]),
    }
}

/// The two services differ in the case of their keys.
fn member<'a>(object: &'a Value, key: &str) -> &'a Value {
    let found = object.as_object().and_then(|members| {
        members
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(key))
    });
    found.map_or(&Value::Null, |(_, value)| value)
}

/// The token of a stored set is its etag.
pub fn read(resource: &Value, zone: &Zone) -> RecordSet {
    let text = |key| resource[key].as_str().unwrap_or_default();
    let name = if text("name") == "@" {
        zone.apex.clone()
    } else {
        Name::from_stored(&format!("{}.{}", text("name"), zone.apex))
    };
    let rtype = RecordType::from_stored(text("type").rsplit('/').next().unwrap_or_default());
    let properties = &resource["properties"];
    let (property, _, keys) = layout(rtype);
    let records = match member(properties, property) {
        Value::Array(records) => records.as_slice(),
        Value::Null => &[],
        one => std::slice::from_ref(one),
    };
    let alias = properties["targetResource"]["id"]
        .as_str()
        .map(|id| Rdata::Opaque(format!("an alias of {id}").into()));
    // Without a value, the set would pass for one that answers nothing.
    let is_unreadable = keys.is_empty() || !properties.is_object();
    let unreadable =
        is_unreadable.then(|| Rdata::Opaque("records that zonewright cannot read".into()));
    let values = records
        .iter()
        .map(|record| read_value(rtype, keys, record))
        .chain(alias)
        .chain(unreadable);
    let ttl = member(properties, "ttl")
        .as_u64()
        .and_then(|ttl| ttl.try_into().ok())
        .unwrap_or_default();
    let metadata = properties["metadata"].as_object().into_iter().flatten();
    RecordSet {
        properties: tag_properties(
            &metadata
                .filter_map(|(key, value)| Some((key.clone(), value.as_str()?)))
                .collect(),
        ),
        token: Some(text("etag").into()),
        ..RecordSet::new(name, rtype, ttl, values)
    }
}

fn read_value(rtype: RecordType, keys: &[&str], record: &Value) -> Rdata {
    if let Some(strings) = record["value"].as_array() {
        return Rdata::Txt(Txt::from_strings(strings.iter().filter_map(Value::as_str)));
    }
    let word = |key: &&str| match member(record, key) {
        Value::String(text) if *key == "value" => Txt::new(text).to_string().replace("\" \"", ""),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    Rdata::from_stored(rtype, &keys.iter().map(word).collect::<Vec<_>>().join(" "))
}

/// The body that stores the set, or why there is none.
pub fn body(set: &RecordSet, zone: &Zone) -> Result<Value, String> {
    let (property, records) = records(set.rtype, &set.values, zone)?;
    let ttl = if zone.private { "ttl" } else { "TTL" };
    Ok(
        json!({"properties": {ttl: set.ttl, property: records, "metadata": tags(&set.properties, zone).unwrap_or_default()}}),
    )
}

fn records(
    rtype: RecordType,
    values: &[Rdata],
    zone: &Zone,
) -> Result<(&'static str, Value), String> {
    let (public, private, keys) = layout(rtype);
    let property = if zone.private { private } else { public };
    if property.is_empty() {
        return Err(format!(
            "{} zones in Azure hold no {rtype} records",
            if zone.private { "private" } else { "public" }
        ));
    }
    let text = |bytes: &[u8]| {
        str::from_utf8(bytes)
            .map(Value::from)
            .map_err(|_| "Azure takes only UTF-8 text, in strings of up to 255 bytes".to_owned())
    };
    let field = |field: &Field| match field {
        Field::Name(name) => Ok(json!(name)),
        Field::Tail(bytes) => text(bytes),
        other => Ok(other
            .number()
            .map_or_else(|| other.to_string().into(), Value::from)),
    };
    let record = |value: &Rdata| {
        let parts = match value {
            Rdata::Txt(txt) => vec![txt.strings().map(text).collect::<Result<_, _>>()?],
            Rdata::Fields(fields) => fields.iter().map(field).collect::<Result<_, _>>()?,
            Rdata::Target(name) => vec![json!(name)],
            address => vec![json!(address)],
        };
        Ok(Value::Object(
            keys.iter()
                .map(|key| (*key).into())
                .zip(parts)
                .collect::<Map<_, _>>(),
        ))
    };
    let mut records = values
        .iter()
        .map(record)
        .collect::<Result<Vec<_>, String>>()?;
    Ok((
        property,
        if rtype.is_singular() {
            records.pop().into()
        } else {
            records.into()
        },
    ))
}

fn tags<'a>(properties: &'a Properties, zone: &Zone) -> Result<BTreeMap<String, &'a str>, String> {
    let pairs = properties
        .get(TAGS)
        .unwrap_or_default()
        .split(',')
        .filter(|pair| !pair.trim().is_empty());
    // Azure accepts a key with a space or a colon, and then drops it.
    let is_kept = |key: &str| {
        !key.is_empty()
            && key
                .chars()
                .all(|c| c.is_alphanumeric() || "-_.".contains(c))
    };
    let parse = |pair: &'a str| match pair
        .split_once('=')
        .map(|(key, value)| (key.trim(), value.trim()))
    {
        // Private zones are not known to keep the case of a key.
        Some((key, value)) if is_kept(key) => Ok((
            if zone.private {
                key.to_lowercase()
            } else {
                key.into()
            },
            value,
        )),
        _ => Err(format!(
            "{TAGS} holds {:?}; write key=value,key=value, with keys of letters, digits, '-', '_' \
             and '.'",
            zonewright_core::excerpt(pair)
        )),
    };
    pairs.map(parse).collect()
}

fn tag_properties(tags: &BTreeMap<String, &str>) -> Properties {
    let pairs: Vec<_> = tags
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    (!pairs.is_empty())
        .then(|| (TAGS, pairs.join(",")))
        .into_iter()
        .collect()
}

pub fn adjust(set: &WantedSet, zone: &Zone) -> Result<WantedSet, String> {
    records(set.rtype, &set.values, zone)?;
    Ok(WantedSet {
        properties: tag_properties(&tags(&set.properties, zone)?),
        ..set.clone()
    })
}
