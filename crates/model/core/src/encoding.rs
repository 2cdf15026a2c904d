//! Text files as editors and shells save them.

use std::borrow::Cow;

/// The content as UTF-8 without a byte order mark. UTF-16, with or without one, is converted; any other bytes stay.
///
/// A unit of UTF-16 that is cut off or unpaired becomes a byte that is not UTF-8, so the caller's own check finds it.
pub fn to_utf8(bytes: &[u8]) -> Cow<'_, [u8]> {
    let (units, read): (_, fn([u8; 2]) -> u16) = match bytes {
        [0xef, 0xbb, 0xbf, rest @ ..] => return rest.into(),
        [0xff, 0xfe, rest @ ..] => (rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => (rest, u16::from_be_bytes),
        [1..=0x7f, 0, ..] => (bytes, u16::from_le_bytes),
        [0, 1..=0x7f, ..] => (bytes, u16::from_be_bytes),
        _ => return bytes.into(),
    };
    let (units, cut_off) = units.as_chunks();
    let mut utf8 = Vec::with_capacity(units.len());
    for character in char::decode_utf16(units.iter().copied().map(read)) {
        match character {
            Ok(character) => utf8.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
            Err(_) => utf8.push(0xff),
        }
    }
    utf8.extend(cut_off.iter().map(|_| 0xff));
    utf8.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unicode_form_reads_alike() {
        let text = "name: bücher 🦀\n";
        for mark in ["", "\u{feff}"] {
            let saved = format!("{mark}{text}");
            let little: Vec<_> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big: Vec<_> = saved.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [saved.as_bytes(), &little, &big] {
                assert_eq!(to_utf8(bytes), text.as_bytes());
            }
            assert!(str::from_utf8(&to_utf8(&little[..little.len() - 1])).is_err());
        }
    }
}
