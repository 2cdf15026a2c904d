//! zonewright's controllers.
//!
//! ```text
//! Secret -> DNSProvider -> Connection -> DNSZone -> engine <- sources
//!              (accounts)                (zones)      |
//!                                                     +-> status, derived DNSRecords, finalizers (records)
//! ```
//!
//! The engine decides everything about names. The controllers give it zones and write down what it reports, each from
//! a queue of its own, so a slow API server never delays DNS. Every replica runs them. Each writes for its own zones
//! and the objects with names there, and the leader for everything else.

mod accounts;
pub mod announcement;
mod connectors;
mod context;
mod extension;
mod health;
mod public_address;
mod records;
mod replicas;
mod settings;
pub mod survey;
#[cfg(feature = "cloudflare")]
mod tunnels;
mod zones;

use std::sync::Arc;
use std::time::Duration;

pub use context::{Context, ProviderClient, ProviderKey};
use extension::Extension;
pub use extension::SyncGuard;
use prometheus_client::registry::Registry;
pub use records::status::{is_loading, keep_verdicts, leftovers, states};
pub use settings::{DEFAULT_COREDNS_NAMESPACE, Settings, default_namespace, default_owner};
use tokio::sync::watch;
pub use zones::blocked;
use zonewright_engine::Engine;
use zonewright_health::Prober;
use zonewright_index::Index;
use zonewright_kube::Api;
use zonewright_watch::Cluster;

use crate::replicas::{Election, Share};
use zonewright_runtime::metrics::Metrics;
use zonewright_runtime::{Events, Task, Writer};

/// The operator before it runs: enough to serve metrics and health while the API server cannot be reached.
pub struct Operator {
    engine: Engine,
    metrics: Metrics,
    prober: Arc<Prober>,
    open: watch::Sender<bool>,
    extensions: Vec<Extension>,
}

impl Operator {
    pub fn new(engine: Engine, registry: &mut Registry) -> Self {
        let metrics = Metrics::default();
        metrics.register(registry);
        Self {
            prober: Prober::new(engine.clone(), registry),
            engine,
            metrics,
            open: watch::Sender::new(false),
            extensions: Vec::new(),
        }
    }

    /// Adds a controller from another crate. It runs on every replica.
    pub fn extend<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        run: impl FnOnce(Arc<Context>, SyncGuard) -> F + Send + 'static,
    ) {
        self.extensions.push(Box::new(|context, preparing| Task::spawn(run(context, preparing))));
    }

    /// Becomes true when the caches are whole.
    pub fn readiness(&self) -> watch::Receiver<bool> {
        self.open.subscribe()
    }

    /// Runs until `stop`, then lets the batches in flight finish and releases the Leases.
    pub async fn run(self, client: kube::Client, settings: Settings, index: Index, stop: impl Future<Output = ()>) {
        let Self { engine, metrics, prober, open, extensions } = self;
        let (share, announcement) = (Arc::new(Share::new(engine.clone())), settings.announcement.as_ref());
        let pod = std::env::var("HOSTNAME").unwrap_or_else(|_| "zonewright".to_owned());
        let mut election =
            Election::new(Writer::ungated(client.clone()), share.clone(), &settings.namespace, &pod, announcement);
        let (api, calls) = (Api::from(client.clone()), Writer::ungated(client));
        let (leader, member) = (election.leader(), share.clone());
        let writer = calls.gated(&metrics, move || leader.is_leading());
        let share_writer = calls.gated(&metrics, move || member.is_covered());
        let (events, send_events) = Events::new(share_writer.clone());
        let context = Arc::new(Context {
            cluster: Cluster::start(api.clone(), index, engine.sink()),
            leader: election.leader(),
            engine: engine.clone(),
            providers: Default::default(),
            connectors: Default::default(),
            zones: Default::default(),
            tunnels: Default::default(),
            provider_queue: Default::default(),
            zone_queue: Default::default(),
            book: zones::ZoneBook::new(share.clone()),
            links: Default::default(),
            offers: Default::default(),
            preparing: Default::default(),
            settings,
            api,
            writer,
            share,
            share_writer,
            events,
            metrics,
            prober,
            open,
        });
        let start = |extension: Extension| extension(context.clone(), SyncGuard::new(&context));
        let extensions: Vec<_> = extensions.into_iter().map(start).collect();
        let controllers = vec![
            Task::spawn(send_events),
            Task::spawn(show_leadership(context.clone())),
            Task::spawn(accounts::run(context.clone())),
            Task::spawn(connectors::run(context.clone())),
            Task::spawn(public_address::run(context.clone())),
            #[cfg(feature = "cloudflare")]
            Task::spawn(tunnels::run(context.clone())),
            Task::spawn(zones::run(context.clone())),
            Task::spawn(health::run(context.clone())),
            Task::spawn(records::run(context.clone())),
        ];
        tokio::select! {
            () = stop => {}
            () = election.campaign(&*context) => {}
        }
        drop((controllers, extensions));
        tokio::select! {
            biased;
            () = engine.shutdown() => {}
            () = election.withdraw() => {}
        }
        election.resign().await;
    }
}

/// A term can end by time alone, so the gauges are sampled.
async fn show_leadership(context: Arc<Context>) {
    loop {
        context.metrics.leader.set(context.leader.is_leading().into());
        let (zones, held) = context.share.counts();
        context.metrics.zones.set(zones as i64);
        context.metrics.zones_held.set(held as i64);
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
