//! What each asker does in the plan of a name: claim it, hold it, or take no part.

use std::time::Duration;

use zonewright_core::ownership::{ObjectHash, Ownership};
use zonewright_core::plan::{ClaimIntent, hold_for_older_prefix};
use zonewright_core::route::Placement;
use zonewright_core::{
    Certainty, DesiredRecords, Hold, HoldCause, Intent, Name, ObjectRef, Outcome, Reason, RecordType,
};

use super::{Asker, Part, Zone};
use crate::state::{State, World};

pub(super) enum Say {
    /// It takes part, though some of its claim may be refused.
    Claims {
        stance: ClaimIntent,
        may_adopt: bool,
        refusal: Option<Outcome>,
    },
    /// It takes no part. If that removes the name, this is how sure we are.
    Abstains(Outcome, Certainty),
    AwaitsAdjustment,
}

impl Zone {
    /// Starts and stops the clocks of the holds that can run out.
    pub(super) fn time_holds(&mut self, world: &World<'_>, name: &Name, tenure: &Ownership) {
        let now = world.state.settings.clock.at(world.now);
        // Rounded up, so that no hold ends early.
        let next_second = now.as_secs() + 1;
        for asker in self.slots.get_mut(name).into_iter().flat_map(|slot| &mut slot.askers) {
            let noted = || {
                let held = &tenure.provenance().filter(|_| asker.last.is_none())?.held;
                held.get(&ObjectHash::of(&asker.request.object)).map(|since| next_second.min(*since))
            };
            let since = match hold_of(&asker.request, name).map(|hold| hold.cause) {
                Some(HoldCause::NoAddress) => asker.held_since().or_else(noted).or(Some(next_second)),
                // That something cannot be read does not show that the address is back.
                Some(HoldCause::Unreadable) => asker.held_since().or_else(noted),
                Some(HoldCause::Invalid) | None => None,
            };
            if since == asker.held_since() {
                continue;
            }
            asker.edit(|details| details.held_since = since);
            if let Some(left) = since.map(|since| time_left(world, since)) {
                self.timers.insert((world.now + left, name.clone()));
            }
        }
    }

