//! TXT values.

use std::fmt;
use std::sync::Arc;

use super::text;

/// One or more strings of up to 255 bytes, held in wire form.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Txt(Arc<[u8]>);

impl Txt {
    /// Takes `content` literally, split into as many strings as it needs.
    pub fn new(content: impl AsRef<[u8]>) -> Self {
        Self::from_strings([content])
    }

    /// Takes each string literally; one that is too long is split.
    pub fn from_strings(strings: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut wire = Vec::new();
        for string in strings {
            if string.as_ref().is_empty() {
                wire.push(0);
            }
            for chunk in string.as_ref().chunks(255) {
                wire.push(chunk.len() as u8);
                wire.extend_from_slice(chunk);
            }
        }
        if wire.is_empty() {
            wire.push(0);
        }
        Self(wire.into())
    }

    /// Text that starts with a quote, perhaps in brackets, is zone-file syntax. Any other is the
    /// content itself.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let start = text.trim_start();
        if !start
            .strip_prefix('(')
            .unwrap_or(start)
            .trim_start()
            .starts_with('"')
        {
            return Ok(Self::new(text));
        }
        let words = text::words(text::before_comment(text))?.into_iter();
        let words = words.map(|word| word.trim_start_matches('('));
        let words = words.map(|word| {
            if word.ends_with("\\)") {
                word
            } else {
                word.trim_end_matches(')')
            }
        });
        let strings: Result<Vec<_>, _> = words
            .filter(|word| !word.is_empty())
            .map(text::bytes_of)
            .collect();
        Ok(Self::from_strings(strings?))
    }

    pub(super) fn from_wire(wire: &[u8]) -> Option<Self> {
        let txt = Self(wire.into());
        let whole: usize = txt.strings().map(|string| string.len() + 1).sum();
        (whole > 0 && whole == wire.len()).then_some(txt)
    }

    pub(super) fn wire(&self) -> &[u8] {
        &self.0
    }

    /// Each string's bytes, without quotes or escapes.
    pub fn strings(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = self.wire();
        std::iter::from_fn(move || super::field::read_string(&mut rest))
    }

    /// The strings joined, as SPF, DKIM and ownership records are read.
    pub fn content(&self) -> String {
        String::from_utf8_lossy(&self.strings().collect::<Vec<_>>().concat()).into_owned()
    }

    /// Whether the first string starts with `prefix`.
    pub fn starts_with(&self, prefix: &str) -> bool {
        self.strings()
            .next()
            .is_some_and(|first| first.starts_with(prefix.as_bytes()))
    }
}

impl fmt::Display for Txt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, string) in self.strings().enumerate() {
            f.write_str(if position == 0 { "" } else { " " })?;
            text::write_quoted(string, f)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Txt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
