//! Pauses that grow with each failure.

use std::time::Duration;

#[derive(Clone, Copy)]
pub(crate) struct Backoff {
    first: Duration,
    longest: Duration,
}

impl Backoff {
    /// For a provider that fails: it is tried again within 10 s.
    pub const ZONE: Self = Self { first: Duration::from_millis(200), longest: Duration::from_secs(9) };
    /// For a name that is refused.
    pub const NAME: Self = Self { first: Duration::from_secs(2), longest: Duration::from_secs(120) };
    /// For a name that is not served yet.
    pub const QUERY: Self = Self { first: Duration::from_millis(100), longest: Duration::from_secs(30) };

    pub fn longest(self) -> Duration {
        self.longest
    }

    /// The pause after `failures` failures in a row, jittered so that retries spread out.
    pub fn after(self, failures: u32) -> Duration {
        let full = self.first.saturating_mul(1 << failures.saturating_sub(1).min(20)).min(self.longest);
        full.mul_f32(0.75 + fastrand::f32() / 4.0)
    }
}
