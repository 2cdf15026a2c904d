//! Settings of the webhook back end.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{SecretKeyRef, Settings, Tls};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Webhook {
    /// Where the webhook listens, such as `http://localhost:8888` for a sidecar.
    #[schemars(length(max = 2048), regex(pattern = "^https?://"))]
    pub url: String,
    /// How long one call may take. Default: 30.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 600))]
    pub timeout_seconds: Option<i32>,
    /// Settings for an `https` URL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
}

impl Settings for Webhook {
    fn backend_name(&self) -> &'static str {
        "webhook"
    }

    fn secret_refs(&self) -> Vec<&SecretKeyRef> {
        self.tls.iter().flat_map(Tls::secret_refs).collect()
    }
}
