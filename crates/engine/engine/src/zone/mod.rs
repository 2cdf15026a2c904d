//! One zone: who asks for which of its names, what it holds, and what is left to do.

mod away;
mod batch;
mod brake;
mod company;
mod file;
mod finish;
mod late;
mod lookups;
mod memory;
mod observe;
mod say;
mod schedule;
mod slot;
mod strays;
mod succession;
mod survey;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use schedule::Step;
pub(crate) use slot::{Asker, Part, Retry, Slot, Slots};
use tokio::sync::Notify;
use tokio::time::Instant;
use zonewright_core::ownership::Holder;
use zonewright_core::route::Placement;
use zonewright_core::{Capabilities, Certainty, DesiredRecords, Mirror, Name, ObjectRef, Outcome, Reason, ZoneConfig};
use zonewright_provider::Version;

use crate::gate::DeletionBrake;
use crate::subscription::News;
use crate::verify::Checks;
use crate::worker::Post;
use crate::{Backend, ZoneMode, ZoneSetup};

pub(crate) struct Zone {
    pub post: Arc<Post>,
    pub config: Arc<ZoneConfig>,
    pub backend: Backend,
    /// Those of the last provider that was ready.
    pub capabilities: Capabilities,
    pub is_private: bool,
    pub mode: ZoneMode,
    observe_only: bool,
    approved: Option<String>,
    /// The approval was given after we had first been through the zone.
    is_approval_new: bool,
    is_new: bool,

    pub mirror: Option<Mirror>,
    version: Option<Version>,
    pub slots: Slots,
    /// Of the few names that the provider would not take.
    pub retries: BTreeMap<Name, Retry>,
    pub owned: usize,
    pub owned_sets: usize,
    pub sets: usize,
    strays: strays::Strays,

    /// To be planned.
    dirty: BTreeSet<Name>,
    /// To be planned at some time.
    timers: BTreeSet<(Instant, Name)>,
    /// With claims that the provider has yet to adjust.
    unadjusted: BTreeSet<Name>,
    queue: batch::Queue,
    lookups: lookups::Lookups,
    late: late::LateWrites,
    memory: memory::Memory,
    pub brake: DeletionBrake,
    brake_note: brake::BrakeNote,
    /// The provider has refused a mark that only notes a hold.
    holds_refused_until: Option<Instant>,
    pub pace: schedule::Pace,
    pub checks: Checks,
    pub watch: company::Watch,
}

impl Zone {
    pub fn new(setup: &ZoneSetup) -> Self {
        let id = setup.config.id.clone();
        Self {
            post: Arc::new(Post { id, work: Notify::new(), queries: Notify::new(), removed: Default::default() }),
            config: Arc::new(setup.config.clone()),
            backend: Backend::Waiting(Reason::Pending.into()),
            capabilities: Capabilities::basic(),
            is_private: false,
            mode: setup.mode,
            observe_only: false,
            approved: None,
            is_approval_new: false,
            is_new: setup.is_new,
            mirror: None,
            version: None,
            slots: Slots::new(),
            retries: BTreeMap::new(),
            owned: 0,
            owned_sets: 0,
            sets: 0,
            strays: strays::Strays::default(),
            dirty: BTreeSet::new(),
            timers: BTreeSet::new(),
            unadjusted: BTreeSet::new(),
            queue: batch::Queue::default(),
            lookups: lookups::Lookups::default(),
            late: late::LateWrites::default(),
            memory: memory::Memory::default(),
            brake: DeletionBrake::default(),
            brake_note: brake::BrakeNote::default(),
            holds_refused_until: None,
            pace: schedule::Pace::new(),
            checks: Checks::default(),
            watch: company::Watch::default(),
        }
    }

