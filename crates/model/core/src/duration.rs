//! Durations as Go and Kubernetes write them.

use std::time::Duration;

/// A text that [`parse_duration`] cannot read.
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
        let unit = match unit {
            "ns" => Duration::from_nanos(1),
            "us" | "µs" | "μs" => Duration::from_micros(1),
            "ms" => Duration::from_millis(1),
            "s" => Duration::from_secs(1),
            "m" => Duration::from_mins(1),
            "h" => Duration::from_hours(1),
            "d" => Duration::from_hours(24),
            "w" => Duration::from_hours(7 * 24),
            _ => return None,
        };
        total += times(number, unit)?;
        if total > MAX || tail.is_empty() {
            return (total <= MAX).then_some(total);
        }
        rest = tail;
    }
}

/// In whole nanoseconds, since floating point is off by some from about a day upwards.
fn times(number: &str, unit: Duration) -> Option<Duration> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return None;
    }
    let unit = unit.as_nanos();
    let digit = |byte: u8| u128::from(byte - b'0');
    let whole = whole.bytes().try_fold(0_u128, |sum, byte| {
        sum.checked_mul(10)?.checked_add(digit(byte) * unit)
    })?;
    let fraction = fraction
        .bytes()
        .rfold(0, |sum, byte| (sum + digit(byte) * unit) / 10);
    whole
        .checked_add(fraction)?
        .try_into()
        .ok()
        .map(Duration::from_nanos)
}

/// Go's limit. It also keeps `Instant + Duration` from overflowing.
const MAX: Duration = Duration::from_nanos(i64::MAX as u64);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_add_up() {
        for (text, millis) in [
            ("0", 0),
            ("1h30m", 5_400_000),
            ("1.5s", 1500),
            ("250ms", 250),
            ("1d", 86_400_000),
        ] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)));
        }
        assert_eq!(
            parse_duration("2147483647000000001ns"),
            Ok(Duration::new(2_147_483_647, 1))
        );
        assert_eq!(
            parse_duration("30000.1h"),
            Ok(Duration::from_secs(108_000_360))
        );
        for text in [
            ".s",
            "1.2.3s",
            "",
            "5",
            "s",
            "-1s",
            "1x",
            "1s2",
            "99999999999999999999h",
        ] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
