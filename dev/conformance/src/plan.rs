//! The least of a planner: the groups that lead from one state to another, in batches.

use std::collections::{BTreeMap, BTreeSet};

use zonewright_core::{Capabilities, Change, ChangeGroup, Name, RecordSet, SetKey};

/// A set at this label is written as the ownership mark of the name above it.
pub const MARK_LABEL: &str = "_mark";

pub type State = BTreeMap<(Name, SetKey), RecordSet>;

pub fn key(set: &RecordSet) -> (Name, SetKey) {
    (set.name.clone(), set.key())
}

pub fn state(sets: impl IntoIterator<Item = RecordSet>) -> State {
    sets.into_iter().map(|set| (key(&set), set)).collect()
}

/// Tokens are the provider's own business, and make no difference.
pub fn changes(from: &State, to: &State) -> Vec<Change> {
    let bare = |set: Option<&RecordSet>| {
        set.map(|set| RecordSet {
            token: None,
            ..set.clone()
        })
    };
    let keys: BTreeSet<_> = from.keys().chain(to.keys()).collect();
    let differing = keys
        .into_iter()
        .filter(|key| bare(from.get(key)) != bare(to.get(key)));
    differing
        .filter_map(|key| Change::between(from.get(key).cloned(), bare(to.get(key))))
        .collect()
}

pub fn groups(mut changes: Vec<Change>) -> Vec<ChangeGroup> {
    changes.sort_by_key(|change| change.after().is_some());
    let mut groups = BTreeMap::new();
    for change in changes {
        let name = &change.set().name;
        let marked = name
            .parent()
            .filter(|_| name.labels().next() == Some(MARK_LABEL));
        let owner = marked.clone().unwrap_or_else(|| name.clone());
        let group = groups
            .entry(owner.clone())
            .or_insert_with(|| ChangeGroup::new(owner, Vec::new()));
        match (marked, change.after()) {
            (None, _) => group.records.push(change),
            (Some(_), Some(_)) => group.mark.push(change),
            (Some(_), None) => group.unmark.push(change),
        }
    }
    groups.into_values().collect()
}

pub fn bytes_of(set: &RecordSet) -> usize {
    set.values
        .iter()
        .map(|value| set.name.as_str().len() + value.wire_len() + Capabilities::CHANGE_OVERHEAD)
        .sum()
}

/// How many of the groups fit in one call; at least one.
pub fn batch_length(groups: &[ChangeGroup], can: &Capabilities) -> usize {
    let mut count = 0;
    let mut bytes = 0;
    let fitting = groups.iter().take_while(|group| {
        for set in group
            .in_order()
            .flat_map(|change| change.before().into_iter().chain(change.after()))
        {
            count += 1;
            bytes += bytes_of(set);
        }
        can.takes_batches() && count <= can.max_changes && bytes <= can.max_bytes
    });
    fitting.count().max(1)
}
