//! Plays every case in the folders beside this file against `zonewright external-dns`. See
//! README.md there.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use zonewright_testkit::{Crd, FaultProxy, Finished, Kube, PowerDns, Program, dns, yaml};

const DEFAULT_FLAGS: [(&str, &str); 2] = [("--policy", "sync"), ("--txt-owner-id", "east")];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    title: String,
    zones: Option<Vec<String>>,
    #[serde(default)]
    crds: Vec<Kind>,
    markers: Option<Markers>,
    flags: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Kind {
    api_version: String,
    kind: String,
    plural: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Markers {
    Ignore,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Step {
    put: Vec<String>,
    remove: Vec<String>,
    delete: Vec<Value>,
    apply: Vec<Value>,
    flags: Vec<String>,
    may_fail: bool,
    expect: Vec<String>,
}

struct Stage {
    kube: Kube,
    pdns: PowerDns,
    proxy: FaultProxy,
}

impl Stage {
    async fn start() -> Self {
        let kube = Kube::start().await;
        let pdns = PowerDns::start(&[]).await;
        kube.install(Crd::gateway_api().into_iter().chain([Crd::dns_endpoint()]))
            .await;
        Self {
            proxy: FaultProxy::start(pdns.url()).await,
            kube,
            pdns,
        }
    }

    async fn play(&self, case: &Case) -> Result<(), String> {
        for zone in case
            .zones
            .clone()
            .unwrap_or_else(|| vec!["example.com".to_owned()])
        {
            self.pdns.create_zone(&zone).await;
        }
        self.kube
            .install(
                case.crds
                    .iter()
                    .map(|crd| Crd::new(&crd.api_version, &crd.kind, &crd.plural)),
            )
            .await;
        for (number, step) in (1..).zip(&case.steps) {
            self.arrange(step).await;
            self.check(case, step)
                .await
                .map_err(|fault| format!("step {number}: {fault}"))?;
        }
        Ok(())
    }

    async fn clear(&self, case: &Case) {
        // Without its controller, a deleted namespace would stay Terminating.
        for object in case
            .steps
            .iter()
            .flat_map(|step| &step.apply)
            .filter(|object| object["kind"] != "Namespace")
        {
            self.kube.delete_json(object).await;
        }
        for zone in self.pdns.zones().await {
            self.pdns.delete_zone(&zone).await;
        }
    }

    async fn arrange(&self, step: &Step) {
        self.pdns.put(&step.put).await;
        for line in &step.remove {
            let [zone, name, kind] = line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("not `zone name TYPE`: {line}");
            };
            self.pdns.remove_from(zone, name, kind).await;
        }
        for object in &step.delete {
            self.kube.delete_json(object).await;
        }
        for object in &step.apply {
            self.kube.apply_json(object).await;
        }
    }

    async fn check(&self, case: &Case, step: &Step) -> Result<(), String> {
        let program = self.program(case, step);
        let run = program.run().await;
        if crashed(&run) || !(run.succeeded() || step.may_fail) {
            return Err(format!("exit code {:?}\n{}", run.code, run.stderr));
        }
        let mut found = vec![];
        for zone in self.pdns.zones().await {
            found.extend(self.pdns.records(&zone).await);
        }
        found.retain(|line| case.markers.is_none() || !dns::is_mark(line));
        let differences =
            only_in(&step.expect, &found, "missing") + &only_in(&found, &step.expect, "extra");
        if !differences.is_empty() {
            return Err(format!("wrong records\n{differences}{}", run.stderr));
        }
        self.proxy.reset();
        let again = program.run().await;
        if crashed(&again) || self.proxy.writes() > 0 {
            return Err(format!("a second run wrote, or crashed\n{}", again.stderr));
        }
        Ok(())
    }

    fn program(&self, case: &Case, step: &Step) -> Program {
        let flags: Vec<_> = case.flags.iter().chain(&step.flags).collect();
        let is_given = |name| {
            flags
                .iter()
                .any(|flag| flag.split('=').next() == Some(name))
        };
        let defaults = DEFAULT_FLAGS.iter().filter(|(name, _)| !is_given(*name));
        let program = Program::new(env!("CARGO_BIN_EXE_zonewright-under-test"))
            .args([
                "external-dns",
                "--once",
                "--metrics-address=127.0.0.1:0",
                "--provider=pdns",
            ])
            .args([
                format!("--pdns-server={}", self.proxy.url()),
                format!("--pdns-api-key={}", PowerDns::API_KEY),
            ])
            .path_flag("--kubeconfig", self.kube.kubeconfig())
            .args(defaults.map(|(name, value)| format!("{name}={value}")))
            .args(&flags);
        case.env
            .iter()
            .fold(program, |program, (name, value)| program.env(name, value))
    }
}

fn crashed(run: &Finished) -> bool {
    run.code.is_none() || run.stderr.contains("panicked")
}

fn only_in(these: &[String], others: &[String], label: &str) -> String {
    these
        .iter()
        .filter(|line| !others.contains(line))
        .map(|line| format!("  {label} {line}\n"))
        .collect()
}

fn case_files(root: &Path) -> Vec<PathBuf> {
    let entries = ["compat", "faults"]
        .into_iter()
        .flat_map(|set| fs::read_dir(root.join(set)).expect("a case folder"));
    let mut files: Vec<_> = entries
        .map(|entry| entry.expect("a case file").path())
        .collect();
    let wanted = std::env::var("ZONEWRIGHT_CASE").unwrap_or_default();
    files.retain(|file| {
        file.strip_prefix(root)
            .is_ok_and(|name| name.to_string_lossy().contains(&wanted))
    });
    files.sort();
    files
}

#[tokio::test]
async fn every_case_gives_its_expected_records() {
    let files = case_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases"));
    assert!(!files.is_empty(), "no case matches ZONEWRIGHT_CASE");
    let stage = Stage::start().await;
    let mut failed = vec![];
    for file in &files {
        let case = serde_json::from_value(yaml(&fs::read_to_string(file).unwrap()).remove(0));
        let case: Case = case.unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        if let Err(fault) = stage.play(&case).await {
            eprintln!("FAIL {} ({}): {fault}", file.display(), case.title);
            failed.push(file.file_stem().unwrap());
        }
        stage.clear(&case).await;
    }
    assert!(
        failed.is_empty(),
        "{} of {} cases failed: {failed:?}",
        failed.len(),
        files.len()
    );
}
