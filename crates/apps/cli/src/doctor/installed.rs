//! Whether the CRDs are those of this version, and the operator runs.

use serde_json::{Value, json};
use zonewright_kube::collection_path;

use super::{Check, Finding};
use crate::cluster::ClusterClient;
use crate::installation::{Installation, OperatorState};
use crate::listing::CRDS;

const INSTALL: &str = "zonewright crds | kubectl apply --server-side -f -";

pub async fn crds(cluster: &ClusterClient) -> Vec<Finding> {
    let mut check = Check::new("CRDs");
    let mut absent = Vec::new();
    let definitions = cluster.api.objects_at::<Value>(collection_path(
        "apiextensions.k8s.io",
        "v1",
        None,
        "customresourcedefinitions",
    ));
    for crd in CRDS.iter() {
        let name = crd.metadata.name.as_deref().unwrap_or_default();
        let kind = crd.spec.names.kind.as_str();
        match definitions.get(name).await {
            Ok(Some(installed)) => {
                if let Some(field) = missing_field(schema(&json!(crd)), schema(&installed)) {
                    check.problem(
                        format_args!("the CRD of {kind} is out of date: it lacks {field}"),
                        INSTALL,
                    );
                }
            }
            Ok(None) => absent.push(kind),
            Err(error) => {
                check.unchecked(error);
                break;
            }
        }
    }
    if !absent.is_empty() {
        check.problem(
            format_args!("not installed: {}", absent.join(", ")),
            INSTALL,
        );
    }
    check.or("installed and up to date")
}

fn schema(crd: &Value) -> &Value {
    let mut versions = crd["spec"]["versions"].as_array().into_iter().flatten();
    versions
        .find(|one| one["name"] == crate::listing::VERSION)
        .map_or(&Value::Null, |one| &one["schema"]["openAPIV3Schema"])
}

/// The API server silently drops a field that its schema lacks.
fn missing_field(ours: &Value, installed: &Value) -> Option<String> {
    if let Some(items) = ours.get("items") {
        return missing_field(items, &installed["items"]);
    }
    ours["properties"]
        .as_object()?
        .iter()
        .find_map(|(name, field)| match installed["properties"].get(name) {
            Some(installed) => Some(format!("{name}.{}", missing_field(field, installed)?)),
            None => Some(name.clone()),
        })
}

pub fn operator(installation: &Installation) -> Vec<Finding> {
    let mut check = Check::new("Operator");
    let namespace = &installation.settings.namespace;
    let look = format!("start it, or see why it fails: kubectl -n {namespace} get pods");
    match installation.operator {
        OperatorState::Leading { .. } => {
            for note in &installation.notes {
                check.warning(note, "use the operator's version of this command");
            }
        }
        OperatorState::Stopped => check.problem(
            format_args!("no replica holds the Lease in {namespace}"),
            look,
        ),
        OperatorState::NeverRan => {
            check.problem("it has never led, or may not create its Lease", look)
        }
        OperatorState::Hidden => check.unchecked("you may not read its Lease"),
    }
    check.or(format_args!(
        "runs in {namespace}, with the owner id {}",
        installation.settings.owner
    ))
}
