//! Finds the objects in a document.

use std::path::Path;
use std::sync::Arc;

use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{Document, LineFinder, Parsed, object_too_large};
use crate::{Key, MAX_OBJECT_BYTES, MAX_OBJECTS, Manifest, Position, Problem};

/// Files that sit beside manifests and look like them, but never reach a cluster.
const TOOL_GROUPS: [&str; 1] = ["kustomize.config.k8s.io"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head<'a> {
    #[serde(borrow)]
    api_version: Option<&'a RawValue>,
    #[serde(borrow)]
    kind: Option<&'a RawValue>,
    #[serde(borrow)]
    metadata: Option<&'a RawValue>,
    #[serde(borrow)]
    items: Option<&'a RawValue>,
    spec: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata<'a> {
    #[serde(borrow)]
    name: Option<&'a RawValue>,
    #[serde(borrow)]
    generate_name: Option<&'a RawValue>,
    #[serde(borrow)]
    namespace: Option<&'a RawValue>,
}

/// The items of a typed list, as the API server sends it, do not repeat their type.
#[derive(Default)]
struct Implied {
    api_version: Option<String>,
    kind: Option<String>,
}

pub(super) fn collect(document: &Document<'_>, path: &Arc<Path>, parsed: &mut Parsed) {
    parsed.has_content = true;
    let mut finder = LineFinder {
        rest: &document.json,
        line: document.line,
    };
    let mut item_lines = document.item_lines.iter().copied();
    // Last in, first out, so that a List's items come before whatever follows it.
    let mut waiting = vec![(&*document.json, Arc::new(Implied::default()), 0)];
    let mut line = document.line;
    while let Some((json, implied, depth)) = waiting.pop().filter(|_| !parsed.is_full()) {
        line = finder.line_of(json).max(if depth == 1 {
            item_lines.next().unwrap_or(line)
        } else {
            line
        });
        match read(
            json,
            &implied,
            Position {
                path: path.clone(),
                line,
            },
        ) {
            Ok(Content::Object(manifest)) => parsed.objects.push(manifest),
            Ok(Content::List(items, implied)) => {
                if let Err(message) = parsed.count(items.len()) {
                    return parsed.problems.push(Problem::new(path, line, message));
                }
                let implied = Arc::new(implied);
                waiting.extend(
                    items
                        .iter()
                        .rev()
                        .map(|item| (item.get(), implied.clone(), depth + 1)),
                );
            }
            Ok(Content::Nothing) => {}
            Err(message) => parsed.problems.push(Problem::new(path, line, message)),
        }
    }
}

enum Content<'a> {
    Object(Manifest),
    List(Vec<&'a RawValue>, Implied),
    Nothing,
}

fn read<'a>(json: &'a str, implied: &Implied, position: Position) -> Result<Content<'a>, String> {
    if json.starts_with('[') {
        return Ok(Content::List(items(json)?, Implied::default()));
    }
    let head: Head = mapping(json)
        .ok_or("this is not a Kubernetes object, which has apiVersion, kind and metadata")?;
    let required = |field, given, implied: &Option<String>| {
        text(field, given)?
            .or_else(|| implied.clone())
            .ok_or_else(|| format!("this object has no {field}; add it"))
    };
    let kind = required("kind", head.kind, &implied.kind)?;
    if let Some(item_kind) = kind
        .strip_suffix("List")
        .filter(|item_kind| head.items.is_some() || item_kind.is_empty())
    {
        let kind = Some(item_kind.to_owned()).filter(|kind| !kind.is_empty());
        let api_version = text("apiVersion", head.api_version)?.filter(|_| kind.is_some());
        return Ok(Content::List(
            items(head.items.map_or("[]", RawValue::get))?,
            Implied { api_version, kind },
        ));
    }
    let api_version = required("apiVersion", head.api_version, &implied.api_version)?;
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    if TOOL_GROUPS.contains(&group) {
        return Ok(Content::Nothing);
    }
    let metadata: Metadata = head
        .metadata
        .and_then(|metadata| mapping(metadata.get()))
        .unwrap_or_default();
    let name = required(
        "metadata.name",
        metadata.name.or(metadata.generate_name),
        &None,
    )?;
    let namespace =
        text("metadata.namespace", metadata.namespace)?.unwrap_or_else(|| "default".into());
    let key = Key {
        group: group.into(),
        kind: kind.into(),
        namespace: namespace.into(),
        name: name.into(),
    };
    if json.len() > MAX_OBJECT_BYTES {
        return Err(object_too_large(key));
    }
    let has_spec = head.spec.is_some();
    Ok(Content::Object(Manifest {
        key,
        api_version: api_version.into(),
        position,
        json: json.into(),
        has_spec,
    }))
}

fn mapping<'a, T: Deserialize<'a>>(json: &'a str) -> Option<T> {
    json.starts_with('{')
        .then(|| serde_json::from_str(json).ok())?
}

fn items(json: &str) -> Result<Vec<&RawValue>, String> {
    serde_json::Deserializer::from_str(json)
        .deserialize_seq(Items)
        .map_err(|_| "items must be a list".into())
}

/// Keeps one item past the limit, so that too many show.
struct Items;

impl<'a> Visitor<'a> for Items {
    type Value = Vec<&'a RawValue>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            if items.len() <= MAX_OBJECTS {
                items.push(item);
            }
        }
        Ok(items)
    }
}

/// Kubernetes allows no name this long, and no control characters in one.
fn text(field: &str, value: Option<&RawValue>) -> Result<Option<String>, String> {
    let Some(value) = value else { return Ok(None) };
    match serde_json::from_str::<String>(value.get()) {
        Ok(text) if text.len() > 512 || text.contains(char::is_control) => {
            Err(format!("{field} is not a name"))
        }
        Ok(text) => Ok(Some(text).filter(|text| !text.is_empty())),
        Err(_) => Err(format!("{field} must be text; put it in quotes")),
    }
}
