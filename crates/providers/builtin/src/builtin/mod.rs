//! The `builtin` provider: zones that live in this process.

mod apex;
mod rules;

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use zonewright_core::routing::SteeringSupport;
use zonewright_core::{
    AliasSupport, Capabilities, Change, ChangeGroup, Name, RecordSet, RecordType,
};
use zonewright_provider::{
    Drift, Error, ErrorKind, Provider, Receipt, Result, Snapshot, Version, Zone, ZoneDetails,
    ZoneSettings, async_trait,
};

pub use self::apex::with_defaults;
use crate::store::{GeoDatabase, Node, Store, ZoneData};

/// The zones of one server. Clones share them.
#[derive(Clone)]
pub struct Builtin {
    store: Arc<RwLock<Store>>,
    capabilities: Capabilities,
}

impl Default for Builtin {
    fn default() -> Self {
        Self::new()
    }
}

impl Builtin {
    pub fn new() -> Self {
        let capabilities = Capabilities {
            types: RecordType::publishable().collect(),
            generic_types: true,
            alias: AliasSupport::Record,
            atomic: true,
            compare_and_swap: true,
            reads_names: true,
            steering: SteeringSupport {
                weights: true,
                weights_within_places: true,
                ..SteeringSupport::default()
            },
            star_inside_label: true,
            creates_zones: true,
            in_process: true,
            // Queries wait while a batch is applied, so it is kept to about a millisecond.
            max_changes: 1000,
            max_bytes: 1_000_000,
            probe_every: Some(Duration::from_secs(10)),
            // The probe misses nothing.
            read_every: Duration::from_secs(365 * 86_400),
            ..Capabilities::basic()
        };
        Self {
            store: Arc::default(),
            capabilities,
        }
    }

    /// With a MaxMind DB file of countries, which is read into memory, it answers by geography too.
    pub fn with_geography(database: Option<&Path>) -> io::Result<Self> {
        let mut builtin = Self::new();
        if let Some(path) = database {
            let unusable =
                |error| io::Error::other(format!("{}: {error}; give a .mmdb file", path.display()));
            builtin.store.write().geo_database =
                Some(GeoDatabase::open_readfile(path).map_err(unusable)?);
            builtin.capabilities.steering.countries = true;
        }
        Ok(builtin)
    }

    /// Says that the zone's first sync is in. Until then it answers SERVFAIL, since resolvers would
    /// cache an NXDOMAIN.
    pub fn open_zone(&self, zone: &Zone) {
        if let Some(zone) = self.store.write().zones.get_mut(&zone.apex) {
            zone.is_open = true;
        }
    }

    /// These names answer SERVFAIL while they have no records, since they may have had some before
    /// a restart.
    pub fn set_unknown(&self, zone: &Zone, names: Vec<Name>) {
        if let Some(zone) = self.store.write().zones.get_mut(&zone.apex) {
            zone.unknown = names.into_iter().collect();
        }
    }

    /// Puts back what the zone held before a restart. One that has been opened has moved on, and is
    /// left alone.
    pub fn restore(&self, zone: &Zone, sets: &[RecordSet]) {
        let store = &mut *self.store.write();
        let Some(data) = store.zones.get_mut(&zone.apex).filter(|data| !data.is_open) else {
            return;
        };
        for set in sets.iter().filter(|set| set.name.is_within(&zone.apex)) {
            data.put(&set.name, set.rtype, Some(set));
        }
    }

    pub(crate) fn store(&self) -> Arc<RwLock<Store>> {
        self.store.clone()
    }

    fn inspect<T>(&self, zone: &Zone, look: impl FnOnce(&ZoneData) -> T) -> Result<T> {
        self.store
            .read()
            .zones
            .get(&zone.apex)
            .map(look)
            .ok_or_else(|| no_such_zone(&zone.apex))
    }
}

#[async_trait]
impl Provider for Builtin {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    async fn list_zones(&self) -> Result<Vec<Zone>> {
        let mut zones: Vec<_> = self.store.read().zones.keys().map(zone_at).collect();
        zones.sort();
        Ok(zones)
    }

    async fn find_zones(&self, apex: &Name) -> Result<Vec<Zone>> {
        Ok(self
            .store
            .read()
            .zones
            .get(apex)
            .map(|_| zone_at(apex))
            .into_iter()
            .collect())
    }

    async fn read(&self, zone: &Zone) -> Result<Snapshot> {
        self.inspect(zone, |zone| Snapshot {
            sets: zone.sets().collect(),
            version: Some(version_of(zone)),
        })
    }

