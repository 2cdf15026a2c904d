//! The Amazon Route 53 provider.

mod client;
mod profiles;
mod routing;
mod session;
mod sets;
mod spelling;
mod steering;
mod targets;
mod wire;
mod zones;

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use zonewright_core::routing::SteeringSupport;
use zonewright_core::{
    AliasSupport, Capabilities, Change, ChangeGroup, Claim, Name, RecordSet, RecordType, WantedSet,
};
use zonewright_http::{HttpOptions, ListingLimit, Method, RateLimiter, with_retries};
use zonewright_provider::{
    Error, ErrorKind, Provider, Receipt, Result, Snapshot, Version, Zone, ZoneDetails,
    ZoneSettings, async_trait,
};

use crate::client::Client;
pub use crate::profiles::Profiles;
use crate::wire::{Changed, SetPage, bare_id};

#[derive(Clone, Debug)]
pub enum Credentials {
    Keys {
        access_key_id: String,
        secret_access_key: SecretString,
        session_token: Option<SecretString>,
    },
    /// The process's own, by AWS's chain: variables, profiles, IRSA, Pod Identity, the instance's
    /// role. `AWS_REGION` and `AWS_ENDPOINT_URL` apply too. Never for a tenant.
    Ambient { profile: Option<String> },
}

/// A role to assume with the credentials.
#[derive(Clone, Debug)]
pub struct Role {
    pub arn: String,
    pub external_id: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Aliases {
    /// Keep a CNAME to an AWS host name, where it would become an alias.
    pub prefer_cname: bool,
    /// For aliases that do not say.
    pub evaluate_target_health: bool,
}

/// What one call may hold. Larger numbers than Route 53's own count as those.
#[derive(Clone, Copy, Debug)]
pub struct BatchLimits {
    pub changes: usize,
    pub values: usize,
    pub characters: usize,
}

#[derive(Clone, Debug)]
pub struct Config {
    pub credentials: Credentials,
    pub role: Option<Role>,
    /// Chooses the partition (China, GovCloud), and the STS endpoint.
    pub region: Option<String>,
    pub endpoint: Option<String>,
    pub sts_endpoint: Option<String>,
    pub http: HttpOptions,
    /// Only private zones, or only public ones.
    pub private: Option<bool>,
    /// Only zones with all these tags, each `key` or `key=value`.
    pub zone_tags: Vec<String>,
    pub aliases: Aliases,
    pub batch: BatchLimits,
}

impl Config {
    /// What clients that share rate limits have in common.
    fn account(&self) -> impl Hash + use<'_> {
        let (secret, profile) = match &self.credentials {
            Credentials::Keys {
                secret_access_key, ..
            } => (Some(secret_access_key.expose_secret()), None),
            Credentials::Ambient { profile } => (None, profile.as_ref()),
        };
        (
            "route53",
            &self.endpoint,
            &self.sts_endpoint,
            secret,
            profile,
            self.role.as_ref().map(|role| &role.arn),
        )
    }

    pub fn new(credentials: Credentials) -> Self {
        Self {
            credentials,
            role: None,
            region: None,
            endpoint: None,
            sts_endpoint: None,
            http: HttpOptions::default(),
            private: None,
            zone_tags: Vec::new(),
            aliases: Aliases {
                prefer_cname: false,
                evaluate_target_health: true,
            },
            batch: BatchLimits {
                changes: 1000,
                values: 1000,
                characters: 32_000,
            },
        }
    }
}

pub struct Route53 {
    client: Client,
    capabilities: Capabilities,
    private: Option<bool>,
    zone_tags: Vec<String>,
    aliases: Aliases,
    /// Route 53 limits changes as well as calls.
    change_limiter: Arc<RateLimiter>,
    may_follow_changes: AtomicBool,
}

