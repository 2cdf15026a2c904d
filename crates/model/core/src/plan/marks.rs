//! Brings the ownership records of a name in line with the sets that we will own.

use std::collections::BTreeMap;
use std::collections::BTreeSet;

use super::PlanInput;
use super::draft::GroupDraft;
use super::resolve::{Entry, Winner};
use super::{Decision, provenance, txt};
use crate::ownership::ObjectHash;
use crate::ownership::{Form, Holder, InlineOwner, Mark, Owner, OwnershipRecord, Provenance};
use crate::ownership::{OwnValues, Ownership, PLAIN_TXT};
use crate::{ObjectRef, Properties, RecordType, SetKey, ZoneView};

/// Whom the sets are published for.
pub(crate) struct Authors<'a> {
    pub winners: &'a [Winner],
    pub entries: &'a [Entry<'a>],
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

/// Drafts our marks, and removes the ownership records that are spent.
pub(super) fn settle(
    zone: ZoneView<'_>,
    input: &PlanInput<'_>,
    decisions: &[Decision<'_>],
    draft: &mut GroupDraft<'_>,
) {
    let ownership = input.ownership;
    let is_any_left = decisions
        .iter()
        .any(|decision| !decision.after.owned.is_empty());
    let mut marks = Vec::<Mark>::new();
    for decision in decisions {
        let mut mark = mark_for(zone, decision, decisions.len() > 1 && is_any_left, draft);
        if decisions.len() > 1 {
            spell_out(
                &mut mark.provenance,
                decision,
                objects_with_a_part(decisions).len() < 2,
            );
        }
        match marks.iter_mut().find(|other| other.party() == mark.party()) {
            Some(other) => other.join(mark, ownership),
            None => marks.push(mark),
        }
    }
    marks.retain(|mark| !mark.is_empty());
    if decisions.len() > 1 {
        for mark in &mut marks {
            mark.provenance.objects = mark.provenance.objects.max(count_objects(mark, decisions));
        }
    }
    // A released mark owns the whole TXT set. It stays so while the set does, so an upgrade writes
    // nothing.
    let is_txt_as_it_was = marks
        .iter()
        .filter(|mark| mark.keys.contains(&PLAIN_TXT))
        .count()
        == 1
        && ownership.other_txt.is_empty()
        && !draft.changes_record(&PLAIN_TXT);
    for mark in &mut marks {
        let Some(stored) = ownership
            .our_marks()
            .find(|stored| stored.party() == mark.party())
        else {
            continue;
        };
        if is_txt_as_it_was && stored.txt.is_none() && stored.keys.contains(&PLAIN_TXT) {
            mark.txt = None;
        }
        if says_enough(stored, mark, draft) {
            mark.clone_from(stored);
        }
    }
    // A release that reads only the first must see the shares.
    marks.sort_by_cached_key(|mark| (mark.shares.is_empty(), mark.keys.clone(), mark.party()));
    let ours: Vec<_> = ownership
        .our_ownership_records()
        .filter(|record| record.mark().is_some())
        .collect();
    release_old_marks(zone, ownership, decisions, draft);
    write_marks(zone, &ours, &marks, draft);
    remove_spent(input, decisions, draft);
}

/// `is_rewritten` says that the record which holds the mark stays for another decision's sake.
fn mark_for(
    zone: ZoneView<'_>,
    decision: &Decision<'_>,
    is_rewritten: bool,
    draft: &mut GroupDraft<'_>,
) -> Mark {
    let Decision {
        input,
        after,
        winners,
        entries,
        ..
    } = decision;
    let authors = Authors { winners, entries };
    let was_marked = || input.ownership.our_marks().flat_map(|mark| &mark.keys);
    // A key that another writer has won in a race goes in any case.
    let stays = |key: &&SetKey| {
        after.owned.contains(key)
            || (decision.keeps_unwanted && input.ownership.owner(key) == Owner::Ours)
    };
    let mut keys: BTreeSet<_> = was_marked().filter(stays).cloned().collect();
    zone.rules()
        .registry()
        .write(zone, input, after, &authors, &mut keys, draft);
    // Without transactions the mark goes first, so it must cover the sets that are about to go as
    // well.
    if !zone.capabilities.atomic && (is_rewritten || !keys.is_empty()) {
        keys.extend(
            was_marked()
                .filter(|key| draft.changes_record(key))
                .cloned(),
        );
    }

    let stored = input.ownership.our_mark();
    let mut provenance = decision.provenance.clone();
    if let Some(adopted) = &mut provenance.adopted {
        adopted.retain(|key| keys.contains(key));
    }
    // A TSIG key may be refused under `_zw`. A mark that only notes a hold is therefore never sent
    // with records, which would be refused too.
    if stored.is_none() && keys.is_empty() && (draft.changes_any_record() || !input.may_note_holds)
    {
        provenance = Provenance::default();
    }
    Mark {
        writer: zone.config.writer.clone(),
        name: input.name.clone(),
        holder: holder(input, stored, &authors).filter(|_| !keys.is_empty()),
        txt: keys
            .contains(&PLAIN_TXT)
            .then(|| txt::marked(zone, decision, draft))
            .flatten(),
        keys,
        shares: after.shares.clone(),
        installation: zone.rules().installation().cloned(),
        provenance,
    }
}

/// "All values" of one portion are not all those of the mark, and a hold that is alone in its
/// portion is not alone at the name.
fn spell_out(provenance: &mut Provenance, decision: &Decision<'_>, is_alone: bool) {
    let holds = decision
        .entries
        .iter()
        .filter(|entry| !(entry.publishes() || entry.is_unasked() || entry.sets.is_empty()));
    for hold in holds.filter(|_| !is_alone) {
        provenance
            .kept
            .entry(ObjectHash::of(hold.object()))
            .or_insert_with(|| provenance::hashes(&hold.sets));
    }
    let all = || provenance::hashes(&[decision.sets_after(), decision.stored.clone()].concat());
    for values in provenance
        .retained
        .values_mut()
        .filter(|values| **values == OwnValues::All)
    {
        *values = all();
    }
}

fn objects_with_a_part<'a>(decisions: &[Decision<'a>]) -> BTreeSet<&'a ObjectRef> {
    let entries = decisions.iter().flat_map(|decision| {
        decision
            .winners
            .iter()
            .flat_map(|winner| &winner.entries)
            .map(|at| &decision.entries[*at])
    });
    entries
        .filter(|entry| !entry.is_unasked())
        .map(Entry::object)
        .collect()
}

