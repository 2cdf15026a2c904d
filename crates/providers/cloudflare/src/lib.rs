//! The Cloudflare provider, and a client for the rest of Cloudflare's API.

mod batch;
mod client;
mod record;
mod settings;
mod tunnel;
mod zones;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

pub use client::{Client, Credentials, Failure};
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::json;
pub use tunnel::{IngressRule, Tunnel, TunnelConfig, Tunnels};
use zonewright_core::{
    AliasSupport, Capabilities, ChangeGroup, Claim, Name, RecordSet, RecordType,
};
use zonewright_http::{HttpOptions, Method};
use zonewright_provider::{
    Error, ErrorKind, Provider, Receipt, Result, Snapshot, Version, Zone, ZoneDetails,
    ZoneSettings, async_trait,
};

use crate::batch::{Batch, Written};

pub const PROXIED: &str = zonewright_core::Properties::PROXIED;
pub const COMMENT: &str = "external-dns.kubernetes.io/cloudflare-record-comment";
/// A comma-separated list of `name:value`.
pub const TAGS: &str = "external-dns.kubernetes.io/cloudflare-tags";

/// Each name costs a call, and so do 5,000 records of a whole zone.
const MOST_SINGLE_READS: usize = 4;

#[derive(Clone, Debug)]
pub struct Config {
    pub credentials: Credentials,
    pub endpoint: Option<String>,
    pub http: HttpOptions,
    /// Limits the zones to one account's, and is where new ones are created.
    pub account_id: Option<String>,
    /// What `list_zones` gives, if not every zone.
    pub zone_ids: Vec<String>,
    pub defaults: Defaults,
    /// The most changes in one call. Free zones take 200, others 3,500.
    pub batch_size: usize,
    pub records_per_page: usize,
}

/// For sets that do not say otherwise.
#[derive(Clone, Debug, Default)]
pub struct Defaults {
    pub proxied: bool,
    pub comment: Option<String>,
}

impl Config {
    pub fn new(credentials: Credentials) -> Self {
        Self {
            credentials,
            zone_ids: Vec::new(),
            endpoint: None,
            http: HttpOptions::default(),
            account_id: None,
            defaults: Defaults::default(),
            batch_size: 200,
            records_per_page: 5000,
        }
    }
}

pub struct Cloudflare {
    client: Client,
    capabilities: Capabilities,
    account_id: Option<String>,
    zone_ids: Vec<String>,
    defaults: Defaults,
    records_per_page: usize,
    /// By zone id.
    plans: Mutex<HashMap<String, zones::Plan>>,
    /// The hosts that NS records point at, by zone id. Their addresses are glue.
    name_servers: Mutex<HashMap<String, HashSet<Name>>>,
}

impl Cloudflare {
    pub fn new(config: Config) -> Result<Self> {
        use RecordType::*;
        let capabilities = Capabilities {
            types: vec![
                A, Aaaa, Cname, Txt, Mx, Srv, Ns, Ptr, Caa, Naptr, Ds, Sshfp, Tlsa, Https, Svcb,
                Dnskey,
            ],
            alias: AliasSupport::Adjusted,
            flattens_apex_cname: true,
            atomic: true,
            reads_names: true,
            adjusts: true,
            star_inside_label: true,
            creates_zones: true,
            default_ttl: settings::AUTOMATIC_TTL,
            max_changes: config.batch_size.clamp(1, 3500),
            calls_per_minute: 180,
            read_every: Duration::from_secs(120),
            deadline: Duration::from_secs(120),
            hosts_public_zones: true,
            ..Capabilities::basic()
        };
        Ok(Self {
            client: Client::new(&config.credentials, config.endpoint.as_deref(), config.http)?,
            capabilities,
            account_id: config.account_id,
            zone_ids: config.zone_ids,
            defaults: config.defaults,
            records_per_page: config.records_per_page.clamp(5, 5000),
            plans: Mutex::default(),
            name_servers: Mutex::default(),
        })
    }

    /// For other calls on the same account, within the same rate limit.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// `None` without an account id.
    pub fn tunnels(&self) -> Option<Tunnels> {
        Some(Tunnels {
            client: self.client.clone(),
            account: self.account_id.clone()?,
        })
    }

    async fn sets(&self, zone: &Zone, name: Option<&Name>) -> Result<Vec<RecordSet>> {
        let query = Vec::from_iter(name.map(|name| ("name.exact", name.as_str())));
        Ok(record::into_sets(
            self.client
                .list(
                    &["zones", &zone.id, "dns_records"],
                    &query,
                    self.records_per_page,
                )
                .await?,
        ))
    }
}

