//! Which names of a zone are to be checked when, and what was found.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use tokio::time::Instant;
use zonewright_core::{Name, Reason, Served};

use super::Question;
use crate::Verify;
use crate::backoff;
use crate::state::World;
use crate::worker::Post;
use crate::zone::{Slot, Slots, Zone};

/// A name that is served is asked for again after this long.
const CHECK_AGAIN: Duration = Duration::from_secs(600);
/// After this many wrong answers, about a minute and a half, a name is no longer said to be propagating.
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

pub(crate) struct Checks {
    pub verify: Verify,
    /// What keeps every name from being checked.
    pub obstacle: Option<Served>,
    /// What was found of the names that are not served.
    faults: HashMap<Name, Served>,
    /// Just changed: these go before the backlog.
    fresh: Vec<(Name, u16)>,
    later: BTreeSet<(Instant, Name, u16)>,
}

impl Default for Checks {
    fn default() -> Self {
        Self { verify: Verify::Off, obstacle: None, faults: HashMap::new(), fresh: Vec::new(), later: BTreeSet::new() }
    }
}

impl Checks {
    /// Returns whether that is a change.
    pub fn configure(&mut self, verify: Verify, slots: &mut Slots) -> bool {
        if self.verify == verify {
            return false;
        }
        *self = Self { verify, ..Self::default() };
        for (name, slot) in slots {
            self.reset(name, slot);
            self.enqueue(name, slot);
        }
        true
    }

    /// Forgets what was found for a name whose records changed. Returns whether anything had been.
    pub fn reset(&mut self, name: &Name, slot: &mut Slot) -> bool {
        self.faults.remove(name);
        let revision = slot.check.revision.wrapping_add(1);
        std::mem::replace(&mut slot.check, Check { revision, ..Check::default() }).is_answered
    }

    /// Has a programmed name checked, unless it already is.
    pub fn request(&mut self, name: &Name, slot: &mut Slot, post: &Post) {
        if self.enqueue(name, slot) {
            post.queries.notify_one();
        }
    }

    fn enqueue(&mut self, name: &Name, slot: &mut Slot) -> bool {
        let is_programmed = slot.askers.iter().any(|asker| asker.reason == Reason::Programmed);
        let is_due = self.verify != Verify::Off && is_programmed && !slot.check.is_requested;
        if is_due {
            slot.check.is_requested = true;
            self.fresh.push((name.clone(), slot.check.revision));
        }
        is_due
    }

    pub fn due_at(&self, now: Instant) -> Option<Instant> {
        if self.fresh.is_empty() { self.later.first().map(|(at, ..)| *at) } else { Some(now) }
    }

    /// `slot` is `None` for a name that is not programmed.
    pub fn served(&self, name: &Name, slot: Option<&Slot>) -> Served {
        match (slot.map(|slot| &slot.check), &self.obstacle) {
            _ if self.verify == Verify::Off => Served::Off,
            (Some(_), Some(obstacle)) => obstacle.clone(),
            (Some(check), _) if check.is_answered => self.faults.get(name).cloned().unwrap_or(Served::Yes),
            _ => Served::Unchecked,
        }
    }

    fn pop(&mut self, now: Instant) -> Option<(Name, u16)> {
        self.fresh.pop().or_else(|| {
            self.later.first().filter(|(at, ..)| *at <= now)?;
            self.later.pop_first().map(|(_, name, revision)| (name, revision))
        })
    }
}

impl Zone {
    pub(super) fn questions(&mut self, world: &World<'_>, most: usize) -> Vec<Question> {
        let mut questions = Vec::new();
        while questions.len() < most
            && let Some((name, revision)) = self.checks.pop(world.now)
        {
            if self.slots.get(&name).is_some_and(|slot| slot.check.revision == revision)
                && let Some(tenure) = self.tenure(world.state, &name)
            {
                questions.push(Question { name, revision, sets: tenure.our_records().cloned().collect() });
            }
        }
        questions
    }

    pub(super) fn answered(&mut self, world: &World<'_>, question: &Question, served: Served) {
        let Some(slot) = self.slots.get_mut(&question.name).filter(|slot| slot.check.revision == question.revision)
        else {
            return;
        };
        let check = &mut slot.check;
        check.failures = if served == Served::Yes { 0 } else { check.failures.saturating_add(1) };
        let fault = match served {
            Served::Yes => None,
            Served::Propagating(why) if check.failures > PATIENCE => Some(Served::Mismatch(why)),
            other => Some(other),
        };
        let pause = if check.failures == 0 { CHECK_AGAIN } else { backoff::QUERY.after(check.failures.into()) };
        self.checks.later.insert((world.now + pause, question.name.clone(), question.revision));
        let earlier = self.checks.faults.remove(&question.name);
        self.checks.faults.extend(fault.clone().map(|fault| (question.name.clone(), fault)));
        if !std::mem::replace(&mut check.is_answered, true) || earlier != fault {
            slot.askers.iter().for_each(|asker| world.state.news.object(&asker.request.object));
        }
    }
}
