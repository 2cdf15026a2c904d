//! HTTPProxy: hostnames and origins, from which the operator makes a Gateway, routing and DNS.

pub mod routing;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use zonewright_core::Kind;

use self::routing::{Filter, Match};
use crate::GROUP;
use crate::condition::Condition;
use crate::hostname::HostnameStatus;

pub const ACCEPTED: &str = "Accepted";
pub const PROGRAMMED: &str = "Programmed";
pub const HOSTNAMES_VERIFIED: &str = "HostnamesVerified";
pub const CERTIFICATES_READY: &str = "CertificatesReady";
/// Of a hostname: this proxy has it. The claim is stored nowhere else.
pub const AVAILABLE: &str = "Available";
pub const CERTIFICATE_READY: &str = "CertificateReady";
/// On generated objects: the name of their HTTPProxy.
pub const PROXY_LABEL: &str = "zonewright.dev/proxy";

/// Asks for a proxy's custom hostnames.
pub static PROXY: Kind = Kind {
    id: "HTTPProxy",
    name: "HTTPProxy",
    group: GROUP,
    source: "httpproxy",
    resource: None,
};
/// Asks for a proxy's canonical hostname, as an object of the operator's namespace that is named
/// `NAMESPACE/NAME`.
pub static CANONICAL: Kind = Kind {
    id: "HTTPProxyAddress",
    ..PROXY
};
/// Asks for the record that shows a Domain's delegation.
pub static DOMAIN: Kind = Kind {
    id: "Domain",
    name: "Domain",
    source: "domain",
    ..PROXY
};
pub static KINDS: [&Kind; 3] = [&PROXY, &CANONICAL, &DOMAIN];

/// Which names to answer for, and where to send their requests.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "zonewright.dev",
    version = "v1alpha1",
    kind = "HTTPProxy",
    plural = "httpproxies",
    doc = "Serves hostnames from origins. The operator makes the Gateway, the route and the DNS \
           records.",
    namespaced,
    status = "HTTPProxyStatus",
    derive = "PartialEq",
    shortname = "zwh",
    category = "zonewright",
    printcolumn(
        name = "Canonical",
        type_ = "string",
        json_path = ".status.canonicalHostname"
    ),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].status"
    ),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].reason"
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    ),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].message"
    )
)]
pub struct HTTPProxySpec {
    /// Custom hostnames, such as `www.example.com` or `*.example.com`. Each needs a verified Domain
    /// at or above it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), inner(length(min = 1, max = 254)))]
    pub hostnames: Vec<String>,
    /// What to do with requests. The most exact match wins, as in an HTTPRoute.
    #[schemars(length(min = 1, max = 16))]
    pub rules: Vec<Rule>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Rule {
    /// A name for the rule, unique within the proxy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub name: Option<String>,
    /// The requests that it is for; any one match is enough. Default: all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub matches: Vec<Match>,
    /// Changes to the request and the response.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub filters: Vec<Filter>,
    /// The origins, which share the requests by weight. A rule has either some, or a
    /// `RequestRedirect` filter.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8))]
    pub backends: Vec<Backend>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Backend {
    /// `http://` or `https://`, a host name or an address, and optionally a port.
    #[schemars(length(min = 1, max = 300))]
    pub endpoint: String,
    /// For an `https` endpoint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tls: Option<BackendTls>,
    /// Its share of the rule's requests. Default: 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 1_000_000))]
    pub weight: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct BackendTls {
    /// The name to ask for, and to expect in the origin's certificate. Default: the endpoint's host
    /// name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 254))]
    pub hostname: Option<String>,
    /// A ConfigMap of this namespace, whose key `ca.crt` has the authorities to trust. Default: the
    /// system's.
    #[serde(
        default,
        rename = "caConfigMap",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(length(min = 1, max = 253))]
    pub ca_config_map: Option<String>,
}

/// What became of the proxy and of each hostname.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct HTTPProxyStatus {
    /// The generated name that follows the Gateway's address. It never changes; point CNAMEs at it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canonical_hostname: Option<String>,
    /// `Accepted`, `Programmed`, `HostnamesVerified`, `CertificatesReady`, `DNSRecordsProgrammed`
    /// and `Ready`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::schema::conditions")]
    pub conditions: Vec<Condition>,
    /// One entry for each hostname, the canonical one included. They also carry `Available` and
    /// `CertificateReady`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hostname_statuses: Vec<HostnameStatus>,
}
