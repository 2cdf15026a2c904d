//! Whether the CRDs are those of this version, and the operator runs.

use serde_json::{Value, json};
use zonewright_kube::ApiErrorKind;

use super::{Check, Finding};
use crate::installation::{Installation, Presence};
use crate::listing::CRDS;
use crate::session::Session;

const INSTALL: &str = "zonewright crds | kubectl apply --server-side -f -";

pub async fn crds(session: &Session) -> Vec<Finding> {
    let (mut check, mut absent) = (Check::new("CRDs"), Vec::new());
    for crd in CRDS.iter() {
        let (name, kind) = (crd.metadata.name.as_deref().unwrap_or_default(), crd.spec.names.kind.as_str());
        match session.api.get(&format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}")).await {
            Ok(reply) => {
                let installed: Value = serde_json::from_slice(&reply).unwrap_or_default();
                if let Some(field) = missing_field(schema(&json!(crd)), schema(&installed)) {
                    check.problem(format_args!("the CRD of {kind} is out of date: it lacks {field}"), INSTALL);
                }
            }
            Err(trouble) if trouble.kind == ApiErrorKind::Absent => absent.push(kind),
            Err(trouble) => {
                check.unchecked(trouble);
                break;
            }
        }
    }
    if !absent.is_empty() {
        check.problem(format_args!("not installed: {}", absent.join(", ")), INSTALL);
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
    ours["properties"].as_object()?.iter().find_map(|(name, field)| match installed["properties"].get(name) {
        Some(installed) => Some(format!("{name}.{}", missing_field(field, installed)?)),
        None => Some(name.clone()),
    })
}

pub fn operator(installation: &Installation) -> Vec<Finding> {
    let (mut check, namespace) = (Check::new("Operator"), &installation.settings.namespace);
    let look = format!("start it, or see why it fails: kubectl -n {namespace} get pods");
    match installation.presence {
        Presence::Leading { .. } => {
            installation
                .notes
                .iter()
                .for_each(|note| check.warning(note, "use the operator's version of this command"));
        }
        Presence::Stopped => check.problem(format_args!("no replica holds the Lease in {namespace}"), look),
        Presence::NeverRan => check.problem("it has never led, or may not create its Lease", look),
        Presence::Hidden => check.unchecked("you may not read its Lease"),
    }
    check.or(format_args!("runs in {namespace}, with the owner id {}", installation.settings.owner))
}
