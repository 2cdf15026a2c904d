//! The client for writes, which pass only while this replica leads, and the helpers for finalizers.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::api::DynamicObject;
use kube::{Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::Semaphore;
use zonewright_kube::{Api, ApiErrorKind, Objects, WriteCall, WriteGuard};

use crate::{Key, Leader, Lifecycle, Metrics, Result};

/// Writes in flight, over all controllers.
const MAX_WRITES: usize = 16;

struct LeaseGate {
    leader: Leader,
    metrics: Metrics,
    slots: Semaphore,
}

impl WriteGuard for LeaseGate {
    fn guard<'a>(&'a self, write: WriteCall<'a>) -> WriteCall<'a> {
        Box::pin(async move {
            let in_turn = async {
                let _slot = self.slots.acquire().await;
                write.await
            };
            let reply = self.leader.while_leading(in_turn).await?;
            self.metrics.count_write(reply.as_ref().err());
            reply
        })
    }
}

/// A namespaced resource whose type is known.
pub trait Object: Resource<DynamicType = ()> + Serialize + DeserializeOwned {}

impl<K: Resource<DynamicType = ()> + Serialize + DeserializeOwned> Object for K {}

/// Each write is conditional on the version of the object that was read.
#[derive(Clone)]
pub struct Writer(Api);

impl Writer {
    pub fn new(api: Api, leader: Leader, metrics: Metrics) -> Self {
        Self(api.with_guard(LeaseGate {
            leader,
            metrics,
            slots: Semaphore::new(MAX_WRITES),
        }))
    }

    /// The client behind the gate, for any other call.
    pub fn api(&self) -> &Api {
        &self.0
    }

    fn beside<K: Object>(&self, object: &K) -> Objects<K> {
        self.0.objects(object.meta().namespace.as_deref())
    }

    /// The object as it is now.
    pub async fn get<K: Object>(&self, key: &Key) -> Result<Option<K>> {
        Ok(self
            .0
            .objects(Some(&key.namespace))
            .get(&key.name)
            .await?
            .map(without_managed_fields))
    }

    pub async fn create<K: Object>(&self, object: &K) -> Result<K> {
        self.beside(object)
            .create(object)
            .await
            .map(without_managed_fields)
    }

    pub async fn replace<K: Object>(&self, object: &K) -> Result<K> {
        self.beside(object)
            .replace(&object.name_any(), object)
            .await
            .map(without_managed_fields)
    }

    pub async fn replace_status<K: Object>(&self, object: &K) -> Result<K> {
        self.beside(object)
            .replace_status(&object.name_any(), object)
            .await
            .map(without_managed_fields)
    }

    /// Deletes exactly this object, and not a later one of its name.
    pub async fn delete<K: Object>(&self, object: &K) -> Result<()> {
        self.beside(object)
            .delete(
                &object.name_any(),
                &json!({"preconditions": {"uid": object.uid()}}),
            )
            .await
    }

    /// Adds or removes a finalizer if need be, and brings the object's metadata up to date.
    /// An object that is being deleted can take no new one.
    pub async fn set_finalizer<K: Object>(
        &self,
        object: &mut K,
        finalizer: &str,
        present: bool,
    ) -> Result<()> {
        self.patch_finalizer(object, finalizer, present, false)
            .await
    }

    /// The same, together with a label of the finalizer's name, by which the object can be found
    /// again.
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
        let metadata = object.meta();
        let is_label_due = is_labelled && object.labels().contains_key(finalizer) != present;
        if (metadata.has_finalizer(finalizer) == present && !is_label_due)
            || (present && metadata.is_deleting())
        {
            return Ok(());
        }
        let others = metadata
            .finalizers
            .iter()
            .flatten()
            .map(String::as_str)
            .filter(|other| *other != finalizer);
        let finalizers: Vec<_> = others.chain(present.then_some(finalizer)).collect();
        let mut patch = json!({"metadata": {"resourceVersion": metadata.resource_version, "finalizers": finalizers}});
        if is_label_due {
            patch["metadata"]["labels"] = json!({finalizer: present.then_some("true")});
        }
        let objects = self
            .0
            .objects_at::<DynamicObject>(K::url_path(&(), metadata.namespace.as_deref()));
        match objects.patch(&object.name_any(), &patch).await {
            Err(error) if !present && error.kind == ApiErrorKind::Absent => {}
            reply => {
                *object.meta_mut() = ObjectMeta {
                    managed_fields: None,
                    ..reply?.metadata
                }
            }
        }
        Ok(())
    }
}

/// The server keeps the managed fields of an object that is sent without them.
fn without_managed_fields<K: Object>(mut object: K) -> K {
    object.meta_mut().managed_fields = None;
    object
}
