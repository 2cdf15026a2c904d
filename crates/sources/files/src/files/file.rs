//! One file's objects, through good and bad versions of it.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use crate::parse::{Parsed, count_lines, parse};
use crate::{MAX_FILE_BYTES, Manifest, Problem};

#[derive(Default)]
pub struct File {
    pub objects: Vec<Arc<Manifest>>,
    pub problems: Vec<Problem>,
    /// The last content that had nothing wrong with it.
    good: Option<Vec<u8>>,
}

/// Reads one byte past the limit, so that the parser sees what is too large.
pub fn read_bounded(source: impl Read, size_hint: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size_hint.min(MAX_FILE_BYTES as u64) as usize + 1);
    source
        .take(MAX_FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl File {
    pub fn reload(&mut self, path: &Path) {
        let shared = Arc::from(path);
        let read = std::fs::File::open(path).and_then(|file| match file.metadata()?.len() {
            size if size > MAX_FILE_BYTES as u64 => Ok(None),
            size => read_bounded(file, size).map(Some),
        });
        match read {
            Ok(Some(bytes)) => self.update(path, bytes),
            Ok(None) => self.hold(vec![crate::parse::too_large(&shared)]),
            Err(error) => self.hold(vec![Problem::new(
                &shared,
                0,
                format!("cannot read it: {error}"),
            )]),
        }
    }

    pub fn update(&mut self, path: &Path, bytes: Vec<u8>) {
        if self.good.as_ref() == Some(&bytes) {
            return self.problems.clear();
        }
        let mut parsed = parse(path, &bytes);
        if parsed.problems.is_empty() {
            parsed
                .problems
                .extend(self.sign_of_half_a_write(&path.into(), &bytes, &parsed));
        }
        let objects = parsed.objects.into_iter().map(Arc::new);
        if parsed.problems.is_empty() {
            let good = parsed.has_content.then_some(bytes);
            *self = Self {
                objects: objects.collect(),
                problems: Vec::new(),
                good,
            };
        } else if self.good.is_some() {
            self.hold(parsed.problems);
        } else {
            // With no good version to fall back on, what can be read is better than nothing.
            let both = self
                .objects
                .drain(..)
                .chain(objects)
                .map(|object| (object.key.clone(), object));
            self.objects = both.collect::<BTreeMap<_, _>>().into_values().collect();
            self.problems = parsed.problems;
        }
    }

    fn hold(&mut self, problems: Vec<Problem>) {
        self.problems = problems;
        if !self.objects.is_empty() {
            for problem in &mut self.problems {
                problem
                    .message
                    .push_str(" (its last good version stays in use)");
            }
        }
    }

    /// Most of a YAML file is valid YAML, so syntax alone does not show that a write has stopped
    /// halfway.
    fn sign_of_half_a_write(
        &self,
        path: &Arc<Path>,
        bytes: &[u8],
        parsed: &Parsed,
    ) -> Option<Problem> {
        if !parsed.has_content && !self.objects.is_empty() {
            return Some(Problem::new(
                path,
                1,
                "the file is empty; to withdraw all of its objects, delete it",
            ));
        }
        let lost = self
            .good
            .as_deref()
            .and_then(|good| good.strip_prefix(bytes));
        let is_line_end = |byte: &u8| b"\r\n".contains(byte);
        if let Some([next, ..]) = lost
            && !is_line_end(next)
            && bytes
                .iter()
                .rfind(|byte| **byte != 0)
                .is_some_and(|last| !is_line_end(last))
        {
            let message =
                "the file stops in the middle of this line; if it is meant to, end the line";
            return Some(Problem::new(path, 1 + count_lines(bytes), message));
        }
        let last = parsed.objects.last().filter(|last| !last.has_spec)?;
        let had_spec = self
            .objects
            .iter()
            .any(|old| old.key == last.key && old.has_spec);
        had_spec.then(|| {
            Problem::new(
                path,
                last.position.line,
                format!("{} has lost its spec", last.key),
            )
        })
    }
}
