//! Gathers what is known of a name, and plans it.

use zonewright_core::ownership::{Holder, Tenure};
use zonewright_core::plan::{self, Case, Claimant, Plan};
use zonewright_core::{Mirror, Name, ObjectRef, RecordType, ZoneView};

use super::file::Survey;
use super::say::Say;
use super::{Asker, Zone};
use crate::state::{State, World};

impl Zone {
    pub fn view<'a>(&'a self, parent: Option<&'a Mirror>) -> Option<ZoneView<'a>> {
        Some(ZoneView {
            config: &self.config,
            capabilities: &self.capabilities,
            mirror: self.mirror.as_ref()?,
            parent,
            company: &self.watch.company,
        })
    }

    fn view_for<'a>(&'a self, state: &'a State, name: &Name) -> Option<ZoneView<'a>> {
        let above = name.ancestors().skip(1).take_while(|_| *name == self.config.apex);
        let parent = above.flat_map(|apex| state.router.at(apex)).find_map(|config| state.zones.get(&config.id));
        self.view(parent.and_then(|parent| parent.mirror.as_ref()))
    }

    pub(super) fn askers(&self, name: &Name) -> &[Asker] {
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
        self.note_sharing(name, Some(&tenure), world.now);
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
                let health = world.state.health.get(&request.object).and_then(|names| names.get(name));
                Some(Claimant { request, stance: stance.clone(), last, may_adopt: *may_adopt, health })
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
        self.slots.entry(name.clone()).or_default();
        self.strays.set(name, stray_of);
    }

    /// Why we cannot tell whether our records at `name` are still wanted.
    fn holder_unknown<'a>(&self, state: &'a State, name: &Name, tenure: &Tenure, is_unasked: bool) -> Option<&'a str> {
        if self.config.retiring {
            return None;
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

/// Zones above may be keeping `name` until this one has it.
pub(super) fn review_above(state: &mut State, name: &Name) {
    for config in name.ancestors().flat_map(|apex| state.router.at(apex)) {
        if let Some(zone) = state.zones.get_mut(&config.id) {
            zone.review(name);
        }
    }
}
