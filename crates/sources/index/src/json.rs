//! Reads the few fields that we use out of an object's JSON.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use zonewright_core::{Hold, HoldCause, excerpt};

use crate::Labels;

/// Declares structs that take camelCase keys, default what is missing and ignore the rest.
macro_rules! shapes {
    ($($(#[$attribute:meta])* $visibility:vis struct $name:ident { $($fields:tt)* })*) => {$(
        #[derive(Default, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $(#[$attribute])*
        $visibility struct $name { $($fields)* }
    )*};
}
pub(crate) use shapes;

shapes! {
    pub(crate) struct Metadata {
        pub name: String,
        pub namespace: String,
        pub uid: String,
        pub generation: i64,
        pub creation_timestamp: Option<String>,
        pub deletion_timestamp: Option<String>,
        pub labels: Labels,
        pub annotations: Labels,
    }

    pub(crate) struct Unread {}

    struct Head {
        metadata: Metadata,
    }
}

#[derive(Deserialize)]
pub(crate) struct Body<Spec, Status> {
    #[serde(default)]
    pub spec: Spec,
    #[serde(default)]
    pub status: Status,
}

/// As in Go, `null` counts as absent. An error names its field.
pub(crate) fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Hold> {
    serde_json::from_str(json).or_else(|_| {
        let invalid = |problem: String| Hold::new(HoldCause::Invalid, problem);
        let mut value: Value =
            serde_json::from_str(json).map_err(|error| invalid(format!("bad JSON: {error}")))?;
        drop_nulls(&mut value);
        serde_path_to_error::deserialize(value).map_err(|error| {
            let field = error.path().to_string();
            let problem = error.inner().to_string();
            invalid(format!(
                "{} cannot be read: {}",
                excerpt(&field),
                excerpt(&problem)
            ))
        })
    })
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            for field in fields.values_mut() {
                drop_nulls(field);
            }
        }
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            for item in items {
                drop_nulls(item);
            }
        }
        _ => {}
    }
}

/// The object's metadata; if that does not parse, as much as names the object, and the fault.
pub(crate) fn metadata(json: &str) -> (Metadata, Option<Hold>) {
    match parse::<Head>(json) {
        Ok(head) => (head.metadata, None),
        Err(fault) => {
            let value: Value = serde_json::from_str(json).unwrap_or_default();
            let text = |field: &str| value["metadata"][field].as_str().map(str::to_owned);
            let identity = Metadata {
                name: text("name").unwrap_or_default(),
                namespace: text("namespace").unwrap_or_default(),
                uid: text("uid").unwrap_or_default(),
                generation: value["metadata"]["generation"].as_i64().unwrap_or_default(),
                creation_timestamp: text("creationTimestamp"),
                deletion_timestamp: text("deletionTimestamp"),
                ..Metadata::default()
            };
            (identity, Some(fault))
        }
    }
}
