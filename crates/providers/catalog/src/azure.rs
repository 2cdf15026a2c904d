//! Azure DNS: `azure` in a DNSProvider, `--provider=azure` and `--provider=azure-private-dns`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use serde_json::Value;
use serde_json::json;
use zonewright_api::provider::{self as api, AzureVisibility};
use zonewright_azure::{Azure, Cloud, Config, Credentials, Visibility};
use zonewright_core::Outcome;
use zonewright_provider::Provider;

use crate::flags::Translation;
use crate::flags::translation::AMBIENT;
use crate::flags::{Context, Wiring, ZoneIdFilter};
use crate::spec::{Access, Connection, invalid};

pub(crate) fn from_spec(spec: &api::Azure, access: &Access<'_>) -> Result<Connection, Outcome> {
    let credentials = match (
        &spec.client_secret_ref,
        spec.tenant_id.clone(),
        spec.client_id.clone(),
    ) {
        (Some(secret), Some(tenant_id), Some(client_id)) => Credentials::ClientSecret {
            tenant_id,
            client_id,
            secret: access.secret(secret)?,
        },
        (Some(_), ..) => return Err(invalid("clientSecretRef needs tenantID and clientID")),
        (None, tenant, client) => access
            .ambient(spec.ambient)
            .map(|()| Credentials::ambient(tenant, client))?,
    };
    let named = Cloud::named(spec.cloud.as_deref().unwrap_or_default())
        .ok_or_else(|| invalid("the cloud is not known"))?;
    let mut config = Config {
        visibility: match spec.visibility {
            None | Some(AzureVisibility::Public) => Visibility::Public,
            Some(AzureVisibility::Private) => Visibility::Private,
            Some(AzureVisibility::Both) => Visibility::Both,
        },
        cloud: Cloud {
            endpoint: spec.url.clone().unwrap_or(named.endpoint),
            authority_host: spec.authority_url.clone().unwrap_or(named.authority_host),
            audience: spec.audience.clone().unwrap_or(named.audience),
        },
        ..Config::new(credentials, &spec.subscription_id, &spec.resource_group)
    };
    config.http.tls.ca = spec
        .ca_secret_ref
        .as_ref()
        .map(|ca| access.text(ca))
        .transpose()?;
    config.http.egress = access.egress();
    Azure::new(config).map(Connection::new).map_err(invalid)
}

pub(crate) const EXTERNAL_DNS: Option<Wiring> = Some(Wiring {
    zone_id_filter: ZoneIdFilter::Suffix {
        optional_prefix: "",
    },
    ..Wiring::new(&FLAGS, |context| Box::pin(from_flags(context)), translate)
});

zonewright_flags::group! {
    const FLAGS = "Azure DNS" for ["azure", "azure-dns", "azure-private-dns"];
    struct Flags {
        azure_config_file: PathBuf = "/etc/kubernetes/azure.json" => "The cloud, subscription, resource group and \
            credentials. It is waited for, and read again when it changes.";
        azure_subscription_id: Option<String> => "In place of the file's subscriptionId.";
        azure_resource_group: Option<String> => "In place of the file's resourceGroup.";
        azure_user_assigned_identity_client_id: Option<String> => "In place of the file's userAssignedIdentityID.";
    }
    needless {
        azure_zones_cache_duration: Duration = "0s" => "Zones are listed once per --interval, never for a change.";
        azure_maxretries_count: i32 = "3" => "A failed call is tried again, with backoff, until it works.";
        zone_name_filter: Vec<String> => "The zone that holds a --domain-filter is always found.";
    }
}

async fn from_flags(context: &Context) -> anyhow::Result<Arc<dyn Provider>> {
    let flags = Flags::read(&context.given)?;
    let text = context.read_file("azure-config-file", &flags.azure_config_file)?;
    let source = format!("--azure-config-file {}", flags.azure_config_file.display());
    let mut config = ConfigFile::parse(&text)
        .and_then(|file| file.config(flags))
        .context(source)?;
    if context.name == "azure-private-dns" {
        config.visibility = Visibility::Private;
    }
    Ok(Arc::new(Azure::new(config)?))
}

/// `azure.json`, by lower-case key, since Go reads keys in any case.
struct ConfigFile(BTreeMap<String, Value>);

impl ConfigFile {
    /// Older releases of ExternalDNS took YAML too. Only JSON's message is passed on: YAML's quotes
    /// the text.
    fn parse(text: &str) -> anyhow::Result<Self> {
        let parsed = serde_json::from_str(text)
            .or_else(|error| serde_saphyr::from_str(text).map_err(|_| error));
        let Value::Object(members) = parsed.context("it is not plain JSON")? else {
            bail!("it must hold a JSON object")
        };
        Ok(Self(
            members
                .into_iter()
                .map(|(key, value)| (key.to_lowercase(), value))
                .collect(),
        ))
    }

