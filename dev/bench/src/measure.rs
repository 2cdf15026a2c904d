//! The single measurements that the benchmarks are made of.

use std::time::{Duration, Instant};

use anyhow::ensure;
use tokio::time::sleep;
use zonewright_testkit::{Process, Program};

use crate::lab::{Lab, PATIENCE, each, some_address};
use crate::table::Figure;
use crate::usage;

pub const MEDIAN: &str = "Change to answer, median, ms";
const BURST: usize = 1000;
const AT_REST: Duration = Duration::from_secs(20);
const SETTLE: Duration = Duration::from_secs(2);
pub const POLL: Duration = Duration::from_millis(20);
const SAMPLED_NAMES: usize = 251;

/// Starts the program on empty zones, and returns once they are filled.
pub async fn first_sync(lab: &Lab, program: &Program) -> anyhow::Result<(Process, Figure)> {
    let process = program.start();
    let started = Instant::now();
    for number in (0..lab.names)
        .rev()
        .step_by(lab.names.div_ceil(SAMPLED_NAMES))
    {
        lab.await_answer(number, None, POLL).await?;
    }
    let took = started.elapsed();
    sleep(SETTLE).await;
    Ok((process, ("First sync, s", took.as_secs_f64())))
}

/// Returns once the operator has reported on every Ingress, and has fallen idle.
pub async fn await_statuses(lab: &Lab, process: &Process) -> anyhow::Result<()> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let before = usage::cpu(process)?;
        sleep(SETTLE).await;
        if usage::cpu(process)?.saturating_sub(before) < SETTLE / 200
            && lab.derived_records().await? >= lab.names
        {
            return Ok(());
        }
        ensure!(
            Instant::now() < deadline,
            "the operator is still busy after {PATIENCE:?}"
        );
    }
}

pub async fn single_changes(
    lab: &Lab,
    process: &Process,
    changes: u32,
) -> anyhow::Result<[Figure; 3]> {
    lab.meter.reset();
    let before = usage::cpu(process)?;
    let latency = median_latency(lab, changes, false).await?;
    let cpu = usage::cpu(process)?.saturating_sub(before);
    let changes = f64::from(changes);
    Ok([
        (MEDIAN, latency),
        (
            "Provider traffic per change, kB",
            lab.meter.bytes() as f64 / 1e3 / changes,
        ),
        ("CPU per change, ms", cpu.as_secs_f64() * 1e3 / changes),
    ])
}

pub async fn burst(lab: &Lab) -> anyhow::Result<Figure> {
    let burst = BURST.min(lab.names);
    let address = some_address();
    each(0..burst, |number| lab.move_ingress(number, address)).await?;
    let sent = Instant::now();
    for number in (0..burst).rev().step_by(25) {
        lab.await_answer(number, Some(address), Duration::from_millis(1))
            .await?;
    }
    Ok((
        "Lag after 1,000 changes, ms",
        sent.elapsed().as_secs_f64() * 1e3,
    ))
}

pub async fn rest(lab: &Lab) -> Figure {
    sleep(SETTLE).await;
    lab.meter.reset();
    sleep(AT_REST).await;
    (
        "Provider traffic at rest, kB/min",
        lab.meter.bytes() as f64 / 1e3 * 60.0 / AT_REST.as_secs_f64(),
    )
}

/// A record is changed behind the program's back, so that it reads the whole zone. Its metrics are
/// then scraped.
pub async fn drift(lab: &Lab, process: &Process) -> anyhow::Result<Figure> {
    let address = some_address();
    lab.move_ingress(0, address).await?;
    lab.await_answer(0, Some(address), POLL).await?;
    lab.move_record(0, some_address()).await?;
    lab.await_answer(0, Some(address), POLL).await?;
    process.get("/metrics").await;
    Ok((
        "Peak memory after a whole read, MiB",
        usage::peak_mib(process)?,
    ))
}

pub fn memory(process: &Process) -> anyhow::Result<Figure> {
    Ok(("Peak memory, MiB", usage::peak_mib(process)?))
}

/// In milliseconds. `by_hand` writes the record too.
pub async fn median_latency(lab: &Lab, changes: u32, by_hand: bool) -> anyhow::Result<f64> {
    let mut times = Vec::<Duration>::new();
    for _ in 0..changes {
        // A random pause, up to a whole earlier round, keeps a polling loop from falling into step
        // with us.
        let longest = times.iter().copied().max().unwrap_or_default() + Duration::from_millis(100);
        sleep(Duration::from_millis(50) + longest.mul_f64(fastrand::f64())).await;
        let number = fastrand::usize(..lab.names);
        let address = some_address();
        let start = Instant::now();
        lab.move_ingress(number, address).await?;
        if by_hand {
            lab.move_record(number, address).await?;
        }
        lab.await_answer(number, Some(address), Duration::from_micros(250))
            .await?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times[times.len() / 2].as_secs_f64() * 1e3)
}
