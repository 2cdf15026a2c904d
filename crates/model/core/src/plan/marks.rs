//! Brings the ownership records of a name in line with the sets that we will own.

use std::collections::BTreeSet;

use super::draft::GroupDraft;
use super::resolve::{Entry, Winner};
use super::{OwnedAfter, PlanInput};
use crate::ownership::{Form, Holder, InlineOwner, Mark, Owner, OwnershipRecord, Provenance};
use crate::{ObjectRef, Properties, RecordType, SetKey, ZoneView};

/// Whom the sets are published for.
pub(crate) struct Authors<'a> {
    pub winners: &'a [Winner],
    pub entries: &'a [Entry<'a>],
    pub provenance: Provenance,
}

impl Authors<'_> {
    pub fn of(&self, winner: &Winner) -> impl Iterator<Item = &ObjectRef> {
        let entries = winner.entries.iter().map(|at| &self.entries[*at]);
        entries
            .filter(|entry| !entry.is_unasked())
            .map(|entry| entry.object())
    }

    fn all(&self) -> impl Iterator<Item = &ObjectRef> {
        self.winners.iter().flat_map(|winner| self.of(winner))
    }
}

/// `may_tidy` allows removing our ownership records that no longer prove anything.
pub(super) fn settle(
    zone: ZoneView<'_>,
    input: &PlanInput<'_>,
    after: &OwnedAfter,
    authors: &Authors<'_>,
    draft: &mut GroupDraft<'_>,
    may_tidy: bool,
) {
    let our_mark = input
        .ownership
        .our_ownership_records()
        .find(|record| matches!(record.form, Form::Mark(_)));
    let mut marked: BTreeSet<SetKey> = our_mark
        .iter()
        .flat_map(|record| record.covers.iter().cloned())
        .collect();
    // A key that another writer has won in a race goes in any case.
    marked.retain(|key| {
        after.owned.contains(key) || (!may_tidy && input.ownership.owner(key) == Owner::Ours)
    });
    zone.rules()
        .registry()
        .write(zone, input, after, authors, &mut marked, draft);
    // Without transactions the mark goes first, so it must cover the sets that are about to go as
    // well.
    if !zone.capabilities.atomic && !marked.is_empty() {
        let was_marked = our_mark.into_iter().flat_map(|record| &record.covers);
        marked.extend(was_marked.filter(|key| draft.changes_record(key)).cloned());
    }
    let stored = our_mark.and_then(OwnershipRecord::mark);
    let mut provenance = authors.provenance.clone();
    if let Some(adopted) = &mut provenance.adopted {
        adopted.retain(|key| marked.contains(key));
    }
    let mut mark = Mark {
        writer: zone.config.writer.clone(),
        name: input.name.clone(),
        holder: holder(input, stored, authors).filter(|_| !marked.is_empty()),
        keys: marked,
        shares: after.shares.clone(),
        installation: zone.rules().installation().cloned(),
        provenance,
    };
    // A TSIG key may be refused under `_zw`. A mark that only notes a hold is therefore never sent
    // with records, which would be refused too.
    if stored.is_none()
        && mark.keys.is_empty()
        && (draft.changes_any_record() || !input.may_note_holds)
    {
        mark.provenance = Provenance::default();
    }
    if let Some(stored) = stored.filter(|stored| says_enough(stored, &mark, draft)) {
        mark = stored.clone();
    }
    write_mark(zone, our_mark, &mark, draft);

    for record in input
        .ownership
        .ownership_records
        .iter()
        .filter(|record| record.removable)
    {
        let is_spent = match (&record.owner, &record.form) {
            (Owner::Takeable(_), Form::Mark(theirs)) => {
                // Without transactions, a takeover may have stopped between our mark and theirs.
                let is_marked = |key: &SetKey| {
                    after.owned.contains(key) && stored.is_some_and(|ours| ours.keys.contains(key))
                };
                let stays = |key: &SetKey| !after.taken.contains(key) && !is_marked(key);
                let keys = theirs
                    .keys
                    .iter()
                    .filter(|key| stays(key))
                    .cloned()
                    .collect();
                let shares = theirs
                    .shares
                    .iter()
                    .filter(|share| stays(&share.rtype.into()))
                    .cloned()
                    .collect();
                let mut rest = Mark {
                    keys,
                    shares,
                    ..Mark::clone(theirs)
                };
                if rest.keys.is_empty() && !(after.taken.is_empty() && theirs.keys.is_empty()) {
                    rest.provenance = Provenance::default();
                }
                write_mark(zone, Some(record), &rest, draft);
                false
            }
            (Owner::Takeable(_), _) => {
                let stays_theirs =
                    |key| input.ownership.record(key).is_some() && !after.taken.contains(key);
                !record.covers.is_disjoint(&after.taken) && !record.covers.iter().any(stays_theirs)
            }
            (Owner::Ours, Form::Typed(_) | Form::Old) => {
                let cname = SetKey {
                    rtype: RecordType::Cname,
                    set_id: record.key.set_id.clone(),
                };
                let is_in_the_way = record.at == *input.name
                    && after.owned.contains(&cname)
                    && input.ownership.record(&cname).is_none();
                // An old one that may be another name's goes only together with a record of this
                // one.
                let is_ours_to_tidy = !record.ambiguous
                    || record.form != Form::Old
                    || record.covers.iter().any(|key| draft.changes_record(key));
                is_in_the_way
                    || (may_tidy && is_ours_to_tidy && record.covers.is_disjoint(&after.owned))
            }
            _ => false,
        };
        if is_spent {
            draft.remove_ownership(&record.at, &record.key, std::slice::from_ref(&record.value));
        }
    }
}

