//! Keeps the engine closed until it knows all that is asked for. Until then, names would look like
//! orphans.

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Startup {
    /// Each guard is a receiver.
    guards: watch::Sender<()>,
    open: watch::Sender<bool>,
}

/// A controller drops its guard once it has listed its objects, or said that they cannot be listed.
pub struct SyncGuard {
    _held: watch::Receiver<()>,
}

impl Startup {
    /// Must be called before any controller is spawned.
    pub fn guard(&self) -> SyncGuard {
        SyncGuard {
            _held: self.guards.subscribe(),
        }
    }

    pub async fn guards_dropped(&self) {
        self.guards.closed().await;
    }

    pub fn open(&self) {
        self.open.send_replace(true);
    }

    /// Whether the engine has every source and zone, so that what it does not report does not
    /// exist.
    pub fn is_open(&self) -> bool {
        *self.open.borrow()
    }

    pub async fn opened(&self) {
        // The sender is in `self`, so it outlives the wait.
        let _ = self.open.subscribe().wait_for(|open| *open).await;
    }
}
