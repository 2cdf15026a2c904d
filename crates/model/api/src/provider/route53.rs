//! Settings of the Route 53 back end.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{SecretKeyRef, Settings};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.accessKey) != (has(self.ambient) && self.ambient)",
    "message": "give either accessKey or ambient: true",
}]))]
pub struct Route53 {
    /// The keys of an IAM user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub access_key: Option<AccessKey>,
    /// Use the operator's own credentials: IRSA, Pod Identity, the node's role or `AWS_*`
    /// variables. Only for DNSProviders in the operator's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ambient: Option<bool>,
    /// A role to assume with those credentials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<AwsRole>,
    /// Chooses the partition (China, GovCloud) and the STS endpoint. Default: `us-east-1`, or with
    /// `ambient` the operator's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^[a-z0-9-]{1,40}$"))]
    pub region: Option<String>,
    /// Keep a CNAME to an AWS host name, where it would become an alias. Default: false.
    #[serde(
        default,
        rename = "preferCNAME",
        skip_serializing_if = "Option::is_none"
    )]
    pub prefer_cname: Option<bool>,
    /// Aliases follow their target's health, unless they say otherwise. Default: true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evaluate_target_health: Option<bool>,
    /// Route 53's URL. Default: the partition's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048), regex(pattern = "^https?://"))]
    pub url: Option<String>,
    /// The URL of STS, for `role`. Default: the region's.
    #[serde(default, rename = "stsURL", skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048), regex(pattern = "^https?://"))]
    pub sts_url: Option<String>,
}

impl Settings for Route53 {
    fn backend_name(&self) -> &'static str {
        "route53"
    }

    fn secret_refs(&self) -> Vec<&SecretKeyRef> {
        let Some(key) = &self.access_key else {
            return Vec::new();
        };
        key.session_token_secret_ref
            .iter()
            .chain([&key.id_secret_ref, &key.key_secret_ref])
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AccessKey {
    /// The access key id.
    pub id_secret_ref: SecretKeyRef,
    /// The secret access key.
    pub key_secret_ref: SecretKeyRef,
    /// The session token of temporary keys.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_token_secret_ref: Option<SecretKeyRef>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AwsRole {
    /// Such as `arn:aws:iam::123456789012:role/dns`.
    #[schemars(length(max = 2048), regex(pattern = "^arn:"))]
    pub arn: String,
    /// The external id that the role's trust policy asks for.
    #[serde(
        default,
        rename = "externalID",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(length(min = 2, max = 1224))]
    pub external_id: Option<String>,
}
