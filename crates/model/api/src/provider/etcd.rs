//! Settings of the back end for CoreDNS's etcd plugin.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{SecretKeyRef, Settings, Tls};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Etcd {
    /// The members' client URLs, such as `http://etcd:2379`. The next is tried when one fails.
    #[schemars(
        length(min = 1, max = 8),
        inner(length(max = 2048), regex(pattern = "^https?://"))
    )]
    pub urls: Vec<String>,
    /// The plugin's `path`. Default: `/skydns`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub prefix: Option<String>,
    /// Whom to log in as, if etcd has authentication on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<EtcdUser>,
    /// Settings for `https` URLs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
}

impl Settings for Etcd {
    fn backend_name(&self) -> &'static str {
        "etcd"
    }

    fn secret_refs(&self) -> Vec<&SecretKeyRef> {
        let password = self.user.iter().map(|user| &user.password_secret_ref);
        password
            .chain(self.tls.iter().flat_map(Tls::secret_refs))
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EtcdUser {
    /// The user's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The user's password.
    pub password_secret_ref: SecretKeyRef,
}
