//! Tokens from Microsoft Entra, fetched by Azure's SDK through our HTTP client.

use std::sync::Arc;

use azure_core::cloud::CustomConfiguration;
use azure_core::credentials::TokenCredential;
use azure_core::http::headers::Headers;
use azure_core::http::{
    AsyncRawResponse, Body, ClientOptions, HttpClient, Request, RetryOptions, Transport,
};
use azure_identity::{
    ClientAssertionCredentialOptions, ClientSecretCredential, ClientSecretCredentialOptions,
    ManagedIdentityCredential, ManagedIdentityCredentialOptions, UserAssignedId,
    WorkloadIdentityCredential, WorkloadIdentityCredentialOptions,
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use zonewright_http::{Http, Method};
use zonewright_provider::{Error, ErrorKind, Result, async_trait};

#[derive(Clone, Debug)]
pub enum Credentials {
    ClientSecret {
        tenant_id: String,
        client_id: String,
        secret: SecretString,
    },
    /// The pod's federated token. What is left out comes from the `AZURE_*` variables. Never for a
    /// tenant.
    WorkloadIdentity {
        tenant_id: Option<String>,
        client_id: Option<String>,
    },
    /// The machine's identity, or one that is assigned to it. Never for a tenant.
    ManagedIdentity { client_id: Option<String> },
}

impl Credentials {
    /// The client id and its secret.
    pub(crate) fn principal(&self) -> (Option<&String>, Option<&str>) {
        match self {
            Self::ClientSecret {
                client_id, secret, ..
            } => (Some(client_id), Some(secret.expose_secret())),
            Self::WorkloadIdentity { client_id, .. } | Self::ManagedIdentity { client_id } => {
                (client_id.as_ref(), None)
            }
        }
    }

    /// The process's own, in the order of Azure's SDKs: a secret in `AZURE_*`, workload identity,
    /// managed identity.
    pub fn ambient(tenant_id: Option<String>, client_id: Option<String>) -> Self {
        let tenant_id = tenant_id.or_else(|| variable("AZURE_TENANT_ID"));
        match (
            tenant_id,
            client_id.or_else(|| variable("AZURE_CLIENT_ID")),
            variable("AZURE_CLIENT_SECRET"),
        ) {
            (Some(tenant_id), Some(client_id), Some(secret)) => Self::ClientSecret {
                tenant_id,
                client_id,
                secret: secret.into(),
            },
            (tenant_id, client_id, _) if variable("AZURE_FEDERATED_TOKEN_FILE").is_some() => {
                Self::WorkloadIdentity {
                    tenant_id,
                    client_id,
                }
            }
            (_, client_id, _) => Self::ManagedIdentity { client_id },
        }
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub struct Identity {
    credential: Arc<dyn TokenCredential>,
    scope: String,
}

impl Identity {
    pub fn new(credentials: &Credentials, cloud: &crate::Cloud, http: Http) -> Result<Self> {
        // The webhook that gives a pod its token also says where to exchange it.
        let is_federated = matches!(credentials, Credentials::WorkloadIdentity { .. });
        let is_chosen = cloud.authority_host != crate::Cloud::default().authority_host;
        let injected = variable("AZURE_AUTHORITY_HOST").filter(|_| is_federated && !is_chosen);
        let mut authority = CustomConfiguration::default();
        authority.authority_host = injected.unwrap_or_else(|| cloud.authority_host.clone());
        let client_options = ClientOptions {
            transport: Some(Transport::new(Arc::new(GuardedTransport(http)))),
            retry: RetryOptions::none(),
            cloud: Some(Arc::new(authority.into())),
            ..ClientOptions::default()
        };
        let credential: azure_core::Result<Arc<dyn TokenCredential>> = match credentials.clone() {
            Credentials::ClientSecret {
                tenant_id,
                client_id,
                secret,
            } => {
                let secret = secret
                    .expose_secret()
                    .trim_start_matches('\u{feff}')
                    .trim()
                    .to_owned()
                    .into();
                let options = ClientSecretCredentialOptions { client_options };
                ClientSecretCredential::new(&tenant_id, client_id, secret, Some(options))
                    .map(|made| made as _)
            }
            Credentials::WorkloadIdentity {
                tenant_id,
                client_id,
            } => {
                let credential_options = ClientAssertionCredentialOptions { client_options };
                let options = WorkloadIdentityCredentialOptions {
                    credential_options,
                    client_id,
                    tenant_id,
                    token_file_path: None,
                };
                WorkloadIdentityCredential::new(Some(options)).map(|made| made as _)
            }
            Credentials::ManagedIdentity { client_id } => {
                let options = ManagedIdentityCredentialOptions {
                    user_assigned_id: client_id.map(UserAssignedId::ClientId),
                    client_options,
                };
                ManagedIdentityCredential::new(Some(options)).map(|made| made as _)
            }
        };
        let scope = format!("{}/.default", cloud.audience.trim_end_matches('/'));
        Ok(Self {
            credential: credential.map_err(|error| unusable(&error))?,
            scope,
        })
    }

    /// The value of `Authorization`. The SDK keeps a token until shortly before it expires.
    pub async fn bearer(&self) -> Result<SecretString> {
        let token = self
            .credential
            .get_token(&[&self.scope], None)
            .await
            .map_err(|error| unusable(&error))?;
        Ok(format!("Bearer {}", token.token.secret()).into())
    }
}

fn unusable(error: &azure_core::Error) -> Error {
    let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| {
        error.source()
    });
    causes
        .find_map(|cause| cause.downcast_ref::<Error>().cloned())
        .unwrap_or_else(|| {
            let words = error.to_string();
            Error::new(
                ErrorKind::Credentials,
                format!(
                    "no Azure token: {}",
                    words.lines().next().unwrap_or_default()
                ),
            )
        })
}

#[derive(Debug)]
struct GuardedTransport(Http);

impl GuardedTransport {
    async fn exchange(&self, request: &Request) -> Result<Vec<u8>> {
        let method = if request.method().is_safe() {
            Method::GET
        } else {
            Method::POST
        };
        let start = self.0.request(method, request.url().clone());
        let mut ours = request.headers().iter().fold(start, |ours, (name, value)| {
            ours.header(name.as_str(), value.as_str())
        });
        if let Body::Bytes(body) = request.body() {
            ours = ours.body(body.clone());
        }
        let reply = self.0.send(ours).await?;
        if reply.status.is_success() {
            return reply
                .json::<serde::de::IgnoredAny>()
                .map(|_| reply.body.clone());
        }
        let kind = if reply.kind() == ErrorKind::Refused {
            ErrorKind::Credentials
        } else {
            reply.kind()
        };
        Err(
            match reply.json::<Value>().unwrap_or_default()["error_description"].as_str() {
                Some(words) => reply.error_saying(
                    kind,
                    &format!(
                        "no Azure token: {}",
                        words.split("Trace ID").next().unwrap_or(words)
                    ),
                ),
                None => Error {
                    kind,
                    ..reply.error()
                },
            },
        )
    }
}

#[async_trait]
impl HttpClient for GuardedTransport {
    async fn execute_request(&self, request: &Request) -> azure_core::Result<AsyncRawResponse> {
        let body = self
            .exchange(request)
            .await
            .map_err(|error| azure_core::Error::new(azure_core::error::ErrorKind::Other, error))?;
        Ok(AsyncRawResponse::from_bytes(
            azure_core::http::StatusCode::Ok,
            Headers::new(),
            body,
        ))
    }
}
