//! How long changes wait when the leader ends, and whether a rolling upgrade loses any.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use tokio::time::sleep;
use zonewright_testkit::{Process, Program};

use crate::lab::{FIRST_ADDRESS, Lab, some_address};
use crate::measure::POLL;
use crate::table;

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/zonewright/leases/zonewright";
const NAMES: usize = 300;
/// Enough for each replica of a version that shares out the zones to get some.
const ZONES: usize = 12;
const OLD_REPLICAS: usize = 3;
/// Longer than the Lease's period of renewal.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const BETWEEN_CHANGES: Duration = Duration::from_millis(100);
const BETWEEN_REPLACEMENTS: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Options {
    /// How many times the leader is ended with each signal
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Instead, upgrade three replicas of this older binary, one at a time under steady changes
    #[arg(long, value_name = "BINARY", conflicts_with = "rounds")]
    from: Option<PathBuf>,
}

#[derive(Clone, Copy)]
enum Ending {
    Kill,
    Terminate,
}

pub async fn run(zonewright: &Path, options: &Options) -> anyhow::Result<()> {
    let old = options
        .from
        .as_deref()
        .map(Path::canonicalize)
        .transpose()
        .context("cannot use --from")?;
    let lab = Lab::start(NAMES, ZONES).await?;
    lab.empty_zones(false).await?;
    match old {
        Some(old) => upgrade(&lab, &old, zonewright).await,
        None => failover(&lab, zonewright, options.rounds).await,
    }
}

/// The replica names itself on the Lease by `HOSTNAME`, as a pod does.
async fn start_replica(lab: &Lab, binary: &Path, pod: &str) -> Process {
    let replica = lab
        .as_operator(Program::new(binary).arg("run").env("HOSTNAME", pod))
        .start();
    replica.ready().await;
    replica
}

/// Returns the replicas by pod, once every name answers.
async fn deploy(
    lab: &Lab,
    binary: &Path,
    count: usize,
) -> anyhow::Result<BTreeMap<String, Process>> {
    lab.install(binary).await;
    let mut replicas = BTreeMap::new();
    for pod in (0..count).map(|number| format!("replica-{number}")) {
        let replica = start_replica(lab, binary, &pod).await;
        replicas.insert(pod, replica);
    }
    for number in 0..NAMES {
        lab.await_answer(number, Some(FIRST_ADDRESS), POLL).await?;
    }
    Ok(replicas)
}

async fn leading_pod(lab: &Lab) -> anyhow::Result<String> {
    let lease = lab.call("GET", LEASE, None).await?;
    let holder = lease["spec"]["holderIdentity"]
        .as_str()
        .and_then(|holder| holder.rsplit_once('_'));
    Ok(holder.context("no replica holds the Lease")?.0.to_owned())
}

async fn failover(lab: &Lab, zonewright: &Path, rounds: u32) -> anyhow::Result<()> {
    let mut replicas = deploy(lab, zonewright, 2).await?;
    let mut columns = Vec::new();
    for (title, ending) in [("`kill -9`", Ending::Kill), ("SIGTERM", Ending::Terminate)] {
        let mut seconds = Vec::new();
        for round in 1..=rounds {
            // The signal may come at any point between two renewals.
            sleep(LONGEST_PAUSE.mul_f64(fastrand::f64())).await;
            let pod = leading_pod(lab).await?;
            let leader = replicas
                .get_mut(&pod)
                .with_context(|| format!("{pod} leads, and is no replica"))?;
            let took = time_failover(lab, leader, ending).await?.as_secs_f64();
            eprintln!("{title}, round {round}: {took:.2} s");
            seconds.push(took);
            leader.restart();
            leader.ready().await;
        }
        seconds.sort_by(f64::total_cmp);
        let figures = vec![
            (
                "Signal to a new change answered, median, s",
                seconds[seconds.len() / 2],
            ),
            (
                "Signal to a new change answered, longest, s",
                seconds[seconds.len() - 1],
            ),
        ];
        columns.push((title.to_owned(), figures));
    }
    table::print(&columns);
    Ok(())
}

/// The change is made once the leader has ended, so that only the standby can publish it.
async fn time_failover(lab: &Lab, leader: &Process, ending: Ending) -> anyhow::Result<Duration> {
    let signalled = Instant::now();
    match ending {
        Ending::Kill => leader.kill(),
        Ending::Terminate => ensure!(
            leader.terminate().await.succeeded(),
            "the leader failed on SIGTERM"
        ),
    }
    let number = fastrand::usize(..NAMES);
    let address = some_address();
    lab.move_ingress(number, address).await?;
    lab.await_answer(number, Some(address), POLL).await?;
    Ok(signalled.elapsed())
}

async fn upgrade(lab: &Lab, old: &Path, new: &Path) -> anyhow::Result<()> {
    let old_replicas = deploy(lab, old, OLD_REPLICAS).await?;
    let is_upgraded = Cell::new(false);
    let replace_replicas = async {
        lab.apply_crds(new).await;
        let mut new_replicas = Vec::new();
        // As a Deployment does, this ends a pod only once its replacement is ready.
        for (pod, replica) in old_replicas {
            sleep(BETWEEN_REPLACEMENTS).await;
            eprintln!("replacing {pod}");
            new_replicas.push(start_replica(lab, new, &format!("new-{pod}")).await);
            replica.terminate().await;
        }
        sleep(BETWEEN_REPLACEMENTS).await;
        is_upgraded.set(true);
        anyhow::Ok(new_replicas)
    };
    let answers = Cell::new(0);
    let work = async { tokio::try_join!(replace_replicas, change_until(lab, &is_upgraded)) };
    let (_replicas, changes) = tokio::select! {
        Err(gap) = keep_asking(lab, &answers) => return Err(gap),
        outcome = work => outcome?,
    };
    println!(
        "{changes} changes, none lost; {} answers, none empty",
        answers.get()
    );
    Ok(())
}

/// Returns how many changes were made, once each has been answered.
async fn change_until(lab: &Lab, is_upgraded: &Cell<bool>) -> anyhow::Result<usize> {
    let mut wanted = vec![FIRST_ADDRESS; NAMES];
    let mut changes = 0;
    while !is_upgraded.get() {
        let number = changes % NAMES;
        // A second change of the name would hide the loss of the first.
        lab.expect_address(number, wanted[number]).await;
        wanted[number] = some_address();
        lab.move_ingress(number, wanted[number]).await?;
        changes += 1;
        sleep(BETWEEN_CHANGES).await;
    }
    for (number, address) in wanted.into_iter().enumerate() {
        lab.expect_address(number, address).await;
    }
    Ok(changes)
}

/// Ends only if a name is answered with no address.
async fn keep_asking(lab: &Lab, answers: &Cell<u64>) -> anyhow::Result<()> {
    for number in (0..NAMES).cycle() {
        if let Some(addresses) = lab.addresses(number).await {
            ensure!(
                !addresses.is_empty(),
                "{} stopped answering",
                lab.host(number)
            );
            answers.set(answers.get() + 1);
        }
        sleep(Duration::from_millis(1)).await;
    }
    Ok(())
}