impl Route53 {
    pub fn new(config: Config) -> Result<Self> {
        use RecordType::*;
        let BatchLimits {
            changes,
            values,
            characters,
        } = config.batch;
        let capabilities = Capabilities {
            types: vec![
                A, Aaaa, Cname, Txt, Mx, Srv, Ns, Ptr, Caa, Naptr, Ds, Sshfp, Tlsa, Https, Svcb,
            ],
            alias: AliasSupport::Adjusted,
            atomic: true,
            compare_and_swap: true,
            reads_names: true,
            adjusts: true,
            set_identifiers: true,
            steering: SteeringSupport {
                weights: true,
                countries: true,
                ..SteeringSupport::default()
            },
            star_inside_label: true,
            creates_zones: true,
            max_changes: changes.clamp(1, 1000),
            // An escaped byte takes four characters, and each value is counted as at least the
            // overhead.
            max_bytes: (characters.min(32_000) / 4)
                .min(values.min(1000) * Capabilities::CHANGE_OVERHEAD),
            calls_per_minute: 300,
            read_every: Duration::from_secs(120),
            deadline: Duration::from_secs(180),
            hosts_public_zones: true,
            assigns_name_servers: true,
            ..Capabilities::basic()
        };

        let change_limiter = RateLimiter::new(100, Duration::from_secs(1), 1500)
            .shared_by(("changes", config.account()));
        Ok(Self {
            private: config.private,
            zone_tags: config.zone_tags.clone(),
            aliases: config.aliases,
            client: Client::new(config)?,
            capabilities,
            change_limiter,
            may_follow_changes: true.into(),
        })
    }

    /// The sets of the whole zone, or of one name.
    async fn sets(&self, zone: &Zone, only: Option<&Name>) -> Result<Vec<RecordSet>> {
        let path = ["hostedzone", &zone.id, "rrset"];
        // A listing is in the order of the escaped names.
        let mut start = [
            only.map(|name| spelling::write_name(name).replace('*', "\\052")),
            None,
            None,
        ];
        let listing = ListingLimit::default();
        let mut found = BTreeMap::new();
        loop {
            let position = ["name", "type", "identifier"].into_iter().zip(&start);
            let mut query = vec![("maxitems", if only.is_some() { "20" } else { "300" })];
            query.extend(position.filter_map(|(key, value)| Some((key, value.as_deref()?))));
            let fetch = || self.client.page::<SetPage>(&path, &query, &listing);
            let page = if found.is_empty() {
                fetch().await?
            } else {
                with_retries(fetch).await?
            };
            if page
                .resource_record_sets
                .all
                .iter()
                .any(|stored| stored.name.is_none() || stored.r#type.is_none())
            {
                return Err(Error::new(
                    ErrorKind::Unavailable,
                    "Route 53 lists a record set without a name or a type",
                ));
            }
            let sets = page
                .resource_record_sets
                .all
                .iter()
                .map(|stored| sets::from_wire(stored, zone));
            let is_wanted = |name: &Name| only.is_none_or(|only| only == name);
            found.extend(
                sets.filter(|set| is_wanted(&set.name))
                    .map(|set| ((set.name.clone(), set.key()), set)),
            );
            let next = [
                page.next_record_name,
                page.next_record_type,
                page.next_record_identifier,
            ];
            match &next[0] {
                _ if !page.is_truncated => break,
                Some(name) if !is_wanted(&spelling::read_name(name)) => break,
                Some(_) if next != start => start = next,
                _ => return Err(broken_listing()),
            }
        }
        steering::fold(found.into_values().collect(), zone)
    }

    async fn adjust_set(
        &self,
        zone: &Zone,
        name: &Name,
        set: &WantedSet,
    ) -> Result<Result<Vec<WantedSet>, String>> {
        let Some((target, types)) = sets::wanted_alias(name, set, zone, self.aliases) else {
            return Ok(sets::adjust(set, None, zone, self.aliases));
        };
        let mut types = types.to_vec();
        // An alias within the zone is refused unless its target has that type.
        if types.len() > 1 && target.is_within(&zone.apex) {
            let stored = self.sets(zone, Some(target)).await?;
            if stored.iter().any(|set| set.rtype.is_address()) {
                types.retain(|rtype| stored.iter().any(|set| set.rtype == *rtype));
            }
        }
        Ok(sets::adjust(
            set,
            Some((target, &types)),
            zone,
            self.aliases,
        ))
    }
}

fn broken_listing() -> Error {
    Error::new(
        ErrorKind::Unavailable,
        "Route 53 cut a listing short without saying where it goes on",
    )
}

#[async_trait]
impl Provider for Route53 {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    async fn list_zones(&self) -> Result<Vec<Zone>> {
        self.zones().await
    }

