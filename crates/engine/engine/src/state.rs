//! All objects and zones, and which names of which object are placed in which zone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::time::Instant;
use zonewright_core::ownership::Holder;
use zonewright_core::placement::{Placement, ZoneSelector};
use zonewright_core::routing::Health;
use zonewright_core::{Certainty, DesiredRecords, Kind, Name, ObjectRef, Severity, Update, ZoneId};
use zonewright_core::{Hold, HoldCause};

use crate::chains::Chains;
use crate::context::Context;
use crate::limits::Admission;
use crate::objects::{Object, Objects, affects_unlisted_names};
use crate::subscription::Notifier;
use crate::zone::claimant::ClaimState;
use crate::zone::{Effect, Zone, ZoneHandle};
use crate::{Settings, Subscription, ZoneSetup};

type Places = BTreeSet<(ZoneId, Name)>;

pub(crate) struct State {
    pub settings: Settings,
    is_open: bool,
    admission: Option<Admission>,
    pub objects: Objects,
    pub zones: BTreeMap<ZoneId, Box<Zone>>,
    pub selector: ZoneSelector,
    pub notifier: Notifier,
    pub chains: Chains,
}

impl State {
    pub fn new(settings: Settings) -> Self {
        Self {
            admission: settings.namespace_limits.clone().map(Admission::new),
            settings,
            is_open: false,
            objects: Objects::default(),
            zones: BTreeMap::new(),
            selector: ZoneSelector::default(),
            notifier: Notifier::new(),
            chains: Chains::default(),
        }
    }

    pub fn open(&mut self) {
        if let Some(admission) = self.admission.as_mut().filter(|_| !self.is_open) {
            for desired in
                admission.readmit_by_age(self.objects.iter().map(|object| &object.desired))
            {
                self.apply(desired, Certainty::Inferred);
            }
        }
        self.is_open = true;
        for zone in self.zones.values_mut() {
            zone.wake();
        }
    }

    pub fn is_settled(&self) -> bool {
        self.is_open && self.zones.values().all(|zone| zone.scheduler.is_settled())
    }

    pub fn subscribe(&mut self) -> Subscription {
        let objects = self
            .objects
            .iter()
            .map(|object| object.desired.object.clone());
        self.notifier
            .subscribe(objects.collect(), self.zones.keys().cloned().collect())
    }

