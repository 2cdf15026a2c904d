//! Whether the operator may do what it needs to.

use std::collections::BTreeMap;

use anyhow::{Context, bail};
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;
use zonewright_api::{DNSProvider, GROUP};
use zonewright_kube::ApiErrorKind;

use super::{Check, Finding};
use crate::cluster::ClusterClient;
use crate::installation::{Installation, OperatorState};
use crate::preview::Preview;

const REVIEWS_AT_ONCE: usize = 8;

/// What a verb is needed on. Empty means all.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct ResourceAttributes {
    group: &'static str,
    resource: &'static str,
    subresource: &'static str,
    namespace: String,
    name: String,
}

impl std::fmt::Display for ResourceAttributes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = [
            (".", self.group),
            ("/", self.subresource),
            (" ", &self.name),
            (" in ", &self.namespace),
        ];
        f.write_str(self.resource)?;
        parts
            .iter()
            .filter(|(_, part)| !part.is_empty())
            .try_for_each(|(before, part)| write!(f, "{before}{part}"))
    }
}

pub async fn check(
    cluster: &ClusterClient,
    installation: &Installation,
    preview: &Preview,
    user: Option<String>,
) -> Vec<Finding> {
    let mut check = Check::new("Rights");
    let review = async {
        let user = match user {
            Some(user) => user,
            None => service_account(cluster, installation).await?,
        };
        anyhow::Ok((
            denied(cluster, &user, needs(cluster, installation, preview).await).await?,
            user,
        ))
    };
    match review.await {
        Ok((denied, user)) => {
            for (target, verbs) in denied {
                let fix =
                    "add that to its role; the chart and docs/reference/rights.md have the rules";
                check.problem(
                    format_args!("{user} may not {} {target}", verbs.join(", ")),
                    fix,
                );
            }
            check.or(format_args!("{user} has those that it needs"))
        }
        Err(error) => {
            check.unchecked(format_args!("{error:#}"));
            check.findings
        }
    }
}

/// That of the leader's pod, or else of any pod of the chart, since one without rights cannot lead.
async fn service_account(
    cluster: &ClusterClient,
    installation: &Installation,
) -> anyhow::Result<String> {
    let namespace = &installation.settings.namespace;
    let pods = cluster.api.objects::<Pod>(Some(namespace));
    let pods = pods
        .list(&[])
        .await
        .context("cannot find the operator's pod; give --operator-user")?;
    let is_ours = |pod: &&Pod| match &installation.operator {
        OperatorState::Leading { pod: leader } => pod.name_any() == *leader,
        _ => pod
            .labels()
            .get("app.kubernetes.io/name")
            .is_some_and(|name| name == "zonewright"),
    };
    let Some(spec) = pods.iter().find(is_ours).and_then(|pod| pod.spec.as_ref()) else {
        bail!("the operator has no pod in {namespace}; give --operator-user");
    };
    Ok(format!(
        "system:serviceaccount:{namespace}:{}",
        spec.service_account_name.as_deref().unwrap_or("default")
    ))
}

async fn needs(
    cluster: &ClusterClient,
    installation: &Installation,
    preview: &Preview,
) -> Vec<(ResourceAttributes, &'static str)> {
    let mut needs = Vec::new();
    let mut need = |target: ResourceAttributes, verbs: &[&'static str]| {
        needs.extend(verbs.iter().map(|verb| (target.clone(), *verb)))
    };
    let all = |group, resource| ResourceAttributes {
        group,
        resource,
        ..ResourceAttributes::default()
    };
    for (resource, list) in &preview.objects.lists {
        if !list
            .as_ref()
            .is_err_and(|error| error.kind == ApiErrorKind::Absent)
        {
            need(all(resource.group, resource.plural), &["list", "watch"]);
        }
    }
    for resource in ["dnsproviders", "dnszones", "dnsrecords"] {
        need(all(GROUP, resource), &["list", "watch", "patch"]);
        need(
            ResourceAttributes {
                subresource: "status",
                ..all(GROUP, resource)
            },
            &["update"],
        );
    }
    // The other kinds need rights only where they are used.
    for resource in crate::listing::CRDS
        .iter()
        .map(|crd| crd.spec.names.plural.as_str())
    {
        if cluster
            .list_ours(resource)
            .await
            .is_ok_and(|listing| !listing.items.is_empty())
        {
            need(all(GROUP, resource), &["list", "watch"]);
            need(
                ResourceAttributes {
                    subresource: "status",
                    ..all(GROUP, resource)
                },
                &["update"],
            );
        }
    }
    need(
        all(GROUP, "dnsrecords"),
        &["get", "create", "update", "delete"],
    );
    need(all("", "events"), &["create"]);
    let leases = ResourceAttributes {
        namespace: installation.settings.namespace.clone(),
        ..all("coordination.k8s.io", "leases")
    };
    need(leases, &["get", "create", "update"]);
    for provider in cluster
        .list_ours("dnsproviders")
        .await
        .iter()
        .flat_map(|listing| listing.parsed::<DNSProvider>())
    {
        for name in provider.spec.secret_names() {
            let namespace = provider.namespace().unwrap_or_default();
            need(
                ResourceAttributes {
                    namespace,
                    name,
                    ..all("", "secrets")
                },
                &["get", "list", "watch", "patch"],
            );
        }
    }
    needs.sort_unstable();
    needs.dedup();
    needs
}

async fn denied(
    cluster: &ClusterClient,
    user: &str,
    needs: Vec<(ResourceAttributes, &'static str)>,
) -> anyhow::Result<BTreeMap<ResourceAttributes, Vec<&'static str>>> {
    let mut groups = vec!["system:authenticated".to_owned()];
    if let Some((namespace, _)) = user
        .strip_prefix("system:serviceaccount:")
        .and_then(|rest| rest.split_once(':'))
    {
        groups.extend([
            "system:serviceaccounts".to_owned(),
            format!("system:serviceaccounts:{namespace}"),
        ]);
    }
    let reviews = cluster.api.objects::<SubjectAccessReview>(None);
    let review = async |(target, verb): (ResourceAttributes, &'static str)| {
        let ResourceAttributes {
            group,
            resource,
            subresource,
            namespace,
            name,
        } = &target;
        let attributes = json!({
            "verb": verb, "group": group, "resource": resource, "subresource": subresource, "namespace": namespace, "name": name,
        });
        let question =
            json!({"spec": {"user": user, "groups": groups, "resourceAttributes": attributes}});
        let answer = reviews.create(&serde_json::from_value(question)?).await;
        let answer = answer
            .ok()
            .context("you may not create subjectaccessreviews")?;
        anyhow::Ok((!answer.status.is_some_and(|status| status.allowed)).then_some((target, verb)))
    };
    let answers: Vec<_> = futures::stream::iter(needs)
        .map(review)
        .buffered(REVIEWS_AT_ONCE)
        .try_collect()
        .await?;
    let mut denied = BTreeMap::<_, Vec<_>>::new();
    for (target, verb) in answers.into_iter().flatten() {
        denied.entry(target).or_default().push(verb);
    }
    Ok(denied)
}
