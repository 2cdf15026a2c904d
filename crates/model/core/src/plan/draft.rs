//! Collects edits to a zone, and turns them into one change per set.
//!
//! A TXT set may hold a record, an ownership value and other people's values at once, so edits name
//! values, and whatever they do not name stays.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::ownership::{InlineOwner, MARK_LABEL};
use crate::{
    Change, ChangeGroup, Name, Properties, Rdata, RecordSet, RecordType, SetKey, Values, ZoneView,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Unmark,
    Mark,
    Record,
}

pub(crate) struct GroupDraft<'a> {
    zone: ZoneView<'a>,
    name: &'a Name,
    edits: BTreeMap<(Name, SetKey), (Stage, Option<RecordSet>)>,
}

impl<'a> GroupDraft<'a> {
    pub fn new(zone: ZoneView<'a>, name: &'a Name) -> Self {
        Self {
            zone,
            name,
            edits: BTreeMap::new(),
        }
    }

    pub fn name(&self) -> &'a Name {
        self.name
    }

    fn current(&self, at: &Name, key: &SetKey) -> Option<&RecordSet> {
        match self.edits.get(&(at.clone(), key.clone())) {
            Some((_, edited)) => edited.as_ref(),
            None => self.zone.mirror.get(at, key),
        }
    }

    fn edit(&mut self, at: &Name, key: &SetKey, stage: Stage, set: Option<RecordSet>) {
        let edit = self
            .edits
            .entry((at.clone(), key.clone()))
            .or_insert((stage, None));
        *edit = (
            edit.0.max(stage),
            set.filter(|set| !set.values.is_empty())
                .map(|set| RecordSet { token: None, ..set }),
        );
    }

    /// Replaces the record `old` by `new`.
    pub fn set_record(&mut self, key: &SetKey, old: Option<&RecordSet>, new: Option<RecordSet>) {
        let current = self.current(self.name, key);
        let others = current
            .map(|set| set.values.without(old.map_or(&[], |old| &old.values)))
            .unwrap_or_default();
        let set = match new {
            Some(new) => Some(RecordSet {
                values: new.values.union(&others),
                ..new
            }),
            None => current.map(|set| RecordSet {
                values: others,
                ..set.clone()
            }),
        };
        self.edit(self.name, key, Stage::Record, set);
    }

    /// Has the whole set be `set`, whatever was drafted for it so far.
    pub fn put_record(&mut self, set: RecordSet) {
        let key = set.key();
        self.edits.remove(&(self.name.clone(), key.clone()));
        let is_stored = self.current(self.name, &key).is_some_and(|stored| {
            (&stored.values, stored.ttl, &stored.properties)
                == (&set.values, set.ttl, &set.properties)
        });
        if !is_stored {
            self.edit(self.name, &key, Stage::Record, Some(set));
        }
    }

    pub fn set_inline_owner(&mut self, key: &SetKey, owner: Option<&Arc<InlineOwner>>) {
        if let Some(set) = self
            .current(self.name, key)
            .filter(|set| set.stamp.as_ref() != owner)
        {
            let owned = RecordSet {
                stamp: owner.cloned(),
                ..set.clone()
            };
            self.edit(self.name, key, Stage::Record, Some(owned));
        }
    }

    pub fn changes_record(&self, key: &SetKey) -> bool {
        self.edits
            .get(&(self.name.clone(), key.clone()))
            .is_some_and(|(stage, _)| *stage == Stage::Record)
    }

    pub fn changes_any_record(&self) -> bool {
        self.edits
            .values()
            .any(|(stage, _)| *stage == Stage::Record)
    }

    /// Adds an ownership value, in place of `old`.
    pub fn put_ownership(
        &mut self,
        at: &Name,
        key: &SetKey,
        old: &[Rdata],
        value: Rdata,
        properties: Properties,
    ) {
        let current = self.current(at, key);
        let values = current
            .map(|set| set.values.without(old))
            .unwrap_or_default()
            .union(&Values::from(value));
        let ttl = current.map_or(self.zone.capabilities.default_ttl, |set| set.ttl);
        let set = RecordSet {
            set_id: key.set_id.clone(),
            values,
            properties,
            ..RecordSet::new(at.clone(), key.rtype, ttl, [])
        };
        self.edit(at, key, Stage::Mark, Some(set));
    }

    pub fn remove_ownership(&mut self, at: &Name, key: &SetKey, values: &[Rdata]) {
        let set = self.current(at, key).map(|set| RecordSet {
            values: set.values.without(values),
            ..set.clone()
        });
        // An old ownership record sits at the name itself, and must leave before a CNAME can come.
        let is_in_the_way = at == self.name
            && self.changes_record(&SetKey {
                rtype: RecordType::Cname,
                ..key.clone()
            });
        self.edit(
            at,
            key,
            if is_in_the_way {
                Stage::Record
            } else {
                Stage::Unmark
            },
            set,
        );
    }

    pub fn finish(self) -> ChangeGroup {
        let mut group = ChangeGroup::new(self.name.clone(), Vec::new());
        for ((at, key), (stage, new)) in self.edits {
            let changes = match stage {
                Stage::Mark => &mut group.mark,
                Stage::Record => &mut group.records,
                Stage::Unmark => &mut group.unmark,
            };
            let change = Change::between(self.zone.mirror.get(&at, &key).cloned(), new);
            changes.reserve_exact(1);
            changes.extend(change);
        }
        group.records.sort_by_key(|change| change.after().is_some());
        // Our own mark says whose an ambiguous ownership record is, so it comes first and goes
        // last.
        let is_our_mark = |change: &Change| change.set().name.labels().nth(1) == Some(MARK_LABEL);
        group.mark.sort_by_key(|change| !is_our_mark(change));
        group.unmark.sort_by_key(is_our_mark);
        group
    }
}
