//! Brings the ownership records of a name in line with the sets that we will own.

use std::collections::BTreeSet;

use super::draft::Draft;
use super::resolve::{Entry, Winner};
use super::{Deal, PlanInput};
use crate::ownership::{Form, Holder, InlineOwner, Labels, Mark, Owner, Proof, Provenance, TxtRegistry, is_ambiguous};
use crate::{Name, ObjectRef, Properties, Rdata, RecordType, SetKey, ZoneView};

/// Whom the sets are published for.
pub(super) struct Authors<'a> {
    pub winners: &'a [Winner],
    pub entries: &'a [Entry<'a>],
    pub provenance: Provenance,
}

impl Authors<'_> {
    fn of(&self, winner: &Winner) -> impl Iterator<Item = &ObjectRef> {
        let entries = winner.entries.iter().map(|at| &self.entries[*at]);
        entries.filter(|entry| !entry.is_unasked()).map(|entry| entry.object())
    }

    fn all(&self) -> impl Iterator<Item = &ObjectRef> {
        self.winners.iter().flat_map(|winner| self.of(winner))
    }
}

/// `may_tidy` allows removing our ownership records that no longer prove anything.
pub(super) fn settle(
    zone: ZoneView<'_>,
    case: &PlanInput<'_>,
    deal: &Deal,
    authors: &Authors<'_>,
    draft: &mut Draft<'_>,
    may_tidy: bool,
) {
    let our_mark = case.tenure.our_proofs().find(|proof| matches!(proof.form, Form::Mark(_)));
    let mut marked: BTreeSet<SetKey> = our_mark.iter().flat_map(|proof| proof.covers.iter().cloned()).collect();
    // A key that another writer has won in a race goes in any case.
    marked.retain(|key| deal.owned.contains(key) || (!may_tidy && case.tenure.title(key) == Owner::Ours));
    match zone.external_dns().map(|rules| rules.registry.as_ref()) {
        None => marked.extend(deal.owned.iter().cloned()),
        Some(None) => {}
        Some(Some(registry)) => {
            for winner in authors.winners {
                let key = winner.set.key();
                let is_left_alone = authors.of(winner).next().is_none() && !draft.changes_record(&key);
                if is_left_alone && !deal.taken.contains(&key) {
                    continue;
                }
                if !write_txt(zone, registry, case, authors, winner, marked.contains(&key), draft) {
                    marked.insert(key);
                }
            }
        }
    }
    // Without transactions the mark goes first, so it must cover the sets that are about to go as well.
    if !zone.capabilities.atomic && !marked.is_empty() {
        let was_marked = our_mark.into_iter().flat_map(|proof| &proof.covers);
        marked.extend(was_marked.filter(|key| draft.changes_record(key)).cloned());
    }
    let stored = our_mark.and_then(Proof::mark);
    let mut provenance = authors.provenance.clone();
    if let Some(adopted) = &mut provenance.adopted {
        adopted.retain(|key| marked.contains(key));
    }
    let mut mark = Mark {
        writer: zone.config.writer.clone(),
        name: case.name.clone(),
        holder: holder(case, stored, authors).filter(|_| !marked.is_empty()),
        keys: marked,
        shares: deal.shares.clone(),
        installation: zone.config.rules.native().and_then(|rules| rules.installation.clone()),
        provenance,
    };
    // A key that may not write under `_zw` must still get the records through, so a hold is noted on its own.
    if stored.is_none() && mark.keys.is_empty() && (draft.changes_any_record() || !case.may_note_holds) {
        mark.provenance = Provenance::default();
    }
    if let Some(stored) = stored.filter(|stored| says_enough(stored, &mark, draft)) {
        mark = stored.clone();
    }
    write_mark(zone, our_mark, &mark, draft);

    for proof in case.tenure.proofs.iter().filter(|proof| proof.removable) {
        let is_spent = match (&proof.title, &proof.form) {
            (Owner::Takeable(_), Form::Mark(theirs)) => {
                // Without transactions, a takeover may have stopped between our mark and theirs.
                let is_marked =
                    |key: &SetKey| deal.owned.contains(key) && stored.is_some_and(|ours| ours.keys.contains(key));
                let stays = |key: &SetKey| !deal.taken.contains(key) && !is_marked(key);
                let keys = theirs.keys.iter().filter(|key| stays(key)).cloned().collect();
                let shares = theirs.shares.iter().filter(|share| stays(&share.rtype.into())).cloned().collect();
                let mut rest = Mark { keys, shares, ..Mark::clone(theirs) };
                if rest.keys.is_empty() && !(deal.taken.is_empty() && theirs.keys.is_empty()) {
                    rest.provenance = Provenance::default();
                }
                write_mark(zone, Some(proof), &rest, draft);
                false
            }
            (Owner::Takeable(_), _) => {
                let stays_theirs = |key| case.tenure.record(key).is_some() && !deal.taken.contains(key);
                !proof.covers.is_disjoint(&deal.taken) && !proof.covers.iter().any(stays_theirs)
            }
            (Owner::Ours, Form::Typed(_) | Form::Old) => {
                let cname = SetKey { rtype: RecordType::Cname, set_id: proof.key.set_id.clone() };
                let is_in_the_way =
                    proof.at == *case.name && deal.owned.contains(&cname) && case.tenure.record(&cname).is_none();
                // An old one that may be another name's goes only together with a record of this one.
                let is_ours_to_tidy = !proof.ambiguous
                    || proof.form != Form::Old
                    || proof.covers.iter().any(|key| draft.changes_record(key));
                is_in_the_way || (may_tidy && is_ours_to_tidy && proof.covers.is_disjoint(&deal.owned))
            }
            _ => false,
        };
        if is_spent {
            draft.remove_proof(&proof.at, &proof.key, std::slice::from_ref(&proof.value));
        }
    }
}

