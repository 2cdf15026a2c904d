//! ExternalDNS's domain filters.

use regex::Regex;

use crate::{Name, NameError};

/// Chooses names by lists of domains or, in their place, by regular expressions.
#[derive(Clone, Debug, Default)]
pub struct DomainFilter {
    include: Vec<Domain>,
    exclude: Vec<Domain>,
    include_pattern: Option<Regex>,
    exclude_pattern: Option<Regex>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Domain {
    name: Name,
    /// Written with a leading dot.
    only_below: bool,
}

/// Why a flag's value is no domain filter.
#[derive(Debug, thiserror::Error)]
pub enum FilterError {
    /// An entry of a list, and what is wrong with it.
    #[error("{0:?} is not a domain: {1}")]
    Domain(String, NameError),
    /// A regular expression does not compile.
    #[error("{0}")]
    Pattern(#[from] regex::Error),
}

impl Domain {
    fn parse_all(texts: &[impl AsRef<str>]) -> Result<Vec<Self>, FilterError> {
        let texts = texts
            .iter()
            .map(|text| text.as_ref().trim())
            .filter(|text| !matches!(*text, "" | "."));
        texts
            .map(|text| {
                let name = Name::parse(text.strip_prefix('.').unwrap_or(text));
                let name =
                    name.map_err(|error| FilterError::Domain(crate::excerpt(text), error))?;
                Ok(Self {
                    name,
                    only_below: text.starts_with('.'),
                })
            })
            .collect()
    }

    fn matches(&self, name: &Name) -> bool {
        if self.only_below {
            name.is_below(&self.name)
        } else {
            name.is_within(&self.name)
        }
    }
}

impl DomainFilter {
    /// `example.com` matches itself and all below, `.example.com` only below. No inclusions match
    /// everything.
    pub fn lists(
        include: &[impl AsRef<str>],
        exclude: &[impl AsRef<str>],
    ) -> Result<Self, FilterError> {
        Ok(Self {
            include: Domain::parse_all(include)?,
            exclude: Domain::parse_all(exclude)?,
            ..Self::default()
        })
    }

    /// Unanchored patterns on the Unicode form of a name. An empty one is not applied.
    pub fn patterns(include: &str, exclude: &str) -> Result<Self, FilterError> {
        let compile = |pattern: &str| {
            (!pattern.is_empty())
                .then(|| Regex::new(&super::go_regex::translate(pattern)))
                .transpose()
        };
        Ok(Self {
            include_pattern: compile(include)?,
            exclude_pattern: compile(exclude)?,
            ..Self::default()
        })
    }

    /// Whether `name` is included, and not excluded.
    pub fn matches(&self, name: &Name) -> bool {
        let found = |pattern: &Regex| pattern.is_match(&name.to_unicode());
        !self.exclude.iter().any(|domain| domain.matches(name))
            && !self.exclude_pattern.as_ref().is_some_and(found)
            && (self.include.is_empty() || self.include.iter().any(|domain| domain.matches(name)))
            && self.include_pattern.as_ref().is_none_or(found)
    }

    /// Whether to manage the zone at `apex`. A listed domain inside a zone selects that zone too.
    pub fn selects_zone(&self, apex: &Name) -> bool {
        apex.is_root() || self.matches(apex) || self.included().any(|name| name.is_within(apex))
    }

    /// The listed domains.
    pub fn included(&self) -> impl Iterator<Item = &Name> {
        self.include.iter().map(|domain| &domain.name)
    }

    fn pattern_texts(&self) -> [Option<&str>; 2] {
        [&self.include_pattern, &self.exclude_pattern]
            .map(|pattern| pattern.as_ref().map(Regex::as_str))
    }
}

impl PartialEq for DomainFilter {
    fn eq(&self, other: &Self) -> bool {
        self.include == other.include
            && self.exclude == other.exclude
            && self.pattern_texts() == other.pattern_texts()
    }
}

impl Eq for DomainFilter {}

#[cfg(test)]
mod tests {
    use super::*;

    fn passing(filter: &DomainFilter, names: &[&str]) -> Vec<bool> {
        names
            .iter()
            .map(|name| filter.matches(&name.parse().unwrap()))
            .collect()
    }

    #[test]
    fn lists_stop_at_label_boundaries_and_exclusions_win() {
        let filter =
            DomainFilter::lists(&["Example.com.", ".example.org", ""], &["int.example.com"])
                .unwrap();
        let names = [
            "example.com",
            "badexample.com",
            "a.int.example.com",
            "example.org",
            "a.example.org",
        ];
        assert_eq!(passing(&filter, &names), [true, false, false, false, true]);
    }

    #[test]
    fn patterns_see_the_unicode_form() {
        let filter = DomainFilter::patterns("bücher", "^old").unwrap();
        assert_eq!(
            passing(
                &filter,
                &["a.bücher.example", "old.bücher.example", "a.example"]
            ),
            [true, false, false]
        );
    }

    #[test]
    fn a_filter_narrower_than_its_zone_selects_the_zone() {
        let filter = DomainFilter::lists(&["apps.example.com"], &[""]).unwrap();
        assert!(filter.selects_zone(&"example.com".parse().unwrap()));
        assert!(!filter.selects_zone(&"example.org".parse().unwrap()));
    }
}
