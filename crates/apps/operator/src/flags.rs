//! The flags of `run`.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use ipnet::IpNet;
use zonewright_cli::{parse_namespace, parse_resolver};
use zonewright_core::{Brake, parse_duration};
use zonewright_index::{Config, Index, Source};
use zonewright_kube::{Api, ApiErrorKind};
use zonewright_process::http::ListenAddress;
use zonewright_retry::{Backoff, Retries};
use zonewright_zones::{DEFAULT_COREDNS_NAMESPACE, Settings, default_namespace, default_owner};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub(crate) installation: Installation,
    /// Where to serve /healthz, /readyz, /metrics and the status page
    #[arg(long, value_name = "ADDRESS", default_value = ":7979")]
    pub(crate) http_address: ListenAddress,
    /// Who sees the status page, which shows every name: loopback, everyone or nobody
    #[arg(long, value_name = "WHO", default_value = "loopback")]
    pub(crate) status_page: zonewright_status::Audience,
    /// Where to answer DNS for the zones of the builtin provider [default: nowhere]
    #[arg(long, value_name = "ADDRESS")]
    pub(crate) dns_address: Option<ListenAddress>,
    /// How long that server goes on answering after SIGTERM [default: 10s in a pod, and else 0s]
    #[arg(long, value_name = "DURATION", value_parser = zonewright_core::parse_duration, requires = "dns_address")]
    pub(crate) dns_drain: Option<Duration>,
    /// A MaxMind DB file of countries, with which the built-in server answers by geography
    #[arg(long, value_name = "FILE", requires = "dns_address")]
    pub(crate) geoip_database: Option<PathBuf>,
    /// Deletes that nobody was seen to ask for wait if they are over both this count and this share
    /// of a zone's record sets, over 100, or all of them; or off
    #[arg(long, value_name = "COUNT,PERCENT%", default_value_t)]
    pub(crate) deletion_brake: Brake,
    /// Let the waiting deletes with this digest go ahead; repeatable
    #[arg(long, value_name = "DIGEST", value_delimiter = ',')]
    pub(crate) approve_deletes: Vec<String>,
    /// How long a name stays published after its object has lost its address
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = parse_duration)]
    pub(crate) hold_limit: Duration,
    /// The most names that the objects of one tenant's namespace may ask for
    #[arg(long, value_name = "COUNT", default_value_t = 50_000)]
    pub(crate) max_names_per_namespace: usize,
    /// The most records with routing that they may ask for
    #[arg(long, value_name = "COUNT", default_value_t = 10_000)]
    pub(crate) max_routing_entries_per_namespace: usize,
    #[command(flatten)]
    pub(crate) tenants: crate::tenants::Args,
}

/// The flags that decide what an installation wants in DNS. The leader's Lease gives them to
/// `plan`.
#[derive(Debug, clap::Args)]
pub struct Installation {
    /// The cluster [default: $KUBECONFIG, ~/.kube/config or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The operator's own namespace, whose zones may serve others [default: the pod's, else
    /// zonewright]
    #[arg(long, value_parser = parse_namespace)]
    namespace: Option<String>,
    /// Where the cluster's CoreDNS is; DNSConnectors are honoured there and in the operator's own
    /// namespace
    #[arg(long, value_name = "NAMESPACE", value_parser = parse_namespace, default_value = DEFAULT_COREDNS_NAMESPACE)]
    coredns_namespace: String,
    /// Tells this installation's records from others' [default: unique to the cluster and the
    /// namespace]
    #[arg(long, value_name = "ID", value_parser = parse_owner)]
    owner_id: Option<String>,
    /// Read this kind of object too, beside DNSRecords, Services, Ingresses, the Gateway API and
    /// DNSEndpoints; repeatable
    #[arg(long = "source", value_name = "SOURCE", value_delimiter = ',')]
    sources: Vec<Source>,
    /// A network that tenants' providers, checks and origins may reach, beside global addresses and
    /// their own Services; repeatable
    #[arg(long, value_name = "CIDR", value_delimiter = ',', value_parser = parse_network)]
    allow_egress: Vec<IpNet>,
    /// The resolver that finds name servers and checks delegations [default: the system's]
    #[arg(long, value_name = "ADDRESS", value_parser = parse_resolver)]
    resolver: Option<SocketAddr>,
}

impl Installation {
    pub async fn connect(&self) -> anyhow::Result<Api> {
        Ok(Api::connect(self.kubeconfig.clone(), None).await?)
    }

    pub fn namespace(&self) -> String {
        self.namespace.clone().unwrap_or_else(default_namespace)
    }

    pub fn index(&self) -> anyhow::Result<Index> {
        let mut config = Config {
            is_live_cluster: true,
            ..Config::native()
        };
        config.sources.extend(&self.sources);
        Ok(Index::new(config)?)
    }

    /// A chosen owner id works without the right to read `kube-system`, but a duplicate owner then
    /// goes unnoticed.
    pub async fn settings(&self, api: &Api) -> Result<Settings, zonewright_kube::ApiError> {
        let namespace = self.namespace();
        let (owner, installation) =
            match (self.owner_id.clone(), default_owner(api, &namespace).await) {
                (None, unique) => (unique?, None),
                (Some(owner), Err(error))
                    if matches!(error.kind, ApiErrorKind::Forbidden | ApiErrorKind::Absent) =>
                {
                    tracing::warn!(
                        "another installation with this --owner-id would go unnoticed: {error}"
                    );
                    (owner, None)
                }
                (Some(owner), unique) => (
                    owner,
                    Some(zonewright_core::short_hash([unique?.as_str()], 8).into()),
                ),
            };
        Ok(Settings {
            installation,
            allow_egress: self.allow_egress.clone(),
            resolver: self.resolver,
            coredns_namespace: self.coredns_namespace.clone(),
            ..Settings::new(namespace, owner)
        })
    }

    /// Outlasts an API server that is not up yet.
    pub async fn wait_for_settings(&self, api: &Api) -> Settings {
        let mut retries = Retries::new(Backoff::RECONNECT);
        loop {
            match self.settings(api).await {
                Ok(settings) => return settings,
                Err(error) if retries.failures().is_multiple_of(12) => {
                    let forbidden = error.kind == ApiErrorKind::Forbidden;
                    let remedy = if forbidden {
                        "; grant get on namespaces, or give --owner-id"
                    } else {
                        ""
                    };
                    tracing::warn!(
                        "cannot identify this installation by the namespace kube-system yet: \
                         {error}{remedy}"
                    );
                }
                Err(_) => {}
            }
            retries.pause().await;
        }
    }
}

fn parse_owner(text: &str) -> Result<String, &'static str> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte);
    let is_valid = (1..=63).contains(&text.len()) && text.bytes().all(is_allowed);
    is_valid
        .then(|| text.to_owned())
        .ok_or("give 1 to 63 letters, digits, hyphens, underscores, dots and colons")
}

fn parse_network(text: &str) -> Result<IpNet, &'static str> {
    text.parse()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
        .map_err(|_| "give a network, such as 127.0.0.0/8")
}
