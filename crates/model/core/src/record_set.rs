//! Record sets as a provider stores them, and changes to them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use arcstr::ArcStr;

use crate::few::Few;
use crate::ownership::InlineOwner;
use crate::{Name, Rdata, RecordType};

/// The largest TTL that DNS allows, in seconds.
pub const MAX_TTL: u32 = i32::MAX as u32;

/// Tells apart sets of one name and type, where a provider has routing policies.
pub type SetId = ArcStr;

/// Values without order or repeats.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Values(Few<Rdata>);

impl FromIterator<Rdata> for Values {
    fn from_iter<I: IntoIterator<Item = Rdata>>(values: I) -> Self {
        let mut values: smallvec::SmallVec<[_; 4]> = values.into_iter().collect();
        values.sort_unstable();
        values.dedup();
        Self(values.into_iter().collect())
    }
}

impl From<Rdata> for Values {
    fn from(value: Rdata) -> Self {
        Self(Few::One(value))
    }
}

impl std::ops::Deref for Values {
    type Target = [Rdata];

    fn deref(&self) -> &[Rdata] {
        &self.0
    }
}

impl Values {
    /// The values that are in either.
    pub fn union(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).cloned().collect()
    }

    /// The values that are not in `other`.
    pub fn without(&self, other: &[Rdata]) -> Self {
        self.iter()
            .filter(|value| !other.contains(value))
            .cloned()
            .collect()
    }
}

impl fmt::Display for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter()
            .enumerate()
            .try_for_each(|(at, value)| write!(f, "{}{value}", if at == 0 { "" } else { ", " }))
    }
}

impl fmt::Debug for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{self}]")
    }
}

/// Provider settings of a set under ExternalDNS's property names (`aws/weight`), or labels. One
/// word when empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Properties(Option<Arc<BTreeMap<String, String>>>);

impl Properties {
    /// With the value `true`, asks for a CNAME to be published as the provider's kind of alias.
    pub const ALIAS: &str = "alias";
    /// Keeps a set to the Route 53 hosted zone of this id.
    pub const HOSTED_ZONE: &str = "aws/hosted-zone-id";
    /// With the value `true`, Cloudflare answers with its own addresses and forwards the traffic.
    pub const PROXIED: &str = "external-dns.kubernetes.io/cloudflare-proxied";

    /// The value under `key`, which is case-sensitive.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.as_ref()?.get(key).map(String::as_str)
    }

    /// The keys and values, sorted by key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .flat_map(|map| map.iter())
            .map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Whether no key is set.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// A copy in which `key` has `value`.
    pub fn with(&self, key: &str, value: &str) -> Self {
        self.iter().chain([(key, value)]).collect()
    }

    /// A copy that lacks `key`.
    pub fn without(&self, key: &str) -> Self {
        self.iter().filter(|(other, _)| *other != key).collect()
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Properties {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut map = BTreeMap::new();
        map.extend(
            pairs
                .into_iter()
                .map(|(key, value)| (key.into(), value.into())),
        );
        Self((!map.is_empty()).then(|| Arc::new(map)))
    }
}

/// What tells the sets of one name apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SetKey {
    /// The type of every record in the set.
    pub rtype: RecordType,
    /// `None` for an ordinary set.
    pub set_id: Option<SetId>,
}

impl From<RecordType> for SetKey {
    fn from(rtype: RecordType) -> Self {
        Self {
            rtype,
            set_id: None,
        }
    }
}

/// All records of one name, type and set identifier.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecordSet {
    /// Absolute, and not relative to the zone.
    pub name: Name,
    /// The type of every value.
    pub rtype: RecordType,
    /// `None` unless the provider has [`set_identifiers`](crate::Capabilities::set_identifiers).
    pub set_id: Option<SetId>,
    /// In seconds.
    pub ttl: u32,
    /// Empty only for a stored set whose records are all disabled.
    pub values: Values,
    /// Settings that the provider must read back as they were written, or the set is written again.
    pub properties: Properties,
    /// The provider's own note on a stored set (record ids, an etag), handed back to it with each
    /// change.
    pub token: Option<ArcStr>,
    /// The set's owner, in a zone that lives in this process. Any other provider leaves it `None`.
    pub stamp: Option<Arc<InlineOwner>>,
}

