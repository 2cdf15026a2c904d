//! Keeps generated objects as they should be, and never touches one that is not the proxy's.

use std::collections::HashMap;
use std::sync::Arc;

use kube::api::DynamicObject;
use serde_json::{Value, json};
use zonewright_api::API_VERSION;
use zonewright_api::condition::ConditionUpdate;
use zonewright_api::proxy::{PROXY, PROXY_LABEL};
use zonewright_core::Reason;

use zonewright_kube::{ApiError, ApiErrorKind, Objects, collection_path};
use zonewright_runtime::{Key, Result, Store};
use zonewright_watch::Target;
use zonewright_zones::Context;

use super::items;
use super::plan::Proxy;
use crate::names;

pub const GATEWAY_API: &str = "gateway.networking.k8s.io";
/// A digest of what we wrote. The server's defaults hide a field that we no longer set, and this
/// shows it.
const DIGEST_ANNOTATION: &str = "zonewright.dev/digest";

/// Each is read and written at `v1`.
pub struct ChildKind {
    pub name: &'static str,
    group: &'static str,
    plural: &'static str,
}

pub static GATEWAY: ChildKind = ChildKind {
    name: "Gateway",
    group: GATEWAY_API,
    plural: "gateways",
};
pub static LISTENER_SET: ChildKind = ChildKind {
    name: "ListenerSet",
    group: GATEWAY_API,
    plural: "listenersets",
};
pub static HTTP_ROUTE: ChildKind = ChildKind {
    name: "HTTPRoute",
    group: GATEWAY_API,
    plural: "httproutes",
};
pub static TLS_POLICY: ChildKind = ChildKind {
    name: "BackendTLSPolicy",
    group: GATEWAY_API,
    plural: "backendtlspolicies",
};
pub static SERVICE: ChildKind = ChildKind {
    name: "Service",
    group: "",
    plural: "services",
};
pub static ENDPOINT_SLICE: ChildKind = ChildKind {
    name: "EndpointSlice",
    group: "discovery.k8s.io",
    plural: "endpointslices",
};
/// In the order in which they are removed: a Service goes before the policy that protects it.
static KINDS: [&ChildKind; 6] = [
    &GATEWAY,
    &LISTENER_SET,
    &HTTP_ROUTE,
    &SERVICE,
    &ENDPOINT_SLICE,
    &TLS_POLICY,
];

pub struct Child {
    pub kind: &'static ChildKind,
    pub name: String,
    /// The fields that we set. A null is one that must be absent.
    pub body: Value,
}

/// The stored object, or why it cannot be made.
pub type Made = Result<Arc<Value>, ConditionUpdate>;

pub struct Children<'a> {
    context: &'a Context,
    stores: HashMap<&'static str, Store<Arc<Value>>>,
}

fn controller(object: &Value) -> &Value {
    items(&object["metadata"]["ownerReferences"])
        .iter()
        .find(|owner| owner["controller"] == true)
        .unwrap_or(&Value::Null)
}

/// By name, so that a proxy that is made anew takes over what the last one left.
fn belongs_to(object: &Value, proxy: &Key) -> bool {
    let owner = controller(object);
    owner["kind"] == PROXY.name
        && owner["apiVersion"] == API_VERSION
        && owner["name"] == *proxy.name
}

/// What the status says of a write that the API server would not take. An error is a passing
/// trouble.
pub fn refusal(what: &str, error: ApiError) -> Result<ConditionUpdate> {
    let Some(message) = &error.status_message else {
        return Err(error);
    };
    let reason = match error.kind {
        ApiErrorKind::Absent => {
            return Ok(ConditionUpdate::no(
                Reason::Unsupported,
                format!("{what} cannot be made; install its CRD"),
            ));
        }
        ApiErrorKind::Invalid => Reason::Invalid,
        ApiErrorKind::Rejected | ApiErrorKind::Forbidden | ApiErrorKind::NamespaceTerminating => {
            Reason::Refused
        }
        // Such as somebody's admission webhook that is down. The rest of such a message differs
        // from call to call.
        ApiErrorKind::Internal => {
            let start = message.split(": ").take(2).collect::<Vec<_>>().join(": ");
            return Ok(ConditionUpdate::no(
                Reason::Pending,
                format!("the API server fails to store {what}: {start}"),
            ));
        }
        _ => return Err(error),
    };
    Ok(ConditionUpdate::no(
        reason,
        format!("the API server refuses {what}: {message}"),
    ))
}

/// Whether `stored` has all that `wanted` sets. It may have more, such as defaults.
fn holds(stored: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields
            .iter()
            .all(|(name, field)| holds(&stored[name], field)),
        Value::Array(wanted) => {
            items(stored).len() == wanted.len()
                && items(stored)
                    .iter()
                    .zip(wanted)
                    .all(|(one, other)| holds(one, other))
        }
        _ => stored == wanted,
    }
}

