//! What each further replica of `zonewright run` adds, when the provider is far away.

use std::path::Path;
use std::time::{Duration, Instant};

use futures::future::join_all;
use zonewright_testkit::{Fault, Process, Program, until};

use crate::lab::{Lab, each, some_address};
use crate::table::Figure;
use crate::{measure, table, usage};

const ROUNDS: usize = 10;

#[derive(clap::Args)]
pub struct Options {
    /// How many replicas there are in the end
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    replicas: u32,
    /// How many zones, each with one Ingress
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    zones: u32,
    /// How long each call takes to reach PowerDNS
    #[arg(long, default_value_t = 200)]
    delay_ms: u64,
}

pub async fn run(zonewright: &Path, options: &Options) -> anyhow::Result<()> {
    let lab = Lab::start(options.zones as usize, options.zones as usize).await?;
    lab.empty_zones(false).await?;
    lab.install(zonewright).await;
    lab.meter.fail_all(Fault::Delay(Duration::from_millis(options.delay_ms)));
    let (mut replicas, mut columns) = (Vec::new(), Vec::new());
    for count in 1..=options.replicas {
        eprintln!("measuring replicas: {count}");
        // A program is made for each, since it has its own HTTP port.
        replicas.push(lab.as_operator(Program::new(zonewright).arg("run")).start());
        let most_zones = await_shares(&lab, &replicas).await;
        // Not timed: a zone that has moved is first read whole.
        change_every_zone(&lab).await?;
        let figures = [vec![("Most zones on one replica", most_zones)], under_load(&lab, &replicas).await?];
        columns.push((format!("Replicas: {count}"), figures.concat()));
    }
    table::print(&columns);
    Ok(())
}

/// Returns the largest share, once every replica has one and every zone is held.
async fn await_shares(lab: &Lab, replicas: &[Process]) -> f64 {
    let look = || join_all(replicas.iter().map(|replica| replica.metric("zonewright_zones_held", &[])));
    let is_shared_out = |held: &Vec<Option<f64>>| {
        held.iter().all(|zones| *zones > Some(0.0)) && held.iter().flatten().sum::<f64>() == lab.zones() as f64
    };
    join_all(replicas.iter().map(Process::ready)).await;
    until("the zones are shared out", look, is_shared_out).await.into_iter().flatten().fold(0.0, f64::max)
}

async fn under_load(lab: &Lab, replicas: &[Process]) -> anyhow::Result<Vec<Figure>> {
    let cpu = || replicas.iter().map(usage::cpu).collect::<anyhow::Result<Vec<_>>>();
    let (before, started) = (cpu()?, Instant::now());
    for _ in 0..ROUNDS {
        change_every_zone(lab).await?;
    }
    let (took, changes) = (started.elapsed(), (ROUNDS * lab.names) as f64);
    let busiest = cpu()?.iter().zip(before).map(|(now, before)| now.saturating_sub(before)).max().unwrap_or_default();
    Ok(vec![
        ("Changes a second", changes / took.as_secs_f64()),
        ("CPU of the busiest replica per change, ms", busiest.as_secs_f64() * 1e3 / changes),
    ])
}

async fn change_every_zone(lab: &Lab) -> anyhow::Result<()> {
    let address = some_address();
    each(0..lab.names, |number| lab.move_ingress(number, address)).await?;
    for number in 0..lab.names {
        lab.await_answer(number, Some(address), measure::POLL).await?;
    }
    Ok(())
}
