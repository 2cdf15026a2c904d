//! How a zone is set up, and what follows from its provider and this replica's mode.

use std::sync::Arc;

use zonewright_core::routing::Peers;
use zonewright_core::{Capabilities, Mirror, Reason, ZoneConfig, ZoneView};

use crate::Publicity;
use crate::{Backend, ZoneMode, ZoneSetup};

pub(crate) struct Profile {
    pub config: Arc<ZoneConfig>,
    pub backend: Backend,
    /// Those of the last provider that was ready.
    pub capabilities: Capabilities,
    pub is_private: bool,
    pub publicity: Publicity,
    pub mode: ZoneMode,
    pub observe_only: bool,
    /// The digest of braked deletes that may go ahead.
    pub approved: Option<String>,
    /// The approval was given after the zone had first been planned.
    pub is_approval_new: bool,
    /// See [`ZoneSetup::is_new`].
    pub is_new: bool,
}

impl Profile {
    pub fn new(setup: &ZoneSetup) -> Self {
        Self {
            config: Arc::new(setup.config.clone()),
            backend: Backend::Waiting(Reason::Pending.into()),
            capabilities: Capabilities::basic(),
            is_private: false,
            publicity: setup.publicity.clone(),
            mode: setup.mode,
            observe_only: false,
            approved: None,
            is_approval_new: false,
            is_new: setup.is_new,
        }
    }

    pub fn view<'a>(&'a self, mirror: &'a Mirror, peers: &'a Peers) -> ZoneView<'a> {
        ZoneView {
            peers,
            ..ZoneView::new(&self.config, &self.capabilities, mirror)
        }
    }

    /// Whether anything but this process can change the zone: a person, a peer or another replica.
    pub fn has_other_writers(&self) -> bool {
        !self.capabilities.in_process
    }

    /// Whether each replica builds a copy of its own from the objects, at each start.
    pub fn is_copied_per_replica(&self) -> bool {
        self.capabilities.in_process
    }

    /// Whether the zone is left to the leader, so that this replica makes no call.
    pub fn is_idle(&self) -> bool {
        self.mode == ZoneMode::Standby
    }

    pub fn may_write(&self, holds_lease: bool) -> bool {
        let leads = holds_lease && self.mode == ZoneMode::Write;
        (leads || self.is_copied_per_replica()) && !self.observe_only
    }
}
