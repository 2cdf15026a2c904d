//! Reading a zone, or some names. A listing's pages are no snapshot, and no serial shows a change
//! between two of them.

use std::collections::{BTreeMap, HashMap};

use parking_lot::Mutex;
use zonewright_core::ownership::MARK_LABEL;
use zonewright_core::{Name, RecordSet, RecordType};
use zonewright_http::{Url, with_retries};
use zonewright_provider::{ErrorKind, Result, Zone};

use crate::pace::Operation;
use crate::{Azure, sets};

type Key = (Name, RecordType);

/// What tells a stranger's address from ours. Any other set that is in the way fails the write.
const ADDRESS_TYPES: [RecordType; 3] = [RecordType::A, RecordType::Aaaa, RecordType::Cname];

/// The sets that were listed or written, and are not known to be gone, by zone id. Those of types
/// that cannot be asked for are kept whole.
#[derive(Default)]
pub(crate) struct KnownSets(Mutex<HashMap<String, BTreeMap<Key, Kept>>>);

type Kept = Option<Box<RecordSet>>;

impl KnownSets {
    pub(crate) fn note(&self, zone: &Zone, keys: impl IntoIterator<Item = Key>) {
        self.0
            .lock()
            .entry(zone.id.clone())
            .or_default()
            .extend(keys.into_iter().map(|key| (key, None)));
    }

    fn keep(&self, zone: &Zone, set: &RecordSet) {
        self.0
            .lock()
            .entry(zone.id.clone())
            .or_default()
            .insert((set.name.clone(), set.rtype), Some(Box::new(set.clone())));
    }

    pub(crate) fn forget(&self, zone: &Zone, key: &Key) {
        self.0
            .lock()
            .entry(zone.id.clone())
            .or_default()
            .remove(key);
    }

    pub(crate) fn count(&self, zone: &Zone) -> usize {
        self.0.lock().get(&zone.id).map_or(0, BTreeMap::len)
    }

    fn at(&self, zone: &Zone, name: &Name) -> BTreeMap<RecordType, Kept> {
        let known = self.0.lock();
        let from_the_name = known
            .get(&zone.id)
            .into_iter()
            .flat_map(|sets| sets.range((name.clone(), RecordType::A)..));
        from_the_name
            .take_while(|((at, _), _)| at == name)
            .map(|((_, rtype), kept)| (*rtype, kept.clone()))
            .collect()
    }

    /// Each with whether it can be asked for.
    fn missing_from(&self, zone: &Zone, sets: &BTreeMap<Key, RecordSet>) -> Vec<(Key, bool)> {
        let known = self.0.lock();
        let missing = known
            .get(&zone.id)
            .into_iter()
            .flatten()
            .filter(|(key, _)| !sets.contains_key(key));
        missing
            .map(|(key, kept)| (key.clone(), kept.is_none()))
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
            .pages(
                zone.private,
                &path,
                |resource| sets::read(resource, zone),
                || self.pace.wait(zone, Operation::List),
            )
            .await?;
        let is_paged = pages.len() > 1;
        let mut sets: BTreeMap<_, _> = pages
            .into_iter()
            .flatten()
            .map(|set| ((set.name.clone(), set.rtype), set))
            .collect();
        for (key, can_be_asked_for) in self.known_sets.missing_from(zone, &sets) {
            let found = if is_paged && can_be_asked_for {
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
        for (key, set) in &sets {
            // Other types cannot be asked for in this version of the API.
            if self.capabilities.types.contains(&set.rtype) {
                self.known_sets.note(zone, [key.clone()]);
            } else {
                self.known_sets.keep(zone, set);
            }
        }
        Ok(sets.into_values().collect())
    }

    /// Azure has no call for all the types at a name. So this asks for the known sets and for
    /// addresses, unless a listing takes fewer calls.
    pub(crate) async fn sets_at(&self, zone: &Zone, names: &[Name]) -> Result<Vec<RecordSet>> {
        let mut found = Vec::new();
        let mut keys = Vec::new();
        for name in names {
            let mut known = self.known_sets.at(zone, name);
            let is_a_mark = name.labels().any(|label| label == MARK_LABEL);
            for rtype in if is_a_mark {
                &[RecordType::Txt][..]
            } else {
                &ADDRESS_TYPES
            } {
                known.insert(*rtype, None);
            }
            keys.extend(
                known
                    .iter()
                    .filter(|(_, kept)| kept.is_none())
                    .map(|(rtype, _)| (name.clone(), *rtype)),
            );
            found.extend(known.into_values().flatten().map(|kept| *kept));
        }
        let page_size = if zone.private { 100 } else { 1000 };
        if self.known_sets.count(zone).div_ceil(page_size) <= keys.len() {
            let mut all = self.sets(zone).await?;
            all.retain(|set| names.contains(&set.name));
            return Ok(all);
        }
        for key in keys {
            let set = self.set(zone, &key).await?;
            match &set {
                Some(_) => self.known_sets.note(zone, [key]),
                None => self.known_sets.forget(zone, &key),
            }
            found.extend(set);
        }
        Ok(found)
    }

    async fn set(&self, zone: &Zone, (name, rtype): &Key) -> Result<Option<RecordSet>> {
        let Some(url) = self.url_of_set(zone, name, *rtype) else {
            return Ok(None);
        };
        self.pace.wait(zone, Operation::Get).await;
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
