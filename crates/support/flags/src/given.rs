//! A command line that has been read.

use std::collections::BTreeMap;

use crate::{Error, Flag, Group, Shape, Support, Value};

/// Has no `Debug`, since it holds secrets.
#[derive(Clone)]
pub struct Given {
    pub(crate) groups: Vec<&'static Group>,
    pub(crate) values: BTreeMap<&'static str, Vec<String>>,
}

impl Given {
    /// The value that was given, or the default.
    pub fn value<T: Value>(&self, field: &str) -> Result<T, Error> {
        let flag = self
            .flags()
            .map(|(_, flag)| flag)
            .find(|flag| flag.field == field);
        let flag = flag.ok_or_else(|| Error(format!("{field} is not in the table of flags")))?;
        T::parse_all(&self.texts(flag)).map_err(|why| Error(format!("--{}: {why}", flag.name())))
    }

    /// One notice for each flag that was given and has no effect with `provider`, or the flags that
    /// are refused.
    pub fn review(&self, provider: &str) -> Result<Vec<String>, Error> {
        let mut notices = Vec::new();
        let mut refusals = Vec::new();
        for (group, flag) in self.given() {
            let name = flag.name();
            let note = flag.note;
            match flag.support {
                _ if !group.applies_to(provider) => {
                    notices.push(format!(
                        "--{name} has no effect with --provider={provider}."
                    ));
                }
                Support::Needless => notices.push(format!("--{name} is needless here. {note}")),
                Support::Refused if !self.is_default(flag) => {
                    refusals.push(format!("--{name} is refused. {note}"))
                }
                Support::Refused | Support::Works => {}
            }
        }
        if refusals.is_empty() {
            Ok(notices)
        } else {
            Err(Error(refusals.join("\n")))
        }
    }

    /// What was given, as one line that is fit for a log.
    pub fn summary(&self) -> String {
        let arguments = self.given().flat_map(|(_, flag)| {
            self.texts(flag).into_iter().map(|text| match flag.shape {
                Shape::Switch if bool::parse(text) == Ok(true) => format!("--{}", flag.name()),
                Shape::Switch => format!("--no-{}", flag.name()),
                Shape::Secret => format!("--{}=***", flag.name()),
                Shape::One | Shape::List => format!(
                    "--{}={}",
                    flag.name(),
                    without_password(text).escape_debug()
                ),
            })
        });
        arguments.collect::<Vec<_>>().join(" ")
    }

    fn flags(&self) -> impl Iterator<Item = (&'static Group, &'static Flag)> {
        self.groups
            .iter()
            .flat_map(|&group| group.flags.iter().map(move |flag| (group, flag)))
    }

    fn given(&self) -> impl Iterator<Item = (&'static Group, &'static Flag)> {
        self.flags()
            .filter(|(_, flag)| self.values.contains_key(flag.field))
    }

    fn texts(&self, flag: &Flag) -> Vec<&str> {
        let given = self.values.get(flag.field);
        given.map_or_else(
            || flag.default.to_vec(),
            |texts| texts.iter().map(String::as_str).collect(),
        )
    }

    fn is_default(&self, flag: &Flag) -> bool {
        let texts = self.texts(flag);
        match flag.shape {
            Shape::Switch => bool::parse_all(&texts) == bool::parse_all(flag.default),
            _ => texts == flag.default || texts.iter().all(|text| text.is_empty()),
        }
    }
}

fn without_password(text: &str) -> String {
    match text
        .split_once("://")
        .and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1)))
    {
        Some((scheme, host)) => format!("{scheme}://***@{host}"),
        None => text.to_owned(),
    }
}
