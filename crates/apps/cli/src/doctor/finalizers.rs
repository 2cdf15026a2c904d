//! Our finalizers: those that are stuck, and taking them all off.

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::{Context, bail};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::{Value, json};
use zonewright_api::condition::{self, Condition, ConditionReason, READY};
use zonewright_api::{ABANDON_ANNOTATION, DNSProvider, GROUP};
use zonewright_kube::{ApiError, ApiErrorKind, collection_path};
use zonewright_runtime::Key;

use super::{Check, Confirmation, Finding};
use crate::cluster::ClusterClient;
use crate::installation::{Installation, OperatorState};
use crate::listing::{CRDS, VERSION};

/// A deletion that takes longer is stuck.
const STUCK_AFTER: jiff::SignedDuration = jiff::SignedDuration::from_mins(5);

/// An object with a finalizer of ours.
struct Finalizable {
    kind: &'static str,
    /// As kubectl takes it.
    resource: String,
    collection: String,
    key: Key,
    object: Object,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    metadata: ObjectMeta,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

fn is_ours(finalizer: &str) -> bool {
    finalizer
        .split_once('/')
        .is_some_and(|(group, _)| group == GROUP)
}

async fn with_our_finalizer(cluster: &ClusterClient) -> Result<Vec<Finalizable>, ApiError> {
    let mut objects = Vec::new();
    let mut secrets = BTreeSet::new();
    let mut add = |kind, (group, version, plural): (&str, &str, &str), object: Object| {
        if object
            .metadata
            .finalizers
            .iter()
            .flatten()
            .any(|finalizer| is_ours(finalizer))
        {
            let key = Key::of(&object.metadata);
            let collection = collection_path(group, version, Some(&key.namespace), plural);
            let resource = format!("{plural}.{group}").trim_end_matches('.').to_owned();
            objects.push(Finalizable {
                kind,
                resource,
                collection,
                key,
                object,
            });
        }
    };
    for names in CRDS.iter().map(|crd| &crd.spec.names) {
        let listing = match cluster.list_ours(&names.plural).await {
            Err(error) if error.kind == ApiErrorKind::Absent => continue,
            listing => listing?,
        };
        for object in listing.parsed() {
            add(names.kind.as_str(), (GROUP, VERSION, &names.plural), object);
        }
        for provider in listing
            .parsed::<DNSProvider>()
            .filter(|_| names.kind == "DNSProvider")
        {
            let protected = provider
                .status
                .iter()
                .flat_map(|status| status.protected_secrets.clone());
            let namespace = Key::of(&provider.metadata).namespace;
            secrets.extend(
                protected
                    .chain(provider.spec.secret_names())
                    .map(|name| (namespace.clone(), name)),
            );
        }
    }
    for (namespace, name) in secrets {
        let secrets =
            cluster
                .api
                .objects_at(collection_path("", "v1", Some(&namespace), "secrets"));
        if let Some(secret) = secrets.get(&name).await? {
            add("Secret", ("", "v1", "secrets"), secret);
        }
    }
    Ok(objects)
}

pub async fn check(cluster: &ClusterClient, installation: &Installation) -> Vec<Finding> {
    let mut check = Check::new("Finalizers");
    let objects = match with_our_finalizer(cluster).await {
        Ok(objects) => objects,
        Err(error) => {
            check.unchecked(error);
            return check.findings;
        }
    };
    for Finalizable {
        kind,
        resource,
        key,
        object,
        ..
    } in objects
    {
        let Some(deleted) = object.metadata.deletion_timestamp else {
            continue;
        };
        let is_late = jiff::Timestamp::now().duration_since(deleted.0) > STUCK_AFTER;
        let ready = condition::find(&object.status.conditions, READY);
        let message = format!("{kind} {key} is deleted and cannot go");
        if installation.operator.is_absent() {
            check.problem(
                message,
                "start the operator, or leave its records with: zonewright doctor \
                 --release-finalizers",
            );
        } else if let Some(ready) =
            ready.filter(|ready| ready.reason == ConditionReason::CleanupBlocked)
        {
            let abandon = format!(
                "kubectl -n {} annotate {resource} {} {ABANDON_ANNOTATION}=true",
                key.namespace, key.name
            );
            check.problem(
                format_args!("{message}: {}", ready.message),
                format_args!("fix that, or leave its records with: {abandon}"),
            );
        } else if is_late {
            let why = ready.map_or("a DNSProvider uses it", |ready| &ready.message);
            check.problem(
                format_args!("{message}: {why}"),
                "delete what still needs it",
            );
        }
    }
    check.or("none is stuck")
}

pub async fn release(
    cluster: &ClusterClient,
    confirmation: Confirmation,
) -> anyhow::Result<ExitCode> {
    if matches!(
        OperatorState::find(cluster).await,
        OperatorState::Leading { .. }
    ) {
        bail!("the operator is running, and would put its finalizers back; stop it first");
    }
    let objects = with_our_finalizer(cluster)
        .await
        .context("cannot look for finalizers")?;
    let items: Vec<_> = objects
        .iter()
        .map(|object| format!("{} {}", object.kind, object.key))
        .collect();
    let remove = async || {
        // Secrets come last in the list and go first: once its provider is gone, nothing leads to
        // one.
        for Finalizable {
            kind,
            collection,
            key,
            object,
            ..
        } in objects.iter().rev()
        {
            let others: Vec<_> = object
                .metadata
                .finalizers
                .iter()
                .flatten()
                .filter(|one| !is_ours(one))
                .collect();
            let patch = json!({"metadata": {"finalizers": others, "resourceVersion": object.metadata.resource_version}});
            let patched = cluster
                .api
                .objects_at::<Value>(collection.clone())
                .patch(&key.name, &patch)
                .await;
            patched.with_context(|| {
                format!("cannot release {kind} {key}; run this again for the rest")
            })?;
        }
        Ok(())
    };
    let heading = "These would lose zonewright's finalizer, so that deleting them leaves their \
                   records in DNS:";
    confirmation.before(heading, &items, remove).await
}
