//! When a tunnel's rule may go: once no record of ours sends its hostname there.
//!
//! So whatever keeps a name in DNS, such as the brake, a hold or a kind that cannot be listed,
//! keeps it reachable, and a restart needs to remember nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use tokio::time::Instant;
use zonewright_core::{Name, Rdata, RecordType, ZoneId};

use super::Cleared;
use crate::Engine;
use crate::planning::name::ownership;
use crate::state::State;

const TUNNEL_DOMAIN: &str = ".cfargotunnel.com";

/// A tunnel, and where its records may be.
#[derive(Clone, Debug)]
pub struct TunnelScope {
    /// While it is not known, a record that leads to any tunnel may lead to this one.
    pub id: Option<String>,
    /// The zones that have a say over the tunnel; `None` if they cannot be listed.
    pub zones: Option<Vec<TunnelZone>>,
}

/// A zone that exists, whether or not the engine has been given it.
#[derive(Clone, Debug)]
pub struct TunnelZone {
    pub id: ZoneId,
    pub apex: Name,
    pub observe_only: bool,
}

/// Hostnames that nothing of ours sends to the tunnel.
#[derive(Clone, Debug)]
pub struct Unrouted(BTreeSet<Name>);

impl Unrouted {
    pub fn contains(&self, hostname: &Name) -> bool {
        self.0.contains(hostname)
    }
}

/// A tunnel that all its hostnames have left.
#[derive(Clone, Debug)]
pub struct UnusedTunnel;

/// Why a hostname's rules stay.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kept {
    Published(ZoneId),
    Observed(ZoneId),
    Unread(ZoneId),
    /// This replica is a standby.
    Away(ZoneId),
    ZonesUnknown,
}

impl fmt::Display for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Published(zone) => write!(f, "its record is still in the DNSZone {zone}"),
            Self::Observed(zone) => write!(f, "the DNSZone {zone} is observeOnly"),
            Self::Unread(zone) | Self::Away(zone) => {
                write!(f, "the DNSZone {zone} has not been read")
            }
            Self::ZonesUnknown => f.write_str("the DNSZones cannot be listed"),
        }
    }
}

impl Engine {
    /// Of `hostnames`, those whose rules may go, and why each of the others' stay.
    pub fn clear_rules(
        &self,
        tunnel: &TunnelScope,
        hostnames: BTreeSet<Name>,
    ) -> (Cleared<Unrouted>, BTreeMap<Name, Kept>) {
        let state = self.shared.state.lock();
        let mut unrouted = BTreeSet::new();
        let mut kept = BTreeMap::new();
        for hostname in hostnames {
            if let Some(why) = tunnel.keeps(&state, &hostname) {
                kept.insert(hostname, why);
            } else {
                unrouted.insert(hostname);
            }
        }
        (Cleared(Unrouted(unrouted)), kept)
    }

    /// Lets a tunnel and its connectors go, unless some of the `hostnames` that it has rules for
    /// still need it.
    pub fn clear_tunnel(
        &self,
        tunnel: &TunnelScope,
        hostnames: BTreeSet<Name>,
    ) -> Result<Cleared<UnusedTunnel>, BTreeMap<Name, Kept>> {
        let (_, kept) = self.clear_rules(tunnel, hostnames);
        if kept.is_empty() {
            Ok(Cleared(UnusedTunnel))
        } else {
            Err(kept)
        }
    }
}

impl TunnelScope {
    fn keeps(&self, state: &State, hostname: &Name) -> Option<Kept> {
        let Some(zones) = &self.zones else {
            return Some(Kept::ZonesUnknown);
        };
        let covering: Vec<_> = zones
            .iter()
            .filter(|zone| hostname.is_within(&zone.apex))
            .collect();
        // Of the closest zones, one that is written to comes first.
        let home = covering
            .iter()
            .max_by_key(|zone| (zone.apex.as_str().len(), !zone.observe_only))?;
        if home.observe_only {
            return Some(Kept::Observed(home.id.clone()));
        }
        covering
            .iter()
            .find_map(|zone| self.keeps_in(state, &zone.id, hostname))
    }

    fn keeps_in(&self, state: &State, id: &ZoneId, hostname: &Name) -> Option<Kept> {
        let Some(zone) = state.zones.get(id) else {
            return Some(Kept::Unread(id.clone()));
        };
        if zone.profile.is_idle() {
            return Some(Kept::Away(id.clone()));
        }
        let Some(ownership) = ownership(zone, &state.context(Instant::now()), hostname)
            .filter(|_| zone.error().is_none())
        else {
            return Some(Kept::Unread(id.clone()));
        };
        let pointers = ownership
            .our_records()
            .filter(|set| matches!(set.rtype, RecordType::Cname | RecordType::Alias));
        let mut targets = pointers
            .flat_map(|set| set.values.iter())
            .filter_map(Rdata::target);
        targets
            .any(|target| self.answers_to(target))
            .then(|| Kept::Published(id.clone()))
    }

    fn answers_to(&self, target: &Name) -> bool {
        let id = target.as_str().strip_suffix(TUNNEL_DOMAIN);
        id.is_some_and(|id| {
            self.id
                .as_ref()
                .is_none_or(|own| own.eq_ignore_ascii_case(id))
        })
    }
}
