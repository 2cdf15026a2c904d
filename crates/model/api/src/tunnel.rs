//! CloudflareTunnel: a tunnel at Cloudflare, and the cloudflared that serves it.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Toleration;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::condition::Condition;
use crate::is_default;

/// On a CloudflareTunnel that the operator made, and will delete after its last user.
pub const ON_DEMAND_LABEL: &str = "zonewright.dev/on-demand";
pub const INGRESS_PROGRAMMED: &str = "IngressProgrammed";

/// Which tunnel, and how to run it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "zonewright.dev",
    version = "v1alpha1",
    kind = "CloudflareTunnel",
    doc = "A Cloudflare Tunnel, with its token, its cloudflared and its ingress rules. Services and Gateways of its \
           namespace opt in with the annotation zonewright.dev/tunnel.",
    namespaced,
    status = "CloudflareTunnelStatus",
    derive = "PartialEq",
    shortname = "zwt",
    category = "zonewright",
    validation = kube::core::Rule::new("self.metadata.name.matches('^[a-z0-9-]{1,63}$')")
        .message("the name must be up to 63 lower-case letters, digits and hyphens"),
    printcolumn(name = "Tunnel", type_ = "string", json_path = ".status.tunnelID"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].message")
)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.adopt) == has(oldSelf.adopt) && (!has(self.adopt) || self.adopt == oldSelf.adopt)",
    "message": "adopt cannot be added, changed or removed",
}]))]
pub struct CloudflareTunnelSpec {
    /// A Cloudflare DNSProvider with an `accountID`. Default: the only one in this namespace, or
    /// else the only one that is lent to it. It cannot change once `status.provider` is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider_ref: Option<TunnelProviderRef>,
    /// The name or id of an existing tunnel to use, which is never deleted. Default: create one.
    /// Immutable.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub adopt: Option<String>,
    /// Where requests go that no rule takes: `http_status:CODE` or a URL without a path. Default:
    /// `http_status:404`. Not for an adopted tunnel, which keeps its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(
        length(max = 300),
        regex(pattern = r"^(http_status:[1-5][0-9]{2}|https?://[a-z0-9.-]+(:[0-9]{1,5})?)$")
    )]
    pub fallback: Option<String>,
    /// Seconds between checks of the tunnel at Cloudflare. Every fifth repairs its rules. Default:
    /// 60.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 10, max = 86_400))]
    pub check_interval_seconds: Option<u32>,
    /// The Deployment of cloudflared.
    #[serde(skip_serializing_if = "is_default")]
    pub connector: Cloudflared,
}

/// Names a DNSProvider.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct TunnelProviderRef {
    /// The name of the DNSProvider.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// Its namespace, if that is the operator's. Its `tunnelNamespaces` must list this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Cloudflared {
    /// The number of pods. Default: 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 25))]
    pub replicas: Option<u8>,
    /// Default: a release of `cloudflare/cloudflared` that comes with the operator's version.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 512))]
    pub image: Option<String>,
    /// How cloudflared talks to Cloudflare: `auto`, `quic` or `http2`. Default: `auto`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^(auto|quic|http2)$"))]
    pub protocol: Option<String>,
    /// The container's resource requests, as strings. Default: 50m of CPU and 64Mi of memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests: Option<BTreeMap<String, String>>,
    /// The container's resource limits, as strings. Default: 256Mi of memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<BTreeMap<String, String>>,
    /// The labels of the nodes that the pods may run on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<BTreeMap<String, String>>,
    /// The pods' tolerations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tolerations: Option<Vec<Toleration>>,
}

/// What the operator has found.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct CloudflareTunnelStatus {
    /// `IngressProgrammed` says whether Cloudflare has the rules, and `Ready` whether a cloudflared
    /// is connected too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::schema::conditions")]
    pub conditions: Vec<Condition>,
    /// The DNSProvider in use, as `namespace/name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// The tunnel's id. Its hostnames are CNAMEs to `ID.cfargotunnel.com`.
    #[serde(rename = "tunnelID", skip_serializing_if = "Option::is_none")]
    pub tunnel_id: Option<String>,
    /// The tunnel's name at Cloudflare.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tunnel_name: Option<String>,
    /// The hostnames that the operator keeps ingress rules for, once for each object that asks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub routes: Vec<TunnelRoute>,
    /// On an adopted tunnel, a hash of the hostname and path of each rule that the operator wrote.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub own_rules: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
pub struct TunnelRoute {
    /// The public name.
    pub hostname: String,
    /// The kind of the object that asks for it.
    pub kind: String,
    /// That object's namespace.
    pub namespace: String,
    /// That object's name.
    pub name: String,
    /// The DNSZone that has the record, as `namespace/name`.
    pub zone: String,
}
