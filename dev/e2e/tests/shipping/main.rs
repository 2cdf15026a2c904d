//! The Helm chart, the plain manifests, the Flux example and the image's contents.

mod alerts;
mod cluster;
mod generated;
mod package;
mod values;

use std::path::{Path, PathBuf};

use serde_json::Value;
use zonewright_testkit::{Finished, Program, tool, yaml};

const BINARY: &str = env!("CARGO_BIN_EXE_zonewright-under-test");

/// A path from the top of the repository.
fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

fn read(path: &str) -> String {
    std::fs::read_to_string(project(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

fn chart() -> PathBuf {
    project("charts/zonewright")
}

fn helm() -> Program {
    Program::new(tool("helm"))
}

/// `helm template`, for a release in a namespace of its own name.
async fn template(chart: &Path, release: &str, values: &str) -> Finished {
    helm()
        .args(["template", release, "--namespace", release, "--values=-"])
        .arg(chart)
        .stdin(values)
        .run()
        .await
}

/// The objects of a release called `dns`.
async fn render(values: &str) -> Objects {
    Objects(yaml(&template(&chart(), "dns", values).await.success()))
}

struct Objects(Vec<Value>);

impl Objects {
    fn all(&self, kind: &str) -> Vec<&Value> {
        self.0
            .iter()
            .filter(|object| object["kind"] == kind)
            .collect()
    }

    fn one(&self, kind: &str) -> &Value {
        let found = self.all(kind);
        assert_eq!(found.len(), 1, "objects of kind {kind}");
        found[0]
    }

    fn pod(&self) -> &Value {
        &self.one("Deployment")["spec"]["template"]["spec"]
    }

    fn arguments(&self) -> Vec<&str> {
        strings(&self.pod()["containers"][0]["args"])
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn strings(list: &Value) -> Vec<&str> {
    items(list).iter().filter_map(Value::as_str).collect()
}

/// The values of the Flux example, as Flux would fill them in.
fn flux_values(fqdn: &str) -> Value {
    let text = read("examples/flux/external-dns.yaml")
        .replace("${FQDN}", fqdn)
        .replace("${REGISTRY}", "registry.test");
    Objects(yaml(&text)).one("HelmRelease")["spec"]["values"].clone()
}
