//! Reading a whole zone. Its pages are no snapshot, and no serial shows a change between two of
//! them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use parking_lot::Mutex;
use zonewright_core::{Name, RecordSet, RecordType};
use zonewright_http::{Url, with_retries};
use zonewright_provider::{ErrorKind, Result, Zone};

use crate::{Azure, sets};

type Key = (Name, RecordType);

/// The sets that were listed or written, and are not known to be gone, by zone id.
#[derive(Default)]
pub(crate) struct KnownSets(Mutex<HashMap<String, BTreeSet<Key>>>);

impl KnownSets {
    pub(crate) fn note(&self, zone: &Zone, keys: impl IntoIterator<Item = Key>) {
        self.0
            .lock()
            .entry(zone.id.clone())
            .or_default()
            .extend(keys);
    }

    pub(crate) fn forget(&self, zone: &Zone, key: &Key) {
        self.0
            .lock()
            .entry(zone.id.clone())
            .or_default()
            .remove(key);
    }

    fn missing_from(&self, zone: &Zone, sets: &BTreeMap<Key, RecordSet>) -> Vec<Key> {
        self.0
            .lock()
            .get(&zone.id)
            .into_iter()
            .flatten()
            .filter(|key| !sets.contains_key(key))
            .cloned()
            .collect()
    }
}

impl Azure {
    /// A set can show on two pages, or on none. So one that has gone from a listing of several is
    /// asked for by name.
    pub(crate) async fn sets(&self, zone: &Zone) -> Result<Vec<RecordSet>> {
        let path = [
            zone.apex.as_str(),
            if zone.private { "ALL" } else { "recordsets" },
        ];
        let pages = self
            .client
            .pages(zone.private, &path, |resource| sets::read(resource, zone))
            .await?;
        let is_paged = pages.len() > 1;
        let mut sets: BTreeMap<_, _> = pages
            .into_iter()
            .flatten()
            .map(|set| ((set.name.clone(), set.rtype), set))
            .collect();
        for key in self.known_sets.missing_from(zone, &sets) {
            let found = if is_paged {
                self.set(zone, &key).await?
            } else {
                None
            };
            match found {
                Some(set) => {
                    sets.insert(key, set);
                }
                None => self.known_sets.forget(zone, &key),
            }
        }
        // Other types cannot be asked for in this version of the API.
        self.known_sets.note(
            zone,
            sets.keys()
                .filter(|(_, rtype)| self.capabilities.types.contains(rtype))
                .cloned(),
        );
        Ok(sets.into_values().collect())
    }

    async fn set(&self, zone: &Zone, (name, rtype): &Key) -> Result<Option<RecordSet>> {
        let Some(url) = self.url_of_set(zone, name, *rtype) else {
            return Ok(None);
        };
        match with_retries(|| self.client.get(&url)).await {
            Err(error) if error.kind == ErrorKind::Stale => Ok(None),
            reply => Ok(Some(sets::read(&reply?.json()?, zone))),
        }
    }

    /// `None` for a name outside the zone.
    pub(crate) fn url_of_set(&self, zone: &Zone, name: &Name, rtype: RecordType) -> Option<Url> {
        let relative = name.relative_to(&zone.apex)?;
        let path = [
            zone.apex.as_str(),
            &rtype.to_string(),
            if relative.is_empty() { "@" } else { relative },
        ];
        Some(self.client.url(zone.private, &path))
    }
}
