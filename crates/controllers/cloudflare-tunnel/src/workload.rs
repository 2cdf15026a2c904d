//! A tunnel's token Secret and its Deployment of cloudflared. Each is watched by name.

use std::sync::Arc;

use k8s_openapi::ByteString;
use kube::ResourceExt;
use kube::api::DynamicObject;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use zonewright_api::condition::ConditionUpdate;
use zonewright_api::{API_VERSION, CloudflareTunnel};
use zonewright_core::{Reason, short_hash};
use zonewright_engine::gate::Cleared;
use zonewright_engine::gate::tunnels::UnusedTunnel;
use zonewright_kube::{ApiError, ApiErrorKind, Objects, collection_path};
use zonewright_watch::Target;

use crate::{Halt, SOON};
use zonewright_runtime::{Key, Queue, Result, Store, Task, Writer};
use zonewright_zones::Context;

const DEFAULT_IMAGE: &str = "cloudflare/cloudflared:2026.7.1";
const METRICS_PORT: u16 = 2000;
/// Of what we last wrote, so that a field that is no longer wanted is noticed too.
const DIGEST_ANNOTATION: &str = "zonewright.dev/digest";

/// Of both the Secret and the Deployment.
pub fn name(tunnel: &Key) -> String {
    format!("cloudflared-{}", tunnel.name)
}

pub fn refused(error: &ApiError) -> ConditionUpdate {
    if error.kind == ApiErrorKind::Forbidden {
        lacks_rights(error)
    } else {
        ConditionUpdate::no(Reason::Refused, error.to_string())
    }
}

fn lacks_rights(words: &dyn std::fmt::Display) -> ConditionUpdate {
    ConditionUpdate::no(
        Reason::NotAllowed,
        format!("{words}; tunnels need the chart's operator.tunnels.enabled, or its rights"),
    )
}

pub struct Workload {
    secret: ChildKind,
    deployment: ChildKind,
}

struct ChildKind {
    kind: &'static str,
    group: &'static str,
    plural: &'static str,
    key: Key,
    store: Arc<Store<Arc<DynamicObject>>>,
    _watch: Task,
}

impl Workload {
    /// From now on, a change to either queues the tunnel.
    pub fn watch(context: &Context, tunnel: &Key, queue: &Queue) -> Self {
        let part = |kind, group, plural| {
            let key = Key::new(tunnel.namespace.clone(), name(tunnel));
            let target = Target {
                namespace: Some(key.namespace.to_string()),
                field_selector: Some(format!("metadata.name={}", key.name)),
                ..Target::new(group, "v1", plural)
            };
            let store = Arc::<Store<_>>::default();
            let api = context.api().clone();
            let filled = store.clone();
            let queue = queue.clone();
            let tunnel = tunnel.clone();
            let watch = async move {
                filled
                    .follow_whole(api, target, |_, _, _| queue.add(tunnel.clone()))
                    .await
            };
            ChildKind {
                kind,
                group,
                plural,
                key,
                store,
                _watch: Task::spawn(watch),
            }
        };
        Self {
            secret: part("Secret", "", "secrets"),
            deployment: part("Deployment", "apps", "deployments"),
        }
    }

    /// Whether both can be read, and are free for this tunnel to have.
    pub async fn check(&self, tunnel: &CloudflareTunnel) -> Result<(), Halt> {
        for part in [&self.secret, &self.deployment] {
            if part
                .read()
                .await?
                .is_some_and(|object| !is_owned(&object, tunnel))
            {
                let message = format!(
                    "the {} {} is somebody else's; delete it, or rename the tunnel",
                    part.kind, part.key
                );
                return Err(Halt::Wait(
                    ConditionUpdate::no(Reason::Conflict, message),
                    SOON,
                ));
            }
        }
        Ok(())
    }

    pub fn is_running(&self) -> bool {
        let deployment = self.deployment.store.get(&self.deployment.key);
        deployment
            .is_some_and(|deployment| deployment.data["status"]["readyReplicas"].as_u64() > Some(0))
    }

    pub async fn keep(
        &self,
        writer: &Writer,
        tunnel: &CloudflareTunnel,
        token: &SecretString,
    ) -> Result<()> {
        let token = token.expose_secret();
        self.secret
            .keep(
                writer,
                tunnel,
                "data",
                json!({"token": ByteString(token.into())}),
            )
            .await?;
        self.deployment
            .keep(
                writer,
                tunnel,
                "spec",
                deployment_spec(tunnel, &short_hash([token], 16)),
            )
            .await
    }

    pub async fn remove(
        &self,
        writer: &Writer,
        tunnel: &CloudflareTunnel,
        _: &Cleared<UnusedTunnel>,
    ) -> Result<(), Halt> {
        for part in [&self.deployment, &self.secret] {
            let Some(object) = part.read().await?.filter(|object| is_owned(object, tunnel)) else {
                continue;
            };
            let options =
                json!({"preconditions": {"uid": object.uid()}, "propagationPolicy": "Background"});
            part.objects(writer)
                .delete(&part.key.name, &options)
                .await?;
        }
        Ok(())
    }
}

