//! One process's connection to a zone's provider, with faults on demand.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::sleep;
use zonewright_core::{Capabilities, ChangeGroup, Name, RecordSet};
use zonewright_provider::*;

use crate::site::Site;
use crate::store::Author;

/// Each way.
const LATENCY: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Fail(ErrorKind),
    RetryAfter(Duration),
    /// The call takes effect, and its reply never comes.
    LoseReply,
    /// A write without a transaction stops after its first change.
    Halfway,
    /// The reply is what was true this long before it arrives.
    Slow(Duration),
}

pub struct Connection {
    site: Arc<Mutex<Site>>,
    author: Author,
    capabilities: Capabilities,
    /// All that a provider without listings shows of its zone.
    names_given: Mutex<BTreeSet<Name>>,
    is_cut: AtomicBool,
}

fn no_answer() -> Error {
    Error::new(ErrorKind::Unavailable, "no answer")
}

impl Connection {
    pub fn new(site: &Arc<Mutex<Site>>, author: Author) -> Arc<Self> {
        let capabilities = site.lock().capabilities.clone();
        Arc::new(Self {
            site: site.clone(),
            author,
            capabilities,
            names_given: Mutex::default(),
            is_cut: false.into(),
        })
    }

    /// The process is dead, so no further call arrives.
    pub fn cut(&self) {
        self.is_cut.store(true, Ordering::Relaxed);
    }

    /// `act` is told how many changes it may make.
    async fn call<T>(&self, act: impl FnOnce(&mut Site, usize) -> Result<T>) -> Result<T> {
        sleep(LATENCY).await;
        let (result, delay) = {
            let site = &mut *self.site.lock();
            if self.is_cut.load(Ordering::Relaxed) {
                return Err(no_answer());
            }
            if site.is_hidden_from_us {
                return Err(Error::new(
                    ErrorKind::NoSuchZone,
                    "these credentials see no such zone",
                ));
            }
            match site.faults.pop_front() {
                Some(Fault::Fail(kind)) => return Err(Error::new(kind, "injected")),
                Some(Fault::RetryAfter(pause)) => {
                    return Err(Error {
                        retry_after: Some(pause),
                        ..Error::new(ErrorKind::Throttled, "slow down")
                    });
                }
                Some(Fault::Halfway) if !self.capabilities.atomic => {
                    (act(site, 1).and(Err(no_answer())), LATENCY)
                }
                Some(Fault::LoseReply) => (act(site, usize::MAX), self.capabilities.deadline),
                Some(Fault::Slow(delay)) => (act(site, usize::MAX), delay),
                Some(Fault::Halfway) | None => (act(site, usize::MAX), LATENCY),
            }
        };
        sleep(delay).await;
        result
    }

    fn note_names<'a>(&self, names: impl IntoIterator<Item = &'a Name>) {
        if !self.capabilities.lists_zone {
            self.names_given.lock().extend(names.into_iter().cloned());
        }
    }
}

fn version(site: &Site) -> Version {
    Version(site.store.serial.to_string())
}

#[async_trait]
impl Provider for Connection {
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
        let is_shown = |set: &&RecordSet| {
            self.capabilities.lists_zone || self.names_given.lock().contains(&set.name)
        };
        self.call(|site, _| {
            let sets = site
                .store
                .all()
                .map(|stored| &stored.set)
                .filter(is_shown)
                .cloned()
                .collect();
            Ok(Snapshot {
                sets,
                version: Some(version(site)),
            })
        })
        .await
    }

    async fn read_names(&self, _: &Zone, names: &[Name]) -> Result<Vec<RecordSet>> {
        self.note_names(names);
        self.call(|site, _| {
            Ok(names
                .iter()
                .flat_map(|name| site.store.at(name))
                .map(|stored| stored.set.clone())
                .collect())
        })
        .await
    }

    async fn probe(&self, _: &Zone, since: &Version) -> Result<Drift> {
        self.call(|site, _| {
            Ok(if version(site) == *since {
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
        if self.is_cut.load(Ordering::Relaxed) {
            return Err(no_answer());
        }
        self.note_names(
            groups
                .iter()
                .flat_map(ChangeGroup::in_order)
                .map(|change| &change.set().name),
        );
        let write = self.site.lock().send(groups, self.author);
        let delay = self.site.lock().delay(&write);
        if let Some(delay) = delay {
            let site = self.site.clone();
            tokio::spawn(async move {
                sleep(delay).await;
                site.lock().land_late(&write);
            });
            sleep(LATENCY).await;
            return Err(no_answer());
        }
        self.call(|site, most| {
            let was_current = seen == Some(&version(site));
            site.land(&write, most)?;
            Ok(Receipt {
                version: was_current.then(|| version(site)),
                ..Receipt::default()
            })
        })
        .await
    }
}
