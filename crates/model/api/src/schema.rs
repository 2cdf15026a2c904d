//! Pieces of schema that cannot be derived.

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};
use zonewright_core::RecordType;

/// Turns an enum's `oneOf` into plain fields and a rule, whose refusal a person can read.
pub fn exactly_one_field(schema: &mut Schema) {
    let Some(Value::Array(variants)) = schema.remove("oneOf") else {
        return;
    };
    let mut fields = Map::new();
    for variant in &variants {
        for (name, field) in variant["properties"].as_object().into_iter().flatten() {
            let mut field = field.clone();
            field["description"] = variant["description"].clone();
            fields.insert(name.clone(), field);
        }
    }
    let names: Vec<&str> = fields.keys().map(String::as_str).collect();
    let count: Vec<String> = names
        .iter()
        .map(|name| format!("(has(self.{name}) ? 1 : 0)"))
        .collect();
    let rule = format!("{} == 1", count.join(" + "));
    let message = format!("give exactly one of {}", names.join(", "));
    schema.insert(
        "x-kubernetes-validations".into(),
        json!([{"rule": rule, "message": message}]),
    );
    schema.insert("type".into(), "object".into());
    schema.insert("properties".into(), fields.into());
}

pub fn record_type(_: &mut SchemaGenerator) -> Schema {
    let named = RecordType::list(RecordType::publishable()).replace(", ", "|");
    json_schema!({"type": "string", "pattern": format!("^({named}|TYPE[0-9]{{1,5}})$")})
}

pub fn record_types(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "maxItems": 32, "items": record_type(generator)})
}

pub fn conditions(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
        "items": {
            "type": "object",
            "required": ["type", "status", "reason", "message", "lastTransitionTime"],
            "properties": {
                "type": {"type": "string", "description": "What the condition is about."},
                "status": {"type": "string", "enum": ["True", "False", "Unknown"], "description": "Whether it holds."},
                "reason": {"type": "string", "description": "Why, in one word."},
                "message": {"type": "string", "description": "Why, and what to do about it."},
                "observedGeneration": {
                    "type": "integer",
                    "format": "int64",
                    "description": "The generation of the object that the condition speaks of.",
                },
                "lastTransitionTime": {
                    "type": "string",
                    "format": "date-time",
                    "description": "When the status last changed.",
                },
            },
        },
    })
}
