//! An object's settings, whichever prefix they were written under.

use std::sync::Arc;

use zonewright_core::Setting;
use zonewright_core::routing::Routing;
use zonewright_core::{
    Hold, HoldCause, MAX_TTL, Properties, RecordType, SetId, Values, WantedSet, excerpt,
    parse_duration,
};

use crate::Idle;
use crate::kinds::tunnel;
use crate::store::fingerprint;
use crate::subject::Stop;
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
const OWN_KEYS: [&str; 7] = [
    "publish", "view", TEMPLATE, "shared", "weight", "geo", "priority",
];
pub(crate) const TEMPLATE: &str = "hostname-template";
/// Those that a class or a Namespace can give.
const INHERITED_KEYS: [&str; 5] = ["view", "publish", "target", "ttl", TEMPLATE];
/// Keys of ours that other parts of the operator read or write.
const OPERATORS_KEYS: [&str; 3] = ["abandon", "digest", "connector"];
/// Stands for a key that we do not know. Its value is the message.
const TYPO: &str = "?";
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
    lender: Option<Lender>,
}

/// The object that an annotation is inherited from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Lender {
    pub rank: Rank,
    pub name: Arc<str>,
}

/// The earlier one wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Rank {
    ListenerSet,
    Gateway,
    Class,
    Namespace,
}

/// What the `publish` annotation asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Publish {
    No,
    Yes,
    /// The names of routes, but not those of their Gateway's listeners.
    Routes,
}

impl Entry {
    fn new(key: &str, value: &str, is_older: bool) -> Self {
        Self {
            key: key.into(),
            value: value.into(),
            is_older,
            lender: None,
        }
    }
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

/// An unset value in a chart gives this, and must not override an inherited view.
fn is_blank_view(key: &str, value: &str) -> bool {
    key == "view" && value.split(',').all(|view| view.trim().is_empty())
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
        found.retain(|key, (value, _)| !is_blank_view(key, value));
        let mut entries: Vec<_> = found
            .into_iter()
            .map(|(key, (value, is_older))| Entry::new(key, value, is_older))
            .collect();
        let is_known = |key: &&str| {
            GENERAL_KEYS.contains(key)
                || family(key).is_some()
                || is_own(key)
                || OPERATORS_KEYS.contains(key)
        };
        if let Some(key) =
            our_keys(all).find(|key| config.dialect().holds_on_typos && !is_known(key))
        {
            let known = GENERAL_KEYS
                .iter()
                .chain(&OWN_KEYS)
                .chain(&tunnel::OWN_KEYS);
            let remedy = match known.min_by_key(|known| strsim::osa_distance(key, known)) {
                Some(close) if strsim::osa_distance(key, close) <= 2 => {
                    format!("did you mean {close}?")
                }
                _ => "remove it".to_owned(),
            };
            entries.push(Entry::new(
                TYPO,
                &format!("there is no annotation {OURS}{}; {remedy}", excerpt(key)),
                false,
            ));
        }
        Self(entries.into())
    }

    /// Those that a class or a Namespace gives to its objects.
    pub fn to_lend(all: &Labels, rank: Rank, name: String) -> Self {
        let keys = our_keys(all).filter(|key| !is_blank_view(key, &all[&format!("{OURS}{key}")]));
        let entries = keys.map(|key| match INHERITED_KEYS.contains(&key) {
            true => Entry::new(key, &all[&format!("{OURS}{key}")], false),
            false => Entry::new(
                TYPO,
                &format!(
                    "{OURS}{} cannot be inherited; give one of {}",
                    excerpt(key),
                    INHERITED_KEYS.join(", ")
                ),
                false,
            ),
        });
        Self(entries.collect()).lent(rank, || name)
    }

