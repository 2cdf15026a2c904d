//! A provider as the rest of the program gets to see it.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use zonewright_provider::Provider;

/// A provider, with the limits that all its zones share.
pub struct Account {
    provider: Arc<dyn Provider>,
    pub(crate) calls: Semaphore,
    paused_until: Mutex<Option<Instant>>,
}

impl Account {
    const CONCURRENT_CALLS: usize = 8;

    pub fn new(provider: Arc<dyn Provider>) -> Arc<Self> {
        Arc::new(Self { provider, calls: Semaphore::new(Self::CONCURRENT_CALLS), paused_until: Mutex::new(None) })
    }

    pub fn provider(&self) -> &Arc<dyn Provider> {
        &self.provider
    }

    pub(crate) fn pause_until(&self, until: Instant) {
        let mut paused_until = self.paused_until.lock();
        *paused_until = paused_until.max(Some(until));
    }

    pub(crate) fn paused_until(&self) -> Option<Instant> {
        *self.paused_until.lock()
    }
}
