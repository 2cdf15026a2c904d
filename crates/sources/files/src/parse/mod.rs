//! From the bytes of one file to its objects.

mod json;
mod object;
mod scalar;
mod yaml;

use std::path::Path;
use std::sync::Arc;

use crate::{MAX_FILE_BYTES, MAX_OBJECT_BYTES, MAX_OBJECTS, MAX_PROBLEMS, Manifest, Problem};

/// The objects that could be read, and what is wrong with the rest.
#[derive(Debug, Default)]
pub struct Parsed {
    pub objects: Vec<Manifest>,
    pub problems: Vec<Problem>,
    /// Whether any document has content, if only a List without items.
    pub(crate) has_content: bool,
    /// The documents and items so far.
    counted: usize,
}

/// One YAML document or JSON value.
struct Document<'a> {
    json: std::borrow::Cow<'a, str>,
    line: usize,
    /// For YAML, where each of its items starts. JSON shows that itself.
    item_lines: Vec<usize>,
}

/// A line, and what is wrong there.
type Fault = (usize, String);

/// Reads YAML or JSON, with Lists taken apart. `path` is only for positions.
pub fn parse(path: &Path, bytes: &[u8]) -> Parsed {
    let path = Arc::from(path);
    let mut parsed = Parsed::default();
    if bytes.len() > MAX_FILE_BYTES {
        parsed.problems.push(too_large(&path));
        return parsed;
    }
    let text = match zonewright_core::decode_text(bytes) {
        Ok(text) => text,
        Err(error) => {
            let message = "this is not Unicode text, or is UTF-16 without a byte order mark; save \
                           the file as UTF-8";
            parsed
                .problems
                .push(Problem::new(&path, error.line, message));
            return parsed;
        }
    };
    // YAML lets a carriage return alone end a line too.
    let with_line_feeds = text
        .contains('\r')
        .then(|| text.replace("\r\n", "\n").replace('\r', "\n"));
    let text = with_line_feeds.as_deref().unwrap_or(&text);
    match json::documents(text) {
        Some(Ok(documents)) => parsed.take(&path, documents.into_iter().map(Ok)),
        None => parsed.take(&path, yaml::documents(text)),
        // YAML can start with a bracket too.
        Some(Err(_))
            if yaml::documents(text)
                .take(MAX_OBJECTS)
                .all(|document| document.is_ok()) =>
        {
            parsed.take(&path, yaml::documents(text));
        }
        Some(Err(fault)) => parsed.take(&path, [Err(fault)]),
    }
    parsed
}

impl Parsed {
    fn take<'a>(
        &mut self,
        path: &Arc<Path>,
        documents: impl IntoIterator<Item = Result<Document<'a>, Fault>>,
    ) {
        for document in documents {
            match document
                .and_then(|document| self.count(1).map(|()| document).map_err(|why| (0, why)))
            {
                Ok(document) if document.json == "null" => {}
                Ok(document) => object::collect(&document, path, self),
                Err((line, message)) => self.problems.push(Problem::new(path, line, message)),
            }
            if self.is_full() {
                return;
            }
        }
    }

    fn count(&mut self, more: usize) -> Result<(), String> {
        self.counted += more;
        if self.counted > MAX_OBJECTS {
            Err(too_many())
        } else {
            Ok(())
        }
    }

    fn is_full(&self) -> bool {
        self.problems.len() >= MAX_PROBLEMS || self.counted > MAX_OBJECTS
    }
}

pub(crate) fn too_large(path: &Arc<Path>) -> Problem {
    Problem::new(
        path,
        0,
        format!(
            "it is over the limit of {} MiB; split it",
            MAX_FILE_BYTES >> 20
        ),
    )
}

pub(crate) fn count_lines(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}

/// Gives the lines of slices of one text, taken in order.
struct LineFinder<'a> {
    rest: &'a str,
    line: usize,
}

impl LineFinder<'_> {
    fn line_of(&mut self, slice: &str) -> usize {
        let (passed, rest) = self
            .rest
            .split_at(slice.as_ptr().addr() - self.rest.as_ptr().addr());
        self.rest = rest;
        self.line += count_lines(passed.as_bytes());
        self.line
    }
}

fn too_deep(line: usize) -> Fault {
    (
        line,
        format!(
            "this is nested deeper than the limit of {} levels; flatten it",
            crate::MAX_DEPTH
        ),
    )
}

fn too_many() -> String {
    format!("the file holds more than the limit of {MAX_OBJECTS} objects; split it")
}

fn object_too_large(object: impl std::fmt::Display) -> String {
    format!(
        "{object} is over the limit of {} MiB; split it",
        MAX_OBJECT_BYTES >> 20
    )
}
