//! How soon the engine tries again.

use std::time::Duration;

use zonewright_retry::Backoff;

/// For a provider that fails: it is tried again within 10 s.
pub(crate) const ZONE: Backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(9));
/// For a name that is refused.
pub(crate) const NAME: Backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(120));
/// For a name whose writes do harm, or no good.
pub(crate) const HARMFUL: Backoff =
    Backoff::new(Duration::from_secs(60), Duration::from_secs(24 * 3600));
/// For a name that is not served yet.
pub(crate) const QUERY: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(30));
