//! The others that write to a zone: peers that share our names, and duplicates of our owner id.
//!
//! Both are judged only by changes that we see, timed by our own clock, over an unbroken run of
//! successful calls.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use zonewright_core::ownership::{HeartbeatRecord, Ownership, Writer};
use zonewright_core::routing::{Liveness, Peers};
use zonewright_core::{Change, ChangeGroup, Name, RecordSet, RecordType};

use super::mirror::ZoneMirror;
use super::profile::Profile;
use crate::backoff;

/// Heartbeats are read this many times within their expiry.
const READS_PER_EXPIRY: u32 = 8;
const SHORTEST_READ_GAP: Duration = Duration::from_millis(250);

struct PeerHeartbeat {
    name: Name,
    /// The last number that was read, with its expiry.
    last: Option<(u64, Duration)>,
    unchanged_since: Instant,
    /// We have seen the number change.
    is_proven: bool,
}

#[derive(Default)]
pub(crate) struct PeerTracker {
    seen: Peers,
    /// The names that we share, each with the peers that do.
    shared: BTreeMap<Name, Vec<Writer>>,
    heartbeats: BTreeMap<Writer, PeerHeartbeat>,
    heartbeats_read_at: Option<Instant>,
    has_lost_contact: bool,
    renew_at: Option<Instant>,
    /// The last `renew_at` for which our own heartbeat was read.
    read_own_for: Option<Instant>,
    /// When each other installation with our owner id was last seen to write.
    duplicates: BTreeMap<Arc<str>, Instant>,
    /// Installations that left marks under our owner id, and until when each may answer us.
    possible_duplicates: BTreeMap<Arc<str>, Instant>,
    /// A duplicate, or a possible one, should see a heartbeat of ours.
    owes_heartbeat: bool,
}

impl PeerTracker {
    /// What the planner is told.
    pub fn seen(&self) -> &Peers {
        &self.seen
    }

    /// The provider failed, so silence until now proves nothing.
    pub fn lose_contact(&mut self) {
        self.heartbeats_read_at = None;
        self.has_lost_contact = true;
    }

    pub fn is_shared(&self, name: &Name) -> bool {
        self.shared.contains_key(name)
    }

    pub fn heartbeat_names(&self) -> impl Iterator<Item = &Name> {
        self.heartbeats.values().map(|heartbeat| &heartbeat.name)
    }

    pub fn expired(&self) -> impl Iterator<Item = &Writer> {
        self.seen
            .liveness
            .iter()
            .filter(|(_, state)| **state == Liveness::Expired)
            .map(|(writer, _)| writer)
    }

    /// When to read the peers' heartbeats next.
    pub fn read_at(&self, now: Instant) -> Option<Instant> {
        let expiry = self
            .heartbeats
            .values()
            .filter_map(|heartbeat| heartbeat.last)
            .map(|(_, expiry)| expiry)
            .min()?;
        let gap = (expiry / READS_PER_EXPIRY).max(SHORTEST_READ_GAP);
        Some(self.heartbeats_read_at.map_or(now, |at| at + gap))
    }

    pub fn renew_at(&self) -> Option<Instant> {
        self.renew_at
    }

    /// Notes with whom `name` is shared. `None` if we have no share in the name.
    pub fn set_sharers(
        &mut self,
        name: &Name,
        peers: Option<Vec<Writer>>,
        profile: &Profile,
        mirror: &ZoneMirror,
        now: Instant,
    ) {
        if self.shared.get(name) == peers.as_ref() {
            return;
        }
        let earlier = match peers.clone() {
            Some(peers) => self.shared.insert(name.clone(), peers),
            None => self.shared.remove(name),
        };
        for peer in earlier.into_iter().flatten() {
            if !self.shared.values().any(|peers| peers.contains(&peer)) {
                self.heartbeats.remove(&peer);
                self.seen.liveness.remove(&peer);
            }
        }
        for peer in peers.into_iter().flatten() {
            if peer == profile.config.writer || self.heartbeats.contains_key(&peer) {
                continue;
            }
            let Some(name) = peer.note_name(HeartbeatRecord::TOPIC, &profile.config.apex) else {
                continue;
            };
            let last = stored_heartbeat(mirror, &name);
            self.heartbeats.insert(
                peer.clone(),
                PeerHeartbeat {
                    name,
                    last,
                    unchanged_since: now,
                    is_proven: false,
                },
            );
            self.seen
                .liveness
                .extend(last.map(|_| (peer, Liveness::Doubtful)));
        }
    }

