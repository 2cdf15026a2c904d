//! The TXT values that a writer keeps under `_zw`: `zw1`, then `key=value` pairs with
//! percent-encoded values.
//!
//! They live in users' zones, so this must be readable forever. Readers skip keys that they do not
//! know, and ignore other versions.

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::name::MAX_NAME;
use crate::{Brake, Name, Rdata, RecordSet, RecordType, Txt, ZoneId, short_hash};

/// The label under which all marks of a zone live.
pub const MARK_LABEL: &str = "_zw";
const VERSION: &str = "zw1 ";
const HASH_LENGTH: usize = 20;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'*')
    .remove(b'/');

/// Whoever writes marks: an owner id and, under `run`, one DNSZone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Writer {
    /// The installation's owner id.
    pub owner: Arc<str>,
    /// A hash of the DNSZone's namespace and name, since marks are public; empty without one.
    pub zone: Arc<str>,
}

impl Writer {
    /// `zone` is the DNSZone's id, which `external-dns` mode does not have.
    pub fn new(owner: &str, zone: Option<&ZoneId>) -> Self {
        Self {
            owner: owner.into(),
            zone: zone.map_or_else(Arc::default, |id| short_hash([&*id.0], 10).into()),
        }
    }

    /// Whether `text` is this writer's owner id, or its `owner/namespace/zone`.
    pub fn answers_to(&self, text: &str) -> bool {
        text.strip_prefix(&*self.owner).is_some_and(|rest| {
            rest.is_empty()
                || rest
                    .strip_prefix('/')
                    .is_some_and(|zone| short_hash([zone], 10) == *self.zone)
        })
    }

    /// The writers that `text`, as [`Self::answers_to`] takes it, most likely means beside this
    /// one.
    pub(crate) fn likely_named_by(&self, text: &str) -> Vec<Self> {
        let mut writers = vec![
            Self::new(text, None),
            Self {
                owner: text.into(),
                zone: self.zone.clone(),
            },
        ];
        if let Some((at, _)) = text.rmatch_indices('/').nth(1) {
            writers.push(Self::new(&text[..at], Some(&ZoneId(text[at + 1..].into()))));
        }
        writers
    }

    /// The installation that wrote `set`, if that is a note of this writer.
    pub fn installation_in(&self, set: &RecordSet) -> Option<Arc<str>> {
        let note = Note::read(set)?;
        note.installation().filter(|_| {
            note.writer_at(set, note.get("name").unwrap_or(HeartbeatRecord::TOPIC))
                .as_ref()
                == Some(self)
        })
    }

    /// Where this writer keeps its note on `topic`; `None` if the zone's name leaves no room.
    pub fn note_name(&self, topic: &str, home: &Name) -> Option<Name> {
        home.child(&format!("{}.{MARK_LABEL}", self.label(topic)))
            .ok()
    }

    pub(crate) fn has_room_in(home: &Name) -> bool {
        !home.is_wildcard()
            && HASH_LENGTH + 1 + MARK_LABEL.len() + 1 + home.as_str().len() <= MAX_NAME
    }

    fn label(&self, topic: &str) -> String {
        short_hash([&*self.owner, &*self.zone, topic], HASH_LENGTH)
    }

    pub(super) fn note(&self, rest: &str) -> Rdata {
        let zone = if self.zone.is_empty() {
            String::new()
        } else {
            format!(" zone={}", self.zone)
        };
        Rdata::Txt(Txt::new(format!(
            "{VERSION}owner={}{zone} {rest}",
            escape(&self.owner)
        )))
    }
}

/// Stands in the zone while the brake is on, so that it stays on after a restart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BrakeMark {
    /// How many record sets we owned when it engaged.
    pub owned: usize,
    /// The setting that it engaged under.
    pub limit: Brake,
    /// New each time that it engages, and part of the digest, so that an approval works once.
    pub salt: String,
}

