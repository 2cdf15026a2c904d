//! What each `from_spec` takes and gives: a DNSProvider's Secrets and rights, and a client.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use secrecy::SecretString;
use zonewright_api::provider::{SecretKeyRef, Tls};
use zonewright_core::{Capabilities, Outcome, Reason};
use zonewright_engine::Account;
use zonewright_http::{ClientIdentity, Egress, TlsOptions};
use zonewright_provider::{Error, Provider};

/// What the installation lends to a DNSProvider of one namespace.
pub struct Host {
    /// The operator's own namespace.
    pub own_namespace: String,
    /// Where the provider's connections may go.
    pub egress: Egress,
    /// The value of `--allow-egress`.
    pub allow_egress: Vec<ipnet::IpNet>,
    /// The built-in name server and where it listens, if it does.
    pub builtin: Option<(zonewright_builtin::Builtin, SocketAddr)>,
}

/// Those Secrets of a provider that exist, by name.
pub type Secrets = BTreeMap<String, Arc<Secret>>;

/// What a provider's settings may draw on.
pub(crate) struct Access<'a> {
    pub namespace: &'a str,
    pub secrets: &'a Secrets,
    pub host: &'a Host,
}

impl Access<'_> {
    pub fn secret(&self, reference: &SecretKeyRef) -> Result<SecretString, Outcome> {
        self.text(reference).map(SecretString::from)
    }

    /// A value that is kept in a Secret without being secret, such as a certificate.
    pub fn text(&self, SecretKeyRef { name, key }: &SecretKeyRef) -> Result<String, Outcome> {
        let missing = |problem: String| {
            Outcome::new(
                Reason::CredentialsMissing,
                format!("the Secret {}/{name} {problem}", self.namespace),
            )
        };
        let secret = self
            .secrets
            .get(name)
            .ok_or_else(|| missing("does not exist; create it".into()))?;
        let value = secret
            .data
            .as_ref()
            .and_then(|data| data.get(key))
            .filter(|value| !value.0.is_empty());
        let value =
            value.ok_or_else(|| missing(format!("has no value for the key {key:?}; add it")))?;
        String::from_utf8(value.0.clone())
            .map_err(|_| missing(format!("does not hold text at the key {key:?}")))
    }

    pub fn tls(&self, spec: &Tls) -> Result<TlsOptions, Outcome> {
        let identity = match &spec.client {
            Some(client) => Some(ClientIdentity {
                certificate: self.text(&client.certificate_secret_ref)?,
                key: self.secret(&client.key_secret_ref)?,
            }),
            None => None,
        };
        let ca = spec
            .ca_secret_ref
            .as_ref()
            .map(|ca| self.text(ca))
            .transpose()?;
        Ok(TlsOptions {
            ca,
            identity,
            server_name: spec.server_name.clone(),
            skip_verify: false,
        })
    }

    /// Refuses settings that a plain `http` URL would leave without effect.
    pub fn tls_for_urls(&self, urls: &[String], spec: Option<&Tls>) -> Result<TlsOptions, Outcome> {
        match spec {
            None => Ok(TlsOptions::default()),
            Some(spec) if urls.iter().all(|url| url.starts_with("https://")) => self.tls(spec),
            Some(_) => Err(invalid(
                "tls is set, but a URL starts with http://; use https://, or remove tls",
            )),
        }
    }

    /// Every client must be given this guard, or a tenant could aim it at the operator's own
    /// network.
    pub fn egress(&self) -> Egress {
        self.host.egress.clone()
    }

    /// Allows the operator's own cloud credentials, if the spec asks for them by name.
    #[cfg(any(feature = "azure", feature = "google", feature = "route53"))]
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
        Err(Outcome::new(
            Reason::NotAllowed,
            format!("only a DNSProvider in the namespace {own} may use {what}"),
        ))
    }
}

/// For settings that a client's constructor turns down.
pub fn invalid(error: impl ToString) -> Outcome {
    Outcome::new(Reason::Invalid, error.to_string())
}

/// A client for one provider, shared by all zones there.
pub struct Connection {
    /// The client, within the engine's limits on calls.
    pub account: Arc<Account>,
    /// Its zones exist only because a DNSZone says so, and need no `create`.
    pub always_creates: bool,
    /// Whom to ask about a zone that says nothing on verification, in place of its name servers.
    /// With none, nobody.
    pub servers: Option<Vec<SocketAddr>>,
    /// Of a Cloudflare account whose id is known.
    #[cfg(feature = "cloudflare")]
    pub tunnels: Option<zonewright_cloudflare::Tunnels>,
}

impl Connection {
    /// A connection to a provider that needs no special treatment.
    pub fn new(provider: impl Provider + 'static) -> Self {
        Self::shared(Arc::new(provider))
    }

    /// As [`Self::new`], for a client that the caller keeps too.
    pub fn shared(provider: Arc<dyn Provider>) -> Self {
        Self {
            account: Account::new(provider),
            always_creates: false,
            servers: None,
            #[cfg(feature = "cloudflare")]
            tunnels: None,
        }
    }

    /// What the provider declares.
    pub fn capabilities(&self) -> &Capabilities {
        self.account.capabilities()
    }
}

/// What a status says of a failed call that is not about records, such as creating a zone.
pub fn outcome_of(error: &Error) -> Outcome {
    Outcome::new(error.kind.reason(), error.message.as_str())
}
