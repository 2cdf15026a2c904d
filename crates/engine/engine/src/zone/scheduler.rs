//! What a zone's worker is doing, when its next calls are due, and how its calls have been going.

use std::time::{Duration, SystemTime};

use tokio::time::Instant;
use zonewright_core::Outcome;

use crate::backoff;

const SYNC_POLL: Duration = Duration::from_secs(2);
/// The longest that a provider's `Retry-After` is honoured.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// A worker that has not answered a wake-up for this long, and makes no call, is stuck.
const LONGEST_DELAY: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Planning,
    Reading,
    Writing,
    /// Asleep until the brake judges, or until the provider's servers have a change.
    Waiting,
    /// Asleep, having done what can be done for now.
    Resting,
}

/// Failures in a row.
struct Failures {
    last: Outcome,
    count: u32,
}

pub(crate) struct Scheduler {
    phase: Phase,
    /// Since when there is work that the worker has not looked at.
    woken_at: Option<Instant>,
    read_at: Instant,
    probe_at: Instant,
    sync_at: Instant,
    paused_until: Option<Instant>,
    failed_reads: Option<Failures>,
    failed_writes: Option<Failures>,
    /// Probes that have failed in a row, though whole reads work.
    failed_probes: u32,
    has_lost_swap: bool,
    last_success: Option<SystemTime>,
}

impl Scheduler {
    pub fn new(now: Instant) -> Self {
        Self {
            phase: Phase::Planning,
            woken_at: None,
            read_at: now,
            probe_at: now,
            sync_at: now,
            paused_until: None,
            failed_reads: None,
            failed_writes: None,
            failed_probes: 0,
            has_lost_swap: false,
            last_success: None,
        }
    }

    pub fn enter(&mut self, phase: Phase) {
        self.phase = phase;
    }

    /// Takes over the call that is in flight when a zone's state is dropped.
    pub fn inherit_call(&mut self, old: &Self) {
        if old.is_calling() {
            self.phase = old.phase;
        }
    }

    pub fn wake(&mut self, now: Instant) {
        self.woken_at.get_or_insert(now);
    }

    /// The worker has seen all the work that there is.
    pub fn acknowledge_wake(&mut self) {
        self.woken_at = None;
    }

    fn is_calling(&self) -> bool {
        matches!(self.phase, Phase::Reading | Phase::Writing)
    }

    pub fn is_writing(&self) -> bool {
        self.phase == Phase::Writing
    }

    pub fn is_settled(&self) -> bool {
        self.phase == Phase::Resting && self.woken_at.is_none()
    }

    pub fn is_stuck(&self, now: Instant) -> bool {
        !self.is_calling()
            && self
                .woken_at
                .is_some_and(|woken| now > woken + LONGEST_DELAY)
    }

    pub fn read_at(&self) -> Instant {
        self.read_at
    }

    pub fn probe_at(&self) -> Instant {
        self.probe_at
    }

    pub fn sync_at(&self) -> Instant {
        self.sync_at
    }

    pub fn paused_until(&self) -> Option<Instant> {
        self.paused_until
    }

    pub fn schedule_read(&mut self, at: Instant) {
        self.read_at = at;
    }

    /// Each failed probe costs a whole read, so those get rarer.
    pub fn schedule_probe(&mut self, every: Duration, now: Instant) {
        self.probe_at = now + every * 2_u32.pow(self.failed_probes.min(8));
    }

    pub fn fail_probe(&mut self) {
        self.failed_probes += 1;
    }

    pub fn forget_failed_probes(&mut self) {
        self.failed_probes = 0;
    }

    pub fn schedule_sync_poll(&mut self, now: Instant) {
        self.sync_at = now + SYNC_POLL;
    }

    fn failures_of(&mut self, is_write: bool) -> &mut Option<Failures> {
        if is_write {
            &mut self.failed_writes
        } else {
            &mut self.failed_reads
        }
    }

    pub fn succeed(&mut self, is_write: bool) {
        self.last_success = Some(SystemTime::now());
        *self.failures_of(is_write) = None;
    }

    /// Pauses all calls. Returns until when.
    pub fn fail(
        &mut self,
        is_write: bool,
        outcome: Outcome,
        retry_after: Option<Duration>,
        now: Instant,
    ) -> Instant {
        let failures = self.failures_of(is_write);
        let count = failures.as_ref().map_or(0, |failures| failures.count) + 1;
        *failures = Some(Failures {
            last: outcome,
            count,
        });
        let asked = retry_after.unwrap_or_default().min(LONGEST_PAUSE);
        *self
            .paused_until
            .insert(now + backoff::ZONE.after(count).max(asked))
    }

    /// Returns whether the loss is routine. Only a second one in a row is a failure.
    pub fn lose_swap(&mut self) -> bool {
        !std::mem::replace(&mut self.has_lost_swap, true)
    }

    pub fn forget_lost_swap(&mut self) {
        self.has_lost_swap = false;
    }

    /// Nothing is left to write, so no write is failing. Returns whether one was.
    pub fn forget_failed_writes(&mut self) -> bool {
        self.forget_lost_swap();
        self.failed_writes.take().is_some()
    }

    pub fn forget_provider(&mut self) {
        self.paused_until = None;
        self.failed_probes = 0;
        self.failed_reads = None;
        self.failed_writes = None;
    }

    pub fn failure(&self) -> Option<&Outcome> {
        self.failed_reads
            .as_ref()
            .or(self.failed_writes.as_ref())
            .map(|failures| &failures.last)
    }

    pub fn are_reads_failing(&self) -> bool {
        self.failed_reads.is_some()
    }

    pub fn failed_writes(&self) -> u32 {
        self.failed_writes
            .as_ref()
            .map_or(0, |failures| failures.count)
    }

    pub fn failed_calls(&self) -> u32 {
        self.failed_reads
            .as_ref()
            .map_or(0, |failures| failures.count)
            + self.failed_writes()
    }

    pub fn last_success(&self) -> Option<SystemTime> {
        self.last_success
    }
}
