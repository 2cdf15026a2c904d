//! Finds the operator by its Lease, and takes its settings from there.

use std::net::SocketAddr;

use anyhow::{Context, anyhow, bail};
use ipnet::IpNet;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use zonewright_index::{Config, Index, Source};
use zonewright_kube::{ApiError, ApiErrorKind};
use zonewright_watch::Target;
use zonewright_zones::announcement::{ANNOTATION, Announcement, LEASE};
use zonewright_zones::{Settings, default_namespace, default_owner};

use crate::cluster::{ClusterClient, parse_namespace};

/// Far longer than a Lease lasts, since our clock is not the operator's.
const LEASE_STALE_AFTER: SignedDuration = SignedDuration::from_secs(60);

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "The operator's settings, which are otherwise read from its Lease")]
pub struct Overrides {
    /// Where the operator runs; needed if the cluster has several
    #[arg(long, value_name = "NAMESPACE", value_parser = parse_namespace)]
    operator_namespace: Option<String>,
    /// Its --owner-id
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    owner_id: Option<String>,
    /// A further --source; repeatable
    #[arg(long = "source", value_name = "SOURCE", value_delimiter = ',')]
    sources: Vec<Source>,
    /// A further --allow-egress; repeatable
    #[arg(long, value_name = "CIDR", value_delimiter = ',')]
    allow_egress: Vec<IpNet>,
    /// The resolver that finds name servers from here
    #[arg(long, value_name = "ADDRESS", value_parser = parse_resolver)]
    resolver: Option<SocketAddr>,
}

pub fn parse_resolver(text: &str) -> Result<SocketAddr, &'static str> {
    zonewright_api::zone::parse_server(text)
        .ok_or("give an address, such as 192.0.2.53 or 192.0.2.53:5300")
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OperatorState {
    Leading {
        pod: String,
    },
    Stopped,
    NeverRan,
    /// Its Lease may not be read.
    Hidden,
}

impl OperatorState {
    fn of(lease: &Lease) -> Self {
        let spec = lease.spec.clone().unwrap_or_default();
        let is_fresh = spec
            .renew_time
            .is_some_and(|renewed| Timestamp::now().duration_since(renewed.0) < LEASE_STALE_AFTER);
        match spec
            .holder_identity
            .filter(|holder| is_fresh && !holder.is_empty())
        {
            Some(holder) => Self::Leading {
                pod: holder
                    .rsplit_once('_')
                    .map_or(&*holder, |(pod, _)| pod)
                    .to_owned(),
            },
            None => Self::Stopped,
        }
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Stopped | Self::NeverRan)
    }

    /// For a command that needs no settings. With several installations, any one counts.
    pub async fn find(cluster: &ClusterClient) -> Self {
        match leases(cluster, None).await {
            Ok(leases) if leases.is_empty() => Self::NeverRan,
            Ok(leases) => leases
                .iter()
                .map(Self::of)
                .find(|one| !one.is_absent())
                .unwrap_or(Self::Stopped),
            Err(_) => Self::Hidden,
        }
    }
}

pub struct Installation {
    pub operator: OperatorState,
    pub settings: Settings,
    pub engine: zonewright_engine::Settings,
    sources: Vec<Source>,
    /// Why the owner id is not known. Without it, nothing can be said of who owns a record.
    pub unknown_owner: Option<String>,
    pub notes: Vec<String>,
}

impl Installation {
    pub async fn find(cluster: &ClusterClient, overrides: &Overrides) -> anyhow::Result<Self> {
        let found = leases(cluster, overrides.operator_namespace.as_deref()).await;
        let (lease, operator) = match found.as_deref() {
            Ok([]) => (None, OperatorState::NeverRan),
            Ok([lease]) => (Some(lease), OperatorState::of(lease)),
            Ok(several) => {
                let namespaces: Vec<_> =
                    several.iter().filter_map(ResourceExt::namespace).collect();
                bail!(
                    "zonewright has a Lease in each of {}; choose with --operator-namespace",
                    namespaces.join(", ")
                )
            }
            Err(_) => (None, OperatorState::Hidden),
        };
        let namespace = lease
            .and_then(ResourceExt::namespace)
            .or_else(|| overrides.operator_namespace.clone());
        let mut this = Self {
            operator,
            settings: Settings::new(namespace.unwrap_or_else(default_namespace), String::new()),
            engine: zonewright_engine::Settings {
                dry_run: true,
                ..Default::default()
            },
            sources: overrides.sources.clone(),
            unknown_owner: None,
            notes: Vec::new(),
        };
        match lease.and_then(|lease| lease.annotations().get(ANNOTATION)) {
            Some(text) => this
                .read_announcement(text)
                .context("cannot read the operator's settings; use its version of zonewright")?,
            None => this.assume(cluster, overrides, found.as_ref().err()).await,
        }
        this.settings.owner = overrides.owner_id.clone().unwrap_or(this.settings.owner);
        this.settings.resolver = overrides.resolver.or(this.settings.resolver);
        this.settings.allow_egress.extend(&overrides.allow_egress);
        Ok(this)
    }

