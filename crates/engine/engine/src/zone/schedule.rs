//! Decides what a zone does next.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, SystemTime};

use tokio::time::Instant;
use zonewright_core::{Name, Outcome};

use super::Zone;
use crate::job::{Call, Job};
use crate::state::World;
use crate::{Backend, ZoneMode};

/// How many names are planned before the lock is given up for a moment.
const SURVEY_AT_ONCE: usize = 1000;
/// A zone with nothing scheduled still looks up this often.
const LONGEST_REST: Duration = Duration::from_secs(3600);

pub(crate) enum Step {
    Call(Job),
    Again,
    Rest(Instant),
}

/// Failures in a row of one kind of call.
pub(super) struct Failing {
    pub outcome: Outcome,
    pub failures: u32,
}

/// A change that the provider has accepted, and its servers do not have yet.
pub(super) struct Unsynced {
    pub change: String,
    pub names: Vec<Name>,
}

/// When the zone talks to its provider, and how that has been going.
pub(crate) struct Pace {
    pub(super) must_read: bool,
    /// Another replica may have written since the mirror was read, so nothing that it shows is reported.
    pub is_distrusted: bool,
    /// Names of which a failed write has left the mirror in doubt.
    pub(super) in_doubt: BTreeSet<Name>,
    /// Counts the reads that were begun.
    pub(super) reads: u32,
    pub(super) last_whole_read: u32,
    pub(super) read_at: Instant,
    pub(super) probe_at: Instant,
    pub(super) sync_at: Instant,
    pub(super) unsynced: VecDeque<Unsynced>,
    pub(super) paused_until: Option<Instant>,
    pub(super) reading: Option<Failing>,
    pub(super) writing: Option<Failing>,
    pub(super) lost_a_swap: bool,
    /// Every name has been planned at least once.
    pub(super) has_surveyed: bool,
    /// Since when no other process has been writing for us.
    pub(super) writer_since: Instant,
    /// When the last whole read began.
    pub(super) read_began: Instant,
    pub(super) woken_at: Option<Instant>,
    pub(super) is_resting: bool,
    pub(super) is_calling: bool,
    pub(super) is_calling_to_write: bool,
    pub last_success: Option<SystemTime>,
}

impl Pace {
    pub(super) fn new() -> Self {
        let now = Instant::now();
        Self {
            must_read: true,
            is_distrusted: false,
            in_doubt: BTreeSet::new(),
            reads: 0,
            last_whole_read: 0,
            read_at: now,
            probe_at: now,
            sync_at: now,
            unsynced: VecDeque::new(),
            paused_until: None,
            reading: None,
            writing: None,
            lost_a_swap: false,
            has_surveyed: false,
            writer_since: now,
            read_began: now,
            woken_at: None,
            is_resting: false,
            is_calling: false,
            is_calling_to_write: false,
            last_success: None,
        }
    }

    /// The provider was replaced, so nothing that was learned of the old one counts.
    pub(super) fn start_afresh(&mut self) {
        (self.must_read, self.paused_until, self.reading, self.writing) = (true, None, None, None);
        self.unsynced.clear();
    }

    pub(super) fn trouble(&self) -> Option<&Outcome> {
        self.reading.as_ref().or(self.writing.as_ref()).map(|failing| &failing.outcome)
    }

    pub fn failures(&self) -> u32 {
        [&self.reading, &self.writing].into_iter().flatten().map(|failing| failing.failures).sum()
    }
}

impl Zone {
    pub fn next_step(&mut self, world: &mut World<'_>, leads: bool) -> Step {
        (self.pace.woken_at, self.pace.is_resting) = (None, false);
        if self.mode == ZoneMode::Standby {
            let next = self.forget_departures(world);
            return self.rest(world, next);
        }
        let leads = leads && self.mode == ZoneMode::Write;
        if self.survey_some(world) {
            return Step::Again;
        }
        let Backend::Ready { account, zone } = self.backend.clone() else { return self.rest(world, None) };
        let paused_until = self.pace.paused_until.max(account.paused_until()).filter(|until| *until > world.now);
        if paused_until.is_some() {
            return self.rest(world, paused_until);
        }
        let may_write = (leads || self.capabilities.in_process) && !self.observe_only && !world.state.settings.dry_run;
        let Some(call) = self.next_call(world, may_write) else {
            // Planning the batch may have asked for a read.
            if self.pace.must_read {
                return Step::Again;
            }
            let company_at = self.company_due_at(world.now, may_write).filter(|_| self.can_plan(world));
            let probe_at = self.capabilities.probe_every.map(|_| self.pace.probe_at);
            let sync_at = self.pace.unsynced.front().map(|_| self.pace.sync_at);
            let note_at = self.brake_note.refused_until.filter(|until| *until > world.now);
            let due = [Some(self.pace.read_at), probe_at, sync_at, company_at, note_at, self.late_read_at()];
            return self.rest(world, due.into_iter().flatten().min());
        };
        if matches!(call, Call::Read | Call::ReadNames { .. }) {
            self.pace.reads += 1;
        }
        if matches!(call, Call::Read) {
            // Cleared now, so that doubt which arises during the read is not lost.
            self.pace.must_read = false;
            self.pace.read_began = world.now;
        }
        (self.pace.is_calling, self.pace.is_calling_to_write) = (true, call.writes());
        Step::Call(Job { account, zone, call })
    }

