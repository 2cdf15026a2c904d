//! Reads ExternalDNS's ownership records .

use std::collections::BTreeSet;

use super::TxtRegistry;
use crate::ownership::{Form, Holder, OwnershipRecord, Writer, may_own, owner_of};
use crate::{Name, ObjectRef, RecordSet, RecordType, SetKey, ZoneView};

/// Finds ExternalDNS's ownership records for one name.
pub(super) struct TxtReader<'a> {
    pub zone: ZoneView<'a>,
    pub registry: &'a TxtRegistry,
    pub name: &'a Name,
    pub records: &'a [RecordSet],
    pub objects: &'a [&'a ObjectRef],
}

impl TxtReader<'_> {
    pub fn read(&self) -> Vec<OwnershipRecord> {
        let types = TxtRegistry::types().filter(|rtype| self.zone.manages(*rtype));
        let mut found: Vec<_> = types
            .flat_map(|rtype| self.read_type(Some(rtype), &[]))
            .collect();
        for mut old in self.read_type(None, &found) {
            // Its owner has since said which types it means.
            let is_live = |typed: &&OwnershipRecord| {
                self.records
                    .iter()
                    .any(|set| typed.covers.contains(&set.key()))
            };
            if found
                .iter()
                .filter(is_live)
                .any(|typed| typed.owner == old.owner && typed.key == old.key)
            {
                old.covers.retain(|key| key.rtype.gives_addresses());
            }
            found.push(old);
        }
        found
    }

    /// An ambiguous record counts if its object asks for the name, or is the one that the `typed`
    /// records name.
    fn read_type(
        &self,
        rtype: Option<RecordType>,
        typed: &[OwnershipRecord],
    ) -> Vec<OwnershipRecord> {
        let Some(at) = self.registry.txt_name(self.name, rtype) else {
            return Vec::new();
        };
        let in_zone = at.is_within(&self.zone.config.apex);
        let mirror = if in_zone {
            Some(self.zone.mirror)
        } else {
            self.zone.parent
        };
        let sets = mirror.into_iter().flat_map(|mirror| mirror.at(at.as_str()));
        let values = sets.flat_map(|set| set.values.iter().map(move |value| (set, value)));
        let mut found: Vec<_> = values
            .filter_map(|(set, value)| {
                let labels = self.registry.read(value)?;
                let holder = labels.holder();
                let ambiguous = is_ambiguous(self.zone, self.registry, self.name, &at);
                let is_involved = |holder: &Holder| {
                    self.objects.iter().any(|object| holder.is(object))
                        || typed
                            .iter()
                            .any(|record| record.holder.as_ref() == Some(holder))
                };
                let is_marked = ambiguous && is_marked(self.zone, self.name, rtype);
                if ambiguous && !is_marked && !holder.as_ref().is_some_and(is_involved) {
                    return None;
                }
                let covers = self.covered_by(rtype, set);
                let is_live = self
                    .records
                    .iter()
                    .any(|record| covers.contains(&record.key()));
                Some(OwnershipRecord {
                    at: at.clone(),
                    key: set.key(),
                    value: value.clone(),
                    owner: owner_of(self.zone, &Writer::new(labels.owner(), None)),
                    covers,
                    holder,
                    ambiguous,
                    removable: in_zone && (is_live || is_marked || !ambiguous),
                    form: if rtype.is_some() {
                        Form::Typed(labels)
                    } else {
                        Form::Old
                    },
                })
            })
            .collect();
        // Where owners disagree, nothing is proven ours.
        found.sort_by(|a, b| b.owner.cmp(&a.owner));
        found
    }

    fn covered_by(&self, rtype: Option<RecordType>, txt: &RecordSet) -> BTreeSet<SetKey> {
        let always: &[RecordType] = match &rtype {
            Some(RecordType::Cname) => &[RecordType::Cname, RecordType::Alias],
            Some(rtype) => std::slice::from_ref(rtype),
            None => &[RecordType::A, RecordType::Cname, RecordType::Alias],
        };
        let stored = self
            .records
            .iter()
            .filter(|set| set.set_id == txt.set_id && vouches_for(rtype, set));
        let types = always.iter().copied().chain(
            stored
                .filter(|set| may_own(self.zone, set))
                .map(|set| set.rtype),
        );
        types
            .map(|rtype| SetKey {
                rtype,
                set_id: txt.set_id.clone(),
            })
            .collect()
    }
}

/// Whether an ownership record at `at` could as well be about the records of some name other than
/// `name`.
pub(super) fn is_ambiguous(
    zone: ZoneView<'_>,
    registry: &TxtRegistry,
    name: &Name,
    at: &Name,
) -> bool {
    let mut others = registry
        .readings(at)
        .into_iter()
        .filter(|(other, _)| other != name);
    others.any(|(other, rtype)| {
        zone.mirror
            .at(other.as_str())
            .iter()
            .any(|set| vouches_for(rtype, set))
            || is_marked(zone, &other, rtype)
    })
}

/// Whether our mark on `name` covers `rtype`. One is written beside every ambiguous record, to say
/// whose that is.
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
        Some(RecordType::Cname) if set.rtype.is_address() => {
            set.values.iter().any(|value| value.target().is_some())
        }
        Some(rtype) => seen_as == rtype,
        None => {
            TxtRegistry::types().any(|known| known == seen_as)
                && !matches!(seen_as, RecordType::Aaaa | RecordType::Txt)
        }
    }
}
