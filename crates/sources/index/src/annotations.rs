//! An object's settings, whichever prefix they were written under.

use std::sync::Arc;

use zonewright_core::routing::Routing;
use zonewright_core::{
    Hold, HoldCause, MAX_TTL, Properties, RecordType, SetId, Values, WantedSet, excerpt,
    parse_duration,
};

use crate::kinds::tunnel;
use crate::store::fingerprint;
use crate::targets::Targets;
use crate::{Config, Labels, routing};

pub(crate) const INGRESS_CLASS: &str = "kubernetes.io/ingress.class";
pub(crate) const KOPS_EXTERNAL: &str = "dns.alpha.kubernetes.io/external";
pub(crate) const KOPS_INTERNAL: &str = "dns.alpha.kubernetes.io/internal";
pub(crate) const RECORD_TYPE: &str = "record-type";

const OURS: &str = "zonewright.dev/";
pub(crate) const EXTERNAL_DNS: &str = "external-dns.kubernetes.io/";
pub(crate) const OLDER: &str = "external-dns.alpha.kubernetes.io/";
/// Weakest first.
const PREFIXES: [&str; 3] = [OLDER, EXTERNAL_DNS, OURS];

/// Keys that ExternalDNS does not have, so that only our prefix gives them.
const OWN_KEYS: [&str; 6] = ["publish", "view", "shared", "weight", "geo", "priority"];
const GENERAL_KEYS: [&str; 14] = [
    "hostname",
    "internal-hostname",
    "target",
    "ttl",
    "controller",
    "access",
    "endpoints-type",
    "ingress-hostname-source",
    "gateway-hostname-source",
    "ingress",
    "set-identifier",
    "alias",
    RECORD_TYPE,
    "azure-tags",
];
const PROPERTY_FAMILIES: [&str; 5] = ["aws", "cloudflare", "coredns", "scw", "webhook"];

/// The annotations that we read, keyed without their prefix.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Annotations(Box<[Entry]>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Entry {
    key: Box<str>,
    value: Box<str>,
    /// Only the older prefix gives it, so it may be left over from before ExternalDNS v0.22.
    is_older: bool,
}

/// What every set of an object carries, apart from its values.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub ttl: Option<u32>,
    pub set_id: Option<SetId>,
    pub properties: Properties,
    pub routing: Option<Arc<Routing>>,
}

impl Settings {
    pub fn set(&self, rtype: RecordType, values: Values) -> WantedSet {
        let Self {
            ttl,
            set_id,
            properties,
            routing,
        } = self.clone();
        let routing = routing::for_set(routing, rtype.gives_addresses());
        WantedSet {
            set_id,
            properties,
            routing,
            ..WantedSet::new(rtype, ttl, values)
        }
    }
}

impl Annotations {
    pub fn read(all: &Labels, config: &Config) -> Self {
        let mut found = std::collections::BTreeMap::new();
        if config.dialect().has_tunnels && config.annotation_prefix.is_none() {
            found.extend(
                tunnel::FOREIGN_KEYS
                    .iter()
                    .filter_map(|(theirs, key)| Some((*key, (all.get(*theirs)?.as_str(), false)))),
            );
        }
        let is_own = |key: &&str| {
            OWN_KEYS.contains(key)
                || tunnel::OWN_KEYS.contains(key)
                || key.starts_with(routing::CHECK)
        };
        for prefix in prefixes(config) {
            let is_older = prefix == OLDER && config.annotation_prefix.is_none();
            let keys = all.iter().filter_map(|(key, value)| {
                Some((key.strip_prefix(prefix)?, (value.as_str(), is_older)))
            });
            found.extend(keys.filter(|(key, _)| {
                GENERAL_KEYS.contains(key)
                    || family(key).is_some()
                    || (prefix == OURS && is_own(key))
            }));
        }
        Self(
            found
                .into_iter()
                .map(|(key, (value, is_older))| Entry {
                    key: key.into(),
                    value: value.into(),
                    is_older,
                })
                .collect(),
        )
    }

    /// A digest of those that only the older prefix gives, if there are any.
    pub fn older(&self) -> Option<u64> {
        let older: Vec<_> = self.0.iter().filter(|entry| entry.is_older).collect();
        (!older.is_empty()).then(|| fingerprint(older))
    }

    pub fn without_older(&self) -> Self {
        Self(
            self.0
                .iter()
                .filter(|entry| !entry.is_older)
                .cloned()
                .collect(),
        )
    }

