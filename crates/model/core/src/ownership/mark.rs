//! Our own ownership marks. They live in users' zones, so this format must be readable forever.
//!
//! ```text
//! <hash of writer and name>._zw.<zone> TXT "zw1 owner=east zone=<hash> name=www.example.com types=A,AAAA
//!                                           kind=Ingress ns=<hash> object=<hash>"
//! ```
//! Each further namespace that has sets at the name adds an `also=`, with its own fields joined by
//! `|`. TXT values that are owned one by one are listed in `txt=`, and not among the `types`.
//! A set with routing adds a `share=` for each of our shares, and a chosen owner id adds
//! `installation=`. [`Provenance`] has further keys.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::note::{Note, installation_field};
use super::{Holder, Provenance, Writer, escape, unescape};
use super::{OwnTxt, PLAIN_TXT, Party};
use crate::Values;
use crate::routing::Share;
use crate::{Name, Rdata, RecordSet, RecordType, SetKey};

/// One writer owns some sets of one name for one namespace. All its marks on a name are stored
/// together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    /// The owner of the sets.
    pub writer: Writer,
    /// The name that is owned, and not the one that the mark is stored at.
    pub name: Name,
    /// The sets that are owned.
    pub keys: BTreeSet<SetKey>,
    /// Which values of the TXT set are owned, unless the whole set is.
    pub txt: Option<OwnTxt>,
    /// The object that the name stays with.
    pub holder: Option<Holder>,
    /// The writer's parts of the sets that have routing, sorted.
    pub shares: Vec<Share>,
    /// Tells apart installations that were given one owner id.
    pub installation: Option<Arc<str>>,
    /// What must outlast a restart to decide a delete.
    pub provenance: Provenance,
}

pub(super) fn key_list(keys: &BTreeSet<SetKey>) -> String {
    let text = |key: &SetKey| match &key.set_id {
        Some(id) => format!("{}:{}", key.rtype, escape(id)),
        None => key.rtype.to_string(),
    };
    keys.iter().map(text).collect::<Vec<_>>().join(",")
}

pub(super) fn parse_keys(list: &str) -> BTreeSet<SetKey> {
    let key = |text: &str| {
        let (rtype, id) = text
            .split_once(':')
            .map_or((text, None), |(rtype, id)| (rtype, Some(id)));
        SetKey {
            rtype: RecordType::from_stored(rtype),
            set_id: id.map(|id| unescape(id).into()),
        }
    };
    list.split_terminator(',').map(key).collect()
}

impl Mark {
    /// A mark that says nothing yet.
    pub fn new(writer: Writer, name: Name) -> Self {
        Self {
            writer,
            name,
            keys: BTreeSet::new(),
            txt: None,
            holder: None,
            shares: Vec::new(),
            installation: None,
            provenance: Provenance::default(),
        }
    }

    /// Beside ExternalDNS's ownership records, a mark may own nothing and only note the start of a
    /// hold.
    pub(crate) fn is_empty(&self) -> bool {
        self.keys.is_empty() && self.provenance.held.is_empty()
    }

    /// The TXT value to store, if this is its writer's only mark on the name.
    pub fn value(&self) -> Rdata {
        self.value_with(&[])
    }

    /// The TXT value that holds this mark, and its writer's `further` ones on the name.
    pub fn value_with(&self, further: &[Self]) -> Rdata {
        let mut text = format!("name={} {}", self.name, self.fields());
        text.extend(
            further
                .iter()
                .map(|mark| format!(" also={}", mark.fields().replace(' ', "|"))),
        );
        self.writer
            .note(&(text + &installation_field(self.installation.as_deref())))
    }

    fn fields(&self) -> String {
        // A release that cannot read `txt=` must not take the whole set for its own.
        let whole = self
            .keys
            .iter()
            .filter(|key| self.txt.is_none() || **key != PLAIN_TXT);
        let mut text = format!("types={}", key_list(&whole.cloned().collect()));
        text.extend(self.txt.iter().map(|txt| format!(" txt={txt}")));
        if let Some(Holder::Hashed {
            kind,
            namespace,
            object,
        }) = &self.holder
        {
            text += &format!(" kind={} ns={namespace} object={object}", escape(kind));
        }
        text.extend(self.shares.iter().map(|share| format!(" share={share}")));
        text + &self.provenance.to_string()
    }

    pub(crate) fn party(&self) -> Option<Party> {
        self.holder.as_ref().map(Holder::party)
    }

    /// The values of `set` that the mark covers.
    pub fn values_in(&self, set: &RecordSet) -> Values {
        match &self.txt {
            _ if !self.keys.contains(&set.key()) => Values::default(),
            Some(txt) if set.has_key(&PLAIN_TXT) => set
                .values
                .iter()
                .filter(|value| txt.includes(value))
                .cloned()
                .collect(),
            _ => set.values.clone(),
        }
    }

    /// Whether its writer lets others add to the set.
    pub fn shares(&self, key: &SetKey) -> bool {
        key.set_id.is_none()
            && self
                .shares
                .iter()
                .any(|share| share.rtype == key.rtype && share.is_shared)
    }

    /// Reads the first mark in `set`. One that is not at the name that its content gives is no
    /// mark.
    pub fn read(set: &RecordSet) -> Option<Self> {
        Self::first_in(set, &Note::read(set)?)
    }

    /// Reads every mark in `set`.
    pub fn read_all(set: &RecordSet) -> Vec<Self> {
        let Some((first, note)) =
            Note::read(set).and_then(|note| Some((Self::first_in(set, &note)?, note)))
        else {
            return Vec::new();
        };
        let further: Vec<_> = note
            .further()
            .filter_map(|fields| first.clone().with_fields(&fields))
            .collect();
        [first].into_iter().chain(further).collect()
    }

