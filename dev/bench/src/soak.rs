//! Churn while the operator, the API server and PowerDNS are killed in turn. Fails on one wrong
//! answer, or on memory that keeps growing.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::ensure;
use tokio::time::sleep;
use zonewright_testkit::{Process, dns};

use crate::lab::{FIRST_ADDRESS, Lab, some_address};
use crate::usage;

const STABLE: usize = 200;
const CHURNING: usize = 200;
const CHURN_FOR: Duration = Duration::from_secs(4);
const DOWN_FOR: Duration = Duration::from_secs(2);
/// How much the peak may still grow once code and caches are warm.
const LEVEL: f64 = 1.05;
const POLL: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Options {
    /// How many times each of the three is killed
    #[arg(long, default_value_t = 10)]
    rounds: u32,
}

pub async fn run(zonewright: &Path, options: &Options) -> anyhow::Result<()> {
    let mut lab = Lab::start(STABLE, 1).await?;
    lab.empty_zones(true).await?;
    let mut operator = lab.install(zonewright).await.start();
    for number in 0..STABLE {
        lab.await_answer(number, Some(FIRST_ADDRESS), POLL).await?;
    }
    let server = lab.pdns.dns_address();
    let hosts: Vec<_> = (0..STABLE).map(|number| lab.host(number)).collect();
    let mut answered = 0_u64;
    let keep_asking = async {
        for host in hosts.iter().cycle() {
            if let Ok(reply) = dns::query(server, host, "A").await {
                let found: Vec<_> = reply
                    .answers
                    .iter()
                    .map(|record| record.data.to_string())
                    .collect();
                ensure!(
                    found == [FIRST_ADDRESS.to_string()],
                    "{host} was answered with {found:?}"
                );
                answered += 1;
            }
            sleep(Duration::from_millis(2)).await;
        }
        Ok(())
    };
    tokio::select! {
        outcome = keep_asking => outcome?,
        outcome = kill_in_turn(&mut lab, &mut operator, options.rounds) => outcome?,
    }
    println!("{answered} answers for stable names, none wrong; the zone ended exactly as wanted");
    Ok(())
}

async fn kill_in_turn(lab: &mut Lab, operator: &mut Process, rounds: u32) -> anyhow::Result<()> {
    let mut wanted = BTreeMap::new();
    let mut peaks = Vec::new();
    // The operator's turn comes last, so that one process lives through all the outages and its
    // memory can be followed.
    for round in 1..=rounds {
        churn(lab, &mut wanted, CHURN_FOR).await?;
        lab.pdns.stop();
        churn(lab, &mut wanted, DOWN_FOR).await?;
        lab.pdns.restart().await;
        lab.kube.stop();
        sleep(DOWN_FOR).await;
        lab.kube.restart().await;
        await_all(lab, &wanted).await;
        let peak = usage::peak_mib(operator)?;
        println!("round {round}: peak memory {peak:.1} MiB");
        peaks.push(peak);
    }
    if let [halfway, .., last] = peaks[peaks.len() / 2..] {
        ensure!(
            last <= halfway * LEVEL,
            "memory grew from {halfway:.1} to {last:.1} MiB in the second half"
        );
    }
    for _ in 0..rounds {
        churn(lab, &mut wanted, CHURN_FOR).await?;
        operator.kill();
        churn(lab, &mut wanted, DOWN_FOR).await?;
        operator.restart();
        await_all(lab, &wanted).await;
    }
    let zone = lab.pdns.zones().await.concat();
    let expected = 2 * (STABLE + wanted.len());
    let count = || async { lab.pdns.records(&zone).await.len() };
    zonewright_testkit::eventually_eq(
        "only wanted names and their marks are left",
        count,
        expected,
    )
    .await;
    Ok(())
}

async fn churn(
    lab: &Lab,
    wanted: &mut BTreeMap<usize, Ipv4Addr>,
    period: Duration,
) -> anyhow::Result<()> {
    let end = Instant::now() + period;
    while Instant::now() < end {
        let number = STABLE + fastrand::usize(..CHURNING);
        if wanted.remove(&number).is_none() {
            lab.create(number).await?;
        } else if fastrand::u8(..3) == 0 {
            lab.delete(number).await?;
            continue;
        }
        let address = some_address();
        lab.move_ingress(number, address).await?;
        wanted.insert(number, address);
        sleep(Duration::from_millis(15)).await;
    }
    Ok(())
}

async fn await_all(lab: &Lab, wanted: &BTreeMap<usize, Ipv4Addr>) {
    for (number, address) in wanted {
        lab.expect_address(*number, *address).await;
    }
}
