//! DNSProvider: one account or server. Each back end's settings have a file of their own.

mod azure;
mod builtin;
mod cloudflare;
mod etcd;
mod google;
mod powerdns;
mod rfc2136;
mod route53;
mod tls;
mod webhook;

pub use azure::{Azure, AzureVisibility};
pub use builtin::Builtin;
pub use cloudflare::Cloudflare;
pub use etcd::{Etcd, EtcdUser};
pub use google::Google;
use kube::CustomResource;
pub use powerdns::PowerDns;
pub use rfc2136::{Rfc2136, Tsig};
pub use route53::{AccessKey, AwsRole, Route53};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use tls::{ClientCertificate, Tls};
pub use webhook::Webhook;

use crate::condition::Condition;

/// The back end, of which there is exactly one.
#[derive(CustomResource, Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "zonewright.dev",
    version = "v1alpha1",
    kind = "DNSProvider",
    doc = "A DNS server or cloud account that holds zones, and the credentials for it.",
    namespaced,
    status = "DNSProviderStatus",
    derive = "PartialEq",
    shortname = "zwp",
    category = "zonewright",
    printcolumn(name = "Type", type_ = "string", json_path = ".status.type"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].message")
)]
#[serde(rename_all = "lowercase")]
#[schemars(transform = crate::schema::exactly_one_field)]
pub enum DNSProviderSpec {
    /// The operator's own name server, which every replica runs on `--dns-address`. Only for DNSProviders in the
    /// operator's namespace.
    Builtin(Builtin),
    /// A Cloudflare account.
    Cloudflare(Cloudflare),
    /// Amazon Route 53, in one AWS account.
    Route53(Route53),
    /// Google Cloud DNS, in one project.
    Google(Google),
    /// Azure DNS or Azure Private DNS, in one resource group.
    Azure(Azure),
    /// A PowerDNS Authoritative Server, through its HTTP API.
    PowerDns(PowerDns),
    /// A name server that takes dynamic updates by RFC 2136, such as BIND.
    Rfc2136(Rfc2136),
    /// A provider that speaks ExternalDNS's webhook protocol.
    Webhook(Webhook),
    /// The etcd that CoreDNS's `etcd` plugin reads.
    Etcd(Etcd),
}

/// What the operator has found.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DNSProviderStatus {
    /// `Ready` is True while the provider answers and accepts the credentials.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::schema::conditions")]
    pub conditions: Vec<Condition>,
    /// The back end that the spec names.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub backend: Option<String>,
    /// The Secrets that a finalizer keeps from being deleted, because a DNSZone uses this provider.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub protected_secrets: Vec<String>,
}

/// One value of a Secret in the namespace of the object that refers to it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretKeyRef {
    /// The name of the Secret.
    #[schemars(length(min = 1, max = 253), regex(pattern = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"))]
    pub name: String,
    /// The key within the Secret.
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
}
