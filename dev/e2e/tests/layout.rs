//! The folders under `crates/` are the stages of the pipeline, and no crate depends on a later
//! stage.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

/// A crate may depend on its own stage and on those before it.
const STAGES: [&str; 9] = [
    "crates/model",
    "crates/support",
    "crates/sources",
    "crates/engine",
    "crates/providers",
    "crates/controllers",
    "crates/apps",
    "crates/zonewright",
    "dev",
];
/// It uses no other crate of ours, so even the model may use it.
const LEAF: &str = "zonewright-retry";

fn stage(root: &Path, path: &Value) -> usize {
    let path = Path::new(path.as_str().unwrap())
        .strip_prefix(root)
        .unwrap();
    let found = STAGES.iter().position(|stage| path.starts_with(stage));
    found.unwrap_or_else(|| {
        panic!(
            "{} is in no stage; put it under one of {STAGES:?}",
            path.display()
        )
    })
}

/// Tests may use anything, so only what the product is built from counts.
fn dependencies_against_the_order(metadata: &Value) -> Vec<String> {
    let root = Path::new(metadata["workspace_root"].as_str().unwrap());
    let mut faults = Vec::new();
    for package in metadata["packages"].as_array().unwrap() {
        // A stand-in lies beside its provider, and is no part of the product.
        if package["name"].as_str().unwrap().ends_with("-stand-in") {
            continue;
        }
        let own = stage(root, &package["manifest_path"]);
        for dependency in package["dependencies"].as_array().unwrap() {
            if dependency["path"].is_null()
                || dependency["kind"] == "dev"
                || dependency["name"] == LEAF
            {
                continue;
            }
            if package["name"] == LEAF || stage(root, &dependency["path"]) > own {
                faults.push(format!(
                    "{} depends on {}",
                    package["name"], dependency["name"]
                ));
            }
        }
    }
    faults
}

fn metadata() -> Value {
    let arguments = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    let output = Command::new(env!("CARGO"))
        .args(arguments)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn no_crate_depends_on_a_later_stage() {
    let faults = dependencies_against_the_order(&metadata());
    assert!(
        faults.is_empty(),
        "the order is {STAGES:?}, but:\n{}",
        faults.join("\n")
    );
}

#[test]
fn a_dependency_on_a_later_stage_is_found() {
    let mut metadata = metadata();
    let path = format!(
        "{}/crates/providers/powerdns",
        metadata["workspace_root"].as_str().unwrap()
    );
    let packages = metadata["packages"].as_array_mut().unwrap();
    let engine = packages
        .iter_mut()
        .find(|package| package["name"] == "zonewright-engine")
        .unwrap();
    engine["dependencies"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "zonewright-powerdns", "path": path}));
    let expected = r#""zonewright-engine" depends on "zonewright-powerdns""#.to_owned();
    assert!(dependencies_against_the_order(&metadata).contains(&expected));
}
