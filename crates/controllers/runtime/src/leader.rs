//! Whether this replica leads: the leader does the work that belongs to no zone.

use tokio::sync::watch;
use tokio::time::Instant;

/// Follows the end of this replica's lead. Only the start of a term wakes anybody.
#[derive(Clone)]
pub struct Leader(pub watch::Receiver<Option<Instant>>);

impl Leader {
    pub fn is_leading(&self) -> bool {
        self.0.borrow().is_some_and(|until| Instant::now() < until)
    }

    /// Calls `resume` whenever a term starts, so that a controller can look at what it left alone as a follower.
    pub async fn on_election(&self, resume: impl Fn()) {
        let mut changes = self.0.clone();
        loop {
            changes.mark_unchanged();
            if self.is_leading() {
                resume();
            }
            if changes.changed().await.is_err() {
                return std::future::pending().await;
            }
        }
    }
}
