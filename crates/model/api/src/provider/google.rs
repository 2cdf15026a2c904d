//! Settings of the Google Cloud DNS back end.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{SecretKeyRef, Settings};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.keySecretRef) != (has(self.ambient) && self.ambient)",
    "message": "give either keySecretRef or ambient: true",
}]))]
pub struct Google {
    /// A JSON key of type `service_account`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_secret_ref: Option<SecretKeyRef>,
    /// Use the operator's own Application Default Credentials, such as workload identity. Only for
    /// DNSProviders in the operator's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ambient: Option<bool>,
    /// The zones' project. Default: the key's, or with `ambient` the one that the operator runs in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub project: Option<String>,
    /// The API's URL. Default: `https://dns.googleapis.com`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048), regex(pattern = "^https?://"))]
    pub url: Option<String>,
}

impl Settings for Google {
    fn backend_name(&self) -> &'static str {
        "google"
    }

    fn secret_refs(&self) -> Vec<&SecretKeyRef> {
        self.key_secret_ref.iter().collect()
    }
}
