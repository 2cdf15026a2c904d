//! Works out, from both ownership formats, who owns each set of one name.

use std::collections::BTreeSet;

use super::PLAIN_TXT;
use super::{Holder, InlineOwner, Labels, Mark, Provenance, Writer};
use crate::routing::{Branch, Routing, Share, Steering};
use crate::{Name, ObjectRef, Rdata, RecordSet, RecordType, SetKey, WantedSet, ZoneView};

/// Whose a record set is. The texts are owner ids.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    /// This zone's writer owns it.
    Ours,
    /// Another owner's, and we were told to take it once it is wanted.
    Takeable(String),
    /// Another owner's, which we leave alone.
    Other(String),
    /// No ownership record covers it, so only adoption can change it.
    Nobody,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Mark(Box<Mark>),
    /// ExternalDNS's record for one type.
    Typed(Labels),
    /// ExternalDNS's old record for a whole name.
    Old,
}

/// One ownership record.
#[derive(Clone, Debug)]
pub(crate) struct OwnershipRecord {
    pub form: Form,
    /// The TXT set, or the set that carries its owner, and the value in it.
    pub at: Name,
    pub key: SetKey,
    pub value: Rdata,

    pub owner: Owner,
    pub covers: BTreeSet<SetKey>,
    pub holder: Option<Holder>,
    /// It could as well be about another name that has records.
    pub ambiguous: bool,
    pub removable: bool,
}

impl OwnershipRecord {
    pub fn mark(&self) -> Option<&Mark> {
        if let Form::Mark(mark) = &self.form {
            Some(mark)
        } else {
            None
        }
    }

    fn shares(&self, key: &SetKey) -> bool {
        self.mark().is_some_and(|mark| mark.shares(key))
    }
}

/// The records at one name, and who owns them.
#[derive(Clone, Debug)]
pub struct Ownership {
    /// Without ownership values, what DNSSEC adds, and other people's values in a TXT set that is
    /// owned by value. [`Self::sets`] has those too.
    pub records: Vec<RecordSet>,
    /// Those TXT values, each as a set of its own.
    pub(crate) other_txt: Vec<(RecordSet, Owner)>,
    /// Strongest first.
    pub(crate) ownership_records: Vec<OwnershipRecord>,
    /// The keys that count as ours without an ownership record: there is no registry, or they are
    /// [recalled](Self::recall).
    pub(crate) presumed: Vec<SetKey>,
}

impl Ownership {
    /// `objects` ask for the name, or were seen to. They decide what an ambiguous ownership record
    /// is about.
    pub fn of(zone: ZoneView<'_>, name: &Name, objects: &[&ObjectRef]) -> Self {
        let records = records_at(zone, name);
        let mut ownership_records = marks(zone, name);
        let registry = zone.rules().registry();
        ownership_records.extend(registry.read(zone, name, &records, objects));
        let presumed = records
            .iter()
            .filter(|set| registry.presumes_ownership() && may_own(zone, set));
        let presumed = presumed.map(RecordSet::key).collect();
        let mut ownership = Self {
            records,
            other_txt: Vec::new(),
            ownership_records,
            presumed,
        };
        if zone.rules().writes_marks() {
            ownership.set_txt_apart();
        }
        ownership
    }

    /// Counts as ours the sets without an owner that we know to have been ours, since their
    /// ownership record was lost.
    pub fn recall(&mut self, keys: Vec<SetKey>) {
        self.presumed.extend(keys);
    }

    /// Whose the set is, or would be if it existed.
    pub fn owner(&self, key: &SetKey) -> Owner {
        match self.ownership_record(key) {
            Some(record) => record.owner.clone(),
            None if self.presumed.contains(key) => Owner::Ours,
            None => Owner::Nobody,
        }
    }

    pub(crate) fn ownership_record(&self, key: &SetKey) -> Option<&OwnershipRecord> {
        let mut covering = self
            .ownership_records
            .iter()
            .filter(|record| record.covers.contains(key));
        let first = covering.next()?;
        Some(
            covering
                .find(|record| {
                    first.shares(key) && record.shares(key) && record.owner == Owner::Ours
                })
                .unwrap_or(first),
        )
    }

    /// Whether the set's owners let others add to it.
    pub(crate) fn is_open(&self, key: &SetKey) -> bool {
        self.ownership_record(key)
            .is_some_and(|record| record.shares(key))
    }

    /// The first mark of this zone's writer on the name.
    pub fn our_mark(&self) -> Option<&Mark> {
        self.our_marks().next()
    }

