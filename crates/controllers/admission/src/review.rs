//! Answers an AdmissionReview. What cannot be judged is let in.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use kube::{Resource, ResourceExt};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use zonewright_api::domain::VERIFIED;
use zonewright_api::zone::Installation;
use zonewright_api::{API_VERSION, DNSProvider, DNSZone, Domain, FieldError, HTTPProxy, condition};
use zonewright_core::{Name, Reason};
use zonewright_http_proxy::names;
use zonewright_http_proxy::spec::Spec;
use zonewright_runtime::Lifecycle;
use zonewright_zones::Context;

use crate::records;

#[derive(Deserialize)]
pub struct Review {
    request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    uid: String,
    #[serde(default)]
    object: Value,
    #[serde(default)]
    old_object: Value,
}

pub async fn answer(
    State(context): State<Arc<Context>>,
    Json(Review { request }): Json<Review>,
) -> Json<Value> {
    let mut response = json!({"uid": request.uid, "allowed": true});
    match fault(&context, &request).await {
        Ok(None) => {}
        Ok(Some(fault)) => {
            response["allowed"] = false.into();
            response["status"] = json!({"code": 400, "message": fault});
        }
        Err(error) => {
            response["warnings"] = json!([format!("zonewright could not check this: {error}")])
        }
    }
    Json(
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}),
    )
}

async fn fault(
    context: &Context,
    Request {
        object,
        old_object: old,
        ..
    }: &Request,
) -> anyhow::Result<Option<String>> {
    if object.is_null() && old["apiVersion"] == API_VERSION && old["kind"] == "Domain" {
        return in_use(context, &Domain::deserialize(old)?).await;
    }
    // A stored fault must not keep an object from getting a label or losing a finalizer.
    if object["apiVersion"] != API_VERSION || object["spec"] == old["spec"] {
        return Ok(None);
    }
    let error = match object["kind"].as_str() {
        Some("DNSRecord") => return Ok(records::fault(context, object)),
        Some("DNSProvider") => {
            return Ok(provider_fault(context, &DNSProvider::deserialize(object)?).await);
        }
        Some("DNSZone") => check_zone(context, &DNSZone::deserialize(object)?).err(),
        Some("Domain") => names::domain(&Domain::deserialize(object)?).err(),
        Some("HTTPProxy") => Spec::of(&HTTPProxy::deserialize(object)?).err(),
        _ => None,
    };
    Ok(error.map(|error| error.to_string()))
}

/// Secrets may be applied later, so this finds only what is wrong without them.
async fn provider_fault(context: &Context, provider: &DNSProvider) -> Option<String> {
    let outcome = context
        .settings
        .connect(provider, &Default::default())
        .await
        .err()?;
    (outcome.reason == Reason::Invalid).then(|| outcome.message.to_string())
}

fn check_zone(context: &Context, zone: &DNSZone) -> Result<(), FieldError> {
    let owner = &context.settings.owner;
    let trusted = context.settings.trusts(zone);
    zone.config(Installation::Cluster {
        owner,
        trusted,
        namespaces: &Default::default(),
    })?;
    zone.grant_fault().map_or(Ok(()), Err)?;
    zone.settings()?;
    zone.verification().map(drop)
}

async fn list<K: Resource<DynamicType = ()> + DeserializeOwned>(
    context: &Context,
    namespace: Option<&str>,
) -> anyhow::Result<Vec<K>> {
    let mut objects = context.api().objects::<K>(namespace).list(&[]).await?;
    objects.retain(|object| !object.meta().is_deleting());
    Ok(objects)
}

/// A Domain may go if a verified one covers each hostname that is under it.
async fn in_use(context: &Context, domain: &Domain) -> anyhow::Result<Option<String>> {
    let (Ok(name), namespace) = (names::domain(domain), domain.metadata.namespace.as_deref())
    else {
        return Ok(None);
    };
    let (proxies, domains) = tokio::try_join!(
        list::<HTTPProxy>(context, namespace),
        list::<Domain>(context, namespace)
    )?;
    let stands_in = |other: &&Domain| {
        let verdict = other
            .status
            .as_ref()
            .and_then(|status| condition::find(&status.conditions, VERIFIED));
        other.uid() != domain.uid() && verdict.is_some_and(|verdict| verdict.holds())
    };
    let others: Vec<_> = domains
        .iter()
        .filter(stands_in)
        .filter_map(|other| names::domain(other).ok())
        .collect();
    let needs_it = |hostname: &Name| {
        hostname.is_within(&name) && !others.iter().any(|other| hostname.is_within(other))
    };
    Ok(proxies.iter().find_map(|proxy| {
        let hostname = proxy
            .spec
            .hostnames
            .iter()
            .filter_map(|text| Name::parse(text).ok())
            .find(needs_it)?;
        Some(format!(
            "HTTPProxy {} needs this Domain for {hostname}; remove that hostname first",
            proxy.name_any()
        ))
    }))
}
