//! What is known of a zone that may not be transferred: the apex, and each name that was asked
//! about or written to.

use std::collections::{BTreeMap, BTreeSet};

use zonewright_core::{ChangeGroup, Name, RecordSet};
use zonewright_provider::Result;

use super::connection::Connection;
use super::lookup::sets_at;
use super::prerequisites::{Expect, exceptions};
use super::wire::ANY;
use zonewright_provider::sets;

/// A server's place in the list, and its serial.
type Serial = (usize, u32);

#[derive(Default)]
pub(super) struct KnownNames {
    /// Empty names stay, since somebody else may come to use them.
    names: BTreeMap<Name, KnownName>,
    /// When the names that are current were read.
    serial: Option<Serial>,
}

#[derive(Default)]
struct KnownName {
    /// As last read or sent.
    sets: Vec<RecordSet>,
    is_current: bool,
}

impl KnownNames {
    /// Comes before the write, which may land without an answer.
    pub fn note_write(&mut self, groups: &[ChangeGroup]) {
        for change in sets::changes(groups) {
            let known = self.names.entry(change.set().name.clone()).or_default();
            known.is_current = false;
            known.sets.extend(
                change
                    .after()
                    .filter(|new| !known.sets.contains(new))
                    .cloned(),
            );
        }
    }

    /// Our own write led to this serial, so the names that it did not touch need no new queries.
    pub fn advance(&mut self, (server, serial): Serial) {
        if self.serial == Some((server, serial.wrapping_sub(1))) {
            self.serial = Some((server, serial));
        }
    }

    /// The sets at all known names. A read that is cut short goes on where it stopped, while the
    /// serial stands.
    pub async fn read_all(
        &mut self,
        connection: &mut Connection<'_>,
        apex: &Name,
        serial: Serial,
    ) -> Result<Vec<RecordSet>> {
        if self.serial != Some(serial) {
            self.serial = Some(serial);
            for known in self.names.values_mut() {
                known.is_current = false;
            }
        }
        self.names.entry(apex.clone()).or_default().is_current = false;
        let outdated = self.names.iter().filter(|(_, known)| !known.is_current);
        let outdated: BTreeSet<_> = outdated.map(|(name, _)| name.clone()).collect();
        self.refresh(connection, apex, &outdated).await?;
        Ok(self
            .names
            .values()
            .flat_map(|known| known.sets.iter().cloned())
            .collect())
    }

    /// The sets at these names, read afresh.
    pub async fn read(
        &mut self,
        connection: &mut Connection<'_>,
        apex: &Name,
        names: &[Name],
    ) -> Result<Vec<RecordSet>> {
        let names: BTreeSet<_> = names
            .iter()
            .filter(|name| name.is_within(apex) && name.fits())
            .cloned()
            .collect();
        for name in &names {
            self.names.entry(name.clone()).or_default().is_current = false;
        }
        self.refresh(connection, apex, &names).await?;
        Ok(names
            .iter()
            .flat_map(|name| self.names[name].sets.iter().cloned())
            .collect())
    }

    /// Names that are still empty cost one message for hundreds.
    async fn refresh(
        &mut self,
        connection: &mut Connection<'_>,
        apex: &Name,
        names: &BTreeSet<Name>,
    ) -> Result<()> {
        let (were_empty, were_used): (Vec<_>, Vec<_>) = names
            .iter()
            .map(|name| (name, ANY))
            .partition(|(name, _)| self.names[*name].sets.is_empty());
        let mut changed = BTreeSet::new();
        changed.extend(exceptions(connection, apex, &were_empty, Expect::Absent).await?);
        changed.extend(exceptions(connection, apex, &were_used, Expect::Present).await?);
        for name in names {
            let before = &self.names[name].sets;
            let is_in_use = before.is_empty() == changed.contains(&(name, ANY));
            let sets = if is_in_use {
                sets_at(connection, apex, name, before).await?
            } else {
                Vec::new()
            };
            self.names.insert(
                name.clone(),
                KnownName {
                    sets,
                    is_current: true,
                },
            );
        }
        Ok(())
    }
}