#[async_trait]
impl Provider for Cloudflare {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    async fn list_zones(&self) -> Result<Vec<Zone>> {
        if self.zone_ids.is_empty() {
            self.zones(None).await
        } else {
            self.zones_by_id().await
        }
    }

    async fn find_zones(&self, apex: &Name) -> Result<Vec<Zone>> {
        self.zones(Some(apex)).await
    }

    async fn read(&self, zone: &Zone) -> Result<Snapshot> {
        let mut sets = self.sets(zone, None).await?;
        let note = zones::creator_note(&zone.apex);
        sets.retain(|set| set.name != note);
        let delegations = sets
            .iter()
            .filter(|set| set.rtype == zonewright_core::RecordType::Ns);
        let hosts = delegations
            .flat_map(|set| set.values.iter())
            .filter_map(|value| value.target().cloned());
        self.name_servers
            .lock()
            .entry(zone.id.clone())
            .or_default()
            .extend(hosts);
        Ok(Snapshot {
            sets,
            version: None,
        })
    }

    async fn read_names(&self, zone: &Zone, names: &[Name]) -> Result<Vec<RecordSet>> {
        let mut sets = Vec::new();
        if names.len() > MOST_SINGLE_READS {
            sets = self.sets(zone, None).await?;
        } else {
            for name in names {
                sets.extend(self.sets(zone, Some(name)).await?);
            }
        }
        sets.retain(|set| names.contains(&set.name));
        Ok(sets)
    }

    async fn adjust(
        &self,
        zone: &Zone,
        claims: &[(Name, Claim)],
    ) -> Result<Vec<Result<Claim, String>>> {
        let plan = self.plan(zone).await?;
        let mut name_servers = self.name_servers.lock();
        let name_servers = name_servers.entry(zone.id.clone()).or_default();
        let wanted = claims.iter().flat_map(|(_, claim)| claim.iter());
        let hosts = wanted
            .filter(|set| set.rtype == zonewright_core::RecordType::Ns)
            .flat_map(|set| set.values.iter());
        name_servers.extend(hosts.filter_map(|value| value.target().cloned()));
        let adjust = |(name, claim): &(Name, Claim)| {
            // A proxied name is answered with Cloudflare's addresses, which breaks DKIM, ACME and
            // glue.
            let serves_http =
                !name_servers.contains(name) && !name.labels().any(|label| label.starts_with('_'));
            let defaults = Defaults {
                proxied: self.defaults.proxied && serves_http,
                ..self.defaults.clone()
            };
            claim
                .iter()
                .map(|set| settings::adjust(set, name, &zone.apex, plan, &defaults))
                .collect()
        };
        Ok(claims.iter().map(adjust).collect())
    }

    async fn apply(
        &self,
        zone: &Zone,
        groups: &[ChangeGroup],
        _seen: Option<&Version>,
    ) -> Result<Receipt> {
        let changes = || groups.iter().flat_map(ChangeGroup::in_order);
        // Cloudflare would put the zone's name after it.
        if let Some(name) = changes()
            .map(|change| &change.set().name)
            .find(|name| !name.is_within(&zone.apex))
        {
            return Err(Error::new(
                ErrorKind::Refused,
                format!("{name} is not in the zone {}", zone.apex),
            ));
        }
        let plan = self.plan(zone).await?;
        let batch = Batch::new(changes(), plan)?;
        if batch.operations() > plan.most_operations() {
            let message = format!(
                "the zone's plan allows changes to {} records at once",
                plan.most_operations()
            );
            return Err(Error::new(ErrorKind::Refused, message));
        }
        let path = ["zones", &zone.id, "dns_records", "batch"];
        let written: Written = self
            .client
            .call(Method::POST, &path, Some(&json!(batch)))
            .await?;
        Ok(Receipt {
            stored: written.into_sets(),
            ..Receipt::default()
        })
    }

    async fn create_zone(
        &self,
        apex: &Name,
        settings: &ZoneSettings,
        creator: &str,
    ) -> Result<Zone> {
        if !settings.networks.is_empty() {
            return Err(Error::unsupported("private zones"));
        }
        self.create(apex, creator).await
    }

    async fn describe_zone(&self, zone: &Zone) -> Result<ZoneDetails> {
        self.describe(zone).await
    }

    async fn delete_zone(&self, zone: &Zone) -> Result<()> {
        self.client
            .call::<IgnoredAny>(Method::DELETE, &["zones", &zone.id], None)
            .await?;
        Ok(())
    }
}
