//! What a worker tells the rest of the process.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use zonewright_api::condition::ConditionReason;

use crate::content::Content;
use crate::zone::Zone;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct View {
    /// `None` until the connector is plugged in.
    pub(crate) content: Option<Content>,
    /// Why the content may not be what is served.
    pub(crate) error: Option<String>,
    /// `None` while this replica only follows.
    pub readiness: Option<Readiness>,
    /// The pods that take queries.
    pub servers: Vec<SocketAddr>,
    /// CoreDNS has been found and read. A connector that never got this far can be deleted at once.
    pub can_plug_in: bool,
    /// Nothing of the connector is left, so its finalizer may go.
    pub is_unplugged: bool,
}

/// For the `Ready` condition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Readiness {
    pub generation: i64,
    pub state: ConditionReason,
    pub message: String,
}

impl View {
    /// Whether the provider can be used.
    pub fn is_plugged_in(&self) -> bool {
        self.content.is_some()
    }

    /// The domains that are not served because the Corefile has come to clash with them, and how.
    pub fn clashes(&self) -> BTreeMap<String, String> {
        self.content
            .as_ref()
            .map(|content| content.render_context.withheld.clone())
            .unwrap_or_default()
    }

    pub fn served_zones(&self) -> impl Iterator<Item = &Zone> {
        self.content.iter().flat_map(Content::served_zones)
    }
}
