//! A Service behind a tunnel.

use zonewright_core::{Hold, HoldCause, Name};

use super::Asking;
use crate::ServiceType;
use crate::draft::Draft;
use crate::kinds::tunnel::{Choice, HOSTNAME, Way, service_origin};

impl Asking<'_> {
    /// Asks for the names that its tunnel carries, if it has one, and takes them out of `external`.
    pub(super) fn add_tunnelled(&self, external: &mut Vec<Name>, draft: &mut Draft) -> Result<(), Hold> {
        let Self { service, subject, view, .. } = self;
        let annotations = &subject.annotations;
        let Some(choice) = Choice::read(annotations, subject.namespace(), view.config)? else { return Ok(()) };
        let mut origin = service_origin(subject.namespace(), subject.name(), &service.spec.ports, annotations);
        let mut names = subject.annotated_names(HOSTNAME, view.config, draft);
        if annotations.get(HOSTNAME).is_none() {
            names = std::mem::take(external);
            if self.has_outside_address() {
                let message =
                    format!("without the tunnel, hostname would publish its address; rename it to {HOSTNAME}");
                origin = Err(Hold::new(HoldCause::Invalid, message));
            }
        }
        external.retain(|name| !names.contains(name));
        for name in &names {
            choice.carry(
                name,
                origin.clone().map(|origin| Way { origin, paths: Vec::new() }),
                annotations,
                view,
                draft,
            );
        }
        Ok(())
    }

    fn has_outside_address(&self) -> bool {
        self.service.service_type != ServiceType::ClusterIp
            || self.service.spec.cluster_ip == "None"
            || self.view.config.publish_internal_services
            || self.subject.annotations.targets(self.view.config).is_some()
    }
}
