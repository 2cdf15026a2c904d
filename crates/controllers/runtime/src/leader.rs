//! Whether this replica leads, as the election has last found.

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use zonewright_kube::{ApiError, ApiErrorKind};

use crate::Result;

/// One unbroken stretch of leading. Between two terms, another replica may have written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Term(u64);

#[derive(Clone, Default)]
pub struct Leader(watch::Sender<State>);

#[derive(Default)]
struct State {
    term: Term,
    /// When the term ends unless it is renewed. `None` on a standby.
    until: Option<Instant>,
    /// The pod of another replica that holds the Lease, and when its hold expires.
    other: Option<(String, Instant)>,
}

impl State {
    fn current(&self) -> Option<(Term, Instant)> {
        self.until
            .filter(|until| Instant::now() < *until)
            .map(|until| (self.term, until))
    }
}

impl Leader {
    /// `None` unless this replica leads.
    pub fn term(&self) -> Option<Term> {
        self.0.borrow().current().map(|(term, _)| term)
    }

    pub fn is_leading(&self) -> bool {
        self.term().is_some()
    }

    /// A leader whose Lease has lapsed is no standby until it sees a successor. So it keeps what it
    /// knows of the zones through an outage of the API server.
    pub fn is_standby(&self) -> bool {
        self.0.borrow().until.is_none()
    }

    /// The pod that leads, if that is another replica.
    pub fn other_pod(&self) -> Option<String> {
        self.0
            .borrow()
            .other
            .clone()
            .filter(|(_, expires)| Instant::now() < *expires)
            .map(|(pod, _)| pod)
    }

    /// Calls `changed` whenever a term starts, or this replica becomes a standby. Never returns.
    pub async fn on_change(&self, changed: impl Fn()) {
        let mut changes = self.0.subscribe();
        loop {
            changed();
            // The sender is in `self`, so it outlives the wait.
            let _ = changes.changed().await;
        }
    }

    /// Calls `resume` whenever a term starts, so that a controller queues what it left alone as a
    /// standby.
    pub async fn on_election(&self, resume: impl Fn()) {
        loop {
            let term = self.elected().await;
            resume();
            self.ended(Some(term)).await;
        }
    }

    /// Returns when this replica leads.
    pub async fn elected(&self) -> Term {
        let mut changes = self.0.subscribe();
        loop {
            if let Some(term) = self.term() {
                return term;
            }
            let _ = changes.changed().await;
        }
    }

    /// Returns when `term` is over: at once for `None`.
    pub async fn ended(&self, term: Option<Term>) {
        let mut changes = self.0.subscribe();
        let until = || {
            self.0
                .borrow()
                .current()
                .filter(|(current, _)| Some(*current) == term)
        };
        while let Some((_, until)) = until() {
            let _ = timeout_at(until, changes.changed()).await;
        }
    }

    /// Runs `write` if this replica leads, and cuts it off when the term ends.
    pub async fn while_leading<T>(&self, write: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.ended(self.term()) => {
                Err(ApiError::new(ApiErrorKind::NotLeading, "this replica does not hold the lease"))
            }
            result = write => Ok(result),
        }
    }

    /// Extends the term or starts one. Returns whether it is new.
    pub fn lead_until(&self, until: Instant) -> bool {
        self.0.send_if_modified(|state| {
            let is_new = state.current().is_none();
            *state = State {
                term: Term(state.term.0 + u64::from(is_new)),
                until: Some(until),
                other: None,
            };
            is_new
        })
    }

    /// Returns whether this replica was no standby before.
    pub(crate) fn stand_by(&self, other: Option<(String, Instant)>) -> bool {
        self.0.send_if_modified(|state| {
            state.other = other;
            state.until.take().is_some()
        })
    }
}
