//! What every controller is made of.
//!
//! ```text
//! watch -> Store -> Queue -> reconcile -> Writer -> API server
//!                    ^                      ^
//!                    +------- Leader -------+ <- Election
//! ```
//!
//! Every replica fills its stores. Only the leader writes.

mod election;
mod events;
mod leader;
mod limiter;
mod metrics;
mod queue;
mod startup;
mod store;
mod writer;

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

pub use election::{Election, LEASE};
pub use events::Events;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
pub use leader::{Leader, Term};
pub use metrics::Metrics;
pub use queue::{Next, Queue};
pub use startup::{Startup, SyncGuard};
pub use store::{Seen, Store, target};
pub use writer::{Object, Writer};
use zonewright_api::ABANDON_ANNOTATION;
use zonewright_api::condition::Observed;
use zonewright_core::ZoneId;
use zonewright_kube::ApiError;
pub use zonewright_kube::EventType;

pub type Result<T, E = ApiError> = std::result::Result<T, E>;

/// Names a namespaced object of a known kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl Key {
    pub fn new(namespace: impl Into<Arc<str>>, name: impl Into<Arc<str>>) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    pub fn of(metadata: &ObjectMeta) -> Self {
        Self::new(
            metadata.namespace.as_deref().unwrap_or_default(),
            metadata.name.as_deref().unwrap_or_default(),
        )
    }

    pub fn of_zone(id: &ZoneId) -> Self {
        let (namespace, name) = id.0.split_once('/').unwrap_or_default();
        Self::new(namespace, name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// The questions that controllers ask of any object.
pub trait Lifecycle {
    fn is_deleting(&self) -> bool;
    /// It is being deleted, and a person has given up on its clean-up.
    fn is_abandoned(&self) -> bool;
    fn has_finalizer(&self, finalizer: &str) -> bool;
    /// For conditions about its present generation.
    fn observed(&self) -> Observed;
}

impl Lifecycle for ObjectMeta {
    fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    fn is_abandoned(&self) -> bool {
        let abandon = self
            .annotations
            .as_ref()
            .and_then(|annotations| annotations.get(ABANDON_ANNOTATION));
        self.is_deleting() && abandon.is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
    }

    fn has_finalizer(&self, finalizer: &str) -> bool {
        self.finalizers
            .iter()
            .flatten()
            .any(|present| present == finalizer)
    }

    fn observed(&self) -> Observed {
        Observed {
            generation: self.generation.unwrap_or_default(),
            now: jiff::Timestamp::now(),
        }
    }
}

/// Stands for a value in a cache. It is never stored outside the process.
pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub fn json_digest(value: impl serde::Serialize) -> u64 {
    digest(serde_json::to_vec(&value).unwrap_or_default())
}

/// Ends its task when dropped.
pub struct Task(tokio::task::AbortHandle);

impl Task {
    pub fn spawn<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Self {
        Self(tokio::spawn(work).abort_handle())
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}
