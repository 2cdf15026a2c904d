//! Plans names, and files the result: outcomes for the askers, and the name under due, braked or done.

use std::sync::Arc;

use zonewright_core::ownership::{Holder, Tenure};
use zonewright_core::plan::{self, Case, Claimant, Fate, Plan, Stance};
use zonewright_core::route::Role;
use zonewright_core::{
    Certainty, Hold, HoldCause, Mirror, Name, ObjectRef, Outcome, Reason, RecordType, Request, Standing, Verdict,
    ZoneView,
};

use super::{Asker, Part, Slot, Zone};
use crate::state::{State, World};

/// What one asker does in the plan of a name.
enum Say {
    /// It takes part, though some of its claim may be refused.
    Claims {
        stance: Stance,
        may_adopt: bool,
        refusal: Option<Outcome>,
    },
    /// It takes no part. If that removes the name, this is how sure we are.
    Abstains(Outcome, Certainty),
    AwaitsAdjustment,
}

/// A name, planned.
pub(super) struct Survey {
    pub plan: Plan,
    tenure: Tenure,
    says: Vec<Say>,
}

impl Zone {
    pub fn view<'a>(&'a self, parent: Option<&'a Mirror>) -> Option<ZoneView<'a>> {
        Some(ZoneView { config: &self.config, capabilities: &self.capabilities, mirror: self.mirror.as_ref()?, parent })
    }

    fn view_for<'a>(&'a self, state: &'a State, name: &Name) -> Option<ZoneView<'a>> {
        let above = name.ancestors().skip(1).take_while(|_| *name == self.config.apex);
        let parent = above.flat_map(|apex| state.router.at(apex)).find_map(|config| state.zones.get(&config.id));
        self.view(parent.and_then(|parent| parent.mirror.as_ref()))
    }

    fn askers(&self, name: &Name) -> &[Asker] {
        self.slots.get(name).map_or(&[], |slot| &slot.askers)
    }

    pub fn tenure(&self, state: &State, name: &Name) -> Option<Tenure> {
        let objects: Vec<_> = self.askers(name).iter().map(|asker| &asker.request.object).collect();
        Some(Tenure::of(self.view_for(state, name)?, name, &objects))
    }

    /// Plans `name` and files the result. Returns its plan if that should be sent.
    pub(super) fn survey(&mut self, world: &mut World<'_>, name: &Name) -> Option<Plan> {
        if !self.config.covers(name) {
            self.forget(world, name);
            return None;
        }
        let tenure = self.tenure(world.state, name)?;
        if self.askers(name).is_empty() && !tenure.is_ours() {
            self.forget(world, name);
            return None;
        }
        self.find_holders(world.state, name, &tenure);
        self.time_holds(world, name);
        let says: Vec<_> = self.askers(name).iter().map(|asker| self.say(world, name, &tenure, asker)).collect();
        if says.iter().any(|say| matches!(say, Say::AwaitsAdjustment)) {
            self.unadjusted.insert(name.clone());
            self.queue.remove(name);
            return None;
        }
        let claimants: Vec<_> = (self.askers(name).iter().zip(&says))
            .filter_map(|(asker, say)| {
                let Say::Claims { stance, may_adopt, .. } = say else { return None };
                let (request, last) = (&*asker.request, asker.last.clone());
                Some(Claimant { request, stance: stance.clone(), last, may_adopt: *may_adopt })
            })
            .collect();
        let holder_unknown = self.holder_unknown(world.state, name, &tenure, claimants.is_empty());
        let case = Case { name, tenure: &tenure, claimants: &claimants, holder_unknown };
        let plan = plan::plan(self.view_for(world.state, name)?, &case);
        self.file(world, name, Survey { plan, tenure, says })
    }

    /// Brings in the objects that our marks name and that speak for names that they do not list.
    fn find_holders(&mut self, state: &mut State, name: &Name, tenure: &Tenure) {
        let mut stray_of = None;
        for holder in tenure.holders() {
            if self.askers(name).iter().any(|asker| holder.is(&asker.request.object)) {
                continue;
            }
            let object = state.unlisting.get(holder).and_then(|object| state.objects.get_mut(object));
            match object.filter(|object| object.request.leaving || object.request.verdict(name).is_none()) {
                Some(object) => {
                    let part = self.part_in_unlisted(&object.request);
                    self.slots.entry(name.clone()).or_default().place(name, &object.request, part, false);
                    object.places.push((self.config.id.clone(), name.clone()));
                    state.news.object(&object.request.object);
                }
                None => stray_of = Some(holder),
            }
        }
        self.set_stray(name, stray_of);
    }

