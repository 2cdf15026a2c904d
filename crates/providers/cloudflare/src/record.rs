//! Cloudflare's records, which hold one value each, and the sets that they form.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use zonewright_core::{Field, Name, Rdata, RecordSet, RecordType, Txt};

use crate::settings::{AUTOMATIC_TTL, Settings};

/// Marks a set whose records differ in their settings, or have a tag with a comma. No claim has it,
/// so a set of ours is written again.
const UNEVEN: &str = "cloudflare/uneven";

#[derive(Deserialize)]
pub struct Record {
    id: String,
    name: String,
    r#type: String,
    ttl: u32,
    content: Option<String>,
    priority: Option<u16>,
    #[serde(default)]
    data: Value,
    proxied: Option<bool>,
    comment: Option<String>,
    tags: Option<Vec<String>>,
    /// Switches that people set in the dashboard, such as `flatten_cname`.
    settings: Option<Map<String, Value>>,
}

/// The keys of `data`, in the order of the zone-file form. Other types are written as `content`.
fn data_keys(rtype: RecordType) -> &'static [&'static str] {
    match rtype {
        RecordType::Srv => &["priority", "weight", "port", "target"],
        RecordType::Caa => &["flags", "tag", "value"],
        RecordType::Ds => &["key_tag", "algorithm", "digest_type", "digest"],
        RecordType::Dnskey => &["flags", "protocol", "algorithm", "public_key"],
        RecordType::Https | RecordType::Svcb => &["priority", "target", "value"],
        RecordType::Naptr => &[
            "order",
            "preference",
            "flags",
            "service",
            "regex",
            "replacement",
        ],
        RecordType::Sshfp => &["algorithm", "type", "fingerprint"],
        RecordType::Tlsa => &["usage", "selector", "matching_type", "certificate"],
        _ => &[],
    }
}

impl Record {
    /// The id, and after a slash each switch that is on, since a write resets those that it lacks.
    fn word(&self) -> String {
        let switches = self
            .settings
            .iter()
            .flatten()
            .filter(|(_, value)| **value == true);
        switches.fold(self.id.clone(), |word, (switch, _)| {
            format!("{word}/{switch}")
        })
    }

    fn settings(&self) -> Settings {
        Settings::new(
            self.proxied == Some(true),
            self.comment.as_deref(),
            self.tags.iter().flatten().map(String::as_str),
        )
    }

    fn value(&self, rtype: RecordType) -> Rdata {
        let content = self.content.as_deref().unwrap_or_default();
        let word = |key: &&str| match (&self.data[key], rtype, *key) {
            (Value::String(text), RecordType::Caa, "value")
            | (Value::String(text), RecordType::Naptr, "flags" | "service" | "regex") => {
                Txt::new(text).to_string()
            }
            (Value::String(text), ..) => text.clone(),
            (Value::Null, ..) => String::new(),
            (number, ..) => number.to_string(),
        };
        let text = match (data_keys(rtype), self.priority) {
            (keys @ [_, ..], _) if self.data.is_object() => {
                keys.iter().map(word).collect::<Vec<_>>().join(" ")
            }
            (_, Some(priority)) if matches!(rtype, RecordType::Mx | RecordType::Srv) => {
                format!("{priority} {content}")
            }
            _ => content.into(),
        };
        Rdata::from_stored(rtype, &text)
    }
}

/// Gathers records into sets. A set's token has a word of record ids for each value, in the order
/// of the values.
pub fn into_sets(records: impl IntoIterator<Item = Record>) -> Vec<RecordSet> {
    let mut groups: BTreeMap<_, Vec<Record>> = BTreeMap::new();
    for record in records {
        groups
            .entry((
                Name::from_stored(&record.name),
                RecordType::from_stored(&record.r#type),
            ))
            .or_default()
            .push(record);
    }
    let sets = groups.into_iter().filter_map(|((name, rtype), records)| {
        // Two records can hold one value, as a TXT with quotes and one without do.
        let mut ids: BTreeMap<Rdata, Vec<String>> = BTreeMap::new();
        for record in &records {
            ids.entry(record.value(rtype))
                .or_default()
                .push(record.word());
        }
        let token = ids
            .values()
            .map(|ids| ids.join("+"))
            .collect::<Vec<_>>()
            .join(" ");
        let (ttl, settings) = records.first().map(|first| (first.ttl, first.settings()))?;
        let mut properties = settings.properties();
        let is_unlistable = settings.tags.iter().any(|tag| tag.contains(','));
        if is_unlistable
            || records
                .iter()
                .any(|record| record.ttl != ttl || record.settings() != settings)
        {
            properties = properties.with(UNEVEN, "true");
        }
        Some(RecordSet {
            properties,
            token: Some(token.into()),
            ..RecordSet::new(name, rtype, ttl, ids.into_keys())
        })
    });
    sets.collect()
}

/// Each record of a stored set, as its value and its id; `None` unless the set came from
/// Cloudflare.
pub fn ids(set: &RecordSet) -> Option<Vec<(&Rdata, &str)>> {
    let words: Vec<_> = set.token.as_deref()?.split(' ').collect();
    let records = set
        .values
        .iter()
        .zip(&words)
        .flat_map(|(value, word)| word.split('+').map(move |id| (value, id)));
    (words.len() == set.values.len()).then(|| records.collect())
}

/// The id in a word that [`ids`] gave.
pub fn bare_id(word: &str) -> &str {
    word.split('/').next().unwrap_or(word)
}

/// Makes `body` replace the record of this word, and keep its switches.
pub fn overwrite(body: &mut Value, word: &str, is_proxied: bool) {
    body["id"] = bare_id(word).into();
    // Flattening is only for DNS-only records, and the others only for proxied ones.
    for switch in word
        .split('/')
        .skip(1)
        .filter(|switch| (*switch == "flatten_cname") != is_proxied)
    {
        body["settings"][switch] = true.into();
    }
}

/// The request body for one value of a set.
pub fn body(set: &RecordSet, value: &Rdata, settings: &Settings) -> Value {
    let mut body = json!({
        "name": set.name, "type": set.rtype, "ttl": if settings.proxied { AUTOMATIC_TTL } else { set.ttl },
        "proxied": settings.proxied, "tags": settings.tags,
    });
    if !settings.comment.is_empty() {
        body["comment"] = settings.comment.as_str().into();
    }
    match (value, value.fields(), data_keys(set.rtype)) {
        (Rdata::Target(name), ..) => body["content"] = json!(name),
        (_, [priority, host], []) => {
            body["priority"] = field(priority);
            body["content"] = field(host);
        }
        (_, _, []) => body["content"] = json!(value),
        (_, fields, keys) => {
            body["data"] = keys
                .iter()
                .map(|key| (*key).into())
                .zip(fields.iter().map(field))
                .collect::<Map<_, _>>()
                .into();
        }
    }
    body
}

fn field(field: &Field) -> Value {
    match field {
        Field::Name(name) => json!(name),
        Field::Text(bytes) | Field::Tail(bytes) => String::from_utf8_lossy(bytes).into(),
        other => other
            .number()
            .map_or_else(|| other.to_string().into(), Value::from),
    }
}

/// Whether the value survives as JSON text, and reads back as itself.
pub fn can_hold(value: &Rdata) -> bool {
    value.fields().iter().all(|field| match field {
        Field::Text(bytes) | Field::Tail(bytes) => {
            bytes.len() <= 255 && str::from_utf8(bytes).is_ok()
        }
        _ => true,
    })
}
