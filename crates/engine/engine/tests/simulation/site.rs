//! The truth about one zone at its provider: what it stores, what is asked of it, and what is wrong
//! with it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use tokio::time::Instant;
use zonewright_core::{Capabilities, ChangeGroup, Name, RecordType};
use zonewright_provider::Result;

use crate::invariants::Losses;
use crate::ledger::{Event, Ledger, Wish};
use crate::provider::Fault;
use crate::store::{Author, STRANGER, Store, Stored};

/// Long enough for every backoff to end and every mirror to be read again.
pub const CALM: Duration = Duration::from_secs(200);

/// A write on its way.
pub struct Write {
    groups: Vec<ChangeGroup>,
    author: Author,
    /// For each group, the promise that it breaks if it lands. It is judged by what could be known
    /// when it was sent.
    faults: Vec<Option<String>>,
}

pub struct Site {
    pub apex: Name,
    pub capabilities: Capabilities,
    pub store: Store,
    pub ledger: Ledger,
    pub losses: Losses,
    /// The owner id of our cluster.
    pub owner: Author,
    /// Under ExternalDNS's rules namespaces mean nothing.
    pub is_native: bool,
    /// The names that both installations publish.
    pub shared: Vec<Name>,
    /// Names that two namespaces have asked for, in any views. `sharing` judges who gets those.
    pub contested_across_views: BTreeSet<Name>,
    pub is_observed: bool,
    pub is_retaining: bool,
    /// Two DNSZones stand for it, and one is being deleted.
    pub is_being_renamed: bool,

    /// For the next calls, one each.
    pub faults: VecDeque<Fault>,
    /// The next write gets no answer, and lands so much later.
    pub lateness: Option<Duration>,
    pub is_hidden_from_us: bool,
    /// Writes at and below this name are refused.
    pub denied: Option<Name>,

    /// The name of each group that is still to land.
    late_writes: Vec<Name>,
    /// Names that changed behind the engine's back, and until when it may not know.
    disturbed: BTreeMap<Name, Instant>,
    /// Names from which a stranger's record has gone, and until when the engine may take them for
    /// blocked.
    pub unblocked: BTreeMap<Name, Instant>,
    /// Until then a second leader writes, or the first may not know what it wrote.
    pub contested_until: Instant,
    /// Names whose last write stopped between its mark and its records.
    pub half_written: BTreeSet<Name>,
    /// Names that nobody has spoken of since a restart, where the provider cannot list them.
    pub out_of_sight: BTreeSet<Name>,
    /// Under ExternalDNS's rules, where nothing lists the zone: names whose values a new process
    /// cannot tell from those of another cluster with our owner id.
    pub unproven: BTreeSet<Name>,
    pub has_had_two_leaders: bool,
    /// Names at which a process ended before it could see what a late write had done.
    unrepaired: BTreeSet<Name>,

    pub writes: usize,
    pub broken_promise: Option<String>,
    /// What has landed since the last step, in a replay.
    pub log: Option<Vec<String>>,
}

impl Site {
    pub fn new(
        apex: Name,
        capabilities: Capabilities,
        owner: Author,
        is_native: bool,
        hold_limit: Duration,
    ) -> Self {
        Self {
            apex,
            capabilities,
            store: Store::default(),
            ledger: Ledger::new(hold_limit),
            losses: Losses::default(),
            owner,
            is_native,
            shared: Vec::new(),
            contested_across_views: BTreeSet::new(),
            is_observed: false,
            is_retaining: false,
            is_being_renamed: false,
            faults: VecDeque::new(),
            lateness: None,
            is_hidden_from_us: false,
            denied: None,
            late_writes: Vec::new(),
            disturbed: BTreeMap::new(),
            unblocked: BTreeMap::new(),
            contested_until: Instant::now(),
            half_written: BTreeSet::new(),
            out_of_sight: BTreeSet::new(),
            unproven: BTreeSet::new(),
            has_had_two_leaders: false,
            unrepaired: BTreeSet::new(),
            writes: 0,
            broken_promise: None,
            log: None,
        }
    }

    pub fn record(&mut self, wishes: BTreeMap<Name, Vec<Wish>>, event: &Event) {
        self.out_of_sight.retain(|name| !wishes.contains_key(name));
        self.ledger.record(wishes, event, &self.store);
        self.review_losses();
    }

    /// Another process has the zone now.
    pub fn note_restart(&mut self) {
        self.ledger.note_restart();
        let disturbed = self
            .disturbed
            .iter()
            .filter(|(_, until)| Instant::now() < **until)
            .map(|(name, _)| name);
        self.unrepaired
            .extend(disturbed.chain(&self.late_writes).cloned());
        if !self.capabilities.lists_zone {
            let unasked = self
                .ledger
                .entries
                .iter()
                .filter(|(_, entry)| entry.live().next().is_none());
            self.out_of_sight
                .extend(unasked.map(|(name, _)| name.clone()));
            self.unproven.extend(
                self.ledger
                    .entries
                    .keys()
                    .filter(|_| !self.is_native)
                    .cloned(),
            );
            self.review_losses();
        }
    }

