//! Adds and removes one top-level `import` line.
//!
//! The line is found by its tokens, so neither a copy in a comment or a quote, nor the loss of its
//! comment, misleads. Its pattern should be a glob: CoreDNS starts when a glob matches nothing, but
//! not when a named file is missing.

use std::ops::Range;

use crate::lexer::{Token, tokens};
use crate::parser::parse;
use crate::{Container, Error};

const FILE: &str = "Corefile";
const NOTE: &str = "# added by a zonewright DNSConnector, which removes it when deleted";

pub fn is_plugged(text: &str, pattern: &str) -> Result<bool, Error> {
    Ok(find(text, pattern)?.is_some())
}

/// `text` with an import of `pattern` at its end, unless it has one.
pub fn plug(text: &str, pattern: &str) -> Result<String, Error> {
    if is_plugged(text, pattern)? {
        return Ok(text.to_owned());
    }
    let parsed = parse(FILE, text, &Container::default())?;
    if let Some(key) = parsed
        .blocks
        .iter()
        .find(|block| !block.closed)
        .and_then(|block| block.keys.first())
    {
        return Err(key.error(
            "nothing can be added after this server block; give it an opening { and a closing }",
        ));
    }
    let line = format!("import {pattern} {NOTE}");
    let end = line_end(text);
    // A file without a final line end stays so, which is how `unplug` knows to take one away.
    Ok(if text.ends_with('\n') {
        format!("{text}{line}{end}")
    } else {
        format!("{text}{end}{line}")
    })
}

/// `text` without any import of `pattern`. It need not parse, as long as its quotes close.
pub fn unplug(text: &str, pattern: &str) -> Result<String, Error> {
    let mut text = text.to_owned();
    while let Some(line) = find(&text, pattern)? {
        let was_last = !text[line.clone()].ends_with('\n');
        text.replace_range(line, "");
        if was_last && let Some(before) = text.strip_suffix('\n') {
            let kept = before
                .strip_suffix('\r')
                .filter(|before| line_end(before) == "\r\n")
                .unwrap_or(before);
            text.truncate(kept.len());
        }
    }
    Ok(text)
}

fn line_end(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// The whole line of the import, with its end.
fn find(text: &str, pattern: &str) -> Result<Option<Range<usize>>, Error> {
    let tokens = tokens(FILE, text)?;
    let is_ours = |line: &&[Token]| matches!(line, [keyword, argument] if keyword.is("import") && argument.is(pattern));
    Ok(tokens
        .chunk_by(|_, next| !next.starts_line)
        .find(is_ours)
        .map(|line| {
            let start = line[0].span.start;
            let end = line[1].span.end;
            let start = text[..start].trim_end_matches([' ', '\t']).len();
            start..text[end..].find('\n').map_or(text.len(), |at| end + at + 1)
        }))
}
