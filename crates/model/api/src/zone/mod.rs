//! DNSZone: one zone at one provider, and whom it serves.

mod children;
mod convert;
mod status;

pub use children::ChildZoneGrant;
pub use convert::{Installation, Verification, parse_server};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use status::{DNSZoneStatus, DelegationFate, WaitingDeletes};
use zonewright_core::MAX_TTL;

use crate::is_default;
use crate::record::ZoneRef;

/// Where the zone is, and by which rules names are published in it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "zonewright.dev",
    version = "v1alpha1",
    kind = "DNSZone",
    doc = "A zone at a provider. Names that fall in it are published there.",
    namespaced,
    status = "DNSZoneStatus",
    derive = "PartialEq",
    shortname = "zwz",
    category = "zonewright",
    printcolumn(name = "Domain", type_ = "string", json_path = ".spec.domainName"),
    printcolumn(
        name = "Provider",
        type_ = "string",
        json_path = ".spec.providerRef.name"
    ),
    printcolumn(
        name = "View",
        type_ = "string",
        json_path = ".spec.view",
        priority = "1"
    ),
    printcolumn(name = "Names", type_ = "integer", json_path = ".status.names"),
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
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.zoneID) == has(oldSelf.zoneID) && (!has(self.zoneID) || self.zoneID == oldSelf.zoneID)",
    "message": "zoneID cannot be added, changed or removed; make another DNSZone",
}, {
    "rule": "!(has(self.create) && self.create && has(self.zoneID))",
    "message": "zoneID names an existing zone, so it cannot go with create",
}]))]
pub struct DNSZoneSpec {
    /// The zone's domain, such as `example.com`. It cannot be changed.
    #[schemars(length(min = 1, max = 254), extend("x-kubernetes-validations" = [
        {"rule": "self == oldSelf", "message": "domainName cannot be changed; make another DNSZone"},
        {"rule": "!self.contains('*') && !self.contains(' ')", "message": "must be a domain, such as example.com"},
    ]))]
    pub domain_name: String,
    /// What holds the zone. It cannot be changed. Required, except under `serve`.
    #[serde(default)]
    #[schemars(!default, extend("x-kubernetes-validations" = [
        {"rule": "self == oldSelf", "message": "providerRef cannot be changed; make another DNSZone"},
    ]))]
    pub provider_ref: ProviderRef,
    /// The provider's own id of the zone, where it has several for this domain. It cannot be
    /// changed.
    #[serde(default, rename = "zoneID", skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub zone_id: Option<String>,
    /// Make the zone at the provider if it is absent. Zones of `builtin` and of a DNSConnector need
    /// not say so.
    #[serde(default, skip_serializing_if = "is_default")]
    pub create: bool,
    /// The name servers to create the zone with, and to keep in its NS records. Route 53, Google
    /// and Azure list them beside their own. Default: left as they are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 13), inner(length(min = 1, max = 254)))]
    pub name_servers: Vec<String>,
    /// Fields to keep in the zone's SOA record. Those left out are left as they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub soa: Option<Soa>,
    /// Have the provider sign the zone, or stop signing it once the parent's DS records have
    /// expired. Default: left as it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dnssec: Option<bool>,
    /// Makes a new cloud zone private to these networks, given in the provider's own notation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub networks: Vec<String>,
    /// Keep this zone's NS and DS records in that DNSZone, which may be at another provider.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_ref: Option<ZoneRef>,
    /// What deleting this DNSZone does. `DeleteRecords`, the default, removes our records and
    /// marks, and then the delegation. `Retain` leaves both. `DeleteZone` removes the zone too, if
    /// we created it and it holds nobody else's records.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deletion_policy: DeletionPolicy,
    /// What other namespaces may publish here. Default: nothing. Only a DNSZone in the operator's
    /// namespace can grant, or one of a DNSConnector in `--coredns-namespace`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub allowed_namespaces: Vec<NamespaceGrant>,
    /// Which namespaces may make DNSZones of their own below this one, on a DNSProvider of the
    /// operator's namespace. Default: none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub child_zones: Vec<ChildZoneGrant>,
    /// `Allow` publishes the private addresses of load balancers, Services, nodes and pods even if
    /// the zone is public. `Refuse`, the default, does not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub private_addresses: PrivateAddresses,
    /// Other writers whose records become ours once something here asks for their names: an owner
    /// id, ours or ExternalDNS's, or `OWNER/NAMESPACE/NAME` for one DNSZone of an owner.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), inner(length(min = 1, max = 1024)))]
    pub take_over_from: Vec<String>,
    /// How ExternalDNS names its ownership records in this zone, if not in its default way.
    #[serde(
        default,
        rename = "externalDNS",
        skip_serializing_if = "Option::is_none"
    )]
    pub external_dns: Option<ExternalDnsNaming>,
    /// Take over existing records that nobody owns, for every object that is allowed to adopt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopt: bool,
    /// Read the zone and report what would change, but write nothing to it or to its parent.
    /// Deleting the DNSZone then retains everything.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observe_only: bool,
    /// For split horizon: only objects whose `zonewright.dev/view` annotation names this view are
    /// published here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub view: Option<String>,
    /// The TTL, in seconds, of records that name none. Default: the provider's, mostly 300.
    #[serde(
        default,
        rename = "defaultTTL",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(range(max = MAX_TTL))]
    pub default_ttl: Option<u32>,
    /// How to check that names are really served. Default: ask the zone's name servers, unless the
    /// zone is private.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verify>,
    /// While we share a name here, keep showing that we are alive, so that the other owners
    /// withdraw our values once we are not. Default: our values stay until we remove them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heartbeat: Option<Heartbeat>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "duration(self.period) >= duration('1s') && duration(self.period) <= duration('1h')",
    "message": "period must be from 1s to 1h",
}, {
    "rule": "!has(self.expiry) || duration(self.expiry) >= duration(self.period) + duration(self.period)",
    "message": "expiry must be at least twice the period",
}]))]
pub struct Heartbeat {
    /// The time between beats, from `1s` to `1h`. Each is one write to the zone.
    #[schemars(length(max = 16), regex(pattern = r"^([0-9]+(ms|s|m|h))+$"))]
    pub period: String,
    /// The silence after which the others withdraw our values: at least twice the period. Default:
    /// three times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 16), regex(pattern = r"^([0-9]+(ms|s|m|h))+$"))]
    pub expiry: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProviderRef {
    /// The kind of the object.
    #[serde(default)]
    pub kind: ProviderKind,
    /// Its name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The namespace of a DNSConnector, or the operator's for a self-service zone on one of its
    /// DNSProviders. Default: the zone's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub namespace: Option<String>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Deserialize,
    Serialize,
    JsonSchema,
)]
pub enum ProviderKind {
    #[default]
    DNSProvider,
    DNSConnector,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    DeleteRecords,
    Retain,
    DeleteZone,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Soa {
    /// The primary name server.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 254))]
    pub primary: Option<String>,
    /// Who answers for the zone, such as `hostmaster@example.com`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 254))]
    pub email: Option<String>,
    /// The TTL of the SOA record, in seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = MAX_TTL))]
    pub ttl: Option<u32>,
    /// Seconds between a secondary's checks for changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = MAX_TTL))]
    pub refresh: Option<u32>,
    /// Seconds before a secondary repeats a failed check.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = MAX_TTL))]
    pub retry: Option<u32>,
    /// Seconds after which a secondary that is cut off stops answering.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = MAX_TTL))]
    pub expire: Option<u32>,
    /// Seconds that resolvers may remember that a name does not exist.
    #[serde(rename = "negativeTTL", skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = MAX_TTL))]
    pub negative_ttl: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum PrivateAddresses {
    #[default]
    Refuse,
    Allow,
}

/// What some other namespaces may do.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(self.from == 'Selector') == has(self.selector)",
    "message": "give a selector exactly when from is Selector",
}]))]
pub struct NamespaceGrant {
    /// `All` namespaces, or those that match the `Selector`.
    pub from: FromNamespaces,
    /// Matches the labels of namespaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
    /// Exact names, or `*.NAME` for all below it. Default: every name without a label that starts
    /// with an underscore.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(min = 1, max = 254)))]
    pub names: Vec<String>,
    /// The record types. Default: A, AAAA, CNAME and ALIAS.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::schema::record_types")]
    pub types: Vec<String>,
    /// Let these namespaces take over records that nobody owns, that are retained, or that an old
    /// owner had for another namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopt: bool,
    /// The most names that each of these namespaces may have in the zone. Default: no limit but the
    /// operator's.
    #[serde(default, rename = "maxNames", skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 10_000_000))]
    pub max_names: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum FromNamespaces {
    All,
    Selector,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!(has(self.txtPrefix) && has(self.txtSuffix))",
    "message": "give txtPrefix or txtSuffix, not both",
}]))]
pub struct ExternalDnsNaming {
    /// ExternalDNS's `--txt-prefix`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub txt_prefix: Option<String>,
    /// ExternalDNS's `--txt-suffix`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub txt_suffix: Option<String>,
    /// ExternalDNS's `--txt-wildcard-replacement`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub txt_wildcard_replacement: Option<String>,
    /// ExternalDNS's `--txt-encrypt-aes-key`, with which its encrypted ownership records are read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub txt_encrypt_key_secret_ref: Option<crate::SecretKeyRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Verify {
    /// With `false`, no name is checked, and `Ready` means only that the provider has accepted the
    /// records.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// Ask these addresses, such as `192.0.2.53` or `[2001:db8::53]:5300`, and skip the check of
    /// the delegation.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), inner(length(min = 1, max = 64)))]
    pub servers: Vec<String>,
}
