//! The Google Cloud DNS provider.

mod client;
mod sets;
mod steering;
mod zones;

use std::time::Duration;

use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;
use zonewright_core::routing::SteeringSupport;
use zonewright_core::{
    AliasSupport, Capabilities, Change, ChangeGroup, Claim, Name, RecordSet, RecordType,
};
use zonewright_http::{HttpOptions, Method, with_retries};
use zonewright_provider::{
    Drift, Error, ErrorKind, Provider, Receipt, Result, Snapshot, Version, Zone, ZoneDetails,
    ZoneSettings, async_trait,
};

use crate::client::Client;
use crate::sets::Set;

/// How often a zone that changes between its pages is read before the read fails.
const READ_TRIES: usize = 3;

#[derive(Clone, Debug)]
pub enum Credentials {
    /// The text of a key file of type `service_account`.
    ServiceAccountKey(SecretString),
    /// The process's Application Default Credentials: `GOOGLE_APPLICATION_CREDENTIALS`, gcloud's,
    /// or the metadata server's (workload identity). Never for a tenant.
    Ambient,
}

#[derive(Clone, Debug)]
pub struct Config {
    pub credentials: Credentials,
    /// Default: the key's; for ambient credentials `GOOGLE_CLOUD_PROJECT`, or the one that the
    /// process runs in.
    pub project: Option<String>,
    pub endpoint: Option<String>,
    pub http: HttpOptions,
    /// Only zones whose name or number ends in one of these.
    pub zone_ids: Vec<String>,
    /// Only private zones, or only public ones.
    pub private: Option<bool>,
    /// The most changes in one call, up to 1,000.
    pub batch_size: usize,
}

impl Config {
    pub fn new(credentials: Credentials) -> Self {
        Self {
            credentials,
            project: None,
            endpoint: None,
            http: HttpOptions::default(),
            zone_ids: Vec::new(),
            private: None,
            batch_size: 1000,
        }
    }
}

pub struct Google {
    client: Client,
    capabilities: Capabilities,
    zone_ids: Vec<String>,
    private: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SetPage {
    #[serde(default)]
    rrsets: Vec<Set>,
    next_page_token: Option<String>,
}

#[derive(Deserialize)]
struct ChangePage {
    #[serde(default)]
    changes: Vec<Applied>,
}

#[derive(Deserialize)]
struct Applied {
    /// Counts up by one in each zone.
    id: String,
    status: Option<String>,
    #[serde(default)]
    additions: Vec<Set>,
}

impl Applied {
    fn is_done(&self) -> bool {
        self.status.as_deref() == Some("done")
    }

    fn follows(&self, seen: &Version) -> bool {
        seen.0
            .parse::<u64>()
            .ok()
            .and_then(|seen| seen.checked_add(1))
            .is_some_and(|next| self.id.parse() == Ok(next))
    }
}

impl Google {
    pub fn new(config: Config) -> Result<Self> {
        use RecordType::*;
        let capabilities = Capabilities {
            types: vec![
                A, Aaaa, Cname, Alias, Txt, Mx, Srv, Ns, Ptr, Caa, Naptr, Ds, Sshfp, Tlsa, Https,
                Svcb, Dnskey,
            ],
            alias: AliasSupport::Adjusted,
            atomic: true,
            compare_and_swap: true,
            reads_names: true,
            adjusts: true,
            steering: SteeringSupport {
                weights: true,
                regions: true,
                ..SteeringSupport::default()
            },
            star_inside_label: true,
            creates_zones: true,
            max_changes: config.batch_size.clamp(1, 1000),
            // The quota is 100,000 bytes of text, and an escaped byte takes four.
            max_bytes: 25_000,
            probe_every: Some(Duration::from_secs(30)),
            read_every: Duration::from_secs(600),
            deadline: Duration::from_secs(120),
            hosts_public_zones: true,
            assigns_name_servers: true,
            ..Capabilities::basic()
        };
        Ok(Self {
            client: Client::new(&config)?,
            capabilities,
            zone_ids: config.zone_ids,
            private: config.private,
        })
    }

    async fn pages_of_sets(&self, zone: &Zone, query: &[(&str, &str)]) -> Result<Vec<Vec<Set>>> {
        self.client
            .list(&[&zone.id, "rrsets"], query, |page: SetPage| {
                (vec![page.rrsets], page.next_page_token)
            })
            .await
    }

