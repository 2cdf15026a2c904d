//! TXT is owned by value, since one set holds the SPF record and everybody's proofs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::{Owner, Ownership, OwnershipRecord};
use crate::{Rdata, RecordSet, RecordType, SetKey, Values, short_hash};

/// The TXT set without an identifier.
pub(crate) const PLAIN_TXT: SetKey = SetKey {
    rtype: RecordType::Txt,
    set_id: None,
};

/// The TXT values that a mark owns, each as 80 bits of a hash, so that nobody can make up a value
/// that passes for another.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct OwnTxt(BTreeSet<String>);

fn hash(value: &Rdata) -> String {
    // Providers may split a long value into other strings than they were sent.
    short_hash(
        [value
            .txt()
            .map(|txt| txt.content())
            .unwrap_or_default()
            .as_str()],
        16,
    )
}

impl OwnTxt {
    pub(crate) fn of(values: &[Rdata]) -> Self {
        Self(values.iter().map(hash).collect())
    }

    pub(super) fn parse(list: &str) -> Self {
        Self(list.split_terminator(',').map(str::to_owned).collect())
    }

    pub(crate) fn includes(&self, value: &Rdata) -> bool {
        self.0.contains(&hash(value))
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

impl fmt::Display for OwnTxt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .0
                .iter()
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join(","),
        )
    }
}

impl OwnershipRecord {
    pub(crate) fn own_txt(&self) -> Option<&OwnTxt> {
        self.mark()?.txt.as_ref()
    }
}

impl Ownership {
    /// Leaves only our TXT values among the records, unless somebody owns the whole set.
    pub(super) fn set_txt_apart(&mut self) {
        let is_owned_whole = self
            .ownership_record(&PLAIN_TXT)
            .is_some_and(|record| record.own_txt().is_none());
        let Some(set) = self.record(&PLAIN_TXT).filter(|_| !is_owned_whole) else {
            return;
        };
        let owner_of = |value: &Rdata| {
            let listing = self
                .ownership_records
                .iter()
                .filter(|record| record.own_txt().is_some_and(|txt| txt.includes(value)));
            listing
                .map(|record| record.owner.clone())
                .min()
                .unwrap_or(Owner::Nobody)
        };
        let owned = set
            .values
            .iter()
            .map(|value| (value.clone(), owner_of(value)));
        let others = owned.filter(|(_, owner)| matches!(owner, Owner::Other(_) | Owner::Nobody));
        self.give_up_txt(others.collect());
    }

    /// Where our mark owns the whole TXT set, as released ones do, counts the values that somebody
    /// else `has_added` as nobody's.
    pub fn disown_txt(&mut self, has_added: impl Fn(&Rdata) -> bool) {
        let is_plain = |record: &OwnershipRecord| {
            record.owner == Owner::Ours
                && record.mark().is_some_and(|mark| {
                    mark.txt.is_none()
                        && mark
                            .shares
                            .iter()
                            .all(|share| share.rtype != RecordType::Txt)
                })
        };
        let Some(set) = self
            .record(&PLAIN_TXT)
            .filter(|_| self.ownership_record(&PLAIN_TXT).is_some_and(is_plain))
        else {
            return;
        };
        let added = set.values.iter().filter(|value| has_added(value));
        self.give_up_txt(added.map(|value| (value.clone(), Owner::Nobody)).collect());
    }

    fn give_up_txt(&mut self, others: BTreeMap<Rdata, Owner>) {
        if others.is_empty() {
            return;
        }
        let Some(at) = self.records.iter().position(|set| set.has_key(&PLAIN_TXT)) else {
            return;
        };
        let whole = self.records.remove(at);
        let only = |values: Values| RecordSet {
            values,
            ..whole.clone()
        };
        let own: Values = whole
            .values
            .iter()
            .filter(|value| !others.contains_key(value))
            .cloned()
            .collect();
        if !own.is_empty() {
            self.records.insert(at, only(own));
        }
        self.other_txt.extend(
            others
                .into_iter()
                .map(|(value, owner)| (only(value.into()), owner)),
        );
    }

    /// Counts as ours the TXT values without an owner that we know to have been ours, since their
    /// mark was lost. Returns whether there are any.
    pub fn recall_txt(&mut self, was_ours: impl Fn(&Rdata) -> bool) -> bool {
        let is_recalled = |(set, owner): &mut (RecordSet, Owner)| {
            *owner == Owner::Nobody && was_ours(&set.values[0])
        };
        let recalled: Vec<_> = self
            .other_txt
            .extract_if(.., is_recalled)
            .map(|(set, _)| set)
            .collect();
        for set in &recalled {
            match self.records.iter_mut().find(|own| own.has_key(&PLAIN_TXT)) {
                Some(own) => own.values = own.values.union(&set.values),
                None => self.records.push(set.clone()),
            }
        }
        if !recalled.is_empty() {
            self.recall(vec![PLAIN_TXT]);
        }
        !recalled.is_empty()
    }

    /// Every stored set with its owner. A TXT set comes in one part for each owner.
    pub fn sets(&self) -> Vec<(RecordSet, Owner)> {
        let mut sets: Vec<_> = self
            .records
            .iter()
            .map(|set| (set.clone(), self.owner(&set.key())))
            .collect();
        for (part, owner) in &self.other_txt {
            match sets
                .iter_mut()
                .find(|(set, of)| set.has_key(&PLAIN_TXT) && of == owner)
            {
                Some((set, _)) => set.values = set.values.union(&part.values),
                None => sets.push((part.clone(), owner.clone())),
            }
        }
        sets
    }
}
