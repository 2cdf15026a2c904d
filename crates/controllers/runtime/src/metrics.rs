//! The metrics that belong to no one controller.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use zonewright_kube::ApiError;

use crate::Leader;

#[derive(Clone, Default)]
pub struct Metrics {
    writes: Family<[(&'static str, &'static str); 1], Counter>,
    leader: Gauge,
}

impl Metrics {
    pub fn new(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let help = "Writes to the API server, but for the Leases";
        registry.register("zonewright_kubernetes_writes", help, metrics.writes.clone());
        registry.register(
            "zonewright_leader",
            "1 while this replica leads",
            metrics.leader.clone(),
        );
        metrics
    }

    pub(crate) fn count_write(&self, error: Option<&ApiError>) {
        let result = error.map_or("ok", |error| {
            if error.is_routine() {
                "conflict"
            } else {
                "error"
            }
        });
        self.writes.get_or_create(&[("result", result)]).inc();
    }

    /// Keeps the leader's gauge true, for ever.
    pub async fn follow(self, leader: Leader) {
        loop {
            let term = leader.elected().await;
            self.leader.set(1);
            leader.ended(Some(term)).await;
            self.leader.set(0);
        }
    }
}
