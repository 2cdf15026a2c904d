//! A provider may refuse a name for one of its types. While such a name backs off, its other
//! changes go on without the types that it was to gain.

use zonewright_core::{Change, ChangeGroup, Claim, RecordType};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct RefusedTypes {
    types: Vec<RecordType>,
}

impl RefusedTypes {
    /// What to leave out next, after `group` was refused without these. Nothing, if no part of it
    /// can go alone.
    pub fn after(&self, group: &ChangeGroup) -> Self {
        let creations = group
            .records
            .iter()
            .filter(|change| change.before().is_none());
        let (addresses, others): (Vec<_>, Vec<_>) = creations
            .map(|change| change.set().rtype)
            .partition(|rtype| rtype.gives_addresses());
        let removes_an_address = group
            .records
            .iter()
            .any(|change| change.after().is_none() && change.set().rtype.gives_addresses());
        // The old address must answer until the new one takes its place.
        if removes_an_address && !addresses.is_empty() && others.is_empty() {
            return Self::default();
        }
        let suspects = if others.is_empty() { addresses } else { others };
        let is_innocent = |change: &Change| !suspects.contains(&change.set().rtype);
        let is_news = suspects.iter().any(|rtype| !self.types.contains(rtype));
        if is_news && group.records.iter().any(is_innocent) {
            Self {
                types: [&self.types[..], &suspects].concat(),
            }
        } else {
            Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.types.is_empty()
    }

    /// The rest of `claim`, and the types that it loses, if it loses any.
    pub fn take_from(&self, claim: &Claim) -> Option<(Claim, Vec<RecordType>)> {
        let (lost, rest): (Vec<_>, Vec<_>) = claim
            .iter()
            .cloned()
            .partition(|set| self.types.contains(&set.rtype));
        (!lost.is_empty()).then(|| (rest.into(), lost.iter().map(|set| set.rtype).collect()))
    }
}
