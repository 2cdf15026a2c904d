//! Istio's Gateways and VirtualServices.

use zonewright_core::{Hold, Kind, Name};

use super::{Manner, hosts_at, kind};
use crate::annotations::Annotations;
use crate::draft::Draft;
use crate::json::{self, Body, Unread, shapes};
use crate::kinds::ingress::annotated_front;
use crate::kinds::service::Exposed;
use crate::kinds::{Feed, split_reference};
use crate::store::{Cluster, Collection, EVERY, Referent, fingerprints};
use crate::subject::{Object, Reader, Stop, Subject};
use crate::targets::Targets;
use crate::{Idle, Labels, Source};

const GROUP: &str = "networking.istio.io";
const VERSIONS: &[&str] = &["v1", "v1beta1", "v1alpha3"];

static GATEWAY: Kind = kind(
    "IstioGateway",
    GROUP,
    "Gateway",
    Source::IstioGateway,
    "gateway",
);
static SERVICE: Kind = kind(
    "IstioVirtualService",
    GROUP,
    "VirtualService",
    Source::IstioVirtualService,
    "virtualservice",
);

shapes! {
    struct GatewaySpec {
        selector: Labels,
        servers: Vec<Server>,
    }

    struct Server {
        hosts: Vec<String>,
    }

    struct VirtualService {
        hosts: Vec<String>,
        gateways: Vec<String>,
        export_to: Vec<String>,
    }
}

#[derive(PartialEq)]
struct Gateway {
    namespace: std::sync::Arc<str>,
    annotations: Annotations,
    selector: Box<[u64]>,
    /// Each `host` or `namespace/host`.
    hosts: Vec<String>,
}

impl Referent for Gateway {
    const COLLECTION: Collection = Collection::IstioGateway;
}

pub(super) fn feeds() -> [Feed; 2] {
    [
        Feed::of(&GATEWAY, VERSIONS, "gateways")
            .asks(Source::IstioGateway, &GATEWAY, read_gateway)
            .refers(&[Source::IstioVirtualService], |object| {
                Gateway::read(object).map(Some)
            }),
        Feed::of(&SERVICE, VERSIONS, "virtualservices").asks(
            Source::IstioVirtualService,
            &SERVICE,
            read_service,
        ),
    ]
}

fn hostnames(hosts: &[String]) -> Vec<String> {
    hosts
        .iter()
        .map(|host| split_reference(host, "").1)
        .filter(|host| *host != "*")
        .map(str::to_owned)
        .collect()
}

impl Gateway {
    fn read(object: &Object) -> Result<Self, Hold> {
        let spec = json::parse::<Body<GatewaySpec, Unread>>(object.json)?.spec;
        Ok(Self {
            namespace: object.namespace.clone(),
            annotations: object.annotations.clone(),
            selector: fingerprints(&spec.selector),
            hosts: spec
                .servers
                .into_iter()
                .flat_map(|server| server.hosts)
                .collect(),
        })
    }

    fn targets(&self, cluster: &Cluster) -> Targets {
        let annotations = cluster.inherited(&self.annotations);
        annotations
            .targets(cluster.config)
            .or_else(|| annotated_front(&annotations, &self.namespace, cluster))
            .unwrap_or_else(|| self.services(cluster).into())
    }

    /// The targets of the Services that select the same Pods.
    fn services(&self, cluster: &Cluster) -> Result<Targets, Hold> {
        let only = cluster.config.namespace.as_deref();
        let mut services = only.map_or_else(
            || cluster.all::<Exposed>(),
            |namespace| cluster.group(namespace, EVERY),
        )?;
        services.retain(|service| {
            self.selector
                .iter()
                .all(|label| service.selector.contains(label))
        });
        let targets = services.into_iter().map(|service| service.targets.clone());
        Ok(Targets::union(
            targets,
            "the list of Services with its Gateway's selector",
        ))
    }

    fn serves(&self, name: &Name, guest: &str) -> bool {
        self.hosts.iter().any(|entry| {
            let (namespace, host) = split_reference(entry, "*");
            let host = host.to_ascii_lowercase();
            let covers = host
                .strip_prefix('*')
                .map_or(host == name.as_str(), |suffix| {
                    name.as_str().ends_with(suffix)
                });
            covers && is_within(namespace, &self.namespace, guest)
        })
    }
}

/// Whether `scope`, as an object in `home` writes it, includes `namespace`.
fn is_within(scope: &str, home: &str, namespace: &str) -> bool {
    scope == "*" || scope == namespace || (scope == "." && home == namespace)
}

fn read_gateway(object: &Object) -> Result<Reader, Stop> {
    let gateway = Gateway::read(object)?;
    hosts_at(hostnames(&gateway.hosts), Manner::Usual, move |cluster| {
        gateway.targets(cluster)
    })
}

fn read_service(object: &Object) -> Result<Reader, Stop> {
    let service = json::parse::<Body<VirtualService, Unread>>(object.json)?.spec;
    Ok(Box::new(move |subject, cluster, draft| {
        let config = cluster.config;
        let names = [
            draft.names(&hostnames(&service.hosts), "spec.hosts"),
            subject.annotated_names("hostname", config, draft),
        ];
        match subject.annotations.targets(config) {
            Some(targets) => draft.point(
                &names.concat(),
                &targets,
                &subject.annotations.settings(config),
            ),
            None => service.bind(names.concat(), subject, cluster, draft)?,
        }
        let templated = subject.template_names(!draft.is_empty(), config, draft);
        service.bind(templated, subject, cluster, draft)?;
        if draft.is_empty() {
            Err(Idle::Detached("no Gateway that it lists serves its hosts".into()).into())
        } else {
            Ok(())
        }
    }))
}

impl VirtualService {
    /// Points each name at the listed Gateways that serve it.
    fn bind(
        &self,
        names: Vec<Name>,
        subject: &Subject,
        cluster: &Cluster,
        draft: &mut Draft,
    ) -> Result<(), Hold> {
        let home = subject.namespace();
        let mut gateways = Vec::new();
        for reference in self
            .gateways
            .iter()
            .filter(|reference| *reference != "mesh" && !names.is_empty())
        {
            let (namespace, name) = split_reference(reference, home);
            if self.export_to.is_empty()
                || self
                    .export_to
                    .iter()
                    .any(|scope| is_within(scope, home, namespace))
            {
                gateways.extend(
                    cluster
                        .get::<Gateway>(namespace, name)?
                        .map(|gateway| (gateway, gateway.targets(cluster))),
                );
            }
        }
        let settings = subject.annotations.settings(cluster.config);
        for name in names {
            let serving = gateways
                .iter()
                .filter(|(gateway, _)| !draft.is_full() && gateway.serves(&name, home));
            let targets: Vec<_> = serving.map(|(_, targets)| targets.clone()).collect();
            if !targets.is_empty() {
                draft.point(&[name], &Targets::union(targets, "its Gateway"), &settings);
            }
        }
        Ok(())
    }
}
