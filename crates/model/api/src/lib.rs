//! zonewright's Kubernetes resources, and the rules by which their status is worked out. No I/O.
//!
//! Doc comments on the resources' fields become `kubectl explain` and
//! `docs/reference/resources.md`, so they speak to users.

#![allow(
    clippy::duplicated_attributes,
    reason = "printer columns repeat their type"
)]

pub mod condition;
pub mod connector;
pub mod domain;
pub mod hostname;
pub mod provider;
pub mod proxy;
pub mod public_address;
pub mod record;
pub mod routing;
mod schema;
pub mod tunnel;
pub mod zone;

pub use connector::{DNSConnector, DNSConnectorSpec, DNSConnectorStatus};
pub use domain::Domain;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
pub use provider::{DNSProvider, DNSProviderSpec, DNSProviderStatus, SecretKeyRef};
pub use proxy::HTTPProxy;
pub use record::{DNSRecord, DNSRecordSpec, DNSRecordStatus};
pub use tunnel::{CloudflareTunnel, CloudflareTunnelSpec, CloudflareTunnelStatus};
pub use zone::{DNSZone, DNSZoneSpec, DNSZoneStatus};

pub const GROUP: &str = "zonewright.dev";
/// Every kind in that group.
pub const KINDS: [&str; 7] = [
    "CloudflareTunnel",
    "DNSConnector",
    "DNSProvider",
    "DNSRecord",
    "DNSZone",
    "Domain",
    "HTTPProxy",
];
pub const API_VERSION: &str = "zonewright.dev/v1alpha1";

/// With the value `true`, lets a deleted object go although its records could not be removed.
pub const ABANDON_ANNOTATION: &str = "zonewright.dev/abandon";
/// On a DNSZone: the digest of the deletes that may pass the brake.
pub const APPROVE_DELETES_ANNOTATION: &str = "zonewright.dev/approve-deletes";
pub const SOURCE_KIND_LABEL: &str = "zonewright.dev/source-kind";
pub const SOURCE_NAME_LABEL: &str = "zonewright.dev/source-name";
/// With the value `true`, lets health checks send a Secret's content as headers.
pub const HEALTH_CHECK_LABEL: &str = "zonewright.dev/health-check";
/// With the value `true`, lets a DNSProvider outside the operator's namespace send a Secret.
pub const PROVIDER_LABEL: &str = "zonewright.dev/provider";
/// Keeps an object until what it wrote to DNS is gone.
pub const CLEANUP_FINALIZER: &str = "zonewright.dev/cleanup";
/// Keeps a DNSProvider or a Secret until nothing needs it.
pub const IN_USE_FINALIZER: &str = "zonewright.dev/in-use";

/// Every CRD that the operator needs.
pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![
        DNSProvider::crd(),
        DNSZone::crd(),
        DNSRecord::crd(),
        DNSConnector::crd(),
        CloudflareTunnel::crd(),
        HTTPProxy::crd(),
        Domain::crd(),
    ]
}

/// A field whose value cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct FieldError {
    pub field: String,
    pub problem: String,
}

impl FieldError {
    pub fn new(field: impl Into<String>, problem: impl ToString) -> Self {
        Self {
            field: field.into(),
            problem: problem.to_string(),
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