impl BrakeMark {
    /// For [`Writer::note_name`]. No name holds a colon, so no mark has this topic.
    pub const TOPIC: &str = ":brake";

    /// The TXT value to store.
    pub fn value(&self, writer: &Writer) -> Rdata {
        writer.note(&format!(
            "brake={} limit={} salt={}",
            self.owned,
            escape(&self.limit.to_string()),
            self.salt
        ))
    }

    /// Reads the note in `set`, if it is `writer`'s.
    pub fn read(set: &RecordSet, writer: &Writer) -> Option<Self> {
        let note = Note::read(set)?;
        let owned = note.get("brake")?.parse().ok()?;
        let limit = note
            .get("limit")
            .and_then(|limit| unescape(limit).parse().ok())
            .unwrap_or_default();
        let salt = note.get("salt").unwrap_or_default().to_owned();
        (note.writer_at(set, Self::TOPIC)? == *writer).then_some(Self { owned, limit, salt })
    }
}

pub(super) struct Note(String);

impl Note {
    pub fn read(set: &RecordSet) -> Option<Self> {
        let is_placed =
            set.rtype == RecordType::Txt && set.name.labels().nth(1) == Some(MARK_LABEL);
        let mut texts = set.values.iter().filter_map(Rdata::txt);
        texts
            .find(|txt| is_placed && txt.starts_with(VERSION))
            .map(|txt| Self(txt.content()))
    }

    /// The marks for further namespaces.
    pub fn further(&self) -> impl Iterator<Item = Self> {
        self.all("also")
            .map(|fields| Self(fields.replace('|', " ")))
    }

    pub fn get<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        self.all(key).next()
    }

    pub fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        self.0
            .split(' ')
            .filter_map(move |pair| pair.strip_prefix(key)?.strip_prefix('='))
    }

    pub fn installation(&self) -> Option<Arc<str>> {
        self.get("installation").map(|id| unescape(id).into())
    }

    pub fn writer_at(&self, set: &RecordSet, topic: &str) -> Option<Writer> {
        let writer = Writer {
            owner: unescape(self.get("owner")?).into(),
            zone: self.get("zone").unwrap_or("").into(),
        };
        (set.name.labels().next() == Some(&writer.label(topic))).then_some(writer)
    }
}

pub(crate) fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

pub(crate) fn unescape(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Changes each time that its writer shows that it is alive. It holds no time of day, so no clock
/// needs to be right.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HeartbeatRecord {
    /// Differs from that of the record before.
    pub number: u64,
    /// How long peers should wait for the next. Without an expiry, the record only shows another
    /// installation with our owner id that we exist.
    pub expiry: Option<Duration>,
    /// Tells apart installations that were given one owner id.
    pub installation: Option<Arc<str>>,
}

impl HeartbeatRecord {
    /// For [`Writer::note_name`].
    pub const TOPIC: &str = ":heartbeat";

    /// The TXT value to store.
    pub fn value(&self, writer: &Writer) -> Rdata {
        let expiry = self
            .expiry
            .map(|expiry| format!(" expiry-ms={}", expiry.as_millis()))
            .unwrap_or_default();
        writer.note(&format!(
            "beat={}{expiry}{}",
            self.number,
            installation_field(self.installation.as_deref())
        ))
    }

    /// Reads the heartbeat in `set`, whichever writer's it is.
    pub fn read(set: &RecordSet) -> Option<Self> {
        let note = Note::read(set)?;
        let expiry = note
            .get("expiry-ms")
            .and_then(|millis| millis.parse::<u32>().ok());
        let expiry = expiry.map(|millis| Duration::from_millis(millis.into()));
        Some(Self {
            number: note.get("beat")?.parse().ok()?,
            expiry,
            installation: note.installation(),
        })
    }
}

pub(super) fn installation_field(installation: Option<&str>) -> String {
    installation
        .map(|id| format!(" installation={}", escape(id)))
        .unwrap_or_default()
}
