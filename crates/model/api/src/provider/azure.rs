//! Settings of the Azure DNS back end.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{SecretKeyRef, Settings};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "has(self.clientSecretRef) != (has(self.ambient) && self.ambient)",
        "message": "give either clientSecretRef or ambient: true",
    },
    {
        "rule": "!has(self.clientSecretRef) || (has(self.tenantID) && has(self.clientID))",
        "message": "clientSecretRef needs tenantID and clientID",
    },
]))]
pub struct Azure {
    /// The subscription that holds the zones.
    #[serde(rename = "subscriptionID")]
    #[schemars(length(min = 1, max = 253))]
    pub subscription_id: String,
    /// The resource group that holds the zones.
    #[schemars(length(min = 1, max = 253))]
    pub resource_group: String,
    /// Which zones to reach: Azure DNS's, Private DNS's, or both. Default: `Public`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub visibility: Option<AzureVisibility>,
    /// The Microsoft Entra tenant. With `ambient`, default: `AZURE_TENANT_ID`.
    #[serde(default, rename = "tenantID", skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub tenant_id: Option<String>,
    /// The application or managed identity. With `ambient`, default: `AZURE_CLIENT_ID`.
    #[serde(default, rename = "clientID", skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub client_id: Option<String>,
    /// The application's client secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_secret_ref: Option<SecretKeyRef>,
    /// Use the operator's own credentials: a secret in `AZURE_*` variables, workload identity, or a
    /// managed identity. Only for DNSProviders in the operator's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ambient: Option<bool>,
    /// Which of Azure's clouds. Default: `AzurePublicCloud`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["AzurePublicCloud", "AzureUSGovernmentCloud", "AzureChinaCloud"]))]
    pub cloud: Option<String>,
    /// Resource Manager's URL. Default: the cloud's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048), regex(pattern = "^https?://"))]
    pub url: Option<String>,
    /// Microsoft Entra's URL. Default: the cloud's.
    #[serde(
        default,
        rename = "authorityURL",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(length(max = 2048), regex(pattern = "^https://"))]
    pub authority_url: Option<String>,
    /// Whom tokens are for, on Azure Stack. Default: the cloud's Resource Manager.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048), regex(pattern = "^https?://"))]
    pub audience: Option<String>,
    /// PEM certificates of the authorities to trust. Default: the system's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_secret_ref: Option<SecretKeyRef>,
}

impl Settings for Azure {
    fn backend_name(&self) -> &'static str {
        "azure"
    }

    fn secret_refs(&self) -> Vec<&SecretKeyRef> {
        self.client_secret_ref
            .iter()
            .chain(&self.ca_secret_ref)
            .collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum AzureVisibility {
    Public,
    Private,
    Both,
}
