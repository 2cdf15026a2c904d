//! DNSRecord: records that a person wrote, or that the operator derived from another object.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::condition::Condition;
use crate::hostname::HostnameStatus;
use crate::is_default;
use crate::routing::{AddressHealth, HealthCheck, Routing};

/// The records to publish.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "zonewright.dev",
    version = "v1alpha1",
    kind = "DNSRecord",
    doc = "DNS records and the status of each hostname. The operator derives one from every \
           Service, Ingress, Gateway and route that asks for a name.",
    namespaced,
    status = "DNSRecordStatus",
    derive = "PartialEq",
    shortname = "zwr",
    category = "zonewright",
    printcolumn(name = "Hostnames", type_ = "string", json_path = ".status.hostnames"),
    printcolumn(name = "Source", type_ = "string", json_path = ".spec.source.kind"),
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
    "rule": "has(self.source) == has(oldSelf.source) && (!has(self.source) || self.source == oldSelf.source)",
    "message": "source cannot be added, changed or removed",
}]))]
pub struct DNSRecordSpec {
    /// The only zone to publish in. Default: the closest zone that serves this namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone_ref: Option<ZoneRef>,
    /// Take over existing records that nobody owns. Deleting them later counts towards the deletion
    /// brake.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopt: bool,
    /// What deleting this DNSRecord does. `DeleteRecords`, the default, removes its records.
    /// `Retain` leaves them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deletion_policy: RecordDeletionPolicy,
    /// One entry for each name and type, or several that differ in `routing`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = zonewright_core::MAX_NAMES_PER_OBJECT))]
    pub records: Vec<Record>,
    /// Set by the operator on a derived DNSRecord: the object that asks for the names. A derived
    /// DNSRecord only reports; editing or deleting it changes no DNS.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceRef>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum RecordDeletionPolicy {
    #[default]
    DeleteRecords,
    Retain,
}

/// All records of one name and type.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.values) != has(self.publicAddress)",
    "message": "give values, or else publicAddress",
}]))]
pub struct Record {
    /// The full name, such as `www.example.com` or `*.example.com`.
    #[schemars(length(min = 1, max = 254))]
    pub name: String,
    /// The record type: A, AAAA, CNAME, ALIAS, TXT, MX, SRV, NS, PTR, CAA, NAPTR, DNAME, DS, SSHFP,
    /// TLSA, HTTPS, SVCB, HINFO, DNSKEY, LOC, URI, SPF, CERT, OPENPGPKEY, SMIMEA, RP, or TYPE and a
    /// number, as in RFC 3597.
    #[serde(rename = "type")]
    #[schemars(schema_with = "crate::schema::record_type")]
    pub rtype: String,
    /// Seconds that resolvers may cache the answer. Default: the zone's `defaultTTL`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = zonewright_core::MAX_TTL))]
    pub ttl: Option<u32>,
    /// The values as a zone file spells them, such as `192.0.2.10` or `10 mail.example.com`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1))]
    pub values: Vec<String>,
    /// In place of `values`, for A and AAAA: follow the cluster's public address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub public_address: Option<crate::public_address::PublicAddress>,
    /// Shares the name with other owners, such as other clusters, and says which clients get these
    /// values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub routing: Option<Routing>,
    /// Probes each value, and withdraws those that fail. If all values of all owners fail, all
    /// stay.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health_check: Option<HealthCheck>,
}

/// Names a DNSZone.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ZoneRef {
    /// The name of the DNSZone.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// Its namespace, if that is another. The zone must serve this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub namespace: Option<String>,
}

/// Names an object in the same namespace.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SourceRef {
    /// Its kind, such as `HTTPRoute`.
    #[schemars(length(min = 1, max = 63))]
    pub kind: String,
    /// Its name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

/// What became of each hostname.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DNSRecordStatus {
    /// `DNSRecordsProgrammed` says whether the provider has accepted every hostname, and `Ready`
    /// whether the authoritative servers also answer with them. `Healthy` is present with health
    /// checks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::schema::conditions")]
    pub conditions: Vec<Condition>,
    /// The first few hostnames, for display.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub hostnames: String,
    /// One entry for each hostname. Of more than 500, the 500 that most need attention are listed,
    /// or fewer where names have several zones;
    /// the conditions above count them all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hostname_statuses: Vec<HostnameStatus>,
    /// One entry for each address that the operator probes, failing ones first, up to 500.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub health: Vec<AddressHealth>,
}
