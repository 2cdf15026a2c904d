//! Puts our TXT values beside other people's, and takes only ours away.

use super::resolve::{Entry, Winner, lists};
use super::{Decision, GroupDraft, HOW_TO_ADOPT};
use crate::ownership::{OwnTxt, Owner, Ownership, PLAIN_TXT};
use crate::{Outcome, Rdata, Reason, RecordSet, Values, WantedSet, ZoneView, excerpt};

pub(super) fn is_by_value(zone: ZoneView<'_>, set: &WantedSet) -> bool {
    zone.rules().writes_marks() && set.key() == PLAIN_TXT && set.routing.is_none()
}

/// The mail policy that `value` is. Receivers that find two of one kind follow neither.
pub(super) fn policy(value: &Rdata) -> Option<&'static str> {
    let text = value.txt()?.content();
    let version = text.split([' ', ';']).next()?;
    let known = [("v=spf1", "SPF"), ("v=DMARC1", "DMARC")]
        .into_iter()
        .find(|(tag, _)| version.eq_ignore_ascii_case(tag));
    known.map(|(_, kind)| kind)
}

pub(super) fn are_rivals(one: &Rdata, other: &Rdata) -> bool {
    one != other && policy(one).is_some_and(|kind| policy(other) == Some(kind))
}

pub(super) fn values_of(sets: &[WantedSet]) -> Values {
    sets.iter()
        .filter(|set| set.key() == PLAIN_TXT)
        .flat_map(|set| set.values.iter().cloned())
        .collect()
}

