//! The status of a DNSZone. It holds counts, not all the records, so a zone's size is not tied to
//! an object's.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::condition::Condition;
use crate::is_default;

/// What the operator has found.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DNSZoneStatus {
    /// `Ready` is True while the zone can be read, has its settings and its delegation, and no
    /// deletes wait. `DelegationProgrammed` is present with a `parentRef`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::schema::conditions")]
    pub conditions: Vec<Condition>,
    /// The provider's own id of the zone. It is noted before the first write, and no other zone
    /// takes its place until this one is known to be gone.
    #[serde(rename = "zoneID", skip_serializing_if = "Option::is_none")]
    pub zone_id: Option<String>,
    /// Whether the zone is answered only inside some network, so that its name servers cannot be
    /// asked about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private: Option<bool>,
    /// Whether its name servers were last found to have global addresses, which makes the zone
    /// public.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub global_name_servers: Option<bool>,
    /// The Secrets of its DNSProvider, which lose their finalizer if that is removed by force.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub provider_secrets: Vec<String>,
    /// This DNSZone made the zone at the provider.
    #[serde(skip_serializing_if = "is_default")]
    pub created: bool,
    /// This DNSZone has asked the provider to make the zone, which does not bear a note of that
    /// yet.
    #[serde(skip_serializing_if = "is_default")]
    pub creating: bool,
    /// This DNSZone has emptied the zone, and asked the provider to delete it.
    #[serde(skip_serializing_if = "is_default")]
    pub deleting: bool,
    /// What becomes of the delegation of a deleted DNSZone, once that is decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delegation: Option<DelegationFate>,
    /// The zone's name servers, for its registrar or parent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub name_servers: Vec<String>,
    /// The DS records of a signed zone, for its registrar or parent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ds: Vec<String>,
    /// The longest TTL that they have had in the parent zone. Unsigning waits this long, or two
    /// days if it is not known.
    #[serde(rename = "dsTTL", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i64>")]
    pub ds_ttl: Option<u32>,
    /// Since when the parent zone is seen to have no DS records, while the signatures wait to go.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ds_absent_since: Option<Time>,
    /// How many names this DNSZone owns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub names: Option<i64>,
    /// How many record sets the zone holds in all, with its SOA and NS and our ownership marks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record_sets: Option<i64>,
    /// How many record sets are somebody else's, not counting the SOA and NS at the apex.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub foreign_record_sets: Option<i64>,
    /// The other owners of our shared names whose heartbeat has expired, so that their values are
    /// withdrawn.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expired_owners: Vec<String>,
    /// The deletes that the brake has stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_deletes: Option<WaitingDeletes>,
    /// Of a zone on the built-in server: its records with their marks, which are put back at each
    /// start. Of over 1,000 names, only those that are held, braked, retained or contested, up to
    /// 700 kB.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remembered: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum DelegationFate {
    Withdrawn,
    Retained,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct WaitingDeletes {
    /// Put this in the annotation `zonewright.dev/approve-deletes` to let exactly these deletes go
    /// ahead.
    pub digest: String,
    /// How many names would be deleted.
    pub count: i64,
    /// The first 100 of them.
    pub names: Vec<String>,
}
