//! Where clients are.

use std::fmt;
use std::str::FromStr;

const CONTINENTS: [&str; 7] = ["AF", "AN", "AS", "EU", "NA", "OC", "SA"];
/// ISO 3166-1 alpha-2, and Kosovo's customary code.
const COUNTRIES: &str = "AD AE AF AG AI AL AM AO AQ AR AS AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR \
     BS BT BV BW BY BZ CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM DO DZ \
     EC EE EG EH ER ES ET FI FJ FK FM FO FR GA GB GD GE GF GG GH GI GL GM GN GP GQ GR GS GT GU GW \
     GY HK HM HN HR HT HU ID IE IL IM IN IO IQ IR IS IT JE JM JO JP KE KG KH KI KM KN KP KR KW KY \
     KZ LA LB LC LI LK LR LS LT LU LV LY MA MC MD ME MF MG MH MK ML MM MN MO MP MQ MR MS MT MU MV \
     MW MX MY MZ NA NC NE NF NG NI NL NO NP NR NU NZ OM PA PE PF PG PH PK PL PM PN PR PS PT PW PY \
     QA RE RO RS RU RW SA SB SC SD SE SG SH SI SJ SK SL SM SN SO SR SS ST SV SX SY SZ TC TD TF TG \
     TH TJ TK TL TM TN TO TR TT TV TW TZ UA UG UM US UY UZ VA VC VE VG VI VN VU WF WS XK YE YT ZA \
     ZM ZW";

/// A place, the most specific first. Codes are upper case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Geo {
    /// An ISO 3166-1 code, such as `DE`.
    Country(&'static str),
    /// One of `AF`, `AN`, `AS`, `EU`, `NA`, `OC` and `SA`.
    Continent(&'static str),
    /// A cloud's region, such as `europe-west1`: lower-case letters, digits and hyphens.
    Region(Box<str>),
    /// Everywhere else.
    Default,
}

/// A text that names no place.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a place; give a continent (AF, AN, AS, EU, NA, OC, SA), a country code (DE, or \
     country-NA where a continent has the code), a cloud region, or default"
)]
pub struct GeoError(String);

impl FromStr for Geo {
    type Err = GeoError;

    fn from_str(text: &str) -> Result<Self, GeoError> {
        let lower = text.trim().to_ascii_lowercase();
        let continent = |code: &str| {
            CONTINENTS
                .into_iter()
                .find(|known| known.eq_ignore_ascii_case(code))
                .map(Self::Continent)
        };
        let country = |code: &str| {
            COUNTRIES
                .split(' ')
                .find(|known| known.eq_ignore_ascii_case(code))
                .map(Self::Country)
        };
        let is_region = lower.len() <= 40
            && lower.ends_with(|last: char| last.is_ascii_digit())
            && lower
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let place = match lower.split_once('-') {
            None if lower == "default" || lower == "*" => Some(Self::Default),
            None => continent(&lower).or_else(|| country(&lower)),
            Some(("country", code)) => country(code),
            Some(("continent" | "geo", code)) => continent(code),
            Some(_) => is_region.then(|| Self::Region(lower.as_str().into())),
        };
        place.ok_or_else(|| GeoError(crate::excerpt(text)))
    }
}

impl fmt::Display for Geo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Country(code) => write!(f, "country-{code}"),
            Self::Continent(code) => write!(f, "continent-{code}"),
            Self::Region(region) => f.write_str(region),
            Self::Default => f.write_str("default"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_continent_outranks_the_country_with_its_code() {
        for (text, place) in [
            ("NA", Geo::Continent("NA")),
            ("country-na", Geo::Country("NA")),
            ("de", Geo::Country("DE")),
            ("GEO-EU", Geo::Continent("EU")),
            ("*", Geo::Default),
            ("europe-west1", Geo::Region("europe-west1".into())),
        ] {
            assert_eq!(
                (text.parse().as_ref(), place.to_string().parse().as_ref()),
                (Ok(&place), Ok(&place))
            );
        }
        for text in ["UK", "Europe", "x-1');os.exit(1", ""] {
            assert!(text.parse::<Geo>().is_err(), "{text}");
        }
    }
}
