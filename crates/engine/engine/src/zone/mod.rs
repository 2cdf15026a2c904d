//! The state of one zone, in parts that know nothing of each other's fields, or of [`Zone`].
//!
//! `planning` and `sync` work on a zone from above.

pub(crate) mod allowances;
pub(crate) mod brake_note;
pub(crate) mod checks;
pub(crate) mod claimant;
pub(crate) mod claims;
pub(crate) mod lanes;
pub(crate) mod late_writes;
pub(crate) mod lookups;
pub(crate) mod mirror;
mod orphans;
pub(crate) mod peers;
pub(crate) mod profile;
pub(crate) mod queue;
pub(crate) mod quota;
pub(crate) mod refused_types;
pub(crate) mod remembered;
mod repeats;
pub(crate) mod scheduler;

use std::sync::Arc;

use brake_note::BrakeNote;
use checks::Checks;
use claimant::ClaimState;
use claims::Claims;
use late_writes::LateWrites;
use lookups::Lookups;
use mirror::ZoneMirror;
use peers::PeerTracker;
use profile::Profile;
use queue::WriteQueue;
use remembered::Remembered;
use scheduler::Scheduler;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use zonewright_core::{
    DesiredRecords, Name, ObjectRef, Outcome, Reason, RecordType, ZoneId, ZoneView,
};
use zonewright_core::{Rdata, WantedSet, is_global};

use self::allowances::Allowances;
use self::claimant::Claimant;
use crate::gate::DeletionBrake;
use crate::subscription::Notifier;
use crate::{Backend, Verify, ZoneMode, ZoneSetup};

/// How a zone's tasks find the zone, and are woken. A zone that is added again gets a new handle.
pub(crate) struct ZoneHandle {
    pub id: ZoneId,
    pub work: Notify,
    pub queries: Notify,
    pub removed: CancellationToken,
}

/// What work on a zone means outside that zone. `State` applies each when the work is done.
pub(crate) enum Effect {
    /// Zones above, and others of the same domain, may be keeping the name until this zone has it.
    ReplanAbove(Name),
    /// The mirror has other sets at these names.
    Changed(Vec<Name>),
    /// An NS or DNAME set is among them.
    CutChanged,
    /// A mark has shown that the object has a part in a name that the object does not list.
    Placed(ObjectRef, Name),
}

pub(crate) struct Zone {
    pub handle: Arc<ZoneHandle>,
    pub profile: Profile,
    pub mirror: ZoneMirror,
    pub lookups: Lookups,
    pub claims: Claims,
    pub allowances: Allowances,
    /// The name server inside the zone that was last seen to have a global address.
    pub global_server: Option<Name>,
    pub queue: WriteQueue,
    pub late_writes: LateWrites,
    pub brake: DeletionBrake,
    pub brake_note: BrakeNote,
    pub peers: PeerTracker,
    pub scheduler: Scheduler,
    pub remembered: Remembered,
    pub checks: Checks,
    /// How often we have undone somebody's edit.
    pub reverted_edits: u64,
    pub effects: Vec<Effect>,
}

impl Zone {
    pub fn new(setup: &ZoneSetup) -> Self {
        let now = Instant::now();
        Self {
            handle: Arc::new(ZoneHandle {
                id: setup.config.id.clone(),
                work: Notify::new(),
                queries: Notify::new(),
                removed: CancellationToken::new(),
            }),
            profile: Profile::new(setup),
            mirror: ZoneMirror::new(now),
            lookups: Lookups::default(),
            claims: Claims::default(),
            allowances: Allowances::default(),
            global_server: None,
            queue: WriteQueue::default(),
            late_writes: LateWrites::new(now),
            brake: DeletionBrake::default(),
            brake_note: BrakeNote::default(),
            peers: PeerTracker::default(),
            scheduler: Scheduler::new(now),
            remembered: Remembered::default(),
            checks: Checks::new(Verify::Off),
            reverted_edits: 0,
            effects: Vec::new(),
        }
    }

