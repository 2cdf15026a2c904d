//! What the index needs looked up for it, since it does no I/O.

use std::net::IpAddr;

use zonewright_core::Name;

use super::Index;
use crate::AddressLookup;
use crate::store::Topic;

impl Index {
    /// The load balancers' hostnames whose addresses are needed. A [`flush`](Self::flush) may
    /// change them.
    pub fn hostnames(&self) -> Vec<Name> {
        self.store.answers.keys().cloned().collect()
    }

    /// Whether one of the [`hostnames`](Self::hostnames) still waits for its first result.
    pub fn awaits(&self, hostname: &Name) -> bool {
        self.store.answers.get(hostname) == Some(&None)
    }

    /// Takes the result of looking up one of the [`hostnames`](Self::hostnames). A failure holds.
    pub fn resolved(&mut self, hostname: &Name, answer: Result<Vec<IpAddr>, String>) {
        if let Some(known) = self.store.answers.get_mut(hostname) {
            *known = Some(answer);
            self.dependents.touch(Topic::hostname(hostname));
        }
    }

    /// The look-ups of the public address that records need, and whether each still waits for its
    /// first result.
    pub fn address_lookups(&self) -> impl Iterator<Item = (&AddressLookup, bool)> {
        self.store
            .public_addresses
            .iter()
            .map(|(lookup, found)| (lookup, found.is_none()))
    }

    /// Takes the result of one of the [`address_lookups`](Self::address_lookups). A failure holds.
    pub fn found_address(&mut self, lookup: &AddressLookup, found: Result<IpAddr, String>) {
        if let Some(known) = self.store.public_addresses.get_mut(lookup) {
            *known = Some(found);
            self.dependents.touch(Topic::lookup(lookup));
        }
    }
}
