//! Zones as providers know them.

use zonewright_core::{Name, Rdata};

/// One zone at a provider.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Zone {
    /// The provider's own id.
    pub id: String,
    /// The zone's domain.
    pub apex: Name,
    /// Answered only inside some network, so it cannot be verified from here.
    pub private: bool,
}

impl Zone {
    /// Whether `id` is the zone's, in any case, and with or without a path before it.
    pub fn is_known_as(&self, id: &str) -> bool {
        let id = id.trim();
        let last_part = id.rsplit('/').next().unwrap_or(id);
        self.id.eq_ignore_ascii_case(id) || self.id.eq_ignore_ascii_case(last_part)
    }
}

/// What to create a zone with, or keep it at. What is left out is left alone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ZoneSettings {
    /// The NS records at the apex.
    pub name_servers: Vec<Name>,
    /// The fields of the SOA record.
    pub soa: Option<Soa>,
    /// Whether the provider signs the zone.
    pub dnssec: Option<bool>,
    /// For a new private zone, the networks that see it, in the provider's own notation. Empty for
    /// a public zone.
    pub networks: Vec<String>,
}

impl ZoneSettings {
    /// For a provider that chooses a zone's name servers and SOA itself.
    pub fn refuse_all_but_networks(&self) -> crate::Result<()> {
        if self.name_servers.is_empty() && self.soa.is_none() && self.dnssec.is_none() {
            return Ok(());
        }
        Err(crate::Error::unsupported(
            "setting a zone's name servers, SOA or DNSSEC",
        ))
    }
}

/// A start of authority, without the serial, which is the server's. Times are seconds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Soa {
    /// The primary name server.
    pub primary: Option<Name>,
    /// With a dot in place of `@`, and `\046` for a dot before it.
    pub mailbox: Option<Name>,
    /// The TTL of the SOA record itself.
    pub ttl: Option<u32>,
    /// How often secondaries check the serial.
    pub refresh: Option<u32>,
    /// How soon a secondary checks again after a failure.
    pub retry: Option<u32>,
    /// How long a secondary answers without reaching the primary.
    pub expire: Option<u32>,
    /// How long resolvers may cache that a name or type does not exist.
    pub negative_ttl: Option<u32>,
}

/// What a zone's status shows, and what its delegation is made from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ZoneDetails {
    /// The servers that answer for the zone, which verification asks.
    pub name_servers: Vec<Name>,
    /// For the parent zone; empty if the zone is not signed.
    pub ds: Vec<Rdata>,
    /// What `create_zone` was given, if it made this zone.
    pub creator: Option<String>,
}

impl ZoneDetails {
    /// For a provider whose public zones always have name servers, so that a reply without any is a
    /// partial one.
    pub fn served_by(zone: &Zone, name_servers: Vec<Name>) -> crate::Result<Self> {
        if name_servers.is_empty() && !zone.private {
            let why = format!(
                "the provider describes the zone {} without its name servers",
                zone.apex
            );
            return Err(crate::Error::new(crate::ErrorKind::Unavailable, why));
        }
        Ok(Self {
            name_servers,
            ..Self::default()
        })
    }
}
