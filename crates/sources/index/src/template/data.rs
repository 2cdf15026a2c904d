//! An object as a template sees it: with the field names of Kubernetes's Go types.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gotmpl::Value;
use serde_json::Value as Json;

use crate::kinds::Asks;
use crate::subject::Object;
use crate::{Labels, Source};

type Fields = BTreeMap<Arc<str>, Value>;

/// Fields that are Go maps, whose keys are data and stay as they are.
const MAPS: [&str; 7] = [
    "labels",
    "annotations",
    "selector",
    "matchLabels",
    "nodeSelector",
    "capacity",
    "allocatable",
];

/// Strings that JSON leaves out when they are empty.
const OMITTED_TEXTS: [&str; 14] = [
    "ClusterIP",
    "ExternalName",
    "GenerateName",
    "Host",
    "HostIP",
    "Hostname",
    "IP",
    "LoadBalancerIP",
    "Name",
    "NodeName",
    "PodIP",
    "ProviderID",
    "Subdomain",
    "Type",
];

/// The Go names that the templates use. Each is its JSON key but for letter case, so only these
/// need building.
pub(super) struct GoFields(BTreeSet<Arc<str>>);

impl GoFields {
    pub fn mentioned_in<'a>(templates: impl Iterator<Item = &'a String>) -> Self {
        let words = templates
            .flat_map(|text| text.split(|character: char| !character.is_ascii_alphanumeric()));
        Self(
            words
                .filter(|word| word.starts_with(char::is_uppercase))
                .map(Arc::from)
                .collect(),
        )
    }

    pub fn data(&self, object: &Object, asks: Asks, version: &str) -> Value {
        let json: Json = serde_json::from_str(object.json).unwrap_or_default();
        let mut fields = if asks.source == Source::Unstructured {
            unstructured(&json)
        } else {
            self.of_struct(&json)
        };
        // Go embeds the metadata, so its fields are also the object's own.
        let mut metadata = self.of_struct(&json["metadata"]);
        let map = |map: &Labels| {
            map_of(
                map.iter()
                    .map(|(key, value)| (key.as_str().into(), text(value)))
                    .collect(),
            )
        };
        let always = [
            ("Name", text(&object.metadata.name)),
            ("Namespace", text(&object.namespace)),
            ("Labels", map(&object.metadata.labels)),
            ("Annotations", map(&object.metadata.annotations)),
        ];
        for (field, value) in always {
            metadata.extend([
                (field.into(), value.clone()),
                (format!("Get{field}").into(), value),
            ]);
        }
        fields.extend(metadata.clone());
        // The items of a list of a built-in kind do not say what they are.
        let api_version = [asks.kind.group, version].join("/");
        fields.insert(
            "APIVersion".into(),
            text(api_version.trim_start_matches('/')),
        );
        fields.insert("Kind".into(), text(asks.kind.name));
        fields.insert("ObjectMeta".into(), map_of(metadata));
        map_of(fields)
    }

    fn of_struct(&self, json: &Json) -> Fields {
        let field = |name: &str| match json
            .as_object()?
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
        {
            Some((key, value)) if MAPS.contains(&key.as_str()) => Some(plain(value)),
            Some((key, value))
                if key == "targetPort"
                    && (self.0.contains("IntVal") || self.0.contains("StrVal")) =>
            {
                Some(int_or_string(value))
            }
            Some((_, value)) => Some(self.of_value(value)),
            None => OMITTED_TEXTS.contains(&name).then(|| text("")),
        };
        self.0
            .iter()
            .filter_map(|name| Some((name.clone(), field(name)?)))
            .collect()
    }

    fn of_value(&self, json: &Json) -> Value {
        match json {
            // Go holds every struct true, but an empty map false.
            Json::Object(_) => map_of(
                self.of_struct(json)
                    .into_iter()
                    .chain([("".into(), Value::Nil)])
                    .collect(),
            ),
            Json::Array(items) => {
                Value::List(items.iter().map(|item| self.of_value(item)).collect())
            }
            scalar => plain(scalar),
        }
    }
}

/// A port's number or name is a struct in Go, though it prints as itself.
fn int_or_string(json: &Json) -> Value {
    let number = json.as_i64().unwrap_or_default();
    let name = json.as_str().unwrap_or_default();
    map_of(
        [
            ("IntVal".into(), Value::Int(number)),
            ("StrVal".into(), text(name)),
        ]
        .into(),
    )
}

fn unstructured(json: &Json) -> Fields {
    let parts = [
        ("Object", json),
        ("Metadata", &json["metadata"]),
        ("Spec", &json["spec"]),
        ("Status", &json["status"]),
    ];
    parts
        .map(|(field, json)| (field.into(), plain(json)))
        .into()
}

fn text(text: &str) -> Value {
    Value::String(text.into())
}

/// JSON with its keys as they are.
pub(super) fn plain(json: &Json) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(number) => number.as_i64().map_or_else(
            || Value::Float(number.as_f64().unwrap_or_default()),
            Value::Int,
        ),
        Json::String(content) => text(content),
        Json::Array(items) => Value::List(items.iter().map(plain).collect()),
        Json::Object(fields) => map_of(
            fields
                .iter()
                .map(|(key, value)| (key.as_str().into(), plain(value)))
                .collect(),
        ),
    }
}

fn map_of(fields: Fields) -> Value {
    Value::Map(Arc::new(fields))
}
