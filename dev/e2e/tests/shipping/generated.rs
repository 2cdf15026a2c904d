//! Files that are made from others are current. `ZONEWRIGHT_UPDATE=1` rewrites them.

use std::collections::BTreeSet;

use serde_json::Value;
use zonewright_index::{Config, Index, Source};
use zonewright_testkit::{Program, yaml};

use crate::{BINARY, chart, project, read, template};

const NOTICE: &str = "# Generated; CONTRIBUTING.md says how.\n";

fn assert_current(path: &str, contents: &str) {
    let expected = format!("{NOTICE}{contents}");
    if std::env::var_os("ZONEWRIGHT_UPDATE").is_some() {
        std::fs::write(project(path), &expected).expect("the file is written");
    }
    // Helm's versions lay out the same objects differently.
    let is_current = yaml(&read(path)) == yaml(&expected);
    assert!(
        is_current,
        "{path} is out of date: run `ZONEWRIGHT_UPDATE=1 cargo test --test shipping generated`"
    );
}

/// One test, because the manifests are made from the chart's files.
#[tokio::test]
async fn generated_files_are_current() {
    assert_current(
        "charts/zonewright/files/crds.yaml",
        &Program::new(BINARY).arg("crds").run().await.success(),
    );
    assert_current(
        "charts/zonewright/files/source-resources.yaml",
        &source_resources(),
    );
    assert_current("charts/zonewright/files/value-names.yaml", &value_names());
    for (folder, release) in [("operator", "zonewright"), ("external-dns", "external-dns")] {
        let manifests = template(
            &chart(),
            release,
            &read(&format!("deploy/{folder}/values.yaml")),
        )
        .await
        .success();
        let is_helms = |line: &&str| {
            ["# Source:", "helm.sh/chart:", "managed-by: Helm"]
                .iter()
                .any(|x| line.contains(x))
        };
        let lines: Vec<_> = manifests
            .lines()
            .filter(|line| !line.is_empty() && !is_helms(line))
            .collect();
        assert_current(
            &format!("deploy/{folder}/zonewright.yaml"),
            &(lines.join("\n") + "\n"),
        );
    }
}

/// What each source may read, for the chart's RBAC.
fn source_resources() -> String {
    let entry = |source: &Source| {
        let resources = resources_of(*source).into_iter().collect::<Vec<_>>();
        format!("{source}: [{}]\n", resources.join(", "))
    };
    Source::ALL.iter().map(entry).collect()
}

fn resources_of(source: Source) -> BTreeSet<String> {
    let defaults = match source {
        // Its resources are the user's choice, and so is their RBAC.
        Source::Unstructured => return BTreeSet::new(),
        Source::DnsRecord | Source::Gateway | Source::Ingress => Config::native(),
        _ => Config::external_dns(),
    };
    let config = Config {
        sources: [source].into(),
        gateway_listener_sets: true,
        traefik_enable_legacy: true,
        ..defaults
    };
    let resources = Index::new(config)
        .expect("a valid configuration")
        .resources();
    let mut names: BTreeSet<_> = resources.iter().map(ToString::to_string).collect();
    // Endpoints are read only under an old role that lacks EndpointSlices, and namespaces for
    // listeners' selectors.
    names.remove("endpoints");
    if !names.contains("gateways.gateway.networking.k8s.io") {
        names.remove("namespaces");
    }
    names
}

/// Templates cannot read the schema, and the release notes warn of values that it does not know.
fn value_names() -> String {
    let schema: Value =
        serde_json::from_str(&read("charts/zonewright/values.schema.json")).expect("JSON");
    let names: BTreeSet<_> = schema["properties"]
        .as_object()
        .expect("properties")
        .keys()
        .collect();
    let defaults = yaml(&read("charts/zonewright/values.yaml")).remove(0);
    for name in defaults.as_object().expect("a map").keys() {
        assert!(names.contains(name), "values.schema.json lacks {name}");
    }
    names.iter().map(|name| format!("- {name}\n")).collect()
}

#[test]
fn the_chart_and_the_flux_example_have_the_programs_version() {
    let version = env!("CARGO_PKG_VERSION");
    let chart = yaml(&read("charts/zonewright/Chart.yaml")).remove(0);
    assert_eq!(
        [&chart["version"], &chart["appVersion"]],
        [version, version]
    );
    assert!(read("examples/flux/external-dns.yaml").contains(&format!("version: {version}\n")));
}