    /// Judges the heartbeats, which have all just been read. Returns the names to plan again.
    pub fn judge_heartbeats(
        &mut self,
        profile: &Profile,
        mirror: &ZoneMirror,
        are_writes_failing: bool,
        now: Instant,
    ) -> Vec<Name> {
        let gap = self.heartbeats_read_at.map(|last| now - last);
        self.heartbeats_read_at = Some(now);
        // If the provider was down for everybody, the peers are still backing off.
        let grace = if self.has_lost_contact {
            backoff::ZONE.longest()
        } else {
            Duration::ZERO
        };
        self.has_lost_contact = false;
        let mut liveness = BTreeMap::new();
        for (peer, heartbeat) in &mut self.heartbeats {
            let stored = stored_heartbeat(mirror, &heartbeat.name);
            let has_changed = heartbeat.last != stored;
            heartbeat.last = stored;
            let Some((_, expiry)) = stored else { continue };
            // While we cannot write, or were not reading, the peer may have been unable to write
            // too.
            let was_watching = !are_writes_failing
                && gap.is_some_and(|gap| gap <= expiry.max(4 * SHORTEST_READ_GAP));
            if has_changed {
                heartbeat.unchanged_since = now + grace;
                heartbeat.is_proven = true;
            } else if !was_watching {
                heartbeat.unchanged_since = heartbeat.unchanged_since.max(now + grace);
                heartbeat.is_proven = false;
            }
            let state = match now - heartbeat.unchanged_since {
                silence if silence >= expiry => Liveness::Expired,
                silence if heartbeat.is_proven && silence <= expiry / 2 => continue,
                _ => Liveness::Doubtful,
            };
            liveness.insert(peer.clone(), state);
        }
        if liveness == self.seen.liveness {
            return Vec::new();
        }
        let earlier = std::mem::replace(&mut self.seen.liveness, liveness);
        let has_changed = |peer: &Writer| earlier.get(peer) != self.seen.liveness.get(peer);
        for peer in self.expired().filter(|peer| has_changed(peer)) {
            let zone = &profile.config.id;
            tracing::warn!(%zone, owner = &*peer.owner, "its heartbeat has expired; withdrawing its values");
        }
        self.shared
            .iter()
            .filter(|(_, peers)| peers.iter().any(has_changed))
            .map(|(name, _)| name.clone())
            .collect()
    }

    pub fn has_duplicate_owner(&self) -> bool {
        !self.duplicates.is_empty()
    }

    /// `set` has just appeared in a zone that we had read before. Returns whether the set shows a
    /// new duplicate of our owner id.
    pub fn notice_duplicate(&mut self, set: &RecordSet, profile: &Profile, now: Instant) -> bool {
        let Some(ours) = installation(profile) else {
            return false;
        };
        let Some(theirs) = profile
            .config
            .writer
            .installation_in(set)
            .filter(|theirs| theirs != ours)
        else {
            return false;
        };
        self.owes_heartbeat = true;
        self.possible_duplicates.remove(&theirs);
        self.duplicates.insert(theirs.clone(), now);
        self.seen.duplicate_owners.insert(theirs)
    }

    /// Returns whether some duplicate has fallen silent.
    pub fn forget_silent_duplicates(&mut self, profile: &Profile, now: Instant) -> bool {
        let count = self.duplicates.len();
        self.duplicates
            .retain(|_, seen| *seen + 3 * answer_time(profile) > now);
        self.seen
            .duplicate_owners
            .retain(|installation| self.duplicates.contains_key(installation));
        self.duplicates.len() < count
    }

    /// Another installation wrote a mark under our owner id. Returns until when that installation
    /// may still answer our heartbeat, and so show that it is alive.
    pub fn challenge(
        &mut self,
        theirs: &Arc<str>,
        profile: &Profile,
        now: Instant,
    ) -> Option<Instant> {
        installation(profile).filter(|ours| *ours != theirs)?;
        self.owes_heartbeat |= !self.possible_duplicates.contains_key(theirs);
        let until = *self
            .possible_duplicates
            .entry(theirs.clone())
            .or_insert(now + answer_time(profile));
        (until > now).then_some(until)
    }

