//! A provider in memory, with the rules of a real one and faults on demand.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use zonewright_core::*;
use zonewright_provider::*;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Fail(ErrorKind),
    RetryAfter(Duration),
    /// The call takes effect, and its reply never comes.
    LoseReply,

    /// The reply is what was true this long before it arrives.
    Slow(Duration),
}

#[derive(Default)]
pub struct Store {
    pub zone: Mirror,
    serial: u64,
    /// For the next calls, one each.
    pub faults: VecDeque<Fault>,
    pub is_down: bool,
    /// Writes to these names fail so.
    pub poison: Vec<(Name, ErrorKind)>,
    /// Writes of these types are refused.
    pub denied_types: Vec<RecordType>,
    pub calls: Vec<&'static str>,
    /// The groups that have deleted a name's last record.
    pub removed: Vec<(ChangeGroup, tokio::time::Instant)>,
}

impl Store {
    /// Changes the zone as a person would.
    pub fn edit(&mut self, change: Change) {
        self.zone.apply(&change);
        self.serial += 1;
    }

    pub fn count(&self, call: &str) -> usize {
        self.calls.iter().filter(|made| **made == call).count()
    }

    fn version(&self) -> Version {
        Version(self.serial.to_string())
    }

    fn write(&mut self, groups: &[ChangeGroup], capabilities: &Capabilities) -> Result<()> {
        let mut changes: Vec<_> = groups.iter().flat_map(ChangeGroup::in_order).collect();
        let keys: BTreeSet<_> = changes
            .iter()
            .map(|change| (&change.set().name, change.set().key()))
            .collect();
        assert_eq!(keys.len(), changes.len(), "a set appears twice");
        assert!(
            groups.len() == 1 || (capabilities.atomic && changes.len() <= capabilities.max_changes)
        );
        if capabilities.atomic {
            changes.sort_by_key(|change| change.after().is_some());
        }
        let mut zone = self.zone.clone();
        let result = changes
            .into_iter()
            .try_for_each(|change| self.step(&mut zone, change, capabilities));
        if result.is_ok() || !capabilities.atomic {
            let is_removal = |group: &&ChangeGroup| {
                !group.records.is_empty()
                    && group.records.iter().all(|change| change.after().is_none())
            };
            let has_address = |name: &Name| {
                zone.at(name.as_str())
                    .iter()
                    .any(|set| set.rtype.gives_addresses())
            };
            let removed = groups
                .iter()
                .filter(is_removal)
                .filter(|group| !has_address(&group.name));
            self.removed
                .extend(removed.map(|group| (group.clone(), tokio::time::Instant::now())));
            self.zone = zone;
            self.serial += 1;
        }
        result
    }

    fn step(&self, zone: &mut Mirror, change: &Change, capabilities: &Capabilities) -> Result<()> {
        let set = change.set();
        if let Some((_, kind)) = self.poison.iter().find(|(name, _)| *name == set.name) {
            return Err(Error::new(*kind, format!("{} is poison", set.name)));
        }
        if self.denied_types.contains(&set.rtype) {
            return Err(Error::new(ErrorKind::Refused, "outside the key's grant"));
        }
        if capabilities.compare_and_swap && zone.get(&set.name, &set.key()) != change.before() {
            return Err(Error::new(ErrorKind::Stale, "not as you saw it"));
        }
        let after = zone.after(change);
        if after.len() > 1 && after.iter().any(|set| set.rtype == RecordType::Cname) {
            return Err(Error::new(ErrorKind::Refused, "conflicts with another set"));
        }
        zone.apply(change);
        Ok(())
    }
}

/// One process's connection to a store.
pub struct Model {
    store: Arc<Mutex<Store>>,
    capabilities: Capabilities,
    /// The process is dead, so no further call arrives.
    pub is_cut: AtomicBool,
}

pub fn like_powerdns() -> Capabilities {
    Capabilities {
        atomic: true,
        reads_names: true,
        max_changes: 64,
        probe_every: Some(Duration::from_secs(10)),
        read_every: Duration::from_secs(600),
        deadline: Duration::from_secs(5),
        ..Capabilities::basic()
    }
}

impl Model {
    pub fn new(store: &Arc<Mutex<Store>>, capabilities: Capabilities) -> Arc<Self> {
        Arc::new(Self {
            store: store.clone(),
            capabilities,
            is_cut: AtomicBool::new(false),
        })
    }

    async fn call<T>(
        &self,
        name: &'static str,
        act: impl FnOnce(MutexGuard<'_, Store>) -> Result<T>,
    ) -> Result<T> {
        tokio::time::sleep(Duration::from_millis(5)).await;
        let down = || Error::new(ErrorKind::Unavailable, "down");
        let (result, delay) = {
            let mut store = self.store.lock();
            if self.is_cut.load(Ordering::Relaxed) {
                return Err(down());
            }
            store.calls.push(name);
            match store.faults.pop_front() {
                _ if store.is_down => return Err(down()),
                Some(Fault::Fail(kind)) => return Err(Error::new(kind, "injected")),
                Some(Fault::RetryAfter(pause)) => {
                    return Err(Error {
                        retry_after: Some(pause),
                        ..Error::new(ErrorKind::Throttled, "slow down")
                    });
                }
                Some(Fault::LoseReply) => (act(store), self.capabilities.deadline),
                Some(Fault::Slow(delay)) => (act(store), delay),
                None => (act(store), Duration::from_millis(5)),
            }
        };
        tokio::time::sleep(delay).await;
        result
    }
}

#[async_trait]
impl Provider for Model {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    async fn list_zones(&self) -> Result<Vec<Zone>> {
        Err(Error::unsupported("listing zones"))
    }

    async fn describe_zone(&self, _: &Zone) -> Result<ZoneDetails> {
        Err(Error::unsupported("describing zones"))
    }

    async fn read(&self, _: &Zone) -> Result<Snapshot> {
        self.call("read", |store| {
            Ok(Snapshot {
                sets: store.zone.sets().cloned().collect(),
                version: Some(store.version()),
            })
        })
        .await
    }

    async fn read_names(&self, _: &Zone, names: &[Name]) -> Result<Vec<RecordSet>> {
        self.call("read_names", |store| {
            Ok(names
                .iter()
                .flat_map(|name| store.zone.at(name.as_str()).to_vec())
                .collect())
        })
        .await
    }

    async fn probe(&self, _: &Zone, since: &Version) -> Result<Drift> {
        self.call("probe", |store| {
            Ok(if store.version() == *since {
                Drift::None
            } else {
                Drift::Unknown
            })
        })
        .await
    }

    async fn apply(
        &self,
        _: &Zone,
        groups: &[ChangeGroup],
        seen: Option<&Version>,
    ) -> Result<Receipt> {
        self.call("apply", |mut store| {
            let was_current = seen == Some(&store.version());
            store.write(groups, &self.capabilities)?;
            Ok(Receipt {
                version: was_current.then(|| store.version()),
                ..Receipt::default()
            })
        })
        .await
    }
}
