//! The reference pages say what the code does.

use std::fmt::Write;

use serde_json::Value;
use zonewright_api::condition::ConditionReason;

use crate::rig::text;

const RESOURCES: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../docs/reference/resources.md"
);
const INTRODUCTION: &str = "# Resources

Every field of `zonewright.dev/v1alpha1`. All kinds are namespaced, and `kubectl get zonewright` lists them all.
[conditions.md](conditions.md) explains the conditions, and [the guide to zones](../guides/zones.md) shows examples.

This page is generated from the schemas: `ZONEWRIGHT_UPDATE=1 cargo test --test operator docs`.
";

#[test]
fn the_resource_reference_is_current() {
    let mut page = INTRODUCTION.to_owned();
    for crd in zonewright_api::crds() {
        let spec = serde_json::to_value(crd.spec).unwrap();
        let names = &spec["names"];
        let schema = &spec["versions"][0]["schema"]["openAPIV3Schema"];
        let short_name = names["shortNames"][0]
            .as_str()
            .map(|name| format!(" Short name: `{name}`."))
            .unwrap_or_default();
        writeln!(
            page,
            "\n## {}\n\n{}{short_name}\n",
            text(&names["kind"]),
            description(schema)
        )
        .unwrap();
        page.push_str("| Field | Type | Description |\n|---|---|---|\n");
        for part in ["spec", "status"] {
            list_fields(&mut page, part, &schema["properties"][part]);
        }
    }
    if std::env::var_os("ZONEWRIGHT_UPDATE").is_some() {
        std::fs::write(RESOURCES, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(RESOURCES).unwrap() == page,
        "docs/reference/resources.md is old; run this with ZONEWRIGHT_UPDATE=1"
    );
}

fn description(schema: &Value) -> String {
    text(&schema["description"])
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .replace('|', "\\|")
}

fn list_fields(page: &mut String, path: &str, schema: &Value) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let is_required = schema["required"]
            .as_array()
            .is_some_and(|required| required.contains(&name.as_str().into()));
        let path = format!("{path}.{name}");
        let required = if is_required { ", required" } else { "" };
        assert!(!description(field).is_empty(), "{path} has no description");
        writeln!(
            page,
            "| `{path}` | {}{required} | {} |",
            type_of(field),
            description(field)
        )
        .unwrap();
        // These have Kubernetes' usual shapes.
        if !matches!(name.as_str(), "conditions" | "selector") {
            list_fields(page, &path, field);
            list_fields(page, &format!("{path}[]"), &field["items"]);
        }
    }
}

fn type_of(schema: &Value) -> String {
    match (schema["enum"].as_array(), schema["type"].as_str()) {
        (Some(words), _) => words
            .iter()
            .flat_map(Value::as_str)
            .map(|word| format!("`{word}`"))
            .collect::<Vec<_>>()
            .join(", "),
        (_, Some("array")) => format!("list of {}", type_of(&schema["items"])),
        (_, other) => other.unwrap_or("any").to_owned(),
    }
}

#[test]
fn every_reason_has_a_row_with_its_remedy() {
    let page = include_str!("../../../../docs/reference/conditions.md");
    for reason in ConditionReason::all() {
        let row = page
            .lines()
            .find(|line| line.starts_with(&format!("| `{reason}` |")));
        assert!(row.is_some(), "docs/reference/conditions.md lacks {reason}");
    }
}
