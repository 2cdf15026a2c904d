//! `zonewright serve`: manifests in, DNS answers out, with no cluster.

mod checks;
mod controllers;
mod objects;
mod reloader;
mod table;
mod zones;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use prometheus_client::registry::Registry;
use zonewright_builtin::{Builtin, Server, Sockets};
use zonewright_core::{Brake, Name, Rdata};
use zonewright_files::Manifests;
use zonewright_health::Prober;
use zonewright_process::http::{Endpoints, ListenAddress};
use zonewright_process::signals;

use self::reloader::Reloader;

const EXAMPLES: &str = "\
Examples:
  zonewright serve -f examples/quickstart
  dig @127.0.0.1 -p 5300 www.example.com

  kubectl get ingress,service -A -o yaml | zonewright serve -f - -f zone.yaml
  helm template shop ./chart | zonewright serve -f - -f zone.yaml --load-balancer 127.0.0.1";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A file or folder of YAML or JSON manifests, or - for stdin. Can be repeated
    #[arg(short = 'f', long = "filename", value_name = "PATH", required = true, num_args = 1..)]
    paths: Vec<PathBuf>,
    /// Where to answer DNS, over UDP and TCP
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:5300")]
    dns_address: ListenAddress,
    /// Where to serve /healthz, /readyz, /metrics and the status page
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7979")]
    http_address: ListenAddress,
    /// Who sees the status page, which shows every name: loopback, everyone or nobody
    #[arg(long, value_name = "WHO", default_value = "loopback")]
    status_page: zonewright_status::Audience,
    /// The address or host name of each Ingress, Gateway and LoadBalancer Service that has none
    #[arg(long, value_name = "TARGET", value_delimiter = ',', value_parser = parse_target)]
    load_balancer: Vec<Rdata>,
    /// A MaxMind DB file of countries, with which the built-in server answers by geography
    #[arg(long, value_name = "FILE")]
    geoip_database: Option<PathBuf>,
    /// Of several DNSZones for one domain, serve the one with this view
    #[arg(long, value_name = "NAME")]
    view: Option<String>,
    /// How many deletes that nobody was seen to ask for may go ahead without approval; or off
    #[arg(long, value_name = "COUNT,PERCENT%", default_value_t)]
    deletion_brake: Brake,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let shutdown = signals::shutdown_token()?;
    shutdown
        .run_until_cancelled(serve(args))
        .await
        .transpose()?;
    Ok(ExitCode::SUCCESS)
}

async fn serve(args: Args) -> anyhow::Result<()> {
    let Args {
        paths,
        dns_address,
        http_address,
        status_page,
        load_balancer,
        geoip_database,
        view,
        deletion_brake,
    } = args;
    // Queries wait in the sockets until the first sync is in, so the first answer is already right.
    let sockets = dns_address.bind(Sockets::bind).with_context(|| {
        format!("cannot serve DNS on {dns_address}; choose another --dns-address")
    })?;
    let manifests = tokio::task::spawn_blocking(move || Manifests::open(&paths)).await??;
    let builtin = Builtin::with_geography(geoip_database.as_deref())
        .context("cannot use --geoip-database")?;
    let mut metrics = Registry::default();
    let mut reloader = Reloader::new(manifests, &builtin, load_balancer, view, deletion_brake)?;
    // Before the first write, which the page is to show.
    let page =
        zonewright_status::router(reloader.engine().clone(), reloader.problems(), status_page);
    reloader.load().await;
    let server = Server::start(sockets, &builtin).context("cannot start the name server")?;
    server.register_metrics(&mut metrics);
    reloader.register_metrics(&mut metrics);
    let engine = reloader.engine().clone();
    tokio::spawn(Prober::new(engine.clone(), &mut metrics).run(Arc::new(checks::OpenAccess)));
    Endpoints::new(metrics)
        .routes(page)
        .healthy_when(move || engine.is_making_progress())
        .spawn(http_address)
        .context("choose another --http-address")?;
    reloader.follow(server.address()).await;
    Ok(())
}

fn parse_target(text: &str) -> Result<Rdata, String> {
    let address = text.parse::<std::net::IpAddr>().map(Rdata::from);
    address
        .or_else(|_| Name::parse(text).map(Rdata::Target))
        .map_err(|error| format!("give an address or a host name: {error}"))
}