    fn first_in(set: &RecordSet, note: &Note) -> Option<Self> {
        let name = Name::from_stored(note.get("name")?);
        let blank = Self::new(note.writer_at(set, name.as_str())?, name);
        Self {
            installation: note.installation(),
            ..blank
        }
        .with_fields(note)
    }

    fn with_fields(self, note: &Note) -> Option<Self> {
        let holder = || {
            let namespace = note.get("ns")?.to_owned();
            let object = note.get("object")?.to_owned();
            Some(Holder::Hashed {
                kind: unescape(note.get("kind")?),
                namespace,
                object,
            })
        };
        let txt = note.get("txt").map(OwnTxt::parse);
        let mut keys = parse_keys(note.get("types")?);
        keys.extend(txt.as_ref().map(|_| PLAIN_TXT));
        Some(Self {
            keys,
            txt,
            holder: holder(),
            shares: note.all("share").filter_map(Share::parse).collect(),
            provenance: Provenance::read(note),
            ..self
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{INGRESS, name, set};
    use crate::{ObjectRef, ZoneId};

    fn sample() -> Mark {
        Mark {
            writer: Writer::new("east 1", Some(&ZoneId::of("dns", "example"))),
            name: name("*.example.com"),
            txt: None,
            keys: [
                RecordType::A.into(),
                SetKey {
                    rtype: RecordType::Aaaa,
                    set_id: Some("a,b".into()),
                },
            ]
            .into(),
            holder: Some(Holder::hashed(&ObjectRef::new(&INGRESS, "shop", "web"))),
            shares: Vec::new(),
            installation: None,
            provenance: Provenance::default(),
        }
    }

    const STORED: &str = "ralhh6ca7lncg3ucssvn._zw.example.com 300 TXT \"zw1 owner=east%201 \
                          zone=to9tgrbh3p name=*.example.com types=A,AAAA:a%2Cb kind=Ingress \
                          ns=ica7fuphhbvpk8ng object=9t657gprmr\"";

    #[test]
    fn version_1_is_written_and_read_exactly_so() {
        let mark = sample();
        let at = mark
            .writer
            .note_name(mark.name.as_str(), &name("example.com"))
            .unwrap();
        assert_eq!(
            RecordSet::new(at, RecordType::Txt, 300, [mark.value()]).to_string(),
            STORED
        );
        assert_eq!(Mark::read(&set(STORED)), Some(mark));
    }

    #[test]
    fn shares_are_written_and_read_exactly_so() {
        let share = "type:AAAA;ttl:60;values:2001:db8::1,2001:db8::2;geo:continent-EU;priority:1;\
                     weight:80;watch:tcp%3A443;down:2001:db8::2";
        let stored = set(&STORED.replace(
            "9t657gprmr",
            &format!("9t657gprmr share={share} installation=x1"),
        ));
        let mark = Mark::read(&stored).unwrap();
        assert_eq!(
            (mark.shares[0].branch.weight, mark.shares[0].down.len()),
            (Some(80), 1)
        );
        assert_eq!(
            mark.value().txt().unwrap().content(),
            stored.values[0].txt().unwrap().content()
        );
    }

    #[test]
    fn provenance_is_written_and_read_exactly_so() {
        let keys = "objects=2 adopted=A held=0123456789:1798761600 keep=0123456789:0a1b2c3d \
                    retain=0123456789 retain=abcdefghij:0a1b2c3d,4e5f6g7h";
        let stored = set(&STORED.replace("9t657gprmr", &format!("9t657gprmr {keys}")));
        let mark = Mark::read(&stored).unwrap();
        let Provenance {
            objects,
            adopted,
            held,
            retained,
            ..
        } = mark.provenance.clone();
        assert_eq!(
            (objects, adopted, retained.len()),
            (2, Some([RecordType::A.into()].into()), 2)
        );
        assert_eq!(held.into_values().collect::<Vec<_>>(), [1_798_761_600]);
        assert_eq!(
            mark.value().txt().unwrap().content(),
            stored.values[0].txt().unwrap().content()
        );
    }

    #[test]
    fn later_keys_are_skipped_and_later_versions_ignored() {
        assert_eq!(
            Mark::read(&set(&STORED.replace(" kind=", " weight=3 kind="))),
            Some(sample())
        );
        assert_eq!(Mark::read(&set(&STORED.replace("zw1", "zw2"))), None);
    }

    #[test]
    fn a_mark_copied_for_another_name_proves_nothing() {
        assert_eq!(
            Mark::read(&set(&STORED.replace("name=*", "name=www"))),
            None
        );
    }

    #[test]
    fn a_zone_of_up_to_228_bytes_has_room_for_marks() {
        for (last, has_room) in [(36, true), (37, false)] {
            let home = name(
                &[63, 63, 63, last]
                    .map(|length| "x".repeat(length))
                    .join("."),
            );
            assert_eq!(
                (
                    Writer::has_room_in(&home),
                    sample().writer.note_name("", &home).is_some()
                ),
                (has_room, has_room)
            );
        }
    }

    #[test]
    fn a_writer_answers_to_its_owner_id_or_its_zone() {
        let writer = sample().writer;
        assert!(writer.answers_to("east 1") && writer.answers_to("east 1/dns/example"));
        assert!(
            !writer.answers_to("east")
                && !writer.answers_to("east 12")
                && !writer.answers_to("east 1/dns/other")
        );
    }
}
