//! What Cloudflare stores beside a value, and the form in which it stores a wanted set.

use zonewright_core::{Name, Properties, RecordType, WantedSet, excerpt};

use crate::zones::Plan;
use crate::{COMMENT, Defaults, PROXIED, TAGS, record};

pub const AUTOMATIC_TTL: u32 = 1;

#[derive(PartialEq, Eq)]
pub struct Settings {
    pub proxied: bool,
    pub comment: String,
    pub tags: Vec<String>,
}

/// Finds a property under any annotation prefix, since DNSEndpoints spell out the one of their day.
fn property<'a>(properties: &'a Properties, key: &str) -> Option<&'a str> {
    let last_part = |key: &str| key.rsplit('/').next().map(str::to_owned);
    properties.get(key).or_else(|| {
        properties
            .iter()
            .find(|(other, _)| last_part(other) == last_part(key))
            .map(|(_, value)| value)
    })
}

impl Settings {
    pub fn new<'a>(
        proxied: bool,
        comment: Option<&str>,
        tags: impl Iterator<Item = &'a str>,
    ) -> Self {
        // A tag's name has no case, and its value may be left out.
        let canonical = |tag: &str| {
            let (name, value) = tag.split_once(':').unwrap_or((tag, ""));
            format!(
                "{}{}{value}",
                name.to_lowercase(),
                if value.is_empty() { "" } else { ":" }
            )
        };
        let mut tags: Vec<_> = tags
            .map(str::trim)
            .map(canonical)
            .filter(|tag| !tag.is_empty())
            .collect();
        tags.sort();
        tags.dedup();
        Self {
            proxied,
            comment: comment.unwrap_or_default().trim().into(),
            tags,
        }
    }

    /// The settings among the properties that fit the type.
    pub fn of(rtype: RecordType, properties: &Properties) -> Self {
        let proxied = can_be_proxied(rtype) && properties.get(PROXIED) == Some("true");
        Self::new(
            proxied,
            property(properties, COMMENT),
            property(properties, TAGS).unwrap_or_default().split(','),
        )
    }

    /// Only what differs from a plain record.
    pub fn properties(&self) -> Properties {
        let proxied = if self.proxied { "true" } else { "" };
        let all = [
            (PROXIED, proxied.into()),
            (COMMENT, self.comment.clone()),
            (TAGS, self.tags.join(",")),
        ];
        all.into_iter()
            .filter(|(_, value)| !value.is_empty())
            .collect()
    }
}

fn can_be_proxied(rtype: RecordType) -> bool {
    rtype.is_address() || rtype == RecordType::Cname
}

pub fn adjust(
    set: &WantedSet,
    name: &Name,
    apex: &Name,
    plan: Plan,
    defaults: &Defaults,
) -> Result<WantedSet, String> {
    let rtype = if set.rtype == RecordType::Alias {
        RecordType::Cname
    } else {
        set.rtype
    };
    let wants_proxy = set_or_default(property(&set.properties, PROXIED), defaults.proxied)?;
    let proxied = wants_proxy && can_be_proxied(rtype);
    if set.rtype == RecordType::Alias && name != apex && !proxied {
        return Err(
            "Cloudflare has aliases only at the apex and for proxied names; use a CNAME".into(),
        );
    }
    if !set.values.iter().all(record::can_hold) {
        return Err(format!(
            "Cloudflare takes only UTF-8 text of up to 255 bytes in the fields of a {rtype} value"
        ));
    }
    let comment = property(&set.properties, COMMENT)
        .or(defaults.comment.as_deref())
        .unwrap_or_default();
    let comment: String = comment
        .trim()
        .replace(char::is_control, " ")
        .chars()
        .take(plan.longest_comment())
        .collect();
    let settings = Settings::new(
        proxied,
        Some(&comment),
        property(&set.properties, TAGS)
            .unwrap_or_default()
            .split(','),
    );
    let ttl = if proxied {
        Some(AUTOMATIC_TTL)
    } else {
        set.ttl.map(|ttl| plan.nearest_ttl(ttl))
    };
    Ok(WantedSet {
        rtype,
        ttl,
        properties: settings.properties(),
        ..set.clone()
    })
}

/// A typo must not decide whether the origin's address is shown to the world.
fn set_or_default(proxied: Option<&str>, default: bool) -> Result<bool, String> {
    match proxied
        .map(|text| text.trim().to_ascii_lowercase())
        .as_deref()
    {
        None => Ok(default),
        Some("true" | "t" | "1") => Ok(true),
        Some("false" | "f" | "0") => Ok(false),
        Some(other) => Err(format!(
            "cloudflare-proxied is {:?}; write true or false",
            excerpt(other)
        )),
    }
}
