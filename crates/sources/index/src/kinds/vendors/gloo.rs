//! Gloo's Proxies, which take their settings from the objects that they were built from.

use std::collections::BTreeMap;

use zonewright_core::{Hold, Kind};

use crate::annotations::Annotations;
use crate::json::{self, Body, Unread, shapes};
use crate::kinds::Feed;
use crate::kinds::ingress::annotated_front;
use crate::kinds::service::Exposed;
use crate::store::{Cluster, Collection, Referent, unreadable};
use crate::subject::{Object, Reader, Stop, Subject};
use crate::targets::Targets;
use crate::{Idle, Source};

static KIND: Kind = Kind {
    id: "GlooProxy",
    name: "Proxy",
    group: "gloo.solo.io",
    source: "gloo-proxy",
    resource: None,
};

shapes! {
    struct Spec {
        listeners: Vec<Listener>,
    }

    struct Listener {
        http_listener: HttpListener,
        aggregate_listener: AggregateListener,
        metadata_static: Origins,
    }

    struct HttpListener {
        virtual_hosts: Vec<VirtualHost>,
    }

    struct AggregateListener {
        http_filter_chains: Vec<FilterChain>,
        http_resources: HttpResources,
    }

    struct FilterChain {
        virtual_host_refs: Vec<String>,
    }

    struct HttpResources {
        virtual_hosts: BTreeMap<String, VirtualHost>,
    }

    struct VirtualHost {
        domains: Vec<String>,
        metadata: Origins,
        metadata_static: Origins,
    }

    struct Origins {
        sources: Vec<Origin>,
    }

    /// Gloo has two spellings of this: flat, and with `resourceKind` and `resourceRef`.
    struct Origin {
        #[serde(alias = "resourceKind")]
        kind: String,
        name: String,
        namespace: String,
        resource_ref: Option<Box<Origin>>,
    }
}

#[derive(PartialEq)]
struct Gateway(Annotations);

impl Referent for Gateway {
    const COLLECTION: Collection = Collection::GlooGateway;
}

#[derive(PartialEq)]
struct VirtualService(Annotations);

impl Referent for VirtualService {
    const COLLECTION: Collection = Collection::GlooVirtualService;
}

pub(super) fn feeds() -> [Feed; 3] {
    let feed = |plural, kind| Feed::new("gateway.solo.io", &["v1"], plural, kind);
    [
        Feed::of(&KIND, &["v1"], "proxies").asks(Source::Gloo, &KIND, read),
        feed("gateways", "Gateway").refers(&[Source::Gloo], |object| {
            Ok(Some(Gateway(object.annotations.clone())))
        }),
        feed("virtualservices", "VirtualService").refers(&[Source::Gloo], |object| {
            Ok(Some(VirtualService(object.annotations.clone())))
        }),
    ]
}

impl Origins {
    /// Each origin of this kind, with its namespace. One that is gone holds, until Gloo rebuilds
    /// the Proxy.
    fn find<'a, T: Referent>(
        &'a self,
        kind: &str,
        cluster: &Cluster<'a>,
    ) -> Result<Vec<(&'a str, &'a T)>, Hold> {
        let origins = self
            .sources
            .iter()
            .filter(|origin| origin.kind.strip_prefix("*v1.") == Some(kind));
        let find = |origin: &'a Origin| {
            let Origin {
                namespace, name, ..
            } = origin.resource_ref.as_deref().unwrap_or(origin);
            let found = cluster.get::<T>(namespace, name)?;
            Ok((
                namespace.as_str(),
                found.ok_or_else(|| {
                    unreadable(format!("{kind} {namespace}/{name} does not exist"))
                })?,
            ))
        };
        origins.map(find).collect()
    }
}

impl Listener {
    fn virtual_hosts(&self) -> impl Iterator<Item = &VirtualHost> {
        let AggregateListener {
            http_filter_chains,
            http_resources,
        } = &self.aggregate_listener;
        let references = http_filter_chains
            .iter()
            .flat_map(|chain| &chain.virtual_host_refs);
        self.http_listener
            .virtual_hosts
            .iter()
            .chain(references.filter_map(|name| http_resources.virtual_hosts.get(name)))
    }
}

impl VirtualHost {
    fn annotations(&self, cluster: &Cluster) -> Result<Annotations, Hold> {
        let mut annotations = Annotations::default();
        for origins in [&self.metadata, &self.metadata_static] {
            for (_, service) in origins.find::<VirtualService>("VirtualService", cluster)? {
                annotations = service.0.over(&annotations);
            }
        }
        Ok(annotations)
    }

    /// Gloo also lists each domain with a port, for the Host header.
    fn hosts(&self) -> Vec<String> {
        self.domains
            .iter()
            .filter(|domain| *domain != "*" && !domain.contains(':'))
            .cloned()
            .collect()
    }
}

fn targets(spec: &Spec, subject: &Subject, cluster: &Cluster) -> Result<Targets, Hold> {
    let mut fronts = Vec::new();
    for listener in &spec.listeners {
        let gateways = listener
            .metadata_static
            .find::<Gateway>("Gateway", cluster)?;
        fronts.extend(
            gateways
                .into_iter()
                .filter_map(|(home, gateway)| annotated_front(&gateway.0, home, cluster)),
        );
    }
    if fronts.is_empty() {
        fronts.push(Exposed::targets_of(
            subject.namespace(),
            subject.name(),
            cluster,
        ));
    }
    Ok(Targets::union(fronts, "its Ingress"))
}

fn read(object: &Object) -> Result<Reader, Stop> {
    if !object
        .config
        .gloo_namespaces
        .iter()
        .any(|namespace| **namespace == *object.namespace)
    {
        return Err(Idle::Filtered("--gloo-namespace").into());
    }
    let spec = json::parse::<Body<Spec, Unread>>(object.json)?.spec;
    Ok(Box::new(move |subject, cluster, draft| {
        let config = cluster.config;
        let targets = subject
            .annotations
            .targets(config)
            .unwrap_or_else(|| targets(&spec, subject, cluster).into());
        for host in spec.listeners.iter().flat_map(Listener::virtual_hosts) {
            let names = draft.names(&host.hosts(), "spec.listeners");
            draft.point(
                &names,
                &targets,
                &host
                    .annotations(cluster)
                    .and_then(|annotations| annotations.settings(config)),
            );
        }
        subject.add_templates(&Ok(Default::default()), config, draft);
        Ok(())
    }))
}
