//! A zone as its provider stores it, with who truly wrote each set.

use std::collections::BTreeMap;

use zonewright_core::{Capabilities, Change, ChangeGroup, Name, Rdata, RecordSet, RecordType};
use zonewright_provider::{Error, ErrorKind, Result};

/// An owner id, or [`STRANGER`].
pub type Author = &'static str;
pub const STRANGER: Author = "a stranger";

pub type Value = (RecordType, Rdata);

pub fn values_of(set: &RecordSet) -> impl Iterator<Item = Value> {
    set.values.iter().map(|value| (set.rtype, value.clone()))
}

#[derive(Clone)]
pub struct Stored {
    pub set: RecordSet,
    pub author: Author,
    /// A stranger made it.
    pub is_adopted: bool,
    /// The name that it was written for, which for an ownership record is another than its own.
    pub subject: Name,
}

impl Stored {
    /// Objects ask for no TXT here, so each is an ownership record or a note.
    pub fn is_record(&self) -> bool {
        self.set.rtype != RecordType::Txt
    }

    pub fn is_a_note(&self) -> bool {
        !self.is_record() && self.subject == self.set.name
    }
}

#[derive(Default)]
pub struct Store {
    names: BTreeMap<Name, Vec<Stored>>,
    pub serial: u64,
}

impl Store {
    pub fn all(&self) -> impl Iterator<Item = &Stored> {
        self.names.values().flatten()
    }

    pub fn records(&self) -> impl Iterator<Item = &Stored> {
        self.all().filter(|stored| stored.is_record())
    }

    pub fn at(&self, name: &Name) -> &[Stored] {
        self.names.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn get(&self, name: &Name, rtype: RecordType) -> Option<&Stored> {
        self.at(name)
            .iter()
            .find(|stored| stored.set.rtype == rtype)
    }

    pub fn has(&self, name: &Name, (rtype, value): &Value) -> bool {
        self.get(name, *rtype)
            .is_some_and(|stored| stored.set.values.contains(value))
    }

    pub fn remove(&mut self, name: &Name, rtype: RecordType) {
        self.serial += 1;
        self.names
            .entry(name.clone())
            .or_default()
            .retain(|stored| stored.set.rtype != rtype);
    }

    pub fn put(&mut self, stored: Stored) {
        self.remove(&stored.set.name, stored.set.rtype);
        self.names
            .entry(stored.set.name.clone())
            .or_default()
            .push(stored);
    }

    pub fn put_as_a_stranger(&mut self, set: RecordSet) {
        self.put(Stored {
            subject: set.name.clone(),
            set,
            author: STRANGER,
            is_adopted: false,
        });
    }

    pub fn disown(&mut self, name: &Name, rtype: RecordType) {
        if let Some(stored) = self.get(name, rtype) {
            self.put_as_a_stranger(stored.set.clone());
        }
    }

    /// Whether an ownership record of its author's, in either format, covers the record.
    pub fn is_marked(&self, record: &Stored) -> bool {
        let RecordSet { name, rtype, .. } = &record.set;
        let of_external_dns = format!("{rtype}-{name}").to_lowercase();
        let mut proofs = self
            .all()
            .filter(|proof| proof.subject == *name && proof.author == record.author);
        proofs.any(|proof| {
            proof.set.name.as_str() == of_external_dns
                || marked_types(&proof.set, record.author).contains(rtype)
        })
    }

    /// Makes the changes by a real provider's rules. Returns how many took effect, and the
    /// provider's answer.
    pub fn write(
        &mut self,
        changes: &[(&ChangeGroup, &Change)],
        author: Author,
        capabilities: &Capabilities,
        is_denied: impl Fn(&Name) -> bool,
    ) -> (usize, Result<()>) {
        let mut undo = Vec::new();
        for (done, (group, change)) in changes.iter().enumerate() {
            if let Some(error) = self.objection(change, capabilities, &is_denied) {
                if !capabilities.atomic {
                    return (done, Err(error));
                }
                self.names.extend(undo.into_iter().rev());
                return (0, Err(error));
            }
            undo.extend(
                [&change.set().name, &group.name]
                    .map(|name| (name.clone(), self.at(name).to_vec())),
            );
            self.change(&group.name, change, author);
        }
        (changes.len(), Ok(()))
    }

    fn objection(
        &self,
        change: &Change,
        capabilities: &Capabilities,
        is_denied: impl Fn(&Name) -> bool,
    ) -> Option<Error> {
        let RecordSet { name, rtype, .. } = change.set();
        let mut others = self
            .at(name)
            .iter()
            .map(|stored| stored.set.rtype)
            .filter(|other| other != rtype);
        if is_denied(name) {
            Some(Error::new(
                ErrorKind::Refused,
                format!("the key may not write {name}"),
            ))
        } else if capabilities.compare_and_swap
            && self.get(name, *rtype).map(|stored| &stored.set) != change.before()
        {
            Some(Error::new(ErrorKind::Stale, "not as you saw it"))
        } else if change.after().is_some()
            && others.any(|other| [other, *rtype].contains(&RecordType::Cname))
        {
            Some(Error::new(ErrorKind::Refused, "conflicts with another set"))
        } else {
            None
        }
    }

    fn change(&mut self, subject: &Name, change: &Change, author: Author) {
        let Some(set) = change.after() else {
            return self.remove(&change.set().name, change.set().rtype);
        };
        let old = self.get(&set.name, set.rtype);
        let is_adopted = old.is_some_and(|old| old.is_adopted || old.author == STRANGER);
        // A takeover strikes types from the old owner's mark, which stays that owner's.
        let is_anothers_mark = |old: &&Stored| !marked_types(set, old.author).is_empty();
        let writer = old
            .filter(is_anothers_mark)
            .map_or(author, |old| old.author);
        self.put(Stored {
            set: set.clone(),
            author: writer,
            is_adopted,
            subject: subject.clone(),
        });
        for rtype in marked_types(set, author) {
            if let Some(old) = self.get(subject, rtype).cloned() {
                self.put(Stored {
                    author,
                    is_adopted: old.is_adopted || old.author == STRANGER,
                    ..old
                });
            }
        }
    }
}

/// The types that `set` claims, if it is a mark of `author`.
pub fn marked_types(set: &RecordSet, author: Author) -> Vec<RecordType> {
    let text = set.values[0]
        .txt()
        .map(|txt| txt.content())
        .unwrap_or_default();
    let field = |key| text.split(' ').find_map(|field| field.strip_prefix(key));
    let types = field("types=")
        .filter(|_| field("owner=") == Some(author))
        .unwrap_or_default();
    types
        .split_terminator(',')
        .map(RecordType::from_stored)
        .collect()
}
