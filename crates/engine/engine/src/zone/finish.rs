//! Takes in what the provider answered.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use zonewright_core::ownership::Mark;
use zonewright_core::{Change, ChangeGroup, Claim, DesiredRecords, Name, Outcome, Reason};
use zonewright_provider::{Error, ErrorKind, Receipt, Result};

use super::Zone;
use super::schedule::{Failing, Unsynced};
use super::slot::Retry;
use crate::backoff;
use crate::job::{Call, Job, Reply};
use crate::state::World;
use crate::{Activity, Backend};

const SYNC_POLL: Duration = Duration::from_secs(2);
/// After this many failed writes in a row with reads that work, some name in the batch is suspected.
const STRIKES: u32 = 3;
/// A name that still differs after this many accepted writes is stored in a way that we cannot match.
const FUTILE_WRITES: u8 = 4;
/// For how long a write of the process before ours is expected to land.
const PREDECESSORS_WRITES: Duration = Duration::from_secs(600);
const NOTE_HOLDS_AGAIN: Duration = Duration::from_secs(60);
/// The longest that a provider's `Retry-After` is honoured.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

impl Zone {
    pub fn finish(&mut self, world: &mut World<'_>, job: Job, result: Result<Reply>) {
        (self.pace.is_calling, self.pace.is_calling_to_write) = (false, false);
        if self.backend != (Backend::Ready { account: job.account.clone(), zone: job.zone.clone() }) {
            if let Call::Apply { groups, .. } = &job.call {
                self.doubt(groups);
                if result.as_ref().is_err_and(|error| error.kind == ErrorKind::Unavailable) {
                    self.late.expect(groups, world.now);
                }
            }
            self.pace.must_read = true;
            return;
        }
        let trouble = self.trouble();
        match result {
            Ok(reply) => self.succeed(world, job.call, reply),
            Err(error) => self.fail(world, job, &error),
        }
        if self.trouble() != trouble {
            let zone = &self.config.id;
            match self.pace.trouble() {
                Some(outcome) => tracing::warn!(%zone, reason = %outcome.reason, "{}; trying again", outcome.message),
                None => tracing::info!(%zone, sets = self.sets, "the provider answers"),
            }
            self.announce_all(&world.state.news);
        }
    }

    fn succeed(&mut self, world: &mut World<'_>, call: Call, reply: Reply) {
        self.pace.last_success = Some(SystemTime::now());
        *(if call.writes() { &mut self.pace.writing } else { &mut self.pace.reading }) = None;
        let probe_at = world.now + self.capabilities.probe_every.unwrap_or_default();
        match (call, reply) {
            (_, Reply::Zone(snapshot)) => {
                self.take_snapshot(world, snapshot);
                let read_every = world.state.settings.read_every.unwrap_or(self.capabilities.read_every);
                (self.pace.read_at, self.pace.probe_at) = (world.now + read_every, probe_at);
            }
            (Call::ReadNames { names, subjects }, Reply::Sets(sets)) => self.take_names(world, names, &subjects, sets),
            (_, Reply::Drift(drift)) => {
                self.take_drift(world, drift);
                self.pace.probe_at = probe_at;
            }
            (Call::Adjust { claims, objects }, Reply::Adjusted(results)) => {
                self.take_adjusted(claims, objects, results)
            }
            (Call::Apply { groups, .. }, Reply::Receipt(receipt)) => {
                self.take_receipt(world, groups.into_inner(), receipt)
            }
            (_, Reply::InSync(true)) => {
                for name in self.pace.unsynced.pop_front().into_iter().flat_map(|unsynced| unsynced.names) {
                    self.slots.entry(name.clone()).and_modify(|slot| slot.unsynced = slot.unsynced.saturating_sub(1));
                    self.dirty.insert(name);
                }
            }
            _ => self.pace.sync_at = world.now + SYNC_POLL,
        }
    }

