//! How the process runs, and how it reaches the cluster.

use std::path::PathBuf;
use std::time::Duration;

use zonewright_core::Brake;
use zonewright_engine::{Clock, Settings};
use zonewright_kube::Api;
use zonewright_process::logging::{self, Format, Level};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const ALWAYS_WATCHING: &str = "Every change is acted on as soon as it is seen.";
const MIRRORED: &str = "Each zone is mirrored in memory, and read again only to find drift.";
const FEW_CALLS: &str =
    "There is one list and one watch for each resource, and writes go one at a time.";

zonewright_flags::group! {
    pub(super) const PROCESS = "Running";
    struct Process {
        help: bool => "Shows the flags that work.";
        help_markdown: bool => "Shows every flag, as Markdown. Not in ExternalDNS.";
        version: bool => "Shows the version.";
        provider: Option<String> => "Required. The DNS provider.";
        once: bool => "Publishes what it can and exits, with 1 if anything failed.";
        once_timeout: Duration = "2m" => "How long `--once` waits for servers that are down. Not in ExternalDNS.";
        dry_run: bool => "Logs the changes and writes nothing, with every provider.";
        interval: Duration = "1m" => "How often the list of zones is read. Any value but the default also sets how \
            often each zone is read in full, in place of the provider's own period. Changes never wait for it.";
        deletion_brake: Brake = "10,30%" => "How many deletes that were not seen to be asked for may go ahead \
            without approval; or `off`. Not in ExternalDNS.";
        approve_deletes: Vec<String> => "Releases the braked deletes that have this digest. Not in ExternalDNS.";
        hold_limit: Duration = "24h" => "How long a name stays once its object has no address. Not in ExternalDNS.";
        events_emit: Vec<String> => "Writes Kubernetes Events of this reason: `RecordReady`, `RecordDeleted` or \
            `RecordError`. Needs the right to create `events.events.k8s.io`.";
        log_level: String ["panic", "fatal", "error", "warning", "warn", "info", "debug", "trace"] = "info"
            => "The least severe messages to log.";
        log_format: String ["text", "json"] = "text" => "How log lines are written.";
        metrics_address: String = ":7979" => "Where `/metrics`, `/healthz` and `/readyz` are served.";
        status_page: String ["loopback", "everyone", "nobody"] = "loopback"
            => "Who sees the status page at that address. It shows every name. Not in ExternalDNS.";
    }
    needless {
        events: bool => ALWAYS_WATCHING;
        min_event_sync_interval: Duration = "5s" => ALWAYS_WATCHING;
        listen_endpoint_events: bool => ALWAYS_WATCHING;
        provider_cache_time: Duration = "0s" => MIRRORED;
        txt_cache_interval: Duration = "0s" => MIRRORED;
    }
    refused {
        webhook_server: bool => "zonewright does not serve its providers to other programs. \
            Keep ExternalDNS's image for that container.";
    }
}

zonewright_flags::group! {
    pub(super) const KUBERNETES = "Kubernetes";
    struct Kubernetes {
        kubeconfig: Option<PathBuf> => "The cluster. Otherwise `KUBECONFIG`, `~/.kube/config` or the pod's own.";
        server: Option<String> => "The API server's address, in place of the one that is found.";
        kube_api_request_timeout: Duration = "30s" => "The deadline of one call; 0 for an hour.";
        request_timeout: Option<Duration> => "The older name of `--kube-api-request-timeout`.";
    }
    needless {
        kube_api_qps: i32 = "5" => FEW_CALLS;
        kube_api_burst: i32 = "10" => FEW_CALLS;
    }
}

impl Process {
    pub(crate) fn start_logging(&self) {
        let level = match self.log_level.as_str() {
            "panic" | "fatal" | "error" => Level::Error,
            "warning" | "warn" => Level::Warn,
            "debug" => Level::Debug,
            "trace" => Level::Trace,
            _ => Level::Info,
        };
        logging::init(
            level,
            if self.log_format == "json" {
                Format::Json
            } else {
                Format::Text
            },
            &[],
        );
    }

    pub(crate) fn interval(&self) -> Duration {
        self.interval.max(SHORTEST_INTERVAL)
    }

    pub(crate) fn engine_settings(&self) -> Settings {
        Settings {
            brake: self.deletion_brake,
            approved: self.approve_deletes.clone(),
            hold_limit: self.hold_limit,
            dry_run: self.dry_run,
            // ExternalDNS's chart always passes the default, which therefore says nothing of what
            // the user wants.
            read_every: Some(self.interval()).filter(|interval| *interval != DEFAULT_INTERVAL),
            // ExternalDNS has no tenants.
            namespace_limits: None,
            clock: Clock::default(),
        }
    }
}

impl Kubernetes {
    pub(crate) async fn api(self) -> anyhow::Result<Api> {
        let deadline = match self
            .request_timeout
            .filter(|older| *older != Duration::from_secs(30))
        {
            Some(older) => older,
            None => self.kube_api_request_timeout,
        };
        let api = Api::connect(self.kubeconfig, self.server.as_deref()).await?;
        Ok(api.with_deadline(if deadline.is_zero() {
            Duration::from_secs(3600)
        } else {
            deadline
        }))
    }
}
