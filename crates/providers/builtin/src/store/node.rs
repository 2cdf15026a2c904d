//! The records at one name.

use std::sync::Arc;

use zonewright_core::ownership::InlineOwner;
use zonewright_core::{Name, Properties, Rdata, RecordSet, RecordType};

use super::{Client, Steered};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub rtype: RecordType,
    pub ttl: u32,
    pub value: Rdata,
    pub stamp: Option<Arc<InlineOwner>>,
}

impl Record {
    pub fn all<'a>(set: &'a RecordSet, values: &'a [Rdata]) -> impl Iterator<Item = Self> + 'a {
        values.iter().map(|value| Self {
            rtype: set.rtype,
            ttl: set.ttl,
            value: value.clone(),
            stamp: set.stamp.clone(),
        })
    }
}

/// Never empty, and sorted by type. Most names have one record, which then needs no allocation.
#[derive(Clone, Debug)]
pub enum Node {
    One(Record),
    Many(Box<[Record]>),
    /// All records, and how to choose among those of some types.
    Steered(Box<(Vec<Record>, Vec<Steered>)>),
}

impl Node {
    /// `node` with its records of one type replaced; nothing if none is left.
    pub fn with(node: Option<&Self>, rtype: RecordType, set: Option<&RecordSet>) -> Option<Self> {
        let kept = node
            .iter()
            .flat_map(|node| node.records())
            .filter(|record| record.rtype != rtype)
            .cloned();
        let added = set.iter().flat_map(|set| Record::all(set, &set.values));
        let mut records: Vec<_> = kept.chain(added).collect();
        records.sort_by_key(|record| record.rtype);
        let kept = node
            .iter()
            .flat_map(|node| node.steered())
            .filter(|steered| steered.rtype != rtype)
            .cloned();
        let steered: Vec<_> = kept.chain(set.and_then(Steered::of)).collect();
        if !steered.is_empty() {
            return Some(Self::Steered(Box::new((records, steered))));
        }
        if records.len() > 1 {
            Some(Self::Many(records.into()))
        } else {
            records.pop().map(Self::One)
        }
    }

    pub fn records(&self) -> &[Record] {
        match self {
            Self::One(record) => std::slice::from_ref(record),
            Self::Many(records) => records,
            Self::Steered(both) => &both.0,
        }
    }

    fn steered(&self) -> &[Steered] {
        if let Self::Steered(both) = self {
            &both.1
        } else {
            &[]
        }
    }

    pub fn properties(&self, rtype: RecordType) -> Properties {
        let steered = self.steered().iter().find(|steered| steered.rtype == rtype);
        steered
            .map(|steered| steered.properties.clone())
            .unwrap_or_default()
    }

    /// The records of one type that this client gets. One that no place takes gets every address.
    pub fn pick(&self, rtype: RecordType, client: &mut Client<'_>) -> &[Record] {
        let all = self.of(rtype);
        let Some(steered) = self.steered().iter().find(|steered| steered.rtype == rtype) else {
            return all;
        };
        steered
            .pick(client)
            .or_else(|| all.get(..1).filter(|_| rtype.is_singular()))
            .unwrap_or(all)
    }

    /// The records, one slice for each type.
    pub fn groups(&self) -> impl Iterator<Item = &[Record]> {
        self.records().chunk_by(|a, b| a.rtype == b.rtype)
    }

    pub fn of(&self, rtype: RecordType) -> &[Record] {
        self.groups()
            .find(|group| group[0].rtype == rtype)
            .unwrap_or_default()
    }

    pub fn first(&self, rtype: RecordType) -> Option<&Record> {
        self.records().iter().find(|record| record.rtype == rtype)
    }

    pub fn has(&self, rtype: RecordType) -> bool {
        self.first(rtype).is_some()
    }

    pub fn sets<'a>(&'a self, name: &'a Name) -> impl Iterator<Item = RecordSet> + 'a {
        self.groups().map(|group| RecordSet {
            properties: self.properties(group[0].rtype),
            stamp: group[0].stamp.clone(),
            ..RecordSet::new(
                name.clone(),
                group[0].rtype,
                group[0].ttl,
                group.iter().map(|record| record.value.clone()),
            )
        })
    }
}
