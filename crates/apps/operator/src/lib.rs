//! `zonewright run`: the operator. It wires the runtime to the engine, and starts every controller.

mod endpoints;
mod flags;
mod tenants;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context as _;
use futures::FutureExt;
use k8s_openapi::api::coordination::v1::Lease;
use prometheus_client::registry::Registry;
use zonewright_builtin::{Builtin, Server, Sockets};
use zonewright_engine::{Engine, NamespaceLimits};
use zonewright_health::Prober;
use zonewright_kube::EventSink;
use zonewright_process::http::{Endpoints, ListenAddress};
use zonewright_process::signals;
use zonewright_runtime::{Election, Events, Leader, Metrics, Startup, Task, Writer};
use zonewright_status::Standby;
use zonewright_watch::Cluster;
use zonewright_zones::Context;
use zonewright_zones::announcement::{ANNOTATION, Announcement};

pub use crate::flags::Args;

const DRAIN: std::time::Duration = std::time::Duration::from_secs(10);

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let stop = signals::shutdown_token()?;
    let api = args.installation.connect().await?;
    let index = args.installation.index()?;
    let limits = zonewright_engine::Settings {
        brake: args.deletion_brake,
        approved: args.approve_deletes,
        hold_limit: args.hold_limit,
        namespace_limits: Some(NamespaceLimits {
            names: args.max_names_per_namespace,
            routing_entries: args.max_routing_entries_per_namespace,
            exempt: args.installation.namespace(),
        }),
        ..Default::default()
    };
    let engine = Engine::new(limits.clone());
    let leader = Leader::default();
    let startup = Startup::default();

    // Everything that listens comes first, so that health and metrics are served while the API
    // server is away.
    let mut registry = Registry::default();
    engine.register_metrics(&mut registry);
    let builtin = Builtin::with_geography(args.geoip_database.as_deref())
        .context("cannot use --geoip-database")?;
    let server = args
        .dns_address
        .map(|address| serve_dns(address, &builtin, &mut registry))
        .transpose()?;
    let metrics = Metrics::new(&mut registry);
    let zone_metrics = zonewright_zones::Metrics::new(&mut registry);
    let prober = Prober::new(engine.clone(), &mut registry);
    let proxy_settings = args
        .tenants
        .proxy_settings(zonewright_http_proxy::Expiries::new(&mut registry));
    let webhook = args.tenants.webhook()?;
    let standby = standby(
        leader.clone(),
        args.installation.namespace(),
        args.http_address.port(),
    );
    let started = endpoints::Started::default();
    let problems = endpoints::problems(started.clone(), index.detached());
    let page =
        zonewright_status::replica_router(engine.clone(), problems, args.status_page, standby);
    let watched = engine.clone();
    Endpoints::new(registry)
        .healthy_when(move || watched.is_making_progress())
        .ready_when(endpoints::readiness(started.clone()))
        .routes(page)
        .spawn(args.http_address)?;

    let Some(mut settings) = stop
        .run_until_cancelled(args.installation.wait_for_settings(&api))
        .await
    else {
        return Ok(ExitCode::SUCCESS);
    };
    tracing::info!(
        namespace = settings.namespace,
        owner = settings.owner,
        "starting the operator"
    );
    settings.own_addresses = index.own_addresses();
    settings.builtin = server.as_ref().map(|server| (builtin, server.address()));
    let announcement = serde_json::to_string(&Announcement::new(&settings, &index, &limits))?;
    let pod = std::env::var("HOSTNAME").unwrap_or_else(|_| "zonewright".to_owned());
    let leases = api.objects::<Lease>(Some(&settings.namespace));
    let mut election = Election::new(
        leases,
        leader.clone(),
        engine.clone(),
        &pod,
        (ANNOTATION.into(), announcement),
    );
    let writer = Writer::new(api.clone(), leader.clone(), metrics.clone());
    let (events, send_events) = EventSink::new(writer.api().clone());
    let cluster = Cluster::start(api, index, engine.sink());
    let context = Arc::new(Context::new(
        settings,
        writer,
        Events(events),
        leader.clone(),
        startup,
        engine,
        cluster,
    ));

    started.get_or_init(|| context.clone());

    // Every controller. None is spawned until all have taken their sync guards.
    let mut controllers = vec![
        zonewright_zones::run(context.clone(), zone_metrics, prober).boxed(),
        zonewright_coredns::run(context.clone()).boxed(),
        zonewright_http_proxy::run(context.clone(), proxy_settings).boxed(),
        #[cfg(feature = "cloudflare")]
        zonewright_cloudflare_tunnel::run(context.clone()).boxed(),
    ];
    controllers
        .extend(webhook.map(|webhook| zonewright_admission::run(context.clone(), webhook).boxed()));
    let background = [send_events.boxed(), metrics.follow(leader).boxed()];
    let tasks: Vec<_> = controllers
        .into_iter()
        .chain(background)
        .map(Task::spawn)
        .collect();

    stop.run_until_cancelled(election.campaign(&context.startup))
        .await;
    drop(tasks);
    election.resign(context.engine.shutdown()).await;
    if server.is_some() {
        // Queries keep coming until every node has taken the pod out of its Service.
        let is_in_a_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
        tokio::time::sleep(
            args.dns_drain
                .or(is_in_a_pod.then_some(DRAIN))
                .unwrap_or_default(),
        )
        .await;
    }
    Ok(ExitCode::SUCCESS)
}

/// What the status page shows in place of names and zones, unless this replica leads.
fn standby(leader: Leader, namespace: String, port: u16) -> impl Fn() -> Option<Standby> {
    move || {
        (!leader.is_leading()).then(|| Standby {
            leader: leader.other_pod(),
            namespace: namespace.clone(),
            port,
        })
    }
}

fn serve_dns(
    address: ListenAddress,
    zones: &Builtin,
    registry: &mut Registry,
) -> anyhow::Result<Server> {
    let server = address
        .bind(Sockets::bind)
        .and_then(|sockets| Server::start(sockets, zones));
    let server = server.with_context(|| format!("cannot serve DNS on {address}"))?;
    server.register_metrics(registry);
    Ok(server)
}
