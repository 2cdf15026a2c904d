//! The Leases in the operator's namespace, and which of them are live.
//!
//! The times in a Lease are for people. Each replica goes by its own monotonic clock: a holder by
//! when it sent its last renewal, the others by how long they have seen the Lease unchanged. So
//! wrong clocks cannot make two writers.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use serde_json::json;
use tokio::time::Instant;
use zonewright_kube::Objects;

use super::LEASE_DURATION;
use crate::Result;

/// After we could not list for this long, a holder gets this long to show that only the API server
/// was away.
const GRACE: Duration = Duration::from_secs(4);

/// The calls that the election makes. The tests put a model of the API server behind them.
pub trait LeaseApi: Send + Sync {
    fn list(&self) -> impl Future<Output = Result<Vec<Lease>>> + Send;
    /// Creates a Lease that has no version, and otherwise replaces that version.
    fn put(&self, lease: Lease) -> impl Future<Output = Result<Lease>> + Send;
    /// Deletes this version only.
    fn remove(&self, lease: &Lease) -> impl Future<Output = Result<()>> + Send;
}

impl LeaseApi for Objects<Lease> {
    async fn list(&self) -> Result<Vec<Lease>> {
        self.list(&[]).await
    }

    async fn put(&self, lease: Lease) -> Result<Lease> {
        match lease.metadata.resource_version {
            Some(_) => self.replace(&lease.name_any(), &lease).await,
            None => self.create(&lease).await,
        }
    }

    async fn remove(&self, lease: &Lease) -> Result<()> {
        let options =
            json!({"preconditions": {"resourceVersion": lease.metadata.resource_version}});
        self.delete(&lease.name_any(), &options).await
    }
}

struct Sighting {
    lease: Lease,
    expires: Instant,
    /// The holder of a deleted Lease does not know yet, so that Lease counts until it expires.
    is_listed: bool,
}

pub struct Leases {
    by_name: BTreeMap<String, Sighting>,
    /// When the last list was asked for. It proves nothing about any later time.
    as_of: Instant,
}

pub fn holder(lease: &Lease) -> Option<&str> {
    lease
        .spec
        .as_ref()?
        .holder_identity
        .as_deref()
        .filter(|holder| !holder.is_empty())
}

impl Leases {
    pub fn new() -> Self {
        Self {
            by_name: BTreeMap::new(),
            as_of: Instant::now(),
        }
    }

    /// Takes in a list that was asked for at `asked`.
    pub fn update(&mut self, listed: Vec<Lease>, asked: Instant) {
        let was_blind = self.as_of + GRACE < asked;
        for sighting in self.by_name.values_mut() {
            sighting.is_listed = false;
            if was_blind && self.as_of < sighting.expires {
                sighting.expires = sighting.expires.max(asked + GRACE);
            }
        }
        for lease in listed {
            let old = self.by_name.get(&lease.name_any());
            let unchanged =
                old.filter(|old| old.lease.resource_version() == lease.resource_version());
            let expires =
                unchanged.map_or_else(|| Instant::now() + LEASE_DURATION, |old| old.expires);
            self.by_name.insert(
                lease.name_any(),
                Sighting {
                    lease,
                    expires,
                    is_listed: true,
                },
            );
        }
        self.by_name
            .retain(|_, sighting| sighting.is_listed || asked < sighting.expires);
        self.as_of = asked;
    }

    /// The Lease as it is stored.
    pub fn listed(&self, name: &str) -> Option<&Lease> {
        self.by_name
            .get(name)
            .filter(|sighting| sighting.is_listed)
            .map(|sighting| &sighting.lease)
    }

    /// Each Lease that its holder may still rely on, with that holder and the time of expiry.
    pub fn live(&self) -> impl Iterator<Item = (&Lease, &str, Instant)> {
        let unexpired = self
            .by_name
            .values()
            .filter(|sighting| self.as_of < sighting.expires);
        unexpired.filter_map(|sighting| {
            Some((&sighting.lease, holder(&sighting.lease)?, sighting.expires))
        })
    }

    pub fn expired(&self) -> impl Iterator<Item = &Lease> {
        self.by_name
            .values()
            .filter(|sighting| sighting.expires <= self.as_of)
            .map(|sighting| &sighting.lease)
    }
}
