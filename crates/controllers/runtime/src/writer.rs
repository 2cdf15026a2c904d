//! Calls on single objects. Writes need a Lease, and are conditional on the version that was read.

use std::sync::Arc;
use std::time::Duration;

use http::{Method, Request, header};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::{Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Semaphore;

use super::{Key, Lifecycle};
use crate::metrics::Metrics;

const DEADLINE: Duration = Duration::from_secs(15);
/// Calls in flight, over all controllers.
const MAX_CALLS: usize = 16;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this replica does not hold the lease")]
    NotLeading,
    #[error("the API server answers {code}: {message}")]
    Refused { code: u16, message: String },
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub fn has_code(&self, wanted: u16) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == wanted)
    }

    /// Somebody was quicker, which the next try will see.
    pub fn is_routine(&self) -> bool {
        match self {
            Self::NotLeading | Self::Refused { code: 409, .. } => true,
            Self::Refused { code: 403, message } => message.contains("being terminated"),
            _ => self.has_code(404),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

/// Whether writing is allowed now.
type Gate = Arc<dyn Fn() -> bool + Send + Sync>;

#[derive(Clone)]
pub struct Writer {
    client: kube::Client,
    /// `None` for the election's own writer.
    gate: Option<(Gate, Metrics)>,
    calls: Arc<Semaphore>,
}

/// A namespaced resource whose type is known.
pub trait Object: Resource<DynamicType = ()> + Serialize + DeserializeOwned {}

impl<K: Resource<DynamicType = ()> + Serialize + DeserializeOwned> Object for K {}

fn path<K: Object>(key: &Key) -> String {
    format!("{}/{}", K::url_path(&(), Some(&key.namespace)), key.name)
}

impl Writer {
    /// A writer that shares this one's limit on calls.
    pub fn gated(&self, metrics: &Metrics, may_write: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { gate: Some((Arc::new(may_write), metrics.clone())), ..self.clone() }
    }

    pub fn ungated(client: kube::Client) -> Self {
        Self { client, gate: None, calls: Arc::new(Semaphore::new(MAX_CALLS)) }
    }

    /// For a controller that makes its own calls, and so must itself stop when it no longer leads.
    pub fn client(&self) -> &kube::Client {
        &self.client
    }

    /// The object as it is now.
    pub async fn get<K: Object>(&self, key: &Key) -> Result<Option<K>> {
        match self.call(Method::GET, path::<K>(key), Vec::new()).await {
            Err(error) if error.has_code(404) => Ok(None),
            reply => Ok(Some(parse(&reply?)?)),
        }
    }

    pub async fn create<K: Object>(&self, object: &K) -> Result<K> {
        let path = K::url_path(&(), object.meta().namespace.as_deref());
        parse(&self.call(Method::POST, path, serde_json::to_vec(object)?).await?)
    }

    pub async fn replace<K: Object>(&self, object: &K) -> Result<K> {
        parse(&self.call(Method::PUT, path::<K>(&Key::of(object.meta())), serde_json::to_vec(object)?).await?)
    }

    pub async fn replace_status<K: Object>(&self, object: &K) -> Result<K> {
        let path = format!("{}/status", path::<K>(&Key::of(object.meta())));
        parse(&self.call(Method::PUT, path, serde_json::to_vec(object)?).await?)
    }

    /// Deletes exactly this object, and not a later one of its name. One that is gone already is no error.
    pub async fn delete<K: Object>(&self, object: &K) -> Result<()> {
        let options = serde_json::to_vec(&json!({"preconditions": {"uid": object.meta().uid}}))?;
        match self.call(Method::DELETE, path::<K>(&Key::of(object.meta())), options).await {
            Err(error) if !error.has_code(404) => Err(error),
            _ => Ok(()),
        }
    }

    /// Adds or removes a finalizer if need be, and brings the object's metadata up to date.
    /// An object that is being deleted can take no new one.
    pub async fn set_finalizer<K: Object>(&self, object: &mut K, finalizer: &str, present: bool) -> Result<()> {
        self.patch_finalizer(object, finalizer, present, false).await
    }

    /// The same, together with a label of the finalizer's name, by which the object can be found again.
    pub async fn set_labelled_finalizer<K: Object>(
        &self,
        object: &mut K,
        finalizer: &str,
        present: bool,
    ) -> Result<()> {
        self.patch_finalizer(object, finalizer, present, true).await
    }

    async fn patch_finalizer<K: Object>(
        &self,
        object: &mut K,
        finalizer: &str,
        present: bool,
        is_labelled: bool,
    ) -> Result<()> {
        #[derive(Deserialize)]
        struct Reply {
            metadata: ObjectMeta,
        }
        let metadata = object.meta();
        let is_label_due = is_labelled && object.labels().contains_key(finalizer) != present;
        if (metadata.has_finalizer(finalizer) == present && !is_label_due) || (present && metadata.is_deleting()) {
            return Ok(());
        }
        let others = metadata.finalizers.iter().flatten().map(String::as_str).filter(|other| *other != finalizer);
        let finalizers: Vec<_> = others.chain(present.then_some(finalizer)).collect();
        let mut patch = json!({"metadata": {"resourceVersion": metadata.resource_version, "finalizers": finalizers}});
        if is_label_due {
            patch["metadata"]["labels"] = json!({finalizer: present.then_some("true")});
        }
        match self.call(Method::PATCH, path::<K>(&Key::of(metadata)), serde_json::to_vec(&patch)?).await {
            Err(error) if !present && error.has_code(404) => {}
            reply => {
                let Reply { metadata } = serde_json::from_str(&reply?)?;
                *object.meta_mut() = ObjectMeta { managed_fields: None, ..metadata };
            }
        }
        Ok(())
    }

    /// Any other call. A PATCH is a merge patch.
    pub async fn call(&self, method: Method, path: String, body: Vec<u8>) -> Result<String> {
        let _turn = self.calls.acquire().await;
        let gate = self.gate.as_ref().filter(|_| method != Method::GET);
        if gate.is_some_and(|(may_write, _)| !may_write()) {
            return Err(Error::NotLeading);
        }
        let media = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::CONTENT_TYPE, media)
            .header(header::USER_AGENT, concat!("zonewright/", env!("CARGO_PKG_VERSION")))
            .body(body)
            .map_err(|error| Error::Failed(error.to_string()))?;
        let reply = match tokio::time::timeout(DEADLINE, self.client.request_text(request)).await {
            Ok(Ok(reply)) => Ok(reply),
            Ok(Err(kube::Error::Api(status))) => Err(Error::Refused { code: status.code, message: status.message }),
            Ok(Err(error)) => Err(Error::Failed(format!("the API server does not answer: {error}"))),
            Err(_) => Err(Error::Failed(format!("the API server did not answer within {DEADLINE:?}"))),
        };
        gate.inspect(|(_, metrics)| metrics.count_write(reply.as_ref().err()));
        reply
    }
}

/// The server keeps the managed fields of an object that is sent without them.
fn parse<K: Object>(reply: &str) -> Result<K> {
    let mut object: K = serde_json::from_str(reply)?;
    object.meta_mut().managed_fields = None;
    Ok(object)
}
