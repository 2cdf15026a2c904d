//! Measures the shipped build of zonewright on real servers. Linux only, since it reads `/proc`.

mod failover;
mod lab;
mod measure;
mod scale;
mod server;
mod soak;
mod sync;
mod table;
mod unrelated;
mod usage;

use std::path::PathBuf;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(about)]
struct Arguments {
    /// The binary to measure
    #[arg(long, global = true, default_value = "target/dist/zonewright")]
    zonewright: PathBuf,
    #[command(subcommand)]
    benchmark: Benchmark,
}

#[derive(Subcommand)]
enum Benchmark {
    /// From an Ingress to a PowerDNS answer: latency, traffic, CPU and memory
    Sync(sync::Options),
    /// The same with ten times the names, in one zone and in many
    Scale(scale::Options),
    /// The operator's memory among many Pods and Secrets
    Unrelated(unrelated::Options),
    /// The built-in name server under dnsperf, beside CoreDNS
    Server(server::Options),
    /// Churn while the operator, the API server and PowerDNS are killed in turn
    Soak(soak::Options),
    /// How long changes wait when the leader ends; or a rolling upgrade
    Failover(failover::Options),
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Arguments {
        zonewright,
        benchmark,
    } = Arguments::parse();
    anyhow::ensure!(
        zonewright.is_file(),
        "{} is missing; run cargo build --profile dist",
        zonewright.display()
    );
    let zonewright = zonewright.canonicalize()?;
    match benchmark {
        Benchmark::Sync(options) => sync::run(&zonewright, &options).await,
        Benchmark::Scale(options) => scale::run(&zonewright, &options).await,
        Benchmark::Unrelated(options) => unrelated::run(&zonewright, &options).await,
        Benchmark::Server(options) => server::run(&zonewright, &options).await,
        Benchmark::Soak(options) => soak::run(&zonewright, &options).await,
        Benchmark::Failover(options) => failover::run(&zonewright, &options).await,
    }
}