    fn set_stray(&mut self, name: &Name, holder: Option<&Holder>) {
        let slot = self.slots.entry(name.clone()).or_default();
        if let Some(old) = std::mem::replace(&mut slot.stray_of, holder.cloned().map(Box::new))
            && let Some(names) = self.strays.get_mut(&old)
            && names.remove(name)
            && names.is_empty()
        {
            self.strays.remove(&old);
        }
        if let Some(holder) = holder {
            self.strays.entry(holder.clone()).or_default().insert(name.clone());
        }
    }

    fn time_holds(&mut self, world: &World<'_>, name: &Name) {
        for asker in self.slots.get_mut(name).into_iter().flat_map(|slot| &mut slot.askers) {
            let cause = hold_of(&asker.request, name).map(|hold| hold.cause);
            if cause != Some(HoldCause::NoAddress) {
                asker.held_since = None;
            } else if asker.held_since.is_none() {
                asker.held_since = Some(world.now);
                self.timers.insert((world.now + world.state.settings.hold_limit, name.clone()));
            }
        }
    }

    fn say(&self, world: &World<'_>, name: &Name, tenure: &Tenure, asker: &Asker) -> Say {
        let request = &asker.request;
        let abstains = |certainty| Say::Abstains(Reason::Pending.into(), certainty);
        match asker.part {
            Part::Gone(certainty) => return abstains(certainty),
            Part::Asks(Role::Retiring) => return abstains(Certainty::Inferred),
            Part::Asks(Role::Former) if !is_kept_for(tenure, &request.object) => return abstains(Certainty::Inferred),
            Part::Asks(Role::Former) if self.has_moved(world.state, name, request) => {
                return abstains(Certainty::Witnessed);
            }
            Part::Asks(_) => {}
        }
        let Some(Verdict::Publish(claim)) = request.verdict(name) else {
            let Some(hold) = hold_of(request, name) else { return abstains(Certainty::Inferred) };
            let has_run_out =
                asker.held_since.is_some_and(|since| since + world.state.settings.hold_limit <= world.now);
            return if has_run_out || !self.config.admits(&request.object.namespace, name) {
                let reason = if hold.cause == HoldCause::Invalid { Reason::Invalid } else { Reason::Pending };
                Say::Abstains(Outcome::new(reason, hold.message), Certainty::Inferred)
            } else {
                Say::Claims { stance: Stance::Hold(hold), may_adopt: false, refusal: None }
            };
        };
        let permit = self.config.permit(request, name, claim);
        let stance = match (permit.claim, asker.adjusted.as_deref()) {
            (None, _) => {
                return Say::Abstains(permit.refusal.unwrap_or(Reason::NotAllowed.into()), Certainty::Inferred);
            }
            (Some(claim), _) if !self.capabilities.adjusts => Stance::Publish(claim),
            (_, None) => return Say::AwaitsAdjustment,
            (_, Some(Ok(claim))) => Stance::Publish(claim.clone()),
            (_, Some(Err(why))) => Stance::Faulty(Outcome::new(Reason::Unsupported, why.as_str())),
        };
        Say::Claims { stance, may_adopt: permit.may_adopt, refusal: permit.refusal }
    }

    /// Whether this zone sends the world elsewhere for `name`.
    fn delegates(&self, name: &Name) -> bool {
        self.view(None).is_some_and(|view| {
            view.cut_above(name).is_some()
                || (*name != self.config.apex && view.mirror.has(name.as_str(), RecordType::Ns))
        })
    }