    pub fn context(&self, now: Instant) -> Context<'_> {
        Context {
            now,
            settings: &self.settings,
            is_open: self.is_open,
            objects: &self.objects,
            selector: &self.selector,
            other_zones: &self.zones,
            notifier: &self.notifier,
        }
    }

    /// Lets `work` change one zone, and then applies its effects. `None` if the zone was removed.
    pub fn with_zone<T>(
        &mut self,
        handle: &ZoneHandle,
        now: Instant,
        work: impl FnOnce(&mut Zone, &Context<'_>) -> T,
    ) -> Option<T> {
        if handle.removed.is_cancelled() {
            return None;
        }
        let (id, mut zone) = self.zones.remove_entry(&handle.id)?;
        let result = work(&mut zone, &self.context(now));
        // Before the zone is put back, or it would plan its own names again without end.
        let mut changed = Vec::new();
        let mut has_a_cut_changed = false;
        for effect in std::mem::take(&mut zone.effects) {
            match effect {
                Effect::Changed(names) => changed.extend(names),
                Effect::CutChanged => has_a_cut_changed = true,
                Effect::ReplanAbove(name) => self.replan_above(&name),
                Effect::Placed(object, name) => self.objects.add_place(&object, &id, name),
            }
        }
        self.zones.insert(id, zone);
        if !changed.is_empty() {
            self.follow_changes(&handle.id, changed, has_a_cut_changed);
        }
        Some(result)
    }

    fn replan_above(&mut self, name: &Name) {
        for config in name.ancestors().flat_map(|apex| self.selector.at(apex)) {
            if let Some(zone) = self.zones.get_mut(&config.id) {
                // This zone's mark may have been taken over since its last read.
                zone.lookups.forget_confirmation(name);
                zone.replan(name);
            }
        }
    }

    pub fn update(&mut self, update: Update) {
        match update {
            Update::Apply(desired, certainty) => {
                self.replace(&desired.object.clone(), Some(desired), certainty)
            }
            Update::Withdraw(object, certainty) => self.replace(&object, None, certainty),
            Update::KindUnknown(kind, error) => self.set_list_error(kind, Some(error)),
            Update::KindKnown(kind) => self.set_list_error(kind, None),
        }
    }

    /// Applies or withdraws an object, within the limits of its namespace.
    fn replace(
        &mut self,
        object: &ObjectRef,
        mut desired: Option<Arc<DesiredRecords>>,
        certainty: Certainty,
    ) {
        if let Some(admission) = &mut self.admission {
            let old = self.objects.get(object).map(|old| &*old.desired);
            desired = desired.map(|desired| admission.admit(old, desired));
            if let Some(old) = old.filter(|_| desired.is_none()) {
                admission.release(old);
            }
        }
        match desired {
            Some(desired) => self.apply(desired, certainty),
            None => self.withdraw(object, certainty),
        }
        while let Some(admission) = &mut self.admission {
            let admitted = admission.readmit(&object.namespace);
            if admitted.is_empty() {
                break;
            }
            for desired in admitted {
                self.apply(desired, Certainty::Inferred);
            }
        }
    }

    fn set_list_error(&mut self, kind: &'static Kind, error: Option<Arc<str>>) {
        let has_changed = self.objects.set_list_error(kind, error);
        if has_changed {
            for zone in self.zones.values_mut() {
                zone.claims.mark_orphans_dirty();
                zone.wake();
            }
        }
    }

    pub fn set_health(&mut self, object: &ObjectRef, name: &Name, health: Health) {
        let has_changed = self.objects.set_health(object, name, health);
        let Some(Object { places, .. }) = self.objects.get(object).filter(|_| has_changed) else {
            return;
        };
        for (id, _) in places.iter().filter(|(_, placed)| placed == name) {
            if let Some(zone) = self.zones.get_mut(id) {
                zone.expire(name);
                zone.replan(name);
            }
        }
        self.notifier.object(object);
    }

    fn withdraw(&mut self, object: &ObjectRef, certainty: Certainty) {
        self.notifier.object(object);
        self.objects.forget_health(object);
        let Some(old) = self.objects.remove(object) else {
            return;
        };
        // An ownership record of ExternalDNS's that has lost its record lasts as long as its
        // object.
        if let Some(holder) = object.resource_label().map(Holder::Resource) {
            for zone in self.zones.values_mut() {
                for name in zone.claims.orphans_of(&holder) {
                    zone.replan(&name);
                }
            }
        }
        for (id, name) in &old.places {
            let Some(zone) = self.zones.get_mut(id) else {
                continue;
            };
            let Some(claimant) = zone.claims.claimant(name, object) else {
                continue;
            };
            let desired = claimant.desired.clone();
            let state = claimant.state;
            zone.place(name, &desired, state.withdrawn(certainty), false);
            if let Some(claimant) = zone.claims.claimant_mut(name, object) {
                claimant.is_object_gone = state.is_active();
            }
        }
    }

    fn apply(&mut self, desired: Arc<DesiredRecords>, certainty: Certainty) {
        self.notifier.object(&desired.object);
        let old = self.objects.remove(&desired.object);
        self.log_faults(&desired, old.as_ref().map(|old| &*old.desired));
        let certainty = if desired.deleting {
            Certainty::Witnessed
        } else {
            certainty
        };
        let mut places = self.place_listed(&desired, certainty);
        if let Some(old) = old {
            self.place_dropped(old, &desired, certainty, &mut places);
        }
        if affects_unlisted_names(&desired) {
            self.place_unlisted(&desired, &mut places);
        }
        self.objects.insert(Object {
            desired,
            places: places.into_iter().collect(),
        });
    }

    fn place_listed(&mut self, desired: &Arc<DesiredRecords>, certainty: Certainty) -> Places {
        // Only of an object that we saw arrive do we know that it has published nothing.
        let is_new = self.is_open && certainty == Certainty::Witnessed;
        let mut places = Places::new();
        for (name, _) in &desired.intents {
            for (config, placement) in self.selector.select(desired, name).zones {
                let Some(zone) = self.zones.get_mut(&config.id) else {
                    continue;
                };
                let state = match placement {
                    // A previous zone that has the name finds that out from its marks.
                    Placement::Previous | Placement::Unselected if desired.deleting => continue,
                    _ if desired.deleting => ClaimState::Withdrawn(certainty),
                    _ => ClaimState::Active(placement),
                };
                if certainty == Certainty::Witnessed
                    && let Some(claimant) = zone.claims.claimant_mut(name, &desired.object)
                {
                    claimant.witness_edit(name, desired);
                }
                zone.place(name, desired, state, is_new);
                places.insert((config.id.clone(), name.clone()));
            }
        }
        places
    }

    /// Holds or withdraws the names that `old` had in some zone, and `new` is not routed to there.
    fn place_dropped(
        &mut self,
        old: Object,
        new: &Arc<DesiredRecords>,
        certainty: Certainty,
        places: &mut Places,
    ) {
        for place in old.places {
            let (id, name) = &place;
            let Some(zone) = self.zones.get_mut(id).filter(|_| !places.contains(&place)) else {
                continue;
            };
            let Some(claimant) = zone.claims.claimant(name, &new.object) else {
                continue;
            };
            let state = claimant.state_after_edit(
                name,
                &old.desired,
                new,
                certainty,
                zone.profile.config.retiring,
            );
            zone.place(name, new, state, false);
            places.insert(place);
        }
    }

    /// Makes the object a claimant of the names whose marks name it.
    fn place_unlisted(&mut self, desired: &Arc<DesiredRecords>, places: &mut Places) {
        for holder in Holder::forms_of(&desired.object) {
            for (id, zone) in &mut self.zones {
                let state = ClaimState::unlisted(desired, zone.profile.config.retiring);
                for name in zone
                    .claims
                    .orphans_of(&holder)
                    .into_iter()
                    .filter(|name| desired.speaks_for_unlisted(name))
                {
                    zone.place(&name, desired, state, false);
                    places.insert((id.clone(), name));
                }
            }
        }
    }

    /// Faults that no zone will see, and so none will log.
    fn log_faults(&self, desired: &DesiredRecords, old: Option<&DesiredRecords>) {
        let object = &desired.object;
        for name in desired
            .misspelled
            .iter()
            .filter(|name| old.is_none_or(|old| !old.misspelled.contains(name)))
        {
            tracing::warn!(%object, name = name.text, reason = "Invalid", "{}", name.message);
        }
        // What a new object refers to may only be listed on its account.
        let is_arriving =
            |hold: &&Hold| old.is_none() && self.is_open && hold.cause == HoldCause::Unreadable;
        if let Some(hold) = desired.hold_all.as_ref().filter(|hold| !is_arriving(hold))
            && old.is_none_or(|old| old.hold_all != desired.hold_all)
        {
            tracing::warn!(%object, "keeping what it has published: {}", hold.message);
        }
        let is_new =
            |name: &&Name| self.is_open && old.is_none_or(|old| old.intent(name).is_none());
        for name in desired
            .intents
            .iter()
            .map(|(name, _)| name)
            .filter(|name| desired.authored && desired.hold_all.is_none() && is_new(name))
        {
            let no_zone_reason = self.selector.select(desired, name).no_zone_reason;
            if let Some(outcome) =
                no_zone_reason.filter(|outcome| outcome.severity() == Severity::Failed)
            {
                tracing::warn!(%object, %name, reason = %outcome.reason, "{}", outcome.message);
            }
        }
    }

    /// Returns the handles of the zones that are new.
    pub fn set_zones(&mut self, setups: Vec<ZoneSetup>) -> Vec<Arc<ZoneHandle>> {
        let mut old_zones = std::mem::take(&mut self.zones);
        let old_selector = std::mem::take(&mut self.selector);
        let mut handles = Vec::new();
        let mut rerouted = BTreeSet::new();
        for setup in setups {
            let id = setup.config.id.clone();
            let apex = setup.config.apex.clone();
            if self.zones.contains_key(&id) {
                continue;
            }
            let is_same = old_zones
                .get(&id)
                .is_some_and(|zone| zone.profile.config.apex == apex);
            let kept = if is_same { old_zones.remove(&id) } else { None };
            let mut zone = kept.unwrap_or_else(|| Box::new(Zone::new(&setup)));
            if !is_same {
                handles.push(zone.handle.clone());
                self.notifier.zone(&id);
            }
            let affects_routing = zone.configure(setup, &self.notifier);
            if affects_routing || !is_same {
                rerouted.insert(apex);
            }
            self.selector
                .add(zone.profile.config.clone(), zone.profile.is_private);
            self.zones.insert(id, zone);
        }
        for (id, zone) in old_zones {
            zone.handle.removed.cancel();
            self.notifier.zone(&id);
            rerouted.insert(zone.profile.config.apex.clone());
        }
        let have_views_changed = old_selector.views() != self.selector.views();
        self.reroute(&rerouted, have_views_changed);
        handles
    }

    /// Places again the objects that have names in or below `apexes`, and perhaps those with views.
    fn reroute(&mut self, apexes: &BTreeSet<Name>, have_views_changed: bool) {
        if apexes.is_empty() {
            return;
        }
        self.follow_into(apexes);
        let is_touched = |name: &Name| name.ancestors().any(|ancestor| apexes.contains(ancestor));
        let touched = self.objects.iter().filter(|object| {
            let listed = object.desired.intents.iter().map(|(name, _)| name);
            (have_views_changed && object.desired.zones.is_some())
                || listed
                    .chain(object.places.iter().map(|(_, name)| name))
                    .any(is_touched)
        });
        for desired in touched
            .map(|object| object.desired.clone())
            .collect::<Vec<_>>()
        {
            self.apply(desired, Certainty::Inferred);
        }
        for zone in self.zones.values_mut() {
            for apex in apexes {
                zone.replan(apex);
            }
            // Its names may have given way to another view's, or be guarded because there is one.
            if zone.profile.config.rules.writes_marks()
                && zone
                    .profile
                    .config
                    .apex
                    .ancestors()
                    .any(|above| apexes.contains(above))
            {
                zone.claims.mark_all_dirty();
                zone.wake();
            }
        }
    }
}