impl Winner {
    fn askers(&self, value: &Rdata, entries: &[Entry<'_>]) -> impl Iterator<Item = usize> {
        self.entries
            .iter()
            .copied()
            .filter(move |at| lists(&entries[*at].sets, &PLAIN_TXT, value))
    }

    pub(super) fn may_adopt(&self, value: &Rdata, entries: &[Entry<'_>]) -> bool {
        self.askers(value, entries).any(|at| entries[at].may_adopt)
    }

    fn fault(&self, value: &Rdata, entries: &mut [Entry<'_>], why: &Outcome) {
        for at in self.askers(value, entries).collect::<Vec<_>>() {
            entries[at].setback.get_or_insert_with(|| why.clone());
        }
    }

    /// Goes on without one TXT value, and without the objects that have no other.
    pub(super) fn refuse(&mut self, value: &Rdata, entries: &mut [Entry<'_>], why: &Outcome) {
        self.fault(value, entries, why);
        self.set.values = self.set.values.without(std::slice::from_ref(value));
        let left = &self.set.values;
        self.entries.retain(|at| {
            left.iter()
                .any(|value| lists(&entries[*at].sets, &PLAIN_TXT, value))
        });
    }
}

/// Takes from a TXT winner the values that are somebody else's already, or that would be a second
/// policy. Returns the values of nobody's that it adopts or replaces.
pub(super) fn admit(
    ownership: &Ownership,
    neighbours: &[WantedSet],
    winner: &mut Winner,
    entries: &mut [Entry<'_>],
) -> Values {
    let stored = ownership
        .record(&PLAIN_TXT)
        .map(|set| set.values.clone())
        .unwrap_or_default();
    let others = ownership
        .other_txt
        .iter()
        .map(|(set, owner)| (set.values[0].clone(), owner.clone()));
    let mut present: Vec<_> = others.collect();
    present.extend(
        values_of(neighbours)
            .iter()
            .map(|value| (value.clone(), Owner::Ours)),
    );
    let mut asked = winner.set.values.to_vec();
    asked.sort_by_cached_key(|value| {
        (
            !stored.contains(value),
            winner
                .askers(value, entries)
                .map(|at| entries[at].desired.created)
                .min(),
        )
    });

    let mut adopted = Vec::new();
    for value in asked {
        let is_in_the_way = |(other, owner): &(Rdata, Owner)| {
            are_rivals(other, &value) || (*other == value && *owner != Owner::Ours)
        };
        if winner.may_adopt(&value, entries) {
            let taken =
                present.extract_if(.., |other| other.1 == Owner::Nobody && is_in_the_way(other));
            adopted.extend(taken.map(|(other, _)| other));
        }
        let Some((other, owner)) = present.iter().find(|other| is_in_the_way(other)) else {
            present.extend(policy(&value).map(|_| (value, Owner::Ours)));
            continue;
        };
        let why = conflict(&value, other, owner);
        // A policy that we have published goes on following its object.
        let is_update = stored
            .iter()
            .any(|old| are_rivals(old, &value) && !winner.set.values.contains(old));
        if stored.contains(&value) || (is_update && *other != value) {
            winner.fault(&value, entries, &why);
        } else {
            winner.refuse(&value, entries, &why);
        }
    }
    adopted.into_iter().collect()
}

fn conflict(value: &Rdata, other: &Rdata, owner: &Owner) -> Outcome {
    let (whose, remedy) = match owner {
        Owner::Ours | Owner::Takeable(_) => (
            "of another object".to_owned(),
            "ask for it in one of the two".to_owned(),
        ),
        Owner::Other(owner) => (
            format!("of owner {owner:?}"),
            "have that owner let go, or take over from it".to_owned(),
        ),
        Owner::Nobody => (
            "that zonewright does not own".to_owned(),
            format!("remove it, or to replace that value alone, {HOW_TO_ADOPT}"),
        ),
    };
    let shown = excerpt(&other.to_string());
    let message = match policy(value).filter(|_| value != other) {
        Some(kind) => {
            format!("a name takes one {kind} value, and there is one {whose} ({shown}); {remedy}")
        }
        None => format!("the name has that TXT value already, as one {whose} ({shown}); {remedy}"),
    };
    Outcome::new(Reason::Conflict, message)
}

/// Drafts the TXT set as all decisions together have it.
pub(super) fn write(
    zone: ZoneView<'_>,
    ownership: &Ownership,
    decisions: &[Decision<'_>],
    draft: &mut GroupDraft<'_>,
) {
    let winners = decisions
        .iter()
        .flat_map(|decision| &decision.winners)
        .map(|winner| &winner.set);
    let wanted: Vec<_> = winners.filter(|set| is_by_value(zone, set)).collect();
    let Some(first) = wanted.first() else { return };
    let stored = zone.mirror.get(draft.name(), &PLAIN_TXT);
    let adopted: Vec<_> = decisions
        .iter()
        .flat_map(|decision| decision.adopted_txt.iter().cloned())
        .collect();
    let mut values = stored
        .map(|set| set.values.without(&adopted))
        .unwrap_or_default();
    for decision in decisions {
        values = values.without(&values_of(&decision.stored));
    }
    for decision in decisions {
        values = values.union(&values_of(&decision.sets_after()));
    }

    // A set has one TTL, and other people's values keep theirs.
    let is_shared = ownership
        .other_txt
        .iter()
        .any(|(set, _)| !adopted.contains(&set.values[0]));
    let (ttl, properties) = match stored.filter(|_| is_shared) {
        Some(stored) => (Some(stored.ttl), stored.properties.clone()),
        None => (
            wanted.iter().filter_map(|set| set.ttl).min(),
            first.properties.clone(),
        ),
    };
    let blank = RecordSet::new(
        draft.name().clone(),
        PLAIN_TXT.rtype,
        ttl.unwrap_or(zone.default_ttl()),
        [],
    );
    draft.put_record(RecordSet {
        values,
        properties,
        ..blank
    });
}

/// The TXT values that the decision's mark must list. Without transactions the mark is written
/// first, so it then lists those that are about to go as well.
pub(super) fn marked(
    zone: ZoneView<'_>,
    decision: &Decision<'_>,
    draft: &GroupDraft<'_>,
) -> Option<OwnTxt> {
    let has_routing = decision
        .after
        .shares
        .iter()
        .any(|share| share.rtype == PLAIN_TXT.rtype);
    if !zone.rules().writes_marks() || has_routing {
        return None;
    }
    let mut values = values_of(&decision.sets_after());
    if !zone.capabilities.atomic && draft.changes_record(&PLAIN_TXT) {
        values = values
            .union(&values_of(&decision.stored))
            .union(&decision.adopted_txt);
    }
    Some(OwnTxt::of(&values))
}