    /// The engine has done all that it means to.
    pub fn note_rest(&mut self) {
        self.ledger.note_rest(&self.store);
        self.unproven
            .retain(|name| !self.ledger.entries[name].is_watched);
    }

    /// Whether what is at the name may be there for good, with nobody asking for it.
    pub fn may_stay(&self, name: &Name) -> bool {
        self.out_of_sight.contains(name)
            || self.unproven.contains(name)
            || self
                .ledger
                .entries
                .get(name)
                .is_some_and(|entry| entry.is_retained)
    }

    /// Whether a write that nothing fences may have taken a newer record's mark, unseen by the
    /// process that wrote that.
    pub fn may_have_lost_its_mark(&self, name: &Name) -> bool {
        let fences_writes = self.capabilities.atomic && self.capabilities.compare_and_swap;
        !fences_writes && (self.has_had_two_leaders || self.unrepaired.contains(name))
    }

    pub fn disturb(&mut self, name: &Name) {
        self.disturbed.insert(name.clone(), Instant::now() + CALM);
        self.ledger.release_holds(name, &self.store);
        self.ledger
            .entries
            .entry(name.clone())
            .and_modify(|entry| entry.is_watched = false);
        self.review_losses();
    }

    pub fn is_disturbed(&self, name: &Name) -> bool {
        self.disturbed
            .get(name)
            .is_some_and(|until| Instant::now() < *until)
    }

    pub fn is_contested(&self) -> bool {
        Instant::now() < self.contested_until
    }

    pub fn is_unsettled_by_others(&self) -> bool {
        !self.late_writes.is_empty()
            || self.is_contested()
            || self.disturbed.keys().any(|name| self.is_disturbed(name))
    }

    /// Whether a delegation, stored or asked for, sends the world elsewhere for the name.
    pub fn delegates(&self, name: &Name) -> bool {
        let Some(cut) = name.parent().filter(|cut| *cut != self.apex) else {
            return false;
        };
        self.store.get(&cut, RecordType::Ns).is_some()
            || self
                .ledger
                .entries
                .get(&cut)
                .is_some_and(|entry| entry.live().next().is_some())
    }

    /// Whether it is our cluster's alone.
    pub fn is_ours(&self, stored: &Stored) -> bool {
        stored.author == self.owner && !self.shared.contains(&stored.set.name)
    }

    pub fn send(&mut self, groups: &[ChangeGroup], author: Author) -> Write {
        self.writes += 1;
        if let Some(fault) = self.fault_in_batch(groups, author) {
            self.broken_promise.get_or_insert(fault);
        }
        let faults = groups
            .iter()
            .map(|group| self.fault_in(group, author))
            .collect();
        Write {
            groups: groups.to_vec(),
            author,
            faults,
        }
    }

    pub fn delay(&mut self, write: &Write) -> Option<Duration> {
        let delay = self.lateness.take()?;
        self.late_writes
            .extend(write.groups.iter().map(|group| group.name.clone()));
        Some(delay)
    }

    pub fn land_late(&mut self, write: &Write) {
        let _nobody_listens = self.land(write, usize::MAX);
        for group in &write.groups {
            let at = self.late_writes.iter().position(|name| *name == group.name);
            self.late_writes.remove(at.unwrap());
            self.disturb(&group.name);
        }
    }

    /// Makes at most `most` of the write's changes.
    pub fn land(&mut self, write: &Write, most: usize) -> Result<()> {
        let changes = write
            .groups
            .iter()
            .flat_map(|group| group.in_order().map(move |change| (group, change)));
        let all = write.groups.iter().flat_map(ChangeGroup::in_order).count();
        let mut changes: Vec<_> = changes.take(most).collect();
        if self.capabilities.atomic {
            changes.sort_by_key(|(_, change)| change.after().is_some());
        }
        let denied = self.denied.clone();
        let is_denied = |name: &Name| denied.as_ref().is_some_and(|denied| name.is_within(denied));
        let (done, result) =
            self.store
                .write(&changes, write.author, &self.capabilities, is_denied);
        if let Some(log) = &mut self.log {
            log.extend(
                changes[..done]
                    .iter()
                    .map(|(_, change)| format!("{}: {change}", write.author)),
            );
            log.extend(
                result
                    .as_ref()
                    .err()
                    .map(|error| format!("{}: {error}", changes[done].1)),
            );
        }
        if done == 0 {
            return result;
        }
        for (group, fault) in write.groups.iter().zip(&write.faults) {
            self.broken_promise = self.broken_promise.take().or(fault.clone());
            self.ledger.release_holds(&group.name, &self.store);
            if done < all {
                self.half_written.insert(group.name.clone());
            } else {
                self.half_written.remove(&group.name);
            }
        }
        self.losses.note_size(
            self.store
                .records()
                .filter(|stored| stored.author != STRANGER)
                .count(),
        );
        result
    }
}
