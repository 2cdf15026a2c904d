//! Finds the Deployment, StatefulSet or DaemonSet that runs CoreDNS.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::core::v1::{Pod, PodSpec, PodTemplateSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, OwnerReference};

use kube::ResourceExt;
use kube::core::Selector;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use zonewright_api::connector::WorkloadRef;
use zonewright_kube::{Api, Objects, collection_path};

use crate::error::{ConnectorError, Result};

const BARE_POD: &str = "a bare Pod's volumes cannot be changed, and nothing would bring it back \
                        after a restart; run CoreDNS from a Deployment, StatefulSet or DaemonSet";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum Kind {
    Deployment,
    StatefulSet,
    DaemonSet,
}

impl Kind {
    fn parse(text: &str) -> Option<Self> {
        let kinds = [Self::Deployment, Self::StatefulSet, Self::DaemonSet];
        kinds
            .into_iter()
            .find(|kind| format!("{kind:?}").eq_ignore_ascii_case(text))
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Deployment => "deployments",
            Self::StatefulSet => "statefulsets",
            Self::DaemonSet => "daemonsets",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct WorkloadId {
    pub kind: Kind,
    pub name: String,
}

impl fmt::Display for WorkloadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}", self.kind, self.name)
    }
}

pub struct Workload {
    pub id: WorkloadId,
    pub namespace: String,
    pub selector: String,
    /// Those of the pod template, as are the labels.
    pub annotations: BTreeMap<String, String>,
    pub labels: BTreeMap<String, String>,
    pub pod: PodSpec,
    /// A changed template reaches the pods only when a person acts.
    pub rolls_by_hand: bool,
}

impl WorkloadId {
    fn objects(&self, api: &Api, namespace: &str) -> Objects<Value> {
        api.objects_at(collection_path(
            "apps",
            "v1",
            Some(namespace),
            self.kind.plural(),
        ))
    }

    pub async fn get(&self, api: &Api, namespace: &str) -> Result<Option<Workload>> {
        #[derive(Deserialize)]
        struct Spec {
            selector: LabelSelector,
            template: PodTemplateSpec,
        }
        let Some(object) = self.objects(api, namespace).get(&self.name).await? else {
            return Ok(None);
        };
        let raw = &object["spec"];
        let spec = Spec::deserialize(raw)
            .map_err(|error| ConnectorError::Setup(format!("cannot read {self}: {error}")))?;
        let metadata = spec.template.metadata.unwrap_or_default();
        Ok(Some(Workload {
            id: self.clone(),
            namespace: namespace.into(),
            selector: spell(spec.selector)?,
            annotations: metadata.annotations.unwrap_or_default(),
            labels: metadata.labels.unwrap_or_default(),
            pod: spec.template.spec.unwrap_or_default(),
            rolls_by_hand: raw["updateStrategy"]["type"] == "OnDelete" || raw["paused"] == true,
        }))
    }

    pub async fn patch_template(&self, api: &Api, namespace: &str, template: Value) -> Result<()> {
        let patch = json!({"spec": {"template": template}});
        self.objects(api, namespace)
            .strategic_patch(&self.name, &patch)
            .await?;
        Ok(())
    }
}

impl Workload {
    /// Takes the first of `namespaces` that has it.
    pub async fn find(api: &Api, wanted: &WorkloadRef, namespaces: &[&str]) -> Result<Self> {
        let kind = wanted.kind.as_deref().map(parse_kind).transpose()?;
        let named = WorkloadId {
            kind: kind.unwrap_or(Kind::Deployment),
            name: wanted.name.clone().unwrap_or_else(|| "coredns".into()),
        };
        let selector = wanted.selector.clone().map(spell).transpose()?;
        for namespace in namespaces {
            let id = match &selector {
                Some(selector) => owner_of_pods(api, namespace, selector, kind).await?,
                None => Some(named.clone()),
            };
            if let Some(id) = id
                && let Some(workload) = id.get(api, namespace).await?
            {
                return Ok(workload);
            }
        }
        let missing = selector.map_or(named.to_string(), |selector| {
            format!("workload with pods labelled {selector}")
        });
        let places = namespaces.join(" or ");
        Err(ConnectorError::field(
            "spec.workload",
            format!("there is no {missing} in {places}; name what runs CoreDNS"),
        ))
    }

