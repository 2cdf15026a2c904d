//! JSON values, one after another, as kubectl and jq print them.

use serde_json::value::RawValue;

use super::{Document, Fault, LineFinder, too_deep};
use crate::{MAX_DEPTH, MAX_OBJECTS};

/// Nothing if the text does not start as JSON would.
pub(super) fn documents(text: &str) -> Option<Result<Vec<Document<'_>>, Fault>> {
    if !text.trim_start().starts_with(['{', '[']) {
        return None;
    }
    let mut lines = LineFinder {
        rest: text,
        line: 1,
    };
    let values = serde_json::Deserializer::from_str(text)
        .into_iter::<&RawValue>()
        .map(|value| {
            let json = value
                .map_err(|error| (error.line(), words_of(&error)))?
                .get();
            Ok(Document {
                json: json.into(),
                line: lines.line_of(json),
                item_lines: Vec::new(),
            })
        });
    Some(check_depth(text).and_then(|()| values.take(MAX_OBJECTS + 1).collect()))
}

/// The error without its position.
fn words_of(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ")
        .map_or(&*text, |(words, _)| words)
        .to_owned()
}

fn check_depth(text: &str) -> Result<(), Fault> {
    let mut line = 1;
    let mut depth = 0_usize;
    let mut quoted = false;
    let mut escaped = false;
    for byte in text.bytes() {
        match byte {
            b'\n' => line += 1,
            b'"' if !escaped => quoted = !quoted,
            b'{' | b'[' if !quoted => depth += 1,
            b'}' | b']' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        escaped = byte == b'\\' && !escaped;
        if depth > MAX_DEPTH {
            return Err(too_deep(line));
        }
    }
    Ok(())
}