    fn read_announcement(&mut self, announcement: &str) -> anyhow::Result<()> {
        let announced: Announcement = serde_json::from_str(announcement)?;
        for source in &announced.sources {
            self.sources.push(source.parse()?);
        }
        self.engine.brake = announced.deletion_brake.parse()?;
        self.engine.approved = announced.approved_deletes;
        self.settings.owner = announced.owner;
        self.settings.coredns_namespace = announced.coredns_namespace;
        self.settings.allow_egress = announced.allow_egress;
        self.settings.resolver = announced.resolver;
        self.settings.installation = announced.installation;
        let ours = env!("CARGO_PKG_VERSION");
        if announced.version != ours {
            self.notes.push(format!(
                "The operator is version {}, and this command is {ours}.",
                announced.version
            ));
        }
        Ok(())
    }

    /// The default owner id is assumed only where no operator has had the chance to use another.
    async fn assume(
        &mut self,
        cluster: &ClusterClient,
        overrides: &Overrides,
        error: Option<&ApiError>,
    ) {
        let namespace = &self.settings.namespace;
        let owner = match (&overrides.owner_id, error) {
            (Some(owner), _) => Ok(owner.clone()),
            (None, Some(_)) => Err("you may not read the operator's Lease".to_owned()),
            (None, None) if self.operator != OperatorState::NeverRan => {
                Err("the operator's Lease does not give it".into())
            }
            (None, None) => default_owner(&cluster.api, namespace)
                .await
                .map_err(|error| error.message),
        };
        match owner {
            Ok(owner) => {
                let assumed =
                    format!("an operator in the namespace {namespace} with the owner id {owner}");
                self.notes.push(format!(
                    "No operator's settings were found, so this assumes {assumed}."
                ));
                self.settings.owner = owner;
            }
            Err(why) => {
                self.unknown_owner = Some(format!("the owner id is not known, since {why}"))
            }
        }
    }

    /// For a command whose answer would be wrong under another owner id.
    pub fn with_known_owner(self) -> anyhow::Result<Self> {
        match &self.unknown_owner {
            Some(unknown_owner) => Err(anyhow!(
                "{unknown_owner}; give --operator-namespace, and --owner-id if that is not enough"
            )),
            None => Ok(self),
        }
    }

    pub fn index(&self) -> anyhow::Result<Index> {
        let mut config = Config::native();
        config.sources.extend(&self.sources);
        Ok(Index::new(config)?)
    }
}

/// Empty only if there certainly is none.
async fn leases(cluster: &ClusterClient, namespace: Option<&str>) -> Result<Vec<Lease>, ApiError> {
    let get = async |namespace: &str| {
        cluster
            .api
            .objects::<Lease>(Some(namespace))
            .get(LEASE)
            .await
    };
    if let Some(namespace) = namespace {
        return Ok(Vec::from_iter(get(namespace).await?));
    }
    let field_selector = Some(format!("metadata.name={LEASE}"));
    match cluster
        .list(&Target {
            field_selector,
            ..Target::new("coordination.k8s.io", "v1", "leases")
        })
        .await
    {
        Ok(listing) if listing.only_in.is_none() => Ok(listing.parsed().collect()),
        // An operator may still run in a namespace that we cannot see.
        _ => match get(&default_namespace()).await? {
            Some(lease) => Ok(vec![lease]),
            None => Err(ApiError::new(
                ApiErrorKind::Forbidden,
                "Leases cannot be listed",
            )),
        },
    }
}
