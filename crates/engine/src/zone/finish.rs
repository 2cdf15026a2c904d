//! Takes in what the provider answered.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use zonewright_core::{Change, ChangeGroup, Claim, Name, Outcome, Reason, RecordSet, RecordType, Request};
use zonewright_provider::{Drift, Error, ErrorKind, Receipt, Result, Snapshot, Step};

use super::Zone;
use super::schedule::{Failing, Unsynced};
use super::slot::Retry;
use super::survey::review_above;
use crate::backoff::Backoff;
use crate::job::{Call, Job, Reply};
use crate::state::World;
use crate::{Activity, Backend};

const SYNC_POLL: Duration = Duration::from_secs(2);
/// After this many failed writes in a row with reads that work, some name in the batch is suspected.
const STRIKES: u32 = 3;
/// A name that still differs after this many accepted writes is stored in a way that we cannot match.
const FUTILE_WRITES: u8 = 4;
/// The longest that a provider's `Retry-After` is honoured.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

impl Zone {
    pub fn finish(&mut self, world: &mut World<'_>, job: Job, result: Result<Reply>) {
        (self.pace.is_calling, self.pace.is_calling_to_write) = (false, false);
        if self.backend != (Backend::Ready { account: job.account.clone(), zone: job.zone.clone() }) {
            if let Call::Apply { groups, .. } = &job.call {
                self.doubt(groups);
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
            (Call::Apply { groups, .. }, Reply::Receipt(receipt)) => self.take_receipt(world, groups, receipt),
            (_, Reply::InSync(true)) => {
                for name in self.pace.unsynced.pop_front().into_iter().flat_map(|unsynced| unsynced.names) {
                    self.slots.entry(name.clone()).and_modify(|slot| slot.unsynced = slot.unsynced.saturating_sub(1));
                    self.dirty.insert(name);
                }
            }
            _ => self.pace.sync_at = world.now + SYNC_POLL,
        }
    }

    fn take_snapshot(&mut self, world: &mut World<'_>, snapshot: Snapshot) {
        let Snapshot { mut sets, version } = snapshot;
        let is_first = self.mirror.is_none();
        sets.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let is_absent = |name: &&Name| sets.binary_search_by(|set| set.name.cmp(name)).is_err();
        let absent: Vec<_> = self.mirror.get_or_insert_default().names().filter(is_absent).cloned().collect();
        let present = sets.chunk_by(|a, b| a.name == b.name).map(|sets| (sets[0].name.clone(), sets.to_vec()));
        self.observe(world, absent.into_iter().map(|name| (name, Vec::new())).chain(present));
        (self.version, self.pace.last_whole_read) = (version, self.pace.reads);
        self.dirty.append(&mut self.pace.in_doubt);
        if self.pace.is_distrusted && !self.pace.must_read {
            self.pace.is_distrusted = false;
            self.dirty.extend(self.slots.keys().cloned());
        }
        if is_first {
            self.dirty.extend(self.slots.keys().cloned());
            review_above(world.state, &self.config.apex);
        }
    }

    fn take_names(&mut self, world: &mut World<'_>, names: Vec<Name>, subjects: &[Name], sets: Vec<RecordSet>) {
        let mut found: BTreeMap<_, _> = names.into_iter().map(|name| (name, Vec::new())).collect();
        for set in sets {
            found.entry(set.name.clone()).and_modify(|sets| sets.push(set));
        }
        for (name, sets) in &mut found {
            self.dirty.extend(self.pace.in_doubt.take(name));
            // A read of single names may not show disabled records.
            let known = self.mirror.iter().flat_map(|mirror| mirror.at(name.as_str()));
            let is_hidden =
                |known: &&RecordSet| known.values.is_empty() && !sets.iter().any(|set| set.has_key(&known.key()));
            let hidden: Vec<_> = known.filter(is_hidden).cloned().collect();
            sets.extend(hidden);
        }
        self.observe(world, found);
        for subject in subjects {
            self.slots.entry(subject.clone()).and_modify(|slot| slot.read = self.pace.reads);
        }
    }

    fn take_drift(&mut self, world: &mut World<'_>, drift: Drift) {
        let Drift::Steps(steps, version) = drift else {
            self.pace.must_read |= drift == Drift::Unknown;
            return;
        };
        for step in steps {
            let Some(mirror) = &self.mirror else { return };
            let (Step::Removed(set) | Step::Added(set)) = &step;
            let old = mirror.get(&set.name, &set.key()).cloned();
            let values = old.as_ref().map(|old| old.values.clone()).unwrap_or_default();
            let new = match &step {
                Step::Removed(_) => old.clone().map(|old| RecordSet { values: values.without(&set.values), ..old }),
                Step::Added(_) => Some(RecordSet { values: values.union(&set.values), ..set.clone() }),
            };
            let change = Change::between(old, new.filter(|new| !new.values.is_empty()));
            let sets = change.map(|change| (set.name.clone(), mirror.after(&change)));
            self.observe(world, sets);
        }
        self.version = Some(version);
    }

    fn take_adjusted(
        &mut self,
        claims: Vec<(Name, Claim)>,
        objects: Vec<Arc<Request>>,
        results: Vec<Result<Claim, String>>,
    ) {
        let mut results = results.into_iter();
        for ((name, _), request) in claims.into_iter().zip(objects) {
            let result = results.next().filter(|result| !result.as_ref().is_ok_and(|claim| claim.is_empty()));
            let askers = self.slots.get_mut(&name).into_iter().flat_map(|slot| &mut slot.askers);
            let mut askers = askers.filter(|asker| asker.request.object == request.object);
            if let Some(asker) = askers.next().filter(|asker| asker.request.verdict(&name) == request.verdict(&name)) {
                asker.adjusted = Some(Box::new(result.unwrap_or_else(|| Err("the provider drops this record".into()))));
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
        for change in sent.chain(stored) {
            let sets = self.mirror.as_ref().map(|mirror| (change.set().name.clone(), mirror.after(&change)));
            self.record(world, sets, false);
        }
        (self.version, self.pace.lost_a_swap) = (receipt.version, false);
        self.queue.answered(&names);
        for name in &names {
            let Some(slot) = self.slots.get_mut(name) else { continue };
            slot.writes = slot.writes.saturating_add(1);
            slot.unsynced = slot.unsynced.saturating_add(u8::from(receipt.pending.is_some()));
            if slot.writes >= FUTILE_WRITES {
                let message = "the provider accepts the record, but stores something else; check its TTL and settings";
                self.set_aside(world, name, Outcome::new(Reason::Refused, message));
            }
            self.dirty.insert(name.clone());
        }
        if let Some(change) = receipt.pending {
            self.pace.unsynced.push_back(Unsynced { change, names });
        }
    }

    /// Updates the mirror with what was read. A name that was refused is tried again if anything about it changed.
    fn observe(&mut self, world: &mut World<'_>, names: impl IntoIterator<Item = (Name, Vec<RecordSet>)>) {
        self.record(world, names, true);
    }

    fn record(
        &mut self,
        world: &mut World<'_>,
        names: impl IntoIterator<Item = (Name, Vec<RecordSet>)>,
        is_news: bool,
    ) {
        let Some(mirror) = &mut self.mirror else { return };
        let changed: Vec<_> =
            names.into_iter().filter_map(|(name, sets)| Some((mirror.replace(&name, sets)?, name))).collect();
        let mut concerned = BTreeSet::new();
        for (old, name) in changed {
            let Some(view) = self.view(None) else { return };
            let new = view.mirror.at(name.as_str());
            let mut differing =
                old.iter().filter(|set| !new.contains(set)).chain(new.iter().filter(|set| !old.contains(set)));
            concerned.extend(differing.clone().flat_map(|set| view.concerned_by(set)));
            if differing.any(|set| matches!(set.rtype, RecordType::Ns | RecordType::Dname)) {
                concerned.extend(self.slots.keys().filter(|below| below.is_below(&name)).cloned());
            }
            self.sets = self.sets + new.len() - old.len();
        }
        for name in concerned {
            if let Some(slot) = self.slots.get_mut(&name) {
                if self.checks.reset(slot) {
                    slot.askers.iter().for_each(|asker| world.state.news.object(&asker.request.object));
                }
                slot.retry.iter_mut().filter(|_| is_news && slot.writes == 0).for_each(|retry| retry.at = world.now);
            }
            // The ownership of an apex may be kept in the zone above it.
            if world.state.router.at(name.as_str()).next().is_some() {
                review_above(world.state, &name);
            }
            self.dirty.insert(name);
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
        match job.call {
            Call::Read => self.pace.must_read = true,
            Call::Adjust { claims, .. } => self.dirty.extend(claims.into_iter().map(|(name, _)| name)),
            Call::Apply { groups, .. } if self.blame(world, &groups, error) => return,
            _ => {}
        }
        if error.kind == ErrorKind::NoSuchZone {
            self.lose_mirror(world);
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
        let until = world.now + Backoff::ZONE.after(failures).max(asked);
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
        let strikes = self.pace.writing.as_ref().map_or(0, |failing| failing.failures) + 1;
        let suspects_a_name = is_refusal || (is_unclear && strikes >= STRIKES);
        if !suspects_a_name {
            return false;
        }
        let names: Vec<_> = groups.iter().map(|group| group.name.clone()).collect();
        self.queue.answered(&names);
        match groups {
            [group] if !self.slots.contains_key(&group.name) => self.brake.cannot_mark |= is_refusal,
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
        let Some(slot) = self.slots.get_mut(name) else { return };
        let failures = slot.retry.as_ref().map_or(0, |retry| retry.failures) + 1;
        let backoff = if outcome.reason == Reason::ProviderUnavailable { Backoff::ZONE } else { Backoff::NAME };
        let at = world.now + backoff.after(failures);
        slot.retry = Some(Box::new(Retry { outcome, failures, at }));
        self.timers.insert((at, name.clone()));
        self.dirty.insert(name.clone());
    }

    /// The zone is gone at the provider, and all that was programmed with it.
    fn lose_mirror(&mut self, world: &mut World<'_>) {
        self.take_snapshot(world, Snapshot::default());
        self.pace.must_read = true;
    }
}
