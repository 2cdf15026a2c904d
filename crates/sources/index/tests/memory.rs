//! What large clusters cost. Alone in its binary, because it reads the resident size of the whole
//! process.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

use serde_json::{Value, json};
use zonewright_index::{Config, Index};

fn heap_kib() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status
        .lines()
        .find(|line| line.starts_with("RssAnon:"))
        .unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

/// Lists `count` objects, and returns how much the process grew. Memory that was used on the way
/// counts too.
fn cost_kib(
    index: &mut Index,
    api_version: &str,
    kind: &str,
    count: usize,
    object: fn(usize) -> Value,
) -> usize {
    let before = heap_kib();
    let resource = index.resource_for(api_version, kind).unwrap();
    index.begin_list(&resource, "v1", kind);
    for number in 0..count {
        index.list_item(&resource, &object(number).to_string());
    }
    index.end_list(&resource);
    index.flush();
    heap_kib().saturating_sub(before)
}

fn metadata(number: usize) -> Value {
    json!({
        "name": format!("checkout-7d9f8b6c5d-{number:05}"),
        "namespace": format!("team-{}", number % 50),
        "uid": format!("{number:036}"),
        "labels": {"app": format!("app-{}", number / 10), "pod-template-hash": "7d9f8b6c5d", "tier": "web", "version": "1"},
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "x".repeat(500)},
    })
}

#[test]
fn only_what_is_used_is_kept() {
    let mut indexes = [(); 2].map(|()| Index::new(Config::native()).unwrap());
    let pods = cost_kib(&mut indexes[0], "v1", "Pod", 20_000, |number| {
        let spec = json!({"nodeName": format!("node-{}", number % 200), "containers": [{"name": "app", "image": "app:1"}]});
        json!({"metadata": metadata(number), "spec": spec, "status": {"phase": "Running", "hostIP": "10.0.0.1"}})
    });
    let ingresses = cost_kib(
        &mut indexes[1],
        "networking.k8s.io/v1",
        "Ingress",
        10_000,
        |number| {
            let spec = json!({"rules": [{"host": format!("app-{number}.example.com")}]});
            json!({"metadata": metadata(number), "spec": spec, "status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}})
        },
    );
    assert_eq!(indexes[1].desired_records().count(), 10_000);
    println!("20,000 Pods: {pods} KiB; 10,000 Ingresses: {ingresses} KiB");
    assert!(
        pods < 5 * 1024 && ingresses < 16 * 1024,
        "{pods} KiB, {ingresses} KiB"
    );
}
