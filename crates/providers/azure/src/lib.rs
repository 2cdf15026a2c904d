//! The Azure DNS and Azure Private DNS provider.

mod client;
mod identity;
mod pace;
mod reads;
mod sets;
mod writes;
mod zones;

use std::time::Duration;

pub use identity::Credentials;
use zonewright_core::RecordSet;
use zonewright_core::{Capabilities, ChangeGroup, Claim, Name, RecordType};
use zonewright_http::HttpOptions;
use zonewright_provider::{
    Provider, Receipt, Result, Snapshot, Version, Zone, ZoneDetails, ZoneSettings, async_trait,
};

use crate::client::Client;
use crate::reads::KnownSets;

/// One of Azure's separate clouds.
#[derive(Clone, Debug)]
pub struct Cloud {
    /// Resource Manager's URL.
    pub endpoint: String,
    /// Microsoft Entra's URL, which must be HTTPS.
    pub authority_host: String,
    /// Whom tokens are for.
    pub audience: String,
}

impl Cloud {
    /// By the names of Azure's tools, in any case. No name means the public cloud.
    pub fn named(name: &str) -> Option<Self> {
        let (endpoint, authority) = match name.to_ascii_lowercase().trim_end_matches("cloud") {
            "" | "azure" | "azurepublic" => return Some(Self::default()),
            "azureusgovernment" => ("management.usgovcloudapi.net", "login.microsoftonline.us"),
            "azurechina" => ("management.chinacloudapi.cn", "login.chinacloudapi.cn"),
            _ => return None,
        };
        Some(Self::at(endpoint, authority))
    }

    fn at(endpoint: &str, authority: &str) -> Self {
        let endpoint = format!("https://{endpoint}");
        Self {
            audience: endpoint.clone(),
            endpoint,
            authority_host: format!("https://{authority}"),
        }
    }
}

impl Default for Cloud {
    fn default() -> Self {
        Self::at("management.azure.com", "login.microsoftonline.com")
    }
}

/// Public and private zones are separate services, with separate roles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    Public,
    Private,
    Both,
}

impl Visibility {
    /// The values of [`Zone::private`] that it covers.
    fn privacies(self) -> &'static [bool] {
        match self {
            Self::Public => &[false],
            Self::Private => &[true],
            Self::Both => &[false, true],
        }
    }
}

#[derive(Clone, Debug)]
pub struct Config {
    pub credentials: Credentials,
    pub subscription_id: String,
    pub resource_group: String,
    pub visibility: Visibility,
    pub cloud: Cloud,
    pub http: HttpOptions,
}

impl Config {
    pub fn new(credentials: Credentials, subscription_id: &str, resource_group: &str) -> Self {
        Self {
            credentials,
            subscription_id: subscription_id.into(),
            resource_group: resource_group.into(),
            visibility: Visibility::Public,
            cloud: Cloud::default(),
            http: HttpOptions::default(),
        }
    }
}

pub struct Azure {
    client: Client,
    capabilities: Capabilities,
    visibility: Visibility,
    known_sets: KnownSets,
    pace: pace::Pace,
}

impl Azure {
    pub fn new(config: Config) -> Result<Self> {
        use RecordType::*;
        let mut types = vec![A, Aaaa, Cname, Txt, Mx, Srv, Ptr];
        if config.visibility != Visibility::Private {
            types.extend([Ns, Caa]);
        }
        let capabilities = Capabilities {
            types,
            compare_and_swap: true,
            reads_names: true,
            adjusts: true,
            calls_per_minute: pace::Operation::Create
                .per_minute(config.visibility != Visibility::Public),
            creates_zones: true,
            read_every: Duration::from_secs(120),
            // A private zone of 25,000 sets has 250 pages, of which we take 60 a minute.
            deadline: Duration::from_secs(600),
            hosts_public_zones: true,
            assigns_name_servers: true,
            ..Capabilities::basic()
        };
        Ok(Self {
            client: Client::new(&config)?,
            capabilities,
            visibility: config.visibility,
            known_sets: KnownSets::default(),
            pace: pace::Pace::new(config.http.rate_limiter.is_some()),
        })
    }
}

#[async_trait]
impl Provider for Azure {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    async fn list_zones(&self) -> Result<Vec<Zone>> {
        self.zones().await
    }

    async fn read(&self, zone: &Zone) -> Result<Snapshot> {
        Ok(Snapshot {
            sets: self.sets(zone).await?,
            version: None,
        })
    }

    async fn read_names(&self, zone: &Zone, names: &[Name]) -> Result<Vec<RecordSet>> {
        self.sets_at(zone, names).await
    }

    async fn adjust(
        &self,
        zone: &Zone,
        claims: &[(Name, Claim)],
    ) -> Result<Vec<Result<Claim, String>>> {
        Ok(claims
            .iter()
            .map(|(_, claim)| claim.iter().map(|set| sets::adjust(set, zone)).collect())
            .collect())
    }

    async fn apply(
        &self,
        zone: &Zone,
        groups: &[ChangeGroup],
        _seen: Option<&Version>,
    ) -> Result<Receipt> {
        let mut receipt = Receipt::default();
        for group in groups {
            receipt.stored.extend(self.write_group(zone, group).await?);
        }
        Ok(receipt)
    }

    async fn create_zone(
        &self,
        apex: &Name,
        settings: &ZoneSettings,
        creator: &str,
    ) -> Result<Zone> {
        self.create(apex, &settings.networks, creator).await
    }

    /// Finishes a creation that stopped before its links were made.
    async fn configure_zone(&self, zone: &Zone, settings: &ZoneSettings) -> Result<()> {
        self.link(zone, &settings.networks).await?;
        settings.refuse_all_but_networks()
    }

    async fn describe_zone(&self, zone: &Zone) -> Result<ZoneDetails> {
        self.describe(zone).await
    }

    async fn delete_zone(&self, zone: &Zone) -> Result<()> {
        self.delete(zone).await
    }
}
