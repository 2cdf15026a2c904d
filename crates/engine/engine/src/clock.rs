//! The time of day, for what must outlast a restart.

use std::time::{Duration, SystemTime};

use tokio::time::Instant;

/// Reads the system's clock once and then follows the monotonic one, so that it neither jumps nor
/// ignores a pause.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    started: Instant,
    since_1970: Duration,
}

impl Default for Clock {
    fn default() -> Self {
        Self {
            started: Instant::now(),
            since_1970: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        }
    }
}

impl Clock {
    /// The time since 1970.
    pub(crate) fn at(self, now: Instant) -> Duration {
        self.since_1970 + (now - self.started)
    }
}
