//! Unquoted YAML values, read as kubectl reads them: by the rules of YAML 1.1.

/// The JSON for a value that is not a string.
pub(super) fn non_string(text: &str) -> Option<String> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some("null".into()),
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "y" | "Y" | "on" | "On" | "ON" => {
            Some("true".into())
        }
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "n" | "N" | "off" | "Off" | "OFF" => {
            Some("false".into())
        }
        _ if text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => {
            let text = text.replace('_', "");
            integer(&text).or_else(|| float(&text))
        }
        _ => None,
    }
}

fn integer(text: &str) -> Option<String> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)]
        .into_iter()
        .find_map(|(prefix, radix)| {
            Some((
                unsigned
                    .strip_prefix(prefix)
                    .filter(|digits| !digits.is_empty())?,
                radix,
            ))
        });
    let (digits, radix) = prefixed.filter(|(digits, _)| !digits.starts_with('+'))?;
    let number = i128::from(u64::from_str_radix(digits, radix).ok()?);
    Some(
        if text.starts_with('-') {
            -number
        } else {
            number
        }
        .to_string(),
    )
}

/// As in Go, a very large or small number keeps its exponent, so that `1e308` does not grow to 309
/// digits.
fn float(text: &str) -> Option<String> {
    let number = text
        .parse::<f64>()
        .ok()
        .filter(|number| number.is_finite())?;
    let is_moderate = number == 0.0 || (1e-6..1e21).contains(&number.abs());
    Some(if is_moderate {
        number.to_string()
    } else {
        format!("{number:e}")
    })
}
