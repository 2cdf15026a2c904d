//! What the controllers share.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;
use zonewright_api::zone::ProviderKind;
use zonewright_api::{CloudflareTunnel, DNSConnector, DNSProvider, DNSZone};
use zonewright_cluster::{Api, Cluster};
use zonewright_core::Outcome;
use zonewright_engine::Engine;
use zonewright_health::Prober;

use crate::Settings;
use crate::metrics::Metrics;
use crate::providers::Connection;
use crate::replicas::{Links, Share};
use crate::runtime::{Events, Key, Leader, Queue, Store, Writer};
use crate::zones::ZoneBook;

/// What a DNSZone's `providerRef` points at.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Holder {
    pub kind: ProviderKind,
    pub key: Key,
}

impl Holder {
    pub fn of(zone: &DNSZone) -> Self {
        let (kind, namespace, name) = zone.holder();
        Self { kind, key: Key::new(namespace, name) }
    }

    pub fn provider(key: &Key) -> Self {
        Self { kind: ProviderKind::DNSProvider, key: key.clone() }
    }
}

/// A holder's client, or what its zones and their names read instead.
pub type Offer = Result<Arc<Connection>, Outcome>;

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
    pub(crate) offers: Mutex<HashMap<Holder, Offer>>,
    /// Each [`crate::Preparing`] is a receiver.
    pub(crate) preparing: watch::Sender<()>,
    pub(crate) open: watch::Sender<bool>,
}

impl Context {
    /// Says how the holder's zones are reached from now on; `None` if it does not exist.
    /// The controller of each [`ProviderKind`] calls this, on every replica.
    pub fn offer(&self, holder: &Holder, offer: Option<Offer>) {
        match offer {
            Some(offer) => self.offers.lock().insert(holder.clone(), offer),
            None => self.offers.lock().remove(holder),
        };
        // It says which zones are in this process.
        self.book.touch();
        self.zone_queue.extend(self.zones_of(holder).iter().map(|zone| Key::of(&zone.metadata)));
    }

    pub fn offered(&self, holder: &Holder) -> Option<Offer> {
        self.offers.lock().get(holder).cloned()
    }

    pub fn zones_of(&self, holder: &Holder) -> Vec<Arc<DNSZone>> {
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
