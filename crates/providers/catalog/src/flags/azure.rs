//! `--provider=azure` and `--provider=azure-private-dns`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use serde_json::Value;
use zonewright_azure::{Azure, Cloud, Config, Credentials, Visibility};
use zonewright_provider::Provider;

use super::{Context, Wiring};

pub(super) const WIRING: Wiring = Wiring { flags: &FLAGS, connect: |context| Box::pin(connect(context)) };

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

async fn connect(context: &Context) -> anyhow::Result<Arc<dyn Provider>> {
    let flags = Flags::read(&context.given)?;
    let text = context.read_file("azure-config-file", &flags.azure_config_file)?;
    let place = format!("--azure-config-file {}", flags.azure_config_file.display());
    let mut config = File::parse(&text).and_then(|file| file.config(flags)).context(place)?;
    if context.name == "azure-private-dns" {
        config.visibility = Visibility::Private;
    }
    Ok(Arc::new(Azure::new(config)?))
}

/// `azure.json`, by lower-case key, since Go reads keys in any case.
struct File(BTreeMap<String, Value>);

impl File {
    /// Older releases of ExternalDNS took YAML too. Only JSON's message is passed on: YAML's quotes the text.
    fn parse(text: &str) -> anyhow::Result<Self> {
        let parsed = serde_json::from_str(text).or_else(|error| serde_saphyr::from_str(text).map_err(|_| error));
        let Value::Object(members) = parsed.context("it is not plain JSON")? else {
            bail!("it must hold a JSON object")
        };
        Ok(Self(members.into_iter().map(|(key, value)| (key.to_lowercase(), value)).collect()))
    }

    fn text(&self, key: &str) -> Option<String> {
        self.0.get(&key.to_lowercase())?.as_str().map(str::trim).filter(|text| !text.is_empty()).map(String::from)
    }

    fn required(&self, key: &str) -> anyhow::Result<String> {
        self.text(key).with_context(|| format!("{key} is missing; add it"))
    }

    fn is_on(&self, key: &str) -> bool {
        self.0.get(&key.to_lowercase()).is_some_and(|value| *value == true || *value == "true")
    }

    fn config(&self, flags: Flags) -> anyhow::Result<Config> {
        let subscription = flags.azure_subscription_id.map_or_else(|| self.required("subscriptionId"), Ok)?;
        let group = flags.azure_resource_group.map_or_else(|| self.required("resourceGroup"), Ok)?;
        let credentials = self.credentials(flags.azure_user_assigned_identity_client_id)?;
        Ok(Config { cloud: self.cloud()?, ..Config::new(credentials, &subscription, &group) })
    }

    fn cloud(&self) -> anyhow::Result<Cloud> {
        let name = self.text("cloud").unwrap_or_default();
        if !name.eq_ignore_ascii_case("AzureStackCloud") {
            let known = "AzurePublicCloud, AzureUSGovernmentCloud, AzureChinaCloud or AzureStackCloud";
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
        let real = |key| self.text(key).filter(|text| !text.eq_ignore_ascii_case("msi"));
        Ok(match (real("aadClientId"), real("aadClientSecret")) {
            (Some(client_id), Some(secret)) => {
                Credentials::ClientSecret { tenant_id: self.required("tenantId")?, client_id, secret: secret.into() }
            }
            (client_id, _) if self.is_on("useWorkloadIdentityExtension") => {
                Credentials::WorkloadIdentity { tenant_id: self.text("tenantId"), client_id }
            }
            _ if self.is_on("useManagedIdentityExtension") => {
                Credentials::ManagedIdentity { client_id: assigned.or_else(|| self.text("userAssignedIdentityID")) }
            }
            _ => bail!(
                "it has no credentials; give aadClientId and aadClientSecret, useWorkloadIdentityExtension or \
                 useManagedIdentityExtension"
            ),
        })
    }
}
