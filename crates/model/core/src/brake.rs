//! The deletion brake: many deletes that nobody was seen to ask for wait for a person.

use std::fmt;
use std::str::FromStr;

/// How many inferred deletes may go ahead without approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Brake {
    /// Up to this many record sets go ahead, whatever share of ours they are.
    pub sets: usize,
    /// Above that count, up to this share of the record sets that we own.
    pub percent: u8,
}

/// Inferred deletes of one zone, added up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Names that lose anything.
    pub names: usize,
    /// Record sets that go or lose a value.
    pub sets: usize,
    /// Those of them that go altogether.
    pub whole_sets: usize,
}

impl std::ops::Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            names: self.names + other.names,
            sets: self.sets + other.sets,
            whole_sets: self.whole_sets + other.whole_sets,
        }
    }
}

impl Brake {
    /// Lets every delete through.
    pub const OFF: Self = Self {
        sets: usize::MAX,
        percent: 100,
    };
    /// More than this many wait, however large the zone.
    const MOST_SETS: usize = 100;

    /// `owned` counts our record sets. Losing all of them waits from `fewest_names` up.
    ///
    /// A count or a percentage above the default lifts the other rules as far as it contradicts
    /// them.
    pub fn stops(self, deletes: Tally, owned: usize, fewest_names: usize) -> bool {
        let default = Self::default();
        let is_large_share =
            deletes.sets > self.sets && deletes.sets * 100 > owned * usize::from(self.percent);
        let is_many =
            self.percent <= default.percent && deletes.sets > self.sets.max(Self::MOST_SETS);
        let is_all = deletes.whole_sets >= owned && deletes.names >= fewest_names;
        is_large_share || is_many || (is_all && self.sets <= default.sets && self.percent < 100)
    }

    /// Whether the count or the percentage is higher than in `other`.
    pub fn is_laxer_than(self, other: Self) -> bool {
        self.sets > other.sets || self.percent > other.percent
    }
}

impl Default for Brake {
    fn default() -> Self {
        Self {
            sets: 10,
            percent: 30,
        }
    }
}

/// A text that is no value of `--deletion-brake`.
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
        text.split(',')
            .map(str::trim)
            .try_fold(Self::default(), |brake, part| {
                match part.strip_suffix('%') {
                    Some(percent) => Ok(Self {
                        percent: percent
                            .parse()
                            .ok()
                            .filter(|percent| *percent <= 100)
                            .ok_or(BrakeSyntax)?,
                        ..brake
                    }),
                    None => Ok(Self {
                        sets: part.parse().map_err(|_| BrakeSyntax)?,
                        ..brake
                    }),
                }
            })
    }
}

impl fmt::Display for Brake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::OFF {
            f.write_str("off")
        } else {
            write!(f, "{},{}%", self.sets, self.percent)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stops(setting: &str, sets: usize, owned: usize) -> bool {
        setting.parse::<Brake>().unwrap().stops(
            Tally {
                names: sets,
                sets,
                whole_sets: sets,
            },
            owned,
            2,
        )
    }

    #[test]
    fn a_large_share_or_over_a_hundred_or_everything_waits() {
        for (sets, owned, waits) in [
            (10, 11, false),
            (11, 12, true),
            (30, 100, false),
            (31, 100, true),
        ] {
            assert_eq!(stops("10,30%", sets, owned), waits, "{sets} of {owned}");
        }
        assert!(!stops("10,30%", 100, 10_000) && stops("10,30%", 101, 10_000));
        assert!(!stops("10,30%", 1, 1) && stops("10,30%", 2, 2));
    }

    #[test]
    fn sets_that_only_lose_a_value_do_not_empty_a_zone() {
        assert!(!Brake::default().stops(
            Tally {
                names: 3,
                sets: 3,
                whole_sets: 0
            },
            3,
            2
        ));
    }

    #[test]
    fn a_laxer_setting_lets_through_what_it_names() {
        assert!(!stops("500", 500, 10_000) && stops("500", 501, 10_000) && !stops("50", 20, 20));
        assert!(!stops("80%", 800, 1000) && stops("80%", 801, 1000) && stops("80%", 3, 3));
        assert!(!stops("off", 1_000_000, 1_000_000) && !stops("100%", 3, 3));
        assert!(stops("5,10%", 101, 10_000) && stops("5,10%", 2, 2));
    }

    #[test]
    fn settings_parse() {
        assert_eq!(
            "50, 80%".parse(),
            Ok(Brake {
                sets: 50,
                percent: 80
            })
        );
        assert_eq!(
            "100%".parse(),
            Ok(Brake {
                sets: 10,
                percent: 100
            })
        );
        assert_eq!("Off".parse(), Ok(Brake::OFF));
        assert_eq!("101%".parse::<Brake>(), Err(BrakeSyntax));
    }
}