    fn text(&self, key: &str) -> Option<String> {
        self.0
            .get(&key.to_lowercase())?
            .as_str()
            .map(str::trim)
            .filter(|text| !text.is_empty())
            .map(String::from)
    }

    fn required(&self, key: &str) -> anyhow::Result<String> {
        self.text(key)
            .with_context(|| format!("{key} is missing; add it"))
    }

    fn is_on(&self, key: &str) -> bool {
        self.0
            .get(&key.to_lowercase())
            .is_some_and(|value| *value == true || *value == "true")
    }

    fn config(&self, flags: Flags) -> anyhow::Result<Config> {
        let subscription = flags
            .azure_subscription_id
            .map_or_else(|| self.required("subscriptionId"), Ok)?;
        let group = flags
            .azure_resource_group
            .map_or_else(|| self.required("resourceGroup"), Ok)?;
        let credentials = self.credentials(flags.azure_user_assigned_identity_client_id)?;
        Ok(Config {
            cloud: self.cloud()?,
            ..Config::new(credentials, &subscription, &group)
        })
    }

    fn cloud(&self) -> anyhow::Result<Cloud> {
        let name = self.text("cloud").unwrap_or_default();
        if !name.eq_ignore_ascii_case("AzureStackCloud") {
            let known =
                "AzurePublicCloud, AzureUSGovernmentCloud, AzureChinaCloud or AzureStackCloud";
            return Cloud::named(&name).with_context(|| format!("cloud must be {known}"));
        }
        Ok(Cloud {
            endpoint: self.required("resourceManagerEndpoint")?,
            authority_host: self.required("activeDirectoryAuthorityHost")?,
            audience: self.required("resourceManagerAudience")?,
        })
    }

    fn credentials(&self, assigned: Option<String>) -> anyhow::Result<Credentials> {
        // AKS writes `msi` in both places when a node has a managed identity.
        let real = |key| {
            self.text(key)
                .filter(|text| !text.eq_ignore_ascii_case("msi"))
        };
        Ok(match (real("aadClientId"), real("aadClientSecret")) {
            (Some(client_id), Some(secret)) => Credentials::ClientSecret {
                tenant_id: self.required("tenantId")?,
                client_id,
                secret: secret.into(),
            },
            (client_id, _) if self.is_on("useWorkloadIdentityExtension") => {
                Credentials::WorkloadIdentity {
                    tenant_id: self.text("tenantId"),
                    client_id,
                }
            }
            _ if self.is_on("useManagedIdentityExtension") => Credentials::ManagedIdentity {
                client_id: assigned.or_else(|| self.text("userAssignedIdentityID")),
            },
            _ => bail!(
                "it has no credentials; give aadClientId and aadClientSecret, \
                 useWorkloadIdentityExtension or useManagedIdentityExtension"
            ),
        })
    }
}

fn translate(context: &Context) -> anyhow::Result<Translation> {
    let flags = Flags::read(&context.given)?;
    let path = &flags.azure_config_file;
    let text = context
        .file(path)
        .with_context(|| format!("cannot read --azure-config-file {}", path.display()))?;
    let file = ConfigFile::parse(&text)?;
    let config = file.config(flags)?;
    let mut out = Translation::default();
    let (tenant, client, secret) = match config.credentials {
        Credentials::ClientSecret {
            tenant_id,
            client_id,
            secret,
        } => (
            Some(tenant_id),
            Some(client_id),
            Some(out.secret("client-secret", "aadClientSecret", Some(secret))),
        ),
        Credentials::WorkloadIdentity {
            tenant_id,
            client_id,
        } => (tenant_id, client_id, None),
        Credentials::ManagedIdentity { client_id } => (None, client_id, None),
    };
    out.note_if(secret.is_none(), AMBIENT);
    let is_stack = file
        .text("cloud")
        .is_some_and(|cloud| cloud.eq_ignore_ascii_case("AzureStackCloud"));
    out.spec = json!({"azure": {
     "subscriptionID": config.subscription_id,
     "resourceGroup": config.resource_group,
     "visibility": (context.name == "azure-private-dns").then_some("Private"),
     "tenantID": tenant,
     "clientID": client,
     "ambient": secret.is_none().then_some(true),
     "clientSecretRef": secret,
     "cloud": file.text("cloud").filter(|_| !is_stack),
     "url": is_stack.then_some(config.cloud.endpoint),
     "authorityURL": is_stack.then_some(config.cloud.authority_host),
     "audience": is_stack.then_some(config.cloud.audience),
    }});
    Ok(out)
}
