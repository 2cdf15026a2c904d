//! Finds what stands in the way of a winning set: delegations, and records that are not ours.

use std::collections::BTreeSet;

use super::resolve::{Entry, Winner};
use super::{HOW_TO_ADOPT, PlanInput, sharing};
use crate::WantedSet;
use crate::ownership::PLAIN_TXT;
use crate::ownership::{Form, Owner, OwnershipRecord};
use crate::{Outcome, Rdata, Reason, RecordSet, RecordType, SetKey, ZoneView};

const UNOWNED: &str = "that zonewright does not own";

/// Returns the winners that can be published, and the sets that we take over from another owner for
/// them.
pub(super) fn clear(
    zone: ZoneView<'_>,
    input: &PlanInput<'_>,
    neighbours: &[WantedSet],
    mut winners: Vec<Winner>,
    entries: &mut [Entry<'_>],
) -> (Vec<Winner>, BTreeSet<SetKey>) {
    let ownership = input.ownership;
    let keeps_delegation = winners
        .iter()
        .any(|winner| winner.set.rtype == RecordType::Ns);
    let marked = ownership
        .ownership_records
        .iter()
        .flat_map(|record| record.covers.iter().cloned());
    let keys: BTreeSet<_> = ownership
        .records
        .iter()
        .map(RecordSet::key)
        .chain(marked)
        .collect();
    let mut taken = BTreeSet::new();
    winners.retain(|winner| {
        let asks =
            |test: fn(&Entry<'_>) -> bool| winner.entries.iter().any(|at| test(&entries[*at]));
        let check = ConflictCheck {
            zone,
            input,
            key: winner.set.key(),
            is_shared: winner.set.is_shared(),
            may_adopt: asks(|entry| entry.may_adopt),
            asks_to_adopt: asks(|entry| entry.desired.adopt),
            is_authored: asks(|entry| entry.desired.authored),
            namespace: &entries[winner.entries[0]].object().namespace,
        };
        // A hold writes nothing, so nothing can be in its way.
        if check.is_established() && !asks(|entry| entry.publishes()) {
            return true;
        }
        let obstacle = check
            .delegation(keeps_delegation)
            .or_else(|| keys.iter().find_map(|other| check.blocked_by(other)));
        let obstacle = obstacle
            .or_else(|| check.neighbour(neighbours))
            .or_else(|| check.other_txt(&winner.set))
            .or_else(|| check.old_owners_namespace());
        // A new share that the provider cannot steer must fail here, before the mark is written: a
        // mark without a share would claim the whole set.
        let misfit = || {
            if check.has_a_part() {
                None
            } else {
                sharing::misfit(zone, input, winner, entries)
            }
        };
        match obstacle
            .or_else(|| check.ownership_record_in_the_way())
            .or_else(misfit)
        {
            Some(outcome) => {
                winner.lose(entries, &outcome);
                false
            }
            None => {
                let is_takeable =
                    |other: &&SetKey| matches!(ownership.owner(other), Owner::Takeable(_));
                taken.extend(
                    keys.iter()
                        .filter(is_takeable)
                        .filter(|other| check.displaces(other))
                        .cloned(),
                );
                true
            }
        }
    });
    (winners, taken)
}

/// Checks one winning set against what the zone holds.
pub(crate) struct ConflictCheck<'a> {
    pub zone: ZoneView<'a>,
    pub input: &'a PlanInput<'a>,
    pub key: SetKey,
    pub may_adopt: bool,
    asks_to_adopt: bool,
    pub is_authored: bool,
    is_shared: bool,
    namespace: &'a str,
}

impl ConflictCheck<'_> {
    fn is_established(&self) -> bool {
        self.input.ownership.record(&self.key).is_some()
            && self.input.ownership.owner(&self.key) == Owner::Ours
    }

    fn has_a_part(&self) -> bool {
        self.is_established()
            || self
                .input
                .ownership
                .our_shares()
                .any(|share| share.rtype == self.key.rtype)
    }

    fn delegation(&self, keeps_delegation: bool) -> Option<Outcome> {
        let name = self.input.name;
        let ownership = self.input.ownership;
        let rtype = self.key.rtype;
        let ns = SetKey::from(RecordType::Ns);
        let is_cut =
            !self.zone.is_apex(name) && !self.zone.config.apex.is_root() && !rtype.is_delegation();
        let stays =
            |_: &&RecordSet| is_cut && (keeps_delegation || ownership.owner(&ns) != Owner::Ours);
        let cut = self
            .zone
            .cut_above(name)
            .or_else(|| ownership.record(&ns).filter(stays))?;
        let is_glue = rtype.is_address()
            && cut.rtype == RecordType::Ns
            && cut.values.contains(&Rdata::Target(name.clone()));
        let message = format!(
            "the {} record at {} hands this name to {}; publish it there",
            cut.rtype, cut.name, cut.values
        );
        (!is_glue).then(|| Outcome::new(Reason::Delegated, message))
    }

    /// Whether publishing this set would replace `other`, or send some clients elsewhere than it
    /// does.
    pub fn displaces(&self, other: &SetKey) -> bool {
        let ours = self.key.rtype;
        let theirs = other.rtype;
        *other == self.key
            || self.zone.excludes(self.input.name, ours, theirs)
            || (ours.gives_addresses()
                && theirs.gives_addresses()
                && other.set_id == self.key.set_id)
    }

    fn blocked_by(&self, other: &SetKey) -> Option<Outcome> {
        let ownership = self.input.ownership;
        let ours = self.key.rtype;
        let stored = ownership.record(other);
        let owner = ownership.owner(other);
        let excludes = self.zone.excludes(self.input.name, ours, other.rtype);
        let is_duplicate_owners = |record: &OwnershipRecord| {
            record
                .mark()
                .is_some_and(|mark| mark.writer == self.zone.config.writer)
        };
        if ownership
            .ownership_records
            .iter()
            .any(|record| record.owner != Owner::Ours && is_duplicate_owners(record))
        {
            let message = "another installation with our owner id has this name; give each its \
                           own --owner-id";
            return Some(Outcome::new(Reason::Conflict, message));
        }
        let is_joinable = self.is_shared && !excludes;
        if let Some((writer, _)) = ownership
            .peer_shares(other.rtype)
            .first()
            .filter(|_| !is_joinable && ownership.is_open(other) && self.displaces(other))
        {
            let name = self.input.name;
            let rtype = other.rtype;
            let owner = &writer.owner;
            let message = format!(
                "{name} has a {rtype} record that owner {owner:?} shares; share the same type, \
                 with routing.shared"
            );
            return Some(Outcome::new(Reason::Conflict, message));
        }
        let whose = match &owner {
            Owner::Other(_) if is_joinable && ownership.is_open(other) => return None,
            Owner::Ours | Owner::Takeable(_) => {
                let is_kept =
                    !self.zone.rules().policy().may_delete() || !self.zone.manages(other.rtype);
                let message = format!(
                    "the {} record would have to be deleted first, which the policy forbids",
                    other.rtype
                );
                return (stored.is_some() && excludes && is_kept)
                    .then(|| Outcome::new(Reason::Stale, message));
            }
            _ if self.is_established() => return None,
            Owner::Nobody if *other == self.key && self.may_adopt => return None,
            Owner::Nobody => UNOWNED.to_owned(),
            Owner::Other(owner) => format!("of owner {owner:?}"),
        };
        let is_in_the_way = match stored {
            _ if *other == self.key => true,
            // Somebody's mark without its record speaks only for that very set.
            None => false,
            Some(set) if set.rtype == RecordType::Lua => {
                excludes || lua_answers(set).any(|rtype| self.displaces(&rtype.into()))
            }
            Some(_) => {
                excludes
                    || self
                        .zone
                        .rules()
                        .conflict_policy()
                        .foreign_set_blocks(self, other)
            }
        };
        let remedy = match owner {
            Owner::Nobody if *other == self.key && self.asks_to_adopt => {
                "remove it, or have the DNSZone grant allowedNamespaces[].adopt"
            }
            Owner::Nobody if *other == self.key && self.zone.rules().writes_marks() => {
                "remove it, or adopt it"
            }
            Owner::Nobody => "remove it, or choose another name",
            _ => "have that owner let go, or take over from it",
        };
        let what = match stored {
            Some(set) if set.values.is_empty() => {
                format!("an empty {} record set {whose}", other.rtype)
            }
            Some(set) => format!(
                "a {} record {whose} ({})",
                other.rtype,
                crate::excerpt(&set.values.to_string())
            ),
            None => format!("an ownership record {whose} for {}", other.rtype),
        };
        is_in_the_way.then(|| {
            Outcome::new(
                Reason::Conflict,
                format!("{} has {what}; {remedy}", self.input.name),
            )
        })
    }

    /// Whatever another namespace has, or has been given, keeps its place.
    fn neighbour(&self, neighbours: &[WantedSet]) -> Option<Outcome> {
        let name = self.input.name;
        let hides =
            |cut: RecordType, other: RecordType| cut == RecordType::Ns && !other.is_delegation();
        let ours = self.key.rtype;
        let mut types = neighbours
            .iter()
            .map(|set| set.rtype)
            .filter(|_| !self.is_established());
        let theirs = types.find(|theirs| {
            self.zone.excludes(name, ours, *theirs) || hides(ours, *theirs) || hides(*theirs, ours)
        })?;
        Some(Outcome::new(
            Reason::Conflict,
            format!(
                "another object has {theirs} at {name}, and {ours} cannot stand beside that; choose another name or type"
            ),
        ))
    }

    /// Other people's TXT values leave no room for a CNAME, nor for a TXT set with routing.
    fn other_txt(&self, wanted: &WantedSet) -> Option<Outcome> {
        let name = self.input.name;
        let needs_the_set = wanted.rtype == RecordType::Txt && wanted.routing.is_some();
        if self.is_established()
            || !(needs_the_set || self.zone.excludes(name, wanted.rtype, RecordType::Txt))
        {
            return None;
        }
        let mut others = self.input.ownership.other_txt.iter();
        let (set, owner) = others.find(|(set, _)| !wanted.values.contains(&set.values[0]))?;
        let whose = match owner {
            Owner::Other(owner) => format!("of owner {owner:?}"),
            _ => UNOWNED.to_owned(),
        };
        let shown = crate::excerpt(&set.values.to_string());
        Some(Outcome::new(
            Reason::Conflict,
            format!("{name} has a TXT record {whose} ({shown}); remove it, or choose another name"),
        ))
    }

    /// A takeover keeps a name with its namespace, though a restore may bring another team's object
    /// back first.
    fn old_owners_namespace(&self) -> Option<Outcome> {
        let ownership = self.input.ownership;
        if self.may_adopt
            || !self
                .zone
                .rules()
                .conflict_policy()
                .keeps_names_in_namespaces()
        {
            return None;
        }
        let has_a_right = ownership
            .incumbents()
            .iter()
            .any(|holder| holder.is_in(self.namespace));
        let record = ownership.takeable_ownership_records().find(|record| {
            let is_anothers = record
                .holder
                .as_ref()
                .is_some_and(|holder| !holder.is_in(self.namespace));
            is_anothers && (!has_a_right || record.covers.iter().any(|key| self.displaces(key)))
        })?;
        let whose = match record.holder.as_ref()?.path() {
            Some((namespace, _)) => format!("namespace {namespace}"),
            None => "another namespace".to_owned(),
        };
        let message = format!(
            "the old owner published {} for {whose}, and a takeover keeps it there; ask for it \
             from that namespace, or {HOW_TO_ADOPT}",
            self.input.name
        );
        Some(Outcome::new(Reason::Conflict, message))
    }

    fn ownership_record_in_the_way(&self) -> Option<Outcome> {
        let name = self.input.name;
        let ownership = self.input.ownership;
        if self.is_established() || !self.zone.excludes(name, self.key.rtype, RecordType::Txt) {
            return None;
        }
        let can_go = |value: &Rdata| {
            let record = ownership
                .ownership_records
                .iter()
                .find(|record| record.at == *name && record.value == *value);
            record.is_some_and(|record| {
                record.form == Form::Old
                    && record.removable
                    && !matches!(record.owner, Owner::Other(_))
            })
        };
        let is_record = |value: &Rdata| {
            // Another namespace's value is in another portion, and counts as a neighbour if it
            // stays.
            let mut marks = self
                .zone
                .mirror
                .marks_on(name)
                .map(|(_, mark)| mark)
                .chain(self.zone.mirror.inline_marks_on(name));
            let is_marked = marks.any(|mark| {
                mark.keys.contains(&PLAIN_TXT) && mark.txt.is_none_or(|txt| txt.includes(value))
            });
            let is_a_proof = ownership
                .ownership_records
                .iter()
                .any(|record| record.value == *value);
            (is_marked && !is_a_proof)
                || ownership
                    .records
                    .iter()
                    .any(|set| set.values.contains(value))
        };
        let sets = self
            .zone
            .mirror
            .at(name.as_str())
            .iter()
            .filter(|set| set.rtype == RecordType::Txt);
        let message = format!(
            "{name} has a TXT ownership record, which a CNAME cannot stand beside; set a TXT \
             prefix"
        );
        let stays = sets
            .flat_map(|set| set.values.iter())
            .any(|value| !is_record(value) && !can_go(value));
        stays.then(|| Outcome::new(Reason::Conflict, message))
    }
}

impl Outcome {
    /// The type and the owner id, empty for none, of the record that keeps a claim out of `name`.
    /// `None` for any other outcome, such as a conflict between our own objects.
    pub fn record_in_the_way(&self, name: &str) -> Option<(&str, &str)> {
        // The engine keeps only a reason and a message for each name, so this reads what
        // `blocked_by` wrote.
        let (rtype, rest) = self
            .message
            .strip_prefix(name)?
            .strip_prefix(" has a ")?
            .split_once(" record ")?;
        match rest.strip_prefix("of owner \"") {
            Some(rest) => Some((rtype, rest.split_once("\" (")?.0)),
            None => rest.starts_with(UNOWNED).then_some((rtype, "")),
        }
    }
}

/// The types that a PowerDNS LUA set answers with.
fn lua_answers(set: &RecordSet) -> impl Iterator<Item = RecordType> {
    set.values.iter().map(|value| {
        RecordType::from_stored(value.to_string().split(' ').next().unwrap_or_default())
    })
}
