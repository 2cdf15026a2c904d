//! Settings of the PowerDNS back end.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{SecretKeyRef, Settings};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PowerDns {
    /// Where the API listens, such as `http://pdns:8081`.
    #[schemars(length(max = 2048), extend("x-kubernetes-validations" = [{
        "rule": "self.startsWith('http://') || self.startsWith('https://')",
        "message": "must start with http:// or https://",
    }]))]
    pub url: String,
    /// The server's `api-key`.
    pub api_key_secret_ref: SecretKeyRef,
    /// The server id in the API's paths. Default: `localhost`.
    #[serde(default, rename = "serverID", skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub server_id: Option<String>,
    /// PEM certificates of the authorities to trust for an `https` URL. Default: the system's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_secret_ref: Option<SecretKeyRef>,
    /// Says that the server has the `geoip` back end with a database, which `routing.geo` needs.
    #[serde(default, rename = "geoIP", skip_serializing_if = "crate::is_default")]
    pub geo_ip: bool,
    /// Allows `healthCheck.byProvider`, with which the name servers probe the addresses that
    /// records list.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub health_checks: bool,
}

impl Settings for PowerDns {
    fn backend_name(&self) -> &'static str {
        "powerdns"
    }

    fn secret_refs(&self) -> Vec<&SecretKeyRef> {
        self.ca_secret_ref
            .iter()
            .chain([&self.api_key_secret_ref])
            .collect()
    }
}
