//! The objects that `kubectl apply --prune` would delete.

use serde::Deserialize;
use serde_json::value::RawValue;
use zonewright_index::{Labels, Selector};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    labels: Labels,
    owner_references: Vec<serde::de::IgnoredAny>,
}

/// What a controller has made was never in any manifest.
pub fn selects(selector: &Selector, item: &RawValue) -> bool {
    let Object { metadata } = serde_json::from_str(item.get()).unwrap_or_default();
    metadata.owner_references.is_empty() && selector.matches(&metadata.labels)
}
