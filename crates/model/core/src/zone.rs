//! A zone as the planner sees it: where it is, whom it serves, and by which rules.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use arcstr::ArcStr;

use crate::ownership::{TxtRegistry, Writer};
use crate::routing::Heartbeat;
use crate::{DomainFilter, Name, RecordType};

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

/// Who wins a name, and how ownership is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rules {
    Native(NativeRules),
    ExternalDns(Arc<ExternalDnsRules>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NativeRules {
    /// Writers whose wanted names become ours: an owner id, ours or ExternalDNS's, or `owner/namespace/zone`.
    pub take_over_from: Vec<String>,
    /// How ExternalDNS names its ownership records in this zone, so that they are recognised.
    pub external_dns: TxtRegistry,
    /// Take over records that nobody owns, for every claim that may adopt.
    pub adopt: bool,
    /// Renewed while we have a share in some name.
    pub heartbeat: Option<Heartbeat>,
    /// Unique to this installation. Needed only with a chosen owner id, which another might have too.
    pub installation: Option<Arc<str>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExternalDnsRules {
    /// `None` is the `noop` registry: everything in scope counts as ours.
    pub registry: Option<TxtRegistry>,
    /// Another owner id whose wanted names become ours.
    pub migrate_from: Option<String>,
    pub policy: Policy,
    /// Other types are neither written nor deleted. CNAME includes ALIAS.
    pub managed_types: BTreeSet<RecordType>,
    /// Names must pass all of these, or are neither written nor deleted.
    pub filters: Vec<DomainFilter>,
    /// For a provider that does not tell its zones: names that may be apexes.
    pub likely_apexes: Vec<Name>,
    /// A name goes to every private zone above it, not only the closest, as ExternalDNS does on Route 53.
    pub fills_every_private_zone: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    Sync,
    UpsertOnly,
    CreateOnly,
}

impl Rules {
    /// From how many names up the brake stops the loss of all that we own. Every `--once` run infers its deletes.
    pub fn fewest_names_to_brake(&self) -> usize {
        match self {
            Self::Native(_) => 2,
            Self::ExternalDns(_) => 6,
        }
    }

    pub fn native(&self) -> Option<&NativeRules> {
        if let Self::Native(rules) = self { Some(rules) } else { None }
    }

    pub fn external_dns(&self) -> Option<&ExternalDnsRules> {
        if let Self::ExternalDns(rules) = self { Some(rules) } else { None }
    }
}

impl ExternalDnsRules {
    pub fn covers(&self, name: &Name) -> bool {
        self.filters.iter().all(|filter| filter.matches(name))
    }

    pub fn manages(&self, rtype: RecordType) -> bool {
        self.managed_types.contains(&rtype.as_external_dns_sees_it())
    }
}
