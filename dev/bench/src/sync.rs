//! From an Ingress to a PowerDNS answer, for each contender in turn and for no operator at all.

use std::path::{Path, PathBuf};
use std::time::Instant;

use zonewright_testkit::{Process, Program};

use crate::lab::Lab;
use crate::measure::{self, MEDIAN};
use crate::table::{self, Figure};

#[derive(clap::Args)]
pub struct Options {
    /// How many Ingresses
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..))]
    names: u32,
    /// Over how many zones they are spread
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    zones: u32,
    /// How many single changes are timed
    #[arg(long, default_value_t = 31, value_parser = clap::value_parser!(u32).range(1..))]
    changes: u32,
    /// Let PowerDNS rectify the zone on each write, as it does by default
    #[arg(long)]
    rectify: bool,
    /// An ExternalDNS binary to measure too
    #[arg(long, value_name = "PATH")]
    external_dns: Option<PathBuf>,
    /// Measure `zonewright run` too, with derived records, status and verification
    #[arg(long)]
    operator: bool,
}

pub async fn run(zonewright: &Path, options: &Options) -> anyhow::Result<()> {
    let lab = Lab::start(options.names as usize, options.zones as usize).await?;
    let mut contenders = vec![(
        "`zonewright external-dns`",
        Program::new(zonewright).arg("external-dns"),
    )];
    if let Some(peer) = &options.external_dns {
        contenders.push((
            "ExternalDNS `--interval=1ms`",
            Program::new(peer).arg("--interval=1ms"),
        ));
        contenders.push(("ExternalDNS `--events`", Program::new(peer).arg("--events")));
    }
    let mut columns = Vec::new();
    for (name, program) in contenders {
        eprintln!("measuring {name}");
        lab.empty_zones(options.rectify).await?;
        let (process, first_sync) =
            measure::first_sync(&lab, &lab.as_external_dns(program)).await?;
        let mut figures = in_service(&lab, &process, options).await?;
        // Each of ExternalDNS's rounds is a whole read.
        if columns.is_empty() {
            figures.push(measure::drift(&lab, &process).await?);
        }
        columns.push((name.to_owned(), [figures, vec![first_sync]].concat()));
    }
    let floor = measure::median_latency(&lab, options.changes, true).await?;
    if options.operator {
        eprintln!("measuring the operator");
        columns.insert(
            1,
            (
                "`zonewright run`".to_owned(),
                operator(&lab, zonewright, options).await?,
            ),
        );
    }
    columns.push(("No operator".to_owned(), vec![(MEDIAN, floor)]));
    table::print(&columns);
    Ok(())
}

async fn operator(lab: &Lab, zonewright: &Path, options: &Options) -> anyhow::Result<Vec<Figure>> {
    lab.empty_zones(options.rectify).await?;
    let program = lab.install(zonewright).await;
    let started = Instant::now();
    let (process, first_sync) = measure::first_sync(lab, &program).await?;
    let mut figures = vec![first_sync];
    let latency = measure::median_latency(lab, options.changes, false).await?;
    // In a small lab the backlog is gone before the changes are timed.
    if lab.derived_records().await? < lab.names {
        figures.push(("Change to answer while statuses are written, ms", latency));
    }
    measure::await_statuses(lab, &process).await?;
    figures.push(("Every status written, s", started.elapsed().as_secs_f64()));
    figures.extend(in_service(lab, &process, options).await?);
    figures.push(measure::drift(lab, &process).await?);
    Ok(figures)
}

async fn in_service(
    lab: &Lab,
    process: &Process,
    options: &Options,
) -> anyhow::Result<Vec<Figure>> {
    let mut figures = measure::single_changes(lab, process, options.changes)
        .await?
        .to_vec();
    figures.extend([
        measure::burst(lab).await?,
        measure::rest(lab).await,
        measure::memory(process)?,
    ]);
    Ok(figures)
}
