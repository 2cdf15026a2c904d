//! A queue of keys to reconcile: each is waiting at most once, and is never worked on twice at a
//! time.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::limiter::BacklogLimiter;
use super::{Key, Result};
use zonewright_retry::Backoff;

const RETRY: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(10));
/// More keys than this waiting are a backlog.
const BACKLOG: usize = 64;
/// Long enough for all that follows from one change.
const FRESH_FOR: Duration = Duration::from_secs(10);
/// One start in so many goes to the key that has waited longest, so that fresh ones cannot starve
/// it.
const OLDEST_EVERY: u32 = 4;

/// When to look at a key again, if nothing calls for it sooner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    OnChange,
    After(Duration),
}

#[derive(Clone, Default)]
pub struct Queue(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    wake: Notify,
}

#[derive(Default)]
struct State {
    /// Fresh keys have negative places, the latest first, and the others follow in order of
    /// arrival.
    order: BTreeMap<i64, Key>,
    arrivals: i64,
    starts: u32,
    /// The place of each key in `order`, and `None` for the running ones that must run again.
    wanted: HashMap<Key, Option<i64>>,
    /// Until when each key is fresh.
    fresh: HashMap<Key, Instant>,
    running: HashSet<Key>,
    timers: BTreeSet<(Instant, Key)>,
    due: HashMap<Key, Instant>,
    failures: HashMap<Key, u32>,
}

impl State {
    fn add(&mut self, key: Key) {
        if self.running.contains(&key) {
            self.wanted.insert(key, None);
        } else if !self.wanted.contains_key(&key) {
            self.line_up(key);
        }
    }

    fn line_up(&mut self, key: Key) {
        self.arrivals += 1;
        let is_fresh = self
            .fresh
            .get(&key)
            .is_some_and(|until| Instant::now() < *until);
        let place = if is_fresh {
            -self.arrivals
        } else {
            self.arrivals
        };
        if let Some(Some(old)) = self.wanted.insert(key.clone(), Some(place)) {
            self.order.remove(&old);
        }
        self.order.insert(place, key);
    }

    fn hurry(&mut self, key: Key) {
        let now = Instant::now();
        if self.fresh.len() == self.fresh.capacity() {
            self.fresh.retain(|_, until| now < *until);
            self.fresh.reserve(self.fresh.len());
        }
        self.fresh.insert(key.clone(), now + FRESH_FOR);
        if self.running.contains(&key) {
            self.add(key)
        } else {
            self.line_up(key)
        }
    }

    fn add_at(&mut self, key: Key, at: Instant) {
        if self.due.get(&key).is_none_or(|due| at < *due) {
            self.cancel_timer(&key);
            self.due.insert(key.clone(), at);
            self.timers.insert((at, key));
        }
    }

    fn cancel_timer(&mut self, key: &Key) {
        if let Some(due) = self.due.remove(key) {
            self.timers.remove(&(due, key.clone()));
        }
    }

    /// Returns when the next timer is due.
    fn fire_timers(&mut self) -> Option<Instant> {
        let now = Instant::now();
        loop {
            let (due, key) = self.timers.first()?.clone();
            if due > now {
                return Some(due);
            }
            self.cancel_timer(&key);
            self.add(key);
        }
    }

    fn start(&mut self) -> Option<Key> {
        self.starts = self.starts.wrapping_add(1);
        let oldest = [
            self.order.range(0..).next(),
            self.order.range(..0).next_back(),
        ];
        let oldest = oldest
            .into_iter()
            .flatten()
            .min_by_key(|(place, _)| place.abs());
        let (&place, _) = if self.starts.is_multiple_of(OLDEST_EVERY) {
            oldest
        } else {
            self.order.first_key_value()
        }?;
        let key = self.order.remove(&place)?;
        self.wanted.remove(&key);
        self.cancel_timer(&key);
        self.running.insert(key.clone());
        Some(key)
    }

    fn finish(&mut self, kind: &str, key: Key, result: Result<Next>) {
        self.running.remove(&key);
        if self.wanted.contains_key(&key) {
            self.line_up(key.clone());
        }
        let failures = self.failures.remove(&key).unwrap_or(0).saturating_add(1);
        match result {
            Ok(Next::OnChange) => {}
            Ok(Next::After(delay)) => self.add_at(key, Instant::now() + delay),
            Err(error) => {
                if !error.is_routine() && failures.is_power_of_two() {
                    tracing::warn!("cannot update {kind} {key}, and will try again: {error}");
                }
                self.failures.insert(key.clone(), failures);
                self.add_at(key, Instant::now() + RETRY.after(failures));
            }
        }
    }
}

impl Queue {
    pub fn add(&self, key: Key) {
        self.extend([key]);
    }

    pub fn extend(&self, keys: impl IntoIterator<Item = Key>) {
        let mut state = self.0.state.lock();
        for key in keys {
            state.add(key);
        }
        self.0.wake.notify_one();
    }

    /// Puts the key ahead of the backlog, now and whenever it is added in the next few seconds.
    pub fn hurry(&self, key: Key) {
        self.0.state.lock().hurry(key);
        self.0.wake.notify_one();
    }

    pub fn has_a_backlog(&self) -> bool {
        self.0.state.lock().order.len() > BACKLOG
    }