    /// One for each namespace that has sets at the name.
    pub fn our_marks(&self) -> impl Iterator<Item = &Mark> {
        self.our_ownership_records()
            .filter_map(OwnershipRecord::mark)
    }

    /// Our parts of the sets that have routing, as our mark gives them.
    pub fn our_shares(&self) -> impl Iterator<Item = &Share> {
        self.our_marks().flat_map(|mark| &mark.shares)
    }

    /// The other owners that share some set of the name.
    pub fn peers(&self) -> impl Iterator<Item = &Mark> {
        let others = self
            .ownership_records
            .iter()
            .filter(|record| matches!(record.owner, Owner::Other(_)));
        others
            .filter_map(OwnershipRecord::mark)
            .filter(|mark| mark.shares.iter().any(|share| share.is_shared))
    }

    pub(crate) fn peer_shares(&self, rtype: RecordType) -> Vec<(&Writer, &Share)> {
        let shares = self
            .peers()
            .flat_map(|mark| mark.shares.iter().map(|share| (&mark.writer, share)));
        shares
            .filter(|(_, share)| share.rtype == rtype && share.is_shared)
            .collect()
    }

    /// What we have published, as it was asked for: of a set with routing, only our own shares.
    pub(crate) fn our_sets(&self) -> Vec<WantedSet> {
        self.sets_of(self.our_records())
    }

    /// The same for the sets that we may take over.
    pub(crate) fn takeable_sets(&self) -> Vec<WantedSet> {
        self.sets_of(
            self.records
                .iter()
                .filter(|set| matches!(self.owner(&set.key()), Owner::Takeable(_))),
        )
    }

    fn sets_of<'a>(&self, records: impl Iterator<Item = &'a RecordSet>) -> Vec<WantedSet> {
        let mut sets = Vec::new();
        for stored in records {
            let properties = stored.properties.without(Steering::PROPERTY);
            let whole = WantedSet::new(stored.rtype, Some(stored.ttl), stored.values.clone());
            let whole = WantedSet {
                set_id: stored.set_id.clone(),
                properties,
                ..whole
            };
            let mark = self
                .ownership_record(&stored.key())
                .and_then(OwnershipRecord::mark);
            let shares = mark.into_iter().flat_map(|mark| &mark.shares);
            let shares: Vec<_> = shares
                .filter(|share| stored.has_key(&share.rtype.into()))
                .collect();
            sets.extend(
                shares
                    .iter()
                    .filter(|share| !share.branch.values.is_empty())
                    .map(|share| {
                        let Branch {
                            geo,
                            priority,
                            weight,
                            values,
                            ..
                        } = share.branch.clone();
                        let routing = Routing {
                            shared: share.is_shared,
                            weight,
                            geo,
                            priority,
                            check: None,
                        };
                        WantedSet {
                            ttl: Some(share.ttl),
                            values,
                            routing: Some(routing.into()),
                            ..whole.clone()
                        }
                    }),
            );
            sets.extend(shares.is_empty().then_some(whole));
        }
        sets
    }

    /// The stored set, whoever owns it.
    pub fn record(&self, key: &SetKey) -> Option<&RecordSet> {
        self.records.iter().find(|set| set.has_key(key))
    }

    /// The stored sets that we own, or have a share in.
    pub fn our_records(&self) -> impl Iterator<Item = &RecordSet> {
        self.records
            .iter()
            .filter(|set| self.owner(&set.key()) == Owner::Ours)
    }

    pub(crate) fn our_ownership_records(&self) -> impl Iterator<Item = &OwnershipRecord> {
        self.ownership_records
            .iter()
            .filter(|record| record.owner == Owner::Ours)
    }

    /// Whether any record, or any ownership record, is ours.
    pub fn is_ours(&self) -> bool {
        self.our_ownership_records().next().is_some() || self.our_records().next().is_some()
    }

    /// The object that the name's addresses were published for, by us or before a takeover.
    pub fn address_holder(&self) -> Option<&Holder> {
        let addresses = self
            .records
            .iter()
            .filter(|set| set.rtype.directs_clients());
        let mut records = addresses.filter_map(|set| self.ownership_record(&set.key()));
        records
            .find(|record| matches!(record.owner, Owner::Ours | Owner::Takeable(_)))?
            .holder
            .as_ref()
    }

    /// The objects that our records were published for.
    pub fn holders(&self) -> impl Iterator<Item = &Holder> {
        self.our_ownership_records()
            .filter_map(|record| record.holder.as_ref())
    }

    /// The ownership records of the owners that we may take over from, where their records exist.
    pub(crate) fn takeable_ownership_records(&self) -> impl Iterator<Item = &OwnershipRecord> {
        let has_records = |record: &&OwnershipRecord| {
            self.records
                .iter()
                .any(|set| record.covers.contains(&set.key()))
        };
        self.ownership_records
            .iter()
            .filter(|record| matches!(record.owner, Owner::Takeable(_)))
            .filter(has_records)
    }

    /// The objects that the name stays with: our holders or, before a takeover, the old owner's.
    pub(crate) fn incumbents(&self) -> Vec<&Holder> {
        let ours: Vec<_> = self.holders().collect();
        if ours.is_empty() {
            self.takeable_ownership_records()
                .filter_map(|record| record.holder.as_ref())
                .collect()
        } else {
            ours
        }
    }

    /// The provenance in our marks, and then in those of the owners that we may take over from.
    pub fn provenances(&self) -> impl Iterator<Item = &Provenance> {
        let theirs = self
            .takeable_ownership_records()
            .filter_map(OwnershipRecord::mark);
        self.our_marks().chain(theirs).map(|mark| &mark.provenance)
    }

    /// That of the one namespace that the planner looks at.
    pub(crate) fn provenance(&self) -> Option<&Provenance> {
        self.provenances().next()
    }
}

