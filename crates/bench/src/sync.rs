//! From an Ingress to a PowerDNS answer, for each contender in turn and for no operator at all.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tokio::time::sleep;
use zonewright_testkit::Program;

use crate::lab::{Lab, each, some_address};
use crate::{table, usage};

const MEDIAN: &str = "Change to answer, median, ms";
const BURST: usize = 1000;
const AT_REST: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Options {
    /// How many Ingresses
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..))]
    names: u32,
    /// Over how many zones they are spread
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    zones: u32,
    /// How many single changes are timed
    #[arg(long, default_value_t = 21, value_parser = clap::value_parser!(u32).range(1..))]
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
    let mut contenders = vec![("`zonewright external-dns`", Program::new(zonewright).arg("external-dns"))];
    if let Some(peer) = &options.external_dns {
        contenders.push(("ExternalDNS `--interval=1ms`", Program::new(peer).arg("--interval=1ms")));
        contenders.push(("ExternalDNS `--events`", Program::new(peer).arg("--events")));
    }
    let mut columns = Vec::new();
    for (name, program) in contenders {
        eprintln!("measuring {name}");
        columns.push((name.to_owned(), measure(&lab, &lab.as_external_dns(program), options).await?));
    }
    let floor = ("No operator".to_owned(), vec![(MEDIAN, median_latency(&lab, options.changes, true).await?)]);
    if options.operator {
        eprintln!("measuring the operator");
        lab.empty_zones(options.rectify).await?;
        columns.insert(
            1,
            ("`zonewright run`".to_owned(), measure(&lab, &lab.as_operator(zonewright).await, options).await?),
        );
    }
    columns.push(floor);
    table::print(&columns);
    Ok(())
}

async fn measure(lab: &Lab, program: &Program, options: &Options) -> anyhow::Result<Vec<(&'static str, f64)>> {
    lab.empty_zones(options.rectify).await?;
    let (process, started) = (program.start(), Instant::now());
    for number in (0..lab.names).step_by(lab.names.div_ceil(250)) {
        lab.await_answer(number, None, Duration::from_millis(20)).await?;
    }
    let first_sync = started.elapsed();
    sleep(Duration::from_secs(2)).await;

    lab.meter.reset();
    let cpu_before = usage::cpu(&process)?;
    let latency = median_latency(lab, options.changes, false).await?;
    let (cpu, traffic) = (usage::cpu(&process)?.saturating_sub(cpu_before), lab.meter.bytes());

    let (burst, address) = (BURST.min(lab.names), some_address());
    each(0..burst, |number| lab.move_ingress(number, address)).await?;
    let sent = Instant::now();
    for number in (0..burst).rev().step_by(25) {
        lab.await_answer(number, Some(address), Duration::from_millis(1)).await?;
    }
    let lag = sent.elapsed();

    sleep(Duration::from_secs(2)).await;
    lab.meter.reset();
    sleep(AT_REST).await;
    let changes = f64::from(options.changes);
    Ok(vec![
        (MEDIAN, latency),
        ("Lag after 1,000 changes, ms", lag.as_secs_f64() * 1e3),
        ("Provider traffic per change, kB", traffic as f64 / 1e3 / changes),
        ("Provider traffic at rest, kB/min", lab.meter.bytes() as f64 / 1e3 * 60.0 / AT_REST.as_secs_f64()),
        ("CPU per change, ms", cpu.as_secs_f64() * 1e3 / changes),
        ("Peak memory, MiB", usage::peak_mib(&process)?),
        ("First sync, s", first_sync.as_secs_f64()),
    ])
}

/// In milliseconds. `by_hand` writes the record too.
async fn median_latency(lab: &Lab, changes: u32, by_hand: bool) -> anyhow::Result<f64> {
    let mut times = Vec::<Duration>::new();
    for _ in 0..changes {
        // A random pause, up to a whole earlier round, keeps a polling loop from falling into step with us.
        let longest = times.iter().copied().max().unwrap_or_default() + Duration::from_millis(100);
        sleep(Duration::from_millis(50) + longest.mul_f64(fastrand::f64())).await;
        let (number, address, start) = (fastrand::usize(..lab.names), some_address(), Instant::now());
        lab.move_ingress(number, address).await?;
        if by_hand {
            lab.move_record(number, address).await?;
        }
        lab.await_answer(number, Some(address), Duration::from_micros(250)).await?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times[times.len() / 2].as_secs_f64() * 1e3)
}
