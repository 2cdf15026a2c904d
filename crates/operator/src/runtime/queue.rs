//! A queue of keys to reconcile: each is waiting at most once, and is never worked on twice at a time.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::{Key, Result};

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(10);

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
    order: VecDeque<Key>,
    /// Those in `order`, and the running ones that must run again.
    wanted: HashSet<Key>,
    running: HashSet<Key>,
    timers: BTreeSet<(Instant, Key)>,
    due: HashMap<Key, Instant>,
    failures: HashMap<Key, u32>,
}

impl State {
    fn add(&mut self, key: Key) {
        if self.wanted.insert(key.clone()) && !self.running.contains(&key) {
            self.order.push_back(key);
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
        let key = self.order.pop_front()?;
        self.wanted.remove(&key);
        self.cancel_timer(&key);
        self.running.insert(key.clone());
        Some(key)
    }

    fn finish(&mut self, kind: &str, key: Key, result: Result<Next>) {
        self.running.remove(&key);
        if self.wanted.contains(&key) {
            self.order.push_back(key.clone());
        }
        let failures = self.failures.remove(&key).unwrap_or(0);
        match result {
            Ok(Next::OnChange) => {}
            Ok(Next::After(delay)) => self.add_at(key, Instant::now() + delay),
            Err(error) => {
                if !error.is_routine() && (failures + 1).is_power_of_two() {
                    tracing::warn!("cannot update {kind} {key}, and will try again: {error}");
                }
                self.failures.insert(key.clone(), failures.saturating_add(1));
                let delay = FIRST_RETRY.saturating_mul(2u32.saturating_pow(failures)).min(LONGEST_RETRY);
                self.add_at(key, Instant::now() + delay);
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
        keys.into_iter().for_each(|key| state.add(key));
        self.0.wake.notify_one();
    }

    /// Of several times for one key, the earliest counts, so a stream of changes cannot put it off for ever.
    pub fn add_after(&self, key: Key, delay: Duration) {
        self.0.state.lock().add_at(key, Instant::now() + delay);
        self.0.wake.notify_one();
    }

    /// Reconciles up to `width` keys at a time, for ever. A failure is tried again, after growing pauses.
    pub async fn run<F: Future<Output = Result<Next>>>(&self, kind: &str, width: usize, reconcile: impl Fn(Key) -> F) {
        let mut running = FuturesUnordered::new();
        loop {
            let timer = self.0.state.lock().fire_timers();
            while running.len() < width {
                let Some(key) = self.0.state.lock().start() else { break };
                let work = reconcile(key.clone());
                running.push(async move { (key, work.await) });
            }
            tokio::select! {
                Some((key, result)) = running.next() => self.0.state.lock().finish(kind, key, result),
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
    use crate::runtime::Error;

    fn key(name: &str) -> Key {
        Key::new("dns", name)
    }

    #[test]
    fn a_key_that_changes_while_running_runs_once_more_and_not_beside_itself() {
        let mut state = State::default();
        state.add(key("a"));
        assert_eq!(state.start(), Some(key("a")));
        ["a", "b", "a", "b"].into_iter().for_each(|name| state.add(key(name)));
        assert_eq!((state.start(), state.start()), (Some(key("b")), None));
        state.finish("Test", key("a"), Ok(Next::OnChange));
        assert_eq!((state.start(), state.start()), (Some(key("a")), None));
    }

    #[test]
    fn the_earliest_time_counts() {
        let (mut state, soon) = (State::default(), Instant::now() + Duration::from_secs(600));
        for at in [soon + LONGEST_RETRY, soon, soon + LONGEST_RETRY] {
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
            state.finish("Test", key("a"), Err(Error::NotLeading));
        }
        assert!(state.due[&key("a")] <= Instant::now() + LONGEST_RETRY);
        assert_eq!(state.failures[&key("a")], 100);
    }
}
