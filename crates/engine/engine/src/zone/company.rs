//! The others that write to a zone: owners that share our names, and twins that use our owner id.
//!
//! Both are judged only by changes that we see, timed by our own clock, over an unbroken run of successful calls.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use zonewright_core::ownership::{HeartbeatRecord, Ownership, Writer};
use zonewright_core::plan::Plan;
use zonewright_core::routing::{Liveness, Peers};
use zonewright_core::{Change, ChangeGroup, Name, NativeRules, RecordSet, RecordType};

use super::Zone;
use crate::backoff;
use crate::gate;
use crate::job::Call;
use crate::state::World;

/// Heartbeats are read this many times within their expiry.
const LOOKS_PER_EXPIRY: u32 = 8;
const QUICKEST_LOOK: Duration = Duration::from_millis(250);

/// Another owner's heartbeat.
struct Pulse {
    at: Name,
    /// The last beat, and since when we have watched it stay the same.
    beat: Option<(u64, Duration)>,
    since: Instant,
    /// We have seen it change.
    is_proven: bool,
}

#[derive(Default)]
pub(crate) struct Watch {
    pub company: Peers,
    /// The names that we share, each with the others that do.
    shared: BTreeMap<Name, Vec<Writer>>,
    pulses: BTreeMap<Writer, Pulse>,
    looked_at: Option<Instant>,
    has_lost_contact: bool,
    beat_at: Option<Instant>,
    /// The last `beat_at` for which our own heartbeat was read.
    peeked_for: Option<Instant>,
    /// When each twin was last seen to write.
    twins: BTreeMap<Arc<str>, Instant>,
    /// Installations that left marks under our owner id, and until when they may answer our beat.
    suspects: BTreeMap<Arc<str>, Instant>,
    /// A twin, or a suspect, should see a beat of ours.
    owes_a_beat: bool,
}

impl Watch {
    /// The provider failed, so silence until now proves nothing.
    pub fn lose_contact(&mut self) {
        (self.looked_at, self.has_lost_contact) = (None, true);
    }

    fn look_every(&self) -> Option<Duration> {
        let expiry = self.pulses.values().filter_map(|pulse| pulse.beat).map(|(_, expiry)| expiry).min()?;
        Some((expiry / LOOKS_PER_EXPIRY).max(QUICKEST_LOOK))
    }

    fn look_at(&self, now: Instant) -> Option<Instant> {
        self.look_every().map(|every| self.looked_at.map_or(now, |at| at + every))
    }

    pub fn is_shared(&self, name: &Name) -> bool {
        self.shared.contains_key(name)
    }

    pub fn is_heartbeat(&self, name: &Name) -> bool {
        self.pulses.values().any(|pulse| pulse.at == *name)
    }

    pub fn expired(&self) -> impl Iterator<Item = &Writer> {
        self.company.liveness.iter().filter(|(_, state)| **state == Liveness::Expired).map(|(writer, _)| writer)
    }

    pub fn has_twin(&self) -> bool {
        !self.twins.is_empty()
    }
}

impl Zone {
    fn native(&self) -> Option<&NativeRules> {
        self.config.rules.native().filter(|_| !self.capabilities.in_process)
    }

    /// How long a live twin may take to notice our beat and answer it.
    fn answer_time(&self) -> Duration {
        self.capabilities.probe_every.unwrap_or(self.capabilities.read_every) * 5 / 2
    }

    /// Notes with whom `name` is shared. `None` if we have no share in it.
    pub(super) fn note_sharing(&mut self, name: &Name, tenure: Option<&Ownership>, now: Instant) {
        let tenure =
            tenure.filter(|tenure| tenure.our_shares().any(|share| share.is_shared) || tenure.peers().next().is_some());
        let peers: Option<Vec<_>> = tenure.map(|tenure| tenure.peers().map(|mark| mark.writer.clone()).collect());
        let watch = &mut self.watch;
        if watch.shared.get(name) == peers.as_ref() {
            return;
        }
        let earlier = match peers.clone() {
            Some(peers) => watch.shared.insert(name.clone(), peers),
            None => watch.shared.remove(name),
        };
        for gone in
            earlier.into_iter().flatten().filter(|peer| !watch.shared.values().any(|peers| peers.contains(peer)))
        {
            watch.pulses.remove(&gone);
            watch.company.liveness.remove(&gone);
        }
        for peer in peers.into_iter().flatten().filter(|peer| *peer != self.config.writer) {
            let Some(at) = peer.note_name(HeartbeatRecord::TOPIC, &self.config.apex) else { continue };
            let beat = stored_beat(self.mirror.as_ref(), &at);
            if let std::collections::btree_map::Entry::Vacant(vacant) = watch.pulses.entry(peer.clone()) {
                vacant.insert(Pulse { at, beat, since: now, is_proven: false });
                watch.company.liveness.extend(beat.map(|_| (peer, Liveness::Doubtful)));
            }
        }
    }