    async fn read_names(&self, zone: &Zone, names: &[Name]) -> Result<Vec<RecordSet>> {
        self.inspect(zone, |zone| {
            names
                .iter()
                .filter_map(|name| Some(zone.node(name.as_str())?.sets(name)))
                .flatten()
                .collect()
        })
    }

    async fn probe(&self, zone: &Zone, since: &Version) -> Result<Drift> {
        self.inspect(zone, |zone| {
            if version_of(zone) == *since {
                Drift::None
            } else {
                Drift::Unknown
            }
        })
    }

    async fn apply(
        &self,
        zone: &Zone,
        groups: &[ChangeGroup],
        seen: Option<&Version>,
    ) -> Result<Receipt> {
        let changes = || groups.iter().flat_map(ChangeGroup::in_order);
        let store = &mut *self.store.write();
        let data = zone_mut(store, &zone.apex)?;
        let was_current = seen == Some(&version_of(data));
        changes().try_for_each(|change| rules::check_change(data, change))?;
        let undo: Vec<_> = changes()
            .map(|change| (&change.set().name, write(data, change)))
            .collect();
        let checked =
            changes().try_for_each(|change| rules::check_result(store, &zone.apex, change));
        if let Err(error) = checked {
            let data = zone_mut(store, &zone.apex)?;
            for (name, node) in undo.into_iter().rev() {
                data.replace(name, node);
            }
            return Err(error);
        }
        let data = if undo.is_empty() {
            zone_mut(store, &zone.apex)?
        } else {
            note_write(store, &zone.apex)?
        };
        Ok(Receipt {
            version: was_current.then(|| version_of(data)),
            ..Receipt::default()
        })
    }

    async fn create_zone(
        &self,
        apex: &Name,
        settings: &ZoneSettings,
        creator: &str,
    ) -> Result<Zone> {
        rules::check_settings(apex, settings)?;
        let store = &mut *self.store.write();
        if !store.zones.contains_key(apex) {
            let mut zone = ZoneData::new(apex.clone(), creator.to_owned());
            apex::configure(&mut zone, &with_defaults(apex, settings.clone()));
            store.zones.insert(apex.clone(), zone);
            note_write(store, apex)?;
        }
        Ok(zone_at(apex))
    }

    async fn configure_zone(&self, zone: &Zone, settings: &ZoneSettings) -> Result<()> {
        rules::check_settings(&zone.apex, settings)?;
        let store = &mut *self.store.write();
        if apex::configure(zone_mut(store, &zone.apex)?, settings) {
            note_write(store, &zone.apex)?;
        }
        Ok(())
    }

    async fn describe_zone(&self, zone: &Zone) -> Result<ZoneDetails> {
        self.inspect(zone, |zone| ZoneDetails {
            name_servers: zone
                .at_apex(RecordType::Ns)
                .iter()
                .filter_map(|ns| ns.value.target().cloned())
                .collect(),
            ds: Vec::new(),
            creator: Some(zone.creator.clone()),
        })
    }

    async fn delete_zone(&self, zone: &Zone) -> Result<()> {
        let removed = self.store.write().zones.remove(&zone.apex);
        // Freeing a large zone takes a while, so it happens outside the lock.
        drop(removed);
        Ok(())
    }
}

fn write(zone: &mut ZoneData, change: &Change) -> Option<Node> {
    zone.put(&change.set().name, change.set().rtype, change.after())
}

fn note_write<'a>(store: &'a mut Store, apex: &Name) -> Result<&'a mut ZoneData> {
    store.writes += 1;
    let version = store.writes;
    let zone = zone_mut(store, apex)?;
    zone.version = version;
    apex::raise_serial(zone);
    Ok(zone)
}

fn zone_mut<'a>(store: &'a mut Store, apex: &Name) -> Result<&'a mut ZoneData> {
    store.zones.get_mut(apex).ok_or_else(|| no_such_zone(apex))
}

fn zone_at(apex: &Name) -> Zone {
    Zone {
        id: apex.fqdn(),
        apex: apex.clone(),
        private: false,
    }
}

fn version_of(zone: &ZoneData) -> Version {
    Version(zone.version.to_string())
}

fn no_such_zone(apex: &Name) -> Error {
    Error::new(
        ErrorKind::NoSuchZone,
        format!("the built-in server has no zone {apex}"),
    )
}
