//! What the command line decides for a whole installation.

use std::net::SocketAddr;

use ipnet::IpNet;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use zonewright_api::PROVIDER_LABEL;
use zonewright_api::zone::ProviderKind;
use zonewright_api::{DNSProvider, DNSZone};
use zonewright_builtin::Builtin;
use zonewright_catalog::{Connection, Host, Secrets};
use zonewright_core::Outcome;
use zonewright_core::Reason;
use zonewright_core::short_hash;
use zonewright_http::Egress;
use zonewright_index::OwnAddresses;
use zonewright_kube::Api;
use zonewright_kube::ApiError;
use zonewright_kube::ApiErrorKind;

pub const DEFAULT_COREDNS_NAMESPACE: &str = "kube-system";

#[derive(Clone)]
pub struct Settings {
    /// The operator's own. Objects in it are the administrator's; all others are tenants'.
    pub namespace: String,
    /// Where the cluster's CoreDNS is. DNSConnectors there, and their zones, are the
    /// administrator's too.
    pub coredns_namespace: String,
    pub owner: String,
    /// Tells this installation from another that was given the same owner id.
    pub installation: Option<std::sync::Arc<str>>,
    /// The networks that tenants may reach, beside the global addresses and their own.
    pub allow_egress: Vec<IpNet>,
    pub own_addresses: OwnAddresses,
    /// `None` for the system's.
    pub resolver: Option<SocketAddr>,
    /// The built-in name server and where it listens, if it does.
    pub builtin: Option<(Builtin, SocketAddr)>,
}

impl Settings {
    pub fn new(namespace: String, owner: String) -> Self {
        let coredns_namespace = DEFAULT_COREDNS_NAMESPACE.to_owned();
        Self {
            namespace,
            coredns_namespace,
            owner,
            installation: None,
            allow_egress: Vec::new(),
            own_addresses: OwnAddresses::default(),
            resolver: None,
            builtin: None,
        }
    }

    /// Whether the zone may serve other namespaces, and use what is in another.
    pub fn trusts(&self, zone: &DNSZone) -> bool {
        zone.home() == self.namespace
            || (zone.holder().0 == ProviderKind::DNSConnector
                && self.honours_connectors_in(zone.home()))
    }

    pub fn honours_connectors_in(&self, namespace: &str) -> bool {
        namespace == self.namespace || namespace == self.coredns_namespace
    }

    /// Without the label, whoever may write a DNSProvider could have any Secret beside it sent to
    /// an address of theirs.
    pub fn may_send(&self, secret: &Secret) -> bool {
        secret.namespace().as_ref() == Some(&self.namespace)
            || secret
                .labels()
                .get(PROVIDER_LABEL)
                .is_some_and(|value| value == "true")
    }

    /// Checks a DNSProvider's settings and makes its client, without calling the provider.
    pub async fn connect(
        &self,
        provider: &DNSProvider,
        secrets: &Secrets,
    ) -> Result<Connection, Outcome> {
        let namespace = provider.metadata.namespace.as_deref().unwrap_or_default();
        let is_withheld = |name: &String| {
            namespace != self.namespace
                && !secrets
                    .get(name)
                    .is_some_and(|secret| self.may_send(secret))
        };
        if let Some(name) = provider.spec.secret_names().into_iter().find(is_withheld) {
            return Err(Outcome::new(
                Reason::CredentialsMissing,
                format!(
                    "there is no Secret {namespace}/{name} with the label {PROVIDER_LABEL}=true; create or label it"
                ),
            ));
        }
        let host = Host {
            own_namespace: self.namespace.clone(),
            egress: self.egress(namespace),
            allow_egress: self.allow_egress.clone(),
            builtin: self.builtin.clone(),
        };
        zonewright_catalog::connect(provider, secrets, &host).await
    }

    /// Where a connection made on the word of an object in this namespace may go.
    pub fn egress(&self, namespace: &str) -> Egress {
        if namespace == self.namespace {
            Egress::Open
        } else {
            let own = self.own_addresses.clone();
            let is_own =
                std::sync::Arc::new(move |namespace: &str, address| own.has(namespace, address));
            Egress::of_tenant(self.allow_egress.iter().copied(), namespace, is_own)
        }
    }
}

/// The namespace of the pod that we run in, or else `zonewright`.
pub fn default_namespace() -> String {
    let mounted =
        std::fs::read_to_string("/var/run/secrets/kubernetes.io/serviceaccount/namespace");
    mounted.map_or_else(
        |_| "zonewright".to_owned(),
        |namespace| namespace.trim().to_owned(),
    )
}

/// An owner id that no other installation has. It is a hash, since marks are public, and can never
/// change.
pub async fn default_owner(api: &Api, namespace: &str) -> Result<String, ApiError> {
    let system = api.get("/api/v1/namespaces/kube-system").await?;
    let uid = serde_json::from_slice::<Namespace>(&system)
        .map_err(ApiError::garbled)?
        .metadata
        .uid;
    let uid = uid.ok_or(ApiError::new(
        ApiErrorKind::Failing,
        "kube-system has no UID",
    ))?;
    Ok(short_hash([uid.as_str(), namespace], 16))
}
