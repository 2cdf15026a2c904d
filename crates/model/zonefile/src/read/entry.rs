//! Splits a zone file into entries: a line each, or several within parentheses.

/// A value of the largest size, in hexadecimal with a space after each digit, has fewer.
const MAX_WORDS: usize = 40_000;

#[derive(Default)]
pub(super) struct Entry<'a> {
    /// Where it starts.
    pub line: usize,
    /// It has no owner of its own.
    pub is_indented: bool,
    /// With their quotes and escapes.
    pub words: Vec<&'a str>,
    /// The last one, without its semicolon.
    pub comment: &'a str,
    pub fault: Option<&'static str>,
    open_parentheses: usize,
}

pub(super) struct Entries<'a>(std::iter::Zip<std::ops::RangeFrom<usize>, std::str::Lines<'a>>);

impl<'a> Entries<'a> {
    pub fn new(text: &'a str) -> Self {
        Self((1..).zip(text.lines()))
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = Entry<'a>;

    fn next(&mut self) -> Option<Entry<'a>> {
        let (line, text) = self.0.next()?;
        let text = text.trim_start_matches('\u{feff}');
        let mut entry = Entry {
            line,
            is_indented: text.starts_with([' ', '\t']),
            ..Entry::default()
        };
        entry.take_line(text);
        while entry.open_parentheses > 0 {
            let Some((_, text)) = self.0.next() else {
                return Some(Entry {
                    fault: Some("a parenthesis is not closed"),
                    ..entry
                });
            };
            entry.take_line(text);
        }
        Some(entry)
    }
}

impl<'a> Entry<'a> {
    /// The place of a record that has no text of its own.
    pub fn at(line: usize) -> Self {
        Self {
            line,
            ..Self::default()
        }
    }

    fn take_line(&mut self, mut rest: &'a str) {
        loop {
            rest = rest.trim_ascii_start();
            let length = match rest.bytes().next() {
                None => return,
                Some(b';') => return self.comment = &rest[1..],
                Some(b'(') => {
                    self.open_parentheses += 1;
                    1
                }
                Some(b')') if self.open_parentheses == 0 => {
                    return self.fault = Some("this parenthesis was not opened");
                }
                Some(b')') => {
                    self.open_parentheses -= 1;
                    1
                }
                Some(_) if self.words.len() == MAX_WORDS => {
                    return self.fault =
                        Some("this record has too many words; split it, or close its parenthesis");
                }
                Some(_) => {
                    let Some(length) = word_length(rest) else {
                        return self.fault = Some("a quote is not closed");
                    };
                    self.words.push(&rest[..length]);
                    length
                }
            };
            rest = &rest[length..];
        }
    }
}

/// A word ends with its closing quote, so `"a""b"` is two, and `alpn="h2"` is one.
fn word_length(text: &str) -> Option<usize> {
    let mut quoted = false;
    let mut escaped = false;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            _ if escaped => {}
            b'"' if quoted => return Some(at + 1),
            b'"' => quoted = true,
            _ if !quoted && (byte.is_ascii_whitespace() || b";()".contains(&byte)) => {
                return Some(at);
            }
            _ => {}
        }
        escaped = byte == b'\\' && !escaped;
    }
    (!quoted).then_some(text.len())
}
