//! Splits a Corefile into tokens.

use std::iter::Peekable;
use std::ops::Range;
use std::str::CharIndices;
use std::sync::Arc;

use crate::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Token {
    /// Without quotes. CoreDNS forgets them too, so `"{"` is a brace.
    pub text: String,
    pub file: Arc<str>,
    pub line: usize,
    pub span: Range<usize>,
    pub starts_line: bool,
}

impl Token {
    pub fn is(&self, text: &str) -> bool {
        self.text == text
    }

    pub fn error(&self, problem: impl Into<String>) -> Error {
        Error {
            file: self.file.to_string(),
            line: self.line,
            problem: problem.into(),
        }
    }
}

pub(crate) fn tokens(file: &str, text: &str) -> Result<Vec<Token>, Error> {
    let file: Arc<str> = file.into();
    let mut rest = text.char_indices().peekable();
    rest.next_if(|(_, first)| *first == '\u{feff}');
    let mut tokens = Vec::new();
    let mut line = 1;
    let mut starts_line = true;
    while let Some((start, first)) = rest.next() {
        if first == '\n' {
            line += 1;
            starts_line = true;
        } else if first == '#' {
            while rest.next_if(|(_, next)| *next != '\n').is_some() {}
        } else if !first.is_whitespace() {
            let word = if first == '"' {
                quoted(&mut rest)
            } else {
                Some(bare(first, &mut rest))
            };
            let unclosed = || Error {
                file: file.to_string(),
                line,
                problem: "a quote is not closed".into(),
            };
            let span = start..rest.peek().map_or(text.len(), |(end, _)| *end);
            let lines_spanned = text[span.clone()].matches('\n').count();
            tokens.push(Token {
                text: word.ok_or_else(unclosed)?,
                file: file.clone(),
                line,
                span,
                starts_line,
            });
            line += lines_spanned;
            starts_line = false;
        }
    }
    Ok(tokens)
}

fn quoted(rest: &mut Peekable<CharIndices>) -> Option<String> {
    let mut word = String::new();
    loop {
        match rest.next()?.1 {
            '"' => return Some(word),
            '\\' => match rest.next()?.1 {
                '"' => word.push('"'),
                other => word.extend(['\\', other]),
            },
            other => word.push(other),
        }
    }
}

/// A `#` inside a word hides only the rest of that word, and a carriage return does not end one.
fn bare(first: char, rest: &mut Peekable<CharIndices>) -> String {
    let tail =
        std::iter::from_fn(|| rest.next_if(|(_, next)| *next == '\r' || !next.is_whitespace()));
    let word: String = std::iter::once(first)
        .chain(tail.map(|(_, next)| next).filter(|next| *next != '\r'))
        .collect();
    word.split('#').next().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Vec<String> {
        tokens("Corefile", text)
            .unwrap()
            .into_iter()
            .map(|token| token.text)
            .collect()
    }

    #[test]
    fn comments_quotes_and_line_ends_read_as_in_coredns() {
        assert_eq!(
            words("\u{feff}.:53{ a # b {\r\nc\u{a0}d\r\n"),
            [".:53{", "a", "c", "d"]
        );
        assert_eq!(
            words(r##""a # \"b\" \n" c"d "{""##),
            [r#"a # "b" \n"#, "c\"d", "{"]
        );
        assert_eq!(words("whoami#x }"), ["whoami", "}"]);
    }

    #[test]
    fn a_quote_may_span_lines_but_must_end() {
        let read = tokens("Corefile", "a \"b\nc\" d\ne").unwrap();
        let places: Vec<_> = read
            .iter()
            .map(|token| (token.line, token.starts_line))
            .collect();
        assert_eq!(places, [(1, true), (1, false), (2, false), (3, true)]);
        assert_eq!(
            tokens("Corefile", "a\n\"b").unwrap_err().to_string(),
            "Corefile:2: a quote is not closed"
        );
    }
}