    /// Whether a closer zone has the name, and is delegated or about to be.
    fn has_moved(&self, state: &State, name: &Name, request: &Request) -> bool {
        let asks_for_delegation = |asker: &Asker| matches!(asker.request.verdict(name), Some(Verdict::Publish(claim)) if claim.iter().any(|set| set.rtype == RecordType::Ns));
        let route = state.router.route(request, name);
        let homes = route.zones.iter().filter(|(config, role)| *role == Role::Home && config.view == self.config.view);
        let mut askers = homes.filter_map(|(config, _)| state.zones.get(&config.id)?.asker(name, &request.object));
        askers.any(|asker| asker.outcome.reason == Reason::Programmed)
            && (self.delegates(name) || self.askers(name).iter().any(asks_for_delegation))
    }

    /// Why we cannot tell whether our records at `name` are still wanted.
    fn holder_unknown<'a>(&self, state: &'a State, name: &Name, tenure: &Tenure, is_unasked: bool) -> Option<&'a str> {
        if self.config.retiring {
            return None;
        }
        let stray_of = self.slots.get(name)?.stray_of.as_deref();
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

    fn file(&mut self, world: &mut World<'_>, name: &Name, survey: Survey) -> Option<Plan> {
        let Survey { mut plan, tenure, says } = survey;
        let is_delegated = self.delegates(name);
        let is_inferred = plan.removes_name && !is_witnessed(self.askers(name), &says, &tenure);
        self.count(world, name, tenure.is_ours(), tenure.our_records().count());
        let slot = self.slots.get_mut(name)?;
        let is_braked = is_inferred && !slot.is_cleared;
        // After a write that may have landed, an empty plan proves nothing until the name is read again.
        let is_in_doubt = self.pace.in_doubt.contains(name) || self.pace.is_distrusted;
        let is_in_step = plan.group.is_empty() && !is_in_doubt;
        if is_in_step {
            (slot.writes, slot.retry) = (0, None);
        }
        let unwritten = unwritten(slot, &plan, self.observe_only || world.state.settings.dry_run, is_braked);
        let mut fates = std::mem::take(&mut plan.fates).into_iter();
        let mut has_news = false;
        for (asker, say) in slot.askers.iter_mut().zip(says) {
            asker.is_answering = matches!(say, Say::Claims { .. }) && !is_delegated;
            let outcome = match (say, asker.part) {
                (Say::Claims { refusal, .. }, _) => {
                    let (fate, last) = fates.next()?;
                    let fate = if is_in_doubt && fate == Fate::Done { Fate::Due { present: false } } else { fate };
                    asker.last = last;
                    asker.reached |=
                        fate == Fate::Done || matches!(&fate, Fate::Otherwise(held) if held.reason == Reason::Stale);
                    refusal.unwrap_or_else(|| outcome_of(fate, &asker.outcome, &unwritten, slot.unsynced > 0))
                }
                (Say::Abstains(outcome, _), Part::Asks(_)) => outcome,
                _ => unwritten.clone(),
            };
            asker.reached |= tenure.holders().any(|holder| holder.is(&asker.request.object));
            if asker.outcome != outcome {
                log_outcome(name, &asker.request, &outcome);
                asker.outcome = outcome;
                world.state.news.object(&asker.request.object);
                has_news = true;
            }
        }
        if is_in_step {
            let gone = slot.askers.iter().filter(|asker| matches!(asker.part, Part::Gone(_)));
            gone.for_each(|asker| world.state.news.object(&asker.request.object));
            slot.askers.retain(|asker| !matches!(asker.part, Part::Gone(_)));
            self.checks.request(name, slot, &self.post);
        }
        let (is_waiting, is_spent) =
            (slot.retry.as_ref().is_some_and(|retry| retry.at > world.now), slot.askers.is_empty() && !slot.is_owned);
        self.brake.note(name, is_braked, world.now, self.pace.has_surveyed);
        if has_news {
            review_above(world.state, name);
        }
        if is_spent && is_in_step {
            self.forget(world, name);
        }
        if plan.group.is_empty() || is_braked || is_waiting {
            self.queue.remove(name);
            return None;
        }
        if self.queue.insert(name) && world.state.settings.dry_run {
            plan.group
                .in_order()
                .for_each(|change| tracing::info!(zone = %self.config.apex, "dry run: would {change}"));
        }
        Some(plan)
    }

    fn count(&mut self, world: &World<'_>, name: &Name, is_owned: bool, sets: usize) {
        let Some(slot) = self.slots.get_mut(name) else { return };
        let sets = u16::try_from(sets).unwrap_or(u16::MAX);
        if (slot.is_owned, slot.owned_sets) != (is_owned, sets) {
            self.owned = self.owned + usize::from(is_owned) - usize::from(slot.is_owned);
            self.owned_sets = self.owned_sets + usize::from(sets) - usize::from(slot.owned_sets);
            (slot.is_owned, slot.owned_sets) = (is_owned, sets);
            world.state.news.zone(&self.config.id);
        }
    }

    fn forget(&mut self, world: &World<'_>, name: &Name) {
        if self.slots.contains_key(name) {
            self.count(world, name, false, 0);
            self.set_stray(name, None);
            self.brake.note(name, false, world.now, true);
            self.queue.remove(name);
            self.slots.remove(name);
        }
    }
}

