//! The manual's examples, its tutorial and its links.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::collections::BTreeSet;
use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use serde_json::json;
use zonewright_testkit::kube::condition;
use zonewright_testkit::{
    Crd, Kube, Port, PowerDns, Program, eventually, eventually_eq, tool, yaml,
};

const BINARY: &str = env!("CARGO_BIN_EXE_zonewright-under-test");
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// No operator runs here, since the examples name hosts and accounts that are not ours.
#[tokio::test]
async fn every_example_passes_strict_validation() {
    let kube = cluster().await;
    kube.install([Crd::gateway("Gateway"), Crd::gateway("HTTPRoute")])
        .await;
    let apply = kube
        .kubectl()
        .args(["apply", "--server-side", "--validate=strict", "-f"]);
    let folder = Path::new(ROOT).join("examples/operator");
    let index = read(&folder.join("README.md"));
    let examples = files(&folder, "yaml");
    assert!(!examples.is_empty());
    for example in examples {
        apply.clone().arg(&example).run().await.success();
        let name = example.strip_prefix(&folder).unwrap().to_string_lossy();
        let is_listed = name.starts_with("tutorial/") || index.contains(&format!("]({name})"));
        assert!(is_listed, "examples/operator/README.md lacks {name}");
    }
}

/// With no kubelet here, a local operator with the chart's rights takes the place of the pods.
#[tokio::test]
async fn the_tutorial_prints_what_it_shows() {
    let kube = Kube::start().await;
    let install = kube
        .helm()
        .args(["install", "zonewright", "charts/zonewright"])
        .current_dir(ROOT);
    let install = install.args([
        "--namespace=zonewright",
        "--create-namespace",
        "--set=operator.dns.enabled=true",
    ]);
    // No pod is behind the admission webhook's Service.
    install
        .arg("--set=operator.webhook.enabled=false")
        .run()
        .await
        .success();
    let in_pod = kube
        .service_account("zonewright", "zonewright")
        .await
        .kubeconfig;
    let set_context = [
        "config",
        "set-context",
        "--current",
        "--namespace=zonewright",
    ];
    kube.kubectl()
        .path_flag("--kubeconfig", &in_pod)
        .args(set_context)
        .run()
        .await
        .success();
    let dns = Port::reserve();
    let operator = operator(&in_pod, dns.address())
        .arg(format!("--dns-address={dns}"))
        .start();
    operator.ready().await;

    let steps = console_steps(&read(&Path::new(ROOT).join("docs/start/tutorial.md")));
    assert!(steps.iter().any(|step| step.command.starts_with("dig ")));
    for Step { command, output } in steps {
        let local = command
            .replace(
                "kubectl -n zonewright exec deploy/zonewright -- zonewright",
                r#"KUBECONFIG="$IN_POD" "$ZONEWRIGHT""#,
            )
            .replace("-p 5300", &format!("-p {}", dns.number()));
        let shell = Program::new(tool("sh"))
            .args([
                "-c",
                &format!(r#"kubectl() {{ "$KUBECTL" "$@"; }}; {local} 2>&1"#),
            ])
            .env("KUBECTL", tool("kubectl"))
            .env("ZONEWRIGHT", BINARY)
            .env("IN_POD", &in_pod)
            .env("KUBECONFIG", kube.kubeconfig())
            .current_dir(ROOT);
        // A reader is slower than the operator, and a test is not.
        let prints_it = || async {
            let printed = shell.run().await.stdout;
            if printed == output {
                Ok(())
            } else {
                Err(printed)
            }
        };
        eventually(&format!("`{command}` prints {output:?}"), prints_it).await;
    }
}

/// The steps of "From `external-dns` to `run`", and then those of "Uninstalling".
#[tokio::test]
async fn names_pass_from_external_dns_to_the_operator_and_outlive_it() {
    let kube = cluster().await;
    let pdns = PowerDns::start(&["example.net"]).await;
    kube.apply(
        "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web},
          spec: {rules: [{host: example.net}, {host: www.example.net}]},
          status: {loadBalancer: {ingress: [{ip: 192.0.2.10}]}}}",
    )
    .await;
    let external_dns = Program::new(BINARY)
        .args([
            "external-dns",
            "--once",
            "--source=ingress",
            "--txt-owner-id=east",
            "--txt-prefix=_externaldns.",
        ])
        .args(["--provider=pdns", &format!("--pdns-server={}", pdns.url())])
        .env("EXTERNAL_DNS_PDNS_API_KEY", PowerDns::API_KEY)
        .path_flag("--kubeconfig", kube.kubeconfig())
        .http_flag("--metrics-address");
    external_dns.run().await.success();
    let before = pdns.records("example.net").await;

    let operator = operator(&kube.kubeconfig(), pdns.dns_address()).start();
    let provider = read(&Path::new(ROOT).join("examples/operator/providers/powerdns.yaml"))
        .replace("http://pdns.example.net:8081", &pdns.url())
        .replace("REPLACE-ME", PowerDns::API_KEY);
    for object in yaml(&provider)
        .iter()
        .filter(|object| object["kind"] != "DNSZone")
    {
        kube.apply_json(object).await;
    }
    let mut zone = yaml(&read(
        &Path::new(ROOT).join("examples/operator/features/from-external-dns.yaml"),
    ))
    .remove(0);
    zone["spec"]["verify"] = json!({"servers": [pdns.dns_address()]});
    kube.apply_json(&zone).await;
    let name = "zonewright/migrated";
    kube.wait_for("DNSZone", name, |zone| {
        condition(zone, "Ready")["reason"] == "Observing"
    })
    .await;
    assert_eq!(pdns.records("example.net").await, before);

    kube.patch("DNSZone", name, json!({"spec": {"observeOnly": null}}))
        .await;
    let status = Program::new(BINARY)
        .arg("status")
        .path_flag("--kubeconfig", kube.kubeconfig());
    let both_are_served = || async { status.run().await.stdout.matches("Served").count() };
    eventually_eq("both names are served", both_are_served, 2).await;

    kube.delete("DNSZone", name).await;
    kube.wait_for("DNSZone", name, |zone| {
        condition(zone, "Ready")["reason"] == "DeletesWaiting"
    })
    .await;
    kube.patch(
        "DNSZone",
        name,
        json!({"spec": {"deletionPolicy": "Retain"}}),
    )
    .await;
    kube.wait_until_gone("DNSZone", name).await;
    kube.kubectl()
        .args(["delete", "zonewright", "--all", "-A"])
        .run()
        .await
        .success();
    operator.terminate().await.success();
    let crds = Program::new(BINARY).arg("crds").run().await.success();
    kube.kubectl()
        .args(["delete", "-f", "-"])
        .stdin(crds)
        .run()
        .await
        .success();
    for name in ["example.net", "www.example.net"] {
        assert_eq!(pdns.answers(name, "A").await, ["192.0.2.10"]);
    }
}

