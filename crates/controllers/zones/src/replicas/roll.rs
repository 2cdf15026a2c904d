//! The Leases in the operator's namespace, and which of them are alive.
//!
//! The times in a Lease are for people. Each replica goes by its own monotonic clock: a holder by when it sent its
//! last renewal, the others by how long they have seen the Lease unchanged. So wrong clocks cannot make two writers.

use std::collections::BTreeMap;
use std::time::Duration;

use http::Method;
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Resource, ResourceExt};
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use crate::announcement::LEASE;
use zonewright_runtime::{Error, Result, Writer};

/// Short enough that a dead replica's zones are read and served again within 15 s.
pub const DURATION: Duration = Duration::from_secs(12);
/// After we could not list for this long, the others get this long to show that only the API server was away.
const GRACE: Duration = Duration::from_secs(4);
const CALL_DEADLINE: Duration = Duration::from_secs(5);
/// The annotation on a replica's own Lease.
pub const STATEMENT: &str = "zonewright.dev/share";

pub async fn in_time<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Err(Error::Failed("the API server did not answer in time".into()));
    tokio::time::timeout(CALL_DEADLINE, call).await.unwrap_or_else(late)
}

pub trait LeaseApi: Clone {
    async fn list(&self, namespace: &str) -> Result<Vec<Lease>>;
    /// Creates a Lease that has no version, and otherwise replaces that version.
    async fn put(&self, lease: &Lease) -> Result<Lease>;
    /// Deletes this version only.
    async fn remove(&self, lease: &Lease) -> Result<()>;
}

impl LeaseApi for Writer {
    async fn list(&self, namespace: &str) -> Result<Vec<Lease>> {
        #[derive(Deserialize)]
        struct List {
            items: Vec<Lease>,
        }
        let reply = self.call(Method::GET, Lease::url_path(&(), Some(namespace)), Vec::new()).await?;
        Ok(serde_json::from_str::<List>(&reply)?.items)
    }

    async fn put(&self, lease: &Lease) -> Result<Lease> {
        if lease.metadata.resource_version.is_some() { self.replace(lease).await } else { self.create(lease).await }
    }

    async fn remove(&self, lease: &Lease) -> Result<()> {
        let path = format!("{}/{}", Lease::url_path(&(), lease.metadata.namespace.as_deref()), lease.name_any());
        let options = json!({"preconditions": {"resourceVersion": lease.metadata.resource_version}});
        self.call(Method::DELETE, path, serde_json::to_vec(&options)?).await.map(drop)
    }
}

struct Seen {
    lease: Lease,
    ends: Instant,
    /// Whoever held a Lease that was deleted does not know yet, so it counts until it ends.
    is_listed: bool,
}

pub struct Roll {
    seen: BTreeMap<String, Seen>,
    /// When the last listing was asked for. It proves nothing about any later time.
    as_of: Instant,
}

pub fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

fn is_a_replicas(lease: &Lease) -> bool {
    lease.annotations().contains_key(STATEMENT)
}

impl Roll {
    pub fn new() -> Self {
        Self { seen: BTreeMap::new(), as_of: Instant::now() }
    }

    pub async fn call(&mut self, api: &impl LeaseApi, namespace: &str) -> Result<()> {
        let asked = Instant::now();
        let leases = in_time(api.list(namespace)).await?;
        let last = std::mem::replace(&mut self.as_of, asked);
        for seen in self.seen.values_mut() {
            seen.is_listed = false;
            if last + GRACE < asked && last < seen.ends {
                seen.ends = seen.ends.max(asked + GRACE);
            }
        }
        leases
            .into_iter()
            .filter(|lease| lease.name_any() == LEASE || is_a_replicas(lease))
            .for_each(|lease| self.note(lease));
        self.seen.retain(|_, seen| seen.is_listed || asked < seen.ends);
        Ok(())
    }

    pub fn note(&mut self, mut lease: Lease) {
        lease.metadata.managed_fields = None;
        let same =
            self.seen.get(&lease.name_any()).filter(|seen| seen.lease.resource_version() == lease.resource_version());
        let ends = same.map_or_else(|| Instant::now() + DURATION, |seen| seen.ends);
        self.seen.insert(lease.name_any(), Seen { lease, ends, is_listed: true });
    }

    /// As it is stored.
    pub fn listed(&self, name: &str) -> Option<&Lease> {
        self.seen.get(name).filter(|seen| seen.is_listed).map(|seen| &seen.lease)
    }

    /// Who may still be relying on the Lease.
    pub fn holder(&self, name: &str) -> Option<&str> {
        holder(&self.seen.get(name).filter(|seen| self.as_of < seen.ends)?.lease)
    }

    /// Each live replica, and the text of its statement.
    pub fn replicas(&self) -> impl Iterator<Item = (&str, &str)> {
        self.seen
            .iter()
            .filter_map(|(name, seen)| Some((self.holder(name)?, seen.lease.annotations().get(STATEMENT)?.as_str())))
    }

    /// The Leases of replicas that are gone. One that was released stays as long, so that all the others see that.
    pub fn spent(&self) -> impl Iterator<Item = &Lease> {
        let spent = self.seen.values().filter(|seen| seen.is_listed && seen.ends <= self.as_of);
        spent.map(|seen| &seen.lease).filter(|lease| is_a_replicas(lease))
    }
}