/// Whether the stored mark may stay. `installation`, `objects` and `adopted` are refreshed only
/// together with a record, so that a rebuilt cluster starts without a write.
fn says_enough(stored: &Mark, mark: &Mark, draft: &GroupDraft<'_>) -> bool {
    let Provenance {
        objects, adopted, ..
    } = stored.provenance.clone();
    let provenance = Provenance {
        objects,
        adopted,
        ..mark.provenance.clone()
    };
    *stored
        == Mark {
            installation: stored.installation.clone(),
            provenance,
            ..mark.clone()
        }
        && !mark.keys.iter().any(|key| draft.changes_record(key))
}

/// The mark's holder stays while it has a part in the name, while nobody has, and while its values
/// wait at the brake.
fn holder(input: &PlanInput<'_>, stored: Option<&Mark>, authors: &Authors<'_>) -> Option<Holder> {
    let old_owners = || {
        input
            .ownership
            .takeable_ownership_records()
            .find_map(OwnershipRecord::mark)
    };
    let stays = |holder: &Holder| {
        !input.withheld.is_empty()
            || authors.all().next().is_none()
            || authors.all().any(|object| holder.is(object))
    };
    let current = stored
        .or_else(old_owners)
        .and_then(|mark| mark.holder.clone());
    current
        .filter(stays)
        .or_else(|| authors.all().next().map(Holder::hashed))
}

/// Whether the set is written without compare-and-swap, or is new. Its ownership record is then
/// written again too: had somebody just deleted both, the set would come back without an owner.
pub(crate) fn writes_blindly(zone: ZoneView<'_>, key: &SetKey, draft: &GroupDraft<'_>) -> bool {
    let is_checked =
        zone.capabilities.compare_and_swap && zone.mirror.get(draft.name(), key).is_some();
    draft.changes_record(key) && !is_checked && !zone.capabilities.in_process
}

fn write_mark(
    zone: ZoneView<'_>,
    stored: Option<&OwnershipRecord>,
    mark: &Mark,
    draft: &mut GroupDraft<'_>,
) {
    if !zone.has_inline_owners() {
        return write_mark_record(zone, stored, mark, draft);
    }
    let inline = InlineOwner::of(mark);
    for key in &mark.keys {
        draft.set_inline_owner(key, inline.as_ref());
    }
    let as_record = stored.filter(|record| record.at != mark.name);
    let blank = Mark::new(mark.writer.clone(), mark.name.clone());
    write_mark_record(
        zone,
        as_record,
        if inline.is_some() { &blank } else { mark },
        draft,
    );
}

fn write_mark_record(
    zone: ZoneView<'_>,
    stored: Option<&OwnershipRecord>,
    mark: &Mark,
    draft: &mut GroupDraft<'_>,
) {
    let is_restated = mark.writer == zone.config.writer
        && mark.keys.iter().any(|key| writes_blindly(zone, key, draft));
    if stored.map_or(mark.is_empty(), |record| {
        record.mark() == Some(mark) && !is_restated
    }) {
        return;
    }
    let fresh = || {
        mark.writer
            .note_name(mark.name.as_str(), &zone.home_of(&mark.name))
    };
    let Some(at) = stored.map(|record| record.at.clone()).or_else(fresh) else {
        return;
    };
    let key = SetKey::from(RecordType::Txt);
    let old = zone
        .mirror
        .get(&at, &key)
        .map_or(&[][..], |set| &set.values);
    if mark.is_empty() {
        draft.remove_ownership(&at, &key, old);
    } else {
        draft.put_ownership(&at, &key, old, mark.value(), Properties::default());
    }
}
