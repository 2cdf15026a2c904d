//! Which names of a zone are to be verified when, and what was found.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use tokio::time::Instant;
use zonewright_core::{Name, Served};

use crate::{Verify, backoff};

/// A name that is served is asked for again after this long.
const CHECK_AGAIN: Duration = Duration::from_secs(600);
/// After this many wrong answers, about a minute and a half, a name is no longer propagating.
const PATIENCE: u8 = 12;

/// The state of one name.
#[derive(Default)]
pub(crate) struct Check {
    is_answered: bool,
    /// Changes with the stored records, so that a late answer about older ones is dropped.
    revision: u16,
    failures: u8,
    is_requested: bool,
}

impl Check {
    pub fn is_at(&self, revision: u16) -> bool {
        self.revision == revision
    }
}

pub(crate) struct Checks {
    verify: Verify,
    /// What keeps every name from being checked.
    obstacle: Option<Served>,
    /// Some name has been answered as it should.
    has_served: bool,
    /// What was found of the names that are not served.
    faults: HashMap<Name, Served>,
    /// Just changed: these go before the backlog.
    fresh: Vec<(Name, u16)>,
    later: BTreeSet<(Instant, Name, u16)>,
}

impl Checks {
    pub fn new(verify: Verify) -> Self {
        Self {
            verify,
            obstacle: None,
            has_served: false,
            faults: HashMap::new(),
            fresh: Vec::new(),
            later: BTreeSet::new(),
        }
    }

    pub fn verify(&self) -> &Verify {
        &self.verify
    }

    pub fn has_served(&self) -> bool {
        self.has_served
    }

    /// Returns whether that is a change.
    pub fn set_obstacle(&mut self, obstacle: Option<Served>) -> bool {
        let has_changed = self.obstacle != obstacle;
        self.obstacle = obstacle;
        has_changed
    }

    /// Forgets what was found for a name whose records changed. Returns whether anything had been.
    pub fn reset(&mut self, name: &Name, check: &mut Check) -> bool {
        self.faults.remove(name);
        let was_answered = check.is_answered;
        *check = Check {
            revision: check.revision.wrapping_add(1),
            ..Check::default()
        };
        was_answered
    }

    /// Has a programmed name checked. Returns whether that is new work.
    pub fn request(&mut self, name: &Name, check: &mut Check) -> bool {
        let is_due = self.verify != Verify::Off && !check.is_requested;
        if is_due {
            check.is_requested = true;
            self.fresh.push((name.clone(), check.revision));
        }
        is_due
    }

    pub fn due_at(&self, now: Instant) -> Option<Instant> {
        if self.fresh.is_empty() {
            self.later.first().map(|(at, ..)| *at)
        } else {
            Some(now)
        }
    }

    /// The next name to check, with its revision.
    pub fn pop_due(&mut self, now: Instant) -> Option<(Name, u16)> {
        self.fresh.pop().or_else(|| {
            self.later.first().filter(|(at, ..)| *at <= now)?;
            self.later
                .pop_first()
                .map(|(_, name, revision)| (name, revision))
        })
    }

    /// Returns whether the answer changes what is reported.
    pub fn record(&mut self, name: &Name, check: &mut Check, served: Served, now: Instant) -> bool {
        self.has_served |= served == Served::Yes;
        check.failures = if served == Served::Yes {
            0
        } else {
            check.failures.saturating_add(1)
        };
        let fault = match served {
            Served::Yes => None,
            Served::Propagating(why) if check.failures > PATIENCE => Some(Served::Mismatch(why)),
            other => Some(other),
        };
        let pause = if check.failures == 0 {
            CHECK_AGAIN
        } else {
            backoff::QUERY.after(check.failures.into())
        };
        self.later
            .insert((now + pause, name.clone(), check.revision));
        let earlier = self.faults.remove(name);
        let has_changed = !check.is_answered || earlier != fault;
        check.is_answered = true;
        self.faults.extend(fault.map(|fault| (name.clone(), fault)));
        has_changed
    }

    /// `check` is `None` for a name that is not programmed.
    pub fn served(&self, name: &Name, check: Option<&Check>) -> Served {
        match (check, &self.obstacle) {
            _ if self.verify == Verify::Off => Served::Off,
            (Some(_), Some(obstacle)) => obstacle.clone(),
            (Some(check), _) if check.is_answered => {
                self.faults.get(name).cloned().unwrap_or(Served::Yes)
            }
            _ => Served::Unchecked,
        }
    }
}