    /// The same, as another object inherits them from the one of this name.
    pub fn lent(&self, rank: Rank, name: impl FnOnce() -> String) -> Self {
        if self.is_empty() {
            return Self::default();
        }
        let lender = Some(Lender {
            rank,
            name: name().into(),
        });
        Self(
            self.0
                .iter()
                .map(|entry| Entry {
                    lender: entry.lender.clone().or(lender.clone()),
                    ..entry.clone()
                })
                .collect(),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn without(&self, key: &str) -> Self {
        Self(
            self.0
                .iter()
                .filter(|entry| &*entry.key != key)
                .cloned()
                .collect(),
        )
    }

    fn entry(&self, key: &str) -> Option<&Entry> {
        self.0.iter().find(|entry| &*entry.key == key)
    }

    /// The object that gives `key`, unless that is the object itself.
    pub fn lender(&self, key: &str) -> Option<&str> {
        Some(&self.entry(key)?.lender.as_ref()?.name)
    }

    /// Has a hold over an inherited `key` say where to mend it.
    pub fn blame(&self, key: &str, hold: Hold) -> Hold {
        match self.lender(key) {
            Some(lender) => Hold::new(hold.cause, format!("on {lender}, {}", hold.message)),
            None => hold,
        }
    }

    /// An unknown key may be meant as any other.
    pub fn typo(&self) -> Option<Hold> {
        Some(self.blame(TYPO, Hold::new(HoldCause::Invalid, self.get(TYPO)?)))
    }

    /// The settings that can be inherited, each with its origin.
    pub fn in_force(&self) -> Vec<Setting> {
        let setting = |key| {
            Some(Setting {
                key,
                value: excerpt(self.get(key)?),
                from: self.lender(key).map(str::to_owned),
            })
        };
        INHERITED_KEYS.into_iter().filter_map(setting).collect()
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
        self.entry(key).map(|entry| &*entry.value)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|entry| &*entry.key)
    }

    /// For each key, the annotation of whichever is closer to the object; of equals, this one's.
    pub fn over(&self, parent: &Self) -> Self {
        let rank = |entry: &Entry| entry.lender.as_ref().map(|lender| lender.rank);
        let own = self.0.iter().filter(|entry| {
            parent
                .entry(&entry.key)
                .is_none_or(|other| rank(entry) <= rank(other))
        });
        let inherited = parent.0.iter().filter(|entry| {
            self.entry(&entry.key)
                .is_none_or(|own| rank(entry) < rank(own))
        });
        Self(own.chain(inherited).cloned().collect())
    }

    /// The items of a comma list; spaces count for nothing.
    pub fn list(&self, key: &str) -> Vec<String> {
        split_list(self.get(key).unwrap_or_default())
    }

    pub fn targets(&self, config: &Config) -> Option<Targets> {
        let listed = self.list("target");
        let field = || {
            self.lender("target")
                .map_or("the target annotation".to_owned(), |lender| {
                    format!("the target annotation of {lender}")
                })
        };
        (!listed.is_empty()).then(|| Targets::written(&listed, &field(), config))
    }

    pub fn publish(&self) -> Result<Option<Publish>, Hold> {
        let Some(text) = self.get("publish") else {
            return Ok(None);
        };
        match text.trim().to_ascii_lowercase().as_str() {
            "true" => Ok(Some(Publish::Yes)),
            "false" => Ok(Some(Publish::No)),
            "routes" => Ok(Some(Publish::Routes)),
            _ => Err(self.blame(
                "publish",
                mistyped("publish", text, "true or false, or routes"),
            )),
        }
    }

    /// Why the object is to ask for nothing, if it is.
    pub fn opt_out(&self) -> Result<(), Stop> {
        match self.publish()? {
            Some(Publish::No) => {
                Err(Idle::OptedOut(self.lender("publish").unwrap_or("it").to_owned()).into())
            }
            _ => Ok(()),
        }
    }

    pub fn ttl(&self, config: &Config) -> Result<Option<u32>, Hold> {
        match self.get("ttl").map(|text| (text, parse_ttl(text))) {
            Some((text, None)) if config.dialect().holds_on_typos => Err(self.blame(
                "ttl",
                mistyped(
                    "ttl",
                    text,
                    "seconds from 1 to 2147483647, or a duration such as 5m",
                ),
            )),
            ttl => Ok(ttl.and_then(|(_, ttl)| ttl)),
        }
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
        let ttl = self.ttl(config)?;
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

fn our_keys(all: &Labels) -> impl Iterator<Item = &str> {
    all.keys().filter_map(|key| key.strip_prefix(OURS))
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
