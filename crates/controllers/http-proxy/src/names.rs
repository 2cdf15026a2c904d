//! Host names as tenants write them, and the names that we generate.

use zonewright_api::{Domain, FieldError};
use zonewright_core::{Name, excerpt, short_hash};

pub const MAX_LABEL: usize = zonewright_core::name::MAX_LABEL;
/// Where a Domain's TXT token goes.
pub(crate) const CHALLENGE_LABEL: &str = "_zonewright-challenge";
const HASH_LENGTH: usize = 10;

/// A name that the Gateway API takes, which may be a wildcard.
pub fn hostname(field: &str, text: &str) -> Result<Name, FieldError> {
    let refuse = |problem: &str| {
        FieldError::new(
            field,
            format!("{:?} is not a host name: {problem}", excerpt(text)),
        )
    };
    let name = Name::parse(text).map_err(|error| refuse(&error.to_string()))?;
    if name
        .labels()
        .any(|label| label.contains('_') || label.starts_with('-') || label.ends_with('-'))
    {
        Err(refuse(
            "use letters and digits, and hyphens only between them",
        ))
    } else if name
        .labels()
        .next_back()
        .is_some_and(|last| last.bytes().all(|byte| byte.is_ascii_digit()))
    {
        Err(refuse("it ends in a number; give a name, not an address"))
    } else {
        Ok(name)
    }
}

/// As [`hostname`], without wildcards.
pub fn host(field: &str, text: &str) -> Result<Name, FieldError> {
    Some(hostname(field, text)?)
        .filter(|name| !name.is_wildcard())
        .ok_or_else(|| FieldError::new(field, "a wildcard cannot stand here; leave out the \"*.\""))
}

/// The domain that somebody can register at or above `name`, by the public suffix list.
pub fn registrable(name: &Name) -> Option<Name> {
    let concrete = name.as_str().strip_prefix("*.").unwrap_or(name.as_str());
    psl::domain_str(concrete).map(Name::from_stored)
}

/// Refuses what nobody can own.
pub(crate) fn ownable(field: &str, name: Name) -> Result<Name, FieldError> {
    let problem = || {
        format!("{name} is a public suffix, which nobody owns; give a name such as www.example.com")
    };
    if registrable(&name).is_some() {
        Ok(name)
    } else {
        Err(FieldError::new(field, problem()))
    }
}

/// The name that a Domain is for.
pub fn domain(domain: &Domain) -> Result<Name, FieldError> {
    const FIELD: &str = "spec.domainName";
    let name = ownable(FIELD, host(FIELD, &domain.spec.domain_name)?)?;
    let too_long = |_| {
        FieldError::new(
            FIELD,
            format!("it leaves no room for {CHALLENGE_LABEL}; prove a domain above it"),
        )
    };
    name.child(CHALLENGE_LABEL).map_err(too_long)?;
    Ok(name)
}

pub(crate) fn hash<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    short_hash(parts, HASH_LENGTH)
}

/// One label: as much of `text` as fits, and a hash of `parts`.
pub(crate) fn label<'a>(text: &str, parts: impl IntoIterator<Item = &'a str>) -> String {
    let start = text[..text.floor_char_boundary(MAX_LABEL - 1 - HASH_LENGTH)].replace('.', "-");
    // Runs of hyphens go, since a label that starts with `xn--` would be read as Punycode.
    let words: Vec<_> = start.split('-').filter(|word| !word.is_empty()).collect();
    format!("{}-{}", words.join("-"), hash(parts))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_public_suffix_list_decides_the_domain() {
        for (name, domain) in [
            ("app.example.co.uk", Some("example.co.uk")),
            ("*.example.com", Some("example.com")),
            ("a.b.shop.example", Some("shop.example")),
            ("*.co.uk", None),
            ("com", None),
        ] {
            assert_eq!(
                registrable(&Name::parse(name).unwrap())
                    .as_ref()
                    .map(Name::as_str),
                domain,
                "{name}"
            );
        }
    }

    #[test]
    fn only_what_a_listener_takes_is_a_hostname() {
        assert_eq!(
            hostname("f", "WWW.Bücher.example.").unwrap().as_str(),
            "www.xn--bcher-kva.example"
        );
        for text in [
            "_a.example.com",
            "-a.example.com",
            "192.0.2.1",
            "a..example.com",
            "a.*.example.com",
        ] {
            assert!(hostname("f", text).is_err(), "{text}");
        }
    }

    #[test]
    fn labels_fit_and_stay_apart() {
        let long = "a".repeat(MAX_LABEL);
        assert_eq!(label(&long, ["x"]).len(), MAX_LABEL);
        assert_ne!(label(&long, ["x"]), label(&long, ["y"]));
        assert!(label("xn--a.b", ["x"]).starts_with("xn-a-b-"));
    }
}
