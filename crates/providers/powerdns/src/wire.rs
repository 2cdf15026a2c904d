//! The API's JSON.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use zonewright_core::{Change, Name, Rdata, RecordSet, RecordType};
use zonewright_provider::{Version, Zone};

#[derive(Deserialize)]
pub(super) struct ZoneInfo {
    pub id: String,
    pub name: String,
    pub serial: u32,
    pub kind: String,
    #[serde(default)]
    pub account: String,
    /// Absent from a list of zones. A reply that lacks it is no proof of an unsigned zone.
    pub dnssec: Option<bool>,
    #[serde(default)]
    pub soa_edit_api: String,
    /// Absent from a list of zones. A read that lacks it is no proof of an empty zone.
    pub rrsets: Option<Vec<StoredSet>>,
}

impl ZoneInfo {
    pub fn zone(&self) -> Zone {
        Zone {
            id: self.id.clone(),
            apex: Name::from_stored(&self.name),
            private: false,
        }
    }

    pub fn version(&self) -> Version {
        Version(self.serial.to_string())
    }

    /// Whether every write through the API moves the serial on by at least one.
    pub fn serial_counts_writes(&self) -> bool {
        ["DEFAULT", "INCREASE"]
            .iter()
            .any(|mode| self.soa_edit_api.eq_ignore_ascii_case(mode))
    }

    pub fn is_secondary(&self) -> bool {
        ["Slave", "Secondary", "Consumer"]
            .iter()
            .any(|kind| self.kind.eq_ignore_ascii_case(kind))
    }
}

/// Converted as it is parsed, so that a large zone is never held a second time as text.
#[derive(Deserialize)]
#[serde(from = "IncomingSet")]
pub(super) struct StoredSet {
    pub set: RecordSet,
    /// As the server spelled them.
    pub disabled: Vec<String>,
}

#[derive(Deserialize)]
struct IncomingSet {
    name: String,
    #[serde(rename = "type")]
    rtype: String,
    #[serde(default)]
    ttl: u32,
    records: Vec<Record<'static>>,
}

#[derive(Deserialize, Serialize)]
struct Record<'a> {
    content: Cow<'a, str>,
    #[serde(default)]
    disabled: bool,
}

impl From<IncomingSet> for StoredSet {
    fn from(
        IncomingSet {
            name,
            rtype,
            ttl,
            records,
        }: IncomingSet,
    ) -> Self {
        let rtype = RecordType::from_stored(&rtype);
        let enabled = records.iter().filter(|record| !record.disabled);
        let values = enabled.map(|record| Rdata::from_stored(rtype, &record.content));
        let disabled = records
            .iter()
            .filter(|record| record.disabled)
            .map(|record| record.content.to_string());
        Self {
            set: RecordSet::new(Name::from_stored(&name), rtype, ttl, values),
            disabled: disabled.collect(),
        }
    }
}

#[derive(Serialize)]
pub(super) struct Patch<'a> {
    pub rrsets: Vec<OutgoingSet<'a>>,
}

/// Has no `comments`: lmdb refuses the key, and other back ends keep the comments when it is left
/// out.
#[derive(Serialize)]
pub(super) struct OutgoingSet<'a> {
    name: String,
    #[serde(rename = "type")]
    rtype: RecordType,
    ttl: u32,
    changetype: &'static str,
    records: Vec<Record<'a>>,
}

impl<'a> OutgoingSet<'a> {
    /// A write replaces the whole set, so the disabled records in it have to be sent back.
    pub fn new(change: &Change, disabled: &'a [String]) -> Self {
        let set = change.set();
        let values = change.after().map_or(&[][..], |new| &new.values);
        let enabled = values.iter().map(|value| Record {
            content: content(set.rtype, value).into(),
            disabled: false,
        });
        let kept = disabled
            .iter()
            .filter(|content| !values.contains(&Rdata::from_stored(set.rtype, content)));
        let records: Vec<_> = enabled
            .chain(kept.map(|content| Record {
                content: content.into(),
                disabled: true,
            }))
            .collect();
        let changetype = if records.is_empty() {
            "DELETE"
        } else {
            "REPLACE"
        };
        Self {
            name: set.name.fqdn(),
            rtype: set.rtype,
            ttl: set.ttl,
            changetype,
            records,
        }
    }
}

/// PowerDNS before 5.1 takes a value only in the spelling that it would print itself.
fn content(rtype: RecordType, value: &Rdata) -> String {
    match (rtype, value) {
        (_, Rdata::Aaaa(address)) if address.to_ipv4_mapped().is_some() => {
            let [.., high, low] = address.segments();
            format!("::ffff:{high:x}:{low:x}")
        }
        (RecordType::Soa, _) => value.to_string().replace("\\046", "\\."),
        _ => value.to_string(),
    }
}
