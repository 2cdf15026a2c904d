//! What an installation says of its settings, on its Lease, so that the commands that predict it
//! need not guess.

use std::net::SocketAddr;
use std::sync::Arc;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use zonewright_index::Index;

use crate::Settings;

pub use zonewright_runtime::LEASE;

/// On the leader's Lease. Its value is an [`Announcement`] as JSON.
pub const ANNOTATION: &str = "zonewright.dev/settings";

/// Other versions read this, so what they may not know is kept as the text of its flag. Nothing in
/// it is secret.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Announcement {
    pub version: String,
    pub owner: String,
    pub installation: Option<Arc<str>>,
    pub coredns_namespace: String,
    pub sources: Vec<String>,
    pub allow_egress: Vec<IpNet>,
    pub resolver: Option<SocketAddr>,
    pub deletion_brake: String,
    pub approved_deletes: Vec<String>,
}

impl Announcement {
    pub fn new(settings: &Settings, index: &Index, engine: &zonewright_engine::Settings) -> Self {
        Self {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            owner: settings.owner.clone(),
            installation: settings.installation.clone(),
            coredns_namespace: settings.coredns_namespace.clone(),
            sources: index
                .config()
                .sources
                .iter()
                .map(|source| source.as_str().to_owned())
                .collect(),
            allow_egress: settings.allow_egress.clone(),
            resolver: settings.resolver,
            deletion_brake: engine.brake.to_string(),
            approved_deletes: engine.approved.clone(),
        }
    }
}
