//! Services of every type.

mod legacy;
mod members;
mod tunnel;

use zonewright_core::{Hold, HoldCause, Kind, Name, Rdata, RecordType};

use self::legacy::Legacy;
use super::Feed;
use super::node::{Access, Node};
use super::pod::{Pod, Tier, node_targets};
use super::tunnel::Port;
use crate::annotations::{Settings, mistyped};
use crate::draft::Draft;
use crate::json::{self, Body, shapes};
use crate::store::{Cluster, Collection, EVERY, Referent, fingerprints};
use crate::subject::{Object, Reader, Stop, Subject};
use crate::targets::{BalancerStatus, Targets};
use crate::{Idle, Labels, ServiceType, Source};

pub(super) static KIND: Kind = Kind {
    id: "Service",
    name: "Service",
    group: "",
    source: "service",
    resource: Some("service"),
};

shapes! {
    struct Spec {
        r#type: Option<String>,
        #[serde(rename = "clusterIP")]
        cluster_ip: String,
        #[serde(rename = "externalIPs")]
        external_ips: Vec<String>,
        external_name: String,
        external_traffic_policy: String,
        publish_not_ready_addresses: bool,
        selector: Labels,
        ports: Vec<Port>,
    }
}

struct Service {
    service_type: ServiceType,
    spec: Spec,
    selector: Box<[u64]>,
    balancer: Targets,
}

pub(super) fn feeds() -> impl Iterator<Item = Feed> {
    let readers = &[
        Source::IstioGateway,
        Source::IstioVirtualService,
        Source::Ambassador,
        Source::Gloo,
    ];
    let services = Feed::of(&KIND, &["v1"], "services")
        .asks(Source::Service, &KIND, read)
        .refers(readers, exposed);
    std::iter::once(services).chain(members::feeds())
}

/// A Service that has an outside address, as the front of somebody's proxy.
#[derive(PartialEq)]
pub(super) struct Exposed {
    pub selector: Box<[u64]>,
    pub targets: Targets,
}

impl Referent for Exposed {
    const COLLECTION: Collection = Collection::Service;
}

impl Exposed {
    pub fn targets_of(namespace: &str, name: &str, cluster: &Cluster) -> Targets {
        let absent = || {
            Targets::missing(format!(
                "Service {namespace}/{name} does not exist, or has no address"
            ))
        };
        cluster
            .get::<Self>(namespace, name)
            .map(|found| found.map_or_else(absent, |found| found.targets.clone()))
            .into()
    }
}

fn exposed(object: &Object) -> Result<Option<Exposed>, Hold> {
    let Body { spec, status } = json::parse::<Body<Spec, BalancerStatus>>(object.json)?;
    let targets = if spec.external_ips.is_empty() {
        status.targets()
    } else {
        Targets::parse(&spec.external_ips, "spec.externalIPs")
    };
    let has_none = targets
        .0
        .as_ref()
        .is_err_and(|hold| hold.cause == HoldCause::NoAddress);
    Ok((!has_none).then(|| Exposed {
        selector: fingerprints(&spec.selector),
        targets,
    }))
}