#[test]
fn every_relative_link_resolves() {
    let mut broken = Vec::new();
    for page in files(Path::new(ROOT), "md") {
        for link in links(&read(&page)) {
            if !resolves(&page, &link) {
                broken.push(format!(
                    "{}: {link}",
                    page.strip_prefix(ROOT).unwrap().display()
                ));
            }
        }
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}

#[test]
fn the_table_of_contents_lists_every_page() {
    let docs = Path::new(ROOT).join("docs");
    let mut listed = BTreeSet::from([docs.join("README.md")]);
    for (folder, index) in [
        (docs.clone(), "README.md"),
        (docs.join("reference"), "providers.md"),
    ] {
        listed.extend(
            links(&read(&folder.join(index)))
                .iter()
                .map(|link| folder.join(link)),
        );
    }
    let mut unlisted = files(&docs, "md");
    unlisted.retain(|page| !listed.contains(page));
    assert!(unlisted.is_empty(), "docs/README.md lacks {unlisted:?}");
}

/// An API server with our CRDs and the operator's namespace.
async fn cluster() -> Kube {
    let kube = Kube::start().await;
    kube.apply(&Program::new(BINARY).arg("crds").run().await.success())
        .await;
    kube.create_namespace("zonewright").await;
    kube
}

fn operator(kubeconfig: &Path, resolver: SocketAddr) -> Program {
    Program::new(BINARY)
        .args([
            "run",
            "--namespace=zonewright",
            &format!("--resolver={resolver}"),
        ])
        .path_flag("--kubeconfig", kubeconfig)
        .http_flag("--http-address")
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// The files with this ending below `folder`, without hidden folders and build output.
fn files(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let path = entry.path();
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.file_type().unwrap().is_dir() {
            if !name.starts_with('.') && name != "target" {
                found.extend(files(&path, ending));
            }
        } else if path
            .extension()
            .is_some_and(|extension| extension == ending)
        {
            found.push(path);
        }
    }
    found.sort();
    found
}

struct Step {
    command: String,
    output: String,
}

/// Each `$ command` of a page's `console` blocks, with the lines below it.
fn console_steps(page: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    for block in page
        .split("```")
        .filter_map(|block| block.strip_prefix("console\n"))
    {
        for line in block.split_inclusive('\n') {
            match line.strip_prefix("$ ") {
                Some(command) => steps.push(Step {
                    command: command.trim_end().to_owned(),
                    output: String::new(),
                }),
                None => {
                    steps
                        .last_mut()
                        .expect("a block starts with a command")
                        .output += line
                }
            }
        }
    }
    steps
}

/// The lines of a page that are outside its code blocks.
fn prose(page: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut is_code = false;
    for line in page.lines() {
        if line.trim_start().starts_with("```") {
            is_code = !is_code;
        } else if !is_code {
            lines.push(line);
        }
    }
    lines
}

/// The targets of a page's relative links and images.
fn links(page: &str) -> Vec<String> {
    let mut targets = Vec::new();
    for line in prose(page) {
        let outside_code: String = line.split('`').step_by(2).collect();
        for (opening, closing) in [("](", ')'), ("src=\"", '"')] {
            let found = outside_code
                .split(opening)
                .skip(1)
                .filter_map(|rest| rest.split_once(closing));
            targets.extend(found.map(|(target, _)| target.to_owned()));
        }
    }
    targets.retain(|target| !target.contains(':'));
    targets
}

fn resolves(page: &Path, link: &str) -> bool {
    let (path, fragment) = link.split_once('#').unwrap_or((link, ""));
    let target = if path.is_empty() {
        page.to_owned()
    } else {
        page.with_file_name(path)
    };
    target.exists() && (fragment.is_empty() || anchors(&read(&target)).contains(fragment))
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(page: &str) -> BTreeSet<String> {
    let anchor = |heading: &str| {
        let text = heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-");
        text.chars()
            .filter(|letter| letter.is_alphanumeric() || matches!(letter, '-' | '_'))
            .collect()
    };
    prose(page)
        .into_iter()
        .filter(|line| line.starts_with('#'))
        .map(anchor)
        .collect()
}
