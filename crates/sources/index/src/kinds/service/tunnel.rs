//! A Service behind a tunnel.

use zonewright_core::{Hold, HoldCause, Name};

use super::ServiceEvaluation;
use crate::ServiceType;
use crate::draft::Draft;
use crate::kinds::tunnel::{Choice, HOSTNAME, TunnelTarget, service_origin};

impl ServiceEvaluation<'_> {
    /// Asks for the names that its tunnel carries, if it has one, and takes them out of `external`.
    pub(super) fn add_tunnelled(
        &self,
        external: &mut Vec<Name>,
        draft: &mut Draft,
    ) -> Result<(), Hold> {
        let Self {
            service,
            subject,
            cluster,
            ..
        } = self;
        let annotations = &subject.annotations;
        let Some(choice) = Choice::read(annotations, subject.namespace(), cluster.config)? else {
            return Ok(());
        };
        let origin = service_origin(
            subject.namespace(),
            subject.name(),
            &service.spec.ports,
            annotations,
        );
        let names = match annotations.get(HOSTNAME) {
            Some(_) => subject.annotated_names(HOSTNAME, cluster.config, draft),
            None => external.clone(),
        };
        for name in &names {
            let tunnel_target = if external.contains(name) && self.has_outside_address() {
                let message = format!(
                    "without the tunnel, hostname would publish its address; list it only in \
                     {HOSTNAME}"
                );
                Err(Hold::new(HoldCause::Invalid, message))
            } else {
                origin.clone().map(|origin| TunnelTarget {
                    origin,
                    paths: Vec::new(),
                })
            };
            choice.carry(name, tunnel_target, annotations, cluster, draft);
        }
        external.retain(|name| !names.contains(name));
        Ok(())
    }

    fn has_outside_address(&self) -> bool {
        self.service.service_type != ServiceType::ClusterIp
            || self.service.spec.cluster_ip == "None"
            || self.cluster.config.publish_internal_services
            || self
                .subject
                .annotations
                .targets(self.cluster.config)
                .is_some()
    }
}
