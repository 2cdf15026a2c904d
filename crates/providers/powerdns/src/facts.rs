//! What only a whole read of a zone tells, and later calls need.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use zonewright_core::{Change, Name, Rdata, RecordSet, RecordType};

use super::wire::{StoredSet, ZoneInfo};

/// Where the serial does not show changes, whole reads stand in for it, at about this many sets a
/// second.
const SETS_READ_PER_SECOND: u64 = 100;
const PROBES_PER_WITNESS: u32 = 6;

#[derive(Default)]
pub(super) struct ZoneFacts {
    pub is_secondary: bool,
    pub serial_counts_writes: bool,
    next_read: Option<Instant>,
    /// A name below the apex that has records.
    witness: Option<Name>,
    probes: u32,
    /// A read of one name leaves these out.
    disabled: HashMap<Name, Vec<Disabled>>,
}

struct Disabled {
    rtype: RecordType,
    ttl: u32,
    contents: Vec<String>,
}

impl ZoneFacts {
    pub fn new(zone: &ZoneInfo, sets: &[StoredSet]) -> Self {
        let mut disabled = HashMap::<_, Vec<_>>::new();
        for StoredSet {
            set,
            disabled: contents,
        } in sets.iter().filter(|stored| !stored.disabled.is_empty())
        {
            let records = Disabled {
                rtype: set.rtype,
                ttl: set.ttl,
                contents: contents.clone(),
            };
            disabled.entry(set.name.clone()).or_default().push(records);
        }
        Self {
            witness: sets
                .iter()
                .map(|stored| &stored.set)
                .filter(|set| !set.values.is_empty())
                .map(|set| &set.name)
                .find(|name| **name != zone.zone().apex)
                .cloned(),
            probes: 0,
            is_secondary: zone.is_secondary(),
            serial_counts_writes: zone.serial_counts_writes(),
            next_read: Some(
                Instant::now() + Duration::from_secs(sets.len() as u64 / SETS_READ_PER_SECOND),
            ),
            disabled,
        }
    }

    pub fn witness_if_due(&mut self) -> Option<Name> {
        self.probes = (self.probes + 1) % PROBES_PER_WITNESS;
        self.witness.clone().filter(|_| self.probes == 0)
    }

    pub fn is_read_due(&self) -> bool {
        self.next_read.is_none_or(|due| due <= Instant::now())
    }

    pub fn disabled_in(&self, set: &RecordSet) -> &[String] {
        let mut at_name = self.disabled.get(&set.name).into_iter().flatten();
        at_name
            .find(|records| records.rtype == set.rtype)
            .map_or(&[], |records| &records.contents)
    }

    /// A set without values for each type that has disabled records at the name.
    pub fn disabled_at(&self, name: &Name) -> impl Iterator<Item = RecordSet> {
        let at_name = self
            .disabled
            .get(name)
            .into_iter()
            .flatten()
            .filter(|records| !records.contents.is_empty());
        at_name.map(|records| RecordSet::new(name.clone(), records.rtype, records.ttl, []))
    }

    /// Notes a change that was applied: a disabled record whose value we wrote is now enabled.
    pub fn note(&mut self, change: &Change) {
        self.witness
            .take_if(|witness| *witness == change.set().name && change.after().is_none());
        let Some(new) = change.after() else { return };
        self.witness = Some(new.name.clone());
        for records in self
            .disabled
            .get_mut(&new.name)
            .into_iter()
            .flatten()
            .filter(|other| other.rtype == new.rtype)
        {
            records.ttl = new.ttl;
            records
                .contents
                .retain(|content| !new.values.contains(&Rdata::from_stored(new.rtype, content)));
        }
    }
}
