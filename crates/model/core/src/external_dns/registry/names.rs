//! The names of ExternalDNS's ownership records.

use std::borrow::Cow;

use super::EncryptionKey;
use crate::{Name, RecordType};

const PLACEHOLDER: &str = "%{record_type}";

/// What is put around the first label of a name. It may hold `%{record_type}`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Affix {
    /// Only the type's tag, such as `a-`, is put in front.
    #[default]
    None,
    /// `--txt-prefix`.
    Prefix(String),
    /// `--txt-suffix`, which follows the first label and not the whole name.
    Suffix(String),
}

/// The settings of ExternalDNS's TXT registry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TxtRegistry {
    /// Keeps the ownership record away from the name that it is about.
    pub affix: Affix,
    /// Stands for `*` in the name of a wildcard's ownership record.
    pub wildcard_replacement: Option<String>,
    /// With a key, encrypted values are read.
    pub key: Option<EncryptionKey>,
    /// New values are encrypted; needs a key.
    pub encrypt: bool,
}

impl TxtRegistry {
    /// The types whose ownership ExternalDNS can read back, with their tags.
    const TYPES: [(RecordType, &str); 10] = [
        (RecordType::A, "a-"),
        (RecordType::Aaaa, "aaaa-"),
        (RecordType::Cname, "cname-"),
        (RecordType::Ns, "ns-"),
        (RecordType::Mx, "mx-"),
        (RecordType::Ptr, "ptr-"),
        (RecordType::Srv, "srv-"),
        (RecordType::Naptr, "naptr-"),
        (RecordType::Txt, "txt-"),
        (RecordType::Dname, "dname-"),
    ];

    pub(crate) fn types() -> impl Iterator<Item = RecordType> {
        Self::TYPES.iter().map(|(rtype, _)| *rtype)
    }

    /// Where ownership of `name` is kept: for one type, or for all in the old format. The result
    /// may not fit in DNS.
    pub fn txt_name(&self, name: &Name, rtype: Option<RecordType>) -> Option<Name> {
        let (before, after) = self.around(rtype)?;
        let (first, rest) = name
            .as_str()
            .split_at(name.as_str().find('.').unwrap_or(name.as_str().len()));
        let first = self.replacement().filter(|_| first == "*").unwrap_or(first);
        Some(Name::from_stored(
            &[&*before, first, &*after, rest].concat(),
        ))
    }

    /// Every name and type that a record at `txt_name` could be about. There may be several: `a-b`
    /// is the old format's name for `a-b`, and the new one's for the A of `b`.
    pub fn readings(&self, txt_name: &Name) -> Vec<(Name, Option<RecordType>)> {
        let mut readings = Vec::new();
        for rtype in Self::types().map(Some).chain([None]) {
            let Some((before, after)) = self.around(rtype) else {
                continue;
            };
            let Some(inner) = txt_name.as_str().strip_prefix(&*before) else {
                continue;
            };
            let labels = after.matches('.').count();
            let end = inner
                .match_indices('.')
                .nth(labels)
                .map_or(inner.len(), |(at, _)| at);
            let Some(first) = inner[..end]
                .strip_suffix(&*after)
                .filter(|first| !first.is_empty())
            else {
                continue;
            };
            let wildcard = self
                .replacement()
                .is_some_and(|replacement| replacement.eq_ignore_ascii_case(first));
            for first in [Some(first), wildcard.then_some("*")].into_iter().flatten() {
                readings.push((Name::from_stored(&[first, &inner[end..]].concat()), rtype));
            }
        }
        readings
    }

    fn replacement(&self) -> Option<&str> {
        self.wildcard_replacement
            .as_deref()
            .filter(|replacement| !replacement.is_empty())
    }

    /// The texts before and after the first label.
    fn around(&self, rtype: Option<RecordType>) -> Option<(Cow<'static, str>, Cow<'static, str>)> {
        let tag_of = |rtype: RecordType| {
            Self::TYPES
                .iter()
                .find(|(known, _)| *known == rtype.as_external_dns_sees_it())
        };
        let tag = if let Some(rtype) = rtype {
            tag_of(rtype)?.1
        } else {
            ""
        };
        let (prefix, suffix) = match &self.affix {
            Affix::None => return Some((tag.into(), "".into())),
            Affix::Prefix(prefix) => (prefix.to_ascii_lowercase(), String::new()),
            Affix::Suffix(suffix) => (String::new(), suffix.to_ascii_lowercase()),
        };
        if !prefix.contains(PLACEHOLDER) && !suffix.contains(PLACEHOLDER) {
            return Some(((prefix + tag).into(), suffix.into()));
        }
        let tag = tag.strip_suffix('-')?;
        Some((
            prefix.replace(PLACEHOLDER, tag).into(),
            suffix.replace(PLACEHOLDER, tag).into(),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::RecordType::*;
    use crate::fixtures::name;

    #[test]
    fn names_are_those_of_external_dns_and_read_back() {
        let with = |affix| TxtRegistry {
            affix,
            ..TxtRegistry::default()
        };
        let any = TxtRegistry {
            wildcard_replacement: Some("Any".into()),
            ..TxtRegistry::default()
        };
        for (registry, record, rtype, expected) in [
            (
                with(Affix::None),
                "www.example.com",
                Some(A),
                "a-www.example.com",
            ),
            (
                with(Affix::None),
                "www.example.com",
                None,
                "www.example.com",
            ),
            (
                with(Affix::Prefix("_ED.".into())),
                "www.example.com",
                Some(Cname),
                "_ed.cname-www.example.com",
            ),
            (
                with(Affix::Prefix("_ed.".into())),
                "*.example.com",
                Some(A),
                "_ed.a-*.example.com",
            ),
            (
                with(Affix::Prefix("own-%{record_type}.".into())),
                "example.com",
                Some(A),
                "own-a.example.com",
            ),
            (
                with(Affix::Suffix("-own".into())),
                "www.example.com",
                Some(Aaaa),
                "aaaa-www-own.example.com",
            ),
            (
                with(Affix::Suffix(".%{record_type}".into())),
                "www.example.com",
                Some(Mx),
                "www.mx.example.com",
            ),
            (any, "*.example.com", Some(A), "a-any.example.com"),
        ] {
            let txt_name = registry.txt_name(&name(record), rtype).unwrap();
            assert_eq!(txt_name.as_str(), expected);
            assert!(
                registry
                    .readings(&txt_name)
                    .contains(&(name(record), rtype)),
                "{expected}"
            );
        }
    }

    #[test]
    fn an_alias_is_a_cname_and_other_types_have_no_name() {
        let registry = TxtRegistry::default();
        assert_eq!(
            registry.txt_name(&name("a.example"), Some(Alias)),
            Some(name("cname-a.example"))
        );
        assert_eq!(registry.txt_name(&name("a.example"), Some(Caa)), None);
    }
}