    /// Returns whether names may now be routed differently.
    pub fn configure(&mut self, mut setup: ZoneSetup, news: &News) -> bool {
        let was_private = self.is_private;
        self.take_duty(&mut setup, news);
        let (is_reconfigured, is_moved) = (*self.config != setup.config, self.backend != setup.backend);
        if self.checks.configure(setup.verify, &mut self.slots) {
            self.post.queries.notify_one();
            self.announce_all(news);
        }
        if self.approved != setup.approved {
            self.approved = setup.approved;
            self.is_approval_new = self.pace.has_surveyed;
            self.brake.reconsider(Instant::now());
            self.wake();
        }
        if !is_reconfigured && !is_moved && self.observe_only == setup.observe_only {
            return false;
        }
        if is_moved && let Backend::Ready { account, zone } = &setup.backend {
            self.capabilities = account.provider().capabilities().clone();
            self.is_private = zone.private;
            self.version = None;
            self.pace.start_afresh();
            self.retries.clear();
            self.slots.values_mut().for_each(|slot| slot.unsynced = 0);
        }
        self.brake.reconsider(Instant::now());
        if setup.config.retaining {
            self.brake.revoke();
        }
        if is_moved || is_reconfigured {
            self.lookups = lookups::Lookups::default();
            self.slots
                .values_mut()
                .flat_map(|slot| &mut slot.askers)
                .for_each(|asker| asker.edit(|details| details.adjusted = None));
        }
        (self.config, self.backend, self.observe_only) = (Arc::new(setup.config), setup.backend, setup.observe_only);
        self.review_all();
        self.announce_all(news);
        is_reconfigured || was_private != self.is_private
    }

    /// Why the zone cannot do its work.
    pub fn trouble(&self) -> Option<Outcome> {
        match (&self.backend, self.pace.trouble()) {
            (Backend::Waiting(outcome), _) | (_, Some(outcome)) => Some(outcome.clone()),
            _ => (self.mirror.is_none() || self.pace.is_distrusted)
                .then(|| Outcome::new(Reason::Pending, "the zone has not been read yet")),
        }
    }

    /// For a change that every report of the zone shows.
    pub fn announce_all(&self, news: &News) {
        self.slots.values().flat_map(|slot| &slot.askers).for_each(|asker| news.object(&asker.request.object));
        news.zone(&self.config.id);
    }

    pub fn wake(&mut self) {
        self.pace.woken_at.get_or_insert_with(Instant::now);
        self.post.work.notify_one();
    }

    pub fn is_settled(&self) -> bool {
        self.pace.is_resting && self.pace.woken_at.is_none()
    }

    pub fn is_stuck(&self, now: Instant) -> bool {
        !self.pace.is_calling && self.pace.woken_at.is_some_and(|woken| now > woken + Duration::from_secs(60))
    }

    /// Whether nothing of ours is left.
    pub fn is_emptied(&self) -> bool {
        let is_surveyed = self.pace.has_surveyed
            && !self.pace.is_distrusted
            && self.dirty.is_empty()
            && self.pace.in_doubt.is_empty()
            && !self.has_unplanned_names()
            && !(self.config.retiring && self.late.likely_until().is_some());
        let has_notes = self.stored_brake_note().or(self.stored_own_beat()).is_some();
        is_surveyed && self.owned == 0 && !has_notes && !self.pace.is_calling_to_write
    }

    /// Whether some name waits for the provider before it can be planned.
    fn has_unplanned_names(&self) -> bool {
        !self.unadjusted.is_empty() || self.lookups.are_pending(self.pace.last_whole_read)
    }

    pub fn distrust_mirror(&mut self) {
        if !self.capabilities.in_process {
            self.pace.must_read = true;
            self.pace.is_distrusted = true;
            self.pace.writer_since = Instant::now();
            self.wake();
        }
    }

    /// Plans `name` again, if we may have anything to do with it. The zone above may show that the apex is ours.
    pub fn review(&mut self, name: &Name) {
        if self.slots.contains_key(name) || *name == self.config.apex {
            self.dirty.insert(name.clone());
            self.wake();
        }
    }

    /// Plans `name` again, and reads it afresh before any write.
    pub fn reconsider(&mut self, name: &Name) {
        self.slots.entry(name.clone()).and_modify(|slot| slot.stale_up_to = self.pace.reads);
        self.review(name);
    }

    pub fn review_strays(&mut self) {
        self.dirty.extend(self.strays.all().cloned());
        self.wake();
    }

    pub fn review_strays_of(&mut self, holder: &Holder) {
        let names: Vec<_> = self.strays.of(holder).cloned().collect();
        names.iter().for_each(|name| self.review(name));
    }

