//! Works out, from both ownership formats, who owns each set of one name.

use std::collections::BTreeSet;

use super::{Holder, Labels, Mark, TxtRegistry, Writer};
use crate::{Name, ObjectRef, Rdata, RecordSet, RecordType, Rules, SetKey, ZoneView};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Title {
    Ours,
    /// Another owner's, and we were told to take it once it is wanted.
    Takeable(String),
    Other(String),
    Nobody,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Mark(Mark),
    /// ExternalDNS's record for one type.
    Typed(Labels),
    /// ExternalDNS's old record for a whole name.
    Old,
}

/// One ownership record.
#[derive(Clone, Debug)]
pub(crate) struct Proof {
    pub form: Form,
    /// The TXT set, and the value in it.
    pub at: Name,
    pub key: SetKey,
    pub value: Rdata,
    pub title: Title,
    pub covers: BTreeSet<SetKey>,
    pub holder: Option<Holder>,
    /// It could as well be about another name that has records.
    pub ambiguous: bool,
    pub removable: bool,
}

/// The records at one name, and who owns them.
#[derive(Clone, Debug)]
pub struct Tenure {
    /// Without ownership values, and without what DNSSEC adds.
    pub records: Vec<RecordSet>,
    /// Strongest first.
    pub(crate) proofs: Vec<Proof>,
    /// With no registry, the keys that count as ours.
    presumed: Vec<SetKey>,
}

impl Tenure {
    /// `objects` ask for the name, or were seen to. They decide what an ambiguous ownership record is about.
    pub fn of(zone: ZoneView<'_>, name: &Name, objects: &[&ObjectRef]) -> Self {
        let records = records_at(zone, name);
        let mut proofs = marks(zone, name);
        let mut presumed = Vec::new();
        match zone.registry() {
            Some(registry) => proofs.extend(Reader { zone, registry, name, records: &records, objects }.proofs()),
            None => presumed.extend(records.iter().filter(|set| may_own(zone, set)).map(RecordSet::key)),
        }
        Self { records, proofs, presumed }
    }

    pub fn title(&self, key: &SetKey) -> Title {
        match self.proof(key) {
            Some(proof) => proof.title.clone(),
            None if self.presumed.contains(key) => Title::Ours,
            None => Title::Nobody,
        }
    }

    pub(crate) fn proof(&self, key: &SetKey) -> Option<&Proof> {
        self.proofs.iter().find(|proof| proof.covers.contains(key))
    }

    pub fn record(&self, key: &SetKey) -> Option<&RecordSet> {
        self.records.iter().find(|set| set.has_key(key))
    }

    pub fn our_records(&self) -> impl Iterator<Item = &RecordSet> {
        self.records.iter().filter(|set| self.title(&set.key()) == Title::Ours)
    }

    pub(crate) fn our_proofs(&self) -> impl Iterator<Item = &Proof> {
        self.proofs.iter().filter(|proof| proof.title == Title::Ours)
    }

    /// Whether any record, or any ownership record, is ours.
    pub fn is_ours(&self) -> bool {
        self.our_proofs().next().is_some() || self.our_records().next().is_some()
    }

    /// The objects that our records were published for.
    pub fn holders(&self) -> impl Iterator<Item = &Holder> {
        self.our_proofs().filter_map(|proof| proof.holder.as_ref())
    }
}

fn records_at(zone: ZoneView<'_>, name: &Name) -> Vec<RecordSet> {
    let plain = TxtRegistry::default();
    let registry = zone.registry().unwrap_or(&plain);
    let sets = zone.mirror.at(name.as_str()).iter();
    sets.filter(|set| !matches!(set.rtype, RecordType::Rrsig | RecordType::Nsec) && Mark::read(set).is_none())
        .filter_map(|set| {
            if set.rtype != RecordType::Txt || set.values.is_empty() {
                return Some(set.clone());
            }
            let values = set.values.iter().filter(|value| registry.read(value).is_none()).cloned().collect();
            Some(RecordSet { values, ..set.clone() }).filter(|set| !set.values.is_empty())
        })
        .collect()
}

/// Whether `set` can be ours without an ownership record of its own type.
fn may_own(zone: ZoneView<'_>, set: &RecordSet) -> bool {
    let at_apex = zone.is_apex(&set.name) || zone.mirror.has(set.name.as_str(), RecordType::Soa);
    zone.manages(set.rtype) && set.rtype != RecordType::Soa && !(set.rtype == RecordType::Ns && at_apex)
}

fn title_of(zone: ZoneView<'_>, writer: &Writer) -> Title {
    let is_takeable = match &zone.config.rules {
        Rules::Native(rules) => rules.take_over_from.iter().any(|text| writer.answers_to(text)),
        Rules::ExternalDns(rules) => writer.zone.is_empty() && rules.migrate_from.as_deref() == Some(&writer.owner),
    };
    match writer {
        _ if *writer == zone.config.writer => Title::Ours,
        _ if is_takeable => Title::Takeable(writer.owner.to_string()),
        _ => Title::Other(writer.owner.to_string()),
    }
}

fn marks(zone: ZoneView<'_>, name: &Name) -> Vec<Proof> {
    let mut marks: Vec<_> = zone.mirror.marks_on(name).collect();
    // Two writers that raced for a name both marked it. Each sees the same order, so one of them gives way.
    marks.sort_by_key(|(_, mark)| (matches!(title_of(zone, &mark.writer), Title::Takeable(_)), mark.writer.clone()));
    marks
        .into_iter()
        .filter_map(|(set, mark)| {
            Some(Proof {
                at: set.name.clone(),
                key: set.key(),
                value: set.values.first()?.clone(),
                title: title_of(zone, &mark.writer),
                covers: mark.keys.clone(),
                holder: mark.holder.clone(),
                ambiguous: false,
                removable: true,
                form: Form::Mark(mark),
            })
        })
        .collect()
}

