//! Pods, as what stands behind headless and NodePort Services and as a source of their own.

use std::net::IpAddr;
use std::sync::Arc;

use zonewright_core::{Hold, Kind};

use super::node::{Access, Node};
use super::{Condition, Feed, condition_status};
use crate::annotations::{KOPS_EXTERNAL, KOPS_INTERNAL, foreign_list};
use crate::json::{self, Body, shapes};
use crate::store::{Cluster, Collection, Referent, fingerprints};
use crate::subject::{Object, Reader, Stop};
use crate::targets::Targets;
use crate::{Compatibility, Source};

static KIND: Kind = Kind {
    id: "Pod",
    name: "Pod",
    group: "",
    source: "pod",
    resource: None,
};

shapes! {
    struct Spec {
        node_name: String,
        hostname: String,
        host_network: bool,
    }

    struct Status {
        phase: String,
        conditions: Vec<Condition>,
        #[serde(rename = "hostIP")]
        host_ip: String,
        #[serde(rename = "podIP")]
        pod_ip: String,
        #[serde(rename = "podIPs")]
        pod_ips: Vec<PodIp>,
    }

    struct PodIp {
        ip: String,
    }
}

/// Kept for every Pod of the cluster while any is needed, so every byte counts.
#[derive(PartialEq)]
pub(super) struct Pod {
    labels: Box<[u64]>,
    pub node: Arc<str>,
    pub host_ip: Option<IpAddr>,
    pub tier: Tier,
    pub rare: Option<Box<Rare>>,
}

#[derive(PartialEq)]
pub(super) struct Rare {
    pub hostname: String,
    pub targets: Option<Targets>,
}

/// How fit a Pod is to take traffic.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tier {
    Stopped,
    Running,
    ReadyButTerminating,
    Ready,
}

impl Referent for Pod {
    const COLLECTION: Collection = Collection::Pod;

    fn groups(&self) -> &[u64] {
        &self.labels
    }
}

impl Pod {
    pub fn matches(&self, selector: &[u64]) -> bool {
        selector.iter().all(|label| self.labels.contains(label))
    }
}

pub(super) fn feed() -> Feed {
    Feed::of(&KIND, &["v1"], "pods")
        .asks(Source::Pod, &KIND, read)
        .refers(&[Source::Service], pod)
}

fn pod(object: &Object) -> Result<Option<Pod>, Hold> {
    let Body { spec, status } = json::parse::<Body<Spec, Status>>(object.json)?;
    let tier = match condition_status(&status.conditions, "Ready") {
        _ if status.phase != "Running" => Tier::Stopped,
        Some(true) if object.metadata.deletion_timestamp.is_none() => Tier::Ready,
        Some(true) => Tier::ReadyButTerminating,
        _ => Tier::Running,
    };
    let rare = Rare {
        hostname: spec.hostname,
        targets: object.annotations.targets(object.config),
    };
    Ok(Some(Pod {
        labels: fingerprints(&object.metadata.labels),
        node: object.texts.share(spec.node_name),
        host_ip: status.host_ip.parse().ok(),
        tier,
        rare: (!rare.hostname.is_empty() || rare.targets.is_some()).then(|| Box::new(rare)),
    }))
}

pub(super) fn node_targets(node: &str, access: Access, cluster: &Cluster) -> Targets {
    cluster
        .get::<Node>("", node)
        .map(|node| access.targets(node.as_slice()))
        .into()
}

fn read(object: &Object) -> Result<Reader, Stop> {
    let Body { spec, status } = json::parse::<Body<Spec, Status>>(object.json)?;
    let config = object.config;
    let heeded = spec.host_network || !config.ignore_non_host_network_pods;
    let kops = |key| match config.compatibility {
        Some(Compatibility::Kops) => foreign_list(&object.metadata.annotations, key),
        _ => Vec::new(),
    };
    let kops_external = kops(KOPS_EXTERNAL);
    let kops_internal = kops(KOPS_INTERNAL);
    let external = object.annotations.list("hostname");
    let mut internal = object.annotations.list("internal-hostname");
    internal.extend(
        config
            .pod_source_domain
            .iter()
            .map(|domain| format!("{}.{domain}", object.metadata.name)),
    );

    let own = Targets::parse([status.pod_ip], "status.podIP");
    let every_own = Targets::parse(
        status.pod_ips.into_iter().map(|entry| entry.ip),
        "status.podIPs",
    );
    Ok(Box::new(move |subject, cluster, draft| {
        let config = cluster.config;
        let settings = subject.annotations.plain_settings(cluster.config);
        let chosen = subject.annotations.targets(config);
        let of_node = || node_targets(&spec.node_name, Access::PublicAndIpv6, cluster);
        let lists: [(&[String], &dyn Fn() -> Targets); 4] = [
            (&external, &|| chosen.clone().unwrap_or_else(of_node)),
            (&internal, &|| chosen.as_ref().unwrap_or(&own).clone()),
            (&kops_external, &of_node),
            (&kops_internal, &|| own.clone()),
        ];
        for (texts, targets) in lists
            .into_iter()
            .filter(|(texts, _)| heeded && !texts.is_empty())
        {
            let names = draft.names(texts, "a hostname annotation");
            draft.point(&names, &targets(), &settings);
        }
        subject.add_template_pairs(&Ok(Default::default()), config, draft);
        let names = subject.template_names(!draft.is_empty(), config, draft);
        draft.point(&names, &every_own, &settings);
        Ok(())
    }))
}