    fn take_adjusted(
        &mut self,
        claims: Vec<(Name, Claim)>,
        objects: Vec<Arc<DesiredRecords>>,
        results: Vec<Result<Claim, String>>,
    ) {
        let mut results = results.into_iter();
        for ((name, _), request) in claims.into_iter().zip(objects) {
            let result = results.next().filter(|result| !result.as_ref().is_ok_and(|claim| claim.is_empty()));
            let askers = self.slots.get_mut(&name).into_iter().flat_map(|slot| &mut slot.askers);
            let mut askers = askers.filter(|asker| asker.request.object == request.object);
            if let Some(asker) = askers.next().filter(|asker| asker.request.intent(&name) == request.intent(&name)) {
                let result = result.unwrap_or_else(|| Err("the provider drops this record".into()));
                asker.edit(|details| details.adjusted = Some(result));
            }
            self.dirty.insert(name);
        }
    }

    fn take_receipt(&mut self, world: &mut World<'_>, groups: Vec<ChangeGroup>, receipt: Receipt) {
        let names: Vec<_> = groups.iter().map(|group| group.name.clone()).collect();
        for group in &groups {
            group.records.iter().for_each(|change| tracing::info!(zone = %self.config.apex, "{change}"));
            group
                .mark
                .iter()
                .chain(&group.unmark)
                .for_each(|change| tracing::debug!(zone = %self.config.apex, "{change}"));
            self.tell(world, group, None);
        }
        let stored = receipt.stored.into_iter().map(Change::Create);
        let sent = groups.into_iter().flat_map(|group| [group.mark, group.records, group.unmark]).flatten();
        self.take_changes(world, sent.chain(stored));
        (self.version, self.pace.lost_a_swap) = (receipt.version, false);
        self.queue.answered(&names);
        for name in &names {
            let Some(slot) = self.slots.get_mut(name) else { continue };
            (slot.writes, slot.stale_up_to) = (slot.writes.saturating_add(1), self.pace.reads);
            let is_newly_ours = world.now < self.pace.writer_since + PREDECESSORS_WRITES;
            // Under our own rules a lost mark is put back at any time.
            if slot.is_owned && is_newly_ours && self.config.rules.external_dns().is_some() {
                self.late.expect_anything(name, world.now);
            }
            slot.unsynced = slot.unsynced.saturating_add(u8::from(receipt.pending.is_some()));
            if slot.writes >= FUTILE_WRITES {
                let message = "the provider accepts the record, but stores something else; check its TTL and settings";
                self.set_aside(world, name, Outcome::new(Reason::Refused, message));
            }
            self.dirty.insert(name.clone());
        }
        if let Some(change) = receipt.pending.filter(|_| names.iter().any(|name| self.slots.contains_key(name))) {
            self.pace.unsynced.push_back(Unsynced { change, names });
        }
    }

    fn tell(&self, world: &World<'_>, group: &ChangeGroup, error: Option<&Error>) {
        let activity = &world.state.news.activity;
        if let Some(slot) =
            self.slots.get(&group.name).filter(|_| activity.receiver_count() > 0 && !group.records.is_empty())
        {
            let _ = activity.send(Arc::new(Activity {
                zone: self.config.id.clone(),
                name: group.name.clone(),
                changes: group.records.clone(),
                objects: slot.askers.iter().filter(|asker| asker.reached).map(|asker| asker.request.clone()).collect(),
                error: error.map(ToString::to_string),
            }));
        }
    }

    fn fail(&mut self, world: &mut World<'_>, job: Job, error: &Error) {
        let is_write = job.call.writes();
        if error.kind != ErrorKind::Stale {
            self.watch.lose_contact();
        }
        match job.call {
            Call::Read => self.pace.must_read = true,
            Call::Adjust { claims, .. } => self.dirty.extend(claims.into_iter().map(|(name, _)| name)),
            Call::Apply { groups, .. } if self.blame(world, &groups, error) => return,
            _ => {}
        }
        // Other credentials see other zones, so this does not show that our records are gone.
        if error.kind == ErrorKind::NoSuchZone {
            self.pace.must_read = true;
            self.pace.is_distrusted = true;
        }
        let reason = match error.kind {
            ErrorKind::Credentials => Reason::CredentialsMissing,
            ErrorKind::Refused => Reason::Refused,
            ErrorKind::Unsupported => Reason::Unsupported,
            ErrorKind::Stale => Reason::Pending,
            ErrorKind::Unavailable | ErrorKind::Throttled | ErrorKind::NoSuchZone => Reason::ProviderUnavailable,
        };
        // Losing a compare-and-swap is routine: the names are read again, and only losing it again is trouble.
        if error.kind == ErrorKind::Stale && !std::mem::replace(&mut self.pace.lost_a_swap, true) {
            return;
        }
        let failing = if is_write { &mut self.pace.writing } else { &mut self.pace.reading };
        let failures = failing.as_ref().map_or(0, |failing| failing.failures) + 1;
        *failing = Some(Failing { outcome: Outcome::new(reason, error.message.as_str()), failures });
        let asked = error.retry_after.unwrap_or_default().min(LONGEST_PAUSE);
        let until = world.now + backoff::ZONE.after(failures).max(asked);
        self.pace.paused_until = Some(until);
        if error.kind == ErrorKind::Throttled || error.retry_after.is_some() {
            job.account.pause_until(until);
        }
    }

