//! What callers configure.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use zonewright_core::{Brake, Outcome, ZoneConfig};
use zonewright_http::Egress;
use zonewright_provider::Zone;

use crate::{Account, Clock, NamespaceLimits};

#[derive(Clone, Debug)]
pub struct Settings {
    pub brake: Brake,
    /// Digests of braked deletes that may go ahead.
    pub approved: Vec<String>,
    /// How long a name outlives its address.
    pub hold_limit: Duration,
    pub dry_run: bool,
    /// Overrides how often providers' zones are read whole.
    pub read_every: Option<Duration>,
    pub namespace_limits: Option<NamespaceLimits>,
    pub clock: Clock,
}

impl Default for Settings {
    fn default() -> Self {
        let hold_limit = Duration::from_secs(24 * 3600);
        Self {
            brake: Brake::default(),
            approved: Vec::new(),
            hold_limit,
            dry_run: false,
            read_every: None,
            namespace_limits: None,
            clock: Clock::default(),
        }
    }
}

#[derive(Clone)]
pub enum Backend {
    Ready {
        account: Arc<Account>,
        zone: Zone,
    },
    /// The zone cannot be reached yet, and its unpublished names read this.
    Waiting(Outcome),
}

impl PartialEq for Backend {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Ready { account, zone },
                Self::Ready {
                    account: other,
                    zone: other_zone,
                },
            ) => Arc::ptr_eq(account, other) && zone == other_zone,
            (Self::Waiting(outcome), Self::Waiting(other)) => outcome == other,
            _ => false,
        }
    }
}

/// Whom to ask whether a name is served.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verify {
    Off,
    /// These, with no check of the delegation.
    Servers(Vec<SocketAddr>),
    /// The zone's name servers, found through this resolver or else the system's.
    NameServers {
        resolver: Option<SocketAddr>,
        /// Whoever writes the zone chooses their addresses.
        egress: Egress,
    },
}

#[derive(Clone)]
pub struct ZoneSetup {
    pub config: ZoneConfig,
    pub backend: Backend,
    /// Plan and report, but never write.
    pub observe_only: bool,
    pub verify: Verify,
    /// The digest of braked deletes that may go ahead.
    pub approved: Option<String>,
    pub mode: ZoneMode,
    /// Its DNSZone has never worked, so whatever is ours in the zone is from before, and none of it
    /// goes unapproved.
    pub is_new: bool,
    pub publicity: Publicity,
}

impl ZoneSetup {
    pub fn new(config: ZoneConfig, backend: Backend) -> Self {
        Self {
            config,
            backend,
            observe_only: false,
            verify: Verify::Off,
            approved: None,
            mode: ZoneMode::Write,
            is_new: false,
            publicity: Publicity::NotByItsServers,
        }
    }
}

/// What is known from outside of whether a zone is public, and so takes no private address that we
/// have discovered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Publicity {
    /// Its provider calls it private, or its DNSZone allows such addresses.
    TakesAnyAddress,
    /// With the reason.
    Public(Arc<str>),
    /// Its views, or the name servers inside it, may still show that it is.
    NotByItsServers,
    NotLookedUp,
    /// With the error.
    Unknown(Arc<str>),
}

/// What this replica does in a zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ZoneMode {
    /// Writes, while its [`Leadership`] holds.
    Write,
    /// Reads, and writes only to a provider in this process. For a standby's `builtin` zones.
    ReadOnly,
    /// Makes no call and keeps no mirror, but notes who asks for what. Taking the lead then costs
    /// one read of the zone.
    Standby,
}

/// Whether this process may write to providers that it shares with other replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leadership {
    Always,
    /// A write in flight at that moment is cut off.
    Until(Instant),
    None,
}

impl Leadership {
    pub(crate) fn holds(self, now: Instant) -> bool {
        match self {
            Self::Always => true,
            Self::Until(end) => now < end,
            Self::None => false,
        }
    }
}
