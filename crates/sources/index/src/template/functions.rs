//! The functions that ExternalDNS adds to Go's.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use gotmpl::{FuncMap, Result, TemplateError, Value, ValueFunc};

use super::{MAX_OUTPUT, data};
use crate::Source;

pub(super) fn all(source: Source) -> FuncMap {
    let text = |text: &str| Ok(Value::String(text.into()));
    let truth = |holds| Ok(Value::Bool(holds));
    [
        of_texts("contains", move |[subject, part]| {
            truth(subject.contains(part))
        }),
        of_texts("trimPrefix", move |[subject, prefix]| {
            text(subject.strip_prefix(prefix).unwrap_or(subject))
        }),
        of_texts("trimSuffix", move |[subject, suffix]| {
            text(subject.strip_suffix(suffix).unwrap_or(subject))
        }),
        of_texts("trim", move |[subject]| text(subject.trim())),
        of_texts("toLower", move |[subject]| text(&subject.to_lowercase())),
        of_texts("replace", move |[old, new, subject]| {
            let growth = subject
                .matches(old)
                .count()
                .saturating_mul(new.len().saturating_sub(old.len()));
            if growth > MAX_OUTPUT {
                Err(failure("replace makes too long a text"))
            } else {
                text(&subject.replace(old, new))
            }
        }),
        of_texts("isIPv4", move |[subject]| {
            truth(subject.parse::<Ipv4Addr>().is_ok())
        }),
        of_texts("isIPv6", move |[subject]| {
            truth(subject.parse::<Ipv6Addr>().is_ok())
        }),
        of_texts("fromJson", |[json]| {
            Ok(serde_json::from_str(json).map_or(Value::Nil, |json| data::plain(&json)))
        }),
        of_texts("isSource", move |[name]| {
            match name.to_ascii_lowercase().as_str() {
                "connector" | "fake" => truth(false),
                name => name
                    .parse::<Source>()
                    .map_or_else(|error| Err(failure(error)), |named| truth(named == source)),
            }
        }),
        ("hasKey".into(), Arc::new(has_key)),
        ("index".into(), Arc::new(index)),
        ("len".into(), Arc::new(len)),
    ]
    .into()
}

/// A function of `N` strings. A missing value counts as Go's zero, the empty string.
fn of_texts<const N: usize>(
    name: &'static str,
    function: impl Fn([&str; N]) -> Result<Value> + Send + Sync + 'static,
) -> (String, ValueFunc) {
    let checked = move |arguments: &[Value]| {
        let texts = arguments.iter().map(|value| {
            if matches!(value, Value::Nil) {
                Some("")
            } else {
                value.as_str()
            }
        });
        let texts = texts
            .collect::<Option<Vec<_>>>()
            .and_then(|texts| texts.try_into().ok());
        function(texts.ok_or_else(|| failure(format!("{name} takes {N} string(s)")))?)
    };
    (name.into(), Arc::new(checked))
}

/// In Go a map of strings, even an absent one, gives the empty string for a key that it lacks.
fn index(arguments: &[Value]) -> Result<Value> {
    let (first, keys) = arguments
        .split_first()
        .ok_or_else(|| failure("index takes a map or a list"))?;
    keys.iter()
        .try_fold(first.clone(), |value, key| match (&value, key) {
            (Value::Nil, Value::String(_)) => Ok(Value::String("".into())),
            (Value::Map(map), Value::String(key))
                if map.values().all(|value| value.as_str().is_some()) =>
            {
                Ok(map
                    .get(key)
                    .cloned()
                    .unwrap_or_else(|| Value::String("".into())))
            }
            _ => value.index(key),
        })
}

/// An absent list is an empty one.
fn len(arguments: &[Value]) -> Result<Value> {
    let length = match arguments {
        [Value::Nil] => Some(0),
        [value] => value.len(),
        _ => None,
    };
    length
        .map(|length| Value::Int(length as i64))
        .ok_or_else(|| failure("len takes a string, a list or a map"))
}

fn has_key(arguments: &[Value]) -> Result<Value> {
    match arguments {
        [Value::Map(map), Value::String(key)] => Ok(Value::Bool(map.contains_key(key))),
        [Value::Nil, Value::String(_)] => Ok(Value::Bool(false)),
        _ => Err(failure("hasKey takes a map and a string")),
    }
}

fn failure(problem: impl ToString) -> TemplateError {
    TemplateError::Exec(problem.to_string())
}
