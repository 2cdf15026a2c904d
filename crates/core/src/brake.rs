//! The deletion brake: many deletes that nobody was seen to ask for wait for a person.

use std::fmt;
use std::str::FromStr;

use crate::Name;

/// Inferred deletes wait when they number over `names` and over `percent` of the names that we own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Brake {
    pub names: usize,
    pub percent: u8,
}

impl Brake {
    pub const OFF: Self = Self { names: usize::MAX, percent: 100 };

    pub fn stops(self, deletes: usize, owned: usize) -> bool {
        deletes > self.names && deletes * 100 > owned * usize::from(self.percent)
    }
}

impl Default for Brake {
    fn default() -> Self {
        Self { names: 10, percent: 30 }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("give a count, a percentage or both, such as 10,30%, or off")]
pub struct BrakeSyntax;

impl FromStr for Brake {
    type Err = BrakeSyntax;

    /// `off`, `50`, `80%` or `50,80%`. A part that is left out keeps its default.
    fn from_str(text: &str) -> Result<Self, BrakeSyntax> {
        if text.eq_ignore_ascii_case("off") {
            return Ok(Self::OFF);
        }
        text.split(',').map(str::trim).try_fold(Self::default(), |brake, part| match part.strip_suffix('%') {
            Some(percent) => Ok(Self {
                percent: percent.parse().ok().filter(|percent| *percent <= 100).ok_or(BrakeSyntax)?,
                ..brake
            }),
            None => Ok(Self { names: part.parse().map_err(|_| BrakeSyntax)?, ..brake }),
        })
    }
}

impl fmt::Display for Brake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::OFF { f.write_str("off") } else { write!(f, "{},{}%", self.names, self.percent) }
    }
}

/// Identifies one exact list of deletes, so that an approval can never release another.
pub fn deletion_digest<'a>(apex: &'a Name, sorted_names: impl IntoIterator<Item = &'a Name>) -> String {
    crate::short_hash([apex].into_iter().chain(sorted_names).map(Name::as_str), 12)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_limits_must_be_passed() {
        let brake = Brake::default();
        assert!(!brake.stops(10, 10) && brake.stops(11, 11));
        assert!(!brake.stops(30, 100) && brake.stops(31, 100));
        assert!(!Brake::OFF.stops(1_000_000, 1_000_000));
    }

    #[test]
    fn settings_parse() {
        assert_eq!("50, 80%".parse(), Ok(Brake { names: 50, percent: 80 }));
        assert_eq!("100%".parse(), Ok(Brake { names: 10, percent: 100 }));
        assert_eq!("Off".parse(), Ok(Brake::OFF));
        assert_eq!("101%".parse::<Brake>(), Err(BrakeSyntax));
    }
}
