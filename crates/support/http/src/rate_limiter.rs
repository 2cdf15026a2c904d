//! A rate limit that all calls to one account share.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// The limiters in use, by a keyed hash of their accounts, so that no secret is kept here.
static ACCOUNTS: LazyLock<Mutex<HashMap<u64, Weak<RateLimiter>>>> = LazyLock::new(Mutex::default);

/// A token bucket. Callers are served in the order in which they came, and one that gives up spends
/// nothing.
#[derive(Debug)]
pub struct RateLimiter {
    queue: tokio::sync::Mutex<()>,
    bucket: Mutex<Bucket>,
}

#[derive(Debug)]
struct Bucket {
    /// The time that one token takes to come back.
    refill: Duration,
    burst: u32,
    full_at: Instant,
    paused_until: Instant,
}

impl Bucket {
    /// Spends the tokens, or says when to ask again.
    fn spend(&mut self, tokens: u32, now: Instant) -> Result<(), Instant> {
        let may_be_missing = self.refill * self.burst.saturating_sub(tokens);
        let until_enough = self
            .full_at
            .saturating_duration_since(now)
            .saturating_sub(may_be_missing);
        let ready_at = self.paused_until.max(now + until_enough);
        if ready_at > now {
            return Err(ready_at);
        }
        self.full_at = self.full_at.max(now) + self.refill * tokens;
        Ok(())
    }
}

impl RateLimiter {
    /// Allows `tokens` in each `period`, and up to `burst` at once.
    pub fn new(tokens: u32, period: Duration, burst: u32) -> Self {
        let now = Instant::now();
        let bucket = Bucket {
            refill: period / tokens.max(1),
            burst,
            full_at: now,
            paused_until: now,
        };
        Self {
            queue: tokio::sync::Mutex::default(),
            bucket: Mutex::new(bucket),
        }
    }

    /// The limiter that another client of `account` is using in this process, or else this one.
    ///
    /// `account` must cover the server and the secret, or whoever knows an account's id could drain
    /// or pause its limiter.
    pub fn shared_by(self, account: impl Hash) -> Arc<Self> {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let mut accounts = ACCOUNTS.lock();
        accounts.retain(|_, rate_limiter| rate_limiter.strong_count() > 0);
        let known = accounts.entry(HASHER.hash_one(account)).or_default();
        let rate_limiter = known.upgrade().unwrap_or_else(|| self.into());
        *known = Arc::downgrade(&rate_limiter);
        rate_limiter
    }

    /// Waits for the tokens. More than the burst are given once the bucket is full, and then owed.
    pub async fn take(&self, tokens: u32) {
        let _turn = self.queue.lock().await;
        loop {
            let Err(ready_at) = self.bucket.lock().spend(tokens, Instant::now()) else {
                return;
            };
            tokio::time::sleep_until(ready_at).await;
        }
    }

    /// Gives out nothing for this long, as a `Retry-After` asks.
    pub fn pause(&self, wait: Duration) {
        let mut bucket = self.bucket.lock();
        bucket.paused_until = bucket
            .paused_until
            .max(Instant::now() + wait.min(crate::reply::MAX_RETRY_AFTER));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_burst_is_followed_by_the_steady_rate() {
        let mut bucket = RateLimiter::new(1, SECOND, 3).bucket.into_inner();
        let start = bucket.full_at;
        assert_eq!(
            [1, 2, 1].map(|tokens| bucket.spend(tokens, start)),
            [Ok(()), Ok(()), Err(start + SECOND)]
        );
        assert_eq!(bucket.spend(1, start + SECOND), Ok(()));
    }

    #[test]
    fn more_than_the_burst_is_owed() {
        let mut bucket = RateLimiter::new(1, SECOND, 3).bucket.into_inner();
        let start = bucket.full_at;
        assert_eq!(
            [10, 1].map(|tokens| bucket.spend(tokens, start)),
            [Ok(()), Err(start + 8 * SECOND)]
        );
    }

    #[test]
    fn only_clients_of_one_account_share() {
        let [one, same, other] =
            ["one", "one", "other"].map(|secret| RateLimiter::new(1, SECOND, 3).shared_by(secret));
        assert!(Arc::ptr_eq(&one, &same) && !Arc::ptr_eq(&one, &other));
    }

    #[test]
    fn a_pause_holds_back_a_full_bucket() {
        let rate_limiter = RateLimiter::new(1, SECOND, 3);
        let start = Instant::now();
        rate_limiter.pause(60 * SECOND);
        assert!(rate_limiter.bucket.lock().spend(1, start).unwrap_err() >= start + 60 * SECOND);
    }
}