/// Some keys are brought up to date only when the name changes, so that a rebuilt cluster starts without a write.
fn says_enough(stored: &Mark, mark: &Mark, draft: &Draft<'_>) -> bool {
    let Provenance { objects, adopted, .. } = stored.provenance.clone();
    let provenance = Provenance { objects, adopted, ..mark.provenance.clone() };
    *stored == Mark { installation: stored.installation.clone(), provenance, ..mark.clone() }
        && !mark.keys.iter().any(|key| draft.changes_record(key))
}

/// The mark's holder stays while it has a part in the name, while nobody has, and while its values wait at the brake.
fn holder(case: &PlanInput<'_>, stored: Option<&Mark>, authors: &Authors<'_>) -> Option<Holder> {
    let old_owners = || case.tenure.takeable_proofs().find_map(Proof::mark);
    let stays = |holder: &Holder| {
        !case.withheld.is_empty() || authors.all().next().is_none() || authors.all().any(|object| holder.is(object))
    };
    let current = stored.or_else(old_owners).and_then(|mark| mark.holder.clone());
    current.filter(stays).or_else(|| authors.all().next().map(Holder::hashed))
}

/// Whether the set is written with nothing to check that it is still there, as when it is new. Its ownership is then
/// written with it: had somebody just deleted that, the record would be nobody's.
fn writes_blindly(zone: ZoneView<'_>, key: &SetKey, draft: &Draft<'_>) -> bool {
    let is_checked = zone.capabilities.compare_and_swap && zone.mirror.get(draft.name(), key).is_some();
    draft.changes_record(key) && !is_checked && !zone.capabilities.in_process
}

fn write_mark(zone: ZoneView<'_>, stored: Option<&Proof>, mark: &Mark, draft: &mut Draft<'_>) {
    if !zone.has_stamps() {
        return write_mark_record(zone, stored, mark, draft);
    }
    let (stamp, as_record) = (InlineOwner::of(mark), stored.filter(|proof| proof.at != mark.name));
    mark.keys.iter().for_each(|key| draft.stamp(key, stamp.as_ref()));
    let blank = Mark::new(mark.writer.clone(), mark.name.clone());
    write_mark_record(zone, as_record, if stamp.is_some() { &blank } else { mark }, draft);
}

fn write_mark_record(zone: ZoneView<'_>, stored: Option<&Proof>, mark: &Mark, draft: &mut Draft<'_>) {
    let is_restated = mark.writer == zone.config.writer && mark.keys.iter().any(|key| writes_blindly(zone, key, draft));
    if stored.map_or(mark.is_empty(), |proof| proof.mark() == Some(mark) && !is_restated) {
        return;
    }
    let fresh = || mark.writer.note_name(mark.name.as_str(), &zone.home_of(&mark.name));
    let Some(at) = stored.map(|proof| proof.at.clone()).or_else(fresh) else { return };
    let key = SetKey::from(RecordType::Txt);
    let old = zone.mirror.get(&at, &key).map_or(&[][..], |set| &set.values);
    if mark.is_empty() {
        draft.remove_proof(&at, &key, old);
    } else {
        draft.put_proof(&at, &key, old, mark.value(), Properties::default());
    }
}

