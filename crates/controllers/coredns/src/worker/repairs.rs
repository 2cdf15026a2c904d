//! Tells an upgrade that reverts our edits once from a tool that would fight over them.

use std::time::Duration;

use tokio::time::Instant;

use crate::error::{ConnectorError, Result};

/// More reverts than this within [`REPAIR_WINDOW`] are reported, not repaired.
const MAX_REPAIRS: usize = 3;
const REPAIR_WINDOW: Duration = Duration::from_secs(3600);

/// When, and what, we have put back.
#[derive(Default)]
pub struct Repairs(Vec<(Instant, String)>);

impl Repairs {
    fn recent(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter(|(at, _)| at.elapsed() < REPAIR_WINDOW)
            .map(|(_, what)| what.as_str())
    }

    pub fn add(&mut self, what: String) {
        self.0.push((Instant::now(), what));
    }

    pub fn allow(&mut self, what: &str) -> Result<()> {
        self.0.retain(|(at, _)| at.elapsed() < REPAIR_WINDOW);
        if self.0.len() < MAX_REPAIRS {
            return Ok(());
        }
        Err(ConnectorError::Setup(format!(
            "something keeps reverting {what}, which was put back {MAX_REPAIRS} times within an \
             hour; stop the add-on manager or GitOps tool from doing so, then change this \
             connector's spec, or wait out the hour"
        )))
    }

    /// For the end of a status message.
    pub fn note(&self) -> String {
        self.recent()
            .last()
            .map(|what| format!("; put back {what}, which had been reverted"))
            .unwrap_or_default()
    }
}
