//! How a record takes part in a name that others serve too, and how its addresses are checked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::condition::{ConditionReason, ConditionUpdate, Status};
use crate::hostname::enumerate;

/// The most addresses listed in one status.
const MAX_LISTED: usize = 500;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Routing {
    /// Let other owners add their values to this name, if they say so too. Each field below implies
    /// it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared: Option<bool>,
    /// These values' part of the answers, against the other weights of their place and priority. 0
    /// drains them. Default: 100 if others have a weight.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<u8>,
    /// The clients that get these values: a continent (`EU`), a country (`DE`, or `country-NA`
    /// where a continent has the code), `default`, or on Google a region (`europe-west1`).
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 40))]
    pub geo: Option<String>,
    /// Of each place, the lowest number that has a healthy address serves. Default: 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<u16>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct HealthCheck {
    /// `HTTP` and `HTTPS` pass with a status from 200 to 399, and `TCP` with a connection. Default:
    /// `HTTPS` on port 443, else `HTTP`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["HTTP", "HTTPS", "TCP"]))]
    pub protocol: Option<String>,
    /// Default: 80 for `HTTP` and 443 for `HTTPS`. `TCP` needs one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub port: Option<u16>,
    /// What to GET. Default: `/`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub path: Option<String>,
    /// The name for the Host header, SNI and the certificate. Default: the record's. A wildcard
    /// needs one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 254))]
    pub host: Option<String>,
    /// The time between probes, from `1s` to `1h`. Default: `10s`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32))]
    pub interval: Option<String>,
    /// The deadline of one probe, at most the interval. Default: half the interval, up to `5s`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32))]
    pub timeout: Option<String>,
    /// How many failures in a row withdraw an address. Default: 3.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub failure_threshold: Option<u8>,
    /// How many passes in a row bring it back. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub success_threshold: Option<u8>,
    /// Accept any certificate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip_verify: Option<bool>,
    /// A Secret in this namespace, each key of which is sent as a header. It must have the label
    /// `zonewright.dev/health-check: "true"`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers_secret_ref: Option<SecretRef>,
    /// PowerDNS probes in place of the operator, so that failover outlives this cluster. It uses
    /// its own timing and sends no headers, and `HTTPS` needs `skipVerify`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by_provider: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretRef {
    /// The name of the Secret.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

/// What the health check has found of one value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct AddressHealth {
    /// The name that the address is published at.
    pub hostname: String,
    /// The address, or the target of a CNAME or ALIAS.
    pub address: String,
    /// Absent until a threshold is reached, and while the address cannot be probed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub healthy: Option<bool>,
    /// Why it fails, or cannot be probed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

/// The entries to list, those that need attention first. One that is still undecided keeps its
/// `old` verdict.
pub fn listed(mut found: Vec<AddressHealth>, old: &[AddressHealth]) -> Vec<AddressHealth> {
    for entry in found
        .iter_mut()
        .filter(|entry| entry.healthy.is_none() && entry.message.is_empty())
    {
        let is_same =
            |old: &&AddressHealth| old.hostname == entry.hostname && old.address == entry.address;
        if let Some(old) = old.iter().find(is_same) {
            entry.clone_from(old);
        }
    }
    found.sort_by_key(|entry| (entry.healthy == Some(true), entry.healthy.is_none()));
    found.truncate(MAX_LISTED);
    found
}

/// The condition `Healthy`; none without checks.
pub fn summarize(addresses: &[AddressHealth]) -> Option<ConditionUpdate> {
    let cases = [
        (Some(false), Status::False, ConditionReason::Unhealthy),
        (None, Status::Unknown, ConditionReason::NotProbed),
    ];
    let worst = cases.into_iter().find_map(|(healthy, status, why)| {
        let troubled: Vec<_> = addresses
            .iter()
            .filter(|entry| entry.healthy == healthy)
            .collect();
        let named = troubled.iter().map(|entry| {
            (
                entry.hostname.as_str(),
                &entry.address,
                entry.message.clone(),
            )
        });
        (!troubled.is_empty()).then(|| ConditionUpdate::new(status, why, enumerate(named)))
    });
    worst.or_else(|| {
        (!addresses.is_empty()).then(|| ConditionUpdate::yes(ConditionReason::Healthy, ""))
    })
}