/// How many objects of the mark's namespace have a part in the name; 0 unless several do.
fn count_objects(mark: &Mark, decisions: &[Decision<'_>]) -> usize {
    let objects = objects_with_a_part(decisions);
    let is_its = |object: &&ObjectRef| {
        mark.holder
            .as_ref()
            .is_some_and(|holder| holder.is_in(&object.namespace))
    };
    Some(objects.into_iter().filter(is_its).count())
        .filter(|count| *count > 1)
        .unwrap_or(0)
}

impl Mark {
    /// Adds the mark of another portion that went to the same namespace.
    fn join(&mut self, other: Self, ownership: &Ownership) {
        if ownership
            .holders()
            .any(|holder| Some(holder) == other.holder.as_ref())
        {
            self.holder = other.holder;
        }
        self.keys.extend(other.keys);
        if let Some(txt) = other.txt {
            self.txt.get_or_insert_default().extend(txt);
        }
        self.shares.extend(other.shares);
        self.shares.sort();
        self.provenance.join(other.provenance);
    }
}

/// Whether the old owner's `record` has no more say on `key`. Without transactions, a takeover may
/// have stopped between our mark and theirs.
fn is_released(record: &OwnershipRecord, key: &SetKey, decisions: &[Decision<'_>]) -> bool {
    decisions.iter().any(|Decision { input, after, .. }| {
        let is_the_same = |other: &OwnershipRecord| {
            (&other.at, &other.holder) == (&record.at, &record.holder) && other.covers.contains(key)
        };
        let is_marked = after.owned.contains(key)
            && input
                .ownership
                .our_marks()
                .any(|ours| ours.keys.contains(key));
        (after.taken.contains(key) || is_marked)
            && input.ownership.ownership_records.iter().any(is_the_same)
    })
}

/// Strikes what we have taken over from the old owners' marks.
fn release_old_marks(
    zone: ZoneView<'_>,
    ownership: &Ownership,
    decisions: &[Decision<'_>],
    draft: &mut GroupDraft<'_>,
) {
    let mut by_writer = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    for record in ownership
        .ownership_records
        .iter()
        .filter(|record| matches!(record.owner, Owner::Takeable(_)))
    {
        let Some(theirs) = record.mark() else {
            continue;
        };
        let mut rest = theirs.clone();
        rest.keys.retain(|key| !is_released(record, key, decisions));
        rest.shares
            .retain(|share| !is_released(record, &share.rtype.into(), decisions));
        rest.txt = rest.txt.filter(|_| rest.keys.contains(&PLAIN_TXT));
        let takes_nothing = decisions
            .iter()
            .all(|decision| decision.after.taken.is_empty());
        let (records, marks) = by_writer.entry(&theirs.writer).or_default();
        records.push(record);
        if !rest.keys.is_empty() || (takes_nothing && theirs.keys.is_empty() && !rest.is_empty()) {
            marks.push(rest);
        }
    }
    for (records, marks) in by_writer.into_values() {
        write_marks(zone, &records, &marks, draft);
    }
}

/// Removes those of ExternalDNS's ownership records that no longer prove anything.
fn remove_spent(input: &PlanInput<'_>, decisions: &[Decision<'_>], draft: &mut GroupDraft<'_>) {
    let ownership = input.ownership;
    let is_owned = |key: &SetKey| {
        decisions
            .iter()
            .any(|decision| decision.after.owned.contains(key))
    };
    let may_tidy = decisions.iter().all(|decision| !decision.keeps_unwanted);
    let is_asked = |key: &SetKey| {
        let mut entries = decisions.iter().flat_map(|decision| &decision.entries);
        entries.any(|entry| entry.sets.iter().any(|set| set.key() == *key))
    };
    for record in ownership
        .ownership_records
        .iter()
        .filter(|record| record.removable && record.mark().is_none())
    {
        let is_spent = match &record.owner {
            Owner::Takeable(_) => {
                // An old record covers whatever else is at its name, such as an MX that nobody asks
                // for.
                let is_meant = |key: &SetKey| {
                    record.form != Form::Old || key.rtype.gives_addresses() || is_asked(key)
                };
                let stays_theirs = |key| {
                    ownership.record(key).is_some()
                        && is_meant(key)
                        && !is_released(record, key, decisions)
                };
                record
                    .covers
                    .iter()
                    .any(|key| is_released(record, key, decisions))
                    && !record.covers.iter().any(stays_theirs)
            }
            Owner::Ours => {
                let cname = SetKey {
                    rtype: RecordType::Cname,
                    set_id: record.key.set_id.clone(),
                };
                let is_in_the_way = record.at == *input.name
                    && is_owned(&cname)
                    && ownership.record(&cname).is_none();
                // An old one that may be another name's goes only together with a record of this
                // one.
                let is_ours_to_tidy = !record.ambiguous
                    || record.form != Form::Old
                    || record.covers.iter().any(|key| draft.changes_record(key));
                is_in_the_way
                    || (may_tidy && is_ours_to_tidy && !record.covers.iter().any(is_owned))
            }
            Owner::Other(_) | Owner::Nobody => false,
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

/// Replaces one writer's `stored` marks on the name by `marks`.
fn write_marks(
    zone: ZoneView<'_>,
    stored: &[&OwnershipRecord],
    marks: &[Mark],
    draft: &mut GroupDraft<'_>,
) {
    if !zone.has_inline_owners() {
        return write_mark_record(zone, stored, marks, draft);
    }
    let inline = match marks {
        [only] => InlineOwner::of(only),
        _ => None,
    };
    let is_marked = |key: &SetKey| marks.iter().any(|mark| mark.keys.contains(key));
    let is_ours = stored.iter().all(|record| record.owner == Owner::Ours);
    for key in stored
        .iter()
        .flat_map(|record| &record.covers)
        .filter(|key| is_ours && !is_marked(key))
    {
        draft.set_inline_owner(key, None);
    }
    for key in marks.iter().flat_map(|mark| &mark.keys) {
        draft.set_inline_owner(key, inline.as_ref());
    }
    let as_record: Vec<_> = stored
        .iter()
        .copied()
        .filter(|record| record.at != *draft.name())
        .collect();
    write_mark_record(
        zone,
        &as_record,
        if inline.is_some() { &[] } else { marks },
        draft,
    );
}

fn write_mark_record(
    zone: ZoneView<'_>,
    stored: &[&OwnershipRecord],
    marks: &[Mark],
    draft: &mut GroupDraft<'_>,
) {
    let is_restated = |mark: &Mark| {
        mark.writer == zone.config.writer
            && mark.keys.iter().any(|key| writes_blindly(zone, key, draft))
    };
    if stored.iter().filter_map(|record| record.mark()).eq(marks) && !marks.iter().any(is_restated)
    {
        return;
    }
    let name = draft.name();
    let fresh = || {
        marks
            .first()?
            .writer
            .note_name(name.as_str(), &zone.home_of(name))
    };
    let Some(at) = stored
        .first()
        .map(|record| record.at.clone())
        .or_else(fresh)
    else {
        return;
    };
    let old = zone
        .mirror
        .get(&at, &PLAIN_TXT)
        .map_or(&[][..], |set| &set.values);
    match marks.split_first() {
        Some((first, further)) => draft.put_ownership(
            &at,
            &PLAIN_TXT,
            old,
            first.value_with(further),
            Properties::default(),
        ),
        None => draft.remove_ownership(&at, &PLAIN_TXT, old),
    }
}