    /// The id of the latest change.
    async fn version(&self, zone: &Zone) -> Result<Version> {
        let query = [
            ("sortBy", "changeSequence"),
            ("sortOrder", "descending"),
            ("maxResults", "1"),
            ("fields", "changes(id)"),
        ];
        let ChangePage { mut changes } = self.client.get(&[&zone.id, "changes"], &query).await?;
        Ok(Version(
            changes.pop().map(|change| change.id).unwrap_or_default(),
        ))
    }
}

/// A custom role may make changes without the right to read them, which records do not depend on.
fn if_permitted<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind == ErrorKind::Credentials => Ok(None),
        outcome => outcome.map(Some),
    }
}

#[async_trait]
impl Provider for Google {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    async fn list_zones(&self) -> Result<Vec<Zone>> {
        self.zones(None).await
    }

    async fn find_zones(&self, apex: &Name) -> Result<Vec<Zone>> {
        self.zones(Some(apex)).await
    }

    async fn read(&self, zone: &Zone) -> Result<Snapshot> {
        for _ in 0..READ_TRIES {
            let version = if_permitted(self.version(zone).await)?;
            let pages = self.pages_of_sets(zone, &[]).await?;
            // Pages are no snapshot, so a change between two of them could hide a set that it did
            // not touch.
            if pages.len() > 1
                && version.is_some()
                && version != Some(with_retries(|| self.version(zone)).await?)
            {
                continue;
            }
            let sets = sets::read_all(&Vec::from_iter(pages.into_iter().flatten()));
            if sets.is_empty() {
                return Err(Error::new(
                    ErrorKind::Unavailable,
                    "Cloud DNS lists the zone without even its SOA",
                ));
            }
            return Ok(Snapshot { sets, version });
        }
        Err(Error::new(
            ErrorKind::Unavailable,
            "Cloud DNS's listing changed while it was being read",
        ))
    }

    async fn read_names(&self, zone: &Zone, names: &[Name]) -> Result<Vec<RecordSet>> {
        let mut sets = Vec::new();
        for name in names.iter().map(Name::fqdn) {
            let query = [("name", name.as_str())];
            let pages = with_retries(|| self.pages_of_sets(zone, &query)).await?;
            sets.extend(sets::read_all(&Vec::from_iter(pages.into_iter().flatten())));
        }
        Ok(sets)
    }

    async fn probe(&self, zone: &Zone, since: &Version) -> Result<Drift> {
        Ok(if self.version(zone).await? == *since {
            Drift::None
        } else {
            Drift::Unknown
        })
    }

    async fn adjust(
        &self,
        zone: &Zone,
        claims: &[(Name, Claim)],
    ) -> Result<Vec<Result<Claim, String>>> {
        Ok(claims
            .iter()
            .map(|(name, claim)| {
                claim
                    .iter()
                    .map(|set| sets::adjust(set, name, zone))
                    .collect()
            })
            .collect())
    }

    async fn apply(
        &self,
        zone: &Zone,
        groups: &[ChangeGroup],
        seen: Option<&Version>,
    ) -> Result<Receipt> {
        let changes = || groups.iter().flat_map(ChangeGroup::in_order);
        let body = json!({
            "deletions": changes().filter_map(Change::before).map(sets::as_stored).collect::<Result<Vec<_>>>()?,
            "additions": changes().filter_map(Change::after).map(Set::new).collect::<Result<Vec<_>>>()?,
        });
        let applied: Applied = self
            .client
            .call(Method::POST, &[&zone.id, "changes"], &[], Some(&body))
            .await?
            .json()?;
        let mut stored = sets::read_all(&applied.additions);
        // Cloud DNS may add a new SOA of its own accord.
        stored.retain(|set| set.rtype != RecordType::Soa);
        Ok(Receipt {
            version: seen
                .filter(|seen| applied.follows(seen))
                .map(|_| Version(applied.id.clone())),
            stored,
            pending: (!applied.is_done()).then_some(applied.id),
        })
    }

    async fn is_in_sync(&self, zone: &Zone, pending: &str) -> Result<bool> {
        let change = self
            .client
            .get::<Applied>(&[&zone.id, "changes", pending], &[("fields", "id,status")])
            .await;
        Ok(if_permitted(change)?.is_none_or(|change| change.is_done()))
    }

    async fn create_zone(
        &self,
        apex: &Name,
        settings: &ZoneSettings,
        creator: &str,
    ) -> Result<Zone> {
        self.create(apex, &settings.networks, creator).await
    }

    async fn describe_zone(&self, zone: &Zone) -> Result<ZoneDetails> {
        self.describe(zone).await
    }

    async fn delete_zone(&self, zone: &Zone) -> Result<()> {
        self.client
            .call(Method::DELETE, &[&zone.id], &[], None)
            .await
            .map(drop)
    }
}
