//! The parameters of SVCB and HTTPS records (RFC 9460).

use std::collections::BTreeMap;
use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};

use data_encoding::BASE64;

use super::field::{read_string, read_u16};
use super::text;

/// Indexed by key number.
const KEYS: [&str; 7] = [
    "mandatory",
    "alpn",
    "no-default-alpn",
    "port",
    "ipv4hint",
    "ech",
    "ipv6hint",
];
/// Written as `key7`, which servers older than the name also read.
const DOHPATH: u16 = 7;

/// Parameters by key, each in wire form.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SvcParams(BTreeMap<u16, Vec<u8>>);

impl SvcParams {
    pub(super) fn parse(words: &[&str]) -> Result<Self, String> {
        let mut params = BTreeMap::new();
        for word in words {
            let (name, value) = word.split_once('=').unwrap_or((word, ""));
            let shown = crate::excerpt(name);
            let key = key_number(name)
                .ok_or_else(|| format!("{shown:?} is not one of {}, keyN", KEYS.join(", ")))?;
            let wire = encode(key, text::bytes_of(value)?)
                .ok_or_else(|| format!("{shown} has a bad value"))?;
            if params.insert(key, wire).is_some() {
                return Err(format!("{shown} is given twice"));
            }
        }
        let mut mandatory = params.get(&0).map_or(&[][..], Vec::as_slice);
        match std::iter::from_fn(|| read_u16(&mut mandatory))
            .find(|key| *key == 0 || !params.contains_key(key))
        {
            Some(key) => Err(format!("mandatory cannot list {}", key_name(key))),
            None => Ok(Self(params)),
        }
    }

    pub(super) fn from_wire(mut wire: &[u8]) -> Option<Self> {
        let mut params = BTreeMap::new();
        while !wire.is_empty() {
            let key = read_u16(&mut wire)?;
            let length = read_u16(&mut wire)?;
            let value = wire.split_off(..usize::from(length))?;
            if params
                .last_key_value()
                .is_some_and(|(last, _)| *last >= key)
                || !is_well_formed(key, value)
            {
                return None;
            }
            params.insert(key, value.to_vec());
        }
        Some(Self(params))
    }

    /// Whether there are none, as in the alias form.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn write_wire(&self, out: &mut Vec<u8>) {
        for (key, value) in &self.0 {
            out.extend_from_slice(&key.to_be_bytes());
            out.extend_from_slice(&(value.len() as u16).to_be_bytes());
            out.extend_from_slice(value);
        }
    }
}

fn key_number(name: &str) -> Option<u16> {
    let name = name.to_ascii_lowercase();
    let named = (0..)
        .zip(KEYS)
        .chain([(DOHPATH, "dohpath")])
        .find(|(_, key)| *key == name);
    named.map(|(number, _)| number).or_else(|| {
        name.strip_prefix("key")?
            .parse()
            .ok()
            .filter(|key| *key >= DOHPATH)
    })
}

fn key_name(key: u16) -> String {
    KEYS.get(usize::from(key))
        .map_or_else(|| format!("key{key}"), ToString::to_string)
}

fn encode(key: u16, value: Vec<u8>) -> Option<Vec<u8>> {
    let text = String::from_utf8_lossy(&value);
    let each =
        |item: fn(&str) -> Option<Vec<u8>>| text.split(',').map(item).collect::<Option<Vec<_>>>();
    Some(match key {
        0 => {
            let mut keys = each(|name| Some(key_number(name)?.to_be_bytes().to_vec()))?;
            keys.sort();
            keys.dedup();
            keys.concat()
        }
        1 => each(|id| {
            let length = u8::try_from(id.len())
                .ok()
                .filter(|_| is_protocol_id(id.as_bytes()))?;
            Some([&[length], id.as_bytes()].concat())
        })?
        .concat(),
        2 => value.is_empty().then(Vec::new)?,
        3 => text.parse::<u16>().ok()?.to_be_bytes().to_vec(),
        4 => each(|address| Some(address.parse::<Ipv4Addr>().ok()?.octets().to_vec()))?.concat(),
        5 => BASE64
            .decode(&value)
            .ok()
            .filter(|config| !config.is_empty())?,
        6 => each(|address| Some(address.parse::<Ipv6Addr>().ok()?.octets().to_vec()))?.concat(),
        _ => value,
    })
}

fn is_protocol_id(id: &[u8]) -> bool {
    !id.is_empty()
        && id
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-./_".contains(byte))
}

/// Whether the text form can show all of `wire`.
fn is_well_formed(key: u16, mut wire: &[u8]) -> bool {
    match key {
        0 => matches!(wire.as_chunks::<2>(), (keys, []) if keys.is_sorted_by(|a, b| a < b)),
        1 => std::iter::from_fn(|| (!wire.is_empty()).then(|| read_string(&mut wire)))
            .all(|id| id.is_some_and(is_protocol_id)),
        3 => wire.len() == 2,
        4 => wire.len().is_multiple_of(4),
        6 => wire.len().is_multiple_of(16),
        _ => true,
    }
}

/// The items of a known key's value; `None` for a key whose value is free text.
fn decode(key: u16, mut wire: &[u8]) -> Option<Vec<String>> {
    Some(match key {
        0 => std::iter::from_fn(|| read_u16(&mut wire))
            .map(key_name)
            .collect(),
        1 => std::iter::from_fn(|| read_string(&mut wire))
            .map(|id| id.escape_ascii().to_string())
            .collect(),
        3 => vec![read_u16(&mut wire)?.to_string()],
        4 => wire
            .as_chunks::<4>()
            .0
            .iter()
            .map(|octets| Ipv4Addr::from(*octets).to_string())
            .collect(),
        5 => vec![format!("\"{}\"", BASE64.encode(wire))],
        6 => wire
            .as_chunks::<16>()
            .0
            .iter()
            .map(|octets| Ipv6Addr::from(*octets).to_string())
            .collect(),
        _ => return None,
    })
}

impl fmt::Display for SvcParams {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, (key, wire)) in self.0.iter().enumerate() {
            write!(
                f,
                "{}{}",
                if position == 0 { "" } else { " " },
                key_name(*key)
            )?;
            match decode(*key, wire) {
                Some(items) => write!(f, "={}", items.join(","))?,
                None if wire.is_empty() => {}
                None => f
                    .write_str("=")
                    .and_then(|()| text::write_quoted(wire, f))?,
            }
        }
        Ok(())
    }
}
