//! Domain: a namespace's proof that it owns a domain.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::condition::Condition;
use crate::is_default;

pub const VERIFIED: &str = "Verified";
pub const VERIFIED_DNS: &str = "VerifiedDNS";
pub const VERIFIED_ZONE: &str = "VerifiedDNSZone";
pub const VERIFIED_HTTP: &str = "VerifiedHTTP";
/// Each new value has the proofs checked now.
pub const RETRY_ANNOTATION: &str = "zonewright.dev/retry";

/// The domain to prove.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "zonewright.dev",
    version = "v1alpha1",
    kind = "Domain",
    doc = "Proves that this namespace owns a domain, so that its HTTPProxies may use the names at \
           and below it.",
    namespaced,
    status = "DomainStatus",
    derive = "PartialEq",
    shortname = "zwd",
    category = "zonewright",
    printcolumn(name = "Domain", type_ = "string", json_path = ".spec.domainName"),
    printcolumn(
        name = "Verified",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Verified\")].status"
    ),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Verified\")].reason"
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    ),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Verified\")].message"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct DomainSpec {
    /// The domain, such as `example.com` or `team.example.com`. It cannot be changed.
    #[schemars(length(min = 1, max = 254), extend("x-kubernetes-validations" = [
        {"rule": "self == oldSelf", "message": "domainName cannot be changed; make another Domain"},
    ]))]
    pub domain_name: String,
}

/// How the proofs stand.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DomainStatus {
    /// `Verified` is True once any proof passes. `VerifiedDNS`, `VerifiedDNSZone` and
    /// `VerifiedHTTP` say how each fared.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::schema::conditions")]
    pub conditions: Vec<Condition>,
    /// What to publish. One of the two is enough; leave it in place, since it is checked again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verification>,
    /// The state of the proof by delegation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delegation: Option<Delegation>,
    /// The last proof to pass was the page, which proves that one hostname and none below it.
    #[serde(skip_serializing_if = "is_default")]
    pub proved_by_page: bool,
    /// What the registry says of the registered domain, once this one is verified.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registration: Option<Registration>,
    /// Since when no proof of a verified domain has passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failing_since: Option<Time>,
    /// The last value of the annotation `zonewright.dev/retry` that was acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_retry: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    /// A record to add wherever the domain's DNS is.
    pub dns_record: DnsToken,
    /// A page to serve from wherever the domain points.
    pub http_token: HttpToken,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct DnsToken {
    /// The record's full name.
    pub name: String,
    /// Always `TXT`.
    #[serde(rename = "type")]
    pub rtype: String,
    /// Its value.
    pub content: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct HttpToken {
    /// The page's address.
    pub url: String,
    /// Its whole content.
    pub body: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Delegation {
    /// The DNSZone of this namespace that covers the domain.
    pub zone: String,
    /// While that zone existed, the domain was seen not to be delegated to it. So a later
    /// delegation is meant for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub seen_elsewhere: bool,
    /// The operator keeps a TXT record in that zone, to see whether resolvers reach it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub marked: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Registration {
    /// The registered domain at or above this one.
    pub domain: String,
    /// The name of its registrar.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registrar: Option<String>,
    /// When the registration ends, unless it is renewed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
    /// The servers that the registry delegates it to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub name_servers: Vec<String>,
}
