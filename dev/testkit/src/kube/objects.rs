//! Objects by kind and name.
//!
//! A kind is `Ingress`, or `networking.istio.io/v1/Gateway` where that is ambiguous. A name is
//! `namespace/name`, or just `name` in `default` and for a kind with no namespace.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::Kube;
use crate::http::{Reply, items, string};
use crate::{DEADLINE, eventually, until};

/// The documents of a YAML text, without the empty ones. Only `true` and `false` are booleans.
pub fn yaml(text: &str) -> Vec<Value> {
    let documents = serde_saphyr::from_multiple_with_options(
        text,
        serde_saphyr::options! { strict_booleans: true },
    );
    let documents: Vec<Value> = documents.unwrap_or_else(|error| panic!("bad YAML: {error}"));
    documents
        .into_iter()
        .filter(|document| !document.is_null())
        .collect()
}

/// The condition of this type in `holder["conditions"]` or `holder["status"]["conditions"]`; null
/// if there is none.
pub fn condition<'a>(holder: &'a Value, kind: &str) -> &'a Value {
    let conditions = holder
        .get("conditions")
        .unwrap_or(&holder["status"]["conditions"]);
    items(conditions)
        .iter()
        .find(|condition| condition["type"] == kind)
        .unwrap_or(&Value::Null)
}

#[derive(Debug, Clone)]
pub(super) struct Resource {
    root: String,
    plural: String,
    is_namespaced: bool,
}

impl Resource {
    fn collection(&self, namespace: &str) -> String {
        let Self {
            root,
            plural,
            is_namespaced,
        } = self;
        if *is_namespaced && !namespace.is_empty() {
            format!("{root}/namespaces/{namespace}/{plural}")
        } else {
            format!("{root}/{plural}")
        }
    }
}

impl Kube {
    /// Applies each document of `text` with [`Kube::apply_json`], and returns the stored objects.
    pub async fn apply(&self, text: &str) -> Vec<Value> {
        let mut stored = vec![];
        for object in yaml(text) {
            stored.push(self.apply_json(&object).await);
        }
        stored
    }

    /// Applies `object` on the server, then its `status` as its controller would. A CRD is waited
    /// for.
    pub async fn apply_json(&self, object: &Value) -> Value {
        let (kind, name) = identify(object);
        self.try_apply(object)
            .await
            .unwrap_or_else(|error| panic!("applying {kind} {name}: {error}"))
    }

    /// [`Kube::apply_json`], with the API server's words if it refuses.
    pub async fn try_apply(&self, object: &Value) -> Result<Value, String> {
        let (kind, name) = identify(object);
        let path = self.path(&kind, &name).await;
        let mut body = object.clone();
        let status = body
            .as_object_mut()
            .and_then(|fields| fields.remove("status"));
        let request = self.request("PATCH", &format!("{path}?fieldManager=tester&force=true"));
        let request = request
            .header("Content-Type", "application/apply-patch+yaml")
            .body(body.to_string());
        let stored = Reply::to(request).await.result()?;
        match status {
            _ if object["kind"] == "CustomResourceDefinition" => {
                self.wait_until_served(object).await;
                Ok(stored)
            }
            Some(status) => {
                let patch = json!([{"op": "add", "path": "/status", "value": status}]);
                self.call("PATCH", &format!("{path}/status"), Some(patch))
                    .await
                    .result()
            }
            None => Ok(stored),
        }
    }

    pub async fn create_namespace(&self, name: &str) {
        self.apply_json(
            &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
        )
        .await;
    }

    pub async fn get(&self, kind: &str, name: &str) -> Option<Value> {
        let reply = self.call("GET", &self.path(kind, name).await, None).await;
        (reply.status != 404).then(|| reply.must(&format!("reading {kind} {name}")))
    }

    /// The objects in `namespace`, or in all of them if it is empty.
    pub async fn list(&self, kind: &str, namespace: &str) -> Vec<Value> {
        let path = self.resource(kind).await.collection(namespace);
        items(&self.call("GET", &path, None).await.must(&path)["items"]).to_vec()
    }

    /// Sends a merge patch, or a JSON patch if `patch` is an array.
    pub async fn patch(&self, kind: &str, name: &str, patch: Value) -> Value {
        let path = self.path(kind, name).await;
        self.call("PATCH", &path, Some(patch)).await.must(&path)
    }

    /// Merges `status` into the object's.
    pub async fn patch_status(&self, kind: &str, name: &str, status: Value) -> Value {
        let path = self.path(kind, name).await + "/status";
        self.call("PATCH", &path, Some(json!({"status": status})))
            .await
            .must(&path)
    }

    /// Asks for deletion, with no grace period, and does not wait. An absent object is fine.
    pub async fn delete(&self, kind: &str, name: &str) {
        let path = self.path(kind, name).await;
        let reply = self
            .call("DELETE", &path, Some(json!({"gracePeriodSeconds": 0})))
            .await;
        if reply.status != 404 {
            reply.must(&path);
        }
    }

    pub async fn delete_json(&self, object: &Value) {
        let (kind, name) = identify(object);
        self.delete(&kind, &name).await;
    }

