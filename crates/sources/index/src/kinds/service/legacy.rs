//! The Service annotations of ExternalDNS's forerunners.

use super::{Service, ServiceType};
use crate::Compatibility;
use crate::annotations::{KOPS_EXTERNAL, KOPS_INTERNAL, foreign_list};
use crate::draft::Draft;
use crate::kinds::node::{Access, Node};
use crate::store::Cluster;
use crate::subject::Object;

pub(super) struct Legacy {
    hosts: Vec<String>,
    /// Point at the worker nodes, and not at the load balancer.
    nodes: Option<Access>,
}

impl Legacy {
    pub fn read(object: &Object, service_type: ServiceType) -> Option<Self> {
        let list = |key| foreign_list(&object.metadata.annotations, key);
        let (hosts, nodes) = match (object.config.compatibility?, service_type) {
            (Compatibility::Mate, _) => (list("zalando.org/dnsname"), None),
            (Compatibility::Molecule, _) if object.metadata.labels.get("dns")? == "route53" => {
                (list("domainName"), None)
            }
            (Compatibility::Kops, ServiceType::LoadBalancer) => {
                ([list(KOPS_EXTERNAL), list(KOPS_INTERNAL)].concat(), None)
            }
            (Compatibility::Kops, ServiceType::NodePort) => {
                match (list(KOPS_EXTERNAL), list(KOPS_INTERNAL)) {
                    (external, internal) if internal.is_empty() => {
                        (external, Some(Access::public(object.config)))
                    }
                    (external, internal) if external.is_empty() => {
                        (internal, Some(Access::Private))
                    }
                    _ => return None,
                }
            }
            _ => return None,
        };
        (!hosts.is_empty()).then_some(Self { hosts, nodes })
    }

    pub fn ask(&self, service: &Service, cluster: &Cluster, draft: &mut Draft) {
        let workers = |access: Access| {
            let nodes = cluster
                .all::<Node>()?
                .into_iter()
                .filter(|node| node.is_kops_worker);
            Ok(access.targets(&nodes.collect::<Vec<_>>()))
        };
        let targets = self
            .nodes
            .map_or_else(|| service.balancer.clone(), |access| workers(access).into());
        let names = draft.names(&self.hosts, "the annotation of --compatibility");
        draft.point(&names, &targets, &Ok(Default::default()));
    }
}
