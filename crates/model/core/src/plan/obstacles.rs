//! Finds what stands in the way of a winning set: delegations, and records that are not ours.

use std::collections::BTreeSet;

use super::resolve::{Entry, Winner};
use super::{HOW_TO_ADOPT, PlanInput, sharing};
use crate::ownership::{Form, Owner, Proof};
use crate::{Outcome, Policy, Rdata, Reason, RecordSet, RecordType, SetKey, ZoneView};

/// Returns the winners that can be published, and the sets that we take over from another owner for them.
pub(super) fn clear(
    zone: ZoneView<'_>,
    case: &PlanInput<'_>,
    policy: Policy,
    mut winners: Vec<Winner>,
    entries: &mut [Entry<'_>],
) -> (Vec<Winner>, BTreeSet<SetKey>) {
    let tenure = case.tenure;
    let keeps_delegation = winners.iter().any(|winner| winner.set.rtype == RecordType::Ns);
    let marked = tenure.proofs.iter().flat_map(|proof| proof.covers.iter().cloned());
    let keys: BTreeSet<_> = tenure.records.iter().map(RecordSet::key).chain(marked).collect();
    let mut taken = BTreeSet::new();
    winners.retain(|winner| {
        let asks = |test: fn(&Entry<'_>) -> bool| winner.entries.iter().any(|at| test(&entries[*at]));
        let way = Way {
            zone,
            case,
            policy,
            key: winner.set.key(),
            is_shared: winner.set.is_shared(),
            may_adopt: asks(|entry| entry.may_adopt),
            is_authored: asks(|entry| entry.request.authored),
            namespace: &entries[winner.entries[0]].object().namespace,
        };
        // A hold writes nothing, so nothing can be in its way.
        if way.is_established() && !asks(|entry| entry.publishes()) {
            return true;
        }
        let obstacle = way.delegation(keeps_delegation).or_else(|| keys.iter().find_map(|other| way.blocked_by(other)));
        let obstacle = obstacle.or_else(|| way.old_owners_namespace());
        // A newcomer that cannot join must not be marked: a mark without a share claims the whole set.
        let misfit = || if way.has_a_part() { None } else { sharing::misfit(zone, case, winner, entries) };
        match obstacle.or_else(|| way.ownership_record_in_the_way()).or_else(misfit) {
            Some(outcome) => {
                winner.lose(entries, &outcome);
                false
            }
            None => {
                let is_takeable = |other: &&SetKey| matches!(tenure.title(other), Owner::Takeable(_));
                taken.extend(keys.iter().filter(is_takeable).filter(|other| way.displaces(other)).cloned());
                true
            }
        }
    });
    (winners, taken)
}

/// The way of one set into the zone.
struct Way<'a> {
    zone: ZoneView<'a>,
    case: &'a PlanInput<'a>,
    policy: Policy,
    key: SetKey,
    may_adopt: bool,
    is_authored: bool,
    is_shared: bool,
    namespace: &'a str,
}

impl Way<'_> {
    fn is_established(&self) -> bool {
        self.case.tenure.record(&self.key).is_some() && self.case.tenure.title(&self.key) == Owner::Ours
    }

    fn has_a_part(&self) -> bool {
        self.is_established() || self.case.tenure.our_shares().any(|share| share.rtype == self.key.rtype)
    }

    fn delegation(&self, keeps_delegation: bool) -> Option<Outcome> {
        let (name, tenure, rtype) = (self.case.name, self.case.tenure, self.key.rtype);
        let ns = SetKey::from(RecordType::Ns);
        let is_cut = !self.zone.is_apex(name) && !self.zone.config.apex.is_root() && !rtype.is_delegation();
        let stays = |_: &&RecordSet| is_cut && (keeps_delegation || tenure.title(&ns) != Owner::Ours);
        let cut = self.zone.cut_above(name).or_else(|| tenure.record(&ns).filter(stays))?;
        let is_glue =
            rtype.is_address() && cut.rtype == RecordType::Ns && cut.values.contains(&Rdata::Target(name.clone()));
        let message =
            format!("the {} record at {} hands this name to {}; publish it there", cut.rtype, cut.name, cut.values);
        (!is_glue).then(|| Outcome::new(Reason::Delegated, message))
    }

    /// Whether publishing this set would replace `other`, or send some clients elsewhere than it does.
    fn displaces(&self, other: &SetKey) -> bool {
        let (ours, theirs) = (self.key.rtype, other.rtype);
        *other == self.key
            || self.zone.excludes(self.case.name, ours, theirs)
            || (ours.gives_addresses() && theirs.gives_addresses() && other.set_id == self.key.set_id)
    }

    fn blocked_by(&self, other: &SetKey) -> Option<Outcome> {
        let (tenure, ours) = (self.case.tenure, self.key.rtype);
        let (stored, title) = (tenure.record(other), tenure.title(other));
        let excludes = self.zone.excludes(self.case.name, ours, other.rtype);
        let is_a_twins = |proof: &Proof| proof.mark().is_some_and(|mark| mark.writer == self.zone.config.writer);
        if tenure.proofs.iter().any(|proof| proof.title != Owner::Ours && is_a_twins(proof)) {
            let message = "another installation with our owner id has this name; give each its own --owner-id";
            return Some(Outcome::new(Reason::Conflict, message));
        }
        let is_joinable = self.is_shared && !excludes;
        if let Some((writer, _)) = tenure
            .peer_shares(other.rtype)
            .first()
            .filter(|_| !is_joinable && tenure.is_open(other) && self.displaces(other))
        {
            let (name, rtype, owner) = (self.case.name, other.rtype, &writer.owner);
            let message = format!(
                "{name} has a {rtype} record that owner {owner:?} shares; share the same type, with routing.shared"
            );
            return Some(Outcome::new(Reason::Conflict, message));
        }
        let owner = match &title {
            Owner::Other(_) if is_joinable && tenure.is_open(other) => return None,
            Owner::Ours | Owner::Takeable(_) => {
                let is_kept = self.policy != Policy::Sync || !self.zone.manages(other.rtype);
                let message =
                    format!("the {} record would have to be deleted first, which the policy forbids", other.rtype);
                return (stored.is_some() && excludes && is_kept).then(|| Outcome::new(Reason::Stale, message));
            }
            _ if self.is_established() => return None,
            Owner::Nobody if *other == self.key && self.may_adopt => return None,
            Owner::Nobody => "that zonewright does not own".to_owned(),
            Owner::Other(owner) => format!("of owner {owner:?}"),
        };
        let is_in_the_way = match stored {
            _ if *other == self.key => true,
            // Somebody's mark without its record speaks only for that very set.
            None => false,
            Some(set) if set.rtype == RecordType::Lua => {
                excludes || lua_answers(set).any(|rtype| self.displaces(&rtype.into()))
            }
            Some(_) if self.zone.external_dns().is_some() => {
                excludes
                    || (self.zone.manages(other.rtype)
                        && other.set_id == self.key.set_id
                        && !self.is_the_apex_ns(other))
            }
            Some(_) => excludes || (!self.is_authored && !self.may_adopt && self.displaces(other)),
        };
        let remedy = match title {
            Owner::Nobody if *other == self.key && self.zone.external_dns().is_none() => "remove it, or adopt it",
            Owner::Nobody => "remove it, or choose another name",
            _ => "have that owner let go, or take over from it",
        };
        let what = match stored {
            Some(set) => format!("a {} record {owner} ({})", other.rtype, crate::excerpt(&set.values.to_string())),
            None => format!("an ownership record {owner} for {}", other.rtype),
        };
        is_in_the_way.then(|| Outcome::new(Reason::Conflict, format!("{} has {what}; {remedy}", self.case.name)))
    }

    /// A takeover keeps a name with its namespace, though a restore may bring another team's object back first.
    fn old_owners_namespace(&self) -> Option<Outcome> {
        let tenure = self.case.tenure;
        if self.may_adopt || self.zone.external_dns().is_some() {
            return None;
        }
        let has_a_right = tenure.incumbents().iter().any(|holder| holder.is_in(self.namespace));
        let proof = tenure.takeable_proofs().find(|proof| {
            let is_anothers = proof.holder.as_ref().is_some_and(|holder| !holder.is_in(self.namespace));
            is_anothers && (!has_a_right || proof.covers.iter().any(|key| self.displaces(key)))
        })?;
        let whose = match proof.holder.as_ref()?.path() {
            Some((namespace, _)) => format!("namespace {namespace}"),
            None => "another namespace".to_owned(),
        };
        let message = format!(
            "the old owner published {} for {whose}, and a takeover keeps it there; ask for it from that namespace, \
             or {HOW_TO_ADOPT}",
            self.case.name
        );
        Some(Outcome::new(Reason::Conflict, message))
    }

    fn is_the_apex_ns(&self, key: &SetKey) -> bool {
        key.rtype == RecordType::Ns && self.zone.is_apex(self.case.name)
    }

    fn ownership_record_in_the_way(&self) -> Option<Outcome> {
        let (name, tenure) = (self.case.name, self.case.tenure);
        if self.is_established() || !self.zone.excludes(name, self.key.rtype, RecordType::Txt) {
            return None;
        }
        let can_go = |value: &Rdata| {
            let proof = tenure.proofs.iter().find(|proof| proof.at == *name && proof.value == *value);
            proof.is_some_and(|proof| {
                proof.form == Form::Old && proof.removable && !matches!(proof.title, Owner::Other(_))
            })
        };
        let is_record = |value: &Rdata| tenure.records.iter().any(|set| set.values.contains(value));
        let sets = self.zone.mirror.at(name.as_str()).iter().filter(|set| set.rtype == RecordType::Txt);
        let message = format!("{name} has a TXT ownership record, which a CNAME cannot stand beside; set a TXT prefix");
        let stays = sets.flat_map(|set| set.values.iter()).any(|value| !is_record(value) && !can_go(value));
        stays.then(|| Outcome::new(Reason::Conflict, message))
    }
}

/// The types that a PowerDNS LUA set answers with.
fn lua_answers(set: &RecordSet) -> impl Iterator<Item = RecordType> {
    set.values.iter().map(|value| RecordType::from_stored(value.to_string().split(' ').next().unwrap_or_default()))
}
