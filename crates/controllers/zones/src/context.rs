//! What the controllers share.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use zonewright_api::zone::ProviderKind;
use zonewright_api::{CloudflareTunnel, DNSConnector, DNSProvider, DNSZone};
use zonewright_core::Outcome;
use zonewright_engine::Engine;

use zonewright_kube::Api;
use zonewright_watch::Cluster;

use crate::Settings;

use crate::zones::ZoneCache;
use zonewright_catalog::Connection;

use zonewright_runtime::{Events, Key, Leader, Queue, Startup, Store, Writer};

/// What a DNSZone's `providerRef` points at.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ProviderKey {
    pub kind: ProviderKind,
    pub key: Key,
}

impl ProviderKey {
    pub fn of(zone: &DNSZone) -> Self {
        let (kind, namespace, name) = zone.holder();
        Self {
            kind,
            key: Key::new(namespace, name),
        }
    }

    pub fn provider(key: &Key) -> Self {
        Self {
            kind: ProviderKind::DNSProvider,
            key: key.clone(),
        }
    }
}

/// A holder's client, or what its zones and their names read instead.
pub type ProviderClient = Result<Arc<Connection>, Outcome>;

/// What two or more controllers need. Each keeps the rest to itself.
pub struct Context {
    pub settings: Settings,
    pub writer: Writer,
    pub events: Events,
    pub leader: Leader,
    pub startup: Startup,
    pub engine: Engine,
    pub cluster: Cluster,
    // Each store is filled by the controller of its kind.
    pub providers: Store<Arc<DNSProvider>>,
    pub connectors: Store<Arc<DNSConnector>>,
    pub zones: Store<Arc<DNSZone>>,
    pub tunnels: Store<Arc<CloudflareTunnel>>,
    /// For a controller whose objects keep a DNSProvider in use.
    pub provider_queue: Queue,
    pub(crate) zone_queue: Queue,
    pub(crate) zone_cache: ZoneCache,
    clients: Mutex<HashMap<ProviderKey, ProviderClient>>,
}

impl Context {
    pub fn new(
        settings: Settings,
        writer: Writer,
        events: Events,
        leader: Leader,
        startup: Startup,
        engine: Engine,
        cluster: Cluster,
    ) -> Self {
        Self {
            zone_cache: ZoneCache::new(leader.clone()),
            providers: Store::default(),
            connectors: Store::default(),
            zones: Store::default(),
            tunnels: Store::default(),
            provider_queue: Queue::default(),
            zone_queue: Queue::default(),
            clients: Mutex::default(),
            settings,
            writer,
            events,
            leader,
            startup,
            engine,
            cluster,
        }
    }

    /// Reads always, and writes only while this replica leads.
    pub fn api(&self) -> &Api {
        self.writer.api()
    }

    /// Says how the holder's zones are reached from now on; `None` if it does not exist.
    /// The controller of each [`ProviderKind`] calls this, on every replica.
    pub fn set_client(&self, holder: &ProviderKey, client: Option<ProviderClient>) {
        match client {
            Some(client) => self.clients.lock().insert(holder.clone(), client),
            None => self.clients.lock().remove(holder),
        };
        // The client says which zones are in this process.
        self.zone_cache.touch();
        self.zone_queue.extend(
            self.zones_of(holder)
                .iter()
                .map(|zone| Key::of(&zone.metadata)),
        );
    }

    pub fn client_of(&self, holder: &ProviderKey) -> Option<ProviderClient> {
        self.clients.lock().get(holder).cloned()
    }

    pub fn zones_of(&self, holder: &ProviderKey) -> Vec<Arc<DNSZone>> {
        let mut zones = self
            .zones
            .filter(|zone| zone.holder() == (holder.kind, &holder.key.namespace, &holder.key.name));
        zones.sort_by_key(|zone| zone.id());
        zones
    }

    /// Those that keep the holder in use. Any tenant can name a DNSProvider, whether granted or
    /// not.
    pub fn users_of(&self, holder: &ProviderKey) -> Vec<Arc<DNSZone>> {
        let mut zones = self.zones_of(holder);
        zones.retain(|zone| {
            !zone.is_self_service()
                || zone
                    .status
                    .as_ref()
                    .is_some_and(|status| status.zone_id.is_some() || status.creating)
        });
        zones
    }

    /// Whether the built-in server answers for each of its zones that can be served.
    pub fn has_built_its_zones(&self) -> bool {
        let is_builtin = |zone: &DNSZone| {
            let provider = self.providers.get(&ProviderKey::of(zone).key);
            provider.is_some_and(|provider| {
                matches!(
                    provider.spec,
                    zonewright_api::provider::DNSProviderSpec::Builtin(_)
                )
            })
        };
        let is_under_way = |zone: &Arc<DNSZone>| {
            let has_failed = self
                .zone_cache
                .entry(zone)
                .place
                .is_err_and(|error| error.outcome.reason != zonewright_core::Reason::Pending);
            is_builtin(zone) && !has_failed && self.zone_cache.is_catching_up(&zone.id())
        };
        !matches!(self.providers.sync_state(), Err(None))
            && !self.zones.filter(|_| true).iter().any(is_under_way)
    }

    /// The CloudflareTunnels that may have something at the DNSProvider.
    pub fn tunnels_of(&self, provider: &Key) -> Vec<Key> {
        let provider = Some(provider.to_string());
        let tunnels = self.tunnels.filter(|tunnel| {
            tunnel
                .status
                .as_ref()
                .is_some_and(|at| at.provider == provider)
        });
        tunnels
            .iter()
            .map(|tunnel| Key::of(&tunnel.metadata))
            .collect()
    }
}
