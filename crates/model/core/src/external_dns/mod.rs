//! All that exists to behave as ExternalDNS does. [`Rules`](crate::Rules) chooses between this and
//! our own rules.
//!
//! | | Ours | ExternalDNS's |
//! |---|---|---|
//! | Which zone takes a name | The closest of each view | `zones`: the closest public and private |
//! | Which object wins a name | One namespace | `conflicts`: one source, set by set |
//! | Where ownership is kept | Marks | `registry`: TXT records, or nowhere |
//! | What may change | Everything | [`Policy`], the managed types, and `filter` |

mod conflicts;
mod filter;
mod go_regex;
mod older_prefix;
mod registry;
mod zones;

use std::collections::BTreeSet;

pub(crate) use conflicts::BySource;
pub use filter::{DomainFilter, FilterError};
pub use older_prefix::hold_for_older_prefix;
pub(crate) use registry::Registry;
pub use registry::{Affix, EncryptionKey, Labels, TxtRegistry};

use crate::{Name, RecordType};

/// What ExternalDNS's flags say about ownership and scope.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExternalDnsRules {
    /// `None` is the `noop` registry: everything in scope counts as ours.
    pub registry: Option<TxtRegistry>,
    /// Another owner id whose wanted names become ours.
    pub migrate_from: Option<String>,
    /// Whether sets may be updated and deleted.
    pub policy: Policy,
    /// Other types are neither written nor deleted. CNAME includes ALIAS.
    pub managed_types: BTreeSet<RecordType>,
    /// Names must pass all of these, or are neither written nor deleted.
    pub filters: Vec<DomainFilter>,
    /// For a provider that does not tell its zones: names that may be apexes.
    pub likely_apexes: Vec<Name>,
    /// A name goes to every private zone above it, not only the closest, as ExternalDNS does on
    /// Route 53.
    pub fills_every_private_zone: bool,
}

impl ExternalDnsRules {
    /// Whether `name` passes every domain filter.
    pub fn covers(&self, name: &Name) -> bool {
        self.filters.iter().all(|filter| filter.matches(name))
    }

    /// Whether `--managed-record-types` includes `rtype`.
    pub fn manages(&self, rtype: RecordType) -> bool {
        self.managed_types
            .contains(&rtype.as_external_dns_sees_it())
    }

    /// The closest likely apex above `name`, or else its parent, unless that is a top-level domain.
    pub(crate) fn guess_apex(&self, name: &Name) -> Name {
        let likely = self
            .likely_apexes
            .iter()
            .filter(|apex| name.is_within(apex));
        let above = || name.parent().filter(|parent| parent.labels().count() >= 2);
        likely
            .max_by_key(|apex| apex.as_str().len())
            .cloned()
            .or_else(above)
            .unwrap_or_else(|| name.clone())
    }
}

/// ExternalDNS's `--policy`. Our own rules always sync.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// Sets are created, updated and deleted.
    Sync,
    /// No set is deleted, though an update may drop values.
    UpsertOnly,
    /// A set that exists is never changed.
    CreateOnly,
}

impl Policy {
    pub(crate) fn may_delete(self) -> bool {
        self == Self::Sync
    }

    pub(crate) fn may_update(self) -> bool {
        self != Self::CreateOnly
    }
}

impl RecordType {
    /// ExternalDNS knows an ALIAS as a CNAME.
    fn as_external_dns_sees_it(self) -> Self {
        if self == Self::Alias {
            Self::Cname
        } else {
            self
        }
    }
}