    /// For annotations that somebody was seen to write, which are not forgotten ones.
    pub fn trust_older(&mut self) {
        for entry in &mut self.0 {
            entry.is_older = false;
        }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|entry| &*entry.key == key)
            .map(|entry| &*entry.value)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|entry| &*entry.key)
    }

    /// These annotations, and for each key that they lack, that of `parent`.
    pub fn over(&self, parent: &Self) -> Self {
        let inherited = parent
            .0
            .iter()
            .filter(|entry| self.get(&entry.key).is_none());
        Self(self.0.iter().chain(inherited).cloned().collect())
    }

    /// The items of a comma list; spaces count for nothing.
    pub fn list(&self, key: &str) -> Vec<String> {
        split_list(self.get(key).unwrap_or_default())
    }

    pub fn targets(&self, config: &Config) -> Option<Targets> {
        let listed = self.list("target");
        (!listed.is_empty()).then(|| Targets::written(&listed, "the target annotation", config))
    }

    pub fn publish(&self) -> Result<Option<bool>, Hold> {
        let Some(text) = self.get("publish") else {
            return Ok(None);
        };
        text.trim()
            .to_ascii_lowercase()
            .parse()
            .map(Some)
            .map_err(|_| mistyped("publish", text, "true or false"))
    }

    /// For the kinds of which ExternalDNS reads no setting but the TTL.
    pub fn plain_settings(&self, config: &Config) -> Result<Settings, Hold> {
        let settings = self.settings(config)?;
        Ok(if config.dialect().reads_every_annotation {
            settings
        } else {
            Settings {
                ttl: settings.ttl,
                ..Settings::default()
            }
        })
    }

    pub fn settings(&self, config: &Config) -> Result<Settings, Hold> {
        let ttl = match self.get("ttl").map(|text| (text, parse_ttl(text))) {
            Some((text, None)) if config.dialect().holds_on_typos => {
                return Err(mistyped(
                    "ttl",
                    text,
                    "seconds from 1 to 2147483647, or a duration such as 5m",
                ));
            }

            ttl => ttl.and_then(|(_, ttl)| ttl),
        };
        let set_id = self
            .get("set-identifier")
            .filter(|id| !id.is_empty())
            .map(SetId::from);
        Ok(Settings {
            ttl,
            set_id,
            properties: self.properties(),
            routing: self.routing(config)?,
        })
    }

    /// The settings that are meant for providers.
    pub fn properties(&self) -> Properties {
        self.0
            .iter()
            .filter_map(|Entry { key, value, .. }| Some((property_name(key, value)?, &**value)))
            .collect()
    }

    pub fn routing(&self, config: &Config) -> Result<Option<Arc<Routing>>, Hold> {
        if config.dialect().has_routing {
            routing::annotated(self)
        } else {
            Ok(None)
        }
    }
}

fn prefixes(config: &Config) -> impl Iterator<Item = &str> {
    let only = config.annotation_prefix.as_deref();
    PREFIXES
        .into_iter()
        .filter(move |_| only.is_none())
        .chain(only)
}

fn family(key: &str) -> Option<(&str, &str)> {
    key.split_once('-')
        .filter(|(family, _)| PROPERTY_FAMILIES.contains(family))
}

fn property_name(key: &str, value: &str) -> Option<String> {
    match (key, family(key)) {
        (Properties::ALIAS, _) if value == "true" => Some(key.into()),
        (RECORD_TYPE, _) => Some(key.into()),
        ("azure-tags", _) => Some("azure/tags".into()),
        (_, Some(("cloudflare", _))) => Some(format!("{EXTERNAL_DNS}{key}")),
        (_, Some((family, setting))) => Some(format!("{family}/{setting}")),
        _ => None,
    }
}

fn parse_ttl(text: &str) -> Option<u32> {
    let seconds = text
        .trim()
        .parse()
        .ok()
        .or_else(|| parse_duration(text).ok().map(|ttl| ttl.as_secs()))?;
    u32::try_from(seconds)
        .ok()
        .filter(|ttl| (1..=MAX_TTL).contains(ttl))
}

/// A list under a key of somebody else's.
pub(crate) fn foreign_list(all: &Labels, key: &str) -> Vec<String> {
    all.get(key)
        .map(|text| split_list(text))
        .unwrap_or_default()
}

fn split_list(text: &str) -> Vec<String> {
    let items = text.split(',').map(|item| item.trim().to_owned());
    items.filter(|item| !item.is_empty()).collect()
}

pub(crate) fn mistyped(key: &str, value: &str, remedy: &str) -> Hold {
    Hold::new(
        HoldCause::Invalid,
        format!(
            "the {key} annotation is {:?}; give {remedy}",
            excerpt(value)
        ),
    )
}