    /// Judges the heartbeats, which have all just been read.
    pub(super) fn take_pulses(&mut self, now: Instant) {
        let (watch, is_failing) = (&mut self.watch, self.pace.writing.is_some());
        let gap = watch.looked_at.replace(now).map(|last| now - last);
        // If the provider was down for everybody, the others are still backing off.
        let grace = if std::mem::take(&mut watch.has_lost_contact) { backoff::ZONE.longest() } else { Duration::ZERO };
        let mut liveness = BTreeMap::new();
        for (peer, pulse) in &mut watch.pulses {
            let beat = stored_beat(self.mirror.as_ref(), &pulse.at);
            let has_changed = std::mem::replace(&mut pulse.beat, beat) != beat;
            let Some((_, expiry)) = beat else { continue };
            // While we cannot write, or were not looking, the other may not have been able to write either.
            let was_watching = !is_failing && gap.is_some_and(|gap| gap <= expiry.max(4 * QUICKEST_LOOK));
            if has_changed {
                (pulse.since, pulse.is_proven) = (now + grace, true);
            } else if !was_watching {
                (pulse.since, pulse.is_proven) = (pulse.since.max(now + grace), false);
            }
            let state = match now - pulse.since {
                silence if silence >= expiry => Liveness::Expired,
                silence if pulse.is_proven && silence <= expiry / 2 => continue,
                _ => Liveness::Doubtful,
            };
            liveness.insert(peer.clone(), state);
        }
        if liveness == watch.company.liveness {
            return;
        }
        let is_expired = |states: &BTreeMap<Writer, Liveness>, peer| states.get(peer) == Some(&Liveness::Expired);
        for peer in
            liveness.keys().filter(|peer| is_expired(&liveness, peer) && !is_expired(&watch.company.liveness, peer))
        {
            tracing::warn!(zone = %self.config.id, owner = &*peer.owner, "its heartbeat has expired; withdrawing its values");
        }
        let has_moved = |peer: &Writer| liveness.get(peer) != watch.company.liveness.get(peer);
        for name in watch.shared.iter().filter(|(_, peers)| peers.iter().any(has_moved)).map(|(name, _)| name) {
            self.slots.entry(name.clone()).and_modify(|slot| slot.stale_up_to = self.pace.reads);
            self.dirty.insert(name.clone());
        }
        watch.company.liveness = liveness;
    }

    /// `set` has just appeared in a zone that we had read before.
    pub(super) fn look_for_twin(&mut self, world: &World<'_>, set: &RecordSet) {
        let Some(ours) = self.native().and_then(|rules| rules.installation.as_ref()) else { return };
        let Some(theirs) = self.config.writer.installation_in(set).filter(|theirs| theirs != ours) else { return };
        self.watch.owes_a_beat = true;
        self.watch.suspects.remove(&theirs);
        if self.watch.twins.insert(theirs.clone(), world.now).is_none() {
            tracing::error!(
                zone = %self.config.id,
                owner = &*self.config.writer.owner,
                "another installation writes to this zone with our owner id, so nothing is deleted; give each its own --owner-id"
            );
            self.watch.company.twins.insert(theirs);
            self.review_all();
        }
    }

    /// Forgets the twins that have fallen silent.
    pub(super) fn outlive_twins(&mut self, now: Instant) {
        let (patience, count) = (3 * self.answer_time(), self.watch.twins.len());
        self.watch.twins.retain(|_, seen| *seen + patience > now);
        if self.watch.twins.len() < count {
            self.watch.company.twins = self.watch.twins.keys().cloned().collect();
            self.review_all();
        }
    }

