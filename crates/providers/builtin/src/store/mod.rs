//! The zones in memory. Names and values are shared with whoever wrote them.

mod node;
mod steering;
mod zone;

use std::collections::HashMap;

pub use node::{Node, Record};
pub use steering::{Client, GeoDatabase, Steered};
pub use zone::{Found, ZoneData};
use zonewright_core::{Name, RecordType, name};

/// The most names that one answer passes through, by CNAME, DNAME or ALIAS.
pub const MAX_CHAIN: usize = 16;

#[derive(Default)]
pub struct Store {
    pub zones: HashMap<Name, ZoneData>,
    /// Rises with every write to any zone, so that a zone made again never repeats a version.
    pub writes: u64,
    pub geo_database: Option<GeoDatabase>,
}

/// Why an ALIAS has no answer here.
#[derive(Debug, PartialEq, Eq)]
pub enum AliasError<'a> {
    /// Only a resolver could follow this name.
    Elsewhere(&'a Name),
    /// The target's zone has not had its first sync.
    NotOpen,
    Loop,
}

impl Store {
    /// The closest zone that holds `name`.
    pub fn zone_of(&self, name: &str) -> Option<&ZoneData> {
        name::ancestors(name).find_map(|apex| self.zones.get(apex))
    }

    /// The zone that answers a question. A DS belongs to the parent side of a cut.
    pub fn zone_for(&self, name: &str, rtype: RecordType) -> Option<&ZoneData> {
        let zone = self.zone_of(name)?;
        if rtype != RecordType::Ds || zone.apex().as_str() != name {
            return Some(zone);
        }
        let parent = name::ancestors(name)
            .nth(1)
            .and_then(|parent| self.zone_of(parent));
        Some(
            parent
                .filter(|parent| parent.node(name).is_some_and(|cut| cut.has(RecordType::Ns)))
                .unwrap_or(zone),
        )
    }

    /// Follows an ALIAS through our own zones to the node with its addresses, if there is one, and
    /// gives the lowest TTL on the way.
    pub fn follow_alias<'a>(
        &'a self,
        alias: &'a Record,
        client: &mut Client<'_>,
        scratch: &mut String,
    ) -> Result<(Option<&'a Node>, u32), AliasError<'a>> {
        let mut link = alias;
        let mut ttl = alias.ttl;
        let mut all_open = true;
        for _ in 0..MAX_CHAIN {
            let target = link.value.target().ok_or(AliasError::Loop)?;
            let zone = self
                .zone_of(target.as_str())
                .ok_or(AliasError::Elsewhere(target))?;
            all_open &= zone.is_open;
            let node = match zone.find(target.as_str(), RecordType::A, scratch) {
                Found::Node(node) => Some(node),
                Found::Empty | Found::Nothing => None,
                Found::Unknown => return Err(AliasError::NotOpen),
                Found::Cut(..) | Found::Redirect(..) => return Err(AliasError::Elsewhere(target)),
            };
            match node.and_then(|node| {
                node.pick(RecordType::Cname, client)
                    .first()
                    .or_else(|| node.first(RecordType::Alias))
            }) {
                Some(next) => {
                    link = next;
                    ttl = ttl.min(next.ttl);
                }
                None if all_open => return Ok((node, ttl)),
                None => return Err(AliasError::NotOpen),
            }
        }
        Err(AliasError::Loop)
    }
}
