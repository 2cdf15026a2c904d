//! ExternalDNS's Go templates. They depend on the object alone, so they run once, as it arrives.

mod calls;
mod data;
mod functions;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gotmpl::parse::Parser;
use gotmpl::{Template, Value};
use zonewright_core::{Hold, HoldCause, excerpt};

use self::data::GoFields;
use crate::kinds::Asks;
use crate::subject::Object;
use crate::{Config, ConfigError, Source};

/// The most loop turns, and the most bytes of output, for one object.
const MAX_TURNS: u64 = 100_000;
const MAX_OUTPUT: usize = 1 << 20;

/// What each template gave for one object.
pub(crate) struct Templated {
    pub names: Result<Vec<String>, Hold>,
    pub targets: Result<Vec<String>, Hold>,
    pub pairs: Result<Vec<String>, Hold>,
}

/// The three templates, once for each source, since `isSource` differs between them.
pub(crate) struct Templates {
    flags: BTreeMap<Source, [Flag; 3]>,
    fields: GoFields,
}

struct Flag {
    name: &'static str,
    template: Option<Template>,
}

impl Templates {
    pub fn new(config: &Config) -> Result<Option<Self>, ConfigError> {
        let parse = |source| -> Result<_, ConfigError> {
            Ok([
                Flag::parse("--fqdn-template", &config.fqdn_templates, source)?,
                Flag::parse("--target-template", &config.target_templates, source)?,
                Flag::parse(
                    "--fqdn-target-template",
                    &config.fqdn_target_templates,
                    source,
                )?,
            ])
        };
        if parse(Source::Empty)?
            .iter()
            .all(|flag| flag.template.is_none())
        {
            return Ok(None);
        }
        let untemplated = [
            Source::DnsRecord,
            Source::Crd,
            Source::Gateway,
            Source::Ambassador,
            Source::Kong,
        ];
        let sources = config
            .sources
            .iter()
            .filter(|source| !untemplated.contains(source));
        let flags = sources
            .map(|source| Ok((*source, parse(*source)?)))
            .collect::<Result<_, _>>()?;
        let texts = config
            .fqdn_templates
            .iter()
            .chain(&config.target_templates)
            .chain(&config.fqdn_target_templates);
        Ok(Some(Self {
            flags,
            fields: GoFields::mentioned_in(texts),
        }))
    }

    pub fn render(&self, object: &Object, asks: Asks, version: &str) -> Option<Arc<Templated>> {
        let flags = self.flags.get(&asks.source)?;
        let data = self.fields.data(object, asks, version);
        let [names, targets, pairs] = flags.each_ref().map(|flag| flag.render(&data));
        Some(Arc::new(Templated {
            names,
            targets,
            pairs,
        }))
    }
}

impl Flag {
    fn parse(name: &'static str, texts: &[String], source: Source) -> Result<Self, ConfigError> {
        let text = texts.join(",");
        if text.trim().is_empty() {
            return Ok(Self {
                name,
                template: None,
            });
        }
        let refused =
            |problem: String| ConfigError(format!("{name} is not a usable Go template: {problem}"));
        let functions = functions::all(source);
        let (body, defined) = Parser::new(&text, "{{", "}}")
            .and_then(Parser::parse)
            .map_err(|error| refused(error.to_string()))?;
        let mut called = Vec::new();
        for list in defined.iter().map(|define| &define.body).chain([&body]) {
            calls::in_list(list, &mut called);
        }
        if let Some(unknown) = called
            .iter()
            .find(|name| !functions.contains_key(**name) && !calls::BUILT_IN.contains(name))
        {
            return Err(refused(format!("there is no function {unknown:?}")));
        }
        let template = Template::new(name)
            .max_range_iters(MAX_TURNS)
            .funcs(functions)
            .parse(&text);
        Ok(Self {
            name,
            template: Some(template.map_err(|error| refused(error.to_string()))?),
        })
    }

    fn render(&self, data: &Value) -> Result<Vec<String>, Hold> {
        let Some(template) = &self.template else {
            return Ok(Vec::new());
        };
        let failed = |problem: String| {
            Hold::new(
                HoldCause::Invalid,
                format!("{} fails on it: {problem}", self.name),
            )
        };
        let mut output = Bounded(String::new());
        template
            .execute_fmt(&mut output, data)
            .map_err(|error| failed(excerpt(&error.to_string())))?;
        let items = output
            .0
            .split(',')
            .map(str::trim)
            .map(|item| item.strip_suffix('.').unwrap_or(item));
        Ok(items
            .filter(|item| !item.is_empty())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(str::to_owned)
            .collect())
    }
}

struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        if self.0.len() + text.len() > MAX_OUTPUT {
            Err(std::fmt::Error)
        } else {
            self.0.write_str(text)
        }
    }
}