    /// Waits until the object exists and `accept` likes it.
    pub async fn wait_for(&self, kind: &str, name: &str, accept: impl Fn(&Value) -> bool) -> Value {
        let check = || async {
            let object = self.get(kind, name).await.ok_or("absent")?;
            if accept(&object) {
                Ok(object)
            } else {
                Err(without_managed_fields(object).to_string())
            }
        };
        eventually(&format!("{kind} {name} is as expected"), check).await
    }

    /// Waits until the condition has this status, and is about the object's current generation.
    pub async fn wait_for_condition(
        &self,
        kind: &str,
        name: &str,
        condition_type: &str,
        status: &str,
    ) -> Value {
        self.wait_for(kind, name, |object| {
            let found = condition(object, condition_type);
            let observed = found.get("observedGeneration");
            found["status"] == status
                && observed.is_none_or(|seen| *seen == object["metadata"]["generation"])
        })
        .await
    }

    pub async fn wait_until_gone(&self, kind: &str, name: &str) {
        let look = || async {
            self.get(kind, name)
                .await
                .map(|object| without_managed_fields(object).to_string())
        };
        until(&format!("{kind} {name} is gone"), look, Option::is_none).await;
    }

    /// Records every change to objects of `kind` in `namespace` (empty: all) from now on.
    pub async fn watch(&self, kind: &str, namespace: &str) -> Watch {
        let path = self.resource(kind).await.collection(namespace);
        let listed = self
            .call("GET", &format!("{path}?limit=1"), None)
            .await
            .must(&path);
        let path = format!(
            "{path}?watch=true&resourceVersion={}",
            string(&listed["metadata"]["resourceVersion"])
        );
        let reply = self
            .request("GET", &path)
            .timeout(DEADLINE * 30)
            .send()
            .await;
        let mut reply = reply
            .and_then(reqwest::Response::error_for_status)
            .expect("the watch starts");
        let received = Arc::new(Mutex::new(vec![]));
        let sink = received.clone();
        let task = tokio::spawn(async move {
            while let Ok(Some(chunk)) = reply.chunk().await {
                sink.lock().extend_from_slice(&chunk);
            }
        });
        Watch { received, task }
    }

    /// The object's path in the API, for [`Kube::call`].
    pub async fn path(&self, kind: &str, name: &str) -> String {
        let (namespace, name) = name.split_once('/').unwrap_or(("default", name));
        format!("{}/{name}", self.resource(kind).await.collection(namespace))
    }

    async fn resource(&self, kind: &str) -> Resource {
        if let Some(known) = self.kinds.lock().get(kind) {
            return known.clone();
        }
        let found = eventually(&format!("the kind {kind} is served"), || {
            self.discover(kind)
        })
        .await;
        self.kinds.lock().insert(kind.to_owned(), found.clone());
        found
    }

    async fn discover(&self, kind: &str) -> Result<Resource, String> {
        let (versions, kind) = match kind.rsplit_once('/') {
            Some((version, kind)) => (vec![version.to_owned()], kind),
            None => (self.preferred_versions().await?, kind),
        };
        for version in versions {
            let root = if version.contains('/') {
                format!("/apis/{version}")
            } else {
                format!("/api/{version}")
            };
            let listed = self.call("GET", &root, None).await.body;
            let is_it = |resource: &&Value| {
                resource["kind"] == kind && !string(&resource["name"]).contains('/')
            };
            if let Some(resource) = items(&listed["resources"]).iter().find(is_it) {
                let plural = string(&resource["name"]).to_owned();
                return Ok(Resource {
                    root,
                    plural,
                    is_namespaced: resource["namespaced"] == true,
                });
            }
        }
        Err("it is not in discovery".to_owned())
    }

    async fn preferred_versions(&self) -> Result<Vec<String>, String> {
        let groups = self.call("GET", "/apis", None).await.result()?;
        let versions = items(&groups["groups"])
            .iter()
            .flat_map(|group| items(&group["versions"]));
        Ok(std::iter::once("v1")
            .chain(versions.map(|entry| string(&entry["groupVersion"])))
            .map(String::from)
            .collect())
    }
}

fn identify(object: &Value) -> (String, String) {
    let metadata = &object["metadata"];
    let kind = format!(
        "{}/{}",
        string(&object["apiVersion"]),
        string(&object["kind"])
    );
    (
        kind,
        format!(
            "{}/{}",
            metadata["namespace"].as_str().unwrap_or("default"),
            string(&metadata["name"])
        ),
    )
}

fn without_managed_fields(mut object: Value) -> Value {
    object["metadata"]
        .as_object_mut()
        .map(|metadata| metadata.remove("managedFields"));
    object
}

/// A running watch.
pub struct Watch {
    received: Arc<Mutex<Vec<u8>>>,
    task: JoinHandle<()>,
}

impl Watch {
    /// Grows with every event.
    pub(crate) fn progress(&self) -> usize {
        self.received.lock().len()
    }

    /// The events so far, each `{"type": "ADDED" | "MODIFIED" | "DELETED", "object": ...}`.
    pub fn events(&self) -> Vec<Value> {
        serde_json::Deserializer::from_slice(&self.received.lock())
            .into_iter()
            .map_while(Result::ok)
            .collect()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.task.abort();
    }
}
