//! How records lie in etcd, as CoreDNS reads them and ExternalDNS writes them.
//!
//! `www.example.com` is below `PREFIX/com/example/www`, with one key for each value. A key's
//! `targetstrip` says how many of its last segments are no part of the name. One key may hold a
//! host and a text at once.

use serde_json::{Map, Value};
use zonewright_core::{Name, Rdata, RecordSet, RecordType};

use super::client::Pair;

pub(super) const GROUP: &str = "coredns/group";
/// On a CNAME whose key has text too, which CoreDNS then does not follow. No claim has this, so it
/// is rewritten.
const SHARES_ITS_KEY: &str = "coredns/shares-its-key";
/// What CoreDNS answers with where no TTL is stored.
const DEFAULT_TTL: u32 = 300;

pub(super) fn is_reverse(name: &Name) -> bool {
    name.as_str().ends_with(".in-addr.arpa") || name.as_str().ends_with(".ip6.arpa")
}

pub(super) struct Layout {
    /// Ends with a slash.
    pub prefix: String,
    /// If set, keys of any other owner are passed over.
    pub owner: Option<String>,
}

/// One key's value. Fields that we do not know are kept.
#[derive(Clone, PartialEq)]
pub(super) struct Entry {
    pub name: Name,
    pub fields: Map<String, Value>,
}

impl Layout {
    pub fn path(&self, name: &Name) -> String {
        format!(
            "{}{}",
            self.prefix,
            name.labels().rev().collect::<Vec<_>>().join("/")
        )
    }

    /// `None` for a key that is another owner's, or that CoreDNS could never answer with.
    pub fn entry(&self, pair: &Pair) -> Option<(String, Entry)> {
        let key = std::str::from_utf8(&pair.key).ok()?;
        let fields: Map<String, Value> = serde_json::from_slice(&pair.value).ok()?;
        let fields: Map<_, _> = fields
            .into_iter()
            .map(|(key, value)| (key.to_ascii_lowercase(), value))
            .collect();
        let stripped = fields
            .get("targetstrip")
            .and_then(Value::as_u64)
            .unwrap_or(0)
            .try_into()
            .ok()?;
        let labels: Vec<_> = key
            .strip_prefix(&self.prefix)?
            .rsplit('/')
            .skip(stripped)
            .collect();
        let entry = Entry {
            name: Name::from_stored(&labels.join(".")),
            fields,
        };
        let is_visible = self
            .owner
            .as_deref()
            .is_none_or(|owner| entry.text_of("owner") == Some(owner));
        let is_answered = !labels.is_empty() && entry.name.labels().eq(labels);
        (is_visible && is_answered).then(|| (key.to_owned(), entry))
    }

    /// Stands for a key whose value is no record, so that its name is not taken for free. A CNAME
    /// shares with nothing.
    pub fn unreadable(&self, pair: &Pair) -> Option<RecordSet> {
        if self.owner.is_some() || is_record(&pair.value) {
            return None;
        }
        let key = std::str::from_utf8(&pair.key).ok()?;
        let mut labels: Vec<_> = key.strip_prefix(&self.prefix)?.rsplit('/').collect();
        // Its `targetstrip` is unknown, but the leaves that we and ExternalDNS add can be told by
        // their form.
        if labels[0].len() == 8 && labels[0].bytes().all(|byte| byte.is_ascii_hexdigit()) {
            labels.remove(0);
        }
        let value = Rdata::Opaque(format!("the etcd key {key} is not a record in JSON").into());
        Some(RecordSet::new(
            Name::from_stored(&labels.join(".")),
            RecordType::Cname,
            DEFAULT_TTL,
            [value],
        ))
    }

    /// An entry without values, and its key: the name's own path, or a random one below it.
    pub fn new_entry(&self, name: &Name, at_own_path: bool) -> (String, Entry) {
        let mut entry = Entry {
            name: name.clone(),
            fields: Map::new(),
        };
        entry.set("owner", self.owner.clone());
        if at_own_path {
            return (self.path(name), entry);
        }
        entry.set("targetstrip", Some(1));
        (
            format!("{}/{:08x}", self.path(name), fastrand::u32(..)),
            entry,
        )
    }
}

fn is_record(json: &[u8]) -> bool {
    let is_readable = |(key, value): (&String, &Value)| {
        value.is_string()
            || value.is_null()
            || !["host", "text"]
                .iter()
                .any(|field| key.eq_ignore_ascii_case(field))
    };
    serde_json::from_slice::<Map<String, Value>>(json)
        .is_ok_and(|fields| fields.iter().all(is_readable))
}

/// The field that holds a value of this type.
pub(super) fn field_of(rtype: RecordType) -> &'static str {
    if rtype == RecordType::Txt {
        "text"
    } else {
        "host"
    }
}

impl Entry {
    pub fn text_of(&self, field: &str) -> Option<&str> {
        self.fields
            .get(field)?
            .as_str()
            .filter(|text| !text.is_empty())
    }

    pub fn set(&mut self, field: &str, value: Option<impl Into<Value>>) {
        match value {
            Some(value) => self.fields.insert(field.into(), value.into()),
            None => self.fields.remove(field),
        };
    }

    pub fn is_empty(&self) -> bool {
        self.text_of("host").is_none() && self.text_of("text").is_none()
    }

    fn values(&self) -> impl Iterator<Item = (RecordType, Rdata)> {
        let host = self.text_of("host").map(|host| {
            match host.parse::<std::net::IpAddr>().map(Rdata::from) {
                Ok(address @ Rdata::A(_)) => (RecordType::A, address),
                Ok(address) => (RecordType::Aaaa, address),
                Err(_) if is_reverse(&self.name) => {
                    (RecordType::Ptr, Rdata::from_stored(RecordType::Ptr, host))
                }
                Err(_) => (
                    RecordType::Cname,
                    Rdata::from_stored(RecordType::Cname, host),
                ),
            }
        });
        host.into_iter().chain(
            self.text_of("text")
                .map(|text| (RecordType::Txt, Rdata::from_stored(RecordType::Txt, text))),
        )
    }

    pub fn value(&self, rtype: RecordType) -> Option<Rdata> {
        self.values()
            .find(|(other, _)| *other == rtype)
            .map(|(_, value)| value)
    }

    /// One set for each value.
    pub fn sets(&self) -> impl Iterator<Item = RecordSet> {
        let ttl = self
            .fields
            .get("ttl")
            .and_then(Value::as_u64)
            .and_then(|ttl| ttl.try_into().ok());
        let ttl = ttl.filter(|ttl| *ttl > 0).unwrap_or(DEFAULT_TTL);
        self.values().map(move |(rtype, value)| {
            let group = self.text_of("group").filter(|_| rtype != RecordType::Txt);
            let is_unanswered = rtype == RecordType::Cname && self.text_of("text").is_some();
            let properties = group
                .map(|group| (GROUP, group))
                .into_iter()
                .chain(is_unanswered.then_some((SHARES_ITS_KEY, "true")))
                .collect();
            RecordSet {
                properties,
                ..RecordSet::new(self.name.clone(), rtype, ttl, [value])
            }
        })
    }
}