    pub(super) fn say(&self, world: &World<'_>, name: &Name, tenure: &Ownership, asker: &Asker) -> Say {
        let request = &asker.request;
        let abstains = |certainty| Say::Abstains(Reason::Pending.into(), certainty);
        if let Some(zone) = self.awaited_successor(world.state, name, tenure, asker) {
            let hold = Hold::new(HoldCause::Unreadable, format!("it stays until DNSZone {zone} has published it"));
            return Say::Claims { stance: ClaimIntent::Hold(hold), may_adopt: false, refusal: None };
        }
        let is_inherited = || {
            let writers = self.predecessors(world.state, name);
            let marks = self.mirror.iter().flat_map(|mirror| mirror.marks_on(name));
            let mut holders =
                marks.filter(|(_, mark)| writers.contains(&mark.writer)).filter_map(|(_, mark)| mark.holder);
            holders.any(|holder| holder.is_in(&request.object.namespace))
        };
        match asker.part {
            Part::Gone(certainty) => return abstains(certainty),
            Part::Asks(Placement::Retiring) => return abstains(Certainty::Inferred),
            Part::Asks(Placement::Previous) if !is_kept_for(tenure, &request.object) && !is_inherited() => {
                return abstains(Certainty::Inferred);
            }
            Part::Asks(Placement::Previous) if self.has_moved(world.state, name, request) => {
                return abstains(Certainty::Witnessed);
            }
            Part::Asks(Placement::Unselected) => {
                let has_a_part = asker.reached || tenure.holders().any(|holder| holder.is(&request.object));
                let no_zone_reason = world.state.router.route(request, name).no_zone_reason;
                let Some(why) = no_zone_reason.filter(|_| has_a_part && tenure.is_ours()) else {
                    return abstains(Certainty::Inferred);
                };
                let stance = ClaimIntent::Hold(Hold::new(HoldCause::Invalid, why.message));
                return Say::Claims { stance, may_adopt: false, refusal: None };
            }
            Part::Asks(_) => {}
        }
        let Some(Intent::Publish(claim)) = request.intent(name) else {
            let Some(hold) = hold_of(request, name) else { return abstains(Certainty::Inferred) };
            let has_run_out = hold.cause == HoldCause::NoAddress
                && asker.held_since().is_some_and(|since| time_left(world, since).is_zero());
            return if has_run_out || !self.config.admits(&request.object.namespace, name) {
                let reason = if hold.cause == HoldCause::Invalid { Reason::Invalid } else { Reason::Pending };
                Say::Abstains(Outcome::new(reason, &*hold.message), Certainty::Inferred)
            } else {
                Say::Claims { stance: ClaimIntent::Hold(hold), may_adopt: false, refusal: None }
            };
        };
        if let Some(hold) = self.view(None).and_then(|view| hold_for_older_prefix(view, name, tenure, request, claim)) {
            return Say::Claims { stance: ClaimIntent::Hold(hold), may_adopt: false, refusal: None };
        }
        let permit = self.config.permit(request, name, claim);
        let stance = match (permit.claim, asker.adjusted()) {
            (None, _) => {
                return Say::Abstains(permit.refusal.unwrap_or(Reason::NotAllowed.into()), Certainty::Inferred);
            }
            (Some(claim), _) if !self.capabilities.adjusts => ClaimIntent::Publish(claim),
            (_, None) => return Say::AwaitsAdjustment,
            (_, Some(Ok(claim))) => ClaimIntent::Publish(claim.clone()),
            (_, Some(Err(why))) => ClaimIntent::Faulty(Outcome::new(Reason::Unsupported, why.as_str())),
        };
        Say::Claims { stance, may_adopt: permit.may_adopt, refusal: permit.refusal }
    }

    /// Whether this zone sends the world elsewhere for `name`.
    pub(super) fn delegates(&self, name: &Name) -> bool {
        self.view(None).is_some_and(|view| {
            view.cut_above(name).is_some()
                || (*name != self.config.apex && view.mirror.has(name.as_str(), RecordType::Ns))
        })
    }

    /// Whether a closer zone has the name, and is delegated or about to be.
    fn has_moved(&self, state: &State, name: &Name, request: &DesiredRecords) -> bool {
        let asks_for_delegation = |asker: &Asker| matches!(asker.request.intent(name), Some(Intent::Publish(claim)) if claim.iter().any(|set| set.rtype == RecordType::Ns));
        let route = state.router.route(request, name);
        let homes =
            route.zones.iter().filter(|(config, role)| *role == Placement::Target && config.view == self.config.view);
        let mut askers = homes.filter_map(|(config, _)| state.zones.get(&config.id)?.asker(name, &request.object));
        askers.any(|asker| asker.reason == Reason::Programmed)
            && (self.delegates(name) || self.askers(name).iter().any(asks_for_delegation))
    }
}

/// Until a hold that began at `since` runs out.
fn time_left(world: &World<'_>, since: u64) -> Duration {
    let settings = &world.state.settings;
    Duration::from_secs(since).saturating_add(settings.hold_limit).saturating_sub(settings.clock.at(world.now))
}

fn hold_of(request: &DesiredRecords, name: &Name) -> Option<Hold> {
    match request.intent(name) {
        Some(Intent::Hold(hold)) => Some(hold.clone()),
        Some(Intent::Publish(_)) => None,
        None => request.hold_on(name),
    }
}

/// Whether a former zone has records at the name for this object or its neighbours.
pub(super) fn is_kept_for(tenure: &Ownership, object: &ObjectRef) -> bool {
    let is_neighbour =
        tenure.holders().next().is_none() || tenure.holders().any(|holder| holder.is_in(&object.namespace));
    tenure.holders().any(|holder| holder.is(object))
        || (is_neighbour && tenure.our_records().any(|set| !set.rtype.is_delegation()))
}