    /// Its pods, except those on their way out.
    pub async fn pods(&self, api: &Api) -> Result<Vec<Pod>> {
        let mut pods = current_pods(api, &self.namespace, &self.selector).await?;
        // Other workloads' pods may carry the same labels, as node-local caches often do.
        pods.retain(|pod| {
            controller(pod.owner_references()).is_none_or(|owner| match self.id.kind {
                Kind::Deployment => {
                    owner.kind == "ReplicaSet"
                        && owner
                            .name
                            .rsplit_once('-')
                            .is_some_and(|(name, _)| name == self.id.name)
                }
                kind => Kind::parse(&owner.kind) == Some(kind) && owner.name == self.id.name,
            })
        });
        Ok(pods)
    }
}

fn parse_kind(text: &str) -> Result<Kind> {
    let other = format!("{text:?} cannot be used; give Deployment, StatefulSet or DaemonSet");
    let problem = if text.eq_ignore_ascii_case("Pod") {
        BARE_POD
    } else {
        &other
    };
    Kind::parse(text).ok_or_else(|| ConnectorError::field("spec.workload.kind", problem))
}

fn spell(selector: LabelSelector) -> Result<String> {
    let selector = Selector::try_from(selector)
        .map_err(|error| ConnectorError::field("spec.workload.selector", error))?;
    if selector.selects_all() {
        return Err(ConnectorError::field(
            "spec.workload.selector",
            "it is empty; give the labels of CoreDNS's pods",
        ));
    }
    Ok(selector.to_string())
}

async fn current_pods(api: &Api, namespace: &str, selector: &str) -> Result<Vec<Pod>> {
    let pods = api
        .objects::<Pod>(Some(namespace))
        .list(&[("labelSelector", selector)])
        .await?;
    let has_ended = |pod: &Pod| {
        matches!(
            pod.status
                .as_ref()
                .and_then(|status| status.phase.as_deref()),
            Some("Failed" | "Succeeded")
        )
    };
    Ok(pods
        .into_iter()
        .filter(|pod| pod.metadata.deletion_timestamp.is_none() && !has_ended(pod))
        .collect())
}

fn controller(owners: &[OwnerReference]) -> Option<&OwnerReference> {
    owners.iter().find(|owner| owner.controller == Some(true))
}

async fn owner_of_pods(
    api: &Api,
    namespace: &str,
    selector: &str,
    only: Option<Kind>,
) -> Result<Option<WorkloadId>> {
    let refuse = |problem: String| ConnectorError::field("spec.workload.selector", problem);
    let mut owners = BTreeSet::new();
    for pod in current_pods(api, namespace, selector).await? {
        let owner = controller(pod.owner_references()).filter(|owner| owner.kind != "Node");
        let owner = owner.ok_or_else(|| {
            refuse(format!(
                "it matches the Pod {}, but {BARE_POD}",
                pod.name_any()
            ))
        })?;
        owners.insert((owner.kind.clone(), owner.name.clone()));
    }
    let mut found = BTreeSet::new();
    for (mut kind, mut name) in owners {
        if kind == "ReplicaSet" {
            let set = api
                .objects::<ReplicaSet>(Some(namespace))
                .metadata(&name)
                .await?;
            if let Some(owner) = set
                .as_ref()
                .and_then(|set| controller(set.owner_references.as_ref()?))
            {
                kind = owner.kind.clone();
                name = owner.name.clone();
            }
        }
        let unusable = || {
            refuse(format!(
                "its pods belong to the {kind} {name}, not to a Deployment, StatefulSet or \
                 DaemonSet"
            ))
        };
        found.insert(WorkloadId {
            kind: Kind::parse(&kind).ok_or_else(unusable)?,
            name,
        });
    }
    found.retain(|id| only.is_none_or(|kind| kind == id.kind));
    if found.len() > 1 {
        let names: Vec<_> = found.iter().map(WorkloadId::to_string).collect();
        return Err(refuse(format!(
            "it matches pods of {}; narrow it, or give a name",
            names.join(" and ")
        )));
    }
    Ok(found.pop_first())
}
