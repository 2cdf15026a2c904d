//! Reads text files, and cuts text short for messages.

use std::borrow::Cow;

/// Why a file's bytes are not text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} is not UTF-8, or UTF-16 with a byte order mark; save the file as UTF-8")]
pub struct NotText {
    /// Where the first bad byte is, from 1.
    pub line: usize,
}

/// Reads UTF-8, or UTF-16 with a byte order mark. The mark is dropped.
pub fn decode_text(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    // ASCII saved as UTF-16 without a mark is valid UTF-8, in which every other byte is zero.
    if text.bytes().take(2).any(|byte| byte == 0) {
        return Err(NotText { line: 1 });
    }
    if has_errors {
        let before = text
            .chars()
            .take_while(|character| *character != char::REPLACEMENT_CHARACTER);
        return Err(NotText {
            line: 1 + before.filter(|character| *character == '\n').count(),
        });
    }
    Ok(text)
}

/// The start of a user's text, short enough to quote in a message.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// `text`, or at most `max_bytes` of it, the closing `...` included.
pub fn shorten(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let dots = &"..."[..max_bytes.min(3)];
    [
        &text[..text.floor_char_boundary(max_bytes - dots.len())],
        dots,
    ]
    .concat()
    .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn as_utf16(text: &str) -> [Vec<u8>; 2] {
        [u16::to_le_bytes, u16::to_be_bytes]
            .map(|order| text.encode_utf16().flat_map(order).collect())
    }

    #[test]
    fn every_unicode_form_reads_alike() {
        let text = "name: bücher 🦀\n";
        let marked = format!("\u{feff}{text}");
        let [little, big] = as_utf16(&marked);
        for bytes in [text.as_bytes(), marked.as_bytes(), &little, &big] {
            assert_eq!(decode_text(bytes).as_deref(), Ok(text));
        }
        assert_eq!(
            decode_text(&little[..little.len() - 1]),
            Err(NotText { line: 1 })
        );
    }

    #[test]
    fn shortened_text_fits_and_ends_between_characters() {
        assert_eq!(
            [7, 6, 5, 2].map(|limit| shorten("bücher", limit)),
            ["bücher", "bü...", "b...", ".."]
        );
    }

    #[test]
    fn what_is_not_text_is_reported_with_its_line() {
        assert_eq!(decode_text(b"a\nb\ncaf\xe9\n"), Err(NotText { line: 3 }));
        for unmarked in as_utf16("a: b\n") {
            assert_eq!(decode_text(&unmarked), Err(NotText { line: 1 }));
        }
    }
}