    /// Narrows a failed write down to its guilty name. Returns whether the zone itself is fine.
    fn blame(&mut self, world: &mut World<'_>, groups: &[ChangeGroup], error: &Error) -> bool {
        let is_refusal = error.kind == ErrorKind::Refused;
        let is_unclear = matches!(error.kind, ErrorKind::Stale | ErrorKind::Unavailable);
        // A refusal may be for a record that we have not seen, which a read will name.
        if is_unclear || !self.capabilities.takes_batches() || (is_refusal && groups.len() == 1) {
            self.doubt(groups);
        }
        if error.kind == ErrorKind::Unavailable {
            self.late.expect(groups, world.now);
        }
        let is_denied = is_refusal || error.kind == ErrorKind::Credentials;
        if is_denied && matches!(groups, [group] if Some(&group.name) == self.brake_note_name().as_ref()) {
            self.refuse_brake_note(world.now, &error.message);
            return true;
        }
        let holds: Vec<_> = groups.iter().filter(|group| is_denied && only_notes_a_hold(group)).collect();
        if !holds.is_empty() {
            let until = world.now + NOTE_HOLDS_AGAIN;
            self.holds_refused_until = Some(until);
            self.dirty.extend(holds.iter().map(|group| group.name.clone()));
            self.timers.extend(holds.iter().map(|group| (until, group.name.clone())));
            return true;
        }
        let strikes = self.pace.writing.as_ref().map_or(0, |failing| failing.failures) + 1;
        let suspects_a_name = is_refusal || (is_unclear && strikes >= STRIKES);
        if !suspects_a_name {
            return false;
        }
        let names: Vec<_> = groups.iter().map(|group| group.name.clone()).collect();
        self.queue.answered(&names);
        match groups {
            // A note of ours, which is tried again when the zone is.
            [group] if !self.slots.contains_key(&group.name) => return false,
            [group] => {
                let reason =
                    if error.kind == ErrorKind::Unavailable { Reason::ProviderUnavailable } else { Reason::Refused };
                self.tell(world, group, Some(error));
                self.set_aside(world, &group.name, Outcome::new(reason, error.message.as_str()));
            }
            _ => self.queue.split(names),
        }
        is_refusal
    }

    fn doubt(&mut self, groups: &[ChangeGroup]) {
        let touched =
            groups.iter().flat_map(|group| group.in_order().map(|change| &change.set().name).chain([&group.name]));
        self.pace.in_doubt.extend(touched.cloned());
    }

    fn set_aside(&mut self, world: &World<'_>, name: &Name, outcome: Outcome) {
        if !self.slots.contains_key(name) {
            return;
        }
        let failures = self.retries.get(name).map_or(0, |retry| retry.failures) + 1;
        let backoff = if outcome.reason == Reason::ProviderUnavailable { backoff::ZONE } else { backoff::NAME };
        let at = world.now + backoff.after(failures);
        self.retries.insert(name.clone(), Retry { outcome, failures, at });
        self.timers.insert((at, name.clone()));
        self.dirty.insert(name.clone());
    }
}

fn only_notes_a_hold(group: &ChangeGroup) -> bool {
    let changes: Vec<_> = group.in_order().collect();
    matches!(changes[..], [Change::Create(set)] if Mark::read(set).is_some_and(|mark| mark.keys.is_empty()))
}
