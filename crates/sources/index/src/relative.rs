//! Short names: with a `zoneRef`, `@`, `www` and `10 mail` are relative to that zone.

use zonewright_core::{Field, Hold, Name, Rdata, RecordType, excerpt};

use crate::Source;
use crate::json::{self, Body, Unread, shapes};
use crate::kinds::Feed;
use crate::store::{Cluster, Collection, Referent, unreadable};

shapes! {
    #[derive(PartialEq)]
    struct Zone {
        domain_name: String,
    }
}

impl Referent for Zone {
    const COLLECTION: Collection = Collection::Zone;
}

pub(crate) fn feed() -> Feed {
    Feed::new("zonewright.dev", &["v1alpha1"], "dnszones", "DNSZone")
        .refers(&[Source::DnsRecord], |object| {
            Ok(Some(json::parse::<Body<Zone, Unread>>(object.json)?.spec))
        })
}

/// The domain of a DNSZone.
pub(crate) fn apex(namespace: &str, name: &str, cluster: &Cluster) -> Result<Name, Hold> {
    let zone = cluster.get::<Zone>(namespace, name)?;
    let apex = zone.and_then(|zone| Name::parse(&zone.domain_name).ok());
    apex.ok_or_else(|| {
        unreadable(format!(
            "there is no DNSZone {namespace}/{name} with a domain; fix zoneRef"
        ))
    })
}

/// The full spelling of a record's name.
pub(crate) fn owner(text: &str, apex: &Name) -> Result<String, String> {
    let text = text.trim();
    if text == "@" {
        return Ok(apex.to_string());
    }
    let Some(name) = Name::parse(text)
        .ok()
        .filter(|name| !text.ends_with('.') && !name.is_within(apex))
    else {
        return Ok(text.to_owned());
    };
    let last = name.labels().next_back().unwrap_or_default();
    let is_top_level = apex.labels().next_back() == Some(last)
        || psl::suffix(last.as_bytes()).is_some_and(|suffix| suffix.is_known());
    let ends_as_the_zone_begins = name.ancestors().any(|end| {
        apex.as_str()
            .strip_prefix(end)
            .is_some_and(|rest| rest.starts_with('.'))
    });
    if name.labels().count() > 1 && (is_top_level || ends_as_the_zone_begins) {
        return Err(format!(
            "{:?} may or may not be relative to {apex}; write {name}.{apex}, or {name}. with its final dot",
            excerpt(text)
        ));
    }
    Ok(format!("{name}.{apex}"))
}

/// The full spelling of a value whose target may be `@`, or one label without a final dot.
pub(crate) fn value(rtype: RecordType, text: &str, apex: Option<&Name>) -> Result<String, String> {
    const STAND_IN: &str = "relative.invalid";
    let names_the_stand_in = |value: Rdata| {
        value
            .fields()
            .iter()
            .filter_map(Field::name)
            .chain(value.target())
            .any(|name| name.as_str() == STAND_IN)
    };
    // Only the type's own parser knows which word is a name.
    let words = text
        .split_whitespace()
        .filter(|_| !matches!(rtype, RecordType::Txt | RecordType::Spf));
    let short = words.take(8).filter(|word| !word.contains(['.', '"']));
    let mut spelled = text.to_owned();
    for word in Vec::from_iter(short).into_iter().rev() {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        let with = |name: &str| [&spelled[..start], name, &spelled[start + word.len()..]].concat();
        if !Rdata::parse(rtype, &with(STAND_IN).replace('@', "at")).is_ok_and(names_the_stand_in) {
            continue;
        }
        spelled = match apex {
            Some(apex) if word == "@" => with(&apex.fqdn()),
            Some(apex) => with(&format!("{word}.{}", apex.fqdn())),
            None => {
                let word = excerpt(word);
                return Err(format!(
                    "the target {word} has one label; write the whole name, give a zoneRef that it is relative to, or write {word}. if you mean just that"
                ));
            }
        };
    }
    Ok(spelled)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_names_are_completed_and_doubtful_ones_refused() {
        let apex = Name::from_stored("example.com");
        for (text, full) in [
            ("@", "example.com"),
            ("www", "www.example.com"),
            ("dev", "dev.example.com"),
            ("*", "*.example.com"),
            ("s1._domainkey", "s1._domainkey.example.com"),
            ("www.example.com", "www.example.com"),
            ("api.eu.", "api.eu."),
        ] {
            assert_eq!(owner(text, &apex).as_deref(), Ok(full));
        }
        for text in ["api.eu", "www.exmaple.com", "www.example"] {
            let refusal = owner(text, &apex).unwrap_err();
            assert!(
                refusal.contains(&format!("{text}.example.com, or {text}. ")),
                "{refusal}"
            );
        }
    }

    #[test]
    fn only_a_target_of_one_label_is_completed() {
        let apex = Name::from_stored("example.com");
        for (rtype, text, full) in [
            (RecordType::Mx, "10 mail", "10 mail.example.com."),
            (RecordType::Mx, "10 mx.example.net", "10 mx.example.net"),
            (RecordType::Mx, "0 .", "0 ."),
            (RecordType::Cname, "@", "example.com."),
            (RecordType::Srv, "1 1 1 1", "1 1 1 1.example.com."),
            (
                RecordType::Https,
                "1 svc alpn=h2",
                "1 svc.example.com. alpn=h2",
            ),
            (RecordType::Txt, "mail", "mail"),
            (RecordType::Caa, "0 issue ca", "0 issue ca"),
            (RecordType::Aaaa, "2001:db8::1", "2001:db8::1"),
        ] {
            assert_eq!(value(rtype, text, Some(&apex)).as_deref(), Ok(full));
        }
        assert!(
            value(RecordType::Mx, "10 mail", None)
                .unwrap_err()
                .contains("zoneRef")
        );
    }
}
