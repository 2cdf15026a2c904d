//! `zonewright external-dns`: ExternalDNS's command line on our engine.
//!
//! Watches feed the engine, and the provider's zones are listed beside them. Nothing is planned
//! until both have synced. Events and status are written from their own tasks, so a slow API server
//! never delays DNS.

mod calls;
mod events;
mod flags;
mod metrics;
mod once;
mod setup;
mod status;
mod usage;
mod zones;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::anyhow;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use zonewright_catalog::flags as providers;
use zonewright_engine::Engine;
use zonewright_flags::Given;
use zonewright_kube::EventSink;
use zonewright_process::http::{Endpoints, ListenAddress};
use zonewright_process::signals;
use zonewright_watch::Cluster;

use self::events::EventWriter;
use self::flags::{Kubernetes, OwnershipSettings, Process};
use self::status::StatusWriter;
use self::zones::{Discovery, ZoneLister};

pub use setup::Setup;

/// How long Events and status that are still queued may delay the exit.
const LAST_REPORTS: Duration = Duration::from_secs(10);

pub async fn run(arguments: Vec<OsString>) -> anyhow::Result<ExitCode> {
    let given = flags::parse(arguments)?;
    let process = Process::read(&given)?;
    let version = || format!("zonewright {}\n", env!("CARGO_PKG_VERSION"));
    let page = process
        .help
        .then(flags::help)
        .or_else(|| process.help_markdown.then(flags::markdown));
    if let Some(page) = page.or_else(|| process.version.then(version)) {
        // A reader that leaves early, such as `head`, is no failure.
        let _ = std::io::stdout().write_all(page.as_bytes());
        return Ok(ExitCode::SUCCESS);
    }
    process.start_logging();
    tracing::info!(
        "{} stands in for ExternalDNS: {}",
        version().trim_end(),
        given.summary()
    );
    publish(given, &process).await
}

/// The parts that run side by side.
#[derive(Clone)]
struct Components {
    engine: Engine,
    cluster: Cluster,
    discovery: watch::Receiver<Discovery>,
}

async fn publish(given: Given, process: &Process) -> anyhow::Result<ExitCode> {
    let provider = process.provider.as_deref().unwrap_or_default();
    let wiring = providers::find(provider)?;
    for notice in given.review(provider)? {
        tracing::info!("{}", notice.replace('`', ""));
    }
    let index = flags::index(&given, provider)?;
    let ownership = OwnershipSettings::read(&given, provider)?;
    let address: ListenAddress = process
        .metrics_address
        .parse()
        .map_err(|why| anyhow!("--metrics-address: {why}"))?;
    let api = Kubernetes::read(&given)?.api().await?;
    let shutdown = signals::shutdown_token()?;

    let engine = Engine::new(process.engine_settings());
    let events = EventWriter::new(&engine, process, &ownership);
    let statuses = StatusWriter::new(&index).filter(|_| !process.dry_run);
    let cluster = match &statuses {
        Some(statuses) => {
            Cluster::start_observed(api.clone(), index, engine.sink(), statuses.observer())
        }
        None => Cluster::start(api.clone(), index, engine.sink()),
    };
    let discovery = watch::Sender::default();
    let context = providers::Context::new(given, provider)
        .publishing(&ownership.rules, &ownership.writer.owner);
    let components = Components {
        engine: engine.clone(),
        cluster,
        discovery: discovery.subscribe(),
    };
    components.serve_http(address, process, wiring, &ownership.writer.owner)?;
    let zones = ZoneLister {
        wiring,
        context,
        ownership,
        interval: process.interval(),
        engine: engine.clone(),
        discovery,
    };

    let mut reporters = JoinSet::new();
    let finished = CancellationToken::new();
    if let Some(events) = events {
        let (sink, sending) = EventSink::new(api.clone());
        reporters.spawn(sending);
        reporters.spawn(events.write_until(sink, finished.clone()));
    }
    if let Some(statuses) = statuses {
        reporters.spawn(statuses.write_until(api, engine.clone(), finished.clone()));
    }
    let outcome = tokio::select! {
        Err(error) = zones.keep_fresh() => Err(error),
        outcome = components.work(process) => outcome,
        () = shutdown.cancelled() => if process.once { Err(anyhow!("stopped before the end")) } else { Ok(()) },
    };
    engine.shutdown().await;
    finished.cancel();
    if tokio::time::timeout(LAST_REPORTS, reporters.join_all())
        .await
        .is_err()
    {
        tracing::warn!("some Events or status could not be written in time");
    }
    outcome.map(|()| ExitCode::SUCCESS)
}

impl Components {
    fn serve_http(
        &self,
        address: ListenAddress,
        process: &Process,
        wiring: &providers::Wiring,
        owner: &str,
    ) -> anyhow::Result<()> {
        let mut registry = Registry::default();
        self.engine.register_metrics(&mut registry);
        metrics::register(&mut registry, self.clone(), wiring, owner);
        let engine = self.engine.clone();
        let cluster = self.cluster.clone();
        let detached = cluster.with_index(|index| index.detached());
        let endpoints = Endpoints::new(registry)
            .routes(zonewright_status::router(
                engine.clone(),
                Box::new(move || {
                    detached
                        .all()
                        .into_iter()
                        .map(zonewright_status::ignored)
                        .collect()
                }),
                process
                    .status_page
                    .parse()
                    .map_err(|why| anyhow!("--status-page: {why}"))?,
            ))
            .healthy_when(move || engine.is_making_progress())
            .ready_when(move || cluster.is_synced());
        match endpoints.spawn(address) {
            // A single run beside the installed one must not fail over the port.
            Err(error) if process.once => tracing::warn!("{error:#}"),
            Err(error) => return Err(error),
            Ok(_) => {}
        }
        Ok(())
    }

    /// Ends only under `--once`.
    async fn work(&self, process: &Process) -> anyhow::Result<()> {
        if process.once {
            return once::run(self, process).await;
        }
        self.open().await;
        std::future::pending().await
    }

    /// Lets the engine plan, once it knows every object and every zone.
    async fn open(&self) {
        self.cluster.synced().await;
        if self
            .discovery
            .clone()
            .wait_for(|discovery| discovery.found.is_some())
            .await
            .is_ok()
        {
            self.engine.open();
        }
    }
}
