//! Self-service: the DNSZones that other namespaces may make below a zone.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use zonewright_core::Name;

use super::convert::{host, name};
use super::{DNSZone, DeletionPolicy, FromNamespaces, ProviderKind};
use crate::FieldError;

const DEFAULT_MAX_ZONES: u32 = 10;

/// Which zones some other namespaces may have made and delegated for them.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(self.from == 'Selector') == has(self.selector)",
    "message": "give a selector exactly when from is Selector",
}]))]
pub struct ChildZoneGrant {
    /// `All` namespaces, or those that match the `Selector`.
    pub from: FromNamespaces,
    /// Matches the labels of namespaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
    /// Exact domains, or `*.NAME` for all below it.
    #[schemars(length(min = 1, max = 256), inner(length(min = 1, max = 254)))]
    pub names: Vec<String>,
    /// The DNSProvider, in this namespace, that the zones are made at. Default: this zone's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub provider: Option<String>,
    /// Their name servers, where the provider does not choose them. Default: this zone's, at the
    /// same provider.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 13), inner(length(min = 1, max = 254)))]
    pub name_servers: Vec<String>,
    /// The most zones that each namespace may have below this one. Default: 10.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 10_000))]
    pub max_zones: Option<u32>,
}

impl ChildZoneGrant {
    pub fn max_zones(&self) -> usize {
        self.max_zones.unwrap_or(DEFAULT_MAX_ZONES) as usize
    }

    pub fn name_servers(&self) -> Result<Vec<Name>, FieldError> {
        self.name_servers
            .iter()
            .map(|text| host("nameServers", text))
            .collect()
    }

    /// Whether it gives `domain` to a namespace with these labels.
    pub fn allows(
        &self,
        domain: &Name,
        labels: &BTreeMap<String, String>,
    ) -> Result<bool, FieldError> {
        let is_for_it = match (self.from, &self.selector) {
            (FromNamespaces::All, None) => true,
            (FromNamespaces::Selector, Some(selector)) => Selector::try_from(selector.clone())
                .map_err(|error| FieldError::new("selector", error))?
                .matches(labels),
            _ => {
                return Err(FieldError::new(
                    "selector",
                    "give a selector exactly when from is Selector",
                ));
            }
        };
        let patterns = self
            .names
            .iter()
            .map(|text| name("names", text))
            .collect::<Result<Vec<_>, _>>()?;
        let covers = |pattern: &Name| {
            pattern == domain
                || pattern
                    .parent()
                    .is_some_and(|base| pattern.is_wildcard() && domain.is_below(&base))
        };
        let is_plain = !domain.labels().any(|label| label.starts_with('_'));
        Ok(is_for_it && is_plain && patterns.iter().any(covers))
    }
}

impl DNSZone {
    /// Whether it asks for a zone at another namespace's DNSProvider.
    pub fn is_self_service(&self) -> bool {
        let (kind, namespace, _) = self.holder();
        kind == ProviderKind::DNSProvider && namespace != self.home()
    }

    /// A tenant could not remove the empty zone that `DeleteRecords` would leave at a shared
    /// provider.
    pub fn deletion_policy(&self) -> DeletionPolicy {
        match self.spec.deletion_policy {
            DeletionPolicy::DeleteRecords if self.is_self_service() => DeletionPolicy::DeleteZone,
            policy => policy,
        }
    }

    /// The first mistake in `childZones`. It turns that grant off, and no other.
    pub(super) fn child_grant_fault(&self, apex: &Name) -> Option<FieldError> {
        self.spec
            .child_zones
            .iter()
            .enumerate()
            .find_map(|(at, grant)| {
                let outside = grant
                    .names
                    .iter()
                    .filter_map(|text| Name::parse(text).ok())
                    .find(|name| !name.is_below(apex));
                let outside = outside.map(|name| {
                    FieldError::new(
                        "names",
                        format!("{name} is not below {apex}; give the full name"),
                    )
                });
                let fault = grant
                    .allows(apex, &BTreeMap::new())
                    .and(grant.name_servers())
                    .err()
                    .or(outside)?;
                Some(FieldError::new(
                    format!("spec.childZones[{at}].{}", fault.field),
                    fault.problem,
                ))
            })
    }
}