impl RecordSet {
    /// An ordinary set, without identifier, properties or token. `values` are sorted, and repeats
    /// dropped.
    pub fn new(
        name: Name,
        rtype: RecordType,
        ttl: u32,
        values: impl IntoIterator<Item = Rdata>,
    ) -> Self {
        let values = values.into_iter().collect();
        Self {
            name,
            rtype,
            set_id: None,
            ttl,
            values,
            properties: Properties::default(),
            token: None,
            stamp: None,
        }
    }

    /// What tells this set from the others of its name.
    pub fn key(&self) -> SetKey {
        SetKey {
            rtype: self.rtype,
            set_id: self.set_id.clone(),
        }
    }

    /// Like comparing [`Self::key`], without making one.
    pub fn has_key(&self, key: &SetKey) -> bool {
        self.rtype == key.rtype && self.set_id == key.set_id
    }
}

impl fmt::Display for RecordSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} {} {}",
            self.name, self.ttl, self.rtype, self.values
        )?;
        self.set_id
            .iter()
            .try_for_each(|id| write!(f, " (set {id})"))
    }
}

/// One step on one set. A set that was read comes back as it was read, token included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Adds a set that did not exist when the zone was read.
    Create(RecordSet),
    /// Replaces a set by another of the same name and key.
    Update {
        /// As it was read, token included.
        old: RecordSet,
        /// The whole set, and not only what differs.
        new: RecordSet,
    },
    /// Removes the whole set.
    Delete(RecordSet),
}

impl Change {
    /// The step from `old` to `new`; none if neither exists.
    pub fn between(old: Option<RecordSet>, new: Option<RecordSet>) -> Option<Self> {
        match (old, new) {
            (Some(old), Some(new)) => Some(Self::Update { old, new }),
            (old, new) => old.map(Self::Delete).or(new.map(Self::Create)),
        }
    }

    /// The set that is replaced or deleted.
    pub fn before(&self) -> Option<&RecordSet> {
        match self {
            Self::Update { old, .. } | Self::Delete(old) => Some(old),
            Self::Create(_) => None,
        }
    }

    /// The set that is created or written in place of another.
    pub fn after(&self) -> Option<&RecordSet> {
        match self {
            Self::Update { new, .. } | Self::Create(new) => Some(new),
            Self::Delete(_) => None,
        }
    }

    /// The set that is written, or else the one that is deleted.
    pub fn set(&self) -> &RecordSet {
        match self {
            Self::Create(set) | Self::Update { new: set, .. } | Self::Delete(set) => set,
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Create(set) => write!(f, "create {set}"),
            Self::Update { old, new } => write!(f, "update {new} (was {} {})", old.ttl, old.values),
            Self::Delete(set) => write!(f, "delete {set}"),
        }
    }
}

/// Everything that one name needs, its ownership included. No set appears twice.
///
/// A provider with transactions applies all of it at once, deletes first. One without applies
/// [`ChangeGroup::in_order`], so that a crash at any point leaves no record without its mark.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChangeGroup {
    /// The name that is planned. Its ownership records lie at other names.
    pub name: Name,
    /// Ownership to write before the records change.
    pub mark: Vec<Change>,
    /// The records themselves, deletes first.
    pub records: Vec<Change>,
    /// Ownership to remove once the records have changed.
    pub unmark: Vec<Change>,
}

impl ChangeGroup {
    /// A group of records alone.
    pub fn new(name: Name, records: Vec<Change>) -> Self {
        Self {
            name,
            mark: Vec::new(),
            records,
            unmark: Vec::new(),
        }
    }

    /// The changes in the order that is safe without a transaction.
    pub fn in_order(&self) -> impl Iterator<Item = &Change> {
        self.mark.iter().chain(&self.records).chain(&self.unmark)
    }

    /// Whether the zone is already as planned.
    pub fn is_empty(&self) -> bool {
        self.in_order().next().is_none()
    }
}
