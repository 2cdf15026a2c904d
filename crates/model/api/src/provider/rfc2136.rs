//! Settings of the RFC 2136 back end.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{SecretKeyRef, Settings, Tls};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rfc2136 {
    /// The primary servers, each as `host` or `host:port`. The next is tried when one fails. The
    /// default port is 53, or 853 with `tls`.
    #[schemars(length(min = 1, max = 8), inner(length(min = 1, max = 260)))]
    pub servers: Vec<String>,
    /// The key that signs updates and transfers. Without it nothing is signed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tsig: Option<Tsig>,
    /// Whether zones may be transferred. If false, only the wanted names are read, so a name whose
    /// object went while the operator was down stays. Default: true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transfers: Option<bool>,
    /// Connects by DNS over TLS. Give `{}` to trust the system's authorities.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
}

impl Settings for Rfc2136 {
    fn backend_name(&self) -> &'static str {
        "rfc2136"
    }

    fn secret_refs(&self) -> Vec<&SecretKeyRef> {
        let key = self.tsig.iter().map(|tsig| &tsig.secret_ref);
        key.chain(self.tls.iter().flat_map(Tls::secret_refs))
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Tsig {
    /// The key's name at the server.
    #[schemars(length(min = 1, max = 254))]
    pub key_name: String,
    /// The key's algorithm. Default: `hmac-sha256`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["hmac-sha1", "hmac-sha224", "hmac-sha256", "hmac-sha384", "hmac-sha512"]))]
    pub algorithm: Option<String>,
    /// The key's secret, in base64 as `tsig-keygen` prints it.
    pub secret_ref: SecretKeyRef,
}