    async fn read(&self, zone: &Zone) -> Result<Snapshot> {
        Ok(Snapshot {
            sets: self.sets(zone, None).await?,
            version: None,
        })
    }

    async fn read_names(&self, zone: &Zone, names: &[Name]) -> Result<Vec<RecordSet>> {
        let mut sets = Vec::new();
        for name in names {
            sets.extend(with_retries(|| self.sets(zone, Some(name))).await?);
        }
        Ok(sets)
    }

    async fn adjust(
        &self,
        zone: &Zone,
        claims: &[(Name, Claim)],
    ) -> Result<Vec<Result<Claim, String>>> {
        let mut results = Vec::with_capacity(claims.len());
        for (name, claim) in claims {
            let mut adjusted = Vec::new();
            for set in claim.iter() {
                adjusted.push(self.adjust_set(zone, name, set).await?);
            }
            results.push(
                adjusted
                    .into_iter()
                    .collect::<Result<Vec<_>, _>>()
                    .map(|sets| sets.concat().into()),
            );
        }
        Ok(results)
    }

    /// An update is an exact delete and a create, which fails if somebody else came between; UPSERT
    /// would not.
    async fn apply(
        &self,
        zone: &Zone,
        groups: &[ChangeGroup],
        _seen: Option<&Version>,
    ) -> Result<Receipt> {
        let changes = || groups.iter().flat_map(ChangeGroup::in_order);
        let mut steps = Vec::new();
        let mut stored = Vec::new();
        let mut step = |action, set: &str| {
            steps.push(format!("<Change><Action>{action}</Action>{set}</Change>"))
        };
        for old in changes().filter_map(Change::before) {
            for part in steering::as_stored(old, zone)? {
                step("DELETE", &part);
            }
        }
        let mut created: Vec<_> = changes().filter_map(Change::after).collect();
        // An alias may point at a set of the same batch.
        created.sort_by_key(|set| {
            set.properties
                .get(zonewright_core::Properties::ALIAS)
                .is_some()
        });
        for new in created {
            let written = steering::to_wire(new, zone)?;
            for part in &written {
                step("CREATE", &wire::element("ResourceRecordSet", part)?);
            }
            let as_read = steering::fold(
                written
                    .iter()
                    .map(|part| sets::from_wire(part, zone))
                    .collect(),
                zone,
            )?;
            stored.extend(as_read.into_iter().filter(|stored| stored != new));
        }
        self.change_limiter
            .take(u32::try_from(steps.len()).unwrap_or(u32::MAX))
            .await;
        let request = format!(
            "<ChangeResourceRecordSetsRequest><ChangeBatch><Changes>{}</Changes></ChangeBatch></\
             ChangeResourceRecordSetsRequest>",
            steps.concat()
        );
        let Changed { change_info } = self
            .client
            .post(&["hostedzone", &zone.id, "rrset"], &request)
            .await?;
        let is_pending =
            change_info.status != "INSYNC" && self.may_follow_changes.load(Ordering::Relaxed);
        let pending = is_pending.then(|| bare_id(&change_info.id).into());
        Ok(Receipt {
            version: None,
            stored,
            pending,
        })
    }

    /// The policy that ExternalDNS documents lacks `GetChange`. Without it, accepted is all that
    /// can be known.
    async fn is_in_sync(&self, _zone: &Zone, pending: &str) -> Result<bool> {
        match self
            .client
            .call(Method::GET, &["change", pending], &[], None)
            .await
        {
            Err(client::Failure {
                error,
                is_access_denied: true,
            }) => {
                tracing::warn!(
                    "changes count as done once accepted, without waiting for INSYNC: {error}"
                );
                self.may_follow_changes.store(false, Ordering::Relaxed);
                Ok(true)
            }
            reply => Ok(wire::parse::<Changed>(&reply?.body)?.change_info.status == "INSYNC"),
        }
    }

    /// Finishes a creation that stopped between two networks.
    async fn configure_zone(&self, zone: &Zone, settings: &ZoneSettings) -> Result<()> {
        self.associate(zone, &settings.networks).await?;
        settings.refuse_all_but_networks()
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
            .call(Method::DELETE, &["hostedzone", &zone.id], &[], None)
            .await?;
        Ok(())
    }
}