    /// A zone that is being deleted is read once more, when the writes that got no answer have had time to land.
    fn late_read_at(&self) -> Option<Instant> {
        self.late.likely_until().filter(|_| self.config.retiring)
    }

    fn can_plan(&self, world: &World<'_>) -> bool {
        world.state.is_open && self.mirror.is_some()
    }

    /// Returns whether names are left to plan.
    fn survey_some(&mut self, world: &mut World<'_>) -> bool {
        if !self.can_plan(world) {
            return false;
        }
        self.outlive_twins(world.now);
        while self.timers.first().is_some_and(|(at, _)| *at <= world.now)
            && let Some((_, name)) = self.timers.pop_first()
        {
            if let Some(slot) = self.slots.get_mut(&name) {
                slot.stale_up_to = self.pace.reads;
                if self.retries.contains_key(&name) {
                    self.queue.isolate(&name);
                }
                self.dirty.insert(name);
            }
        }
        for _ in 0..SURVEY_AT_ONCE {
            let Some(name) = self.dirty.pop_first() else { break };
            self.survey(world, &name);
        }
        if self.dirty.is_empty() && !self.has_unplanned_names() {
            self.judge_deletes(world);
            if !std::mem::replace(&mut self.pace.has_surveyed, true) {
                world.state.news.zone(&self.config.id);
            }
        }
        !self.dirty.is_empty()
    }

    fn next_call(&mut self, world: &mut World<'_>, may_write: bool) -> Option<Call> {
        let now = world.now;
        if self.pace.must_read || self.pace.read_at <= now || self.late_read_at().is_some_and(|at| at <= now) {
            return Some(Call::Read);
        }
        let may_keep_bisecting =
            self.capabilities.takes_batches() && self.queue.is_bisecting() && self.pace.writing.is_none();
        if !self.pace.in_doubt.is_empty() && !may_keep_bisecting {
            return Some(self.read_of(self.pace.in_doubt.clone(), Vec::new()));
        }
        if self.capabilities.probe_every.is_some() && self.pace.probe_at <= now {
            return Some(self.version.clone().map_or(Call::Read, Call::Probe));
        }
        if let Some(unsynced) = self.pace.unsynced.front().filter(|_| self.pace.sync_at <= now) {
            return Some(Call::AwaitSync(unsynced.change.clone()));
        }
        if !self.can_plan(world) {
            return None;
        }
        if let Some(call) = self.next_lookup(world.state) {
            return Some(call);
        }
        if !self.unadjusted.is_empty() {
            return self.next_adjustment();
        }
        let beat = if may_write { self.next_peek(now).or_else(|| self.next_beat(now)) } else { None };
        let mut call = beat.or_else(|| self.next_look(now));
        while may_write && call.is_none() {
            let was_empty = self.queue.is_empty();
            call = self.next_batch(world);
            if was_empty {
                break;
            }
        }
        if call.is_none() {
            self.pace.lost_a_swap = false;
            if self.pace.writing.take().is_some() {
                self.announce_all(&world.state.news);
            }
        }
        call
    }

    fn rest(&mut self, world: &World<'_>, next_call: Option<Instant>) -> Step {
        let can_plan = self.can_plan(world);
        if can_plan && !self.dirty.is_empty() {
            return Step::Again;
        }
        let judge_at =
            self.brake.judge_at().filter(|_| can_plan && !self.has_unplanned_names() && !self.config.retaining);
        let timer = self.timers.first().map(|(at, _)| *at).filter(|_| can_plan);
        self.pace.is_resting = self.trouble().is_some() || (judge_at.is_none() && self.pace.unsynced.is_empty());
        // Planning in this step may have woken the zone itself, for work that is done by now.
        self.pace.woken_at = None;
        world.state.news.zone(&self.config.id);
        Step::Rest([next_call, judge_at, timer].into_iter().flatten().min().unwrap_or(world.now + LONGEST_REST))
    }
}