    /// Why `plan` must wait, if it might take away what a twin has published.
    pub(super) fn twin_in_the_way(
        &mut self,
        name: &Name,
        tenure: &Ownership,
        plan: &Plan,
        now: Instant,
    ) -> Option<&'static str> {
        let removes = plan.removes_name || !plan.inferred.is_empty();
        if removes && self.watch.has_twin() {
            return Some("nothing is deleted while another installation uses our owner id");
        }
        let mark = tenure.our_mark().filter(|mark| removes || (!mark.shares.is_empty() && !plan.group.is_empty()))?;
        let ours = self.native()?.installation.as_ref()?;
        let theirs = mark.installation.clone().filter(|theirs| theirs != ours)?;
        let deadline = now + self.answer_time();
        let until = *self.watch.suspects.entry(theirs).or_insert_with(|| {
            self.watch.owes_a_beat = true;
            deadline
        });
        (until > now).then(|| {
            self.timers.insert((until, name.clone()));
            "an earlier installation with our owner id wrote this name; waiting to see that it is gone"
        })
    }

    pub(super) fn stored_own_beat(&self) -> Option<&RecordSet> {
        let at = self.config.writer.note_name(HeartbeatRecord::TOPIC, &self.config.apex)?;
        self.mirror.as_ref()?.get(&at, &RecordType::Txt.into())
    }

    /// Renews our heartbeat when that is due, and removes it when it has no more use.
    pub(super) fn next_beat(&mut self, now: Instant) -> Option<Call> {
        let rules = self.native()?;
        let heartbeat = rules.heartbeat.filter(|_| !self.watch.shared.is_empty());
        let (stored, installation) = (self.stored_own_beat().cloned(), rules.installation.clone());
        let last = stored.as_ref().and_then(HeartbeatRecord::read);
        let watch = &mut self.watch;
        let expiry = heartbeat.map(|heartbeat| heartbeat.expiry);
        let is_needed = heartbeat.is_some() || watch.has_twin() || watch.suspects.values().any(|until| *until > now);
        let is_due = watch.owes_a_beat
            || last.as_ref().is_none_or(|last| last.expiry != expiry)
            || (heartbeat.is_some() && watch.beat_at.is_none_or(|at| at <= now));
        let at = self.config.writer.note_name(HeartbeatRecord::TOPIC, &self.config.apex)?;
        let mut group = ChangeGroup::new(at.clone(), Vec::new());
        if !is_needed {
            (watch.beat_at, watch.owes_a_beat) = (None, false);
            group.unmark.push(Change::Delete(stored?));
        } else if is_due {
            (watch.beat_at, watch.owes_a_beat) = (heartbeat.map(|heartbeat| now + heartbeat.period), false);
            let beat =
                HeartbeatRecord { number: last.map_or(1, |last| last.number.wrapping_add(1)), expiry, installation };
            let set =
                RecordSet::new(at, RecordType::Txt, self.capabilities.default_ttl, [beat.value(&self.config.writer)]);
            group.mark.extend(Change::between(stored, Some(set)));
        }
        gate::note(group).map(|groups| Call::Apply { groups, seen: self.version.clone() })
    }

    /// Without compare-and-swap, renewing our heartbeat would overwrite a twin's unseen. So it is read first.
    pub(super) fn next_peek(&mut self, now: Instant) -> Option<Call> {
        let due = self.watch.beat_at.filter(|at| *at <= now && !self.capabilities.compare_and_swap)?;
        self.native()?.installation.as_ref()?;
        let at = self.stored_own_beat()?.name.clone();
        (self.watch.peeked_for.replace(due) != Some(due)).then(|| self.read_of([at].into(), Vec::new()))
    }

    /// Reads the other owners' heartbeats when that is due.
    pub(super) fn next_look(&self, now: Instant) -> Option<Call> {
        self.watch.look_at(now).filter(|at| *at <= now)?;
        Some(self.read_of(self.watch.pulses.values().map(|pulse| pulse.at.clone()).collect(), Vec::new()))
    }

    /// Whether reading `names` shows every heartbeat.
    pub(super) fn shows_all_pulses(&self, names: &BTreeSet<Name>) -> bool {
        self.watch.pulses.values().all(|pulse| names.contains(&pulse.at))
    }

    pub(super) fn company_due_at(&self, now: Instant, may_write: bool) -> Option<Instant> {
        self.watch.look_at(now).into_iter().chain(self.watch.beat_at.filter(|_| may_write)).min()
    }
}

fn stored_beat(mirror: Option<&zonewright_core::Mirror>, at: &Name) -> Option<(u64, Duration)> {
    let beat = HeartbeatRecord::read(mirror?.get(at, &RecordType::Txt.into())?)?;
    Some((beat.number, beat.expiry?))
}
