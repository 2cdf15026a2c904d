//! Nodes, as the addresses behind Services and Pods and as a source of their own.

use std::net::IpAddr;

use zonewright_core::{Hold, Kind, Rdata};

use super::Feed;
use crate::annotations::Publish;
use crate::json::{self, Body, shapes};
use crate::store::{Collection, Referent};
use crate::subject::{Object, Reader, Stop};
use crate::targets::Targets;
use crate::{Config, Idle, Source};

static KIND: Kind = Kind {
    id: "Node",
    name: "Node",
    group: "",
    source: "node",
    resource: Some("node"),
};

shapes! {
    struct Spec {
        unschedulable: bool,
    }

    struct Status {
        addresses: Vec<Address>,
    }

    struct Address {
        r#type: String,
        address: String,
    }
}

#[derive(PartialEq)]
pub(super) struct Node {
    external: Vec<IpAddr>,
    internal: Vec<IpAddr>,
    /// Cordoned, and cordoned nodes are left out.
    pub excluded: bool,
    pub is_kops_worker: bool,
}

impl Referent for Node {
    const COLLECTION: Collection = Collection::Node;
}

/// Which of a node's addresses to publish.
#[derive(Clone, Copy)]
pub(super) enum Access {
    Public,
    /// The external addresses, and the internal IPv6 ones, which are often global.
    PublicAndIpv6,
    Private,
}

impl Access {
    pub fn public(config: &Config) -> Self {
        if config.expose_internal_ipv6 {
            Self::PublicAndIpv6
        } else {
            Self::Public
        }
    }

    /// Public if any of the nodes has an external address.
    pub fn best(nodes: &[&Node], config: &Config) -> Self {
        if nodes.iter().all(|node| node.external.is_empty()) {
            Self::Private
        } else {
            Self::public(config)
        }
    }

    pub fn targets(self, nodes: &[&Node]) -> Targets {
        let external = nodes
            .iter()
            .flat_map(|node| &node.external)
            .filter(|_| !matches!(self, Self::Private));
        let internal = nodes
            .iter()
            .flat_map(|node| &node.internal)
            .filter(|address| match self {
                Self::Public => false,
                Self::PublicAndIpv6 => address.is_ipv6(),
                Self::Private => true,
            });
        Targets::of(
            external
                .chain(internal)
                .map(|address| Rdata::from(*address)),
            "the status of its nodes",
        )
    }
}

pub(super) fn feed() -> Feed {
    Feed::of(&KIND, &["v1"], "nodes")
        .cluster_scoped()
        .asks(Source::Node, &KIND, read)
        .refers(&[Source::Service, Source::Pod], |object| {
            node(object).map(Some)
        })
}

fn node(object: &Object) -> Result<Node, Hold> {
    let Body { spec, status } = json::parse::<Body<Spec, Status>>(object.json)?;
    let addresses = |wanted: &str| {
        let listed = status
            .addresses
            .iter()
            .filter(|address| address.r#type == wanted);
        listed
            .filter_map(|address| address.address.parse().ok())
            .collect()
    };
    Ok(Node {
        external: addresses("ExternalIP"),
        internal: addresses("InternalIP"),
        excluded: spec.unschedulable && object.config.exclude_unschedulable,
        is_kops_worker: object
            .metadata
            .labels
            .contains_key("node-role.kubernetes.io/node"),
    })
}

fn read(object: &Object) -> Result<Reader, Stop> {
    let node = node(object)?;
    let config = object.config;
    if node.excluded {
        return Err(Idle::NothingToPublish("the node is cordoned").into());
    }
    let has_template =
        !config.fqdn_templates.is_empty() || !config.fqdn_target_templates.is_empty();
    let wants_own_name = if config.dialect().needs_opt_in {
        object.annotations.publish()? == Some(Publish::Yes)
    } else {
        !has_template || config.combine_fqdn_annotation
    };
    let addresses = || Access::best(&[&node], config).targets(&[&node]);
    let targets = object.annotations.targets(config).unwrap_or_else(addresses);
    Ok(Box::new(move |subject, cluster, draft| {
        let config = cluster.config;
        let settings = subject.annotations.plain_settings(cluster.config);
        let mut names = Vec::from_iter(
            wants_own_name
                .then(|| draft.name(subject.name(), "its name"))
                .flatten(),
        );
        if config.dialect().reads_every_annotation {
            names.extend(subject.annotated_names("hostname", config, draft));
        }
        draft.point(&names, &targets, &settings);
        subject.add_template_pairs(&Ok(Default::default()), config, draft);
        let names = subject.template_names(!draft.is_empty(), config, draft);
        draft.point(&names, &targets, &settings);
        if draft.is_empty() && config.dialect().needs_opt_in {
            Err(Idle::needs_hostname_or_publish().into())
        } else {
            Ok(())
        }
    }))
}
