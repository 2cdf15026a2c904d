//! Zones as providers know them.

use zonewright_core::{Name, Rdata};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Zone {
    /// The provider's own id.
    pub id: String,
    pub apex: Name,
    /// Answered only inside some network, so it cannot be verified from here.
    pub private: bool,
}

/// What to create a zone with, or keep it at. What is left out is left alone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ZoneSettings {
    pub name_servers: Vec<Name>,
    pub soa: Option<Soa>,
    pub dnssec: Option<bool>,
    /// For a new private zone, the networks that see it, in the provider's own notation. Empty for a public zone.
    pub networks: Vec<String>,
}

impl ZoneSettings {
    /// For a provider that chooses a zone's name servers and SOA itself.
    pub fn refuse_all_but_networks(&self) -> crate::Result<()> {
        if self.name_servers.is_empty() && self.soa.is_none() && self.dnssec.is_none() {
            return Ok(());
        }
        Err(crate::Error::unsupported("setting a zone's name servers, SOA or DNSSEC"))
    }
}

/// A start of authority, without the serial, which is the server's. Times are seconds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Soa {
    pub primary: Option<Name>,
    /// With a dot in place of `@`, and `\046` for a dot before it.
    pub mailbox: Option<Name>,
    pub ttl: Option<u32>,
    pub refresh: Option<u32>,
    pub retry: Option<u32>,
    pub expire: Option<u32>,
    pub negative_ttl: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ZoneDetails {
    pub name_servers: Vec<Name>,
    /// For the parent zone; empty if the zone is not signed.
    pub ds: Vec<Rdata>,
    /// What `create_zone` was given, if it made this zone.
    pub creator: Option<String>,
}

impl ZoneDetails {
    /// For a provider whose public zones always have name servers, so that a reply without any is a partial one.
    pub fn served_by(zone: &Zone, name_servers: Vec<Name>) -> crate::Result<Self> {
        if name_servers.is_empty() && !zone.private {
            let why = format!("the provider describes the zone {} without its name servers", zone.apex);
            return Err(crate::Error::new(crate::ErrorKind::Unavailable, why));
        }
        Ok(Self { name_servers, ..Self::default() })
    }
}
