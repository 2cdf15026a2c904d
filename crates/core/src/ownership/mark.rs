//! Our own ownership marks. They live in users' zones, so this format must be readable forever.
//!
//! ```text
//! <hash of writer and name>._zw.<zone> TXT "zw1 owner=east zone=<hash> name=www.example.com types=A,AAAA
//!                                           kind=Ingress ns=<hash> object=<hash>"
//! ```
//! Values are percent-encoded. Readers skip keys that they do not know, and ignore other versions.

use std::collections::BTreeSet;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Holder;
use crate::{Name, Rdata, RecordSet, RecordType, SetKey, Txt, ZoneId, short_hash};

/// The label under which all marks of a zone live.
pub const MARK_LABEL: &str = "_zw";
const VERSION: &str = "zw1 ";
const HASH_LENGTH: usize = 20;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'*').remove(b'/');

/// Whoever writes marks: an owner id and, under `run`, one DNSZone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Writer {
    pub owner: Arc<str>,
    /// A hash of the DNSZone's namespace and name, since marks are public; empty without one.
    pub zone: Arc<str>,
}

impl Writer {
    pub fn new(owner: &str, zone: Option<&ZoneId>) -> Self {
        Self { owner: owner.into(), zone: zone.map_or_else(Arc::default, |id| short_hash([&*id.0], 10).into()) }
    }

    /// Whether `text` is this writer's owner id, or its `owner/namespace/zone`.
    pub fn answers_to(&self, text: &str) -> bool {
        text.strip_prefix(&*self.owner).is_some_and(|rest| {
            rest.is_empty() || rest.strip_prefix('/').is_some_and(|zone| short_hash([zone], 10) == *self.zone)
        })
    }

    /// Where this writer keeps its note on `topic`; `None` if the zone's name leaves no room.
    pub fn note_name(&self, topic: &str, home: &Name) -> Option<Name> {
        home.child(&format!("{}.{MARK_LABEL}", self.label(topic))).ok()
    }

    fn label(&self, topic: &str) -> String {
        short_hash([&*self.owner, &*self.zone, topic], HASH_LENGTH)
    }

    fn note(&self, rest: &str) -> Rdata {
        let zone = if self.zone.is_empty() { String::new() } else { format!(" zone={}", self.zone) };
        Rdata::Txt(Txt::new(format!("{VERSION}owner={}{zone} {rest}", escape(&self.owner))))
    }
}

/// One writer's proof that it owns some sets of one name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    pub writer: Writer,
    pub name: Name,
    pub keys: BTreeSet<SetKey>,
    pub holder: Option<Holder>,
}

impl Mark {
    pub fn value(&self) -> Rdata {
        let key_text = |key: &SetKey| match &key.set_id {
            Some(id) => format!("{}:{}", key.rtype, escape(id)),
            None => key.rtype.to_string(),
        };
        let mut text =
            format!("name={} types={}", self.name, self.keys.iter().map(key_text).collect::<Vec<_>>().join(","));
        if let Some(Holder::Hashed { kind, namespace, object }) = &self.holder {
            text += &format!(" kind={} ns={namespace} object={object}", escape(kind));
        }
        self.writer.note(&text)
    }

    /// Reads the mark in `set`. One that is not at the name that its content gives is no mark.
    pub fn read(set: &RecordSet) -> Option<Self> {
        let note = Note::read(set)?;
        let name = Name::from_stored(note.get("name")?);
        let key = |text: &str| {
            let (rtype, id) = text.split_once(':').map_or((text, None), |(rtype, id)| (rtype, Some(id)));
            SetKey { rtype: RecordType::from_stored(rtype), set_id: id.map(|id| unescape(id).into()) }
        };
        let holder = || {
            let (namespace, object) = (note.get("ns")?.to_owned(), note.get("object")?.to_owned());
            Some(Holder::Hashed { kind: unescape(note.get("kind")?), namespace, object })
        };
        let keys = note.get("types")?.split_terminator(',').map(key).collect();
        Some(Self { writer: note.writer_at(set, name.as_str())?, name, keys, holder: holder() })
    }
}

/// Remembers, while the brake is on, how many names we owned when it engaged.
///
/// Without it, names created meanwhile would water the percentage down and release the deletes at the next start.
pub struct BrakeMark;

impl BrakeMark {
    /// No name holds a colon.
    pub const TOPIC: &str = ":brake";

    pub fn value(writer: &Writer, owned: usize) -> Rdata {
        writer.note(&format!("brake={owned}"))
    }

    pub fn read(set: &RecordSet) -> Option<usize> {
        Note::read(set)?.get("brake")?.parse().ok()
    }
}

struct Note(String);

impl Note {
    fn read(set: &RecordSet) -> Option<Self> {
        let is_placed = set.rtype == RecordType::Txt && set.name.labels().nth(1) == Some(MARK_LABEL);
        let mut texts = set.values.iter().filter_map(Rdata::txt);
        texts.find(|txt| is_placed && txt.starts_with(VERSION)).map(|txt| Self(txt.content()))
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.0.split(' ').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
    }

    fn writer_at(&self, set: &RecordSet, topic: &str) -> Option<Writer> {
        let writer = Writer { owner: unescape(self.get("owner")?).into(), zone: self.get("zone").unwrap_or("").into() };
        (set.name.labels().next() == Some(&writer.label(topic))).then_some(writer)
    }
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

fn unescape(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ObjectRef;
    use crate::fixtures::{INGRESS, name, set};

    fn sample() -> Mark {
        Mark {
            writer: Writer::new("east 1", Some(&ZoneId::of("dns", "example"))),
            name: name("*.example.com"),
            keys: [RecordType::A.into(), SetKey { rtype: RecordType::Aaaa, set_id: Some("a,b".into()) }].into(),
            holder: Some(Holder::hashed(&ObjectRef::new(&INGRESS, "shop", "web"))),
        }
    }

    const STORED: &str = "ralhh6ca7lncg3ucssvn._zw.example.com 300 TXT \"zw1 owner=east%201 zone=to9tgrbh3p \
        name=*.example.com types=A,AAAA:a%2Cb kind=Ingress ns=ica7fuphhbvpk8ng object=9t657gprmr\"";

    #[test]
    fn version_1_is_written_and_read_exactly_so() {
        let mark = sample();
        let at = mark.writer.note_name(mark.name.as_str(), &name("example.com")).unwrap();
        assert_eq!(RecordSet::new(at, RecordType::Txt, 300, [mark.value()]).to_string(), STORED);
        assert_eq!(Mark::read(&set(STORED)), Some(mark));
    }

    #[test]
    fn later_keys_are_skipped_and_later_versions_ignored() {
        assert_eq!(Mark::read(&set(&STORED.replace(" kind=", " weight=3 kind="))), Some(sample()));
        assert_eq!(Mark::read(&set(&STORED.replace("zw1", "zw2"))), None);
    }

    #[test]
    fn a_mark_copied_for_another_name_proves_nothing() {
        assert_eq!(Mark::read(&set(&STORED.replace("name=*", "name=www"))), None);
    }

    #[test]
    fn a_writer_answers_to_its_owner_id_or_its_zone() {
        let writer = sample().writer;
        assert!(writer.answers_to("east 1") && writer.answers_to("east 1/dns/example"));
        assert!(!writer.answers_to("east") && !writer.answers_to("east 12") && !writer.answers_to("east 1/dns/other"));
    }
}