/// Zones above may be keeping `name` until this one has it.
pub(super) fn review_above(state: &mut State, name: &Name) {
    for config in name.ancestors().flat_map(|apex| state.router.at(apex)) {
        if let Some(zone) = state.zones.get_mut(&config.id) {
            zone.review(name);
        }
    }
}

fn hold_of(request: &Request, name: &Name) -> Option<Hold> {
    match request.verdict(name) {
        Some(Verdict::Hold(hold)) => Some(hold.clone()),
        Some(Verdict::Publish(_)) => None,
        None => request.hold_on_unlisted(),
    }
}

/// Whether a former zone has records at the name for this object or its neighbours.
fn is_kept_for(tenure: &Tenure, object: &ObjectRef) -> bool {
    let is_neighbour =
        tenure.holders().next().is_none() || tenure.holders().any(|holder| holder.is_in(&object.namespace));
    tenure.holders().any(|holder| holder.is(object))
        || (is_neighbour && tenure.our_records().any(|set| !set.rtype.is_delegation()))
}

/// Whether we saw the name's objects stop asking. One that never had a part in it proves nothing by leaving.
fn is_witnessed(askers: &[Asker], says: &[Say], tenure: &Tenure) -> bool {
    let had_a_part = |asker: &Asker| {
        asker.reached
            || tenure.holders().next().is_none()
            || tenure.holders().any(|holder| holder.is(&asker.request.object))
    };
    let departures = askers.iter().zip(says).filter(|(asker, _)| had_a_part(asker)).filter_map(|(_, say)| match say {
        Say::Abstains(_, certainty) => Some(*certainty),
        _ => None,
    });
    departures.min() == Some(Certainty::Witnessed)
}

/// What an asker reads while the name's changes have not been made.
fn unwritten(slot: &Slot, plan: &Plan, only_observes: bool, is_braked: bool) -> Outcome {
    match (&slot.retry, plan.group.records.iter().chain(plan.group.in_order()).next()) {
        (Some(retry), _) => retry.outcome.clone(),
        _ if is_braked => Outcome::new(Reason::Pending, "its removal waits at the deletion brake"),
        (_, Some(change)) if only_observes => {
            let message = format!(
                "the zone is only observed; otherwise we would {}",
                zonewright_core::excerpt(&change.to_string())
            );
            Outcome::new(Reason::Pending, message)
        }
        _ => Reason::Pending.into(),
    }
}

fn outcome_of(fate: Fate, earlier: &Outcome, unwritten: &Outcome, is_unsynced: bool) -> Outcome {
    let was_programmed = earlier.reason == Reason::Programmed;
    match fate {
        Fate::Done if is_unsynced && !was_programmed => {
            Outcome::new(Reason::Pending, "the provider is passing the change on to its servers")
        }
        Fate::Done => Reason::Programmed.into(),
        // The change is a neighbour's.
        Fate::Due { present: true } if was_programmed => earlier.clone(),
        Fate::Due { .. } => unwritten.clone(),
        Fate::Otherwise(outcome) => outcome,
    }
}

fn log_outcome(name: &Name, request: &Arc<Request>, outcome: &Outcome) {
    if matches!(outcome.standing(), Standing::Failed | Standing::Held) {
        tracing::warn!(object = %request.object, %name, reason = %outcome.reason, "{}", outcome.message);
    } else if !outcome.message.is_empty() {
        tracing::debug!(object = %request.object, %name, reason = %outcome.reason, "{}", outcome.message);
    }
}
