//! The operator's own metrics. The engine has those on names and providers.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::{Error, Key};

#[derive(Clone, Default)]
pub struct Metrics {
    secret_absent: Family<[(&'static str, String); 3], Gauge>,
    writes: Family<[(&'static str, &'static str); 1], Counter>,
    pub leader: Gauge,
    pub zones: Gauge,
    pub zones_held: Gauge,
}

impl Metrics {
    pub fn register(&self, registry: &mut Registry) {
        let absent = "1 while a Secret that a DNSProvider refers to is missing";
        registry.register("zonewright_provider_secret_absent", absent, self.secret_absent.clone());
        registry.register(
            "zonewright_kubernetes_writes",
            "Writes to the API server, but for the Leases",
            self.writes.clone(),
        );
        registry.register("zonewright_leader", "1 while this replica leads", self.leader.clone());
        registry.register("zonewright_zones", "DNSZones in the cluster", self.zones.clone());
        registry.register("zonewright_zones_held", "DNSZones that this replica serves", self.zones_held.clone());
    }

    pub fn count_write(&self, error: Option<&Error>) {
        let result = error.map_or("ok", |error| if error.is_routine() { "conflict" } else { "error" });
        self.writes.get_or_create(&[("result", result)]).inc();
    }

    /// `None` once the provider no longer refers to the Secret.
    pub fn set_secret_absent(&self, provider: &Key, secret: &str, absent: Option<bool>) {
        let (namespace, name) = (provider.namespace.to_string(), provider.name.to_string());
        let labels = [("namespace", namespace), ("provider", name), ("secret", secret.to_owned())];
        if let Some(absent) = absent {
            self.secret_absent.get_or_create(&labels).set(absent.into());
        } else {
            self.secret_absent.remove(&labels);
        }
    }
}