impl ChildKind {
    async fn read(&self) -> Result<Option<Arc<DynamicObject>>, Halt> {
        self.store.tried().await;
        let update = match self.store.sync_state() {
            Ok(()) => return Ok(self.store.get(&self.key)),
            Err(Some(error)) if error.kind == ApiErrorKind::Forbidden => lacks_rights(&error),
            Err(_) => ConditionUpdate::no(
                Reason::Pending,
                format!("the {} {} cannot be read yet", self.kind, self.key),
            ),
        };
        Err(Halt::Wait(update, SOON))
    }

    /// Makes the object, or replaces its `field` if that lacks something of `wanted`.
    async fn keep(
        &self,
        writer: &Writer,
        tunnel: &CloudflareTunnel,
        field: &str,
        wanted: Value,
    ) -> Result<()> {
        let digest = short_hash(
            [
                wanted.to_string().as_str(),
                &tunnel.uid().unwrap_or_default(),
            ],
            16,
        );
        let stored = self.store.get(&self.key);
        let mut object = match &stored {
            Some(old)
                if old.annotations().get(DIGEST_ANNOTATION) == Some(&digest)
                    && covers(&old.data[field], &wanted) =>
            {
                return Ok(());
            }
            Some(old) if !is_owned(old, tunnel) => return Ok(()),
            Some(old) => json!(old),
            None => json!({"metadata": {"name": &*self.key.name, "labels": labels(tunnel)}}),
        };
        object["apiVersion"] = format!("{}/v1", self.group).trim_start_matches('/').into();
        object["kind"] = self.kind.into();
        object["metadata"]["annotations"][DIGEST_ANNOTATION] = digest.into();
        object["metadata"]["ownerReferences"] = json!([{
            "apiVersion": API_VERSION, "kind": "CloudflareTunnel", "name": tunnel.name_any(), "uid": tunnel.uid(),
            "controller": true,
        }]);
        object[field] = wanted;
        match stored {
            Some(_) => self
                .objects(writer)
                .replace(&self.key.name, &object)
                .await
                .map(drop),
            None => self.objects(writer).create(&object).await.map(drop),
        }
    }

    fn objects(&self, writer: &Writer) -> Objects<Value> {
        writer.api().objects_at(collection_path(
            self.group,
            "v1",
            Some(&self.key.namespace),
            self.plural,
        ))
    }
}

/// By name, so that an object that was restored from a backup takes up its parts again.
fn is_owned(object: &DynamicObject, tunnel: &CloudflareTunnel) -> bool {
    object.owner_references().iter().any(|owner| {
        owner.api_version == API_VERSION
            && owner.kind == "CloudflareTunnel"
            && owner.name == tunnel.name_any()
    })
}

/// Whether `stored` has all of `wanted`. The API server adds defaults, drops what is empty and
/// respells quantities.
fn covers(stored: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields
            .iter()
            .all(|(key, field)| key == "resources" || covers(&stored[key], field)),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .all(|(at, item)| covers(&stored[at], item)),
        _ => wanted.is_null() || stored == wanted || (stored.is_null() && wanted == ""),
    }
}

fn labels(tunnel: &CloudflareTunnel) -> Value {
    json!({"app.kubernetes.io/name": "cloudflared", "zonewright.dev/tunnel": tunnel.name_any()})
}

/// cloudflared reads its token once, so a new one must make new pods.
fn deployment_spec(tunnel: &CloudflareTunnel, token_digest: &str) -> Value {
    let connector = &tunnel.spec.connector;
    let protocol = connector.protocol.as_deref().unwrap_or("auto");
    let token = json!({"secretKeyRef": {"name": name(&Key::of(&tunnel.metadata)), "key": "token"}});
    let container = json!({
        "name": "cloudflared",
        "image": connector.image.as_deref().unwrap_or(DEFAULT_IMAGE),
        "args": ["tunnel", "--no-autoupdate", "--metrics", format!("0.0.0.0:{METRICS_PORT}"), "run"],
        "env": [{"name": "TUNNEL_TOKEN", "valueFrom": token}, {"name": "TUNNEL_TRANSPORT_PROTOCOL", "value": protocol}],
        "ports": [{"name": "metrics", "containerPort": METRICS_PORT}],
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "metrics"}, "periodSeconds": 5},
        "resources": {
            "requests": connector.requests.as_ref().map_or(json!({"cpu": "50m", "memory": "64Mi"}), |given| json!(given)),
            "limits": connector.limits.as_ref().map_or(json!({"memory": "256Mi"}), |given| json!(given)),
        },
        "securityContext": {
            "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]},
        },
    });
    let selector = json!({"matchLabels": labels(tunnel)});
    let pod = json!({
        "containers": [container],
        "automountServiceAccountToken": false,
        // cloudflared gives requests 30 seconds to end.
        "terminationGracePeriodSeconds": 45,
        "securityContext": {"runAsNonRoot": true, "runAsUser": 65532, "seccompProfile": {"type": "RuntimeDefault"}},
        "nodeSelector": connector.node_selector,
        "tolerations": connector.tolerations,
        "topologySpreadConstraints": [{
            "maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": selector,
        }],
    });
    json!({
        "replicas": connector.replicas.unwrap_or(2),
        "selector": selector,
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
        "template": {
            "metadata": {"labels": labels(tunnel), "annotations": {"zonewright.dev/token-digest": token_digest}},
            "spec": pod,
        },
    })
}
