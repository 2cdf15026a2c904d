//! DNSProvider: one account or server. Each back end's settings have a file of their own.

mod azure;
mod builtin;
mod cloudflare;
mod etcd;
mod google;
mod powerdns;
mod rfc2136;
mod route53;
mod tls;
mod webhook;

use std::collections::BTreeSet;

pub use azure::{Azure, AzureVisibility};
pub use builtin::Builtin;
pub use cloudflare::Cloudflare;
pub use etcd::{Etcd, EtcdUser};
pub use google::Google;
use kube::CustomResource;
pub use powerdns::PowerDns;
pub use rfc2136::{Rfc2136, Tsig};
pub use route53::{AccessKey, AwsRole, Route53};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use tls::{ClientCertificate, Tls};
pub use webhook::Webhook;

use crate::condition::Condition;

/// The back end, of which there is exactly one.
#[derive(CustomResource, Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "zonewright.dev",
    version = "v1alpha1",
    kind = "DNSProvider",
    doc = "A DNS server or cloud account that holds zones, and the credentials for it.",
    namespaced,
    status = "DNSProviderStatus",
    derive = "PartialEq",
    shortname = "zwp",
    category = "zonewright",
    printcolumn(name = "Type", type_ = "string", json_path = ".status.type"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].status"
    ),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].reason"
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    ),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].message"
    )
)]
#[serde(rename_all = "lowercase")]
#[schemars(transform = crate::schema::exactly_one_field)]
pub enum DNSProviderSpec {
    /// The operator's own name server, which every replica runs on `--dns-address`. Only for
    /// DNSProviders in the operator's namespace.
    Builtin(Builtin),
    /// A Cloudflare account.
    Cloudflare(Cloudflare),
    /// Amazon Route 53, in one AWS account.
    Route53(Route53),
    /// Google Cloud DNS, in one project.
    Google(Google),
    /// Azure DNS or Azure Private DNS, in one resource group.
    Azure(Azure),
    /// A PowerDNS Authoritative Server, through its HTTP API.
    PowerDns(PowerDns),
    /// A name server that takes dynamic updates by RFC 2136, such as BIND.
    Rfc2136(Rfc2136),
    /// A provider that speaks ExternalDNS's webhook protocol.
    Webhook(Webhook),
    /// The etcd that CoreDNS's `etcd` plugin reads.
    Etcd(Etcd),
}

/// What the operator must know of a back end's settings without connecting.
trait Settings {
    /// The back end's field in the spec.
    fn backend_name(&self) -> &'static str;

    /// Every reference to a Secret. Only these Secrets are read, watched and protected.
    fn secret_refs(&self) -> Vec<&SecretKeyRef>;

    fn is_in_process(&self) -> bool {
        false
    }
}

impl DNSProviderSpec {
    fn settings(&self) -> &dyn Settings {
        match self {
            Self::Builtin(settings) => settings,
            Self::Cloudflare(settings) => settings,
            Self::Route53(settings) => settings,
            Self::Google(settings) => settings,
            Self::Azure(settings) => settings,
            Self::PowerDns(settings) => settings,
            Self::Rfc2136(settings) => settings,
            Self::Webhook(settings) => settings,
            Self::Etcd(settings) => settings,
        }
    }

    /// The back end's field in the spec, such as `powerdns`.
    pub fn backend_name(&self) -> &'static str {
        self.settings().backend_name()
    }

    /// The Secrets that the spec refers to, all in the DNSProvider's namespace.
    pub fn secret_names(&self) -> BTreeSet<String> {
        self.settings()
            .secret_refs()
            .into_iter()
            .map(|secret| secret.name.clone())
            .collect()
    }

    /// Whether the zones live inside the operator, where no other process can read them.
    pub fn is_in_process(&self) -> bool {
        self.settings().is_in_process()
    }
}

/// What the operator has found.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DNSProviderStatus {
    /// `Ready` is True while the provider answers and accepts the credentials.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::schema::conditions")]
    pub conditions: Vec<Condition>,
    /// The back end that the spec names.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub backend: Option<String>,
    /// The Secrets that a finalizer keeps from being deleted, because a DNSZone uses this provider.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub protected_secrets: Vec<String>,
}

/// One value of a Secret in the namespace of the object that refers to it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretKeyRef {
    /// The name of the Secret.
    #[schemars(
        length(min = 1, max = 253),
        regex(pattern = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")
    )]
    pub name: String,
    /// The key within the Secret.
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
}

#[cfg(test)]
mod tests {
    use kube::CustomResourceExt;
    use serde_json::{Value, json};

    use super::*;

    /// A value with every field of `schema` set. Each reference names a Secret of its own.
    fn filled(schema: &Value, secrets: &mut BTreeSet<String>) -> Value {
        let fields = schema["properties"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        match schema["type"].as_str().unwrap() {
            "object" if fields.contains_key("name") && fields.contains_key("key") => {
                let name = format!("secret-{}", secrets.len());
                secrets.insert(name.clone());
                json!({"name": name, "key": "key"})
            }
            "object" => Value::Object(
                fields
                    .iter()
                    .map(|(name, field)| (name.clone(), filled(field, secrets)))
                    .collect(),
            ),
            "array" => json!([filled(&schema["items"], secrets)]),
            "boolean" => json!(true),
            "integer" => json!(1),
            _ => schema["enum"].get(0).cloned().unwrap_or(json!("text")),
        }
    }

    #[test]
    fn each_back_end_tells_its_name_and_all_its_secrets() {
        let crd = serde_json::to_value(DNSProvider::crd()).unwrap();
        let backends = crd
            .pointer("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties")
            .unwrap();
        for (name, schema) in backends.as_object().unwrap() {
            let mut secrets = BTreeSet::new();
            let settings = filled(schema, &mut secrets);
            let spec: DNSProviderSpec = serde_json::from_value(json!({name: settings})).unwrap();
            assert_eq!(spec.backend_name(), name);
            assert_eq!(
                spec.secret_names(),
                secrets,
                "secret_refs of {name} leaves a field out"
            );
        }
    }
}
