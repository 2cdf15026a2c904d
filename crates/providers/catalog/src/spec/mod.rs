//! From a DNSProvider and its Secrets to a client. Nothing here writes.
//!
//! A back end is one file with a `connect` function, and one arm in [`connect`]. Its Secrets are watched and protected
//! without further ado if their fields' names end in `SecretRef`.

#[cfg(feature = "azure")]
mod azure;
mod builtin;
#[cfg(feature = "cloudflare")]
mod cloudflare;
mod connection;
mod etcd;
#[cfg(feature = "google")]
mod google;
mod powerdns;
mod rfc2136;
#[cfg(feature = "route53")]
mod route53;
mod tls;
mod webhook;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use connection::{Connection, outcome_of};
use k8s_openapi::api::core::v1::Secret;
use secrecy::SecretString;
use serde_json::Value;
use zonewright_api::{DNSProvider, DNSProviderSpec, SecretKeyRef};
use zonewright_core::{Outcome, Reason};
use zonewright_http::Egress;

/// What the installation lends to a DNSProvider of one namespace.
pub struct Host {
    /// The operator's own namespace.
    pub own_namespace: String,
    /// Where the provider's connections may go.
    pub egress: Egress,
    /// The value of `--allow-egress`.
    pub allow_egress: Vec<ipnet::IpNet>,
    /// The built-in name server and where it listens, if it does.
    pub builtin: Option<(zonewright_builtin::Builtin, std::net::SocketAddr)>,
}

/// Checks the settings and makes the client, without calling the provider.
pub async fn connect(provider: &DNSProvider, secrets: &Secrets, host: &Host) -> Result<Connection, Outcome> {
    let access = Access { namespace: provider.metadata.namespace.as_deref().unwrap_or_default(), secrets, host };
    match &provider.spec {
        DNSProviderSpec::Builtin(_) => builtin::connect(&access),
        #[cfg(feature = "azure")]
        DNSProviderSpec::Azure(spec) => azure::connect(spec, &access),
        #[cfg(feature = "cloudflare")]
        DNSProviderSpec::Cloudflare(spec) => cloudflare::connect(spec, &access),
        #[cfg(feature = "google")]
        DNSProviderSpec::Google(spec) => google::connect(spec, &access),
        #[cfg(feature = "route53")]
        DNSProviderSpec::Route53(spec) => route53::connect(spec, &access),
        DNSProviderSpec::PowerDns(spec) => powerdns::connect(spec, &access),
        DNSProviderSpec::Rfc2136(spec) => rfc2136::connect(spec, &access),
        DNSProviderSpec::Webhook(spec) => webhook::connect(spec, &access),
        DNSProviderSpec::Etcd(spec) => etcd::connect(spec, &access),
        #[cfg(not(all(feature = "azure", feature = "cloudflare", feature = "google", feature = "route53")))]
        _ => Err(Outcome::new(Reason::Unsupported, "this build of zonewright leaves that back end out")),
    }
}

/// Those Secrets of a provider that exist, by name.
pub type Secrets = BTreeMap<String, Arc<Secret>>;

/// What a provider's settings may draw on.
pub struct Access<'a> {
    pub namespace: &'a str,
    pub secrets: &'a Secrets,
    pub host: &'a Host,
}

impl Access<'_> {
    pub fn secret(&self, reference: &SecretKeyRef) -> Result<SecretString, Outcome> {
        self.text(reference).map(SecretString::from)
    }

    /// A value that is kept in a Secret and is none, such as a certificate.
    pub fn text(&self, SecretKeyRef { name, key }: &SecretKeyRef) -> Result<String, Outcome> {
        let missing = |problem: String| {
            Outcome::new(Reason::CredentialsMissing, format!("the Secret {}/{name} {problem}", self.namespace))
        };
        let secret = self.secrets.get(name).ok_or_else(|| missing("does not exist; create it".into()))?;
        let value = secret.data.as_ref().and_then(|data| data.get(key)).filter(|value| !value.0.is_empty());
        let value = value.ok_or_else(|| missing(format!("has no value for the key {key:?}; add it")))?;
        String::from_utf8(value.0.clone()).map_err(|_| missing(format!("does not hold text at the key {key:?}")))
    }

    pub fn egress(&self) -> Egress {
        self.host.egress.clone()
    }

    /// Allows the operator's own cloud credentials, if the spec asks for them by name.
    pub fn ambient(&self, asked: Option<bool>) -> Result<(), Outcome> {
        if asked != Some(true) {
            return Err(invalid("give credentials, or ambient: true"));
        }
        self.require_own_namespace("ambient credentials")
    }

    /// Refuses `what`, such as ambient credentials, to tenants.
    pub fn require_own_namespace(&self, what: &str) -> Result<(), Outcome> {
        let own = &self.host.own_namespace;
        if self.namespace == own {
            return Ok(());
        }
        Err(Outcome::new(Reason::NotAllowed, format!("only a DNSProvider in the namespace {own} may use {what}")))
    }
}

/// For settings that a client's constructor turns down.
pub fn invalid(error: impl ToString) -> Outcome {
    Outcome::new(Reason::Invalid, error.to_string())
}

/// The back end's field in the spec, such as `powerdns`.
pub fn backend_name(provider: &DNSProvider) -> Option<String> {
    serde_json::to_value(&provider.spec).ok()?.as_object()?.keys().next().cloned()
}

pub fn secret_names(provider: &DNSProvider) -> BTreeSet<String> {
    fn collect(value: &Value, names: &mut BTreeSet<String>) {
        for (field, value) in value.as_object().into_iter().flatten() {
            match value["name"].as_str().filter(|_| field == "secretRef" || field.ends_with("SecretRef")) {
                Some(name) => names.extend([name.to_owned()]),
                None => collect(value, names),
            }
        }
    }
    let mut names = BTreeSet::new();
    collect(&serde_json::to_value(&provider.spec).unwrap_or_default(), &mut names);
    names
}
