//! The records at one name.

use zonewright_core::{Name, Rdata, RecordSet, RecordType};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub rtype: RecordType,
    pub ttl: u32,
    pub value: Rdata,
}

/// Never empty, and sorted by type. Most names have one record, which then needs no allocation.
#[derive(Clone, Debug)]
pub enum Node {
    One(Record),
    Many(Box<[Record]>),
}

impl Node {
    /// `node` with its records of one type replaced; nothing if none is left.
    pub fn with(node: Option<&Self>, rtype: RecordType, set: Option<&RecordSet>) -> Option<Self> {
        let kept = node.iter().flat_map(|node| node.records()).filter(|record| record.rtype != rtype).cloned();
        let added = set
            .iter()
            .flat_map(|set| set.values.iter().map(|value| Record { rtype, ttl: set.ttl, value: value.clone() }));
        let mut records: Vec<_> = kept.chain(added).collect();
        records.sort_by_key(|record| record.rtype);
        if records.len() > 1 { Some(Self::Many(records.into())) } else { records.pop().map(Self::One) }
    }

    pub fn records(&self) -> &[Record] {
        match self {
            Self::One(record) => std::slice::from_ref(record),
            Self::Many(records) => records,
        }
    }

    /// The records, one slice for each type.
    pub fn groups(&self) -> impl Iterator<Item = &[Record]> {
        self.records().chunk_by(|a, b| a.rtype == b.rtype)
    }

    pub fn of(&self, rtype: RecordType) -> &[Record] {
        self.groups().find(|group| group[0].rtype == rtype).unwrap_or_default()
    }

    pub fn first(&self, rtype: RecordType) -> Option<&Record> {
        self.records().iter().find(|record| record.rtype == rtype)
    }

    pub fn has(&self, rtype: RecordType) -> bool {
        self.first(rtype).is_some()
    }

    pub fn sets<'a>(&'a self, name: &'a Name) -> impl Iterator<Item = RecordSet> + 'a {
        self.groups().map(|group| {
            RecordSet::new(name.clone(), group[0].rtype, group[0].ttl, group.iter().map(|record| record.value.clone()))
        })
    }
}