fn read(object: &Object) -> Result<Reader, Stop> {
    let Body { mut spec, status } = json::parse::<Body<Spec, BalancerStatus>>(object.json)?;
    let service_type = spec
        .r#type
        .take()
        .map_or(Ok(ServiceType::ClusterIp), |text| text.parse());
    let service_type = service_type
        .map_err(|error| Hold::new(HoldCause::Invalid, format!("in spec.type, {error}")))?;
    if !object.config.service_types.is_empty()
        && !object.config.service_types.contains(&service_type)
    {
        return Err(Idle::Filtered("--service-type-filter").into());
    }
    let selector = fingerprints(&std::mem::take(&mut spec.selector));
    let service = Service {
        service_type,
        spec,
        selector,
        balancer: status.targets(),
    };
    let legacy = Legacy::read(object, service_type);
    Ok(Box::new(move |subject, cluster, draft| {
        let config = cluster.config;
        let evaluation = ServiceEvaluation {
            service: &service,
            subject,
            cluster,
            settings: subject.annotations.settings(config),
        };
        let mut external = subject.annotated_names("hostname", config, draft);
        let internal = subject.annotated_names("internal-hostname", config, draft);
        evaluation.add_tunnelled(&mut external, draft)?;
        evaluation.add(&external, false, draft);
        evaluation.add(&internal, true, draft);
        if let Some(legacy) = legacy.as_ref().filter(|_| draft.is_barren()) {
            legacy.ask(&service, cluster, draft);
        }
        subject.add_template_pairs(&Ok(Settings::default()), config, draft);
        let templated = subject.template_names(!draft.is_empty(), config, draft);
        evaluation.add(&templated, false, draft);
        match (
            draft.is_empty(),
            external.is_empty() && templated.is_empty(),
        ) {
            (false, _) => Ok(()),
            (true, true) => Err(Idle::NotOptedIn("a hostname annotation").into()),
            (true, false) => Err(Idle::NotOptedIn(config.dialect().cluster_ip_needs).into()),
        }
    }))
}

/// One evaluation of a Service.
struct ServiceEvaluation<'a> {
    service: &'a Service,
    subject: &'a Subject,
    cluster: &'a Cluster<'a>,
    settings: Result<Settings, Hold>,
}

