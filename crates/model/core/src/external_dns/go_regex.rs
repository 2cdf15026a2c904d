//! Go's regular expressions, which ExternalDNS's filters are written in, in the `regex` crate's
//! spelling.

use std::fmt::Write;

/// Translates where the two differ. What neither accepts is passed on, for the crate to refuse.
pub(super) fn translate(pattern: &str) -> String {
    let mut out = String::new();
    let mut rest = pattern;
    while let Some(first) = take(&mut rest) {
        match first {
            '\\' if rest.starts_with('Q') => {
                let (quoted, after) = rest[1..].split_once("\\E").unwrap_or((&rest[1..], ""));
                out.push_str(&regex::escape(quoted));
                rest = after;
            }
            // Go's words are ASCII.
            '\\' if rest.starts_with(['b', 'B']) => {
                let _ = write!(out, "(?-u:\\{})", &rest[..1]);
                rest = &rest[1..];
            }
            '\\' => {
                escape(&mut rest, &mut out);
            }
            '[' => class(&mut rest, &mut out),
            '{' if !starts_a_repetition(rest) => out.push_str("\\{"),
            other => out.push(other),
        }
    }
    out
}

fn take(rest: &mut &str) -> Option<char> {
    let first = rest.chars().next()?;
    *rest = &rest[first.len_utf8()..];
    Some(first)
}

fn starts_a_repetition(rest: &str) -> bool {
    let Some((counts, _)) = rest.split_once('}') else {
        return false;
    };
    let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
    !least.is_empty()
        && least
            .bytes()
            .chain(most.bytes())
            .all(|byte| byte.is_ascii_digit())
}

/// Translates what follows a backslash. Returns whether it is one character, which can start a
/// range.
fn escape(rest: &mut &str, out: &mut String) -> bool {
    let Some(letter) = take(rest) else {
        out.push('\\');
        return false;
    };
    let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
    let text = match letter {
        'd' | 'D' => format!("[{negation}0-9]"),
        'w' | 'W' => format!("[{negation}0-9A-Za-z_]"),
        's' | 'S' => format!("[{negation}\\t\\n\\f\\r ]"),
        'p' | 'P' => {
            let name = argument(rest, 1);
            let is_negated = (letter == 'P') != name.starts_with("{^");
            format!(
                "\\{}{}",
                if is_negated { 'P' } else { 'p' },
                name.replace("{^", "{")
            )
        }
        'x' => format!("\\x{}", argument(rest, 2)),
        // A lone digit other than 0 would be a back reference, which neither has.
        '0'..='7' if letter == '0' || rest.starts_with(|next: char| next.is_digit(8)) => {
            let digits = rest
                .bytes()
                .take(2)
                .take_while(|byte| (b'0'..=b'7').contains(byte))
                .count();
            let code =
                u32::from_str_radix(&format!("{letter}{}", &rest[..digits]), 8).unwrap_or_default();
            *rest = &rest[digits..];
            format!("\\x{{{code:x}}}")
        }
        _ if letter.is_alphanumeric() => format!("\\{letter}"),
        _ => literal(letter),
    };
    out.push_str(&text);
    !"dDwWsSpP".contains(letter)
}

/// Takes a part in braces, or else `length` characters.
fn argument<'a>(rest: &mut &'a str, length: usize) -> &'a str {
    let braced = rest
        .find('}')
        .filter(|_| rest.starts_with('{'))
        .map(|end| end + 1);
    let end = braced.unwrap_or_else(|| rest.chars().take(length).map(char::len_utf8).sum());
    let (argument, after) = rest.split_at(end);
    *rest = after;
    argument
}

fn literal(character: char) -> String {
    regex::escape(character.encode_utf8(&mut [0; 4]))
}

/// In Go, classes do not nest and have no operators, and a hyphen that makes no range is itself.
fn class(rest: &mut &str, out: &mut String) {
    out.push('[');
    if let Some(after) = rest.strip_prefix('^') {
        out.push('^');
        *rest = after;
    }
    let mut is_first = true;
    while !rest.is_empty() && (is_first || !rest.starts_with(']')) {
        is_first = false;
        if let Some(end) = rest
            .find(":]")
            .filter(|end| *end >= 2 && rest.starts_with("[:"))
        {
            out.push_str(&rest[..end + 2]);
            *rest = &rest[end + 2..];
            continue;
        }
        let is_one_character = member(rest, out);
        if is_one_character && rest.starts_with('-') && !rest.starts_with("-]") {
            out.extend(take(rest));
            member(rest, out);
        }
    }
    out.extend(take(rest));
}

/// Returns whether the member is one character.
fn member(rest: &mut &str, out: &mut String) -> bool {
    match take(rest) {
        Some('\\') => escape(rest, out),
        other => {
            out.extend(other.map(literal));
            true
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_they_do_in_go() {
        for (pattern, matching, other) in [
            (r"^[\w-.]+$", "a-b.c", "a/b"),
            (r"^\w+$", "abc", "bücher"),
            (r"^[^\d.]\D$", "ab", "1b"),
            (r"^[a-c-e]$", "-", "d"),
            (r"^[a&&b[]+$", "a&[", "c"),
            (r"^[]a+--]$", ",", "b"),
            (r"^[[:alpha:]-]+$", "a-", "1"),
            (r"^\Qa.*\E+$", "a.**", "ab"),
            (r"^a{,2}b{2}c{$", "a{,2}bbc{", "abb"),
            (r"^\141\x2e\<\x{62}$", "a.<b", "a.b"),
            (r"^\p{^Greek}\pL$", "aβ", "ββ"),
            (r"(?i)\bWWW\b", "üwww.example", "awww"),
        ] {
            let regex = regex::Regex::new(&translate(pattern)).unwrap();
            assert!(
                regex.is_match(matching) && !regex.is_match(other),
                "{pattern} became {regex}"
            );
        }
        for refused in [r"(a)\1", "[a", r"a\", "(?=a)"] {
            assert!(regex::Regex::new(&translate(refused)).is_err(), "{refused}");
        }
    }
}