    /// Without compare-and-swap, a renewal would overwrite a duplicate's heartbeat unseen. Returns
    /// the name to read first, once for each renewal.
    pub fn read_before_renewal(
        &mut self,
        profile: &Profile,
        mirror: &ZoneMirror,
        now: Instant,
    ) -> Option<Name> {
        let due = self
            .renew_at
            .filter(|at| *at <= now && !profile.capabilities.compare_and_swap)?;
        installation(profile)?;
        let name = own_heartbeat(profile, mirror)?.name.clone();
        let last_read_for = self.read_own_for.replace(due);
        (last_read_for != Some(due)).then_some(name)
    }

    /// The change that renews our heartbeat when that is due, or removes it when it has no more
    /// use.
    pub fn renew(
        &mut self,
        profile: &Profile,
        mirror: &ZoneMirror,
        now: Instant,
    ) -> Option<ChangeGroup> {
        let config = &profile.config;
        if !config.rules.writes_marks() || !profile.has_other_writers() {
            return None;
        }
        let name = config
            .writer
            .note_name(HeartbeatRecord::TOPIC, &config.apex)?;
        let heartbeat = config.rules.heartbeat().filter(|_| !self.shared.is_empty());
        let expiry = heartbeat.map(|heartbeat| heartbeat.expiry);
        let stored = mirror.txt_at(&name).cloned();
        let last = stored.as_ref().and_then(HeartbeatRecord::read);
        let is_needed = heartbeat.is_some()
            || self.has_duplicate_owner()
            || self.possible_duplicates.values().any(|until| *until > now);
        let is_due = self.owes_heartbeat
            || last.as_ref().is_none_or(|last| last.expiry != expiry)
            || (heartbeat.is_some() && self.renew_at.is_none_or(|at| at <= now));
        if is_needed && !is_due {
            return None;
        }
        self.renew_at = heartbeat.map(|heartbeat| now + heartbeat.period);
        self.owes_heartbeat = false;
        let mut group = ChangeGroup::new(name.clone(), Vec::new());
        if is_needed {
            let number = last.map_or(1, |last| last.number.wrapping_add(1));
            let record = HeartbeatRecord {
                number,
                expiry,
                installation: installation(profile).cloned(),
            };
            let ttl = profile.capabilities.default_ttl;
            let set = RecordSet::new(name, RecordType::Txt, ttl, [record.value(&config.writer)]);
            group.mark.extend(Change::between(stored, Some(set)));
        } else {
            group.unmark.push(Change::Delete(stored?));
        }
        Some(group)
    }

    /// Whether a read of `names` shows every peer's heartbeat.
    pub fn are_all_among(&self, names: &[Name]) -> bool {
        let names: BTreeSet<_> = names.iter().collect();
        self.heartbeat_names().all(|name| names.contains(name))
    }
}

/// The peers at a name; `None` if the name is not shared.
pub(crate) fn sharers(ownership: &Ownership) -> Option<Vec<Writer>> {
    let peers: Vec<_> = ownership.peers().map(|mark| mark.writer.clone()).collect();
    (!peers.is_empty() || ownership.our_shares().any(|share| share.is_shared)).then_some(peers)
}

pub(crate) fn own_heartbeat<'a>(
    profile: &Profile,
    mirror: &'a ZoneMirror,
) -> Option<&'a RecordSet> {
    mirror.txt_at(
        &profile
            .config
            .writer
            .note_name(HeartbeatRecord::TOPIC, &profile.config.apex)?,
    )
}

fn stored_heartbeat(mirror: &ZoneMirror, name: &Name) -> Option<(u64, Duration)> {
    let record = HeartbeatRecord::read(mirror.txt_at(name)?)?;
    Some((record.number, record.expiry?))
}

/// Our installation's id, in a zone where a duplicate of our owner id could write.
fn installation(profile: &Profile) -> Option<&Arc<str>> {
    profile
        .config
        .rules
        .installation()
        .filter(|_| profile.has_other_writers())
}

/// How long a live duplicate may take to notice our heartbeat and answer.
fn answer_time(profile: &Profile) -> Duration {
    profile
        .capabilities
        .probe_every
        .unwrap_or(profile.capabilities.read_every)
        * 5
        / 2
}