fn records_at(zone: ZoneView<'_>, name: &Name) -> Vec<RecordSet> {
    let registry = zone.rules().registry();
    let sets = zone.mirror.at(name.as_str()).iter();
    sets.filter(|set| {
        !matches!(set.rtype, RecordType::Rrsig | RecordType::Nsec) && Mark::read(set).is_none()
    })
    .filter_map(|set| {
        if set.rtype != RecordType::Txt || set.values.is_empty() {
            return Some(set.clone());
        }
        let values = set
            .values
            .iter()
            .filter(|value| !registry.is_ownership(value))
            .cloned()
            .collect();
        Some(RecordSet {
            values,
            ..set.clone()
        })
        .filter(|set| !set.values.is_empty())
    })
    .collect()
}

/// Whether `set` can be ours without an ownership record of its own type.
pub(crate) fn may_own(zone: ZoneView<'_>, set: &RecordSet) -> bool {
    let at_apex = zone.is_apex(&set.name) || zone.mirror.has(set.name.as_str(), RecordType::Soa);
    zone.manages(set.rtype)
        && set.rtype != RecordType::Soa
        && !(set.rtype == RecordType::Ns && at_apex)
}

pub(crate) fn owner_of(zone: ZoneView<'_>, writer: &Writer) -> Owner {
    match writer {
        _ if *writer == zone.config.writer => Owner::Ours,
        _ if zone.rules().takes_over_from(writer, zone.predecessors) => {
            Owner::Takeable(writer.owner.to_string())
        }
        _ => Owner::Other(writer.owner.to_string()),
    }
}

fn marks(zone: ZoneView<'_>, name: &Name) -> Vec<OwnershipRecord> {
    let mut marks: Vec<_> = zone
        .mirror
        .marks_on(name)
        .chain(InlineOwner::marks(zone.mirror.at(name.as_str())))
        .collect();
    // Two writers that raced for a name both marked it. Each sees the same order, so one of them
    // gives way.
    marks.sort_by_key(|(_, mark)| {
        (
            matches!(owner_of(zone, &mark.writer), Owner::Takeable(_)),
            mark.writer.clone(),
        )
    });
    marks
        .into_iter()
        .filter_map(|(set, mark)| {
            let is_duplicate = mark.writer == zone.config.writer
                && mark
                    .installation
                    .as_ref()
                    .is_some_and(|id| zone.peers.duplicate_owners.contains(id));
            // A duplicate owner's mark sits where ours would, so we cannot share a set with that
            // owner.
            let mark = if is_duplicate {
                Mark {
                    shares: Vec::new(),
                    ..mark
                }
            } else {
                mark
            };
            let duplicate =
                || Owner::Other(format!("{} of another installation", mark.writer.owner));
            let owner = if is_duplicate {
                duplicate()
            } else {
                owner_of(zone, &mark.writer)
            };
            let mut covers = mark.keys.clone();
            // Another owner's values leave room for ours.
            if mark.txt.is_some() && matches!(owner, Owner::Other(_)) {
                covers.remove(&PLAIN_TXT);
            }
            Some(OwnershipRecord {
                at: set.name.clone(),
                key: set.key(),
                value: set.values.first()?.clone(),
                owner,
                covers,
                holder: mark.holder.clone(),
                ambiguous: false,
                removable: true,
                form: Form::Mark(Box::new(mark)),
            })
        })
        .collect()
}
