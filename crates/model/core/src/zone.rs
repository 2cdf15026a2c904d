//! A zone as the planner sees it: where it is, whom it serves, and by which rules.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use arcstr::ArcStr;

use crate::ownership::Writer;
use crate::{Name, RecordType, Rules};

/// The view of the zones that name none.
pub(crate) const DEFAULT_VIEW: &str = "default";

/// Names one zone within this process: a DNSZone's `namespace/name`, or a provider's own id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct ZoneId(pub ArcStr);

impl ZoneId {
    /// The id of a DNSZone.
    pub fn of(namespace: &str, name: &str) -> Self {
        Self(format!("{namespace}/{name}").into())
    }

    /// The namespace of its DNSZone, if it has one.
    pub fn namespace(&self) -> Option<&str> {
        self.0.split_once('/').map(|(namespace, _)| namespace)
    }
}

impl fmt::Display for ZoneId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// What an administrator has said about one zone. It holds nothing of the provider.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ZoneConfig {
    /// Unique in this process, even among zones of one domain.
    pub id: ZoneId,
    /// The root for a provider that does not tell its zones.
    pub apex: Name,
    /// Split horizon: only objects that ask for this view are published here.
    pub view: Option<String>,
    /// The name of its DNSProvider. Zones that differ only in this all get every name.
    pub provider: Option<ArcStr>,
    /// The namespaces that may publish here.
    pub audience: Audience,
    /// Who we are in this zone's ownership records.
    pub writer: Writer,
    /// Ours or ExternalDNS's.
    pub rules: Rules,
    /// Overrides the provider's.
    pub default_ttl: Option<u32>,
    /// The zone is being deleted: it takes no names, and gives up those that it has.
    pub retiring: bool,
    /// The DNSZone is being deleted with `Retain`, so no inferred delete goes ahead.
    pub retaining: bool,
}

impl ZoneConfig {
    /// Its view, which is `default` unless it names one.
    pub fn view_name(&self) -> &str {
        self.view.as_deref().unwrap_or(DEFAULT_VIEW)
    }

    /// Whether the same people decide on both zones.
    pub fn has_home_of(&self, other: &Self) -> bool {
        self.audience == Audience::Everyone || self.id.namespace() == other.id.namespace()
    }

    /// Whether this is the same zone as `other`, at another provider.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        self.apex == other.apex
            && self.view_name() == other.view_name()
            && self.has_home_of(other)
            && self.provider != other.provider
    }
}

/// Whose names a zone takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Audience {
    /// There are no tenants.
    Everyone,
    /// One namespace without bounds, and others as granted.
    Namespace {
        /// The DNSZone's namespace, which needs no grant.
        home: Arc<str>,
        /// Cluster-scoped objects need none either.
        cluster_scoped: bool,
        /// What other namespaces may publish.
        grants: Vec<Grant>,
    },
}

/// What a zone lets other namespaces do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grant {
    /// `None` for all. A selector is resolved to the namespaces that it matches.
    pub namespaces: Option<BTreeSet<Arc<str>>>,
    /// Exact names, or `*.name` for all below it. Empty allows every name without an underscore
    /// label; such a label must be spelled out here.
    pub names: Vec<Name>,
    /// Empty allows A, AAAA, CNAME and ALIAS.
    pub types: Vec<RecordType>,
    /// The namespaces may take records that nobody owns.
    pub adopt: bool,
    /// The most names that each of the namespaces may have in the zone.
    pub max_names: Option<usize>,
    /// The mistake for which the grant is off. What it may have allowed is held, so a field that
    /// cannot be read is left empty, and stands for anything.
    pub fault: Option<Arc<str>>,
}
