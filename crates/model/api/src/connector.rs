//! DNSConnector: zones served by the cluster's own CoreDNS.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::condition::Condition;

/// Which CoreDNS to plug into, and how. The defaults fit kubeadm.
#[derive(CustomResource, Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "zonewright.dev",
    version = "v1alpha1",
    kind = "DNSConnector",
    doc = "Lets DNSZones be served by the cluster's own CoreDNS.",
    namespaced,
    status = "DNSConnectorStatus",
    derive = "PartialEq",
    shortname = "zwc",
    category = "zonewright",
    printcolumn(
        name = "Last Change",
        type_ = "date",
        json_path = ".status.lastChangeTime"
    ),
    printcolumn(
        name = "State",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].reason"
    ),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].message"
    )
)]
#[serde(rename_all = "camelCase", default)]
pub struct DNSConnectorSpec {
    /// Where the Corefile is.
    pub config_map: CorefileRef,
    /// What runs CoreDNS. It is looked for in the connector's namespace, then in
    /// `--coredns-namespace`.
    pub workload: WorkloadRef,
    /// Where the zone files are mounted in the pods. Where the Corefile imports `coredns-custom`,
    /// they go there instead.
    #[schemars(length(min = 2, max = 200))]
    pub zone_files_mount_dir: String,
    /// Directives to add to each zone's server block, one an entry, such as `errors` or `cache 30`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub plugins: Vec<String>,
    /// Seconds that every pod has to answer with an update, before the update is rolled back.
    #[schemars(range(min = 1, max = 3600))]
    pub wait_for_update_timeout: u32,
    /// The addresses of name servers that lie inside their zone. Default: those of the Service in
    /// front of CoreDNS, or else those of the pods.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), inner(length(min = 1, max = 45)))]
    pub name_server_addresses: Vec<String>,
}

impl Default for DNSConnectorSpec {
    fn default() -> Self {
        Self {
            config_map: CorefileRef::default(),
            workload: WorkloadRef::default(),
            zone_files_mount_dir: "/opt/coredns".into(),
            plugins: Vec::new(),
            wait_for_update_timeout: 120,
            name_server_addresses: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct CorefileRef {
    /// The ConfigMap's name.
    #[schemars(
        length(max = 253),
        regex(pattern = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$")
    )]
    pub name: String,
    /// The key that holds the Corefile.
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
}

impl Default for CorefileRef {
    fn default() -> Self {
        Self {
            name: "coredns".into(),
            key: "Corefile".into(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!(has(self.name) && has(self.selector))",
    "message": "give a name or a selector, not both",
}]))]
pub struct WorkloadRef {
    /// `Deployment`, `StatefulSet` or `DaemonSet`. Default: `Deployment`, or with a selector
    /// whichever owns the pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub kind: Option<String>,
    /// Its name. Default: `coredns`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(
        length(max = 253),
        regex(pattern = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$")
    )]
    pub name: Option<String>,
    /// Instead of a name: the labels of CoreDNS's pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
}

/// What the operator has found.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DNSConnectorStatus {
    /// `Ready`, whose reason is `Active`, `Updating`, `UpdateError` or `Error`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::schema::conditions")]
    pub conditions: Vec<Condition>,
    /// When the state or a served serial last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_change_time: Option<Time>,
    /// The zones, as every pod last answered them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub provisioned_zones: Vec<ProvisionedZone>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProvisionedZone {
    /// The DNSZone's name.
    pub name: String,
    /// The zone's domain, with a final dot.
    pub domain: String,
    /// The serial in its SOA record.
    pub serial_number: String,
}
