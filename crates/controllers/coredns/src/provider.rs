//! The provider that the engine sees. It reads what is committed, and hands each write to the
//! worker.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot, watch};
use zonewright_core::{Capabilities, Change, ChangeGroup, Name};
use zonewright_provider::{
    Drift, Error, ErrorKind, Provider, Receipt, Result, Snapshot, Version, Zone as ZoneHandle,
    ZoneDetails, ZoneSettings, async_trait,
};

use crate::content::Content;
use crate::view::View;
use crate::zone::Zone;

#[derive(Debug)]
pub enum Edit {
    Create {
        settings: ZoneSettings,
        creator: String,
    },
    Configure(ZoneSettings),
    Apply(Vec<Change>),
    Delete,
}

pub struct Command {
    pub apex: Name,
    pub edit: Edit,
    /// The zone's serials before and after, once every pod answers with the edit.
    pub reply: oneshot::Sender<Result<[u32; 2]>>,
}

impl Edit {
    pub fn only_removes(&self) -> bool {
        match self {
            Self::Apply(changes) => changes.iter().all(|change| change.after().is_none()),
            other => matches!(other, Self::Delete),
        }
    }

    /// After an error, `zones` is as it was.
    pub fn apply(&self, apex: &Name, zones: &mut BTreeMap<String, Arc<Zone>>) -> Result<()> {
        let existing = || {
            zones
                .get(apex.as_str())
                .map(|zone| Zone::clone(zone))
                .ok_or_else(|| no_such_zone(apex))
        };
        let zone = match self {
            Self::Create { settings, creator } => {
                existing().or_else(|_| Zone::new(apex, settings, creator))?
            }
            Self::Configure(settings) => {
                existing().and_then(|mut zone| zone.configure(settings).map(|()| zone))?
            }
            Self::Apply(changes) => {
                existing().and_then(|mut zone| zone.apply(changes).map(|()| zone))?
            }
            Self::Delete => {
                zones.remove(apex.as_str());
                return Ok(());
            }
        };
        zones.insert(apex.to_string(), Arc::new(zone));
        Ok(())
    }
}

pub struct CoreDns {
    pub view: watch::Receiver<View>,
    commands: mpsc::UnboundedSender<Command>,
    capabilities: Capabilities,
}

/// What every connector can do.
pub fn capabilities() -> Capabilities {
    Capabilities {
        atomic: true,
        compare_and_swap: true,
        creates_zones: true,
        // A batch costs about a second whatever its size.
        max_changes: 10_000,
        max_bytes: 200_000,
        // Probes read memory, and miss nothing.
        probe_every: Some(Duration::from_secs(2)),
        read_every: Duration::from_secs(86_400),
        // The default wait and its rollback. A longer one outlives its call, and the next probe
        // shows how it ended.
        deadline: Duration::from_secs(180),
        ..Capabilities::basic()
    }
}

impl CoreDns {
    pub fn new(view: watch::Receiver<View>, commands: mpsc::UnboundedSender<Command>) -> Self {
        Self {
            view,
            commands,
            capabilities: capabilities(),
        }
    }

    fn committed<T>(&self, look: impl FnOnce(&Content) -> Result<T>) -> Result<T> {
        let view = self.view.borrow();
        match (&view.content, &view.error) {
            _ if self.commands.is_closed() => Err(gone()),
            (Some(content), None) => look(content),
            (_, error) => Err(Error::new(
                ErrorKind::Unavailable,
                error.as_deref().unwrap_or("CoreDNS is not plugged in yet"),
            )),
        }
    }

    fn zone(&self, apex: &Name) -> Result<Arc<Zone>> {
        self.committed(|content| {
            content
                .zones
                .get(apex.as_str())
                .cloned()
                .ok_or_else(|| no_such_zone(apex))
        })
    }

    async fn send(&self, apex: &Name, edit: Edit) -> Result<[u32; 2]> {
        let (reply, outcome) = oneshot::channel();
        self.commands
            .send(Command {
                apex: apex.clone(),
                edit,
                reply,
            })
            .map_err(|_| gone())?;
        outcome.await.map_err(|_| {
            Error::new(
                ErrorKind::Unavailable,
                "the update of CoreDNS was interrupted",
            )
        })?
    }
}

#[async_trait]
impl Provider for CoreDns {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    async fn list_zones(&self) -> Result<Vec<ZoneHandle>> {
        self.committed(|content| {
            Ok(content
                .zones
                .values()
                .map(|zone| handle(&zone.apex))
                .collect())
        })
    }

    async fn read(&self, zone: &ZoneHandle) -> Result<Snapshot> {
        let zone = self.zone(&zone.apex)?;
        Ok(Snapshot {
            sets: zone.sets(),
            version: Some(version(zone.serial)),
        })
    }

    async fn probe(&self, zone: &ZoneHandle, since: &Version) -> Result<Drift> {
        Ok(if version(self.zone(&zone.apex)?.serial) == *since {
            Drift::None
        } else {
            Drift::Unknown
        })
    }

    async fn apply(
        &self,
        zone: &ZoneHandle,
        groups: &[ChangeGroup],
        seen: Option<&Version>,
    ) -> Result<Receipt> {
        let changes = groups
            .iter()
            .flat_map(ChangeGroup::in_order)
            .cloned()
            .collect();
        let [before, after] = self
            .send(&zone.apex, Edit::Apply(changes))
            .await?
            .map(version);
        Ok(Receipt {
            version: (seen == Some(&before)).then_some(after),
            ..Receipt::default()
        })
    }

    async fn create_zone(
        &self,
        apex: &Name,
        settings: &ZoneSettings,
        creator: &str,
    ) -> Result<ZoneHandle> {
        if self.zone(apex).is_err() {
            self.send(
                apex,
                Edit::Create {
                    settings: settings.clone(),
                    creator: creator.into(),
                },
            )
            .await?;
        }
        Ok(handle(apex))
    }

    async fn configure_zone(&self, zone: &ZoneHandle, settings: &ZoneSettings) -> Result<()> {
        if let Some(clash) = self.view.borrow().clashes().get(zone.apex.as_str()) {
            return Err(Error::new(ErrorKind::Refused, clash));
        }
        let current = self.zone(&zone.apex)?;
        let mut wanted = Zone::clone(&current);
        wanted.configure(settings)?;
        if wanted != *current {
            self.send(&zone.apex, Edit::Configure(settings.clone()))
                .await?;
        }
        Ok(())
    }

    async fn describe_zone(&self, zone: &ZoneHandle) -> Result<ZoneDetails> {
        let zone = self.zone(&zone.apex)?;
        Ok(ZoneDetails {
            name_servers: zone.name_servers(),
            ds: Vec::new(),
            creator: Some(zone.creator.clone()),
        })
    }

    async fn delete_zone(&self, zone: &ZoneHandle) -> Result<()> {
        self.send(&zone.apex, Edit::Delete).await.map(drop)
    }
}

fn handle(apex: &Name) -> ZoneHandle {
    ZoneHandle {
        id: apex.fqdn(),
        apex: apex.clone(),
        private: false,
    }
}

fn version(serial: u32) -> Version {
    Version(serial.to_string())
}

fn no_such_zone(apex: &Name) -> Error {
    Error::new(
        ErrorKind::NoSuchZone,
        format!("the connector has no zone {apex}"),
    )
}

fn gone() -> Error {
    Error::new(ErrorKind::Unavailable, "the DNSConnector has been deleted")
}