    /// Of several times for one key, the earliest counts, so a stream of changes cannot put it off
    /// for ever.
    pub fn add_after(&self, key: Key, delay: Duration) {
        self.0.state.lock().add_at(key, Instant::now() + delay);
        self.0.wake.notify_one();
    }

    /// Reconciles up to `width` keys at a time, for ever. A failure is tried again, after growing
    /// pauses.
    pub async fn run<F: Future<Output = Result<Next>>>(
        &self,
        kind: &str,
        width: usize,
        reconcile: impl Fn(Key) -> F,
    ) {
        self.work(kind, width, false, reconcile).await;
    }

    /// As [`Self::run`], but a backlog is worked off at a [`BacklogLimiter`] that leaves the API
    /// server to others.
    pub async fn run_gently<F: Future<Output = Result<Next>>>(
        &self,
        kind: &str,
        width: usize,
        reconcile: impl Fn(Key) -> F,
    ) {
        self.work(kind, width, true, reconcile).await;
    }

    async fn work<F: Future<Output = Result<Next>>>(
        &self,
        kind: &str,
        width: usize,
        is_gentle: bool,
        reconcile: impl Fn(Key) -> F,
    ) {
        let mut running = FuturesUnordered::new();
        let mut limiter = BacklogLimiter::new();
        loop {
            let mut timer = self.0.state.lock().fire_timers();
            while running.len() < width {
                let is_paced = is_gentle && self.has_a_backlog();
                if is_paced && Instant::now() < limiter.next_start {
                    timer = timer.into_iter().chain([limiter.next_start]).min();
                    break;
                }
                let Some(key) = self.0.state.lock().start() else {
                    break;
                };
                let work = reconcile(key.clone());
                let started = Instant::now();
                running.push(async move { (key, work.await, is_paced.then(|| started.elapsed())) });
                if is_paced {
                    limiter.started();
                }
            }
            tokio::select! {
                Some((key, result, took)) = running.next() => {
                    self.0.state.lock().finish(kind, key, result);
                    took.into_iter().for_each(|took| limiter.finished(took));
                }
                () = self.0.wake.notified() => {}
                () = sleep_until(timer.unwrap_or_else(Instant::now)), if timer.is_some() => {}
            }
            tokio::task::coop::consume_budget().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use zonewright_kube::ApiError;

    fn key(name: &str) -> Key {
        Key::new("dns", name)
    }

    #[test]
    fn a_key_that_changes_while_running_runs_once_more_and_not_beside_itself() {
        let mut state = State::default();
        state.add(key("a"));
        assert_eq!(state.start(), Some(key("a")));
        for name in ["a", "b", "a", "b"] {
            state.add(key(name));
        }
        assert_eq!((state.start(), state.start()), (Some(key("b")), None));
        state.finish("Test", key("a"), Ok(Next::OnChange));
        assert_eq!((state.start(), state.start()), (Some(key("a")), None));
    }

    #[test]
    fn fresh_keys_go_first_and_cannot_starve_the_rest() {
        let mut state = State::default();
        for name in ["a", "b", "c"] {
            state.add(key(name));
        }
        for name in ["v", "w", "x", "y", "z", "c"] {
            state.hurry(key(name));
        }
        let order: String = std::iter::from_fn(|| state.start())
            .map(|key| key.name.to_string())
            .collect();
        assert_eq!(order, "czyaxwvb");
    }

    /// When each of `count` keys is done, if the first takes a minute and each other 10 ms.
    async fn times_done(count: usize) -> Vec<Duration> {
        let queue = Queue::default();
        let done = Mutex::new(Vec::new());
        let start = Instant::now();
        queue.extend((0..count).map(|number| key(&number.to_string())));
        let work = queue.run_gently("Test", 8, async |key| {
            tokio::time::sleep(Duration::from_millis(if &*key.name == "0" {
                60_000
            } else {
                10
            }))
            .await;
            done.lock().push(start.elapsed());
            Ok(Next::OnChange)
        });
        let _ = tokio::time::timeout(Duration::from_secs(50), work).await;
        done.into_inner()
    }

    #[tokio::test(start_paused = true)]
    async fn a_backlog_takes_half_of_the_time_and_gets_past_a_call_that_hangs() {
        let done = times_done(1000).await;
        assert_eq!((done.len(), done[0]), (999, Duration::from_millis(1010)));
        assert_eq!(done[900] - done[0], 900 * Duration::from_millis(20));
    }

    #[tokio::test(start_paused = true)]
    async fn a_few_keys_are_not_paced() {
        assert_eq!(times_done(8).await, [Duration::from_millis(10); 7]);
    }

    #[test]
    fn the_earliest_time_counts() {
        let mut state = State::default();
        let soon = Instant::now() + Duration::from_secs(600);
        for at in [soon + RETRY.longest(), soon, soon + RETRY.longest()] {
            state.add_at(key("a"), at);
        }
        assert_eq!((state.fire_timers(), state.timers.len()), (Some(soon), 1));
    }

    #[test]
    fn failures_are_retried_after_a_bounded_pause() {
        let mut state = State::default();
        for _ in 0..100 {
            state.add(key("a"));
            state.start();
            state.finish("Test", key("a"), Err(ApiError::unreachable("down")));
        }
        assert!(state.due[&key("a")] <= Instant::now() + RETRY.longest());
        assert_eq!(state.failures[&key("a")], 100);
    }
}
