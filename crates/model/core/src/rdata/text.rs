//! Zone-file words, quotes and escapes.

use std::fmt::{self, Write};

/// Splits at white space outside quotes. Words keep their quotes and escapes.
pub(super) fn words(text: &str) -> Result<Vec<&str>, String> {
    let mut words = Vec::new();
    let mut start = None;
    let mut quoted = false;
    let mut escaped = false;
    for (at, character) in text.char_indices() {
        if character.is_ascii_whitespace() && !quoted && !escaped {
            words.extend(start.take().map(|start| &text[start..at]));
            continue;
        }
        start.get_or_insert(at);
        quoted ^= character == '"' && !escaped;
        escaped = character == '\\' && !escaped;
    }
    if quoted {
        return Err("a quote is not closed".into());
    }
    words.extend(start.map(|start| &text[start..]));
    Ok(words)
}

/// Leaves out a comment on the last line, such as the one that `opendkim-genkey` writes.
pub(super) fn before_comment(text: &str) -> &str {
    let mut quoted = false;
    let mut escaped = false;
    let mut previous = ' ';
    for (at, character) in text.char_indices() {
        let starts_a_word = previous.is_ascii_whitespace() || previous == ')';
        if character == ';'
            && !quoted
            && !escaped
            && starts_a_word
            && !text[at..].trim_end().contains('\n')
        {
            return &text[..at];
        }
        quoted ^= character == '"' && !escaped;
        escaped = character == '\\' && !escaped;
        previous = character;
    }
    text
}

/// The bytes that a word stands for: quotes dropped, `\X` and decimal `\DDD` resolved.
pub fn unescape(word: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(word.len());
    let mut rest = word.as_bytes();
    loop {
        rest = match rest {
            [] => return Some(bytes),
            [b'"', tail @ ..] => tail,
            [
                b'\\',
                a @ b'0'..=b'9',
                b @ b'0'..=b'9',
                c @ b'0'..=b'9',
                tail @ ..,
            ] => {
                let number = [a, b, c]
                    .iter()
                    .fold(0, |number, digit| number * 10 + u16::from(**digit - b'0'));
                bytes.push(u8::try_from(number).ok()?);
                tail
            }
            [b'\\'] | [b'\\', b'0'..=b'9', ..] => return None,
            [b'\\', byte, tail @ ..] | [byte, tail @ ..] => {
                bytes.push(*byte);
                tail
            }
        };
    }
}

pub(super) fn bytes_of(word: &str) -> Result<Vec<u8>, String> {
    unescape(word).ok_or_else(|| {
        "a backslash must be followed by one character, or three digits up to 255".into()
    })
}

pub(super) fn write_quoted(bytes: &[u8], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.write_char('"')?;
    for &byte in bytes {
        match byte {
            b'"' | b'\\' => write!(f, "\\{}", char::from(byte))?,
            b' '..=b'~' => f.write_char(char::from(byte))?,
            _ => write!(f, "\\{byte:03}")?,
        }
    }
    f.write_char('"')
}
