//! YAML to JSON text, straight from the parser's events, so that a large List never becomes a tree.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::value::RawValue;
use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle, Tag};
use zonewright_core::excerpt;

use super::{Document, Fault, count_lines, object_too_large, scalar, too_deep, too_many};
use crate::{MAX_ALIAS_BYTES, MAX_DEPTH, MAX_OBJECT_BYTES, MAX_OBJECTS};

const MERGE_KEY: &str = "<<";

/// Each document is parsed alone, so that a broken one does not hide those after it.
pub(super) fn documents(text: &str) -> impl Iterator<Item = Result<Document<'static>, Fault>> {
    let mut lines_before = 0;
    let mut alias_budget = MAX_ALIAS_BYTES;
    split(text).map(move |part| {
        let converter = Converter {
            lines_before,
            alias_budget: &mut alias_budget,
            state: State::default(),
        };
        lines_before += count_lines(part.as_bytes());
        // Files joined with `cat` keep their byte order marks.
        converter.convert(part.trim_start_matches('\u{feff}'))
    })
}

/// Cuts before each `---` and after each `...`, which always mark a document's edge at the start of
/// a line.
fn split(mut rest: &str) -> impl Iterator<Item = &str> {
    let is_marker = |line: &str, marker| {
        let after = line.trim_start_matches('\u{feff}').strip_prefix(marker);
        after.is_some_and(|after| {
            after
                .chars()
                .next()
                .is_none_or(|next| next.is_ascii_whitespace())
        })
    };
    std::iter::from_fn(move || {
        let mut end = 0;
        let mut has_begun = false;
        for line in rest.split_inclusive('\n') {
            if has_begun && is_marker(line, "---") {
                break;
            }
            end += line.len();
            if is_marker(line, "...") {
                break;
            }
            has_begun |= !line.trim().is_empty() && !line.starts_with(['%', '#']);
        }
        let part = &rest[..end];
        rest = &rest[end..];
        (!part.is_empty()).then_some(part)
    })
}

struct Converter<'a> {
    lines_before: usize,
    alias_budget: &'a mut usize,
    state: State,
}

#[derive(Default)]
struct State {
    json: String,
    open: Vec<Collection>,
    /// Each with the depth that it reaches.
    anchors: HashMap<usize, (String, usize)>,
    first_line: usize,
    item_lines: Vec<usize>,
    /// The keys and values since the document, or its latest item, began.
    object_bytes: usize,
}

struct Collection {
    start: usize,
    anchor: usize,
    /// The levels of nesting in it so far, itself included.
    height: usize,
    map: Option<Map>,
}

#[derive(Default)]
struct Map {
    keys: HashSet<String>,
    /// The key whose value comes next.
    key: Option<String>,
    merged: BTreeMap<String, Box<RawValue>>,
}

impl Converter<'_> {
    fn convert(mut self, text: &str) -> Result<Document<'static>, Fault> {
        let mut options = Options::default();
        options.set_emit_comments(false);
        for event in Parser::new_from_str_with_options(text, options) {
            let (event, span) = event.map_err(|error| {
                let line = error.marker().line().min(text.trim_end().lines().count());
                (
                    self.lines_before + line,
                    format!(
                        "this is not valid YAML: {}{}",
                        error.info(),
                        likely_cause(text, line)
                    ),
                )
            })?;
            let line = self.lines_before + span.start.line();
            self.take(event, line).map_err(|message| (line, message))?;
            self.state.check_size()?;
        }
        let State {
            json,
            first_line,
            item_lines,
            ..
        } = self.state;
        Ok(Document {
            json: if json.is_empty() {
                "null".into()
            } else {
                json.into()
            },
            line: first_line,
            item_lines,
        })
    }

    fn take(&mut self, event: Event<'_>, line: usize) -> Result<(), String> {
        let wants_key = self.state.map().is_some_and(|map| map.key.is_none());
        match event {
            Event::Scalar(text, _, anchor, _) if wants_key => {
                self.keep(anchor, quoted(&text), 0)?;
                self.state.key(text.into_owned())
            }
            Event::Alias(anchor) if wants_key => {
                let (json, _) = self.recall(anchor)?;
                self.state
                    .key(serde_json::from_str(&json).map_err(|_| "a key must be text")?)
            }
            Event::SequenceStart(..) | Event::MappingStart(..) if wants_key => {
                Err("a key must be text; if this is a template, render it first".into())
            }
            Event::Scalar(text, style, anchor, tag) => {
                let is_typed = tag
                    .as_deref()
                    .map_or(style == ScalarStyle::Plain, is_type_other_than_string);
                let json = is_typed
                    .then(|| scalar::non_string(&text))
                    .flatten()
                    .unwrap_or_else(|| quoted(&text));
                let start = self.state.begin_value(line, &json);
                self.end_value(start, anchor, 0)
            }
            Event::Alias(anchor) => {
                let (json, height) = self.recall(anchor)?;
                self.state.check_depth(height)?;
                let start = self.state.begin_value(line, &json);
                self.end_value(start, 0, height)
            }
            Event::SequenceStart(_, anchor, _) => self.state.begin_collection(line, anchor, None),
            Event::MappingStart(_, anchor, _) => {
                self.state
                    .begin_collection(line, anchor, Some(Map::default()))
            }
            Event::SequenceEnd | Event::MappingEnd => self.end_collection(),
            _ => Ok(()),
        }
    }

    fn end_collection(&mut self) -> Result<(), String> {
        let Some(Collection {
            start,
            anchor,
            height,
            map,
        }) = self.state.open.pop()
        else {
            return Ok(());
        };
        for (key, value) in map.iter().flat_map(|map| {
            map.merged
                .iter()
                .filter(|(key, _)| !map.keys.contains(*key))
        }) {
            self.state.write_key(key);
            self.state.json.push_str(value.get());
        }
        self.state.json.push(if map.is_some() { '}' } else { ']' });
        self.end_value(start, anchor, height)
    }

    fn end_value(&mut self, start: usize, anchor: usize, height: usize) -> Result<(), String> {
        if anchor != 0 {
            self.keep(anchor, self.state.json[start..].to_owned(), height)?;
        }
        let Some(parent) = self.state.open.last_mut() else {
            return Ok(());
        };
        parent.height = parent.height.max(height + 1);
        if let Some(map) = &mut parent.map
            && map.key.take().is_some_and(|key| key == MERGE_KEY)
        {
            map.merge(&self.state.json.split_off(start))?;
        }
        Ok(())
    }

    fn keep(&mut self, anchor: usize, json: String, height: usize) -> Result<(), String> {
        if anchor != 0 {
            self.spend(json.len())?;
            self.state.anchors.insert(anchor, (json, height));
        }
        Ok(())
    }

    fn recall(&mut self, anchor: usize) -> Result<(String, usize), String> {
        self.spend(
            self.state
                .anchors
                .get(&anchor)
                .map_or(0, |(json, _)| json.len()),
        )?;
        self.state
            .anchors
            .get(&anchor)
            .cloned()
            .ok_or_else(|| "an alias cannot be inside its own anchor".into())
    }

    fn spend(&mut self, bytes: usize) -> Result<(), String> {
        let over = || {
            format!(
                "anchors and aliases copy more than the limit of {} MiB; use fewer",
                MAX_ALIAS_BYTES >> 20
            )
        };
        *self.alias_budget = self.alias_budget.checked_sub(bytes).ok_or_else(over)?;
        Ok(())
    }
}

