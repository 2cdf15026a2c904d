//! Where a record finds the cluster's public address.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PublicAddress {
    /// URLs that answer with the caller's address as plain text. Over half must answer, and all
    /// that do must agree. Default: three public services.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = 5),
        inner(length(max = 2048), regex(pattern = "^https?://"))
    )]
    pub urls: Vec<String>,
    /// Seconds between look-ups. Default: 60.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 5, max = 86_400))]
    pub interval_seconds: Option<u32>,
}