/// Writes ExternalDNS's ownership record for `winner` if one is due. Returns whether that format proves the set ours.
fn write_txt(
    zone: ZoneView<'_>,
    registry: &TxtRegistry,
    case: &PlanInput<'_>,
    authors: &Authors<'_>,
    winner: &Winner,
    is_marked: bool,
    draft: &mut Draft<'_>,
) -> bool {
    let (key, tenure) = (winner.set.key(), case.tenure);
    let txt_key = SetKey { rtype: RecordType::Txt, set_id: key.set_id.clone() };
    let proves =
        |proof: &Proof| !matches!(proof.form, Form::Mark(_)) && !proof.ambiguous && proof.covers.contains(&key);
    let is_proven = tenure.our_proofs().any(proves);
    let Some(at) = registry.txt_name(case.name, Some(key.rtype)).filter(|at| can_store(zone, at)) else {
        return is_proven;
    };
    let stored = tenure.proofs.iter().find(|proof| proof.at == at && proof.key == txt_key);
    let is_occupied = zone
        .mirror
        .at(at.as_str())
        .iter()
        .any(|set| set.rtype == RecordType::Cname || (set.has_key(&txt_key) && stored.is_none()));
    if is_occupied || stored.is_some_and(|proof| matches!(proof.title, Owner::Other(_))) {
        return is_proven;
    }
    // Where zones are unknown, the record of an apex may be dropped in silence: then the mark counts, and it is not
    // retried.
    let may_be_dropped = zone.config.apex.is_root() && !at.is_within(&zone.home_of(case.name));
    let is_changing = draft.changes_record(&key);
    if stored.is_none() && may_be_dropped && ((is_marked && !is_changing) || !lists_zone_above(zone, case.name)) {
        return false;
    }

    let earlier = match tenure.proof(&key).and_then(|proof| proof.holder.as_ref()) {
        Some(Holder::Resource(label)) => Some(label.clone()),
        _ => None,
    };
    let resource = match authors.of(winner).next() {
        Some(object) if case.withheld.iter().all(|set| set.key() != key) => {
            object.resource_label().filter(|_| !winner.set.pooled)
        }
        _ => earlier,
    };
    let labels = Labels::new(&zone.config.writer.owner, resource, &winner.set.labels);
    let kept = stored
        .filter(|proof| matches!(&proof.form, Form::Typed(own) if *own == labels))
        .map(|proof| proof.value.clone());
    let record = tenure.record(&key);
    // A routing policy applies to the ownership record too.
    let is_rerouted = key.set_id.is_some() && record.is_some_and(|record| record.properties != winner.set.properties);
    let is_outdated = is_changing && (kept.is_none() || is_rerouted);
    let is_due =
        stored.is_none_or(|proof| proof.title != Owner::Ours) || is_outdated || writes_blindly(zone, &key, draft);
    if is_due {
        let Some(value) = kept.or_else(|| registry.write(&labels, &at)) else { return is_proven };
        let old: Vec<Rdata> = stored.map(|proof| proof.value.clone()).into_iter().collect();
        draft.put_proof(&at, &txt_key, &old, value, winner.set.properties.clone());
    }
    (stored.is_some() || !may_be_dropped) && !is_ambiguous(zone, registry, case.name, &at)
}

/// Whether a provider that does not tell its zones shows records beside `name`, and so has a zone above it.
fn lists_zone_above(zone: ZoneView<'_>, name: &Name) -> bool {
    let above = name.parent().filter(|parent| parent.labels().count() >= 2);
    !zone.mirror.has(name.as_str(), RecordType::Soa)
        && above.is_some_and(|above| zone.mirror.names().any(|other| other.is_within(&above) && !other.is_within(name)))
}

fn can_store(zone: ZoneView<'_>, at: &Name) -> bool {
    let is_storable =
        zone.capabilities.star_inside_label || Name::parse(at.as_str()).is_ok_and(|name| !name.is_wildcard());
    at.fits() && at.is_within(&zone.config.apex) && is_storable
}
