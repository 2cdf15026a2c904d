//! Where ownership is kept, and ExternalDNS's TXT registry in particular.

mod names;
mod read;
mod values;
mod write;

use std::collections::BTreeSet;

pub use names::{Affix, TxtRegistry};
use read::TxtReader;
pub use values::{EncryptionKey, Labels};

use crate::ownership::OwnershipRecord;
use crate::plan::{Authors, GroupDraft, OwnedAfter, PlanInput};
use crate::{Mirror, Name, ObjectRef, Rdata, RecordSet, RecordType, SetKey, ZoneView};

/// How a zone's ownership is stored. Marks are read under each of these.
#[derive(Clone, Copy)]
pub(crate) enum Registry<'a> {
    /// We write marks, and only read ExternalDNS's records.
    Marks(&'a TxtRegistry),
    /// We write ExternalDNS's records, and a mark only where such a record cannot prove a set ours.
    Txt(&'a TxtRegistry),
    /// Nothing is written, and everything in scope counts as ours.
    Noop,
}

impl<'a> Registry<'a> {
    fn txt(self) -> Option<&'a TxtRegistry> {
        match self {
            Self::Marks(registry) | Self::Txt(registry) => Some(registry),
            Self::Noop => None,
        }
    }

    /// Whether sets count as ours without an ownership record.
    pub fn presumes_ownership(self) -> bool {
        self.txt().is_none()
    }

    /// Whether `value` is one of ExternalDNS's ownership records. `noop` leaves those of others
    /// alone.
    pub fn is_ownership(self, value: &Rdata) -> bool {
        self.txt()
            .unwrap_or(&TxtRegistry::default())
            .read(value)
            .is_some()
    }

    /// Whether publishing `value` would forge an ownership record that we read.
    pub fn is_forgery(self, value: &Rdata) -> bool {
        !self.presumes_ownership() && self.is_ownership(value)
    }

    /// ExternalDNS's ownership records for the `records` at `name`, which `objects` ask for.
    pub fn read(
        self,
        zone: ZoneView<'_>,
        name: &Name,
        records: &[RecordSet],
        objects: &[&ObjectRef],
    ) -> Vec<OwnershipRecord> {
        self.txt().map_or_else(Vec::new, |registry| {
            TxtReader {
                zone,
                registry,
                name,
                records,
                objects,
            }
            .read()
        })
    }

    /// Drafts the TXT records that are due, and adds to `marked` the sets that need our mark.
    pub fn write(
        self,
        zone: ZoneView<'_>,
        input: &PlanInput<'_>,
        after: &OwnedAfter,
        authors: &Authors<'_>,
        marked: &mut BTreeSet<SetKey>,
        draft: &mut GroupDraft<'_>,
    ) {
        let registry = match self {
            Self::Marks(_) => return marked.extend(after.owned.iter().cloned()),
            Self::Txt(registry) => registry,
            Self::Noop => return,
        };
        for winner in authors.winners {
            let key = winner.set.key();
            let is_left_alone = authors.of(winner).next().is_none() && !draft.changes_record(&key);
            if is_left_alone && !after.taken.contains(&key) {
                continue;
            }
            let is_proven = write::write_txt(
                zone,
                registry,
                input,
                authors,
                winner,
                marked.contains(&key),
                draft,
            );
            if !is_proven {
                marked.insert(key);
            }
        }
    }

    /// Every name at which ExternalDNS may keep the ownership of `name`.
    pub fn names_about(self, zone: ZoneView<'_>, name: &Name) -> Vec<Name> {
        let types = TxtRegistry::types()
            .filter(|rtype| zone.manages(*rtype))
            .map(Some)
            .chain([None]);
        types
            .filter_map(|rtype| self.txt()?.txt_name(name, rtype))
            .collect()
    }

    /// The names whose ownership records may read differently when `set` comes or goes.
    pub fn concerned_by(self, mirror: &Mirror, set: &RecordSet) -> Vec<Name> {
        let Some(registry) = self.txt() else {
            return Vec::new();
        };
        let own = [Some(set.rtype), None].map(|rtype| registry.txt_name(&set.name, rtype));
        let stored = own
            .into_iter()
            .flatten()
            .filter(|at| mirror.has(at.as_str(), RecordType::Txt));
        let is_ownership = set.values.iter().any(|value| self.is_ownership(value));
        let txt_names = stored.chain(is_ownership.then(|| set.name.clone()));
        txt_names
            .flat_map(|at| registry.readings(&at))
            .map(|(name, _)| name)
            .collect()
    }
}