impl<'a> Children<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self {
            context,
            stores: KINDS
                .iter()
                .map(|kind| (kind.name, Store::default()))
                .collect(),
        }
    }

    pub fn store(&self, kind: &ChildKind) -> &Store<Arc<Value>> {
        &self.stores[kind.name]
    }

    pub fn of(&self, kind: &ChildKind, proxy: &Key) -> Option<Arc<Value>> {
        self.store(kind)
            .get(proxy)
            .filter(|object| belongs_to(object, proxy))
    }

    /// `changed` gets the proxy of each object of the kind that changes, and `None` when the first
    /// list has ended.
    pub async fn follow(&self, kind: &ChildKind, changed: impl Fn(Option<Key>) + Send + Sync) {
        let target = Target {
            label_selector: Some(PROXY_LABEL.into()),
            optional: true,
            ..Target::new(kind.group, "v1", kind.plural)
        };
        let keep = |object: DynamicObject| Arc::new(json!(object));
        let follow =
            self.store(kind)
                .follow(self.context.api().clone(), target, keep, |key, old, new| {
                    let proxies = old
                        .into_iter()
                        .chain(new)
                        .filter_map(|object| object["metadata"]["labels"][PROXY_LABEL].as_str());
                    for proxy in proxies {
                        changed(Some(Key::new(key.namespace.clone(), proxy)));
                    }
                });
        let listed = async {
            self.store(kind).synced().await;
            changed(None);
        };
        tokio::join!(follow, listed);
    }

    /// Returns when every first list has ended or failed.
    pub async fn tried(&self) {
        for store in self.stores.values() {
            store.tried().await;
        }
    }

    /// An error is a passing trouble, and is tried again.
    pub async fn make(&self, proxy: &Proxy, child: &Child) -> Result<Made> {
        let what = format!("the {} {}", child.kind.name, child.name);
        if let Err(Some(error)) = self.store(child.kind).sync_state() {
            let reason = if error.kind == ApiErrorKind::Absent {
                Reason::Unsupported
            } else {
                Reason::Pending
            };
            return Ok(Err(ConditionUpdate::no(
                reason,
                format!("{what} cannot be made: {error}"),
            )));
        }
        match self.write(proxy, child).await {
            Ok(Some(stored)) => Ok(Ok(stored)),
            Ok(None) => Ok(Err(ConditionUpdate::no(
                Reason::Conflict,
                format!("{what} is not this proxy's; rename one of them"),
            ))),
            // It was deleted just now.
            Err(error)
                if error.kind == ApiErrorKind::Absent
                    && self.store(child.kind).get(&key_of(proxy, child)).is_some() =>
            {
                Err(error)
            }
            Err(error) => refusal(&what, error).map(Err),
        }
    }

    /// `None` if the name is taken.
    async fn write(&self, proxy: &Proxy, child: &Child) -> Result<Option<Arc<Value>>> {
        let kind = child.kind;
        let key = key_of(proxy, child);
        let objects = self.objects(kind, &key.namespace);
        let mut wanted = child.body.clone();
        let metadata = &mut wanted["metadata"];
        metadata["labels"][PROXY_LABEL] = json!(proxy.key.name);
        metadata["annotations"][DIGEST_ANNOTATION] =
            names::hash([child.body.to_string().as_str()]).into();
        let owner = json!({"apiVersion": API_VERSION, "kind": PROXY.name, "name": proxy.key.name,
                           "uid": proxy.object.metadata.uid, "controller": true});
        metadata["ownerReferences"] = json!([owner]);
        let stored = match self.store(kind).get(&key) {
            Some(stored) => stored,
            None => match objects.get(&key.name).await? {
                Some(stored) => stored,
                None => return self.create(kind, &key, wanted).await.map(Some),
            },
        };
        if !belongs_to(&stored, &proxy.key) {
            return Ok(None);
        }
        if holds(&stored, &wanted) {
            return Ok(Some(stored));
        }
        wanted["metadata"]["resourceVersion"] = stored["metadata"]["resourceVersion"].clone();
        objects.patch(&key.name, &wanted).await.map(Some)
    }

    async fn create(&self, kind: &ChildKind, key: &Key, mut object: Value) -> Result<Arc<Value>> {
        object["apiVersion"] = format!("{}/v1", kind.group).trim_start_matches('/').into();
        object["kind"] = kind.name.into();
        object["metadata"]["name"] = json!(key.name);
        if let Some(annotations) = object["metadata"]["annotations"].as_object_mut() {
            annotations.retain(|_, value| !value.is_null());
        }
        self.objects(kind, &key.namespace)
            .create(&Arc::new(object))
            .await
    }

    /// Removes the proxy's objects that are not among `wanted`.
    pub async fn prune(&self, proxy: &Key, wanted: &[&Child]) -> Result<()> {
        for kind in KINDS {
            let is_wanted = |name: &Value| {
                wanted
                    .iter()
                    .any(|child| child.kind.name == kind.name && *name == child.name)
            };
            let is_left = |object: &Arc<Value>| {
                let metadata = &object["metadata"];
                belongs_to(object, proxy)
                    && metadata["deletionTimestamp"].is_null()
                    && !is_wanted(&metadata["name"])
            };
            for object in self
                .store(kind)
                .within(&proxy.namespace)
                .into_iter()
                .filter(is_left)
            {
                let name = object["metadata"]["name"].as_str().unwrap_or_default();
                let options = json!({"preconditions": {"uid": object["metadata"]["uid"]}});
                self.objects(kind, &proxy.namespace)
                    .delete(name, &options)
                    .await?;
            }
        }
        Ok(())
    }

    pub fn objects(&self, kind: &ChildKind, namespace: &str) -> Objects<Arc<Value>> {
        self.context.api().objects_at(collection_path(
            kind.group,
            "v1",
            Some(namespace),
            kind.plural,
        ))
    }
}

fn key_of(proxy: &Proxy, child: &Child) -> Key {
    Key::new(proxy.key.namespace.clone(), child.name.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_are_no_drift_but_changes_are() {
        let wanted = json!({"issuer": null, "rules": [{"port": 80}]});
        assert!(holds(
            &json!({"rules": [{"port": 80, "weight": 1}], "more": 1}),
            &wanted
        ));
        assert!(!holds(&json!({"rules": [{"port": 81}]}), &wanted));
        assert!(!holds(
            &json!({"rules": [{"port": 80}, {"port": 80}]}),
            &wanted
        ));
        assert!(!holds(
            &json!({"issuer": "old", "rules": [{"port": 80}]}),
            &wanted
        ));
    }
}
