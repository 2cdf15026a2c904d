//! Gathers what is known of a name, and plans it.

use zonewright_core::ownership::{Holder, Ownership, Writer};
use zonewright_core::plan::{self, ClaimIntent, Claimant, Departure, Plan, PlanInput};
use zonewright_core::route::Placement;
use zonewright_core::{HoldCause, Mirror, Name, ObjectRef, RecordType, ZoneView};

use super::file::Survey;
use super::say::Say;
use super::succession::{AWAITS_A_SUCCESSOR, Successor};
use super::{Asker, Part, Zone};
use crate::gate::Review;
use crate::state::{State, World};

impl Zone {
    pub fn view<'a>(&'a self, parent: Option<&'a Mirror>) -> Option<ZoneView<'a>> {
        Some(ZoneView {
            config: &self.config,
            capabilities: &self.capabilities,
            mirror: self.mirror.as_ref()?,
            parent,
            company: &self.watch.company,
            predecessors: &[],
        })
    }

    fn view_for<'a>(&'a self, state: &'a State, name: &Name, predecessors: &'a [Writer]) -> Option<ZoneView<'a>> {
        let above = name.ancestors().skip(1).take_while(|_| *name == self.config.apex);
        let parent = above.flat_map(|apex| state.router.at(apex)).find_map(|config| state.zones.get(&config.id));
        Some(ZoneView { predecessors, ..self.view(parent.and_then(|parent| parent.mirror.as_ref()))? })
    }

    pub(super) fn askers(&self, name: &Name) -> &[Asker] {
        self.slots.get(name).map_or(&[], |slot| &slot.askers)
    }

    pub fn tenure(&self, state: &State, name: &Name) -> Option<Ownership> {
        self.tenure_after(state, name, &[])
    }

    fn tenure_after(&self, state: &State, name: &Name, predecessors: &[Writer]) -> Option<Ownership> {
        let objects: Vec<_> = self.askers(name).iter().map(|asker| &asker.request.object).collect();
        Some(Ownership::of(self.view_for(state, name, predecessors)?, name, &objects))
    }

    /// Plans `name` and files the result. Returns its plan if that should be sent.
    pub(super) fn survey(&mut self, world: &mut World<'_>, name: &Name) -> Option<Plan> {
        if !self.config.covers(name) {
            self.forget(world, name);
            return None;
        }
        let predecessors = self.predecessors(world.state, name);
        let mut tenure = self.tenure_after(world.state, name, &predecessors)?;
        let has_lost_its_mark = self.recall(world, name, &mut tenure);
        if self.askers(name).is_empty() && !tenure.is_ours() {
            self.forget(world, name);
            return None;
        }
        let needs_whole_read = has_lost_its_mark || self.may_be_taken_over(world.state, name, &tenure);
        if !self.has_looked_at(name) || !self.is_confirmed(name, needs_whole_read) {
            self.queue.remove(name);
            return None;
        }
        self.find_holders(world.state, name, &tenure);
        self.time_holds(world, name, &tenure);
        self.note_sharing(name, Some(&tenure), world.now);
        let says: Vec<_> = self.askers(name).iter().map(|asker| self.say(world, name, &tenure, asker)).collect();
        if says.iter().any(|say| matches!(say, Say::AwaitsAdjustment)) {
            self.unadjusted.insert(name.clone());
            self.queue.remove(name);
            return None;
        }

        // The brake is changed while the plan's inputs are borrowed from the zone.
        let may_be_braked = self.slots.get(name).is_some_and(|slot| !slot.was_in_step)
            && (self.is_brake_on() || self.inherits_the_brake(world.state));
        let mut brake = std::mem::take(&mut self.brake);
        let (claimants, departures) = self.parties(world.state, name, &tenure, &says);
        let holder_unknown = self.holder_unknown(world.state, name, &tenure, claimants.is_empty());
        let landed_late = &self.late.landed(name, &tenure);
        let case = PlanInput {
            departures: &departures,
            landed_late,
            holder_unknown,
            may_be_braked,
            may_note_holds: self.holds_refused_until.is_none_or(|until| until <= world.now),
            ..PlanInput::new(name, &tenure, &claimants)
        };
        let is_unreadable = |claimant: &Claimant<'_>| matches!(&claimant.stance, ClaimIntent::Hold(hold) if hold.cause == HoldCause::Unreadable);
        let is_undecided = holder_unknown.is_some() || claimants.iter().any(is_unreadable);
        brake.set_undecided(name, is_undecided && tenure.our_records().next().is_some(), world.now);
        let plans = self.view_for(world.state, name, &predecessors).map(|view| {
            let plan = plan::plan(view, &case);
            let for_now = match brake.review(name, &plan, world.now, self.quiet_time()) {
                Review::Go => None,
                Review::Withhold(removal) => Some(plan::plan(view, &PlanInput { withheld: &removal.sets, ..case })),
            };
            (plan, for_now)
        });
        self.brake = brake;
        let (plan, for_now) = plans?;
        self.file(world, name, Survey { plan, for_now, tenure, says })
    }

    /// The askers that take part in the plan, and those that do not.
    fn parties<'a>(
        &'a self,
        state: &'a State,
        name: &Name,
        tenure: &Ownership,
        says: &[Say],
    ) -> (Vec<Claimant<'a>>, Vec<Departure<'a>>) {
        let mut claimants = Vec::new();
        let mut departures = Vec::new();
        for (asker, say) in self.askers(name).iter().zip(says) {
            let request = &*asker.request;
            match say {
                Say::Claims { stance, may_adopt, .. } => claimants.push(Claimant {
                    request,
                    stance: stance.clone(),
                    last: asker.last.clone(),
                    may_adopt: *may_adopt,
                    health: state.health.get(&request.object).and_then(|names| names.get(name)),
                    dropped: asker.dropped(),
                    held_since: asker.held_since(),
                }),
                Say::Abstains(_, certainty) => departures.push(Departure {
                    request,
                    last: asker.last.clone(),
                    certainty: *certainty,
                    had_a_part: asker.had_a_part(tenure),
                    is_deleted: (self.config.retiring && !asker.has_dropped(name))
                        || request.deleting
                        || asker.is_withdrawn,
                }),
                Say::AwaitsAdjustment => {}
            }
        }
        (claimants, departures)
    }

    /// Counts as ours the sets whose mark has gone from under us. Returns whether there are any.
    fn recall(&mut self, world: &World<'_>, name: &Name, tenure: &mut Ownership) -> bool {
        if let Some(mirror) = &self.mirror {
            self.late.notice(name, mirror);
        }
        let were_ours = self.slots.get(name).map(|slot| slot.were_ours.clone()).unwrap_or_default();
        // Deleting its TXT record is how people take a name away from ExternalDNS.
        let is_trusted = self.config.rules.native().is_some();
        let keys = self.late.recall(name, tenure, &were_ours, is_trusted, world.now);
        let has_any = !keys.is_empty();
        tenure.recall(keys);
        has_any
    }

    /// Whether another of our zones may have replaced our mark since the mirror was read.
    fn may_be_taken_over(&self, state: &State, name: &Name, tenure: &Ownership) -> bool {
        let mut leavers = self.askers(name).iter().filter(|asker| asker.part != Part::Asks(Placement::Target));
        let is_done =
            |asker: &Asker| matches!(self.successor(state, name, &asker.request.object), Some(Successor::Done));
        tenure.is_ours() && leavers.any(is_done)
    }

    /// Brings in the objects that our marks name and that speak for names that they do not list.
    fn find_holders(&mut self, state: &mut State, name: &Name, tenure: &Ownership) {
        let mut stray_of = None;
        for holder in tenure.holders() {
            if self.askers(name).iter().any(|asker| holder.is(&asker.request.object)) {
                continue;
            }
            let object = state.unlisting.get(holder).and_then(|object| state.objects.get_mut(object));
            match object.filter(|object| object.request.speaks_for_unlisted(name)) {
                Some(object) => {
                    let part = self.part_in_unlisted(&object.request);
                    self.slots.entry(name.clone()).or_default().place(name, &object.request, part, false);
                    object.places.push((self.config.id.clone(), name.clone()));
                    state.news.object(&object.request.object);
                }
                None => stray_of = Some(holder),
            }
        }
        self.slots.entry(name.clone()).or_default();
        self.strays.set(name, stray_of);
    }

    /// Why we cannot tell whether our records at `name` are still wanted.
    fn holder_unknown<'a>(
        &self,
        state: &'a State,
        name: &Name,
        tenure: &Ownership,
        is_unasked: bool,
    ) -> Option<&'a str> {
        if self.config.retiring && self.siblings(state).all(|zone| zone.config.retiring) {
            return None;
        }
        // Whichever of its objects the stored values were for, the successor replaces them without a gap.
        if self.awaits_a_successor(state, name, tenure) {
            return Some(AWAITS_A_SUCCESSOR);
        }
        let stray_of = self.strays.holder_of(name);
        let is_anonymous = tenure.holders().next().is_none() && self.askers(name).is_empty();
        let may_be_of = |kind| is_anonymous || stray_of.is_some_and(|holder| holder.is_of_kind(kind));
        if let Some(why) = state.kinds.iter().find_map(|(kind, why)| why.as_deref().filter(|_| may_be_of(kind))) {
            return Some(why);
        }
        if !is_unasked || tenure.our_records().next().is_some() {
            return None;
        }
        // An ownership record without its record may be about the apex of the zone below, or have been written with
        // another prefix: then its object still exists.
        let below = state.router.at(name.as_str()).filter_map(|config| state.zones.get(&config.id));
        let serves_apex_below = self.config.rules.external_dns().is_some()
            && below.into_iter().any(|zone| zone.tenure_may_rest_on_parent(name));
        let exists = |holder: &Holder| {
            let Some((namespace, object)) = holder.path() else { return false };
            let mut kinds = state.kinds.keys().filter(|kind| holder.is_of_kind(kind));
            kinds.any(|kind| state.objects.contains_key(&ObjectRef::new(kind, namespace, object)))
        };
        (serves_apex_below || stray_of.is_some_and(exists)).then_some("its ownership record may be for another name")
    }

    fn tenure_may_rest_on_parent(&self, apex: &Name) -> bool {
        self.mirror.as_ref().is_none_or(|mirror| {
            let manages = |rtype| self.config.rules.external_dns().is_some_and(|rules| rules.manages(rtype));
            mirror.at(apex.as_str()).iter().any(|set| set.rtype != RecordType::Ns && manages(set.rtype))
        })
    }
}

/// Zones above, and those of the same domain, may be keeping `name` until this one has it.
pub(super) fn review_above(state: &mut State, name: &Name) {
    for config in name.ancestors().flat_map(|apex| state.router.at(apex)) {
        if let Some(zone) = state.zones.get_mut(&config.id) {
            // We may have taken its mark since it last read the zone.
            zone.lookups.unconfirm(name);
            zone.review(name);
        }
    }
}
