//! Kubernetes label selectors.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Deserialize;
use zonewright_core::excerpt;

/// Labels or annotations.
pub type Labels = BTreeMap<String, String>;

/// Requirements that must all hold; the default matches everything.
///
/// `FromStr` reads the form of `kubectl -l`, and `Deserialize` a `LabelSelector`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "LabelSelector")]
pub struct Selector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a selector; write key=value, key!=value, key in (a,b), key notin (a,b), key or \
     !key"
)]
pub struct SelectorError(String);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Requirement {
    key: String,
    test: Test,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Test {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists,
    DoesNotExist,
    Above(i64),
    Below(i64),
}

impl Selector {
    /// Builds a selector from a `LabelSelector`'s `matchLabels`, and its expressions as key,
    /// operator and values.
    pub fn from_parts<'a>(
        match_labels: impl IntoIterator<Item = (&'a String, &'a String)>,
        expressions: impl IntoIterator<Item = (&'a str, &'a str, &'a [String])>,
    ) -> Result<Self, SelectorError> {
        let labels = match_labels
            .into_iter()
            .map(|(key, value)| (key.as_str(), "In", std::slice::from_ref(value)));
        let requirements = labels.chain(expressions).map(|(key, operator, values)| {
            let test = match (operator, values.is_empty()) {
                ("In", false) => Test::In(values.to_vec()),
                ("NotIn", false) => Test::NotIn(values.to_vec()),
                ("Exists", true) => Test::Exists,
                ("DoesNotExist", true) => Test::DoesNotExist,
                _ => {
                    return Err(SelectorError(excerpt(&format!(
                        "{key} {operator} ({})",
                        values.join(",")
                    ))));
                }
            };
            Ok(Requirement {
                key: key.into(),
                test,
            })
        });
        requirements.collect::<Result<_, _>>().map(Self)
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|Requirement { key, test }| {
            let value = labels.get(key);
            let number = || value.and_then(|value| value.parse::<i64>().ok());
            match test {
                Test::In(values) => value.is_some_and(|value| values.contains(value)),
                Test::NotIn(values) => !value.is_some_and(|value| values.contains(value)),
                Test::Exists => value.is_some(),
                Test::DoesNotExist => value.is_none(),
                Test::Above(bound) => number().is_some_and(|number| number > *bound),
                Test::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }

    pub(crate) fn mentions(&self, key: &str) -> bool {
        self.0.iter().any(|requirement| requirement.key == key)
    }
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_list = false;
        let ends_requirement = |character| {
            in_list = character == '(' || (in_list && character != ')');
            character == ',' && !in_list
        };
        let requirements = text
            .split(ends_requirement)
            .map(|part| requirement(part.trim()));
        requirements
            .collect::<Option<_>>()
            .map(Self)
            .ok_or_else(|| SelectorError(excerpt(text)))
    }
}

fn requirement(text: &str) -> Option<Requirement> {
    let (negated, text) = text
        .strip_prefix('!')
        .map_or((false, text), |rest| (true, rest.trim_start()));
    let (key, rest) = text.split_at(
        text.find(|character| !is_word(character))
            .unwrap_or(text.len()),
    );
    let test = match (negated, rest.trim_start()) {
        (false, "") => Test::Exists,
        (true, "") => Test::DoesNotExist,
        (false, rest) => comparison(rest)?,
        (true, _) => return None,
    };
    (!key.is_empty()).then(|| Requirement {
        key: key.into(),
        test,
    })
}

fn comparison(text: &str) -> Option<Test> {
    let operator = ["==", "=", "!=", ">", "<", "in", "notin"]
        .into_iter()
        .find(|word| text.starts_with(word))?;
    let operand = text[operator.len()..].trim();
    let value = |text: &str| {
        text.trim()
            .chars()
            .all(is_word)
            .then(|| text.trim().to_owned())
    };
    let list = || {
        operand
            .strip_prefix('(')?
            .strip_suffix(')')?
            .split(',')
            .map(value)
            .collect::<Option<_>>()
    };
    Some(match operator {
        "!=" => Test::NotIn(vec![value(operand)?]),
        ">" => Test::Above(operand.parse().ok()?),
        "<" => Test::Below(operand.parse().ok()?),
        "in" => Test::In(list()?),
        "notin" => Test::NotIn(list()?),
        _ => Test::In(vec![value(operand)?]),
    })
}

fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-_./".contains(character)
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct LabelSelector {
    match_labels: Option<Labels>,
    match_expressions: Option<Vec<Expression>>,
}

#[derive(Clone, PartialEq, Deserialize)]
struct Expression {
    key: String,
    operator: String,
    values: Option<Vec<String>>,
}

impl TryFrom<LabelSelector> for Selector {
    type Error = SelectorError;

    fn try_from(selector: LabelSelector) -> Result<Self, SelectorError> {
        let expressions = selector.match_expressions.iter().flatten().map(
            |Expression {
                 key,
                 operator,
                 values,
             }| {
                (
                    key.as_str(),
                    operator.as_str(),
                    values.as_deref().unwrap_or_default(),
                )
            },
        );
        Self::from_parts(selector.match_labels.iter().flatten(), expressions)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels() -> Labels {
        [("app", "web"), ("example.com/rank", "3")]
            .map(|(key, value)| (key.into(), value.into()))
            .into()
    }

    #[test]
    fn every_operator_of_the_string_form_works() {
        let matches = |text: &str| text.parse::<Selector>().unwrap().matches(&labels());
        for text in [
            "",
            "app",
            "!x",
            "app==web",
            "x!=y",
            "app in (a, web), example.com/rank>2",
            "x notin (a,b)",
        ] {
            assert!(matches(text), "{text}");
        }
        for text in [
            "x",
            "!app",
            "app=",
            "app != web",
            "app notin (web)",
            "example.com/rank<3",
            "app,x=y",
        ] {
            assert!(!matches(text), "{text}");
        }
        for text in [
            "=a", "a,", "a in b", "a in (b", "!a=b", "a b", "a>b", "a=b=c",
        ] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_label_selector_needs_a_known_operator() {
        let read = serde_json::from_str::<Selector>;
        let both = r#"{"matchLabels":{"app":"web"},"matchExpressions":[{"key":"x","operator":"DoesNotExist"}]}"#;
        assert_eq!(read(both).unwrap(), "app=web,!x".parse().unwrap());
        assert!(read("{}").unwrap().matches(&labels()));
        assert!(
            read(r#"{"matchExpressions":[{"key":"x","operator":"in","values":["a"]}]}"#).is_err()
        );
    }
}
