//! What the controllers share.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;
use zonewright_api::zone::ProviderKind;
use zonewright_api::{CloudflareTunnel, DNSConnector, DNSProvider, DNSZone};
use zonewright_core::Outcome;
use zonewright_engine::Engine;
use zonewright_health::Prober;
use zonewright_kube::Api;
use zonewright_watch::Cluster;

use crate::Settings;
use crate::replicas::{Links, Share};
use crate::zones::ZoneBook;
use zonewright_catalog::Connection;
use zonewright_runtime::metrics::Metrics;
use zonewright_runtime::{Events, Key, Leader, Queue, Store, Writer};

/// What a DNSZone's `providerRef` points at.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ProviderKey {
    pub kind: ProviderKind,
    pub key: Key,
}

impl ProviderKey {
    pub fn of(zone: &DNSZone) -> Self {
        let (kind, namespace, name) = zone.holder();
        Self { kind, key: Key::new(namespace, name) }
    }

    pub fn provider(key: &Key) -> Self {
        Self { kind: ProviderKind::DNSProvider, key: key.clone() }
    }
}

/// A holder's client, or what its zones and their names read instead.
pub type ProviderClient = Result<Arc<Connection>, Outcome>;

pub struct Context {
    pub settings: Settings,
    pub api: Api,
    /// Writes only while this replica leads.
    pub writer: Writer,
    pub leader: Leader,
    pub events: Events,
    pub engine: Engine,
    pub cluster: Cluster,
    pub providers: Store<Arc<DNSProvider>>,
    pub connectors: Store<Arc<DNSConnector>>,
    pub zones: Store<Arc<DNSZone>>,
    pub tunnels: Store<Arc<CloudflareTunnel>>,
    pub(crate) share: Arc<Share>,
    /// For what goes with a zone. Writes while this replica's own Lease is in force.
    pub(crate) share_writer: Writer,
    pub(crate) links: Links,
    pub(crate) provider_queue: Queue,
    pub(crate) zone_queue: Queue,
    pub(crate) book: ZoneBook,
    pub(crate) metrics: Metrics,
    pub(crate) prober: Arc<Prober>,
    pub(crate) offers: Mutex<HashMap<ProviderKey, ProviderClient>>,
    /// Each [`crate::SyncGuard`] is a receiver.
    pub(crate) preparing: watch::Sender<()>,
    pub(crate) open: watch::Sender<bool>,
}

impl Context {
    /// Says how the holder's zones are reached from now on; `None` if it does not exist.
    /// The controller of each [`ProviderKind`] calls this, on every replica.
    pub fn offer(&self, holder: &ProviderKey, offer: Option<ProviderClient>) {
        match offer {
            Some(offer) => self.offers.lock().insert(holder.clone(), offer),
            None => self.offers.lock().remove(holder),
        };
        // It says which zones are in this process.
        self.book.touch();
        self.zone_queue.extend(self.zones_of(holder).iter().map(|zone| Key::of(&zone.metadata)));
    }

    pub fn offered(&self, holder: &ProviderKey) -> Option<ProviderClient> {
        self.offers.lock().get(holder).cloned()
    }

    pub fn zones_of(&self, holder: &ProviderKey) -> Vec<Arc<DNSZone>> {
        let mut zones =
            self.zones.filter(|zone| zone.holder() == (holder.kind, &holder.key.namespace, &holder.key.name));
        zones.sort_by_key(|zone| zone.id());
        zones
    }

    /// The CloudflareTunnels that may have something at the DNSProvider.
    pub fn tunnels_of(&self, provider: &Key) -> Vec<Key> {
        let provider = Some(provider.to_string());
        let tunnels = self.tunnels.filter(|tunnel| tunnel.status.as_ref().is_some_and(|at| at.provider == provider));
        tunnels.iter().map(|tunnel| Key::of(&tunnel.metadata)).collect()
    }

    /// Whether the engine has every source and zone, so that what it does not report does not exist.
    pub fn is_open(&self) -> bool {
        *self.open.borrow()
    }

    pub async fn opened(&self) {
        // The sender is in `self`, so it outlives the wait.
        let _ = self.open.subscribe().wait_for(|open| *open).await;
    }
}
