//! Durations as Go and Kubernetes write them.

use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a duration; give a number and a unit, such as 500ms, 30s, 5m or 1h30m")]
pub struct DurationError(String);

/// Reads Go's syntax, plus `d` and `w`. Only `0` needs no unit, and no duration is negative.
pub fn parse_duration(text: &str) -> Result<Duration, DurationError> {
    sum_of_parts(text.trim()).ok_or_else(|| DurationError(crate::excerpt(text)))
}

fn sum_of_parts(text: &str) -> Option<Duration> {
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    let mut total = Duration::ZERO;
    if rest == "0" {
        return Some(total);
    }
    loop {
        let (number, tail) = rest.split_at(rest.find(|character| !is_numeric(character))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let seconds = match unit {
            "ns" => 1e-9,
            "us" | "µs" | "μs" => 1e-6,
            "ms" => 1e-3,
            "s" => 1.0,
            "m" => 60.0,
            "h" => 3600.0,
            "d" => 86_400.0,
            "w" => 604_800.0,
            _ => return None,
        };
        total += Duration::try_from_secs_f64(number.parse::<f64>().ok()? * seconds).ok().filter(|part| *part <= MAX)?;
        if total > MAX || tail.is_empty() {
            return (total <= MAX).then_some(total);
        }
        rest = tail;
    }
}

/// Go's limit. It also keeps `Instant + Duration` from overflowing.
const MAX: Duration = Duration::from_nanos(i64::MAX as u64);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_add_up() {
        for (text, millis) in [("0", 0), ("1h30m", 5_400_000), ("1.5s", 1500), ("250ms", 250), ("1d", 86_400_000)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)));
        }
        for text in ["", "5", "s", "-1s", "1x", "1s2", "99999999999999999999h"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
