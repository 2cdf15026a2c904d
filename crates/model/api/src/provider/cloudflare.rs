//! Settings of the Cloudflare back end.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{SecretKeyRef, Settings};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Cloudflare {
    /// An API token with Zone Read and DNS Edit; to create and delete zones, Zone Edit; for
    /// tunnels, Cloudflare Tunnel Edit.
    pub api_token_secret_ref: SecretKeyRef,
    /// Limits the zones to this account's. Needed to create zones and tunnels.
    #[serde(default, rename = "accountID", skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^[0-9a-f]{32}$"))]
    pub account_id: Option<String>,
    /// Proxy the names that do not say otherwise. Default: false.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proxied: Option<bool>,
    /// The comment of records that have none of their own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 500))]
    pub comment: Option<String>,
    /// The most changes in one call. Default: 200, the limit of free zones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 3500))]
    pub batch_size: Option<u16>,
    /// In the operator's namespace: the other namespaces that may create tunnels in this account,
    /// or `*` for all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), inner(length(min = 1, max = 63)))]
    pub tunnel_namespaces: Vec<String>,
    /// The API's URL. Default: `https://api.cloudflare.com/client/v4`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048), regex(pattern = "^https?://"))]
    pub url: Option<String>,
}

impl Settings for Cloudflare {
    fn backend_name(&self) -> &'static str {
        "cloudflare"
    }

    fn secret_refs(&self) -> Vec<&SecretKeyRef> {
        vec![&self.api_token_secret_ref]
    }
}