impl ServiceEvaluation<'_> {
    fn add(&self, names: &[Name], internal: bool, draft: &mut Draft) {
        let Service {
            service_type, spec, ..
        } = self.service;
        let config = self.cluster.config;
        if names.is_empty() {
            return;
        }
        if let Some(targets) = self.subject.annotations.targets(config) {
            return draft.point(names, &targets, &self.settings);
        }
        let cluster_ip = || {
            Targets::parse(
                Some(&spec.cluster_ip).filter(|ip| *ip != "None"),
                "spec.clusterIP",
            )
        };
        let targets = match service_type {
            ServiceType::LoadBalancer if internal => cluster_ip(),
            ServiceType::LoadBalancer | ServiceType::ExternalName
                if !spec.external_ips.is_empty() =>
            {
                Targets::parse(&spec.external_ips, "spec.externalIPs")
            }
            ServiceType::LoadBalancer => self.balancer().into(),
            ServiceType::ExternalName => Targets::parse([&spec.external_name], "spec.externalName"),
            ServiceType::NodePort => {
                if config.dialect().adds_node_port_srv {
                    self.add_node_ports(names, draft);
                }
                self.nodes().into()
            }
            ServiceType::ClusterIp if spec.cluster_ip == "None" => {
                match self.add_pods(names, draft) {
                    Ok(targets) => targets,
                    Err(hold) => Targets::held(draft.hold_all.insert(hold).clone()),
                }
            }
            ServiceType::ClusterIp if internal || config.publish_internal_services => cluster_ip(),
            // A hold would keep the old names of a ClusterIP Service whose tunnel annotation was
            // removed.
            ServiceType::ClusterIp => return,
        };
        draft.point(names, &targets, &self.settings);
    }

    fn balancer(&self) -> Result<Targets, Hold> {
        if !self.cluster.config.resolve_service_load_balancer_hostname {
            return Ok(self.service.balancer.clone());
        }
        let field = "status.loadBalancer";
        let resolve = |value: &Rdata| match value
            .target()
            .map(|hostname| self.cluster.addresses_of(hostname))
        {
            Some(found) => found
                .map(|found| Targets::of(found.iter().copied().map(Rdata::from), field))
                .into(),
            None => Targets::of([value.clone()], field),
        };
        Ok(Targets::union(
            self.service.balancer.0.clone()?.iter().map(resolve),
            field,
        ))
    }

    /// One of two words, or `None`.
    fn choice(&self, key: &str, words: [&str; 2]) -> Result<Option<&str>, Hold> {
        match self.subject.annotations.get(key) {
            Some(word)
                if !words.contains(&word) && self.cluster.config.dialect().holds_on_typos =>
            {
                Err(mistyped(key, word, &words.join(" or ")))
            }
            word => Ok(word),
        }
    }

    fn nodes(&self) -> Result<Targets, Hold> {
        let local = self.service.spec.external_traffic_policy == "Local";
        let mut nodes = if local {
            self.nodes_of_best_pods()?
        } else {
            self.cluster.all::<Node>()?
        };
        nodes.retain(|node| !node.excluded);
        let access = match self.choice("access", ["public", "private"])? {
            Some("public") => Access::public(self.cluster.config),
            Some("private") => Access::Private,
            _ => Access::best(&nodes, self.cluster.config),
        };
        Ok(access.targets(&nodes))
    }

    fn nodes_of_best_pods(&self) -> Result<Vec<&Node>, Hold> {
        let selector = &self.service.selector;
        let pods = self.cluster.group::<Pod>(
            self.subject.namespace(),
            selector.first().copied().unwrap_or(EVERY),
        )?;
        let mut placed = Vec::new();
        for pod in pods
            .into_iter()
            .filter(|pod| pod.tier != Tier::Stopped && pod.matches(selector))
        {
            placed.extend(
                self.cluster
                    .get::<Node>("", &pod.node)?
                    .map(|node| (pod.tier, node)),
            );
        }
        let best = placed.iter().map(|(tier, _)| *tier).max();
        Ok(placed
            .into_iter()
            .filter(|(tier, _)| Some(*tier) == best)
            .map(|(_, node)| node)
            .collect())
    }

    /// An SRV record for each node port.
    fn add_node_ports(&self, names: &[Name], draft: &mut Draft) {
        let Ok(settings) = &self.settings else { return };
        for port in self
            .service
            .spec
            .ports
            .iter()
            .filter(|port| port.node_port > 0)
        {
            let labels = format!(
                "_{}._{}",
                self.subject.name(),
                port.protocol.as_deref().unwrap_or("tcp")
            );
            if draft.is_full() {
                return;
            }
            for name in names {
                let value =
                    Rdata::parse(RecordType::Srv, &format!("0 50 {} {name}", port.node_port));
                if let (Ok(owner), Ok(value)) = (name.child(&labels), value) {
                    draft.want(owner, settings.set(RecordType::Srv, value.into()));
                }
            }
        }
    }

    /// Adds a name for each Pod that has a hostname, and returns the targets of all Pods.
    fn add_pods(&self, names: &[Name], draft: &mut Draft) -> Result<Targets, Hold> {
        let config = self.cluster.config;
        let namespace = self.subject.namespace();
        let unready_too = self.service.spec.publish_not_ready_addresses
            || config.always_publish_not_ready_addresses;
        let endpoints_type = self.choice("endpoints-type", ["NodeExternalIP", "HostIP"])?;
        let mut all = Vec::new();
        for member in members::of(namespace, self.subject.name(), self.cluster)? {
            let pod = if member.ready || unready_too {
                self.cluster.get::<Pod>(namespace, &member.pod)?
            } else {
                None
            };
            let Some(pod) = pod.filter(|pod| pod.matches(&self.service.selector)) else {
                continue;
            };
            let targets = pod
                .rare
                .as_ref()
                .and_then(|rare| rare.targets.clone())
                .unwrap_or_else(|| {
                    if endpoints_type == Some("NodeExternalIP") {
                        node_targets(&pod.node, Access::public(config), self.cluster)
                    } else if endpoints_type == Some("HostIP") || config.publish_host_ip {
                        Targets::of(pod.host_ip.map(Rdata::from), "its Pod's status.hostIP")
                    } else {
                        Targets::of(member.address.map(Rdata::from), "its EndpointSlice")
                    }
                });
            if let Some(rare) = pod
                .rare
                .as_ref()
                .filter(|rare| !rare.hostname.is_empty() && !draft.is_full())
            {
                let own: Vec<_> = names
                    .iter()
                    .filter_map(|name| name.child(&rare.hostname).ok())
                    .collect();
                draft.point(&own, &targets, &self.settings);
            }
            all.push(targets);
        }
        Ok(Targets::union(all, "the list of its ready Pods"))
    }
}