    fn review_all(&mut self) {
        self.dirty.extend(self.slots.keys().cloned());
        if let Some(view) = self.view(None) {
            let concerned: Vec<_> = view.mirror.sets().flat_map(|set| view.concerned_by(set)).collect();
            self.dirty.extend(concerned);
        }
        self.wake();
    }

    /// Gives `request` its part in `name`. `is_new` says that it cannot have published the name before.
    pub fn place(&mut self, name: &Name, request: &Arc<DesiredRecords>, part: Part, is_new: bool) {
        let slot = self.slots.entry(name.clone()).or_default();
        if slot.place(name, request, part, is_new && self.mode != ZoneMode::Standby) {
            slot.start_over(self.pace.reads);
            self.retries.remove(name);
            self.dirty.insert(name.clone());
            self.wake();
        }
    }

    /// A person has edited the object, so the types that it has stopped asking for at `name` may go.
    pub fn witness_edit(&mut self, name: &Name, request: &DesiredRecords) {
        let askers = self.slots.get_mut(name).into_iter().flat_map(|slot| &mut slot.askers);
        for asker in askers.filter(|asker| asker.request.object == request.object) {
            asker.note_dropped_types(name, request);
        }
    }

    /// The object no longer asks for `name`.
    pub fn dismiss(&mut self, name: &Name, object: &ObjectRef, certainty: Certainty) {
        let Some(asker) = self.asker(name, object) else { return };
        let request = asker.request.clone();
        let was_asking = matches!(asker.part, Part::Asks(_));
        self.place(name, &request, asker.part.after_leaving(certainty), false);
        let askers = self.slots.get_mut(name).into_iter().flat_map(|slot| &mut slot.askers);
        for asker in askers.filter(|asker| asker.request.object == *object) {
            asker.is_withdrawn = was_asking;
        }
    }

    /// Deals with a name that `new` is not routed to here, as `old` was. Returns whether it still has a part in it.
    pub fn carry_over(
        &mut self,
        name: &Name,
        old: &DesiredRecords,
        new: &Arc<DesiredRecords>,
        certainty: Certainty,
    ) -> bool {
        let Some(asker) = self.asker(name, &new.object) else { return false };
        // A misspelling that was there before cannot be what became of a name that is dropped now.
        let may_be_hidden = new.hold_all.is_some()
            || new.newer_reading.as_ref().is_some_and(|reading| reading.claim(name).is_some())
            || new.misspelled.iter().any(|typo| old.intent(name).is_none() || !old.misspelled.contains(typo));
        let is_held = may_be_hidden && !new.deleting && new.intent(name).is_none();
        let stops_asking = old.intent(name).is_some() && (new.intent(name).is_none() || old.zones != new.zones);
        let part = match asker.part {
            Part::Asks(_) if is_held => self.part_in_unlisted(new),
            // It left this zone earlier, and an unrelated edit proves nothing about that.
            Part::Gone(_) if !new.deleting && !stops_asking => asker.part,
            part => part.after_leaving(certainty),
        };
        self.place(name, new, part, false);
        true
    }

    /// Gives `request` a part in the names whose marks say `holder`, and returns them.
    pub fn claim_strays(&mut self, holder: &Holder, request: &Arc<DesiredRecords>) -> Vec<Name> {
        let names = self.strays.of(holder);
        let names: Vec<_> = names.filter(|name| request.speaks_for_unlisted(name)).cloned().collect();
        names.iter().for_each(|name| self.place(name, request, self.part_in_unlisted(request), false));
        names
    }

    fn part_in_unlisted(&self, request: &DesiredRecords) -> Part {
        match (request.deleting, self.config.retiring) {
            (true, _) => Part::Gone(Certainty::Witnessed),
            (false, true) => Part::Asks(Placement::Retiring),
            (false, false) => Part::Asks(Placement::Target),
        }
    }

    pub fn asker(&self, name: &Name, object: &ObjectRef) -> Option<&Asker> {
        self.slots.get(name)?.askers.iter().find(|asker| asker.request.object == *object)
    }
}
