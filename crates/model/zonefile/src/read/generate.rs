//! BIND's `$GENERATE`.

use zonewright_core::excerpt;

const MAX_WIDTH: usize = 63;
/// With the limit on records, this bounds what a small file can grow to.
const MAX_EXPANDED_BYTES: usize = 1024;
const TOO_LONG: &str = "this $GENERATE makes too long a record; write its records out";

/// Reads `start-stop` or `start-stop/step`.
pub(super) fn range(text: &str) -> Result<impl Iterator<Item = u32> + use<>, String> {
    let parse = || {
        let (span, step) = text.split_once('/').unwrap_or((text, "1"));
        let (start, stop) = span.split_once('-')?;
        let start: u32 = start.parse().ok()?;
        let stop: u32 = stop.parse().ok()?;
        let step: usize = step.parse().ok()?;
        (start <= stop && step > 0).then(|| (start..=stop).step_by(step))
    };
    parse().ok_or_else(|| {
        format!(
            "{:?} is not a range; write it as 1-254 or 1-254/2",
            excerpt(text)
        )
    })
}

/// Puts `number` in place of each `$` and `${offset,width,base}`.
pub(super) fn expand(template: &[&str], number: u32) -> Result<Vec<String>, String> {
    if template.iter().map(|word| word.len()).sum::<usize>() > MAX_EXPANDED_BYTES {
        return Err(TOO_LONG.into());
    }
    let mut room = MAX_EXPANDED_BYTES;
    let expand_word = |mut rest: &str| {
        let mut word = String::new();
        while let Some(first) = rest.chars().next() {
            let (piece, length) = match (first, rest[first.len_utf8()..].chars().next()) {
                ('$', Some('$')) => ("\\$".to_owned(), 2),
                ('$', Some('{')) => {
                    let end = rest.find('}').ok_or("a ${ is not closed")?;
                    let usage = "write ${offset,width,base} with a base of d, o, x, X, n or N, and no \
                                 negative result";
                    (modified(number, &rest[2..end]).ok_or(usage)?, end + 1)
                }
                ('$', _) => (number.to_string(), 1),
                ('\\', Some(next)) => (format!("\\{next}"), 1 + next.len_utf8()),
                _ => (first.to_string(), first.len_utf8()),
            };
            room = room.checked_sub(piece.len()).ok_or(TOO_LONG)?;
            word.push_str(&piece);
            rest = &rest[length..];
        }
        Ok::<_, &str>(word)
    };
    let mut words = template
        .iter()
        .copied()
        .map(expand_word)
        .collect::<Result<Vec<_>, _>>()?;
    // A value of several words is given in quotes.
    if let [_, .., last] = words.as_slice()
        && let Some(value) = last
            .strip_prefix('"')
            .and_then(|last| last.strip_suffix('"'))
    {
        let value: Vec<_> = value
            .replace("\\\"", "\"")
            .split_whitespace()
            .map(str::to_owned)
            .collect();
        words.splice(words.len() - 1.., value);
    }
    Ok(words)
}

fn modified(number: u32, modifiers: &str) -> Option<String> {
    let mut parts = modifiers.splitn(3, ',');
    let number = number.checked_add_signed(parts.next()?.parse().ok()?)?;
    let width = parts
        .next()
        .unwrap_or("0")
        .parse()
        .ok()
        .filter(|width| *width <= MAX_WIDTH)?;
    Some(match parts.next().unwrap_or("d") {
        "d" => format!("{number:0width$}"),
        "o" => format!("{number:0width$o}"),
        "x" => format!("{number:0width$x}"),
        "X" => format!("{number:0width$X}"),
        "n" => nibbles(&format!("{number:x}"), width),
        "N" => nibbles(&format!("{number:X}"), width),
        _ => return None,
    })
}

/// The digits as labels, least significant first, as under `ip6.arpa`. `width` counts the dots too.
fn nibbles(digits: &str, width: usize) -> String {
    let padded = digits.chars().rev().chain(std::iter::repeat('0'));
    let dotted = padded.flat_map(|digit| [digit, '.']);
    dotted.take(width.max(2 * digits.len() - 1)).collect()
}