    /// Returns whether names may now be routed differently.
    pub fn configure(&mut self, mut setup: ZoneSetup, notifier: &Notifier) -> bool {
        let was_private = self.profile.is_private;
        self.take_mode(&mut setup, notifier);
        if *self.checks.verify() != setup.verify {
            self.check_afresh(setup.verify);
            self.notify_all(notifier);
        }
        if self.profile.approved != setup.approved {
            self.profile.approved = setup.approved;
            self.profile.is_approval_new = self.claims.is_planned_once();
            self.brake.reconsider(Instant::now());
            self.wake();
        }
        if self.profile.publicity != setup.publicity {
            self.profile.publicity = setup.publicity;
            self.replan_discovered();
        }
        let is_reconfigured = *self.profile.config != setup.config;
        let is_moved = self.profile.backend != setup.backend;
        if !is_reconfigured && !is_moved && self.profile.observe_only == setup.observe_only {
            return false;
        }
        if is_moved && let Backend::Ready { account, zone } = &setup.backend {
            self.profile.capabilities = account.capabilities().clone();
            self.profile.is_private = zone.private;
            self.mirror.forget_provider();
            self.scheduler.forget_provider();
            self.queue.forget_provider();
            self.claims.forget_provider();
        }
        self.brake.reconsider(Instant::now());
        if setup.config.retaining {
            self.brake.revoke();
        }
        if is_moved || is_reconfigured {
            self.lookups = Lookups::default();
            self.claims.forget_adjustments();
        }
        self.profile.config = Arc::new(setup.config);
        self.profile.backend = setup.backend;
        self.profile.observe_only = setup.observe_only;
        self.replan_all();
        self.notify_all(notifier);
        is_reconfigured || was_private != self.profile.is_private
    }

    /// Takes on the setup's mode, and strikes from the setup what that mode rules out.
    fn take_mode(&mut self, setup: &mut ZoneSetup, notifier: &Notifier) {
        if setup.mode == ZoneMode::Standby {
            setup.backend = Backend::Waiting(Outcome::new(
                Reason::Pending,
                "this replica does not serve the zone",
            ));
            setup.verify = Verify::Off;
        }
        if self.profile.mode == setup.mode {
            return;
        }
        self.profile.mode = setup.mode;
        match setup.mode {
            ZoneMode::Standby => self.keep_only_claimants(setup),
            ZoneMode::Write => self.distrust_mirror(),
            ZoneMode::ReadOnly => {}
        }
        self.notify_all(notifier);
    }

    fn keep_only_claimants(&mut self, setup: &ZoneSetup) {
        let old = std::mem::replace(self, Self::new(setup));
        self.handle = old.handle;
        self.profile.config = old.profile.config;
        self.scheduler.inherit_call(&old.scheduler);
        for (name, claimant) in old.claims.all_claimants() {
            self.place(name, &claimant.desired, claimant.state, false);
        }
    }

    fn check_afresh(&mut self, verify: Verify) {
        self.checks = Checks::new(verify);
        for (name, state) in self.claims.iter_mut() {
            self.checks.reset(name, &mut state.check);
            if state.is_programmed() {
                self.checks.request(name, &mut state.check);
            }
        }
        self.handle.queries.notify_one();
    }

