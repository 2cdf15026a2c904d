//! A view of a zone that may not be transferred: only the names that we have tried to write, read by queries.
//!
//! A write to a name that is taken fails on its prerequisites. The next read then shows what is there, and the marks
//! show whose it is. So wanted names are created, updated and deleted as safely as with transfers. What cannot be
//! seen is a name of ours that stopped being wanted while we were down.

use std::collections::{BTreeMap, BTreeSet};

use zonewright_core::{ChangeGroup, Name, RecordSet, RecordType};
use zonewright_provider::Result;

use super::connection::Connection;
use super::{transfer, update, wire};
use crate::sets;

#[derive(Default)]
pub(super) struct Glimpse {
    names: BTreeMap<Name, Known>,
    /// The serial at which the cached sets were current.
    serial: Option<u32>,
}

#[derive(Default)]
struct Known {
    /// Asked for one by one, since a server may answer ANY with a single type.
    types: BTreeSet<RecordType>,
    cached: Option<Vec<RecordSet>>,
}

impl Glimpse {
    pub fn watch(&mut self, groups: &[ChangeGroup]) {
        for set in sets::changes(groups).map(|change| change.set()) {
            let known = self.names.entry(set.name.clone()).or_default();
            known.types.insert(set.rtype);
            known.cached = None;
        }
    }

    /// Our own write led to this serial, so the names that it did not touch need no new queries.
    pub fn advance(&mut self, serial: u32) {
        self.serial = self.serial.filter(|seen| seen.wrapping_add(1) == serial).map(|_| serial);
    }

    pub async fn read(&mut self, connection: &mut Connection<'_>, apex: &Name, serial: u32) -> Result<Vec<RecordSet>> {
        if self.serial.replace(serial) != Some(serial) {
            self.names.values_mut().for_each(|known| known.cached = None);
        }
        self.names.entry(apex.clone()).or_default().types.extend([RecordType::Soa, RecordType::Ns]);
        for (name, known) in self.names.iter_mut().filter(|(_, known)| known.cached.is_none()) {
            let is_in_use = name == apex || update::is_in_use(connection, apex, name).await?;
            known.cached = Some(if is_in_use { look_up(connection, name, &known.types).await? } else { Vec::new() });
        }
        self.names.retain(|_, known| known.cached.as_ref().is_some_and(|sets| !sets.is_empty()));
        Ok(self.names.values().flat_map(|known| known.cached.iter().flatten().cloned()).collect())
    }
}

async fn look_up(connection: &mut Connection<'_>, name: &Name, types: &BTreeSet<RecordType>) -> Result<Vec<RecordSet>> {
    let mut records = connection.records(name, wire::ANY).await?;
    for &rtype in types {
        if records.iter().all(|record| record.rtype != rtype) {
            records.extend(connection.records(name, rtype).await?);
        }
    }
    records.retain(|record| !transfer::is_servers_own(record));
    Ok(sets::merged(records))
}