impl State {
    fn map(&mut self) -> Option<&mut Map> {
        self.open.last_mut()?.map.as_mut()
    }

    fn key(&mut self, key: String) -> Result<(), String> {
        if key != MERGE_KEY {
            if self.map().is_some_and(|map| !map.keys.insert(key.clone())) {
                return Err(format!(
                    "{:?} is given twice; remove one, or put --- between objects",
                    excerpt(&key)
                ));
            }
            self.write_key(&key);
        }
        if let Some(map) = self.map() {
            map.key = Some(key);
        }
        Ok(())
    }

    fn write_key(&mut self, key: &str) {
        if !self.json.ends_with('{') {
            self.json.push(',');
        }
        self.object_bytes += key.len() + r#""":"#.len();
        self.json.push_str(&quoted(key));
        self.json.push(':');
    }

    /// Writes the start of a value, and gives its offset.
    fn begin_value(&mut self, line: usize, json: &str) -> usize {
        let is_items = |root: &Collection| {
            root.map
                .as_ref()
                .is_some_and(|map| map.key.as_deref() == Some("items"))
        };
        match self.open.as_slice() {
            [] => self.first_line = line,
            [root] if root.map.is_none() => self.begin_item(line),
            [root, _] if is_items(root) => self.begin_item(line),
            _ => {}
        }
        self.object_bytes += json.len() + 1;
        if self.open.last().is_some_and(|parent| parent.map.is_none()) && !self.json.ends_with('[')
        {
            self.json.push(',');
        }
        self.json.push_str(json);
        self.json.len() - json.len()
    }

    fn begin_item(&mut self, line: usize) {
        self.item_lines.push(line);
        self.object_bytes = 0;
    }

    /// Stops as soon as a limit is passed: converting the rest would take many times its size.
    fn check_size(&self) -> Result<(), Fault> {
        if self.object_bytes > MAX_OBJECT_BYTES {
            return Err((
                self.item_lines.last().copied().unwrap_or(self.first_line),
                object_too_large("this object"),
            ));
        }
        if self.item_lines.len() > MAX_OBJECTS {
            Err((self.first_line, too_many()))
        } else {
            Ok(())
        }
    }

    fn begin_collection(
        &mut self,
        line: usize,
        anchor: usize,
        map: Option<Map>,
    ) -> Result<(), String> {
        self.check_depth(1)?;
        let start = self.begin_value(line, if map.is_some() { "{" } else { "[" });
        self.open.push(Collection {
            start,
            anchor,
            height: 1,
            map,
        });
        Ok(())
    }

    fn check_depth(&self, height: usize) -> Result<(), String> {
        if self.open.len() + height > MAX_DEPTH {
            Err(too_deep(0).1)
        } else {
            Ok(())
        }
    }
}

impl Map {
    /// Of several merged mappings, the earliest wins.
    fn merge(&mut self, json: &str) -> Result<(), String> {
        let maps: Vec<BTreeMap<String, Box<RawValue>>> = serde_json::from_str(json)
            .or_else(|_| serde_json::from_str(json).map(|map| vec![map]))
            .map_err(|_| "<< takes a mapping, or a list of them")?;
        for (key, value) in maps.into_iter().flatten() {
            self.merged.entry(key).or_insert(value);
        }
        Ok(())
    }
}

/// These slips read as plain text, so the parser stumbles only some lines later.
fn likely_cause(text: &str, line: usize) -> &'static str {
    let cause = |line: &str| match line.trim_ascii_start() {
        line if line.starts_with('\u{a0}') || line.contains(":\u{a0}") => {
            Some("; replace the no-break spaces")
        }
        line if line.starts_with("//") => Some("; remove the // comment"),
        _ => None,
    };
    text.lines().take(line).find_map(cause).unwrap_or_default()
}

fn is_type_other_than_string(tag: &Tag) -> bool {
    matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null"))
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
