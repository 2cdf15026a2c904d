//! The metrics on DNSProviders and DNSZones. The engine has those on names and calls.

use std::time::Duration;

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use zonewright_runtime::Key;

use crate::Context;

#[derive(Clone, Default)]
pub struct Metrics {
    secret_absent: Family<[(&'static str, String); 3], Gauge>,
    zones: Gauge,
    zones_held: Gauge,
}

impl Metrics {
    pub fn new(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let help = "1 while a Secret that a DNSProvider refers to is missing";
        registry.register(
            "zonewright_provider_secret_absent",
            help,
            metrics.secret_absent.clone(),
        );
        registry.register(
            "zonewright_zones",
            "DNSZones in the cluster",
            metrics.zones.clone(),
        );
        registry.register(
            "zonewright_zones_held",
            "DNSZones that this replica serves",
            metrics.zones_held.clone(),
        );
        metrics
    }

    /// A term can end by time alone, so the gauges are sampled.
    pub(crate) async fn follow(&self, context: &Context) {
        loop {
            let (zones, held) = context.zone_cache.counts();
            self.zones.set(zones as i64);
            self.zones_held.set(held as i64);
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// `None` once the provider no longer refers to the Secret.
    pub(crate) fn set_secret_absent(&self, provider: &Key, secret: &str, absent: Option<bool>) {
        let labels = [
            ("namespace", provider.namespace.to_string()),
            ("provider", provider.name.to_string()),
            ("secret", secret.to_owned()),
        ];
        if let Some(absent) = absent {
            self.secret_absent.get_or_create(&labels).set(absent.into());
        } else {
            self.secret_absent.remove(&labels);
        }
    }
}
