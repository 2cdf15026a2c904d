//! Ownership in a zone that lives in this process. Nobody else reads such a zone, so a set carries
//! its owner, and all sets of one object share that note. A mark would double the zone's size.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::OwnTxt;
use super::{Holder, Mark, Provenance, Writer};
use crate::{Interner, RecordSet};

/// A mark without the name and the types, which the sets that carry it give.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct InlineOwner {
    writer: Writer,
    holder: Option<Holder>,
    txt: Option<OwnTxt>,
    provenance: Provenance,
}

impl InlineOwner {
    /// `None` for a mark with shares, since several writers may have a share in one set.
    pub(crate) fn of(mark: &Mark) -> Option<Arc<Self>> {
        static IN_USE: Interner<InlineOwner> = Interner::new();
        let owner = Self {
            writer: mark.writer.clone(),
            holder: mark.holder.clone(),
            txt: mark.txt.clone(),
            provenance: mark.provenance.clone(),
        };
        mark.shares.is_empty().then(|| IN_USE.share(owner))
    }

    /// The marks that the inline owners of one name's sets stand for, each with one of its sets.
    pub(crate) fn marks(sets: &[RecordSet]) -> impl Iterator<Item = (&RecordSet, Mark)> {
        let mut marks = BTreeMap::new();
        for (set, owner) in sets
            .iter()
            .filter_map(|set| Some((set, set.stamp.as_deref()?)))
        {
            let (_, mark) = marks
                .entry(owner)
                .or_insert_with(|| (set, owner.blank_mark(set)));
            mark.keys.insert(set.key());
        }
        marks.into_values()
    }

    fn blank_mark(&self, set: &RecordSet) -> Mark {
        let blank = Mark::new(self.writer.clone(), set.name.clone());
        Mark {
            holder: self.holder.clone(),
            txt: self.txt.clone(),
            provenance: self.provenance.clone(),
            ..blank
        }
    }
}
