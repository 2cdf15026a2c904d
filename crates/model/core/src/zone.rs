//! A zone as the planner sees it: where it is, whom it serves, and by which rules.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use arcstr::ArcStr;

use crate::ownership::Writer;
use crate::{Name, RecordType, Rules};

/// Names one zone within this process: a DNSZone's `namespace/name`, or a provider's own id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct ZoneId(pub ArcStr);

impl ZoneId {
    /// The id of a DNSZone.
    pub fn of(namespace: &str, name: &str) -> Self {
        Self(format!("{namespace}/{name}").into())
    }

    pub(crate) fn namespace(&self) -> Option<&str> {
        self.0.split_once('/').map(|(namespace, _)| namespace)
    }
}

impl fmt::Display for ZoneId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ZoneConfig {
    pub id: ZoneId,
    /// The root for a provider that does not tell its zones.
    pub apex: Name,
    /// Split horizon: only objects that ask for this view are published here.
    pub view: Option<String>,
    pub audience: Audience,
    pub writer: Writer,
    pub rules: Rules,
    /// Overrides the provider's.
    pub default_ttl: Option<u32>,
    /// The zone is being deleted: it takes no names, and gives up those that it has.
    pub retiring: bool,
    /// The DNSZone is being deleted with `Retain`, so no inferred delete goes ahead.
    pub retaining: bool,
}

/// Whose names a zone takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Audience {
    /// There are no tenants.
    Everyone,
    /// Its own namespace, and cluster-scoped objects if `cluster_scoped`, without bounds; others as granted.
    Namespace { home: Arc<str>, cluster_scoped: bool, grants: Vec<Grant> },
}

/// What a zone lets other namespaces do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grant {
    /// `None` for all. A selector is resolved to the namespaces that it matches.
    pub namespaces: Option<BTreeSet<Arc<str>>>,
    /// Exact names, or `*.name` for all below it. Empty allows every name without an underscore label;
    /// such a label must be spelled out here.
    pub names: Vec<Name>,
    /// Empty allows A, AAAA, CNAME and ALIAS.
    pub types: Vec<RecordType>,
    pub adopt: bool,
}