/// Finds ExternalDNS's ownership records for one name.
struct Reader<'a> {
    zone: ZoneView<'a>,
    registry: &'a TxtRegistry,
    name: &'a Name,
    records: &'a [RecordSet],
    objects: &'a [&'a ObjectRef],
}

impl Reader<'_> {
    fn proofs(&self) -> Vec<Proof> {
        let types = TxtRegistry::types().filter(|rtype| self.zone.manages(*rtype));
        let mut proofs: Vec<_> = types.flat_map(|rtype| self.proofs_for(Some(rtype), &[])).collect();
        for mut old in self.proofs_for(None, &proofs) {
            // Its owner has since said which types it means.
            let is_live = |typed: &&Proof| self.records.iter().any(|set| typed.covers.contains(&set.key()));
            if proofs.iter().filter(is_live).any(|typed| typed.title == old.title && typed.key == old.key) {
                old.covers.retain(|key| key.rtype.gives_addresses());
            }
            proofs.push(old);
        }
        proofs
    }

    /// An ambiguous record counts if its object asks for the name, or is the one that the `typed` records name.
    fn proofs_for(&self, rtype: Option<RecordType>, typed: &[Proof]) -> Vec<Proof> {
        let Some(at) = self.registry.txt_name(self.name, rtype) else { return Vec::new() };
        let in_zone = at.is_within(&self.zone.config.apex);
        let mirror = if in_zone { Some(self.zone.mirror) } else { self.zone.parent };
        let sets = mirror.into_iter().flat_map(|mirror| mirror.at(at.as_str()));
        let values = sets.flat_map(|set| set.values.iter().map(move |value| (set, value)));
        let mut proofs: Vec<_> = values
            .filter_map(|(set, value)| {
                let labels = self.registry.read(value)?;
                let holder = labels.holder();
                let ambiguous = is_ambiguous(self.zone, self.registry, self.name, &at);
                let is_involved = |holder: &Holder| {
                    self.objects.iter().any(|object| holder.is(object))
                        || typed.iter().any(|proof| proof.holder.as_ref() == Some(holder))
                };
                let is_marked = ambiguous && is_marked(self.zone, self.name, rtype);
                if ambiguous && !is_marked && !holder.as_ref().is_some_and(is_involved) {
                    return None;
                }
                let covers = self.covered_by(rtype, set);
                let is_live = self.records.iter().any(|record| covers.contains(&record.key()));
                Some(Proof {
                    at: at.clone(),
                    key: set.key(),
                    value: value.clone(),
                    title: title_of(self.zone, &Writer::new(labels.owner(), None)),
                    covers,
                    holder,
                    ambiguous,
                    removable: in_zone && (is_live || is_marked || !ambiguous),
                    form: if rtype.is_some() { Form::Typed(labels) } else { Form::Old },
                })
            })
            .collect();
        // Where owners disagree, nothing is proven ours.
        proofs.sort_by(|a, b| b.title.cmp(&a.title));
        proofs
    }

    fn covered_by(&self, rtype: Option<RecordType>, txt: &RecordSet) -> BTreeSet<SetKey> {
        let always: &[RecordType] = match &rtype {
            Some(RecordType::Cname) => &[RecordType::Cname, RecordType::Alias],
            Some(rtype) => std::slice::from_ref(rtype),
            None => &[RecordType::A, RecordType::Cname, RecordType::Alias],
        };
        let stored = self.records.iter().filter(|set| set.set_id == txt.set_id && vouches_for(rtype, set));
        let types = always.iter().copied().chain(stored.filter(|set| may_own(self.zone, set)).map(|set| set.rtype));
        types.map(|rtype| SetKey { rtype, set_id: txt.set_id.clone() }).collect()
    }
}

/// Whether an ownership record at `at` could as well be about the records of some name other than `name`.
pub(crate) fn is_ambiguous(zone: ZoneView<'_>, registry: &TxtRegistry, name: &Name, at: &Name) -> bool {
    let mut others = registry.readings(at).into_iter().filter(|(other, _)| other != name);
    others.any(|(other, rtype)| {
        zone.mirror.at(other.as_str()).iter().any(|set| vouches_for(rtype, set)) || is_marked(zone, &other, rtype)
    })
}

/// Whether our mark on `name` covers `rtype`. One is written beside every ambiguous record, to say whose that is.
fn is_marked(zone: ZoneView<'_>, name: &Name, rtype: Option<RecordType>) -> bool {
    let mut keys = zone
        .mirror
        .marks_on(name)
        .filter(|(_, mark)| mark.writer == zone.config.writer)
        .flat_map(|(_, mark)| mark.keys);
    keys.any(|key| Some(key.rtype.as_external_dns_sees_it()) == rtype)
}

/// Whether an ownership record for `rtype`, or an old one, can be about `set`.
fn vouches_for(rtype: Option<RecordType>, set: &RecordSet) -> bool {
    let seen_as = set.rtype.as_external_dns_sees_it();
    match rtype {
        // Releases up to v0.21 file a Route 53 alias under CNAME.
        Some(RecordType::Cname) if set.rtype.is_address() => set.values.iter().any(|value| value.target().is_some()),
        Some(rtype) => seen_as == rtype,
        None => {
            TxtRegistry::types().any(|known| known == seen_as) && !matches!(seen_as, RecordType::Aaaa | RecordType::Txt)
        }
    }
}
