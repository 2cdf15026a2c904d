//! Verdicts are counted by namespace, since no metric is labelled by record name.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::AddressState;

#[derive(Default)]
pub(crate) struct Metrics {
    addresses: Family<[(&'static str, String); 2], Gauge>,
    probes: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        registry.register(
            "zonewright_health_addresses",
            "Addresses with a health check",
            metrics.addresses.clone(),
        );
        registry.register(
            "zonewright_health_probes",
            "Probes of addresses",
            metrics.probes.clone(),
        );
        metrics
    }

    pub fn count(&self, namespace: &str, verdict: &AddressState, change: i64) {
        let labels = [
            ("namespace", namespace.to_owned()),
            ("verdict", label(verdict).to_owned()),
        ];
        let before = self.addresses.get_or_create(&labels).inc_by(change);
        if before + change == 0 {
            self.addresses.remove(&labels);
        }
    }

    pub fn count_probe(&self, found: &AddressState) {
        self.probes.get_or_create(&[("result", label(found))]).inc();
    }
}

fn label(verdict: &AddressState) -> &'static str {
    match verdict {
        AddressState::Passing => "passing",
        AddressState::Undecided => "undecided",
        AddressState::Blocked(_) => "blocked",
        AddressState::Failing(_) => "failing",
    }
}
