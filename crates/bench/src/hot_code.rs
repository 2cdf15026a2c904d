//! Finds the functions that each mode runs, for the linker to put side by side. See the binary's `build.rs`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use zonewright_testkit::{Port, Process, Program, Scratch, dns};

use crate::lab::Lab;
use crate::{measure, server};

/// Enough for a list to take several pages.
const NAMES: usize = 500;
const SERVED_NAMES: u32 = 5000;
/// A symbol is cut off here, so that one line covers its neighbours and outlasts small edits.
const KEPT_CHARACTERS: usize = 40;
const HASH_DIGITS: usize = 4;

#[derive(clap::Args)]
pub struct Options {
    /// The list to write
    #[arg(long, default_value = "crates/zonewright/hot-code.txt")]
    output: PathBuf,
    /// Manifests for `serve`, beside a large zone
    #[arg(long, default_value = "examples/quickstart")]
    manifests: PathBuf,
}

pub async fn run(zonewright: &Path, options: &Options) -> anyhow::Result<()> {
    std::process::Command::new("valgrind")
        .arg("--version")
        .output()
        .context("this needs valgrind: apt install valgrind")?;
    let (lab, files) = (Lab::start(NAMES, 1).await?, Scratch::new());
    let traced = |mode: &str| {
        let flags = ["--quiet", "--tool=callgrind", "--demangle=no", "--compress-strings=no"];
        Program::new("valgrind")
            .args(flags)
            .path_flag("--callgrind-out-file", files.path().join(mode))
            .arg(zonewright)
            .arg(mode)
    };
    publish(&lab, &lab.as_external_dns(traced("external-dns"))).await?.terminate().await;
    lab.install(zonewright).await;
    let operator = publish(&lab, &lab.as_operator(traced("run"))).await?;
    zonewright_testkit::until("derived records", || lab.derived_records(), |count| matches!(count, Ok(NAMES))).await?;
    operator.terminate().await;

    let (port, large) = (Port::reserve(), Scratch::new());
    server::write_zone(&large, SERVED_NAMES);
    let serve = traced("serve").arg(format!("--dns-address={}", port.address())).http_flag("--http-address");
    let serve =
        serve.path_flag("--filename", options.manifests.canonicalize()?).path_flag("--filename", large.path()).start();
    for address in ["192.0.2.1", "192.0.2.2", "192.0.2.3"] {
        dns::wait_for(port.address(), &server::move_a_name(&large, address), "A", &[address]).await;
    }
    serve.terminate().await;

    let mut profiles = Vec::new();
    for mode in ["external-dns", "run", "serve"] {
        profiles.push((mode, std::fs::read_to_string(files.path().join(mode))?));
    }
    let mut modes_of = BTreeMap::<_, BTreeSet<&str>>::new();
    for (mode, profile) in &profiles {
        ensure!(profile.contains("zonewright_engine"), "the binary is stripped; see CONTRIBUTING.md");
        for symbol in profile.lines().filter_map(|line| line.strip_prefix("fn=")).filter_map(abridge) {
            modes_of.entry(symbol).or_default().insert(mode);
        }
    }
    Ok(std::fs::write(&options.output, grouped(modes_of))?)
}

async fn publish(lab: &Lab, program: &Program) -> anyhow::Result<Process> {
    lab.empty_zones(false).await?;
    let (process, _) = measure::first_sync(lab, program).await?;
    process.ready().await;
    process.get("/metrics").await;
    measure::single_changes(lab, &process, 3).await?;
    measure::burst(lab).await?;
    measure::drift(lab, &process).await?;
    Ok(process)
}

/// The start of a Rust symbol, and of its hash. The standard library's own symbols have none.
fn abridge(function: &str) -> Option<(&str, Option<&str>)> {
    let symbol = function.split('\'').next().filter(|symbol| symbol.starts_with("_ZN") || symbol.starts_with("_R"))?;
    let (path, hash) = symbol.rsplit_once("17h").map_or((symbol, None), |(path, hash)| (path, hash.get(..HASH_DIGITS)));
    Some((path.get(..path.len().min(KEPT_CHARACTERS))?, hash))
}

fn grouped(modes_of: BTreeMap<(&str, Option<&str>), BTreeSet<&str>>) -> String {
    let mut groups = BTreeMap::<String, BTreeMap<&str, Vec<&str>>>::new();
    for ((start, hash), modes) in modes_of {
        groups.entry(Vec::from_iter(modes).join(", ")).or_default().entry(start).or_default().extend(hash);
    }
    let line = |(start, hashes): (&&str, &Vec<&str>)| [&[*start], &hashes[..]].concat().join(" ") + "\n";
    let groups =
        groups.iter().map(|(modes, starts)| format!("# {modes}\n{}", starts.iter().map(line).collect::<String>()));
    format!("# Written by `zonewright-bench hot-code`.\n{}", groups.collect::<Vec<_>>().join("\n"))
}
