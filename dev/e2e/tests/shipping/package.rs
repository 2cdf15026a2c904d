//! What is published: the chart's archive, and the image's files.

use std::env;

use serde_json::json;
use zonewright_testkit::{Program, Scratch, tool, yaml};

use crate::{Objects, project, template};

#[tokio::test]
async fn the_packaged_chart_works_as_a_subchart_aliased_external_dns() {
    let wrapper = Scratch::new();
    let dependency = json!({"name": "zonewright", "version": env!("CARGO_PKG_VERSION"), "alias": "external-dns"});
    let manifest = json!({"apiVersion": "v2", "name": "wrapper", "version": "1.0.0", "dependencies": [dependency]});
    wrapper.write("Chart.yaml", manifest.to_string());
    wrapper.write(
        "values.yaml",
        "external-dns: {txtOwnerId: east, replicas: 1, extraArgs: [--aws-zone-type=public]}",
    );
    let path = format!(
        "{}:{}",
        tool("helm").parent().unwrap().display(),
        env::var("PATH").unwrap()
    );
    let script = Program::new(project("scripts/package-chart")).env("PATH", path);
    script
        .arg("registry.test:5000/dns/zonewright")
        .arg(wrapper.path().join("charts"))
        .run()
        .await
        .success();

    let objects = Objects(yaml(
        &template(wrapper.path(), "external-dns", "{}")
            .await
            .success(),
    ));
    assert_eq!(
        objects.one("Deployment")["metadata"]["name"],
        "external-dns"
    );
    let image = concat!(
        "registry.test:5000/dns/zonewright:",
        env!("CARGO_PKG_VERSION")
    );
    assert_eq!(objects.pod()["containers"][0]["image"], image);
    for argument in [
        "external-dns",
        "--txt-owner-id=east",
        "--aws-zone-type=public",
    ] {
        assert!(
            objects.arguments().contains(&argument),
            "{argument} is not in {:?}",
            objects.arguments()
        );
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_image_holds_the_binary_its_libraries_and_ca_roots() {
    let root = Scratch::new();
    Program::new(project("scripts/image-root"))
        .arg(crate::BINARY)
        .arg(root.path())
        .run()
        .await
        .success();
    let needed = Program::new(tool("ldd"))
        .arg(root.path().join("zonewright"))
        .run()
        .await
        .success();
    let libraries: Vec<_> = needed
        .split_whitespace()
        .filter_map(|word| word.strip_prefix('/'))
        .collect();
    assert!(
        libraries.iter().any(|library| library.contains("libc.so")),
        "{needed}"
    );
    assert!(
        libraries
            .iter()
            .all(|library| root.path().join(library).is_file()),
        "{needed}"
    );
    assert!(
        root.read("etc/ssl/certs/ca-certificates.crt")
            .contains("BEGIN CERTIFICATE")
    );
}
