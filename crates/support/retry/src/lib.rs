//! The one back-off and the one deadline.

#![warn(missing_docs)]

use std::time::Duration;

/// Pauses that double with each failure, up to a limit, with jitter so that retries spread out.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
}

impl Backoff {
    /// For a server that does not answer. With the 5 s that connecting may take, it is tried every
    /// 10 s at worst.
    pub const RECONNECT: Self = Self::new(Duration::from_millis(200), Duration::from_secs(5));

    /// Starts at `first`, and never waits more than `longest`.
    pub const fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest }
    }

    /// The limit of a pause.
    pub fn longest(self) -> Duration {
        self.longest
    }

    /// The pause after `failures` failures in a row.
    pub fn after(self, failures: u32) -> Duration {
        let full = self
            .first
            .saturating_mul(1 << failures.saturating_sub(1).min(20))
            .min(self.longest);
        full.mul_f32(0.75 + fastrand::f32() / 4.0)
    }
}

/// Counts the failures of a loop that waits by a [`Backoff`].
#[derive(Debug)]
pub struct Retries {
    backoff: Backoff,
    failures: u32,
}

impl Retries {
    /// A count that starts at no failures.
    pub fn new(backoff: Backoff) -> Self {
        Self {
            backoff,
            failures: 0,
        }
    }

    /// How many pauses there have been since the last reset.
    pub fn failures(&self) -> u32 {
        self.failures
    }

    /// Notes a success, so that the next pause is the shortest.
    pub fn reset(&mut self) {
        self.failures = 0;
    }

    /// Notes a failure, and waits.
    pub async fn pause(&mut self) {
        self.failures = self.failures.saturating_add(1);
        tokio::time::sleep(self.backoff.after(self.failures)).await;
    }
}

/// A call was given up. It may still take effect. Each error type says, with `From`, what that
/// means for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no answer within {0:?}")]
pub struct TimedOut(pub Duration);

/// Runs `call`, and gives it up after `deadline`.
pub async fn within<T, E: From<TimedOut>>(
    deadline: Duration,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    tokio::time::timeout(deadline, call)
        .await
        .unwrap_or_else(|_| Err(TimedOut(deadline).into()))
}

impl From<TimedOut> for std::io::Error {
    fn from(late: TimedOut) -> Self {
        Self::new(std::io::ErrorKind::TimedOut, late)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn pauses_grow_to_a_limit_and_start_over() {
        async fn timed(retries: &mut Retries) -> Duration {
            let start = Instant::now();
            retries.pause().await;
            start.elapsed()
        }
        let Backoff { first, longest } = Backoff::RECONNECT;
        let mut retries = Retries::new(Backoff::RECONNECT);
        let mut pauses = Vec::new();
        for _ in 0..100 {
            pauses.push(timed(&mut retries).await);
        }
        assert!(
            pauses[0] <= first
                && pauses[99] > longest / 2
                && pauses.iter().all(|pause| *pause <= longest)
        );
        retries.reset();
        assert!(timed(&mut retries).await <= first);
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_that_never_ends_is_given_up() {
        let deadline = Duration::from_secs(3);
        assert_eq!(
            within::<(), TimedOut>(deadline, std::future::pending()).await,
            Err(TimedOut(deadline))
        );
        assert_eq!(
            within::<_, TimedOut>(deadline, async { Ok(1) }).await,
            Ok(1)
        );
    }
}