    pub fn view(&self) -> Option<ZoneView<'_>> {
        Some(self.profile.view(self.mirror.records()?, self.peers.seen()))
    }

    /// Whether the mirror shows what is at `name`.
    pub fn has_read(&self, name: &Name) -> bool {
        self.mirror.records().is_some()
            && (self.profile.capabilities.lists_zone || self.lookups.is_known(name))
    }

    /// Whether this zone sends the world elsewhere for `name`.
    pub fn delegates(&self, name: &Name) -> bool {
        self.view().is_some_and(|view| {
            view.cut_above(name).is_some()
                || (*name != view.config.apex && view.mirror.has(name.as_str(), RecordType::Ns))
        })
    }

    /// Why the zone cannot do its work.
    pub fn error(&self) -> Option<Outcome> {
        match (&self.profile.backend, self.scheduler.failure()) {
            (Backend::Waiting(outcome), _) | (_, Some(outcome)) => Some(outcome.clone()),
            _ => (self.mirror.records().is_none() || self.mirror.is_distrusted())
                .then(|| Outcome::new(Reason::Pending, "the zone has not been read yet")),
        }
    }

    /// The provider's servers have the oldest change, or will never be known to.
    pub fn note_synced(&mut self) {
        let names = self.queue.pop_synced();
        for name in &names {
            if let Some(state) = self.claims.get_mut(name) {
                state.unsynced = state.unsynced.saturating_sub(1);
            }
        }
        self.claims.mark_dirty(names);
    }

    /// Whether nothing of ours is left.
    pub fn is_emptied(&self) -> bool {
        let is_known = self.claims.is_planned_once()
            && !self.mirror.is_distrusted()
            && self.mirror.in_doubt().is_empty()
            && self.is_planned()
            && self.lookups.unknown.refusals().is_empty()
            && self.late_read_at().is_none();
        let has_notes = self.brake_note.stored(&self.mirror).is_some()
            || peers::own_heartbeat(&self.profile, &self.mirror).is_some();
        is_known && self.claims.owned_names() == 0 && !has_notes && !self.scheduler.is_writing()
    }

    /// Stored record sets that are not ours. See `ZoneReport::foreign_sets`.
    pub fn foreign_sets(&self) -> usize {
        use RecordType::{Dnskey, Ns, Nsec, Rrsig, Soa};
        let at_apex = self.mirror.at(&self.profile.config.apex).iter();
        let zones_own = at_apex
            .filter(|set| matches!(set.rtype, Soa | Ns | Dnskey | Rrsig | Nsec))
            .count();
        let marks = if self.view().is_some_and(|view| view.has_inline_owners()) {
            0
        } else {
            self.claims.owned_names()
        };
        self.mirror
            .set_count()
            .saturating_sub(zones_own + self.claims.owned_sets() + marks)
    }

    /// Whether the zone lives in this process, and has been built from the objects since the start.
    pub fn is_rebuilt(&self) -> bool {
        self.profile.is_copied_per_replica() && self.claims.is_planned_once()
    }

    /// Whether every name's plan is up to date.
    pub fn is_planned(&self) -> bool {
        !self.claims.has_dirty() && !self.awaits_provider()
    }

    /// Whether some name waits for the provider before it can be planned.
    pub fn awaits_provider(&self) -> bool {
        self.queue.adjustments.has_work() || self.lookups.are_pending(&self.mirror)
    }

    /// A zone that is being deleted is read once more, when unanswered writes have had time to
    /// land.
    pub fn late_read_at(&self) -> Option<Instant> {
        self.late_writes
            .likely_until()
            .filter(|_| self.profile.config.retiring)
    }

    /// For a change that every report of the zone shows.
    pub fn notify_all(&self, notifier: &Notifier) {
        for (_, claimant) in self.claims.all_claimants() {
            notifier.object(claimant.object());
        }
        notifier.zone(&self.handle.id);
    }

    pub fn wake(&mut self) {
        self.scheduler.wake(Instant::now());
        self.handle.work.notify_one();
    }

    /// Another replica may have written since the last read.
    pub fn distrust_mirror(&mut self) {
        if self.profile.has_other_writers() {
            self.mirror.distrust();
            self.late_writes.become_writer(Instant::now());
            self.wake();
        }
    }

    /// Plans `name` again, if we may have a part in it. The zone above may show that the apex is
    /// ours.
    pub fn replan(&mut self, name: &Name) {
        if self.claims.get(name).is_some() || *name == self.profile.config.apex {
            self.claims.mark_dirty([name.clone()]);
            self.wake();
        }
    }

    /// Plans the names again that depend on whether the zone is public.
    pub fn replan_discovered(&mut self) {
        let is_guarded = |(name, claimant): &(&Name, &Claimant)| {
            claimant
                .asked(name)
                .iter()
                .any(|set| set.discovered && has_a_private_address(set))
        };
        let names: Vec<_> = self
            .claims
            .all_claimants()
            .filter(is_guarded)
            .map(|(name, _)| name.clone())
            .collect();
        if !names.is_empty() {
            self.claims.mark_dirty(names);
            self.wake();
        }
    }

    pub fn replan_all(&mut self) {
        self.claims.mark_all_dirty();
        if let Some(mirror) = self.mirror.records() {
            let view = self.profile.view(mirror, self.peers.seen());
            self.claims
                .mark_dirty(mirror.sets().flat_map(|set| view.concerned_by(set)));
        }
        self.wake();
    }

    /// Has `name` read afresh before any write.
    pub fn expire(&mut self, name: &Name) {
        if let Some(state) = self.claims.get_mut(name) {
            self.mirror.expire(&mut state.freshness);
        }
    }

    /// Makes the object a claimant of `name`. If `is_new`, it cannot have published the name
    /// before.
    pub fn place(
        &mut self,
        name: &Name,
        desired: &Arc<DesiredRecords>,
        state: ClaimState,
        is_new: bool,
    ) {
        let name_state = self.claims.track(name);
        let may_change_plan =
            name_state.place(name, desired, state, is_new && !self.profile.is_idle());
        if may_change_plan {
            name_state.start_over(&self.mirror);
            self.queue.forget_failures(name);
            self.replan(name);
        }
    }

    /// Has a zone that cannot be listed read `name`. Returns whether that is done.
    pub fn look_at(&mut self, name: &Name) -> bool {
        if self.profile.capabilities.lists_zone || !self.profile.config.covers(name) {
            return true;
        }
        self.lookups.pin(name);
        let is_known = self.lookups.require(name, Instant::now());
        if !is_known {
            self.wake();
        }
        is_known && !self.claims.is_dirty(name)
    }
}

pub(crate) fn has_a_private_address(set: &WantedSet) -> bool {
    set.values
        .iter()
        .filter_map(Rdata::address)
        .any(|address| !is_global(address))
}
