//! What a mark says of its name beyond who owns it: the facts that decide a delete, and that a
//! restart would forget.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::mark::{key_list, parse_keys};
use super::note::Note;
use crate::{ObjectRef, Rdata, RecordType, SetKey, short_hash};

/// Stands for an object in a mark, which is public.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectHash(String);

impl ObjectHash {
    /// The same for every release, since marks store it.
    pub fn of(object: &ObjectRef) -> Self {
        Self(short_hash(
            [object.kind.id, &object.namespace, &object.name],
            10,
        ))
    }
}

/// Which of a name's values are one object's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OwnValues {
    /// No other object has a part in the name.
    All,
    /// A hash of the type and value of each.
    Hashes(BTreeSet<String>),
}

impl OwnValues {
    pub(crate) fn hash(rtype: RecordType, value: &Rdata) -> String {
        short_hash([rtype.to_string().as_str(), &value.to_string()], 8)
    }

    pub(crate) fn includes(&self, rtype: RecordType, value: &Rdata) -> bool {
        match self {
            Self::All => true,
            Self::Hashes(hashes) => hashes.contains(&Self::hash(rtype, value)),
        }
    }
}

/// The keys of a mark that a delete depends on.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Provenance {
    /// How many objects had a part in the name when it last changed; 0 unless several did.
    pub objects: usize,
    /// The sets that were there before us. `None` if the mark was written without `adopt`, or does
    /// not say.
    pub adopted: Option<BTreeSet<SetKey>>,
    /// Since when each object has had no address, in seconds since 1970.
    pub held: BTreeMap<ObjectHash, u64>,
    /// The values of each hold, where other objects have values too.
    pub kept: BTreeMap<ObjectHash, OwnValues>,
    /// The values that outlive each object with `Retain`.
    pub retained: BTreeMap<ObjectHash, OwnValues>,
}

impl Provenance {
    /// Adds what is known of other sets of the same namespace.
    pub(crate) fn join(&mut self, other: Self) {
        self.objects = self.objects.max(other.objects);
        if let Some(keys) = other.adopted {
            self.adopted.get_or_insert_default().extend(keys);
        }
        self.held.extend(other.held);
        for (own, more) in [
            (&mut self.kept, other.kept),
            (&mut self.retained, other.retained),
        ] {
            for (object, values) in more {
                match (own.get_mut(&object), values) {
                    (Some(OwnValues::Hashes(known)), OwnValues::Hashes(hashes)) => {
                        known.extend(hashes)
                    }
                    (_, values) => drop(own.insert(object, values)),
                }
            }
        }
    }

    pub(super) fn read(note: &Note) -> Self {
        let held = |text: &str| {
            let (object, since) = text.split_once(':')?;
            Some((ObjectHash(object.to_owned()), since.parse().ok()?))
        };
        let own_values = |text: &str| match text.split_once(':') {
            Some((object, hashes)) => (
                ObjectHash(object.to_owned()),
                OwnValues::Hashes(hashes.split(',').map(str::to_owned).collect()),
            ),
            None => (ObjectHash(text.to_owned()), OwnValues::All),
        };
        Self {
            objects: note
                .get("objects")
                .and_then(|count| count.parse().ok())
                .unwrap_or_default(),
            adopted: note.get("adopted").map(parse_keys),
            held: note.all("held").filter_map(held).collect(),
            kept: note.all("keep").map(own_values).collect(),
            retained: note.all("retain").map(own_values).collect(),
        }
    }
}

/// Its keys, each after a space.
impl fmt::Display for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.objects > 0 {
            write!(f, " objects={}", self.objects)?;
        }
        if let Some(keys) = &self.adopted {
            write!(f, " adopted={}", key_list(keys))?;
        }
        for (ObjectHash(object), since) in &self.held {
            write!(f, " held={object}:{since}")?;
        }
        let kept = self.kept.iter().map(|entry| ("keep", entry));
        for (key, (ObjectHash(object), values)) in
            kept.chain(self.retained.iter().map(|entry| ("retain", entry)))
        {
            write!(f, " {key}={object}")?;
            if let OwnValues::Hashes(hashes) = values {
                write!(
                    f,
                    ":{}",
                    hashes
                        .iter()
                        .map(String::as_str)
                        .collect::<Vec<_>>()
                        .join(",")
                )?;
            }
        }
        Ok(())
    }
}
