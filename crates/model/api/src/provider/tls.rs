//! TLS settings that several back ends share.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::SecretKeyRef;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Tls {
    /// PEM certificates of the authorities to trust. Default: the system's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_secret_ref: Option<SecretKeyRef>,
    /// The name that the server's certificate must have. Default: its host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub server_name: Option<String>,
    /// A certificate to show to the server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client: Option<ClientCertificate>,
}

impl Tls {
    pub(super) fn secret_refs(&self) -> impl Iterator<Item = &SecretKeyRef> {
        let client = self
            .client
            .iter()
            .flat_map(|client| [&client.certificate_secret_ref, &client.key_secret_ref]);
        client.chain(&self.ca_secret_ref)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ClientCertificate {
    /// The certificate and its chain, in PEM.
    pub certificate_secret_ref: SecretKeyRef,
    /// Its private key, in PEM.
    pub key_secret_ref: SecretKeyRef,
}
