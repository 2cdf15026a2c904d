//! LOC values (RFC 1876).

use std::fmt;

/// Angles count thousandths of a second of arc from here.
const EQUATOR: i64 = 1 << 31;
const DEGREE: i64 = 3_600_000;
/// Altitudes count centimetres from this far below the reference spheroid.
const DEPTH: i64 = 10_000_000;
/// The size and the two precisions, in centimetres, where they are left out.
const DEFAULT_SIZES: [i64; 3] = [100, 1_000_000, 1000];

/// A place on earth, held in wire form.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location(pub(super) [u8; 16]);

/// A decimal number, times ten to the power of `places`.
fn scaled(text: &str, places: usize) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let has_digits = text.bytes().any(|byte| byte.is_ascii_digit());
    (has_digits && fraction.len() <= places)
        .then(|| format!("{whole}{fraction:0<places$}").parse().ok())?
}

fn centimetres(word: &str) -> Option<i64> {
    scaled(word.strip_suffix(['m', 'M']).unwrap_or(word), 2)
}

/// Takes degrees, perhaps minutes and seconds, and a hemisphere off the front of `words`.
fn angle(words: &mut &[&str], [positive, negative]: [&str; 2], most: i64) -> Option<u32> {
    let end = words.iter().position(|word| {
        word.eq_ignore_ascii_case(positive) || word.eq_ignore_ascii_case(negative)
    })?;
    let (hemisphere, parts) = words.split_off(..=end)?.split_last()?;
    let part = |at: usize, places, limit| {
        let number = parts.get(at).map_or(Some(0), |word| scaled(word, places));
        number.filter(|number| (0..limit).contains(number))
    };
    let size = part(0, 0, most + 1)? * DEGREE + part(1, 0, 60)? * 60_000 + part(2, 3, 60_000)?;
    if !(1..=3).contains(&parts.len()) || size > most * DEGREE {
        return None;
    }
    let sign = if hemisphere.eq_ignore_ascii_case(positive) {
        1
    } else {
        -1
    };
    u32::try_from(EQUATOR + sign * size).ok()
}

/// One digit and a power of ten. Further digits are dropped, as servers drop them.
fn size_byte(centimetres: i64) -> Option<u8> {
    let size = u64::try_from(centimetres).ok()?;
    let power = size.checked_ilog10().unwrap_or(0);
    (power <= 9).then(|| ((size / 10_u64.pow(power)) as u8) << 4 | power as u8)
}

impl Location {
    pub(super) fn parse(mut words: &[&str]) -> Option<Self> {
        let latitude = angle(&mut words, ["N", "S"], 90)?;
        let longitude = angle(&mut words, ["E", "W"], 180)?;
        let altitude =
            u32::try_from(centimetres(words.split_off_first()?)?.checked_add(DEPTH)?).ok()?;
        let mut wire = vec![0];
        for default in DEFAULT_SIZES {
            let size = words
                .split_off_first()
                .map_or(Some(default), |word| centimetres(word))?;
            wire.push(size_byte(size)?);
        }
        wire.extend(
            [latitude, longitude, altitude]
                .into_iter()
                .flat_map(u32::to_be_bytes),
        );
        words.is_empty().then_some(Self(wire.try_into().ok()?))
    }

    /// `None` for bytes that the text form cannot show.
    pub(super) fn from_wire(wire: &[u8]) -> Option<Self> {
        let location = Self(wire.try_into().ok()?);
        let text = location.to_string();
        Self::parse(&text.split(' ').collect::<Vec<_>>()).filter(|parsed| *parsed == location)
    }

    fn number(&self, at: usize) -> i64 {
        self.0[at..at + 4]
            .iter()
            .fold(0, |number, byte| number << 8 | i64::from(*byte))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, [positive, negative]) in [(4, ['N', 'S']), (8, ['E', 'W'])] {
            let angle = self.number(at) - EQUATOR;
            let size = angle.abs();
            let hemisphere = if angle < 0 { negative } else { positive };
            write!(
                f,
                "{} {} {}.{:03} {hemisphere} ",
                size / DEGREE,
                size / 60_000 % 60,
                size / 1000 % 60,
                size % 1000
            )?;
        }
        let altitude = self.number(12) - DEPTH;
        let sign = if altitude < 0 { "-" } else { "" };
        write!(
            f,
            "{sign}{}.{:02}m",
            altitude.abs() / 100,
            altitude.abs() % 100
        )?;
        for byte in &self.0[1..4] {
            let size = i64::from(byte >> 4) * 10_i64.pow(u32::from(byte & 15));
            write!(f, " {}.{:02}m", size / 100, size % 100)?;
        }
        Ok(())
    }
}
