//! Which rules a zone follows: our own, or ExternalDNS's.
//!
//! Only this file looks at which it is. The planner and the engine ask one of the questions below.

use std::sync::Arc;

use crate::external_dns::{BySource, Registry, TxtRegistry};
use crate::ownership::Writer;
use crate::placement::{ByView, ZonePolicy};
use crate::plan::{ByNamespace, ConflictPolicy};
use crate::routing::Heartbeat;
use crate::{ExternalDnsRules, Name, Policy, RecordType};

/// Who wins a name, and how ownership is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rules {
    /// Those of `run` and `serve`.
    Native(NativeRules),
    /// Those of `external-dns` mode. All zones of an installation share them.
    ExternalDns(Arc<ExternalDnsRules>),
}

/// What a DNSZone can set under our own rules.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NativeRules {
    /// Writers whose wanted names become ours: an owner id, ours or ExternalDNS's, or
    /// `owner/namespace/zone`.
    pub take_over_from: Vec<String>,
    /// How ExternalDNS names its ownership records in this zone, so that they are recognised.
    pub external_dns: TxtRegistry,
    /// Take over records that nobody owns, for every claim that may adopt.
    pub adopt: bool,
    /// Renewed while we have a share in some name.
    pub heartbeat: Option<Heartbeat>,
    /// Unique to this installation. Needed only with a chosen owner id, which another might have
    /// too.
    pub installation: Option<Arc<str>>,
}

impl Rules {
    fn ours(&self) -> Option<&NativeRules> {
        if let Self::Native(rules) = self {
            Some(rules)
        } else {
            None
        }
    }

    fn theirs(&self) -> Option<&ExternalDnsRules> {
        if let Self::ExternalDns(rules) = self {
            Some(rules)
        } else {
            None
        }
    }
}

/// What may be published, and who wins.
impl Rules {
    pub(crate) fn zone_policy(&self) -> &dyn ZonePolicy {
        match self {
            Self::Native(_) => &ByView,
            Self::ExternalDns(rules) => &**rules,
        }
    }

    pub(crate) fn conflict_policy(&self) -> &'static dyn ConflictPolicy {
        match self {
            Self::Native(_) => &ByNamespace,
            Self::ExternalDns(_) => &BySource,
        }
    }

    pub(crate) fn policy(&self) -> Policy {
        self.theirs().map_or(Policy::Sync, |rules| rules.policy)
    }

    pub(crate) fn covers(&self, name: &Name) -> bool {
        self.theirs().is_none_or(|rules| rules.covers(name))
    }

    pub(crate) fn manages(&self, rtype: RecordType) -> bool {
        self.theirs().is_none_or(|rules| rules.manages(rtype))
    }

    /// Whether a set that names no TTL is updated to the default. ExternalDNS accepts any.
    pub(crate) fn enforces_default_ttl(&self) -> bool {
        self.ours().is_some()
    }

    /// ExternalDNS only ever adds to a zone that it cannot list, so clusters with one owner id may
    /// share a set there.
    pub(crate) fn shares_unlisted_zones(&self) -> bool {
        self.theirs().is_some()
    }

    /// Whether the zone adopts records for every object that may.
    pub fn adopts(&self) -> bool {
        self.ours().is_some_and(|rules| rules.adopt)
    }
}

/// Ownership.
impl Rules {
    pub(crate) fn registry(&self) -> Registry<'_> {
        match self {
            Self::Native(rules) => Registry::Marks(&rules.external_dns),
            Self::ExternalDns(rules) => rules
                .registry
                .as_ref()
                .map_or(Registry::Noop, Registry::Txt),
        }
    }

    /// Whether every set of ours gets a mark. Shares, heartbeats, adoption and passing a name
    /// between DNSZones all depend on marks.
    pub fn writes_marks(&self) -> bool {
        matches!(self.registry(), Registry::Marks(_))
    }

    /// Whether we may write under `_zw` at all, as for the brake. The `noop` registry writes no
    /// TXT.
    pub fn keeps_notes(&self) -> bool {
        !matches!(self.registry(), Registry::Noop)
    }

    /// Whether an ownership record that vanished is put back. Deleting its TXT record is how people
    /// take a name away from ExternalDNS.
    pub fn restores_ownership(&self) -> bool {
        self.ours().is_some()
    }

    /// Whether ownership records may lie in the zone above, as ExternalDNS's for an apex do.
    pub fn reads_parent_zone(&self) -> bool {
        self.theirs().is_some()
    }

    /// Whether the ownership record of a set of `rtype` at the apex may lie in the zone above.
    pub fn apex_owned_from_parent(&self, rtype: RecordType) -> bool {
        self.reads_parent_zone() && rtype != RecordType::Ns && self.manages(rtype)
    }

    /// Where to keep the mark on `name` if the provider does not tell its zones.
    pub(crate) fn guess_apex(&self, name: &Name) -> Name {
        self.theirs()
            .map_or_else(Name::root, |rules| rules.guess_apex(name))
    }

    /// The owners that we take over from, as the user wrote them.
    pub(crate) fn earlier_owners(&self) -> &[String] {
        match self {
            Self::Native(rules) => &rules.take_over_from,
            Self::ExternalDns(rules) => rules.migrate_from.as_slice(),
        }
    }

    pub(crate) fn takes_over_from(&self, writer: &Writer, predecessors: &[Writer]) -> bool {
        match self {
            Self::Native(rules) => {
                predecessors.contains(writer)
                    || rules
                        .take_over_from
                        .iter()
                        .any(|text| writer.answers_to(text))
            }
            Self::ExternalDns(rules) => {
                writer.zone.is_empty() && rules.migrate_from.as_deref() == Some(&writer.owner)
            }
        }
    }

    /// What tells this installation from another that was given the same owner id.
    pub fn installation(&self) -> Option<&Arc<str>> {
        self.ours()?.installation.as_ref()
    }

    /// How we show our peers that we are alive, if the DNSZone asks for that.
    pub fn heartbeat(&self) -> Option<Heartbeat> {
        self.ours()?.heartbeat
    }
}

/// The brake.
impl Rules {
    /// From how many names up the brake stops the loss of all that we own. ExternalDNS's number is
    /// higher because every `--once` run infers its deletes.
    pub fn fewest_names_to_brake(&self) -> usize {
        match self {
            Self::Native(_) => 2,
            Self::ExternalDns(_) => 6,
        }
    }

    /// Ends the sentence "approve the deletes ...".
    pub fn how_to_approve(&self, digest: &str) -> String {
        match self {
            Self::Native(_) => {
                format!("by annotating the DNSZone with zonewright.dev/approve-deletes={digest}")
            }
            Self::ExternalDns(_) => format!("with --approve-deletes={digest}"),
        }
    }
}
